"""Finding the differing rows of a warehouse, within max_rows_moved."""

from itertools import count

import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile
from airflow_provider_integrity.reconciliation.diff import remote_hashdiff
from tests.support.cases import nonzero_totals
from tests.support.servers import postgres_database

ROWS = 8000
CLEAN = f"SELECT id, id % 7 AS a, id % 11 AS b FROM generate_series(1, {ROWS}) AS s(id)"
EVERY_KIND = (
    f"SELECT id, a + CAST(id % 1000 = 0 AS INTEGER) AS a, b FROM ({CLEAN}) AS c WHERE id <> 5"
    f" UNION ALL SELECT * FROM ({CLEAN}) AS c WHERE id = 6 UNION ALL SELECT NULL, 0, 0"
)
EVERY_KIND_TOTALS = {"missing": 1, "extra": 1, "duplicated": 1, "drifted": 8}
ALL_DRIFTED = f"SELECT id, a + 1 AS a, b FROM ({CLEAN}) AS c"


@pytest.fixture(scope="module")
def warehouse(postgres_server):
    """Each side has a URL of its own, or the server would join the two."""
    database, serial = postgres_database(postgres_server), count()
    return lambda query: Side(f"{database.url}?application_name=side{next(serial)}", query=query)


@pytest.fixture
def run(warehouse):
    return lambda target, **spec: reconcile(warehouse(CLEAN), warehouse(target), {"key": "id", **spec})


def moved(result):
    return result.source.rows_moved + result.target.rows_moved


@pytest.mark.parametrize("local_source", [False, True])
def test_buckets_are_split_again_to_stay_within_the_limit(warehouse, table, local_source):
    source = table(CLEAN) if local_source else warehouse(CLEAN)
    result = reconcile(source, warehouse(EVERY_KIND), key="id", max_rows_moved=30)
    assert (nonzero_totals(result), result.totals_complete) == (EVERY_KIND_TOTALS, True)
    assert result.target.queries >= 4
    assert moved(result) <= 30


def test_too_many_buckets_to_list_fall_back_on_the_level_before(run, monkeypatch):
    monkeypatch.setattr(remote_hashdiff, "_MAX_LISTED_BUCKETS", 3)
    result = run(EVERY_KIND)
    assert (nonzero_totals(result), result.source.rows_moved) == (EVERY_KIND_TOTALS, ROWS)


@pytest.mark.parametrize("limit", [0, 500])
def test_past_the_limit_the_totals_are_lower_bounds_and_checksums_name_the_columns(run, limit):
    result = run(ALL_DRIFTED, max_rows_moved=limit)
    assert (result.verdict, result.totals_complete, result.differing_columns) == ("divergent", False, ["a"])
    assert limit * 0.9 <= result.totals["drifted"] * 2 == moved(result) <= limit


@pytest.mark.parametrize(
    "lenient",
    [
        {"rules": {"a": {"tolerance": 1}}},
        {"allow": {"drifted": "50%"}},
    ],
)
def test_past_the_limit_there_is_no_verdict_if_the_difference_may_pass(run, lenient):
    with pytest.raises(IntegrityError, match=r"max_rows_moved \(500\)"):
        run(ALL_DRIFTED, max_rows_moved=500, **lenient)


def test_past_the_limit_a_strict_column_or_an_aggregate_is_proof(run):
    spec = {"rules": {"a": {"tolerance": 1}}, "max_rows_moved": 0}
    also_b = f"SELECT id, a + 1 AS a, b + CAST(id = 9 AS INTEGER) AS b FROM ({CLEAN}) AS c"
    assert run(also_b, **spec).reasons == ["The two sides' checksums differ."]
    summed = run(ALL_DRIFTED, aggregates=[{"name": "sum", "expr": "SUM(a)"}], **spec)
    assert summed.reasons == ["Aggregate 'sum' differs."]


def test_a_key_that_the_engines_spell_differently_moves_every_row(run):
    result = run(f"SELECT '0' || id AS id, a, b FROM ({CLEAN}) AS c WHERE id <> 5")
    assert (nonzero_totals(result), result.source.rows_moved) == ({"missing": 1}, ROWS)


def test_a_side_that_changes_between_queries_gives_no_verdict(run):
    with pytest.raises(IntegrityError, match="The target gave different rows"):
        run(f"SELECT id, CAST(random() * 1e6 AS INTEGER) AS a, b FROM ({CLEAN}) AS c")


def test_columns_whose_names_differ_only_in_case_are_both_compared(warehouse):
    source, target = (warehouse(f'SELECT 1 AS id, 1 AS a, {value} AS "A"') for value in (1, 2))
    (difference,) = reconcile(source, target, key="id").to_dict()["differences"]
    assert difference["columns"] == {"A": {"source": 1, "target": 2}}
