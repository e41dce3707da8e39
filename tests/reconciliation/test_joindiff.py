"""The join of typed values finds just what the bags of texts do."""

import re
from contextlib import contextmanager

import duckdb
import pytest

from airflow_provider_integrity import Settings, Side, reconcile
from airflow_provider_integrity.probe.engines.duckdb.engine import DuckDBEngine
from airflow_provider_integrity.reconciliation.diff import joindiff, value_diff
from airflow_provider_integrity.reconciliation.patterns import cells
from tests.support.damaged_pairs import KEY, REPEATED, SPECS, UNIQUE, create_pair, damaged_rows, findings
from tests.support.type_samples import create_samples

WAYS = {
    "one_join": {"_JOIN_PAYS_FROM": 0},
    "two_joins": {"_JOIN_PAYS_FROM": 0, "_FEW_CELLS": 0},
    "join_then_bags": {"_JOIN_PAYS_FROM": 100, "_FEW_CELLS": 0, "BUCKETS_PAY_FROM": 0},
}


@contextmanager
def joining(way="one_join"):
    stages = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joindiff, "SAMPLE_ROWS", 8)
        patch.setattr(cells, "_SAMPLE_ROWS", 4)
        for limit, value in WAYS[way].items():
            patch.setattr(value_diff, limit, value)
        yield Settings(on_progress=stages.append)
    assert "Pairing the rows" in stages


@pytest.mark.parametrize("fates", [pytest.param(UNIQUE, marks=pytest.mark.slow), REPEATED], ids=["unique", "repeated"])
@pytest.mark.parametrize("spec", SPECS)
def test_every_way_gives_the_same_report(new_database, spec, fates):
    sides = create_pair(new_database("duckdb"), damaged_rows(f"{spec} {len(fates)}", fates))
    plain = findings(reconcile(*sides, SPECS[spec]))
    assert plain["totals"]["missing"]
    for way in WAYS:
        with joining(way) as settings:
            assert findings(reconcile(*sides, SPECS[spec], settings=settings)) == plain, way


@pytest.mark.parametrize("fates", [("changed",), REPEATED], ids=["drift_alone", "every_kind"])
def test_the_baseline_and_the_file_of_keys_are_the_same(new_database, tmp_path, fates):
    sides = create_pair(new_database("duckdb"), damaged_rows(1, fates))

    def stored(name, **options):
        known, keys = tmp_path / f"{name}.json", tmp_path / f"{name}.parquet"
        reconcile(*sides, KEY, baseline=known, update_baseline=True, differences_out=keys, **options)
        return re.findall(r"[0-9a-f]{12,}", known.read_text()), duckdb.sql(f"FROM '{keys}' ORDER BY ALL").fetchall()

    plain = stored("plain")
    with joining("two_joins") as settings:
        joined = stored("joined", settings=settings)
    assert joined == plain
    assert len(plain[0]) > len(plain[1]) > 50
    with joining("two_joins") as settings:
        assert reconcile(*sides, KEY, baseline=tmp_path / "plain.json", settings=settings).baseline.new == 0


@pytest.mark.parametrize("key", [["id"], []])
def test_each_type_is_told_apart_and_shown_alike(new_database, key):
    create_samples(database := new_database("duckdb"))
    sides = Side(database.url, "original"), Side(database.url, "shifted")
    plain = findings(reconcile(*sides, key=key))
    with joining() as settings:
        assert findings(reconcile(*sides, key=key, settings=settings)) == plain


@pytest.mark.parametrize(
    ("source", "target", "pattern"),
    [
        ("i * 1.25", "i * 1.25 + 3", "offset"),
        ("i * 1.25", "i * 1.25 + 3 + (i = 30)::INTEGER", None),
        ("i * 1.25", "-i * 1.25", "sign_flipped"),
        ("i * 1.25", "i * 125", "scaled"),
        ("i * 1.25", "CASE WHEN i = 30 THEN 1 ELSE i * 125 END", None),
        ("i * 1.001", "ROUND(i * 1.001, 2)", "rounded"),
        ("i + 0.019", "i + 0.01", "truncated"),
        ("i::HUGEINT", "i::HUGEINT + 1", "offset"),
        ("i + 1e17::BIGINT", "i + 1e17::BIGINT + 1", None),
        ("i / 4", "i / 4 + 1", "offset"),
        ("make_timestamp(i * 1000001)", "make_timestamp(i * 1000000)", "time_precision"),
        ("make_timestamp(i)", "make_timestamp(i + 7200000000)::TIMESTAMPTZ", "time_shift"),
        ("make_date(9999, 1, i)::TIMESTAMP_S", "make_date(9999, 1, i + 1)::TIMESTAMP_S", "time_shift"),
        ("i", "NULLIF(i, i)", "nulled"),
    ],
)
def test_typed_cells_show_the_same_patterns(table, source, target, pattern):
    sides = [table(f"SELECT i AS id, {value} AS v FROM range(1, 31) r(i)") for value in (source, target)]
    plain = reconcile(*sides, key="id")
    assert [one.name for one in plain.patterns] == [pattern] * bool(pattern)
    with joining() as settings:
        assert findings(reconcile(*sides, key="id", settings=settings)) == findings(plain)


def test_a_key_that_repeats_on_both_sides_is_never_joined(table):
    """It would make 2,500 million pairs."""
    source, target = (
        table(f"SELECT NULLIF(i // 50000 * i, 0) AS id, i + {n} AS v FROM range(50010) r(i)") for n in (0, 1)
    )
    assert reconcile(source, target, key="id").totals["drifted"] == 11


def test_the_sql_grows_no_faster_than_the_columns(table, monkeypatch):
    """To plan a float's text takes as long as to make thousands of them."""
    lengths, rows = [], DuckDBEngine.rows

    def measured(engine, query):
        lengths.append(len(engine.render(query)))
        return rows(engine, query)

    def sql_length(names, **spec):
        lengths.clear()
        with joining() as settings:
            assert reconcile(*sides, {"key": "id", "columns": list(names), **spec}, settings=settings).totals["drifted"]
        return sum(lengths)

    monkeypatch.setattr(DuckDBEngine, "rows", measured)
    sides = [table(f"SELECT i AS id, i / {n} AS a, a AS b, a AS c, a AS d FROM range(9) r(i)") for n in (2, 4)]
    strict = sql_length("a")
    assert sql_length("abcd") < 4 * strict
    assert sql_length("a", rules={"a": {"tolerance": 0.25}}) < 2 * strict
