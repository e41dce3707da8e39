from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile
from airflow_provider_integrity.model.errors import InputError
from tests.support.files import read

HIGH_DATE = datetime(9999, 12, 31)


@pytest.fixture
def parquet(tmp_path):
    def make(name, columns, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, **options)
        return path

    return make


def test_decimals_wider_than_duckdb_are_exact(parquet, tmp_path):
    def wide(name, last):
        values = pa.array([Decimal("1" * 45 + last), None, Decimal("-1e-10")], pa.decimal256(60, 10))
        return parquet(name, {"id": [1, 2, 3], "v": values})

    source, target = wide("a/day=1/x.parquet", ".50"), wide("b/day=1/x.parquet", ".51")
    assert read(tmp_path / "a").rows == [("1", "1" * 45 + ".5", "1"), ("2", None, "1"), ("3", "-0.0000000001", "1")]
    assert reconcile(source, target, key="id").totals["drifted"] == 1


def test_int96_keeps_nanoseconds_and_high_dates(parquet):
    fine, int96 = pa.array([1234567890, 1], pa.timestamp("ns")), {"use_deprecated_int96_timestamps": True}
    both = read(parquet("a.parquet", {"fine": fine, "high": [HIGH_DATE, None], "n": [1, 2]}, **int96))
    assert both.rows == [
        ("1970-01-01 00:00:00.000000001", None, "2"),
        ("1970-01-01 00:00:01.23456789", str(HIGH_DATE), "1"),
    ]
    assert read(parquet("b.parquet", {"high": [HIGH_DATE]}, **int96)).rows == [(str(HIGH_DATE),)]
    with pytest.raises(InputError, match=r"'v' .* nests INT96"):
        read(parquet("c.parquet", {"v": pa.ListArray.from_arrays([0, 2], fine)}, **int96))
    with pytest.raises(InputError, match="both INT96 timestamps and decimals"):
        read(parquet("d.parquet", {"at": fine, "v": pa.array([1, 2], pa.decimal256(50))}, **int96))


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        (pa.array([1], pa.int8()), [2**40], ["1", str(2**40)]),
        ([1], [Decimal("2.25")], ["1", "2.25"]),
        ([2**60 + 1], [2.5], [str(2**60 + 1), "2.5"]),
        ([-1], pa.array([2**64 - 1], pa.uint64()), ["-1", str(2**64 - 1)]),
        ([Decimal("0." + "1" * 37)], [Decimal("2" * 37)], ["0." + "1" * 37, "2" * 37]),
        (pa.array([0.5], pa.float32()), [0.7], ["0.5", "0.7"]),
        ([True], [7], ["1", "7"]),
        (pa.nulls(1), ["x"], [None, "x"]),
        (["007"], [7], ["007", "7"]),
        ([date(2026, 3, 8)], [datetime(2026, 3, 8, 5, tzinfo=UTC)], ["2026-03-08 00:00:00", "2026-03-08 05:00:00"]),
        (pa.array([1], pa.timestamp("ns")), [HIGH_DATE.date()], ["1970-01-01 00:00:00.000000001", str(HIGH_DATE)]),
        ([{"a": 1}], [{"b": "x", "a": 2}], ['{"a":1,"b":null}', '{"a":2,"b":"x"}']),
        (pa.array([[1]], pa.list_(pa.int8())), [[300]], ["[1]", "[300]"]),
    ],
)
def test_parts_get_a_type_that_holds_them_all(parquet, tmp_path, first, second, values):
    parquet("1.parquet", {"v": first})
    parquet("2.parquet", {"V": second})
    assert read(tmp_path)["v"] == values


@pytest.mark.parametrize(("first", "second"), [([1], [date(2026, 3, 8)]), ([[2**60]], [[0.5]])])
def test_parts_that_no_type_holds_are_named(parquet, tmp_path, first, second):
    parquet("1.parquet", {"v": first})
    parquet("2.parquet", {"v": second})
    with pytest.raises(InputError, match=r"'v' is .* in .*1.parquet but .* in .*2.parquet"):
        read(tmp_path)


def test_parts_are_paired_by_name(parquet, tmp_path):
    parquet("1.parquet", {"a": [1], "b": [2]})
    parquet("2.parquet", {"b": [4], "a": [3]})
    parquet("3.parquet", {"a": [5], "b": [6], "c": ["new"]})
    contents = read(tmp_path / "*.parquet")
    assert contents.rows == [("1", "2", None), ("3", "4", None), ("5", "6", "new")]
    assert contents.reading == {"format": "parquet", "files": 3, "schemas": 3}
    assert "the column 'c'" in contents.warnings[0]


