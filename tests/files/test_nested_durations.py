"""Durations inside a Parquet list, struct or map."""

from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import InputError

SHAPES = {
    "list": (pa.list_, lambda count: [count, None]),
    "fixed list": (lambda of: pa.list_(of, 1), lambda count: [count]),
    "struct": (lambda of: pa.struct({"n": pa.int64(), "it's": of}), lambda count: {"n": 7, "it's": count}),
    "map": (lambda of: pa.map_(pa.string(), of), lambda count: [("a", count), ("b", None)]),
    "map key": (lambda of: pa.map_(of, pa.string()), lambda count: [(count, "a")]),
    "deep": (lambda of: pa.list_(pa.struct({"a": pa.list_(of)})), lambda count: [{"a": [count]}, None, {"a": None}]),
}


def table(shape, unit, *counts):
    nest, value = SHAPES[shape]
    cells = pa.array(
        [*map(value, counts), *[None] * (shape != "fixed list")], nest(pa.duration(unit) if unit else pa.int64())
    )
    return pa.table({"id": range(len(cells)), "took": cells})


@pytest.fixture
def parquet(tmp_path):
    def make(name, rows):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(rows, tmp_path / name)
        return tmp_path / name

    return make


def drifted(source, target):
    return sorted(one.key["id"] for one in reconcile(source, target, key="id").differences)


@pytest.mark.parametrize("shape", SHAPES)
def test_they_are_compared_as_lengths_of_time(parquet, shape):
    source = parquet("a.parquet", table(shape, "s", 1, 2))
    assert drifted(source, parquet("b.parquet", table(shape, "ms", 1000, 2))) == [1]
    assert drifted(source, parquet("b.parquet", table(shape, "ns", 10**9, 2 * 10**9 + 1))) == [1]
    assert drifted(table(shape, "ms", 1, 2000), source) == [0]


def test_against_intervals_and_bare_counts(parquet, tmp_path):
    source = parquet("a.parquet", table("list", "s", 90_000, 2))
    assert drifted(source, table("list", None, 90_000, 2000)) == [1]
    duckdb.connect(database := tmp_path / "a.duckdb").close()
    query = "FROM (VALUES (0, [INTERVAL '1 day 1 hour', NULL]), (1, [INTERVAL '2 ms', NULL]), (2, NULL)) AS v(id, took)"
    assert drifted(source, Side(database, query=f"SELECT * {query}")) == [1]


def test_each_field_meets_its_own_counterpart(parquet):
    def spans(value, of):
        return pa.table({"id": [0], "took": pa.array([value], of)})

    seconds, millis = pa.duration("s"), pa.duration("ms")
    source = parquet("a.parquet", spans({"a": 1, "b": 2}, pa.struct({"a": seconds, "b": seconds})))
    assert (
        drifted(source, parquet("b.parquet", spans({"B": 2, "A": 1000}, pa.struct({"B": "int64", "A": millis})))) == []
    )
    for factor, keys in (1, [0]), (1000, []):
        pairs = spans({"a": factor, "b": 2 * factor}, pa.map_(pa.string(), millis))
        assert drifted(source, parquet("b.parquet", pairs)) == keys


def test_beside_a_wide_decimal(parquet):
    wide = pa.array([Decimal(1)] * 3, pa.decimal256(50, 0))
    source = parquet("a.parquet", table("list", "ns", 1000, 1).append_column("wide", wide))
    assert drifted(source, parquet("b.parquet", table("list", "us", 1, 1).append_column("wide", wide))) == [1]


def test_parts_in_two_units_are_named(parquet, tmp_path):
    for name, unit in ("a", "s"), ("b", None):
        parquet(f"set/{name}.parquet", table("list", unit, 1))
    twice = pa.concat_tables([table("list", "ms", 1000)] * 2)
    assert drifted(tmp_path / "set", twice) == []
    parquet("set/c.parquet", table("list", "ms", 1))
    with pytest.raises(InputError, match=r"a list of a duration in s in .*a\.parquet but a list of a duration in ms"):
        reconcile(tmp_path / "set", twice)
