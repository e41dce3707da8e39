"""Targets that a sync cannot write to get a script, and the source's rows as Parquet."""

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from airflow_provider_integrity import Side, apply_sync, plan_sync, reconcile
from airflow_provider_integrity.model.change_result import NotApprovedError
from airflow_provider_integrity.model.errors import InputError, RefusedError
from tests.support.syncs import build, counts
from tests.support.type_samples import create_samples

WANTED = pyarrow.table({"id": [1, 2, 3], "name": ["same", "new", "missing"], "batch": [7, 7, 7]})
HELD = pyarrow.table({"id": [1, 2, 4], "name": ["same", "old", "extra"], "batch": [5, 5, 5]})
SPEC = {"key": "id", "exclude": "batch", "aggregates": [{"name": "ids", "expr": "SUM(id)"}]}


@pytest.mark.parametrize("form", ["delta", *(pytest.param(f, marks=pytest.mark.slow) for f in ("csv", "parquet"))])
def test_a_lake_table_or_a_file(tmp_path, form):
    target, out = tmp_path / ("orders" if form == "delta" else f"orders.{form}"), tmp_path / "rows.parquet"
    if form == "delta":
        pytest.importorskip("deltalake").write_deltalake(target, HELD)
    else:
        duckdb.from_arrow(HELD).query("held", f"COPY held TO '{target}'")
    plan = plan_sync(WANTED, target, SPEC, rows_out=out)
    assert (counts(plan), plan.aggregates[0].after, plan.rows_exported) == ((1, 1, 0), 10, 2)
    assert pyarrow.parquet.read_table(out).sort_by("id").to_pylist() == WANTED.slice(1).to_pylist()
    with pytest.raises(NotApprovedError, match="is no table of a database"):
        apply_sync(WANTED, target, SPEC, approval=plan.digest)
    with duckdb.connect() as connection:
        connection.from_arrow(HELD).create("orders")
        connection.execute(plan.sql)
        rows = connection.execute("FROM orders ORDER BY id").fetchall()
    assert rows == [(1, "same", 5), (2, "new", 5), (3, "missing", None), (4, "extra", 5)]


def test_a_streamed_targets_rows_outside_its_own_filter_are_told_apart(duck, new_database):
    held = "(1, 'old', 1, 'live'), (1, 'old', 1, 'archived')"
    columns = "id INTEGER, name TEXT, amount INTEGER, state TEXT"
    spec = {"exclude": "state", "target_where": "state = 'live'"}
    pair = build(duck, new_database("sqlite"), "(1, 'new', 1)", held, target_columns=columns, **spec)
    duck.execute(f"CREATE TABLE tgt ({columns}); INSERT INTO tgt VALUES {held}")
    duck.execute(pair.plan(dialect="duckdb").sql)
    assert duck.execute("SELECT name, state FROM tgt ORDER BY ALL") == [("new", "live"), ("old", "archived")]


@pytest.mark.parametrize(
    "engine", ["postgres", *(pytest.param(e, marks=pytest.mark.slow) for e in ("duckdb", "mysql"))]
)
def test_the_exported_rows_have_the_sources_values_and_types(new_database, duck, tmp_path, engine):
    source, out = new_database(engine), tmp_path / "rows.parquet"
    create_samples(source)
    duck.execute("CREATE TABLE tgt (id INTEGER)")
    rows = Side(source.url, "original")
    plan = plan_sync(rows, Side(duck.url, "tgt"), {"key": "id", "columns": "id"}, max_change="100%", rows_out=out)
    assert reconcile(rows, out, key="id").passed
    types = {field.name: str(field.type) for field in pyarrow.parquet.read_schema(out)}
    assert [types[name] for name in ("id", "c_small", "c_money", "c_float", "c_zoned", "c_date")] == [
        *("int32", "int16", "decimal128(9, 2)", "float", "timestamp[us, tz=UTC]", "date32[day]")
    ]
    assert types["c_unsigned"] in ("uint64", "decimal128(20, 0)", "decimal128(38, 0)")
    assert types["c_wide"].startswith("decimal128(38")
    assert ("'c_interval'" in " ".join(plan.warnings)) == (engine != "mysql")


def test_an_earlier_export_does_not_outlive_a_refusal_and_no_input_is_overwritten(tmp_path):
    target, out = tmp_path / "target.parquet", tmp_path / "rows.parquet"
    pyarrow.parquet.write_table(HELD, target)
    assert plan_sync(HELD, target, SPEC, rows_out=out).rows_exported == pyarrow.parquet.read_table(out).num_rows == 0
    with pytest.raises(RefusedError, match="max_change"):
        plan_sync(WANTED, target, SPEC, rows_out=out, max_change=0)
    assert not out.exists()
    with pytest.raises(RefusedError, match="is the input"):
        plan_sync(WANTED, target, SPEC, rows_out=target)
    with pytest.raises(InputError, match=r"\.parquet"):
        plan_sync(WANTED, target, SPEC, rows_out=tmp_path / "rows.csv")
