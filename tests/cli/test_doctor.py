import json
from pathlib import Path

import pytest

from airflow_provider_integrity import report
from airflow_provider_integrity.probe.engines.duckdb.engine import DuckDBEngine
from airflow_provider_integrity.probe.engines.postgres import PostgresEngine
from airflow_provider_integrity.probe.types import Kind


def test_a_sound_database_gives_0_and_a_type_that_it_lacks_is_not_wrong(integrity, new_database, monkeypatch):
    monkeypatch.setattr(DuckDBEngine, "sample_types", ["DATE", "NO_SUCH_TYPE"])
    outcome = integrity("doctor --json-out - --database", new_database("duckdb").url)

    assert (outcome.code, outcome.report["kind"], outcome.report["format"]) == (0, "doctor", 1)
    assert outcome.report["totals"] == {"works": 4, "slow": 0, "wrong": 0, "skipped": 1}
    assert "HEALTHY: " in outcome.err


def test_a_wrong_answer_gives_1_and_a_report_with_no_password(integrity, postgres, monkeypatch):
    right = PostgresEngine.text

    def rounding(self, value, of):
        return right(self, self.native("round({v}, 1)", v=value) if of.kind is Kind.DECIMAL else value, of)

    monkeypatch.setattr(PostgresEngine, "text", rounding)
    monkeypatch.setattr(PostgresEngine, "sample_types", ["numeric(9,2)"])
    url = postgres.url.replace("postgres@", "postgres:hunter2@")
    outcome = integrity("doctor --json-out doctor.json --database", url)

    assert outcome.code == 1
    assert '    canonical text of "0.01"\n      expected  "0.01"\n      got       "0"\n' in outcome.out
    assert all(word in outcome.out for word in ("server PostgreSQL", "psycopg 3", "integrity 1."))
    stored = json.loads(Path("doctor.json").read_text())
    assert [check["name"] for check in stored["checks"] if check["status"] == "wrong"] == ["numeric(9,2)", "reconcile"]

    shown = integrity("report doctor.json doctor.json --html-out page.html --disclose counts")
    page = Path("page.html").read_text()
    assert (shown.code, shown.out.count('expected  "0.01"')) == (0, 2 * outcome.out.count('expected  "0.01"'))
    assert "Not ready to sign" in page
    assert "canonical text of" in page
    assert "hunter2" not in outcome.out + outcome.err + page + json.dumps(stored)
    assert report.parse_report(report.xcom_payload(report.load_report("doctor.json"), max_bytes=1500)).kind == "doctor"


def test_a_doctor_that_could_check_nothing_gives_3(integrity, new_database, monkeypatch):
    monkeypatch.setattr(DuckDBEngine, "sample_types", ["NO_SUCH_TYPE"])
    outcome = integrity("doctor --json-out - --database", new_database("duckdb").url)
    assert (outcome.code, outcome.report["kind"]) == (3, "error")
    assert "No type could be checked" in outcome.err


@pytest.mark.parametrize(("location", "words"), [("source.csv", "is not a database"), ("none.duckdb", "no database")])
def test_a_bad_location_gives_3(integrity, location, words):
    outcome = integrity("doctor --database", location)
    assert outcome.code == 3
    assert words in outcome.err
