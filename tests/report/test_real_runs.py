"""The reports of real runs, whose sentences come from the gates and not from the samples."""

import json

import duckdb
import pytest

from airflow_provider_integrity import Side, audit, explain, plan_repair, reconcile, report

KEYS = ["KEYMARK", "LABELMARK", "7654321", "7,654,321"]
VALUES = ["VALUEMARK", "valuemark", "2017-"]
TABLES = """
CREATE TABLE a AS SELECT 'KEYMARK' || (n + 10) AS id, 'LABELMARK' AS region, 'VALUEMARK' AS note,
    7654321 * (n = 0)::INT AS amount, DATE '2017-05-01' + (n // 10)::INT AS day FROM range(40) AS t(n);
CREATE TABLE b AS SELECT * REPLACE (CASE WHEN day = '2017-05-02' THEN lower(note) ELSE note END AS note)
    FROM a WHERE day > '2017-05-01';
CREATE TABLE dim AS SELECT id, 'VALUEMARK' || n AS note, TIMESTAMP '2017-05-01' + INTERVAL (n) DAY AS valid_from,
    NULL::TIMESTAMP AS valid_to FROM a, range(2) AS t(n) WHERE id < 'KEYMARK13';
INSERT INTO dim VALUES ('KEYMARK99', 'VALUEMARK', '2017-05-02', '2017-05-01');
CREATE TABLE sales AS SELECT id, TIMESTAMP '2017-06-01' AS sold_at, amount FROM a WHERE id = 'KEYMARK10';
"""
LINK = {"table": "sales", "business_key": "id", "event_time": "sold_at", "measure": "amount"}
DIMENSION = {"table": "dim", "business_key": "id", "valid_from": "valid_from", "valid_to": "valid_to", "facts": [LINK]}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    database = tmp_path_factory.mktemp("real") / "w.duckdb"
    with duckdb.connect(database) as connection:
        connection.execute(TABLES)
    sides, conventions = (Side(database, table="a"), Side(database, table="b")), {"dimensions": {"dim": DIMENSION}}
    aggregates = [{"name": "total", "expr": "SUM(amount)"}, {"name": "n", "expr": "COUNT(*)", "group_by": "region"}]
    found = audit(conventions, database)
    return {
        "reconcile": reconcile(*sides, {"key": "id", "aggregates": aggregates}),
        "keyless": reconcile(*sides),
        "audit": found,
        "explain": explain(found.findings[0].id, conventions, database),
        "repair": plan_repair(conventions, database),
    }


def everything_said(result, level):
    shown = report.disclosed(result, level)
    texts = [report.render_text(result, disclose=level), report.render_json(shown), report.render_html(shown)]
    return "".join(texts) + json.dumps(report.xcom_payload(result, level))


@pytest.mark.parametrize("name", ["reconcile", "keyless", "audit", "explain", "repair"])
def test_no_level_shows_more_of_the_data_than_it_says(results, name):
    counts, keys, values = (everything_said(results[name], level) for level in report.LEVELS)
    assert [marker for marker in KEYS + VALUES if marker in counts] == []
    assert [marker for marker in VALUES if marker in keys] == []
    assert ("KEYMARK" in keys) == (name != "keyless")
    assert name == "repair" or "VALUEMARK" in values


def test_a_stored_report_draws_the_same_page_and_text(results, tmp_path):
    for result in results.values():
        (tmp_path / "r.json").write_text(report.render_json(result))
        stored = report.load_report(tmp_path / "r.json")
        assert report.render_html(stored) == report.render_html(result)
        assert report.render_text(stored) == report.render_text(result)
