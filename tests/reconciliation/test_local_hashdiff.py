"""Cutting large sides down in the workspace, with its limits lowered to suit small ones."""

import pytest

from airflow_provider_integrity import Settings, Side, reconcile
from airflow_provider_integrity.probe.workspace.database import Workspace
from airflow_provider_integrity.reconciliation.diff import local_hashdiff, value_diff
from tests.support.cases import nonzero_totals

ROWS = 3000
KEYS = {
    "rising": "i",
    "either_sign": "(i - 1500) * 6000000000000000",
    "in_steps": "i * 16 * 127",
    "with_null": "NULLIF(i, 7)",
    "unsigned": "CAST(i AS UBIGINT) + 18446744073709540000",
    "text": "'k' || i",
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(value_diff, "BUCKETS_PAY_FROM", 100)
    monkeypatch.setattr(local_hashdiff, "_LEAST_SLICE_ROWS", 10)


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_every_kind_is_found_whatever_the_key(compare, key):
    clean = f"SELECT {key} AS id, i AS bucket, i AS row_count, i AS bucket_ FROM range({ROWS}) r(i)"
    damaged = (
        f"SELECT id, bucket, row_count + (bucket IN (7, 900))::INTEGER AS row_count, bucket_ FROM ({clean})"
        f" WHERE bucket <> 0 UNION ALL FROM ({clean}) WHERE bucket = {ROWS - 1}"
    )
    assert nonzero_totals(compare(clean, damaged)) == {"missing": 1, "duplicated": 1, "drifted": 2}


def test_pieces_that_are_cut_again_hold_each_key_once(table, monkeypatch):
    monkeypatch.setattr(local_hashdiff, "_CELLS_PER_SLICE", 1000)
    stages = []
    source, target = (table(f"SELECT i AS id, i + {more} AS n FROM range({ROWS}) r(i)") for more in (0, 1))
    result = reconcile(source, target, key="id", max_keys=ROWS, settings=Settings(on_progress=stages.append))
    assert "Comparing rows, part 32 of 32" in stages
    assert [one.key["id"] for one in result.differences] == list(range(ROWS))


@pytest.mark.parametrize(
    ("query", "threshold"), [("SELECT id, n FROM t", 8), ("SELECT id, MAX(n) AS n FROM t GROUP BY id", 12)]
)
def test_the_users_own_grouping_keeps_duckdbs_default(table, monkeypatch, query, threshold):
    """Its arrays would be as wide as its aggregates are many, whatever the memory limit."""
    store, thresholds = Workspace.store, []

    def watched(workspace, stored, label, engine=None):
        if label == "bucket summaries":
            thresholds.extend(engine.connection.execute("SELECT current_setting('perfect_ht_threshold')").fetchone())
        return store(workspace, stored, label, engine)

    monkeypatch.setattr(Workspace, "store", watched)
    sides = (table(f"SELECT i AS id, i = {odd} AS n FROM range({ROWS}) r(i)") for odd in (-1, 5))
    result = reconcile(*(Side(side.location, query=query) for side in sides), key="id")
    assert nonzero_totals(result) == {"drifted": 1}
    assert thresholds[:2] == [threshold] * 2
