"""Types and values that only some engines have."""

import random
import struct
from datetime import datetime, timedelta
from decimal import Decimal

import numpy
import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import EngineError, RefusedError
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import aliased, column
from airflow_provider_integrity.probe.types import ColumnType, Kind
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_database
from tests.support.engines import against_duckdb_and_itself

# type, literal, kind, canonical text
OWN = {
    "postgres": [
        ("numeric", "'NaN'", "decimal", "NaN"),
        ("numeric(5,2)", "'NaN'", "decimal", "NaN"),
        ("numeric", "1e50 + 0.10", "decimal", "1" + "0" * 50 + ".1"),
        ("money", "12.30", "decimal", "12.3"),
        ("price", "1.50", "decimal", "1.5"),
        ("mood", "'Sad'", "text", "Sad"),
        ("citext", "'AbC'", "text", "AbC"),
        ("name", "'x'", "text", "x"),
        ("oid", "4294967295", "integer", "4294967295"),
        ("float8", "'-0'", "float", "0"),
        ("time", "'24:00'", "time", "24:00:00"),
        ("timestamptz", "'-infinity'", "timestamp", "-infinity"),
        ("interval", "'-1 year 2 days -00:00:00.5'", "interval", "-12 months 172799500000 microseconds"),
        ("inet", "'10.0.0.1'", "other", "10.0.0.1"),
        ("int4range", "'[1,3)'", "other", "[1,3)"),
        ("point", "'(0.30000000000000004,1)'", "other", "(0.30000000000000004,1)"),
        ("bytea[]", "'{a}'", "other", r'{"\\x61"}'),
        ("int[]", "'{{1,2},{3,NULL}}'", "list", "[[1,2],[3,null]]"),
        ("price[]", "'{}'", "list", "[]"),
        ("pair", "ROW(NULL, NULL)", "struct", '{"n":null,"at":null}'),
    ],
    "mysql": [
        ("DATE", "'0000-00-00'", "date", "0000-00-00"),
        ("DATE", "'2026-02-31'", "date", "2026-02-31"),
        ("DATETIME", "'2026-00-00 10:00:00'", "timestamp", "2026-00-00 10:00:00"),
        ("TIMESTAMP NULL", "0", "timestamp", "0000-00-00 00:00:00"),
        ("TIME(1)", "'-838:59:58.5'", "time", "-838:59:58.5"),
        ("YEAR", "2026", "integer", "2026"),
        ("BIT(1)", "1", "integer", "1"),
        ("BIT(64)", "18446744073709551615", "integer", "18446744073709551615"),
        ("INT(6) ZEROFILL", "40", "integer", "40"),
        ("DECIMAL(6,2) ZEROFILL", "1.5", "decimal", "1.5"),
        ("DECIMAL(65,0)", "9" * 65, "decimal", "9" * 65),
        ("DOUBLE(10,2)", "100", "float", "100"),
        ("FLOAT(7,3)", "1.1", "float", "1.1"),
        ("DOUBLE", "-1.2345678901234568e-15", "float", "-0.0000000000000012345678901234568"),
        ("ENUM('Low', 'High')", "'High'", "text", "High"),
        ("SET('a', 'b')", "'b,a'", "text", "a,b"),
        ("VARCHAR(5) CHARACTER SET utf16", "'ß🚲 '", "text", "ß🚲 "),
        ("VARCHAR(5) COLLATE utf8mb4_bin", "'é'", "text", "é"),
        ("BINARY(3)", "'a'", "binary", "610000"),
        ("POINT", "POINT(0, 0)", "binary", "000000000101" + "0" * 38),
    ],
    "trino": [
        ("timestamp(12)", "'2026-03-08 01:02:03.000000000001'", "timestamp", "2026-03-08 01:02:03.000000000001"),
        ("timestamp(0) with time zone", "'2026-03-08 01:02:00 Asia/Kathmandu'", "timestamp", "2026-03-07 19:17:00"),
        ("time(12)", "'01:02:03.000000000001'", "time", "01:02:03.000000000001"),
        (
            "interval day to second",
            "INTERVAL '-1 00:00:00.5' DAY TO SECOND",
            "interval",
            "0 months -86400500000 microseconds",
        ),
        ("interval year to month", "INTERVAL '-14' MONTH", "interval", "-14 months 0 microseconds"),
        ("ipaddress", "'10.0.0.1'", "other", "10.0.0.1"),
        ("double", "-0e0", "float", "0"),
        ("array(varbinary)", "ARRAY[X'00ff', NULL]", "other", '["00ff",null]'),
    ],
}
SETUP = {
    "postgres": "CREATE EXTENSION citext; CREATE DOMAIN price AS numeric(6,2); CREATE TYPE mood AS ENUM ('Sad');"
    " CREATE TYPE pair AS (n int, at timestamp);",
    "mysql": "SET sql_mode = 'ALLOW_INVALID_DATES';",
}


