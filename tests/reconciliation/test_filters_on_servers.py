"""A shared filter keeps the damaged row on a server as it does in DuckDB, or the report says that it may not."""

import re

import pytest

from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile
from airflow_provider_integrity.probe import user_sql
from airflow_provider_integrity.probe.engines.postgres import PostgresEngine
from tests.support.cases import nonzero_totals
from tests.support.servers import postgres_database


def damaged(database, declared, value, other="NULL"):
    """Two tables on one server that differ only in the row that holds the value."""
    for table, note in (("a", "right"), ("b", "wrong")):
        database.execute(f"CREATE TABLE {table} (id INTEGER, v {declared}, note VARCHAR(9))")
        database.execute(f"INSERT INTO {table} VALUES (1, {value}, '{note}'), (2, {other}, 'same')")
    return Side(database.url, "a"), Side(database.url, "b")


UUID = "'0a000000-0000-1000-8000-00000000000b'"


@pytest.mark.parametrize(
    ("engine", "declared", "value", "where"),
    [
        ("postgres", "TEXT", "'É'", "lower(v) = 'é'"),
        ("postgres", "TEXT", "'É'", "v ILIKE 'é%'"),
        ("postgres", "REAL", "0.1", "v = 0.1"),
        ("postgres", "DATE", "'0044-03-15 BC'", "year(v) = -43"),
        ("postgres", "UUID", UUID, f"v = {UUID.upper()}"),
        ("postgres", "TIME", "'10:00:00.5'", "v > '10:00:00'"),
        ("postgres", "TIMESTAMPTZ", "'2026-03-01 01:00:00+02'", "day(v) = 28 AND v < '2026-03-01'"),
        ("postgres", "INTEGER", "7", "1 + v % 4 * 2 = 7"),
        ("mysql", "INTEGER", "1", "v / 300000 > 0"),
        ("mysql", "DATE", "'2026-03-01'", "dayofweek(v) = 0"),
        ("mysql", "DATE", "'2026-03-01'", "v - DATE '2026-02-28' = 1"),
        ("mysql", "YEAR", "2026", "v <> 26"),
        ("mysql", "ENUM('z', 'a')", "'a'", "v < 'b'"),
        ("mysql", "TIME(6)", "'10:00:00.5'", "v > '10:00:00' AND v <= TIME '10:00:00.5'"),
        ("mysql", "VARCHAR(9) CHARACTER SET latin1", "'É'", "lower(v) = 'é'"),
        ("mysql", "TIMESTAMP NULL", "'2026-02-28 23:00:00'", "day(v) = 28 AND v < '2026-03-01'"),
        ("trino", "DOUBLE", "nan()", "v > 5"),
        ("trino", "TIMESTAMP WITH TIME ZONE", "TIMESTAMP '2026-03-01 01:00:00 +02:00'", "day(v) = 28"),
    ],
)
def test_both_sides_keep_the_damaged_row(new_database, engine, declared, value, where):
    result = reconcile(*damaged(new_database(engine), declared, value), {"key": "id", "where": where})
    assert (nonzero_totals(result), result.source.rows, result.warnings) == ({"drifted": 1}, 1, [])


@pytest.mark.parametrize(
    ("declared", "value", "last", "others"),
    [
        ("TIMESTAMPTZ", "'2026-03-01 02:00:00+02'", "DATE '2026-03-01'", "'{}-01-01 10:00:00'"),
        ("TIMESTAMP", "'2026-03-01 08:00:00'", "'2026-03-01 10:00:00+02'", "TIMESTAMPTZ '{}-01-01 10:00:00'"),
        ("DATE", "'2026-03-01'", "'2026-03-01 00:00:00'", "'{}-01-01 10:00:00'"),
        ("SMALLINT", "7", "7", "{}"),
        ("INTEGER", "7", "7", "{}000000000"),
    ],
)
def test_postgres_is_given_a_long_list_that_it_can_hash(postgres, declared, value, last, others):
    where, sent = f"v IN ({', '.join(map(others.format, range(1800, 2000)))}, {last})", []
    settings = Settings(on_sql=lambda _, statement: sent.append(statement))
    result = reconcile(*damaged(postgres, declared, value), {"key": "id", "where": where}, settings=settings)
    assert (nonzero_totals(result), result.source.rows, result.warnings) == ({"drifted": 1}, 1, [])
    postgres.execute(f"CREATE VIEW probe AS {next(statement for statement in sent if '1999' in statement)}")
    ((tree,),) = postgres.execute("SELECT ev_action FROM pg_rewrite WHERE ev_class = 'probe'::regclass")
    (operator,) = re.findall(r"SCALARARRAYOPEXPR :opno (\d+)", tree)
    assert postgres.execute(f"SELECT oprleft = oprright FROM pg_operator WHERE oid = {operator}") == [(True,)]
    assert "ARRAY[" not in str(postgres.execute("EXPLAIN TABLE probe"))  # no cast is left to be done for each row


def test_a_list_of_times_has_a_lower_limit(compare, monkeypatch):
    monkeypatch.setattr(user_sql, "MAX_LISTED_CASTS", 2)
    rows = "SELECT 1 AS id, DATE '2026-03-01' AS v"
    assert compare(rows, rows, where="v IN ('2026-03-01', '2026-03-02') AND id IN (1, 2, 3)").passed
    with pytest.raises(IntegrityError, match="lists 3 dates, times or cast values, and the limit is 2"):
        compare(rows, rows, where="v IN ('2026-03-01', '2026-03-02', DATE '2026-03-03')")


