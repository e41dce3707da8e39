"""A filter and a choice of columns spare the reader work, and never cost a row."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.errors import InputError, IntegrityError
from airflow_provider_integrity.model.settings import Settings
from tests.support.lakes import FORMATS, lake_table

ONE_DAY = [
    {"where": "day = '2026-03-08'"},
    {"where": "day > DATE '2026-03-07' AND day < DATE '2026-03-08' + 1 AND id % 2 = 0"},
    {"where": "moment >= '2026-03-08' AND moment < '2026-03-09'"},
    {"where": "CAST(zoned AS DATE) = '2026-03-08'"},
    {"where": "zoned BETWEEN '2026-03-08T02:00:00+02:00' AND '2026-03-08 23:59:59'"},
    {"where": "ds IN ('2026-03-08', '2026-04-01')"},
    {"where": "(id = 8 OR 20 < id)"},
    {"source_where": "id = 8", "target_where": "day = '2026-03-08'"},
]
MIDNIGHT, TICK = datetime(2026, 3, 8), timedelta(microseconds=1)
EDGES = {
    "n": pa.array([-(2**31), 0, 1, 2, 2**31 - 1, None], pa.int32()),
    "big": [-(2**63), 2**53, 2**53 + 1, 2**53 + 2, 2**63 - 1, None],
    "day": [date.min, date(1969, 12, 31), date(2026, 3, 7), date(2026, 3, 8), date.max, None],
    "moment": [datetime(1969, 12, 31, 12), MIDNIGHT - TICK, MIDNIGHT, MIDNIGHT + TICK, datetime.max, None],
    'it\'s "a".b': ["", "a'b", "a\\", "z" * 70 + "😀", "é", None],
    "f": [float("nan"), float("inf"), -0.0, 1.0, 2.0, None],
    "d": pa.array([Decimal(10**17) + Decimal(n) / 100 for n in range(5)] + [None], pa.decimal128(20, 2)),
}
EDGES |= {"zoned": pa.array(EDGES["moment"], pa.timestamp("us", "UTC")), "s": EDGES['it\'s "a".b']}
FILTERS = [
    "n > 0.5", "n >= 1 AND n < 3000000000", "n <= -2147483648 OR n = 2147483647", "n = 1 OR n IS NULL", "NOT n > 1",
    "n NOT IN (1, 2)", "n NOT BETWEEN 0 AND 1", "n = '1.6'", "n IN (1, NULL)", "n > -1 AND n <> 1", "n < big",
    "big = 9007199254740993", "big >= 9007199254740993e0", "big > 9223372036854775806",
    "day >= '2026-03-07 12:00'", "day < TIMESTAMP '2026-03-08 00:00:01'", "day <= '0001-01-01'", "day >= '9999-12-31'",
    "day < 'infinity'", "day = '2026-03-08T01:00:00+01:00'", "day > current_date - 400",
    "day = '2026-03-07 24:00:00'", "CAST(moment AS DATE) >= '2026-03-07 24:00:00'", "day <= '2026-03-07 23:59:59'",
    "moment > '2026-03-08'", "moment <= DATE '2026-03-08'", "moment < '2026-03-08 00:00:00.0000019'",
    "moment >= '9999-12-31'", "moment = '2026-03-08T01:00:00+01:00'", "CAST(moment AS DATE) = '1969-12-31'",
    "moment <= CAST('2026-03-08 00:00:00.6' AS TIMESTAMP(0))", "CAST(moment AS DATE) > '2026-03-07'",
    "zoned > TIMESTAMPTZ '2026-03-07 19:00:00-05'", "zoned <= '2026-03-08'", "zoned = '9999-12-31 23:59:59.999999'",
    "CAST(zoned AS DATE) <= DATE '2026-03-07'", "s = ''", "s IN ('a''b', 'a\\')", "s > 'zzzzzzzzzzzzzzzzzzzzzzzz'",
    "s < 'a'", "\"it's \"\"a\"\".b\" = 'a''b'", "f > 5", "f = 'nan'", "f >= 0", "d = 100000000000000000.01",
]  # fmt: skip
# Iceberg plans both readers' files in one way.
WAYS_TO_PRUNE = [("delta", "in place"), ("delta", "streamed"), ("iceberg", "streamed")]


def days(*numbers):
    noons = [datetime(2026, 3, number, 12) for number in numbers]
    dates = [noon.date() for noon in noons]
    zoned = pa.array(noons, pa.timestamp("us", "UTC"))
    return pa.table({"id": numbers, "day": dates, "ds": list(map(str, dates)), "moment": noons, "zoned": zoned})


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("partition_by", [pytest.param(None, marks=pytest.mark.slow), "day"])
@pytest.mark.parametrize(
    ("kind", "either_reader"),
    [pytest.param(*way, marks=[pytest.mark.slow] * (way == ("delta", "in place"))) for way in WAYS_TO_PRUNE],
    indirect=["either_reader"],
)
def test_one_day_is_checked_without_the_other_days_files(tmp_path, kind, partition_by):
    table = lake_table(kind, tmp_path, days(7), days(8), days(9), partition_by=partition_by)
    for file in tmp_path.rglob("*.parquet"):
        if pq.ParquetFile(file).read(["id"])["id"].to_pylist() != [8]:
            file.unlink()
    for spec in ONE_DAY:
        result = reconcile(days(7, 8, 9), table, {"key": "id", **spec})
        assert (result.passed, result.target.rows) == (True, 1), spec
    changed = days(8).set_column(2, "ds", [["x"]])
    assert reconcile(changed, table, {"key": "id", **ONE_DAY[0]}).differing_columns == ["ds"]
    with pytest.raises(InputError, match="is gone"):
        reconcile(days(7, 8, 9), table, key="id")


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.usefixtures("either_reader")
def test_a_column_that_is_not_compared_is_not_read(tmp_path, kind):
    table = lake_table(kind, tmp_path, days(7, 8))
    (file,) = tmp_path.rglob("*.parquet")
    chunk = pq.read_metadata(file).row_group(0).column(2)
    with Path(file).open("r+b") as stream:
        stream.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        stream.write(b"\xff" * chunk.total_compressed_size)
    assert reconcile(days(7, 8), table, {"key": "id", "exclude": ["ds"]}).passed
    with pytest.raises(IntegrityError):
        reconcile(days(7, 8), table, key="id")


@pytest.mark.parametrize(
    ("kind", "either_reader", "filters"),
    [
        pytest.param(*way, FILTERS[share::6], marks=[pytest.mark.slow] * (share != index))
        for index, way in enumerate(WAYS_TO_PRUNE)
        for share in range(6)
    ],
    indirect=["either_reader"],
)
@pytest.mark.usefixtures("either_reader")
def test_a_filter_keeps_the_rows_that_it_keeps_of_a_frame(tmp_path, kind, filters):
    rows = pa.table({"id": range(6), **EDGES})
    loads = [rows.take([0, 3]), *(rows.slice(index, 1) for index in (1, 2, 4, 5))]
    table = lake_table(kind, tmp_path, *loads)
    for where in filters:
        result = reconcile(rows, table, {"key": "id", "columns": ["id"], "where": where})
        assert (result.source.rows > 0, result.target.rows, result.passed) == (True, result.source.rows, True), where


@pytest.mark.parametrize("kind", FORMATS)
def test_a_clean_table_is_scanned_once_and_never_copied(tmp_path, kind, either_reader):
    table, statements = lake_table(kind, tmp_path, days(7, 8), partition_by="day"), []
    assert reconcile(table, table, key="id", settings=Settings(on_sql=lambda _, sql: statements.append(sql))).passed
    assert [statement.split()[0] for statement in statements] == ["SELECT", "SELECT"]
    assert ("read_parquet" in statements[0]) == (either_reader == "in place")
