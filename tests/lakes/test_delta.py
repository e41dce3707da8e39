"""What Delta's log can say that its Parquet files do not."""

from datetime import UTC, date, datetime
from urllib.parse import quote

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError, TransientError
from airflow_provider_integrity.model.settings import Settings
from tests.support.files import read
from tests.support.lakes import DeltaLog, ids

ID = ("id", "long")
NOON = int(datetime(2026, 3, 8, 12, tzinfo=UTC).timestamp() * 1000)


@pytest.mark.parametrize("where", [None, "id >= 30000"])
def test_rows_in_a_deletion_vector_are_gone(tmp_path, where):
    log, deleted = DeltaLog(tmp_path, [ID], features=["deletionVectors"]), {0, 9_000, 30_001, 30_500, 49_999}
    log.commit(added := log.add(ids(*range(50_000)), row_group_size=7_000))
    log.commit(*log.delete(added, deleted))
    assert reconcile(ids(*set(range(50_000)) - deleted), tmp_path, {"key": "id", "where": where}).passed
    past = reconcile(tmp_path, tmp_path, {"key": "id", "where": where, "source_read": {"version": 0}})
    assert {one.key["id"] for one in past.differences} == {id_ for id_ in deleted if not where or id_ >= 30_000}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_found_after_a_swap_and_not_after_a_drop(tmp_path, mode):
    def field(name, number):
        return name, "long", {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": " abcd"[number]}

    settings = {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "4"}
    log = DeltaLog(tmp_path, [field("a", 1), field("b", 2), field("c", 3)], features=["columnMapping"], **settings)
    stored = [pa.field(name, pa.int64(), metadata={"PARQUET:field_id": str(n)}) for n, name in enumerate("abc", 1)]
    bounds = {"a": 1, "b": 2, "c": 3}
    log.commit(
        log.add(pa.table([[1], [2], [3]], schema=pa.schema(stored)), stats={"minValues": bounds, "maxValues": bounds})
    )
    log.commit(log.schema([field("b", 1), field("a", 2), field("c", 4)]))
    now = pa.table({"a": [2], "b": [1], "c": pa.nulls(1, pa.int64())})
    assert reconcile(now, tmp_path, {"key": "a", "where": "a = 2 AND b = 1"}).passed
    assert read(tmp_path, version=0).rows == [("1", "2", "3")]


def test_partition_values_come_from_the_log(tmp_path):
    log = DeltaLog(tmp_path, [ID, ("p", "string"), ("at", "timestamp")], partitions=["p", "at"])
    values = [("", ""), (None, None), ("a%20b/=é", "2026-03-08 01:02:03.000004"), ("null", "2026-03-08T01:02:03.5Z")]
    contents = read(log.commit(*(log.add(ids(n), {"p": p, "at": at}) for n, (p, at) in enumerate(values))))
    assert contents["p"] == [None, None, "a%20b/=é", "null"]
    assert contents["at"] == [None, None, "2026-03-08 01:02:03.000004", "2026-03-08 01:02:03.5"]
    assert "read as UTC" in contents.warnings[0]
    assert reconcile(pa.table({"id": range(4), "p": contents["p"]}), tmp_path, {"exclude": ["at"]}).passed


def test_a_binary_partition_is_refused_unless_it_is_excluded(tmp_path):
    write_deltalake(tmp_path, rows := pa.table({"id": [1], "p": [b"ab"]}), partition_by="p")
    with pytest.raises(RefusedError, match="column 'p' of type binary, as a partition"):
        reconcile(rows, tmp_path)
    assert reconcile(rows, tmp_path, {"exclude": ["p"]}).passed


@pytest.mark.parametrize(("column", "words"), [("V", "'V' as 'v'"), ("s", "'s.A' as 'a'")])
def test_a_column_in_another_letter_case_is_not_taken_for_nulls(tmp_path, column, words):
    struct = {"type": "struct", "fields": [{"name": "A", "type": "long", "nullable": True, "metadata": {}}]}
    structs = {"type": "array", "elementType": struct, "containsNull": True}
    log = DeltaLog(tmp_path, [ID, ("V", "long"), ("s", structs)])
    added = log.add(pa.table({"id": [1], "v": [5], "s": [[{"a": 6}]]}, metadata={"long": "." * 70_000}))
    (tmp_path / added["add"]["path"]).rename(tmp_path / "a b%20é.parquet")
    log.commit({"add": added["add"] | {"path": quote("a b%20é.parquet")}})
    nulls = pa.table({"id": [1], "V": [None], "s": [[{"A": None}]]})
    for side in (tmp_path, DeltaTable(tmp_path)):
        with pytest.raises(RefusedError, match=f"a data file that spells {words}"):
            reconcile(nulls, side, {"key": "id", "columns": [column]})
    assert reconcile(nulls, tmp_path, {"key": "id", "exclude": ["V", "s"]}).passed


def test_a_damaged_log_is_not_blamed_on_a_vacuum(tmp_path):
    log = DeltaLog(tmp_path, [ID, ("p", "string")], partitions=["p"])
    with pytest.raises(InputError, match="It is damaged"):
        reconcile(ids(1), log.commit(log.add(ids(1), {"other": "a"})), {"exclude": ["p"]})


def test_sparks_timestamps_keep_an_open_end_and_their_microseconds(tmp_path):
    log, times = DeltaLog(tmp_path, [("at", "timestamp")]), [datetime(1900, 1, 1, 0, 0, 0, 1), datetime.max]
    log.commit(log.add(pa.table({"at": times}), use_deprecated_int96_timestamps=True, store_schema=False))
    assert read(tmp_path)["at"] == ["1900-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"]


@pytest.mark.parametrize(("of", "zone"), [("timestamp", "UTC"), ("timestamp_ntz", None)])
@pytest.mark.usefixtures("either_reader")
def test_a_maximum_that_is_cut_to_milliseconds_hides_no_row(tmp_path, of, zone):
    log = DeltaLog(tmp_path, [("at", of)], features=["timestampNtz"])
    rows = pa.table({"at": pa.array([datetime(2026, 3, 8, 0, 0, 0, 123999)], pa.timestamp("us", zone))})
    cut = {"at": "2026-03-08T00:00:00.123" + "Z" * bool(zone)}
    log.commit(log.add(rows, stats={"minValues": cut, "maxValues": cut, "nullCount": {"at": 0}}))
    for operator in (">=", "="):
        assert reconcile(rows, tmp_path, {"where": f"\"at\" {operator} '2026-03-08 00:00:00.123999'"}).target.rows == 1


def test_a_column_that_was_added_is_null_in_older_files(tmp_path):
    write_deltalake(tmp_path, ids(1))
    write_deltalake(tmp_path, pa.table({"id": [2], "day": [date(2026, 3, 8)]}), mode="append", schema_mode="merge")
    DeltaTable(tmp_path).create_checkpoint()
    assert read(tmp_path).rows == [("1", None), ("2", "2026-03-08")]
    assert read(tmp_path, version=0).rows == [("1",)]
    for where in ("id > 0", "id = 1"):
        assert reconcile(pa.table({"id": [1, 2], "day": [None, date(2026, 3, 8)]}), tmp_path, {"where": where}).passed


@pytest.mark.parametrize("feature", ["typeWidening", "variantShredding", "somethingNew"])
def test_a_feature_that_the_reader_lacks_is_named(tmp_path, feature):
    log = DeltaLog(tmp_path, [ID], features=[feature])
    with pytest.raises(RefusedError, match=f"the Delta feature {feature}, .* Trino or Spark"):
        read(log.commit(log.add(ids(1))))


def test_a_variant_is_refused_unless_it_is_excluded(tmp_path):
    nested = {"type": "array", "elementType": "variant", "containsNull": True}
    log = DeltaLog(tmp_path, [ID, ("v", "variant"), ("w", nested)], features=["variantType"])
    log.commit(log.add(ids(1)))
    for column, other in ("vw", "wv"):
        with pytest.raises(RefusedError, match=f"column '{column}' of type variant"):
            reconcile(tmp_path, tmp_path, {"key": "id", "exclude": [other]})
    assert reconcile(ids(1), tmp_path, {"key": "id", "exclude": ["v", "w"]}).passed


def test_as_of_goes_by_the_commits_own_times(tmp_path):
    log = DeltaLog(tmp_path, [ID])
    for hour in range(3):
        log.commit(log.add(ids(hour)), at=NOON + hour * 3_600_000)
    times = {"2026-03-08 12:00": 0, "2026-03-08 12:59:59.9999": 0, "2026-03-08T15:00+02:00": 1, "2027-01-01": 2}
    assert {time: read(tmp_path, as_of=time).reading["version"] for time in times} == times
    with pytest.raises(InputError, match=r"no version as of .* earliest that it keeps is of 2026-03-08T12:00:00.000Z"):
        read(tmp_path, as_of="2026-03-08 11:59:59.999")


@pytest.mark.parametrize("silent", [1, 2])
def test_as_of_is_refused_past_a_commit_with_no_time(tmp_path, silent):
    log = DeltaLog(tmp_path, [ID])
    for hour in range(3):
        log.commit(log.add(ids(hour)), at=None if hour == silent else NOON + hour * 3_600_000)
    with pytest.raises(InputError, match="does not record its time"):
        read(tmp_path, as_of="2026-03-08 13:30")


def test_a_version_that_was_vacuumed_or_left_the_log_is_refused(tmp_path):
    for id_ in range(3):
        write_deltalake(tmp_path, ids(id_), mode="overwrite")
    table = DeltaTable(tmp_path)
    table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(InputError, match=r"is gone. A vacuum"):
        reconcile(ids(), tmp_path, {"target_read": {"version": 1}})
    table.create_checkpoint()
    (tmp_path / "_delta_log" / f"{0:020}.json").unlink()
    with pytest.raises(InputError, match=r"no version 1. Its log no longer"):
        read(tmp_path, version=1)
    with pytest.raises(InputError, match="no version as of"):
        read(tmp_path, as_of="2001-01-01")
    assert read(tmp_path)["id"] == read(tmp_path, as_of="2999-01-01")["id"] == ["2"]


def test_an_object_is_read_at_its_own_version_and_left_there(tmp_path):
    for id_ in range(3):
        write_deltalake(tmp_path, ids(id_), mode="append")
    table = DeltaTable(tmp_path, version=1)
    result = reconcile(table, table, {"key": "id", "source_read": {"version": 0}})
    assert (result.source.rows, result.target.rows, table.version()) == (1, 2, 1)
    assert result.target.name == str(tmp_path)
    with pytest.raises(TransientError, match="loaded another version"):
        reconcile(table, table, settings=Settings(on_progress=lambda _: table.update_incremental()))


def test_a_folder_that_the_library_would_take_for_another_is_refused(tmp_path):
    log = DeltaLog(tmp_path / "a b#[1]", [ID])
    log.commit(log.add(ids(1)))
    assert read(tmp_path / "a b#[1]")["id"] == ["1"]
    DeltaLog(tmp_path / "a%20b#[1]", [ID]).commit()
    with pytest.raises(InputError, match="% escape"):
        read(tmp_path / "a%20b#[1]")