def test_a_row_of_nulls_is_not_null(postgres):
    postgres.execute("CREATE TYPE pair AS (a integer, b integer)")
    sides = damaged(postgres, "pair", "ROW(NULL, NULL)")
    assert nonzero_totals(reconcile(*sides, {"key": "id", "where": "v IS NOT NULL"})) == {"drifted": 1}


def test_a_doubtful_filter_warns_for_each_side_until_it_has_its_own(mysql):
    sides, spec = damaged(mysql, "INTEGER", "0", "1"), {"key": "id", "where": "1 / v > 0"}
    source, target = reconcile(*sides, spec).warnings
    assert source == (
        "The filter holds `1 / v`, which may not mean on mysql what it does in DuckDB, so it may leave out rows that"
        " differ. Write the source's own in that engine's SQL, as source_where."
    )
    assert reconcile(*sides, {**spec, "source_where": "1 / v > 0"}).warnings == [target]


def test_a_servers_text_that_faces_numbers_is_warned_of(postgres, table):
    text, _ = damaged(postgres, "TEXT", "'10'")
    numbers = table("FROM (VALUES (1, 10, 'right'), (2, NULL, 'same')) t(id, v, note)")
    assert "the text column `v`" in reconcile(text, numbers, {"where": "v > '5'"}).warnings[0]
    result = reconcile(text, numbers, {"where": "CAST(v AS INTEGER) > 5"})
    assert (result.verdict, result.source.rows, result.warnings) == ("match", 1, [])


def test_a_database_that_is_not_unicode_warns_of_functions_of_text(postgres_server):
    sides = damaged(postgres_database(postgres_server, "ENCODING 'LATIN1' TEMPLATE template0"), "TEXT", "'É'")
    assert "`lower(v)`" in reconcile(*sides, {"where": "lower(v) = 'k'"}).warnings[0]
    assert reconcile(*sides, {"where": "v = 'É' AND v > 'a' AND v LIKE 'É%'"}).warnings == []


def test_a_database_with_no_encoding_warns_of_a_pattern_that_counts_characters(postgres_server):
    sides = damaged(postgres_database(postgres_server, "ENCODING 'SQL_ASCII' TEMPLATE template0"), "TEXT", "'a'")
    assert "LIKE '_'" in reconcile(*sides, {"where": "v LIKE '_'"}).warnings[0]


def test_an_unknown_engine_warns_of_all_but_the_plainest_sql(postgres, monkeypatch):
    monkeypatch.setattr(PostgresEngine, "name", "acme")
    sides = damaged(postgres, "DATE", "'2026-03-01'")
    totals = [{"name": text, "expr": text} for text in ("COUNT(*)", "SUM(id)", "MAX(v)", "COUNT(DISTINCT note)")]
    plain = "v BETWEEN '2026-01-01' AND DATE '2026-03-02' - 1 AND (id IN (1, -2) OR v IS NULL) AND note NOT LIKE 'x%'"
    assert reconcile(*sides, {"where": plain, "aggregates": totals}).warnings == []
    for part in ("id / 2", "length(note)", "year(v)", "coalesce(id, 1)"):
        assert f"`{part}`, which may not mean on acme" in reconcile(*sides, {"where": f"{part} > 0"}).warnings[0]


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
@pytest.mark.parametrize(
    "where",
    ["id BETWEEN 5 AND 9", "id IN (5, '6')", "seen >= '2026-01-01'", "seen > DATE '2026-01-09' - INTERVAL 1 WEEK"],
)
def test_an_ordinary_filter_uses_the_servers_index(new_database, engine, where):
    database = new_database(engine)
    rows = ", ".join(f"({number}, '2020-01-01', 'a')" for number in range(3000))
    database.execute(
        f"CREATE TABLE t (id INTEGER PRIMARY KEY, seen {'DATETIME' if engine == 'mysql' else 'TIMESTAMPTZ'}, s TEXT);"
        f" INSERT INTO t VALUES {rows}; CREATE INDEX by_time ON t (seen); ANALYZE {'TABLE' * (engine == 'mysql')} t"
    )
    statements = []
    settings = Settings(on_sql=lambda _, statement: statements.append(statement))
    reconcile(Side(database.url, "t"), Side(database.url, "t"), {"where": where}, settings=settings)
    assert ("'range'" if engine == "mysql" else "Index Cond") in str(database.execute(f"EXPLAIN {statements[-1]}"))


def test_a_mean_is_not_rounded_into_agreement(mysql):
    for table, value in (("a", 0), ("b", 1)):
        mysql.execute(f"CREATE TABLE {table} AS SELECT seq AS id, IF(seq = 1, {value}, 0) AS v FROM seq_1_to_30000")
    spec = {"key": "id", "exclude": ["v"], "aggregates": [{"name": "mean", "expr": "AVG(v)"}]}
    assert reconcile(Side(mysql.url, "a"), Side(mysql.url, "b"), spec).reasons == ["Aggregate 'mean' differs."]