def texts_of(relation):
    texts = [aliased(relation.engine.text(column(one.name), one.type), one.name) for one in relation.columns]
    return relation.engine.rows(relation.select(texts))


@pytest.mark.parametrize("engine", OWN)
def test_an_engines_own_types_lose_nothing_there_or_in_the_workspace(engine, new_database):
    database, cases = new_database(engine), OWN[engine]
    if engine == "trino":
        casts = ", ".join(f"CAST({literal} AS {declared}) AS c{at}" for at, (declared, literal, *_) in enumerate(cases))
        database.execute(f"CREATE TABLE t AS SELECT {casts}")
    else:
        columns = ", ".join(f"c{at} {case[0]}" for at, case in enumerate(cases))
        values = ", ".join(case[1] for case in cases)
        database.execute(f"{SETUP[engine]} CREATE TABLE t ({columns}); INSERT INTO t VALUES ({values})")
    database.execute("INSERT INTO t (c0) VALUES (NULL)")
    expected = {tuple(case[3] for case in cases), (None,) * len(cases)}
    with Session() as session:
        relation = open_database(session, database.url).table("t")
        assert [one.type.kind for one in relation.columns] == [case[2] for case in cases]
        assert set(texts_of(relation)) == expected
        assert set(texts_of(pull(relation))) == expected


NESTED = {
    "duckdb": (
        "numbers DECIMAL(9,3)[], words VARCHAR[], ratios DOUBLE[], singles FLOAT[], seen TIMESTAMPTZ[],"
        " flags BOOLEAN[], pairs STRUCT(n INTEGER, at TIMESTAMP)[]",
        "[1.5, NULL], ['a\"\\', 'NULL', NULL, ''], ['NaN', '1e300'], [0.1], ['2026-03-08 01:02:03.5+00'],"
        " [true, false], [ROW(1, '2026-03-08'), ROW(NULL, NULL), {last}]",
    ),
    "postgres": (
        "numbers numeric[], words text[], ratios float8[], singles real[], seen timestamptz[], flags boolean[],"
        " pairs pair[]",
        "ARRAY[1.50, NULL], ARRAY['a\"\\', 'NULL', NULL, ''], '{{NaN,1e300}}', '{{0.1}}',"
        " '{{2026-03-08 02:02:03.5+01}}', '{{t,f}}',"
        " ARRAY[ROW(1, '2026-03-08'), ROW(NULL, NULL), {last}]::pair[]",
    ),
    "trino": (
        "numbers array(decimal(5,2)), words array(varchar), ratios array(double), singles array(real),"
        " seen array(timestamp(3) with time zone), flags array(boolean), pairs array(row(n integer, at timestamp(6)))",
        "ARRAY[1.5, NULL], ARRAY['a\"\\', 'NULL', NULL, ''], ARRAY[nan(), 1e300], ARRAY[REAL '0.1'],"
        " ARRAY[TIMESTAMP '2026-03-08 02:02:03.5 +01:00'], ARRAY[true, false],"
        " ARRAY[ROW(1, TIMESTAMP '2026-03-08 00:00:00'), ROW(NULL, NULL), {last}]",
    ),
}


def test_nested_floats_of_two_widths_are_compared_at_the_sources(postgres):
    single, double = (Side(postgres.url, query=f"SELECT CAST('{{0.1}}' AS {of}[]) AS v") for of in ("real", "float8"))
    widened = Side(postgres.url, query="SELECT CAST(CAST('{0.1}' AS real[]) AS float8[]) AS v")
    assert (reconcile(single, widened).verdict, reconcile(double, single).verdict) == ("match", "divergent")


