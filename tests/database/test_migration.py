"""A whole schema, copied from MariaDB to PostgreSQL."""

import json

import pytest

from airflow_provider_integrity import reconcile_database, report
from airflow_provider_integrity.cli import main
from tests.support.migration import ROWS, TABLES, create_shop
from tests.support.servers import make_database


@pytest.fixture(scope="module")
def old(request, mysql_server):
    database = make_database(request, "mysql", None)
    create_shop(database)
    return database


@pytest.fixture
def new(postgres):
    create_shop(postgres)
    return postgres


def test_a_faithful_copy_signs_off_with_no_spec(old, new):
    result = reconcile_database(old.url, new.url)

    assert (result.verdict, result.warnings) == ("match", [])
    assert result.totals == {"match": len(TABLES), "divergent": 0, "no_verdict": 0, "missing": 0, "extra": 0}
    assert [(table.name, table.schema_differences) for table in result.tables] == [(n, []) for n in sorted(TABLES)]
    assert {(table.source_rows, table.target_rows) for table in result.tables} == {(ROWS, ROWS)}
    keys = {table.name: (table.key, table.key_from) for table in result.tables}
    assert keys["category"] == (["category_id"], "source_primary")
    assert keys["film_actor"] == (["actor_id", "film_id"], "source_primary")
    assert keys["voucher"] == (["code"], "source_unique")
    assert keys["event_log"] == ([], "whole_rows")


def test_a_lost_table_a_lost_column_a_narrowed_type_and_one_cell_are_each_named(old, new, tmp_path, capsys):
    new.execute(
        "DROP TABLE voucher; ALTER TABLE customer DROP email; ALTER TABLE payment ALTER amount TYPE float8;"
        " UPDATE film SET rate = 7.98 WHERE film_id = 7; CREATE TABLE flyway_history (version int)"
    )
    outputs = ["--json-out", str(tmp_path / "r.json"), "--html-out", str(tmp_path / "r.html")]

    assert main(["reconcile", "--source", old.url, "--target", new.url, "--all-tables", *outputs]) == 1

    stored = json.loads((tmp_path / "r.json").read_text())
    assert (stored["format"], stored["kind"], stored["verdict"]) == (1, "reconcile_database", "divergent")
    assert stored["totals"] == {"match": 13, "divergent": 2, "no_verdict": 0, "missing": 1, "extra": 1}
    tables = {table["source"] or table["target"]: table for table in stored["tables"]}
    assert (tables["voucher"]["verdict"], tables["flyway_history"]["verdict"]) == ("missing", "extra")
    found = {
        (name, one["column"], one["kind"]) for name, table in tables.items() for one in table["schema_differences"]
    }
    assert found == {("customer", "email", "missing_column"), ("payment", "amount", "narrower_type")}
    (cell,) = tables["film"]["report"]["differences"]
    assert (cell["key"], cell["columns"]) == ({"film_id": 7}, {"rate": {"source": "7.99", "target": "7.98"}})
    for shown in (capsys.readouterr().out, (tmp_path / "r.html").read_text()):
        for words in ("voucher", "only the source has email", "Narrower type: amount", "film_id", "flyway_history"):
            assert words in shown
    assert report.load_report(tmp_path / "r.json").to_dict() == stored


def test_under_fail_a_copy_that_dropped_its_keys_does_not_sign_off(old, new):
    new.execute("ALTER TABLE payment DROP CONSTRAINT payment_pkey")

    result = reconcile_database(old.url, new.url, {"defaults": {"schema": "fail"}})

    assert [table.name for table in result.tables if not table.passed] == ["payment"]
