"""Sides that are told to stream, and the Arrow that drivers offer."""

from datetime import datetime, time, timedelta, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from airflow_provider_integrity import Side, audit, infer, reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.probe.engines.mysql.engine import MySqlEngine
from airflow_provider_integrity.probe.engines.snowflake.engine import SnowflakeEngine
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import string
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_database
from tests.engines.test_cases import DATABASE_CASES
from tests.engines.test_matrix import expected_texts, texts_of
from tests.engines.test_streamed import Hook
from tests.scd2.test_cases import HARD_CASES, comparable, from_files
from tests.support import canned
from tests.support.cases import LOCAL_ENGINES, check_case, engines_of, local_side, nonzero_totals, side_at
from tests.support.scd2_tables import dimension, load_case
from tests.support.type_samples import create_samples, families_on

STREAM = {"source_read": {"stream": True}, "target_read": {"stream": True}}
slow = pytest.mark.slow


@pytest.mark.parametrize(
    "engine", ["postgres", "mysql", "snowflake", *(pytest.param(one, marks=slow) for one in ("trino", "spark"))]
)
def test_every_type_arrives_unchanged(engine, new_database):
    database = new_database(engine)
    create_samples(database)
    with Session() as session:
        opened = open_database(session, database.url, stream=True)
        found = texts_of(pull(opened.table("original")), families_on(engine))
    assert (opened.path, found) == ("streamed", expected_texts(families_on(engine)))


@slow
@pytest.mark.parametrize(
    "case", [case for case in DATABASE_CASES if "sqlite" not in engines_of(case)], ids=lambda case: case["name"]
)
def test_a_case_has_the_verdict_of_pushdown(case, new_database, tmp_path):
    def set_up(role):
        if (side := case[role])["engine"] in LOCAL_ENGINES:
            return local_side(side, tmp_path / role)
        database = new_database(side["engine"])
        database.execute(side["setup"])
        return side_at(database.url, side)

    check_case(case | {"spec": case["spec"] | STREAM}, set_up("source"), set_up("target"))


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        ("postgres", HARD_CASES[0]),
        *(pytest.param(one, name, marks=slow) for one in ("postgres", "mysql", "snowflake") for name in HARD_CASES[1:]),
        pytest.param("trino", HARD_CASES[2], marks=slow),
    ],
)
def test_a_streamed_audit_gives_the_same_report(engine, name, new_database):
    database = new_database(engine)
    result = audit(load_case(database, name) | {"stream": True}, database.url)
    assert (comparable(result), result.dimensions[0].path) == (comparable(from_files(name)), "streamed")


def test_infer_streams_and_tells_the_audit_to(postgres):
    load_case(postgres, "dbt_timestamp")
    conventions = yaml.safe_load(infer(postgres.url, "dbt_timestamp", stream=True))
    result = audit(conventions, postgres.url)
    assert (result.passed, result.dimensions[0].path) == (True, "streamed")
    with pytest.raises(InputError, match="'stream: true' at the top"):
        audit(dimension(read={"stream": True}), postgres.url)


def test_streaming_is_the_way_past_wrong_sql(mysql, monkeypatch):
    mysql.execute("CREATE TABLE a AS SELECT 1 AS id, 1.01 AS v; CREATE TABLE b AS SELECT 1 AS id, 1.02 AS v")
    monkeypatch.setattr(MySqlEngine, "text", lambda *_: string("1"))
    result = reconcile(Side(mysql.url, "a"), Side(mysql.url, "b"), {"key": "id", **STREAM})
    assert (nonzero_totals(result), result.target.path, result.target.rows_moved) == ({"drifted": 1}, "streamed", 1)


def test_what_an_untried_engine_still_makes_text_of_is_checked_first(snowflake, monkeypatch):
    for table, second in (("a", 1), ("b", 2)):
        snowflake.execute(
            f"CREATE TABLE {table} AS SELECT 1.0{second} AS v, '2026-03-08 00:00:0{second}'::TIMESTAMP AS t"
        )
    monkeypatch.setattr(SnowflakeEngine, "text", lambda *_: string("2026-03-08 00:00:00"))
    sides = Side(snowflake.url, "a"), Side(snowflake.url, "b")
    with pytest.raises(RefusedError, match="'T'"):
        reconcile(*sides, STREAM)
    assert reconcile(*sides, {"columns": ["v"], **STREAM}).verdict == "divergent"


