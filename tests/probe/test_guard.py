import pytest

from airflow_provider_integrity import IntegrityError
from airflow_provider_integrity.probe.user_sql import checked_expression, checked_query, table_name


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("duckdb", "DROP TABLE t"),
        ("duckdb", "SELECT 1; SELECT 2"),
        ("duckdb", "COPY t TO 'out.csv'"),
        ("duckdb", "ATTACH 'other.duckdb'"),
        ("duckdb", "PRAGMA version"),
        ("duckdb", "SELECT nextval('s')"),
        ("duckdb", "SELECT * FROM checkpoint()"),
        ("duckdb", "SELECT 1) AS t; DROP TABLE t; --"),
        ("duckdb", "SELECT 'unclosed"),
        ("duckdb", " -- nothing"),
        ("postgres", "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone"),
        ("postgres", "SELECT * INTO copy FROM t"),
        ("postgres", "SELECT * FROM t FOR UPDATE"),
        ("postgres", "SELECT pg_catalog.pg_terminate_backend(1)"),
        ("postgres", 'SELECT "set_config"(1, 2, 3)'),
        ("mysql", "SELECT * FROM t INTO OUTFILE 'x'"),
        ("mysql", "SELECT @a := 1"),
        ("trino", "CALL system.runtime.kill_query('x')"),
        ("snowflake", "SELECT SYSTEM$CANCEL_ALL_QUERIES(1)"),
    ],
)
def test_anything_but_one_read_only_statement_is_refused(dialect, query):
    with pytest.raises(IntegrityError, match="query"):
        checked_query(query, dialect)


@pytest.mark.parametrize(
    ("dialect", "query", "sent"),
    [
        ("duckdb", "FROM t WHERE a = ';' -- why\n;", "FROM t WHERE a = ';'"),
        ("duckdb", "SELECT struct_pack(a := 1), 1.50, e'\\n'", None),
        ("postgres", "SELECT $tag$ ; 'x $tag$, a::int, \"b\"\"c\", 'it''s' FROM t ORDER BY 1", None),
        ("mysql", "SELECT `a b`, 'x\\'y' /*! , SLEEP(9) */ FROM t", "SELECT `a b`, 'x\\'y' FROM t"),
        ("postgres", "SELECT a FROM t UNION ALL SELECT 1 -/**/- 2", "SELECT a FROM t UNION ALL SELECT 1 - - 2"),
    ],
)
def test_a_query_is_sent_as_written_less_its_comments(dialect, query, sent):
    assert checked_query(query, dialect) == (sent or query)


@pytest.mark.parametrize("text", ["a AS b", "*", "SELECT 1", "a, b", "a FROM t", "1; 2"])
def test_an_expression_is_one_expression(text):
    with pytest.raises(IntegrityError, match="filter"):
        checked_expression(text, "duckdb", "filter")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ('sales."Order. ""Items"""', ["sales", 'Order. "Items"']),
        ("order items", ["order items"]),
        ("raw.2026-orders", ["raw", "2026-orders"]),
        ("t; DROP TABLE t", ["t; DROP TABLE t"]),
        ('it"s', ['it"s']),
    ],
)
def test_a_table_name_is_only_ever_a_name(text, parts):
    assert [part.name for part in table_name(text, "postgres")] == parts
