"""`source_latest`, `target_latest`, `transform` and a side's added filter."""

import csv
import json
import random
from collections import Counter
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile, reconcile_database, report

LATEST = {"by": "lsn", "deleted": "gone"}
LOG = {"key": "id", "target_latest": LATEST}
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("delta", "streamed", "trino", "spark", "snowflake")]
PLACES = ["duckdb", "sqlite", "postgres", "mysql", "csv", "jsonl", "parquet", *SLOW]


def literal(value):
    return "NULL" if value is None else repr(value)


@pytest.fixture
def store(new_database, tmp_path):
    """Rows of integers and text in a place, and what the spec needs to read them as the target."""

    def stored(place, rows):
        path, table = tmp_path / f"log.{place}", pa.Table.from_pylist(rows)
        if place == "csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
        elif place == "jsonl":
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        elif place == "parquet":
            pq.write_table(table, path)
        elif place == "delta":
            from deltalake import write_deltalake

            for row in range(0, len(rows), 20):  # files that a filter could skip
                write_deltalake(path, table.slice(row, 20), mode="append")
        else:
            database = new_database("postgres" if place == "streamed" else place)
            types = (f"{one.name} {'VARCHAR(20)' if one.type == pa.string() else 'INTEGER'}" for one in table.schema)
            values = ", ".join(f"({', '.join(map(literal, row.values()))})" for row in rows)
            database.execute(f"CREATE TABLE log ({', '.join(types)});\nINSERT INTO log VALUES {values}")
            return Side(database.url, "log"), {"target_read": {"stream": True}} if place == "streamed" else {}
        return path, {}

    return stored


def random_log(seed):
    """Its positions pass 9 and 99, where text sorts otherwise, and its keys differ in letter case alone."""
    chance = random.Random(seed)
    keys = [None, *(f"{letter}{number}" for letter in "kK" for number in range(15))]
    rows = []
    for lsn in range(1, 130):
        gone = int(chance.random() < 0.25)
        rows.append({"id": chance.choice(keys), "n": None if gone else chance.randrange(10), "lsn": lsn, "gone": gone})
    rows += [{"id": "k1", "n": 7, "lsn": None, "gone": 0}, {"id": "first", "n": 7, "lsn": None, "gone": 0}]
    rows += [{"id": "tie", "n": n, "lsn": 200, "gone": 0} for n in (5, 6)]
    chance.shuffle(rows)
    return rows


def state_of(log):
    newest = {}
    for row in log:
        newest[row["id"]] = max(newest.get(row["id"], 0), row["lsn"] or 0)
    return [{"id": r["id"], "n": r["n"]} for r in log if (r["lsn"] or 0) == newest[r["id"]] and not r["gone"]]


def differing(result):
    return {one.key["id"]: one.kind for one in result.differences}


@pytest.mark.parametrize("place", PLACES)
def test_filters_see_the_state_that_a_log_describes(store, place):
    log = random_log(1)
    target, read = store(place, log)
    state = state_of(log)
    lost = next(row for row in state if 3 <= row["n"] < 8 and row["id"] not in ("tie", None))
    source = [row for row in state if row is not lost and row["n"] < 8] + [{"id": "new", "n": 4}]
    spec = LOG | read | {"where": "n >= 3", "target_and_where": "n < 8"}
    result = reconcile(pa.Table.from_pylist(source), target, spec)
    assert differing(result) == {lost["id"]: "extra", "new": "missing"}
    assert result.target.rows == sum(3 <= row["n"] < 8 for row in state)
    assert result.columns == ["id", "n"]


