"""The star schemas with known answers, from inference through the audit to the repair."""

from pathlib import Path

import pytest
import yaml

from airflow_provider_integrity import audit
from tests.support.stars import holds, inferred, repair, set_up

CASES = yaml.safe_load((Path(__file__).parents[1] / "cases/stars.yml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("engine", ["duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_star_gets_its_known_answer(new_database, case, engine):
    database, expect = new_database(engine), case["expect"]
    set_up(database, case["setup"])
    if "dimension" in case:
        conventions = {"dimensions": {"dim": {"table": "dim", **case["dimension"]}}}
    else:
        conventions = inferred(database.url)
    result = audit(conventions, database.url)
    assert result.verdict == expect["verdict"]
    assert set(expect.get("found", ())) <= {finding.check for finding in result.findings}
    if "after_repair" in expect:
        repair(conventions, database.url)
        assert holds(database, case["setup"], expect["after_repair"])
