"""A sync's script, run by hand on the engines that no sync is applied on."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import psycopg
import pyarrow
import pytest
import sqlglot

from airflow_provider_integrity import Side, plan_sync
from airflow_provider_integrity.model.change_result import NotApprovedError
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.probe.engines.mssql.engine import SqlServerEngine
from airflow_provider_integrity.probe.engines.oracle.engine import OracleEngine
from airflow_provider_integrity.probe.engines.redshift.engine import RedshiftEngine
from airflow_provider_integrity.probe.engines.registry import script_writer
from tests.support import canned
from tests.support.bigquery_tables import Dataset
from tests.support.syncs import Pair, build, counts, left
from tests.support.type_samples import families_on

EVERYTHING = {"delete_extra": True, "max_change": "100%"}
MERGE = re.compile(r"MERGE INTO (.*?) AS `t`\nUSING (.*?) AS `c` ON (.*)\nWHEN MATCHED THEN (.*)", re.DOTALL)
ON_A_JVM = [pytest.mark.slow, pytest.mark.server]
NOT_IN_ICEBERG = ("padded", "json", "nanoseconds", "small")
WANTED = "(1, 'same', 1), (2, 'new', 2), (3, 'it''s', 3.5), (4, 'twice', 4), (5, 'missing', 5), (NULL, 'null', 6)"
HELD = (
    "(1, 'same', 1), (2, 'old', 2), (3, 'it''s', NULL), (4, 'twice', 4), (4, 'twice', 4), (4, 'Twice', 4),"
    " (7, 'extra', 7.25), (NULL, NULL, 6)"
)
AGGREGATES = [{"name": "total", "expr": "SUM(amount)"}, {"name": "named", "expr": "COUNT(*)", "group_by": "name"}]


@pytest.fixture(
    params=["sqlite", "snowflake", pytest.param("iceberg", marks=ON_A_JVM), pytest.param("spark", marks=ON_A_JVM)]
)
def other(request, new_database):
    return request.getfixturevalue("iceberg") if request.param == "iceberg" else new_database(request.param)


def merge_by_a_join(spark, statement, table, work, match, action):
    """Spark's own tables take no MERGE, which it says only once it has parsed one."""
    with pytest.raises(Exception, match="does not support MERGE INTO"):
        spark.execute(statement)
    rows = f"SELECT t.* FROM {table} AS t LEFT ANTI JOIN {work} AS c ON {match}"
    if action != "DELETE":
        sets = sqlglot.parse_one(action.replace("UPDATE", "UPDATE t", 1), "spark").expressions
        new = {one.left.name: one.right.sql("spark") for one in sets}
        names = [row[0] for row in spark.execute(f"SHOW COLUMNS IN {table}")]
        cells_of = ", ".join(new.get(name, f"t.{name}") for name in names)
        rows += f" UNION ALL SELECT {cells_of} FROM {table} AS t JOIN {work} AS c ON {match}"
    spark.execute(f"CREATE TABLE merged AS {rows};\nINSERT OVERWRITE {table} TABLE merged;\nDROP TABLE merged")


def by_hand(database, script):
    if database.engine == "spark":
        for statement in script.split(";\n"):
            found = MERGE.search(statement)
            merge_by_a_join(database, statement, *found.groups()) if found else database.execute(statement)
        return None
    if database.engine != "sqlite":
        return database.execute(script)
    with closing(database.connect()) as connection:
        return connection.executescript(script)


def mend(pair, **options):
    """Run the script twice. What still differs must have been listed."""
    plan = pair.plan(**EVERYTHING | options)
    assert plan.dialect == pair.target.engine
    for _ in range(2):
        by_hand(pair.target, plan.sql)
        again = pair.plan(**EVERYTHING | options)
        assert (counts(again), left(again)) == ((0, 0, 0), left(plan))
    return plan


def test_every_edit_is_made_once(duck, other):
    pair = build(duck, other, WANTED, HELD, aggregates=AGGREGATES)
    rehearsed = pair.plan(max_change="100%").aggregates
    assert [float(rehearsed[0].after), rehearsed[1].unknown] == [28.75, None]
    plan = mend(pair)
    assert (counts(plan), plan.left) == ((1, 3, 3), [])
    assert pair.reconcile().passed


