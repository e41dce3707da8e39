from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.errors import InputError
from tests.support.files import read

FINE = "2026-03-08 00:00:00.000000001"


def objects(*values):
    return pd.Series(values, dtype=object)


@pytest.mark.parametrize(
    ("series", "values"),
    [
        (objects(Decimal("1.5"), None, Decimal("12345678901234567890.001")), [None, "1.5", "12345678901234567890.001"]),
        (objects(Decimal("1" * 50), Decimal("0.5")), ["0.5", "1" * 50]),
        (objects(2**70 + 1, None), [None, str(2**70 + 1)]),
        (pd.array([2**60 + 1, None], dtype="Int64"), [None, str(2**60 + 1)]),
        ([0.1, None], [None, "0.1"]),
        (pd.to_datetime([FINE, None]), [None, FINE]),
        (objects(pd.Timestamp(FINE), None), [None, FINE]),
        (pd.to_datetime([FINE]).tz_localize("Etc/GMT+1"), [FINE.replace(" 00", " 01")]),
        (objects(date(2026, 3, 8), datetime(9999, 3, 8, 5)), ["2026-03-08 00:00:00", "9999-03-08 05:00:00"]),
        (pd.Categorical(["b", None, ""]), [None, "", "b"]),
        (pd.PeriodIndex(["2026-03", None], freq="M"), [None, "2026-03"]),
        (objects(pd.Timedelta(seconds=1)), ["0 months 1000000 microseconds"]),
        (objects(None), [None]),
        (objects([None], None, []), [None, "[]", "[null]"]),
        (objects(np.ma.array([1, 2]), None), [None, "[1,2]"]),
    ],
)
def test_pandas_loses_nothing(series, values):
    assert read(pd.DataFrame({"v": series}))["v"] == values


def test_only_a_named_index_is_data():
    frame = pd.DataFrame({"id": [7, 8], "v": ["a", "b"]})
    for same in (
        frame.iloc[[1, 0]],
        frame.set_index("id"),
        frame.set_index("id", drop=False),
        frame.set_index(["id", "v"]),
    ):
        assert read(same).rows == [("7", "a"), ("8", "b")]


def test_arrow_types_that_duckdb_lacks():
    table = pa.table(
        {
            "half": pa.array([1.5], pa.float16()),
            "narrow": pa.array([Decimal("1.5")], pa.decimal256(10, 2)),
            "struct": pa.array([{"at": datetime(2026, 3, 8)}], pa.struct([("at", pa.timestamp("s"))])),
            "list": pa.array([[Decimal(2)]], pa.list_(pa.decimal256(5))),
            "map": pa.array([[("k", timedelta(seconds=1))]], pa.map_(pa.string(), pa.duration("ns"))),
        }
    )
    assert read(table).types == {
        "half": "FLOAT", "narrow": "DECIMAL(10,2)", "struct": 'STRUCT("at" TIMESTAMP)', "list": "DECIMAL(5,0)[]",
        "map": "MAP(VARCHAR, INTERVAL)",
    }  # fmt: skip
    assert read(table).rows[0][:3] == ("1.5", "1.5", '{"at":"2026-03-08 00:00:00"}')


def test_a_reader_that_can_be_read_once_is_compared_in_full():
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table({"id": [1, 2], "v": ["a", "x"]}).__arrow_c_stream__(requested_schema)

    reader = pa.table({"id": [1, 2], "v": ["a", "b"]}).to_reader(max_chunksize=1)
    [difference] = reconcile(reader, Stream(), key="id").differences
    assert (difference.columns["v"].source, difference.columns["v"].target) == ("b", "x")


def broken_reader():
    def batches():
        yield pa.record_batch({"id": [1]})
        raise OSError("the connection dropped")

    return pa.RecordBatchReader.from_batches(pa.schema([("id", pa.int64())]), batches())


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (pd.DataFrame({"id": [1], "ID": [2]}), "'id' and 'ID', which differ only by case"),
        (pa.table({"v": [{"a": 1, "A": 2}]}), "'v' of the Table nests two fields"),
        (pd.DataFrame(), "has no columns"),
        (pd.DataFrame({"v": [1, "a"]}), "'v' of the DataFrame holds values that no one type"),
        (pd.DataFrame({"v": objects(2**60 + 1, 0.5)}), "no one type"),
        (pa.table({"v": pa.array([1], pa.duration("ns"))}), r"'v' of the Table is duration\[ns\]"),
        (pa.table({"v": pa.array([[1]], pa.list_(pa.decimal256(50)))}), "nests a decimal256"),
        (pa.chunked_array([[1]]), "as a table of named columns"),
        (broken_reader(), "could not be read to its end"),
        ([{"id": 1}], "A list is not a side"),
    ],
)
def test_what_cannot_be_read_exactly_is_refused(frame, words):
    with pytest.raises(InputError, match=words):
        read(frame)


