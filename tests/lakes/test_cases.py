"""The cases with known answers, with their DuckDB and Parquet sides as lake tables."""

from itertools import product

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from airflow_provider_integrity import audit
from tests.scd2.test_cases import EXPECTED, HARD_CASES, comparable, from_files
from tests.support.cases import CASES, LOCAL_ENGINES, check_case, engines_of, local_side
from tests.support.lakes import FORMATS, lake_table
from tests.support.scd2_tables import CASES as SCD2_CASES

_BOTH = ("UBIGINT", "HUGEINT", "TIMESTAMP_NS", "INTERVAL", "JSON")
LACKING = {"delta": (*_BOTH, "UUID", "TIME"), "iceberg": _BOTH}
SAMPLE = (
    "minus_one_cent_vs_zero", "uuid_halves_swapped", "empty_list_vs_null_list", "struct_of_nulls_vs_null",
    "both_sides_empty", "renamed_and_excluded_columns",
)  # fmt: skip


def rows_of(side, kind):
    """None if the side is to stay as it is, since no such table can hold it."""
    if side["engine"] == "csv" or "query" in side:
        return None
    with duckdb.connect() as connection:
        connection.execute(f"SET TimeZone = 'UTC'; {side['setup']}")
        table = connection.table("t")
        if any(str(of) in LACKING[kind] for of in table.types):
            return None
        rows = table.to_arrow_table()
        for index, of in enumerate(table.types):
            if str(of) == "UUID":
                uuids = pa.array([value for (value,) in table.select(f"#{index + 1}").fetchall()], pa.uuid())
                rows = rows.set_column(index, rows.column_names[index], uuids)
        return rows


def each_run():
    """By default a sample of the cases runs, each on one reader of each format."""
    for case in (case for case in CASES if {"csv"} != engines_of(case) <= LOCAL_ENGINES):
        for way in product(FORMATS, ("in place", "streamed")):
            is_quick = case["name"] in SAMPLE and way in (("delta", "in place"), ("iceberg", "streamed"))
            yield pytest.param(case, *way, id="-".join([case["name"], *way]), marks=[pytest.mark.slow] * (not is_quick))


@pytest.mark.parametrize(("case", "kind", "either_reader"), list(each_run()), indirect=["either_reader"])
@pytest.mark.usefixtures("either_reader")
def test_reconcile_case(case, kind, tmp_path):
    tables = {name: rows_of(case[name], kind) for name in ("source", "target")}
    sides = [
        local_side(case[name], tmp_path / name) if rows is None else lake_table(kind, tmp_path / name, rows)
        for name, rows in tables.items()
    ]
    if result := check_case(case, *sides):
        for side, rows in zip((result.source, result.target), tables.values(), strict=True):
            assert (side.reading.get("format") == kind) == (rows is not None)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "name", [name if name in HARD_CASES[1:2] else pytest.param(name, marks=pytest.mark.slow) for name in EXPECTED]
)
def test_audit_case(name, kind, tmp_path):
    conventions = yaml.safe_load((SCD2_CASES / f"{name}.yml").read_text())
    dimension = conventions["dimensions"][name]
    for index, part in enumerate([dimension, *dimension.get("facts", [])]):
        part["file"] = lake_table(kind, tmp_path / str(index), pq.read_table(SCD2_CASES / part["file"]))
    result = audit(conventions)
    assert comparable(result) == comparable(from_files(name))
    assert result.dimensions[0].reading["format"] == kind