@pytest.mark.slow
def test_a_null_key_is_trimmed_and_added(duck, other):
    columns, wanted = "id INTEGER, name VARCHAR(9)", "(NULL, 'a'), (NULL, NULL), (1, NULL), (1, 'a')"
    pair = build(duck, other, wanted, "(NULL, 'a'), (NULL, 'a'), (2, NULL), (1, 'a')", columns, key=["id", "name"])
    assert counts(mend(pair)) == (2, 0, 2)
    assert pair.reconcile().passed


@pytest.mark.slow
def test_with_no_key_a_row_is_named_by_its_floats(duck, other):
    wanted, held = "(1, 1e-7), (1, 100e0), (2, 0.5e0)", "(1, 1e-7), (1, 1e-7), (1, 101e0), (3, 1e22)"
    pair = build(duck, other, wanted, held, "id INTEGER, size DOUBLE", key=None)
    assert counts(mend(pair)) == (2, 0, 3)
    assert pair.reconcile().passed


def test_a_view_is_refused_and_a_required_column_is_not_emptied(duck, other):
    required = "id INTEGER, name VARCHAR(20) NOT NULL, amount DECIMAL(9, 2)"
    pair = build(duck, other, "(1, NULL, 1)", "(1, 'a', 1)", target_columns=required)
    if other.engine != "spark":  # whose own tables forget a NOT NULL
        assert left(pair.plan()) == {"not_null": [1]}
    other.execute("CREATE VIEW shown AS SELECT * FROM tgt")
    with pytest.raises(RefusedError, match="is a view"):
        plan_sync(pair.sides[0], Side(other.url, "shown"), key="id")


def sample_pair(source, target, families, *, drifted):
    """Row n has each family's nth value. The target has its neighbour in its place, or else no rows."""
    for database, table, shift in ((source, "src", 0), (target, "tgt", 1)):
        engine = database.engine
        columns = ", ".join(f"c_{family.name} {family.type_on(engine)}" for family in families)
        database.execute(f"CREATE TABLE {table} (id INTEGER, {columns})")
        rows = [
            f"{n}, " + ", ".join(one.literal(engine, one.values[(n + shift) % len(one.values)]) for one in families)
            for n in range(max(len(family.values) for family in families))
        ]
        if drifted or not shift:
            selects = " UNION ALL ".join(f"SELECT {row}" for row in rows[shift:])
            listed = selects if engine == "snowflake" else f"VALUES ({'), ('.join(rows[shift:])})"
            database.execute(f"INSERT INTO {table} {listed}")
    return Pair(source, target, {"key": "id"})


@pytest.mark.slow
def test_every_sample_value_is_named_and_written(duck, other):
    lacking = NOT_IN_ICEBERG if other.engine == "trino" else ("time",) * (other.engine == "spark")
    families = [family for family in families_on("duckdb", other.engine) if family.name not in lacking]
    pair = sample_pair(duck, other, families, drifted=True)
    plan = mend(pair)
    assert (counts(plan), plan.left) == ((1, 19, 0), [])


@pytest.mark.slow
def test_trino_is_given_the_types_that_iceberg_lacks(duck, trino):
    families = [family for family in families_on("trino") if family.name in NOT_IN_ICEBERG]
    plan = mend(sample_pair(duck, trino, families, drifted=False))
    assert (counts(plan), plan.left) == ((6, 0, 0), [])


NESTED = {
    "TEXT[]": ("array(varchar)", "ARRAY<STRING>", ["['a''b', NULL, '${x}\\']", "[]"]),
    "STRUCT(a BIGINT, b DOUBLE[])": (
        "row(a bigint, b array(double))",
        "STRUCT<a: BIGINT, b: ARRAY<DOUBLE>>",
        ["{a: 1, b: [0.1, 'NaN'::DOUBLE, 1e300]}", "{a: NULL, b: NULL}"],
    ),
    "MAP(TEXT, DECIMAL(9, 3))": (
        "map(varchar, decimal(9, 2))",
        "MAP<STRING, DECIMAL(9, 2)>",
        ["MAP {'k': 1.5, 'l': NULL}", "MAP {}", "MAP {'k': 1.555}"],
    ),
    "TIMESTAMPTZ[]": ("array(timestamp(6) with time zone)", "ARRAY<TIMESTAMP>", ["['2026-01-01 00:00:00.000001Z']"]),
    "DATE": ("date", "DATE", ["'infinity'"]),
}
NOT_HELD = {"does_not_fit": [22, 40]}


