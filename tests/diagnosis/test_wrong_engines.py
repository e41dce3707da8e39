"""An engine made wrong on purpose is caught by the doctor, and by the check before a run."""

import duckdb
import pytest

from airflow_provider_integrity import Side, audit, doctor, reconcile
from airflow_provider_integrity.diagnosis.types import check_hashes, check_types
from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.probe.session import Session
from tests.support.wrong_engines import FAULTS, On, acme_with

DIMENSION = {"table": "dim", "business_key": "id", "valid_from": "opens", "valid_to": "closes"}
# Each way that an audit compares a cell: with the member's other versions, and with its source.
AUDITS = {
    "type1_column_varies": {**DIMENSION, "type1": ["v"]},
    "source_mismatch": {**DIMENSION, "source": {"table": "source"}},
}
OFTEN = ("rounds decimals", "folds case", "has a constant digest")
some_slow = [pytest.param(name, marks=() if name in OFTEN else pytest.mark.slow) for name in FAULTS]


def damaged(folder, fault):
    """The target, and the dimension's second version, have the second value where they should have the first."""
    file = folder / "acme.duckdb"
    with duckdb.connect(file) as connection:
        for table, value in zip(("source", "target"), fault.values, strict=True):
            connection.execute(f"CREATE TABLE {table} AS SELECT 1 AS id, CAST(? AS {fault.native}) AS v", [value])
        connection.execute(
            "CREATE TABLE dim AS SELECT *, 1 AS tier, DATE '2020-01-01' AS opens, DATE '2021-01-01' AS closes"
            " FROM source UNION ALL SELECT *, 2, DATE '2021-01-01', NULL FROM target"
        )
    return file


def both(folder, fault):
    """The wrong engine when it is taken at its word, and when it is not."""
    file = damaged(folder, fault)
    return (On(acme_with(**fault.members, tried_on_a_real_server=tried), file) for tried in (True, False))


def caught(fault, run):
    if fault.refused:
        with pytest.raises(RefusedError, match=r"column '\w+' .* has the type .*`integrity doctor`"):
            run()
        return None
    result = run()
    assert not result.passed
    assert any("gave wrong answers" in warning and "integrity doctor" in warning for warning in result.warnings)
    return result


@pytest.mark.parametrize("name", FAULTS)
def test_a_reconcile_does_not_pass_the_damage(tmp_path, name):
    def run(location):
        return reconcile(Side(location, "source"), Side(location, "target"), key="id")

    trusted, checked = both(tmp_path, FAULTS[name])
    assert run(trusted).passed

    if result := caught(FAULTS[name], lambda: run(checked)):
        assert [(found.key, list(found.columns)) for found in result.differences] == [({"id": 1}, ["v"])]
        assert (result.source.path, result.target.path) == ("streamed", "streamed")


@pytest.mark.parametrize("name", some_slow)
def test_an_audit_does_not_pass_the_damage(tmp_path, name):
    def run(location, check):
        return audit({"dimensions": {"dim": AUDITS[check]}}, location, fail_on="medium")

    trusted, checked = both(tmp_path, FAULTS[name])
    missed = next(check for check in AUDITS if run(trusted, check).passed)

    if result := caught(FAULTS[name], lambda: run(checked, missed)):
        assert [finding.check for finding in result.findings] == [missed]
        assert result.dimensions[0].path == "streamed"


@pytest.mark.parametrize("name", FAULTS)
def test_the_doctors_questions_find_the_fault(tmp_path, name):
    fault = FAULTS[name]
    location = On(acme_with(**fault.members, sample_types=[fault.native]), damaged(tmp_path, fault))
    with Session() as session:
        engine = location.open_engine(session)
        checks = [*check_types(engine), check_hashes(engine)]
    assert fault.check in {wrong.check for check in checks if check.status == "wrong" for wrong in check.wrong}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_the_doctor_fails_it_with_its_default_types(tmp_path, name):
    assert not doctor(On(acme_with(**FAULTS[name].members), damaged(tmp_path, FAULTS[name]))).passed