def test_streamed_postgres_keeps_rare_types_and_warns_of_row_security(postgres):
    role = f"reader_{postgres.name}"
    postgres.execute(
        "CREATE TYPE pair AS (n numeric, at date); CREATE TABLE t AS SELECT 1 AS id, CAST(1.5 AS money) AS m,"
        " CAST(ROW(1.50, '2026-03-08') AS pair) AS p, int4range(1, 3) AS r, CAST('10:00+02' AS timetz) AS z, 2 AS no;"
        f" CREATE ROLE {role} LOGIN; GRANT SELECT (id, m, p, r, z) ON t TO {role};"
        " ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY anyone ON t USING (true)"
    )
    spec = {"key": "id", "exclude": ["no"], "source_read": {"stream": True}}
    result = reconcile(Side(postgres.url.replace("postgres@", f"{role}@"), "t"), Side(postgres.url, "t"), spec)
    assert (result.verdict, result.source.path, result.target.path) == ("match", "streamed", "pushdown")
    assert any("Row-level security applies to t" in warning for warning in result.warnings)


def test_stream_changes_nothing_for_a_file(tmp_path):
    (path := tmp_path / "rows.csv").write_text("id\n1\n")
    result = reconcile(path, path, STREAM)
    assert (result.verdict, result.source.path) == ("match", "embedded")


def test_snowflakes_arrow_has_other_widths_in_each_chunk_and_may_have_floats(snowflake, monkeypatch):
    snowflake.execute("CREATE TABLE t AS SELECT CAST(column1 AS NUMBER(38, 0)) AS id FROM VALUES (1), (300)")
    chunks = [pa.table({"c0": pa.array([1], pa.int8())}), pa.table({"c0": pa.array([300], pa.int16())})]
    monkeypatch.setattr("fakesnow.cursor.FakeSnowflakeCursor.fetch_arrow_batches", lambda _: chunks, raising=False)
    monkeypatch.setattr(SnowflakeEngine, "text", None)
    sides = Side(snowflake.url, "t"), pa.table({"id": [1, 300]})
    assert reconcile(*sides, STREAM).verdict == "match"
    chunks[1] = pa.table({"c0": [300.0]})
    with pytest.raises(RefusedError, match="'ID'"):
        reconcile(*sides, STREAM)


def driver(description, rows, **methods):
    """A side on a connection of an unknown type, whose cursor has those methods too."""

    class Cursor(canned.Cursor):
        def execute(self, statement):
            self.description = [description]
            self.rows = [(len(rows),)] if "COUNT" in statement else [(cell,) for cell in rows]

    for name, method in methods.items():
        setattr(Cursor, name, method)
    return Side(Hook("other", lambda: canned.Connection(None, cursor=lambda: Cursor(None))), "t")


NANOSECONDS = pa.table({"v": pa.array([1, 2], pa.timestamp("ns"))})


def in_pieces(cursor, size):
    cursor.at = getattr(cursor, "at", -1) + 1
    return NANOSECONDS.slice(cursor.at, 1)


@pytest.mark.parametrize(
    "method", [{"fetch_record_batch": lambda _: NANOSECONDS.to_reader(1)}, {"fetchmany_arrow": in_pieces}], ids=min
)
def test_arrow_keeps_what_the_drivers_rows_would_cut(method):
    side = driver(("v", "timestamp(9)"), [datetime(1970, 1, 1)] * 2, **method)
    assert reconcile(side, NANOSECONDS).verdict == "match"
    assert reconcile(side, pa.table({"v": pa.array([1, 3], pa.timestamp("ns"))})).verdict == "divergent"