def test_partition_values_lose_nothing(parquet, tmp_path):
    parquet("env=prod/t/code=007/n=1/day=2026-03-08/x.parquet", {"id": [1]})
    parquet("env=prod/t/code=a%2Fb/n=__HIVE_DEFAULT_PARTITION__/day=2026-03-09/x.parquet", {"id": [2]})
    table = tmp_path / "env=prod" / "t"
    contents = read(table)
    assert contents.types == {"id": "BIGINT", "code": "VARCHAR", "n": "BIGINT", "day": "DATE"}
    assert contents.rows == [("1", "007", "1", "2026-03-08"), ("2", "a/b", None, "2026-03-09")]
    assert read(table / "code=007" / "**" / "*.parquet").rows == [("1", "1", "2026-03-08")]
    assert read(table, partitions=False).rows == [("1",), ("2",)]


def test_a_column_in_the_file_is_not_replaced_by_its_folder(parquet, tmp_path):
    parquet("day=1/x.parquet", {"day": [2]})
    assert read(tmp_path).rows == [("2",)]


def test_names_that_differ_only_by_case_are_refused(parquet):
    assert list(read(parquet("a.parquet", {"s": [{"id": 1}], "id": [1]})).columns) == ["s", "id"]
    with pytest.raises(InputError, match="'id' and 'ID', which differ only by case"):
        read(parquet("b.parquet", {"id": [1], "ID": [2]}))


def test_nested_names_that_differ_only_by_case_are_refused(parquet):
    with pytest.raises(InputError, match=r"'s' of .* nests two fields"):
        read(parquet("a.parquet", {"id": [1], "s": [[{"x": {"a": 1, "A": 2}}]]}))


@pytest.mark.parametrize("folder", ["city=K%F6ln", "city=K\udcf6ln"], ids=["escaped", "raw"])
def test_a_folder_name_that_is_not_utf8_is_refused(parquet, tmp_path, folder):
    parquet("t/x.parquet", {"id": [1]}).parent.rename(tmp_path / folder)
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path)
    assert read(tmp_path, partitions=False).rows == [("1",)]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: b"", lambda data: data[:4] + b"\xff" * 200 + data[204:]]
)
def test_a_damaged_part_gives_no_verdict(parquet, tmp_path, damage):
    sound = parquet("t/1.parquet", {"id": range(1000)})
    (tmp_path / "t" / "2.parquet").write_bytes(damage(sound.read_bytes()))
    with pytest.raises(IntegrityError, match=r"2\.parquet is cut off|DuckDB (failed on|could not read) .*/t"):
        reconcile(tmp_path / "t", sound)


def durations(unit, *counts):
    return {"id": range(len(counts)), "took": pa.array(counts, pa.duration(unit))}


@pytest.mark.parametrize(
    ("unit", "counts", "drifted"),
    [
        ("s", (1, -2, None, 0), []),
        ("ms", (1, -2, None, 0), [0, 1]),
        ("ms", (1000, -2000, None, 0), []),
        ("us", (2**63 - 1, -2 * 10**6, None, 0), [0]),
        ("ms", (2**63 - 1, -2000, None, 0), [0]),
        ("ns", (10**9, -2 * 10**9 + 1, 0, 0), [1, 2]),
    ],
)
def test_durations_are_compared_with_their_units(parquet, unit, counts, drifted):
    source = parquet("source.parquet", durations("s", 1, -2, None, 0))
    result = reconcile(source, parquet("target.parquet", durations(unit, *counts)), key="id")
    assert [one.key["id"] for one in result.differences] == drifted