@pytest.mark.parametrize(("source", "target"), against_duckdb_and_itself(NESTED))
def test_nested_values_are_compared_element_by_element(source, target, new_database):
    sides = []
    for engine, last in ((source, "NULL"), (target, "ROW(NULL, NULL)")):
        database, (columns, values) = new_database(engine), NESTED[engine]
        database.execute(f"{SETUP.get(engine, '')} CREATE TABLE t (id INTEGER, {columns})".replace(" at ", ' "at" '))
        database.execute(f"INSERT INTO t VALUES (1, {values.format(last='NULL')}), (2, {values.format(last=last)})")
        sides.append(Side(database.url, "t"))
    assert [(one.key, list(one.columns)) for one in reconcile(*sides, key="id").differences] == [({"id": 2}, ["pairs"])]


def test_a_trino_map_matches_in_any_order(trino, new_database):
    local = new_database("duckdb")
    local.execute("CREATE TABLE t AS SELECT * FROM (VALUES (1, MAP {2: 'b', 1: NULL}), (2, MAP {1: ''})) AS t(id, m)")
    rows = "(1, MAP(ARRAY[1, 2], ARRAY[NULL, 'b'])), (2, MAP(ARRAY[1], ARRAY[NULL]))"
    result = reconcile(
        Side(trino.url, query=f"SELECT * FROM (VALUES {rows}) AS t(id, m)"), Side(local.url, "t"), key="id"
    )
    assert [one.key for one in result.differences] == [{"id": 2}]


def test_postgresqls_case_blind_collation_hides_nothing(postgres, new_database):
    postgres.execute(
        "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);"
        " CREATE TABLE a (word text COLLATE blind); CREATE TABLE b (LIKE a);"
        " INSERT INTO a VALUES ('é'); INSERT INTO b VALUES ('E')"
    )
    assert reconcile(Side(postgres.url, "a"), Side(postgres.url, "b")).verdict == "divergent"
    copy = new_database("duckdb")
    copy.execute("CREATE TABLE a AS SELECT 'é' AS word")
    assert reconcile(Side(postgres.url, "a"), Side(copy.url, "a")).verdict == "match"


@pytest.mark.parametrize("declared", ["LONGTEXT", "LONGBLOB"])
def test_mysql_refuses_a_row_too_long_to_hash_and_does_not_match_it(declared, mysql):
    for table in "ab":
        mysql.execute(f"CREATE TABLE {table} (v {declared}, w {declared})")
        mysql.execute(
            f"INSERT INTO {table} SELECT v, v FROM (SELECT REPEAT('{table}', @@max_allowed_packet * 0.6) v) t"
        )
    with pytest.raises(EngineError, match="max_allowed_packet"):
        reconcile(Side(mysql.url, "a"), Side(mysql.url, "b"))


