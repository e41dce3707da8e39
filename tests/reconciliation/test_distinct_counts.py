"""COUNT(DISTINCT) of integers, which DuckDB answers from a bitmap where that is quicker."""

import duckdb
import pytest

from airflow_provider_integrity import Settings, Side, reconcile
from airflow_provider_integrity.probe.engines.duckdb import distinct
from airflow_provider_integrity.probe.workspace import query_plans

COUNT = "COUNT(DISTINCT n)"


@pytest.fixture
def count(tmp_path, monkeypatch):
    """Checks the answer against plain DuckDB, and says whether a bitmap gave it."""
    monkeypatch.setattr(distinct, "_PAYS_FROM_ROWS", 1)

    def run(values, expr=COUNT, **spec):
        path, statements = tmp_path / "rows.parquet", []
        duckdb.execute(f"COPY (SELECT i AS id, {values} AS n FROM range(1000) r(i)) TO '{path}'")
        [(expected,)] = duckdb.execute(f"SELECT {expr} FROM '{path}' WHERE {spec.get('where', 'true')}").fetchall()
        spec = {"key": "id", "aggregates": [{"name": "count", "expr": expr}], **spec}
        result = reconcile(path, path, spec, settings=Settings(on_sql=lambda _, text: statements.append(text)))
        assert (result.aggregates[0].source, result.aggregates[0].target) == (expected, expected)
        return any("bitstring_agg" in text for text in statements)

    return run


@pytest.mark.parametrize(
    "values",
    [
        "i % 37 * 11 - 200",
        "NULLIF(i % 9, 4)",
        "7",
        "CAST(i % 256 - 128 AS TINYINT)",
        "CAST(i % 256 AS UTINYINT)",
        "CAST(2147483647 - i % 70 AS INTEGER)",
        "CAST(i % 64 + 4000000000000000000 AS UBIGINT)",
    ],
)
def test_a_bitmap_counts_exactly(count, values):
    assert count(values)


@pytest.mark.parametrize("where", ["n > 500", "id % 2 = 0"])
def test_a_bitmap_sees_only_the_filtered_rows(count, where):
    assert count("i // 3 * 2", where=where)


def test_a_bitmap_may_be_part_of_an_expression(count):
    assert count("i % 50", "COUNT(*) - COUNT(DISTINCT n) + 2 * COUNT(DISTINCT id)")


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ("CAST(NULL AS INTEGER)", {}),
        ("i", {"where": "id < 0"}),
        ("i * 1000003", {}),
        ("9223372036854775807 - i", {}),
        ("CAST(i AS UBIGINT) + 18446744073709550000", {}),
        ("CAST(i / 4 AS DECIMAL(9, 2))", {}),
        ("i", {"expr": "COUNT(DISTINCT n) FILTER (WHERE id < 10)"}),
        ("i", {"expr": "COUNT(DISTINCT n % 5)"}),
        ("i % 3", {"expr": "COUNT(DISTINCT (n, id))"}),
    ],
)
def test_any_other_count_is_left_as_written(count, values, options):
    assert not count(values, **options)


@pytest.mark.parametrize("view", ["SELECT id, b.n FROM u a JOIN u b USING (id)", "FROM read_csv('{csv}')"])
def test_a_costly_view_is_not_run_twice(table, tmp_path, monkeypatch, view):
    monkeypatch.setattr(distinct, "_PAYS_FROM_ROWS", 1)
    side = table("SELECT range AS id, range % 5 AS n FROM range(100)")
    with duckdb.connect(side.location) as connection:
        csv = tmp_path / "rows.csv"
        connection.execute(f"COPY t TO '{csv}'; ALTER TABLE t RENAME TO u; CREATE VIEW t AS {view.format(csv=csv)}")
    result = reconcile(side, side, {"key": "id", "aggregates": [{"name": "count", "expr": COUNT}]})
    assert (result.aggregates[0].source, result.source.queries) == (5, 1)


def test_integers_of_any_length_are_counted(table, monkeypatch):
    monkeypatch.setattr(distinct, "_PAYS_FROM_ROWS", 1)
    side = table("SELECT range AS id, CAST(range % 5 AS BIGNUM) AS n FROM range(100)")
    result = reconcile(side, side, {"key": "id", "aggregates": [{"name": "count", "expr": COUNT}]})
    assert result.aggregates[0].source == 5


def test_a_column_that_moves_between_queries_is_counted(table, monkeypatch):
    monkeypatch.setattr(distinct, "_PAYS_FROM_ROWS", 1)
    side = Side(table("SELECT range AS id FROM range(100)").location, query="SELECT id, epoch_us(now()) AS n FROM t")
    result = reconcile(side, side, {"key": "id", "exclude": ["n"], "aggregates": [{"name": "count", "expr": COUNT}]})
    assert (result.passed, result.source.rows, result.aggregates[0].source) == (True, 100, 1)


@pytest.mark.parametrize(("threads", "bitmaps"), [(1, 3), (3, 2), (16, 0)])
def test_the_bitmaps_of_a_scan_share_a_memory_allowance(table, monkeypatch, threads, bitmaps):
    monkeypatch.setattr(distinct, "_PAYS_FROM_ROWS", 1)
    monkeypatch.setattr(query_plans, "_MOST_UNSPILLABLE_BYTES", 1000)
    side, statements = table("SELECT i AS a, i + 1 AS b, i + 2 AS c FROM range(1000) r(i)"), []
    spec = {"aggregates": [{"name": name, "expr": f"COUNT(DISTINCT {name})"} for name in "abc"]}
    settings = Settings(threads=threads, on_sql=lambda _, text: statements.append(text))
    result = reconcile(side, side, spec, settings=settings)
    assert [one.source for one in result.aggregates] == [1000] * 3
    assert max(text.count("bitstring_agg") for text in statements) == bitmaps