@pytest.mark.parametrize(
    ("description", "cell", "words"),
    [
        (("v", "timestamp(9)"), datetime(2026, 3, 8), "finer than"),
        (("v", datetime, None, 27, 27, 7, True), datetime(2026, 3, 8), "finer than"),
        (("v", Decimal, None, 38, 38, 2, True), 0.1, "as floats"),
    ],
)
@pytest.mark.parametrize("arrow", [False, True])
def test_a_column_that_the_driver_is_seen_to_cut_is_refused(description, cell, words, arrow):
    methods = {"fetch_record_batch": lambda _: pa.table({"v": [cell]}).to_reader()} if arrow else {}
    side = driver(description, [cell], **methods)
    with pytest.raises(RefusedError, match=f"'v'.*{words}"):
        reconcile(side, side)


class OwnTime(datetime):
    pass


@pytest.mark.parametrize(
    ("code", "cell", "words"),
    [
        ("timestamp(9)", OwnTime(2026, 3, 8), "times finer than"),
        (None, pd.Timedelta(1), "intervals finer than"),
        (None, datetime.min.replace(tzinfo=timezone(timedelta(hours=1))), "outside the years"),
        (None, ["a\ud800"], "not valid Unicode"),
    ],
)
def test_a_value_that_would_be_cut_or_has_no_text_is_refused(code, cell, words):
    with pytest.raises(RefusedError, match=f"'v'.*{words}"):
        reconcile(driver(("v", code), [cell]), NANOSECONDS)


def test_a_drivers_own_nanoseconds_count():
    by_the_second = OwnTime(1970, 1, 1, 0, 0, 0, 5)
    by_the_second.nanosecond = 5010
    side = driver(("v", "timestamp(9)"), [by_the_second, pd.Timestamp(7001)])
    for counts, passes in ([5010, 7001], True), ([5000, 7001], False):
        assert reconcile(side, pa.table({"v": pa.array(counts, pa.timestamp("ns"))})).passed is passes


@pytest.mark.parametrize(
    ("description", "cell", "warns"),
    [
        (("v", None), datetime(2026, 3, 8), True),
        (("v", "TIME"), time(1), True),
        (("v", "DECIMAL"), 0.5, True),
        (("v", None), Decimal("0.5"), False),
        (("v", "double"), 0.5, False),
        (("v", 2, None, 9, 9, 2, True), 0.5, False),
        (("v", "timestamp(3)"), datetime(2026, 3, 8), False),
        (("v", datetime, None, 19, 19, 0, True), datetime(2026, 3, 8), False),
    ],
)
def test_a_driver_that_could_have_cut_a_value_unseen_gets_a_warning(description, cell, warns):
    result = reconcile(driver(description, [cell]), pa.table({"v": [cell]}))
    assert result.passed
    assert ["how many digits are in 'v' of t" in warning for warning in result.warnings] == [True] * warns


def test_sqlites_floats_get_no_warning(new_database):
    side = Side(new_database("sqlite").url, query="SELECT 0.5 AS v")
    assert not reconcile(side, side).warnings


def test_a_described_char_and_real_are_read_as_such():
    assert reconcile(driver(("v", "char(3)"), ["a  "]), pa.table({"v": ["a"]})).verdict == "match"
    real = driver(("v", float, None, 24, 24, 0, True), [canned.single(0.1)])
    assert reconcile(real, pa.table({"v": [Decimal("0.1")]})).verdict == "match"


def test_duckdbs_driver_gives_arrow_only_where_that_is_exact(tmp_path):
    def side(cells):
        return Side(Hook("other", duckdb.connect), query=f"SELECT 1 AS id, {cells}")

    nanoseconds = "CAST('2026-03-08 01:02:03.00000000{}' AS TIMESTAMP_NS) AS v, [1.50] AS w, NULL AS n"
    assert reconcile(side(nanoseconds.format(1)), side(nanoseconds.format(1))).verdict == "match"
    assert reconcile(side(nanoseconds.format(1)), side(nanoseconds.format(2))).verdict == "divergent"
    assert reconcile(side("'10:00:00+01'::TIMETZ AS v"), side("'10:00:00+02'::TIMETZ AS v")).verdict == "divergent"
    assert nonzero_totals(reconcile(side("2 AS v"), side("2 AS v WHERE false"), key="id")) == {"missing": 1}