def nested_pair(source, target):
    source.execute(f"CREATE TABLE src (id INTEGER, {', '.join(f'c{n} {own}' for n, own in enumerate(NESTED))})")
    types = (f"c{n} {own[target.engine == 'spark']}" for n, own in enumerate(NESTED.values()))
    target.execute(f"CREATE TABLE tgt (id INTEGER, {', '.join(types)})")
    for n, (*_, values) in enumerate(NESTED.values()):
        for at, value in enumerate(values):
            source.execute(f"INSERT INTO src (id, c{n}) VALUES ({n * 10 + at}, {value})")
    return Pair(source, target, {"key": "id"})


@pytest.mark.slow
@pytest.mark.server
def test_nested_values_on_iceberg(duck, iceberg):
    pair = nested_pair(duck, iceberg)
    iceberg.execute("INSERT INTO tgt (id, c0) VALUES (0, ARRAY['old']), (10, NULL), (20, NULL), (20, NULL)")
    assert left(mend(pair)) == NOT_HELD


@pytest.mark.slow
def test_nested_values_on_spark(duck, spark):
    pair = nested_pair(duck, spark)
    spark.execute("INSERT INTO tgt (id, c0) VALUES (0, array('old')), (10, NULL), (20, NULL), (20, NULL)")
    assert left(mend(pair)) == NOT_HELD


@pytest.mark.slow
def test_a_delta_folders_script_runs_on_a_table_of_its_name(spark, tmp_path):
    wanted = pyarrow.table({"id": [1, 2], "tags": [["a"], None], "data": [b"\xff", b""], "size": [0.1, 1e300]})
    held = pyarrow.table({"id": [1, 3], "tags": [["b"], []], "data": [b"a", None], "size": [0.5, None]})
    pytest.importorskip("deltalake").write_deltalake(tmp_path / "tgt", held)
    spark.execute("CREATE TABLE tgt (id BIGINT, tags ARRAY<STRING>, data BINARY, size DOUBLE)")
    spark.execute("INSERT INTO tgt VALUES (1, array('b'), X'61', 0.5), (3, array(), NULL, NULL)")
    by_hand(spark, plan_sync(wanted, tmp_path / "tgt", key="id", dialect="databricks", **EVERYTHING).sql)
    assert Pair(wanted, spark, {"key": "id"}).reconcile().passed


@pytest.mark.parametrize("dialect", ["spark", "databricks", "trino", "snowflake", "sqlite"])
def test_what_the_scripts_dialect_lacks_is_listed_for_a_file(duck, tmp_path, dialect):
    duck.execute("CREATE TABLE src AS FROM (VALUES (1, DATE '2026-01-01'), (2, DATE 'infinity')) AS v (id, day)")
    duck.execute(f"COPY (FROM src LIMIT 0) TO '{tmp_path / 'tgt.parquet'}'")
    plan = plan_sync(Side(duck.url, "src"), tmp_path / "tgt.parquet", key="id", dialect=dialect, **EVERYTHING)
    assert (plan.dialect, counts(plan), left(plan)) == (dialect, (1, 0, 0), {"does_not_fit": [2]})


@pytest.mark.slow
def test_bigquery_is_planned_for_in_duckdbs_dialect(duck, bigquery):
    plan = build(duck, Dataset(bigquery), WANTED, HELD, aggregates=AGGREGATES).plan(max_change="100%")
    assert (plan.dialect, counts(plan), float(plan.aggregates[0].after)) == ("duckdb", (1, 3, 2), 28.75)
    assert "not that of bigquery" in " ".join(plan.warnings)