@pytest.mark.parametrize(
    "value",
    [time(1, tzinfo=UTC), [date(2026, 1, 1), datetime(2026, 1, 1, 5)], {"at": pd.Timestamp(1)}],
)
def test_a_time_that_arrow_would_cut_is_refused(value):
    with pytest.raises(InputError, match="no one type can keep exactly"):
        read(pd.DataFrame({"v": [value]}))


def test_nested_times_that_arrow_keeps_are_read():
    value = {"on": date(2026, 1, 1), "at": [datetime(2026, 1, 1, 5, tzinfo=UTC), None], "clock": time(1)}
    assert len(read(pd.DataFrame({"v": [value, None]})).rows) == 2


def test_categories_as_polars_hands_them_over_are_text():
    codes = pa.array([0, 1, None, 0], pa.uint32())
    words = pa.DictionaryArray.from_arrays(codes, pa.array(["b", "longer than twelve bytes"], pa.string_view()))
    table = pa.table({"id": range(4), "v": words, "in": pa.LargeListArray.from_arrays([0, 1, 1, 3, 4], words)})
    contents = read(table.slice(1))
    assert contents["v"] == ["longer than twelve bytes", None, "b"]
    assert contents["in"] == ["[]", '["longer than twelve bytes",null]', '["b"]']


@pytest.mark.parametrize(
    ("of", "nest"),
    [
        (pa.month_day_nano_interval(), lambda value: value),
        (pa.list_(pa.struct({"a": pa.month_day_nano_interval()})), lambda value: [{"a": value}]),
        (pa.map_(pa.string(), pa.month_day_nano_interval()), lambda value: [("a", value)]),
    ],
)
def test_an_interval_is_not_cut_to_microseconds(of, nest):
    table = pa.table({"v": pa.array([nest((1, 2, 1)), None, nest((1, 2, -3000))], of)})
    assert len(read(table.slice(1)).rows) == 2
    with pytest.raises(InputError, match="finer than a microsecond"):
        read(table)


@pytest.mark.parametrize(
    "frame",
    [
        pa.table({"v": pa.array([1], pa.date64())}),
        pa.table({"v": pa.opaque(pa.duration("ns"), "lap", "timer").wrap_array(pa.array([1], pa.duration("ns")))}),
        pd.DataFrame({"v": objects(date(1970, 1, 2), 1)}),
    ],
)
def test_a_value_that_would_become_another_time_is_refused(frame):
    with pytest.raises(InputError, match="The column 'v'"):
        read(frame)


@pytest.mark.parametrize("nest", [lambda cell: cell, lambda cell: [cell], lambda cell: {"a": [{"b": cell}], "c": 1}])
def test_a_mask_in_a_cell_is_not_dropped(nest):
    with pytest.raises(InputError, match=r"'v' .* masked values"):
        read(pd.DataFrame({"v": objects(None, nest(np.ma.array([1, 2], mask=[False, True])))}))


@pytest.mark.parametrize("form", ["frame", "index", "categories", "arrow", "parquet"])
def test_the_quarters_of_two_fiscal_years_are_not_the_same(tmp_path, form):
    def side(frequency):
        frame = pd.DataFrame({"id": [1], "v": pd.PeriodIndex(["2026Q1"], freq=frequency)})
        frame.to_parquet(path := tmp_path / f"{frequency}.parquet")
        forms = {"frame": frame, "index": frame.set_index("v"), "categories": frame.astype({"v": "category"})}
        return (forms | {"arrow": pa.table(frame), "parquet": path})[form]

    assert reconcile(side("Q-MAR"), side("Q-MAR"), key="id").passed
    with pytest.raises(InputError, match=r"'v' holds both period\[Q-DEC\] and period\[Q-MAR\]"):
        reconcile(side("Q-DEC"), side("Q-MAR"), key="id")