def some_floats(code, count=300):
    """Any bit pattern, round decimals, and powers of two, where the gap to the next float changes."""
    draw, most = random.Random(0), {"f": 37, "d": 307}[code]
    floats = [struct.unpack(code, draw.randbytes(struct.calcsize(code)))[0] for _ in range(count)]
    floats += [float(f"{draw.randrange(1000)}e{draw.randrange(-12, 26)}") for _ in range(count)]
    floats += [2.0 ** draw.randrange(-3 * most, 3 * most) for _ in range(count // 5)]
    return [struct.unpack(code, struct.pack(code, one))[0] for one in floats if abs(one) < 10.0**most]


@pytest.mark.parametrize("code", ["d", "f"])
@pytest.mark.parametrize("engine", ["postgres", "mysql", "trino"])
def test_floats_print_as_their_shortest_decimals(engine, code, new_database):
    floats = some_floats(code)
    declared = "DOUBLE PRECISION" if code == "d" else "FLOAT" if engine == "mysql" else "REAL"
    shortest = [f"{Decimal(str(numpy.dtype(code).type(one))).normalize():f}" for one in floats]
    assert float_texts(new_database(engine), declared, floats) == shortest


def float_texts(database, declared, floats):
    database.execute(f"CREATE TABLE t (id INTEGER, x {declared})")
    rows = ", ".join(f"({at}, '{one!r}')" for at, one in enumerate(floats))
    if database.engine == "trino":
        database.execute(f"INSERT INTO t SELECT id, CAST(x AS {declared}) FROM (VALUES {rows}) AS v(id, x)")
    else:
        database.execute(f"INSERT INTO t VALUES {rows}")
    with Session() as session:
        found = dict(texts_of(open_database(session, database.url).table("t")))
    return [found[str(at)] for at in range(len(floats))]


@pytest.mark.parametrize("engine", ["postgres", "mysql", "trino", "snowflake"])
def test_instants_shift_to_the_microsecond(engine, new_database):
    start = datetime(2026, 3, 8, 23, 59, 59, 999999)
    steps = [timedelta(microseconds=2), -timedelta(microseconds=1), timedelta(days=400, seconds=1, microseconds=1002)]
    with Session() as session:
        opened = open_database(session, new_database(engine).url)
        moved = [opened.shift(opened.instant_literal(start), step) for step in steps]
        texts = [opened.text(one, ColumnType(Kind.TIMESTAMP, precision=6)) for one in moved]
        assert opened.rows(opened.query("SELECT 1 AS one").select(texts)) == [tuple(str(start + by) for by in steps)]


@pytest.mark.parametrize("named", [{"table": "joined"}, {"query": "SELECT * FROM joined"}])
def test_mariadb_keeps_the_rows_that_a_users_join_matches_on_null(named, mysql):
    mysql.execute(
        "CREATE TABLE t AS SELECT seq % 7 AS k, IF(seq % 2, NULL, DATE '2026-03-08') AS day FROM seq_1_to_60;"
        " CREATE VIEW joined AS SELECT a.k FROM t AS a JOIN t AS b ON a.k = b.k AND a.day <=> b.day;"
        " CREATE TABLE loaded AS SELECT * FROM joined"
    )
    assert reconcile(Side(mysql.url, **named), Side(mysql.url, "loaded")).verdict == "match"


@pytest.mark.parametrize("engine", ["mysql", "mysql9"])
def test_group_concat_is_not_cut_short(new_database, engine):
    database = new_database(engine)
    database.execute("CREATE TABLE t (side int, v longtext)")
    database.execute("INSERT INTO t SELECT 1, CONCAT(REPEAT('x', 1100000), 'a')")
    database.execute("INSERT INTO t SELECT 2, CONCAT(REPEAT('x', 1100000), 'b')")
    sides = (Side(database.url, query=f"SELECT GROUP_CONCAT(v) AS v FROM t WHERE side = {side}") for side in (1, 2))
    assert reconcile(*sides).verdict == "divergent"


@pytest.mark.parametrize(
    ("engine", "nest"),
    [
        ("postgres", "ARRAY[CAST({} AS jsonb)]"),
        ("postgres", "ARRAY[ARRAY[CAST(' ' || {} AS json)]]"),
        ("postgres", "ARRAY[CAST(ROW(1, {}) AS noted), NULL]"),
        pytest.param(
            "trino",
            "MAP(ARRAY[1], ARRAY[CAST(ROW(ARRAY[json_parse({})]) AS ROW(j ARRAY(json)))])",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_json_null_inside_an_array_does_not_pass_for_null(new_database, engine, nest):
    database = new_database(engine)
    if "noted" in nest:
        database.execute("CREATE TYPE noted AS (n int, note jsonb)")
    null, absent, other = (
        Side(database.url, query=f"SELECT {nest.format(value)} AS v") for value in ("'null'", "NULL", "'[null]'")
    )
    for sides in ((null, absent), (absent, null)):
        with pytest.raises(RefusedError, match="Inside 'v', one side has JSON's null"):
            reconcile(*sides)
    assert all(reconcile(side, side).passed for side in (null, absent))
    assert reconcile(null, other).warnings == [
        "'v' has JSON inside an array, struct or map. There, JSON's null is taken for NULL."
    ]


def test_nor_does_it_against_duckdb(postgres, new_database):
    duck = new_database("duckdb")
    duck.execute("CREATE TABLE t AS SELECT ['null'::JSON] AS v")
    with pytest.raises(RefusedError, match="JSON's null"):
        reconcile(Side(postgres.url, query="SELECT ARRAY[NULL::jsonb] AS v"), Side(duck.url, "t"))