@pytest.mark.parametrize("place", PLACES)
def test_a_transform_maps_an_op_code_a_key_and_a_value(store, place):
    changes = [(11, 1, 9, "c"), (11, 2, 10, "u"), (12, 3, 11, "c"), (12, None, 12, "d"), (13, 4, 13, "c")]
    target, read = store(place, [dict(zip(("id", "n", "lsn", "gone"), row, strict=True)) for row in changes])
    source = pa.table({"id": [1, 3], "n": [200, 401]})
    mapped = {"id": "id - 10", "n": "ABS(n) * 100", "gone": "CASE WHEN gone = 'd' THEN 1 ELSE 0 END"}
    spec = LOG | read | {"transform": {name: {"target": text} for name, text in mapped.items()}}
    assert differing(reconcile(source, target, spec)) == {3: "drifted"}
    with pytest.raises(IntegrityError, match="Under transform, map it to true or false"):
        reconcile(source, target, LOG | read)


def test_the_source_may_be_a_log_too():
    log = random_log(2)
    result = reconcile(
        pa.Table.from_pylist(log), pa.Table.from_pylist(state_of(log)), {"key": "id", "source_latest": LATEST}
    )
    assert (result.verdict, result.source.rows) == ("match", len(state_of(log)))


@pytest.mark.parametrize("held", [[], [1]])
@pytest.mark.parametrize("where", [None, "n = 1"])
def test_a_delete_that_ties_with_a_write_matches_nothing(held, where):
    log = pa.table({"id": [1, 1], "n": [1, None], "lsn": [5, 5], "gone": [False, True]})
    source = pa.table({"id": pa.array(held, pa.int64()), "n": pa.array(held, pa.int64())})
    assert reconcile(source, log, LOG | {"where": where}).verdict == "divergent"


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("009", "10"),
        ("9.5", "10.25"),
        ("9" * 45, "1" + "0" * 45),
        ("0/FF", "0/100"),
        ("2026-03-08T12:00:00+02:00", "2026-03-08T11:00:00Z"),
        ("31/12/2025", "01/01/2026"),
        ("2026-03-08 01:00:00.000000001", "2026-03-08 01:00:00.000000002"),
    ],
)
def test_a_text_files_positions_are_ordered_by_value(tmp_path, older, newer):
    (tmp_path / "log.csv").write_text(
        f"id,n,lsn,gone\n1,2,{newer},\n1,1,{older},\n2,1,{older},\n2,,{newer},2026-03-08\n"
    )
    assert reconcile(pa.table({"id": [1], "n": [2]}), tmp_path / "log.csv", LOG).verdict == "match"


@pytest.mark.parametrize(
    ("cells", "spec", "message"),
    [
        ({"lsn": [float("nan")]}, LOG, "holds NaN"),
        ({"lsn": ["b7"]}, LOG, "would not sort"),
        ({"gone": [2]}, LOG, "other than true"),
        ({"gone": ["9999-12-31"]}, LOG, "other than true"),
        ({}, {"target_latest": LATEST}, "needs a key"),
        ({}, LOG | {"target_latest": {"by": "id"}}, "cannot be part of the key"),
        ({}, LOG | {"target_latest": {"by": "lsm"}}, "'lsn'"),
        ({}, LOG | {"transform": {"n": {"target": "SUM(n)"}}}, "one value for each row"),
        ({}, LOG | {"transform": {"n": {"target": "n + generate_subscripts([1, 2], 1)"}}}, "one value for each row"),
        ({}, LOG | {"transform": {"n": {"target": "MAX(n) OVER ()"}}}, "window function"),
        ({}, LOG | {"transform": {"n": {"target": "n; SELECT 1"}}}, "more than one statement"),
        ({}, LOG | {"transform": {"n": {}}}, "needs the SQL"),
    ],
)
def test_what_is_unclear_is_refused(cells, spec, message):
    log = pa.table({"id": [1], "n": [1], "lsn": [1], "gone": [False]} | cells)
    with pytest.raises(IntegrityError, match=message):
        reconcile(pa.table({"id": [1], "n": [1]}), log, spec)