def test_a_duration_equals_an_interval_and_the_count_that_a_loader_copies(parquet, postgres):
    counts = [90 * 10**9, 25 * 3600 * 10**9, 2**63 - 808]
    file = parquet("took.parquet", durations("ns", *counts))
    spans = [timedelta(seconds=90), timedelta(hours=25), timedelta(microseconds=2**63 // 1000)]
    spec = {"where": "took > INTERVAL 2 MINUTE", "aggregates": [{"name": "least", "expr": "MIN(took)"}]}
    result = reconcile(file, pa.table({"id": [0, 1, 2], "took": spans}), spec, key="id")
    assert (result.verdict, result.source.rows) == ("match", 2)
    assert reconcile(file, pa.table({"id": [0, 1, 2], "took": counts}), key="id").passed
    query = "SELECT * FROM (VALUES (0, interval '90 s'), (1, '1 day 1 hour'), (2, '1 month')) AS v(id, took)"
    assert [one.key["id"] for one in reconcile(file, Side(postgres.url, query=query), key="id").differences] == [2]


def test_parts_with_durations_in_two_units_are_named(parquet, tmp_path):
    parquet("set/a.parquet", durations("s", 1))
    other = parquet("set/b.parquet", durations("ms", 1))
    with pytest.raises(InputError, match=r"a duration in s in .*a\.parquet but a duration in ms in .*b\.parquet"):
        reconcile(tmp_path / "set", other)


def test_an_unreadable_arrow_schema_is_passed_over(tmp_path):
    rows = pa.table({"id": [1]})
    with pq.ParquetWriter(tmp_path / "odd.parquet", rows.schema, store_schema=False) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({"ARROW:schema": "EhISEhISEhISEhIS"})
    assert reconcile(tmp_path / "odd.parquet", rows).passed


@pytest.mark.parametrize(
    ("other", "options"),
    [
        ({}, {}),
        ({"file_row_number": 7}, {}),
        ({"wide": Decimal("1" * 50)}, {}),
        ({"at": datetime(2026, 3, 8)}, {"use_deprecated_int96_timestamps": True}),
    ],
)
def test_an_index_that_pandas_keeps_in_the_footer_is_a_column(tmp_path, other, options):
    for name, ids in {"a": range(1, 4), "b": range(-5, -10, -2), "c": [20, 21, 30]}.items():
        (folder := tmp_path / f"part={name}").mkdir()
        frame = pd.DataFrame({"v": [f"row {one}" for one in ids], **other}, pd.Index(ids, name="id"))
        frame.to_parquet(folder / "rows.parquet", row_group_size=2, **options)
    contents = read(tmp_path)
    assert contents["v"] == [f"row {one}" for one in contents["id"]]
    assert (len(contents.rows), contents.warnings) == (9, [])


def test_a_range_index_is_compared_if_both_sides_have_it(parquet):
    def ids_from(first):
        return pd.DataFrame({"v": ["a", "b"]}, pd.RangeIndex(first, first + 2, name="id"))

    file = parquet("a.parquet", ids_from(1))
    assert reconcile(file, parquet("b.parquet", ids_from(11))).verdict == "divergent"
    assert reconcile(file, ids_from(1), key="id").verdict == "match"
    result = reconcile(file, pa.table({"v": ["a", "b"]}))
    assert result.verdict == "match"
    assert "Only one side has the pandas index 'id'" in result.warnings[0]
    assert list(read(parquet("cut.parquet", pa.table(ids_from(1)).slice(1))).columns) == ["v"]


@pytest.mark.parametrize(
    ("cells", "drifted"),
    [
        (("1 days 02:00:00", "-1 days +23:59:58", ""), 0),
        (("1 days 02:00:01", "-1 days +23:59:58", ""), 1),
        (("93600000", "-2000", ""), 0),
        (("93600", "-1 days +23:59:58", ""), 2),
    ],
)
def test_a_duration_equals_the_text_that_pandas_writes(parquet, write, cells, drifted):
    text = write("id,took\n" + "".join(f"{at},{cell}\n" for at, cell in enumerate(cells)))
    file = parquet("took.parquet", durations("ms", 93_600_000, -2000, None))
    assert reconcile(file, text, key="id").totals["drifted"] == drifted


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ([], ["a"], ['["a"]', "[]"]),
        ({"a": "x"}, {"a": None}, ['{"a":"x"}', '{"a":null}']),
        ({"a": 1}, {"A": 2}, ['{"a":1}', '{"a":2}']),
    ],
)
def test_parts_whose_nested_types_differ_in_nothing_that_counts(parquet, tmp_path, first, second, values):
    parquet("a.parquet", {"v": [first]})
    parquet("b.parquet", {"v": [second]})
    assert read(tmp_path)["v"] == values


@pytest.mark.parametrize("rows", [(2, 2), (2, 0), (0, 2), (150_000, 150_000), (2, 150_000), (150_000, 0)])
def test_files_joined_end_to_end_are_refused(parquet, tmp_path, rows):
    options = {"compression": "none", "use_dictionary": False, "write_page_index": True}
    parts = [parquet(f"{at}.parquet", {"id": pa.arange(0, count)}, **options) for at, count in enumerate(rows)]
    (joined := tmp_path / "all.parquet").write_bytes(b"".join(part.read_bytes() for part in parts))
    with pytest.raises(InputError, match=r"all\.parquet is several Parquet files joined"):
        reconcile(parts[0], joined, key="id")


def test_a_cell_may_hold_parquets_marks(parquet):
    cells = ["PAR1PAR1", "some text and PAR1PAR1"]
    assert read(parquet("a.parquet", {"v": cells}, compression="none"))["v"] == cells
