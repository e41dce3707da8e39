import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, audit, lab
from airflow_provider_integrity.lab import warehouse as seeding
from airflow_provider_integrity.scd2.checks import CHECKS


def query(database, statement):
    with duckdb.connect(database) as connection:
        return connection.execute(statement).fetchall()


def contents(database):
    tables = query(database, "SELECT table_schema || '.' || table_name FROM information_schema.tables")
    return {table: query(database, f"SELECT t::VARCHAR FROM {table} t ORDER BY ALL") for (table,) in tables}


@pytest.fixture
def small(tmp_path):
    return lab.seed(tmp_path / "shop.duckdb", members=30)


def test_the_seeded_warehouse_has_no_findings(tmp_path):
    made = lab.seed(tmp_path / "new" / "shop.duckdb")
    result = audit(made.conventions, made.database, fail_on="info")
    assert (result.totals, result.passed, len(result.dimensions)) == ({}, True, 4)
    assert {check.check for check in result.checks if check.outcome == "passed"} == set(CHECKS)
    assert sum(dimension.rows for dimension in result.dimensions) == made.versions
    assert query(made.database, "SELECT count(DISTINCT valid_from) FROM dim_product") == [(60,)]


@pytest.mark.heavy
def test_precision_and_recall_are_perfect_on_every_check(tmp_path):
    made = lab.corrupt(lab.seed(tmp_path / "shop.duckdb").database)
    evaluation = lab.evaluate(made.database)
    assert (evaluation.missed, evaluation.unexplained) == ([], [])
    assert evaluation.defects == made.defects >= 300
    assert {check: (score.precision, score.recall) for check, score in evaluation.checks.items()} == dict.fromkeys(
        CHECKS, (1, 1)
    )
    assert len(CHECKS) == 32
    assert {kind for (kind,) in query(made.database, "SELECT kind FROM integrity_lab.truth")} == set(lab.DEFECT_KINDS)


def test_the_scores_fall_when_findings_and_truth_disagree(small):
    lab.corrupt(small.database, copies=1, only=["flag_off"])
    query(small.database, "UPDATE dim_customer SET is_current = valid_to IS NULL")
    query(
        small.database,
        "UPDATE dim_customer SET valid_to = '9999-12-31' WHERE customer_id < 3 AND customer_id > 0 AND is_current",
    )
    evaluation = lab.evaluate(small.database)
    assert not evaluation.passed
    assert [subject.dimension for subject in evaluation.missed] == ["dim_customer"]
    assert sorted(subject.key for subject in evaluation.unexplained) == ['{"customer_id": 1}', '{"customer_id": 2}']
    assert (evaluation.total.precision, evaluation.total.recall) == (0.5, pytest.approx(2 / 3))
    assert evaluation.checks["sentinel_inconsistent"].precision == 0


def test_a_second_pass_needs_force_and_starts_again(small):
    healthy, conventions = contents(small.database), small.conventions.read_text()
    lab.corrupt(small.database, copies=1, only=["twin"])
    first = contents(small.database)
    with pytest.raises(IntegrityError, match="--force"):
        lab.corrupt(small.database, copies=1, only=["gap"])
    assert contents(small.database) == first != healthy

    lab.corrupt(small.database, copies=1, only=["gap", "truncated"], force=True)
    assert "dim_customer_truncated" in small.conventions.read_text()
    lab.corrupt(small.database, copies=1, only=["twin"], force=True)
    assert contents(small.database) == first
    lab.seed(small.database, members=30)
    assert (contents(small.database), small.conventions.read_text()) == (healthy, conventions)


@pytest.mark.parametrize("step", [lab.seed, lab.evaluate, lambda path: lab.corrupt(path, force=True)])
def test_a_database_that_seed_did_not_make_is_left_alone(tmp_path, step):
    query(tmp_path / "real.duckdb", "CREATE TABLE dim_customer AS SELECT 1 AS customer_id")
    with closing(sqlite3.connect(tmp_path / "real.sqlite")) as connection:
        connection.execute("CREATE TABLE dim_customer (customer_id)")
    (tmp_path / "text.duckdb").write_text("not a database")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in before:
        with pytest.raises(IntegrityError, match=r"not made by|ends in \.duckdb|Cannot open"):
            step(path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_conventions_that_are_not_the_labs_are_left_alone(tmp_path):
    (tmp_path / "shop.yml").write_text("mine")
    with pytest.raises(IntegrityError, match="not the lab's"):
        lab.seed(tmp_path / "shop.duckdb", members=10)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_failure_while_writing_changes_nothing(small, monkeypatch):
    def fail(*_):
        raise IntegrityError("The disk is full.")

    before = contents(small.database), small.conventions.read_text()
    monkeypatch.setattr(seeding, "write_truth", fail)
    with pytest.raises(IntegrityError, match="disk is full"):
        lab.corrupt(small.database, only=["twin", "truncated"], copies=1)
    with pytest.raises(IntegrityError, match="disk is full"):
        lab.seed(small.database.with_name("other.duckdb"), members=10)
    assert (contents(small.database), small.conventions.read_text()) == before
    assert set(small.database.parent.iterdir()) == {small.database, small.conventions}


def test_bad_options(small):
    for step, message in [
        (lambda: lab.seed(small.database, members=1), "from 10"),
        (lambda: lab.corrupt(small.database, only=["twins"]), "Did you mean 'twin'"),
        (lambda: lab.corrupt(small.database, copies=0), "1 or more"),
        (lambda: lab.corrupt(small.database), "over a third"),
        (lambda: lab.corrupt(small.database.with_name("absent.duckdb")), "integrity lab seed"),
    ]:
        with pytest.raises(IntegrityError, match=message):
            step()


def test_a_newer_lab_is_refused(small):
    query(small.database, "UPDATE integrity_lab.about SET format = 2")
    with pytest.raises(IntegrityError, match="format 2"):
        lab.evaluate(small.database)


def test_the_docs_list_every_kind_of_defect():
    page = (Path(__file__).parents[2] / "docs" / "lab.md").read_text().partition("## Kinds of defect")[2]
    assert re.findall(r"^\| `(\w+)`", page, re.MULTILINE) == list(lab.DEFECT_KINDS)