@pytest.mark.parametrize(
    ("own", "declared", "held", "fitting", "others"),
    [
        ("TEXT", "STRING", "'x'", ["'a\r\nb'", "'a' || chr(0)", "'1 2'"], ["'007'", "' 1e3'"]),
        ("TEXT", "TEXT COLLATE NOCASE", "'x'", ["'007'", "'X'"], []),
        ("DECIMAL(38, 2)", "DECIMAL(38, 2)", "0.5", ["0.07", "123456789012.34"], ["1234567890123456789.01"]),
        ("HUGEINT", "INTEGER", "1", ["9223372036854775807"], ["9223372036854775809"]),
        ("DOUBLE", "REAL", "0.5", ["1e300", "'-inf'"], ["'NaN'"]),
        ("DATE", "DATE", "'2026-01-01'", ["'0001-01-01'"], ["'infinity'", "'12345-01-01'"]),
        ("TIMESTAMPTZ", "DATETIME", "'2026-01-01T05:45:59.999999+05:45'", ["'2026-01-02 00:00:00Z'"], []),
        ("TIMESTAMP", "DATETIME", "'2026-01-01T10:20'", ["'2026-01-01 10:20:00.5'"], []),
    ],
)
def test_sqlite_is_given_only_what_it_stores_exactly(duck, new_database, own, declared, held, fitting, others):
    values = [*fitting, *others]
    wanted = ", ".join(f"({n}, CAST({value} AS {own}))" for n, value in enumerate(values))
    rows = ", ".join(f"({n}, {held})" for n in range(len(values)))
    pair = build(duck, new_database("sqlite"), wanted, rows, f"id INTEGER, v {own}", f"id INTEGER, v {declared}")
    assert left(mend(pair)).get("does_not_fit", []) == list(range(len(fitting), len(values)))


def test_sqlites_script_reaches_no_other_row(duck, new_database):
    columns = "id INTEGER PRIMARY KEY, name TEXT UNIQUE ON CONFLICT REPLACE, amount INTEGER"
    pair = build(
        duck, new_database("sqlite"), "(1, 'a', 1), (2, 'b', 2)", "(1, 'a', 1), (3, 'b', 3)", target_columns=columns
    )
    plan = pair.plan()
    with pytest.raises(sqlite3.IntegrityError, match="UNIQUE"):
        by_hand(pair.target, plan.sql)
    with pytest.raises(NotApprovedError, match="cannot write to"):
        pair.apply(plan.digest)
    assert pair.rows("id") == Counter([(1,), (3,)])
    pair.target.execute("CREATE TABLE child (parent INTEGER REFERENCES tgt ON DELETE CASCADE)")
    assert left(pair.plan(**EVERYTHING)) == {"side_effects": [2, 3]}


@dataclass(frozen=True)
class Canned:
    engine: type
    connect: object

    def open_engine(self, session, *, writable):
        return self.engine(session, self.connect, "the server")


@pytest.mark.parametrize(
    "engine", [SqlServerEngine, OracleEngine, pytest.param(RedshiftEngine, marks=pytest.mark.slow)]
)
def test_an_engine_with_no_dialect_is_planned_for_in_duckdbs(request, engine):
    rows = [(1, "old"), (3, "extra")]
    if engine is RedshiftEngine:
        postgres = request.getfixturevalue("postgres")
        postgres.execute("CREATE TABLE t (id int, code varchar(9)); INSERT INTO t VALUES (1, 'old'), (3, 'extra')")
        connect = lambda: psycopg.connect(postgres.url)  # noqa: E731
    elif engine is OracleEngine:
        (server := canned.Oracle()).create("T", {"ID": ("NUMBER", 38, 0), "CODE": ("VARCHAR", 0, 0)}, rows)
        connect = server.oracledb
    else:
        (server := canned.SqlServer()).create("t", {"id": "bigint", "code": "varchar(9)"}, rows)
        connect = server.pymssql
    wanted = pyarrow.table({"id": [1, 2], "code": ["new", "missing"]})
    plan = plan_sync(wanted, Side(Canned(engine, connect), "t"), key="id", **EVERYTHING)
    assert (plan.dialect, counts(plan)) == ("duckdb", (1, 1, 1))


def test_a_repair_has_no_script_in_a_dialect_that_is_only_for_syncs():
    assert script_writer(None, "sqlite").dialect == "duckdb"
    with pytest.raises(InputError, match="cannot be printed"):
        script_writer("spark", "duckdb")