def test_a_postgres_log_is_ordered_by_lsn_grouped_by_the_rules_and_has_no_key_to_lose(postgres):
    postgres.execute(
        """CREATE TABLE live (id text PRIMARY KEY, tags text NOT NULL); INSERT INTO live VALUES ('a', 'x,y');
           CREATE TABLE log (id text, tags varchar(1)[], lsn pg_lsn, gone timestamptz);
           INSERT INTO log VALUES ('A ', '{x}', '0/FF', NULL), ('a', '{x,y}', '0/100', NULL),
                                  ('b', '{z}', '0/FF', NULL), ('b', NULL, '1/0', now())"""
    )
    sides = Side(postgres.url, "live"), Side(postgres.url, "log")
    spec = LOG | {"schema": "fail", "transform": {"tags": {"target": "array_to_string(tags, ',')"}}}
    assert differing(reconcile(*sides, spec)) == {"A ": "extra"}
    result = reconcile(*sides, spec | {"rules": {"id": {"trim": True, "ignore_case": True}}})
    assert (result.verdict, result.schema_differences) == ("match", [])


def test_a_transform_between_text_files_reads_other_columns(tmp_path):
    (tmp_path / "a.csv").write_text("id,total,code\n1,7.50,007\n2,4,008\n")
    (tmp_path / "b.csv").write_text("id,total,code,units\n1,2.5,x007,3\n2,2,x8,2\n")
    transform = {"total": {"target": "total * units"}, "code": {"target": "substr(code, 2)"}}
    result = reconcile(
        tmp_path / "a.csv", tmp_path / "b.csv", {"key": "id", "exclude": "units", "transform": transform}
    )
    assert result.column_counts == {"code": 1}


def test_sql_for_text_gets_a_files_cells_as_written(tmp_path):
    (tmp_path / "b.csv").write_text("zip,day,cents\n123,01/02/2026,250\n")
    source = pa.table({"zip": ["00123"], "day": [date(2026, 2, 1)], "cents": [2.5]})
    mapped = {"zip": "lpad(zip, 5, '0')", "day": "strptime(day, '%d/%m/%Y')", "cents": "cents / 100"}
    spec = {"transform": {name: {"target": text} for name, text in mapped.items()}}
    assert reconcile(source, tmp_path / "b.csv", spec).verdict == "match"


def test_the_report_shows_what_was_applied_and_withholds_its_sql():
    log = pa.table({"id": [1], "n": [1], "lsn": [1], "gone": [False]})
    spec = LOG | {"where": "id > 0", "target_and_where": "id < 4711", "transform": {"n": {"target": "n % 4712"}}}
    result = reconcile(pa.table({"id": [1], "n": [1]}), log, spec)
    text = report.render_text(result)
    for line in ("Only rows where id > 0", "Only target rows where id < 4711", "transformed: n % 4712", "change log"):
        assert line in text
    withheld = report.render_text(result, disclose="counts")
    assert "n is transformed" in withheld
    assert "% 4712" not in withheld


def test_a_databases_defaults_hold_only_for_the_tables_with_those_columns(new_database):
    source, target = new_database("duckdb"), new_database("duckdb")
    source.execute(
        """CREATE TABLE a (id INT PRIMARY KEY, n BIGINT); INSERT INTO a VALUES (1, 200);
           CREATE TABLE b (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY, n INT)"""
    )
    target.execute(
        """CREATE TABLE a (id INT, n SMALLINT, lsn INT, gone BOOL);
           INSERT INTO a VALUES (1, 1, 1, false), (1, 2, 2, false);
           CREATE TABLE b (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY)"""
    )
    defaults = {"target_latest": LATEST, "transform": {"n": {"target": "n * 100"}}, "schema": "fail"}
    tables = reconcile_database(source.url, target.url, {"defaults": defaults}).tables
    assert [table.verdict for table in tables] == ["match", "match", "divergent"]
    assert Counter(one.kind for table in tables for one in table.schema_differences) == {"missing_column": 1}
