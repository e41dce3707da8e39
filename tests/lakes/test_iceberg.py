"""What Iceberg's metadata can say that its Parquet files do not."""

import json
import shutil
import struct
import time
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFileContent
from pyiceberg.transforms import BucketTransform, DayTransform
from pyiceberg.types import DecimalType, DoubleType, LongType, StringType

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.sources.lakes.snapshot import iso_time
from tests.support.files import read
from tests.support.lakes import deleted_rows, edited_metadata, iceberg_table, ids, sql_catalog, with_delete_file
from tests.support.servers import trino_database


def data_files(table):
    return [task.file.file_path for task in table.scan().plan_files()]


def test_deletes_that_trino_wrote_are_applied(trino_server):
    trino = trino_database(trino_server, "iceberg")
    trino.execute(
        "CREATE TABLE t WITH (partitioning = ARRAY['part']) AS SELECT n AS id, n % 2 AS part, 'old' AS note,"
        " uuid() AS u, TIMESTAMP '9999-12-31 23:59:59.999999' AS until FROM UNNEST(sequence(1, 9000)) AS s(n)"
    )
    trino.execute("DELETE FROM t WHERE id % 1000 = 7 OR id = 8")
    trino.execute("UPDATE t SET note = 'new' WHERE id = 10")
    snapshots = trino.execute('SELECT snapshot_id, summary FROM "t$snapshots" ORDER BY committed_at')
    first = snapshots[0][0]
    assert snapshots[-1][1]["total-position-deletes"] == "11"
    folder = Path(trino.execute('SELECT "$path" FROM t LIMIT 1')[0][0].removeprefix("file:")).parents[2]
    metadata = max(folder.glob("metadata/*.metadata.json"))
    for where in (None, "part = 1 AND id > 5"):
        assert reconcile(Side(trino.url, "t"), metadata, {"key": "id", "where": where}).passed
    past = reconcile(metadata, metadata, {"key": "id", "source_read": {"version": first}})
    assert {one.key["id"] for one in past.differences} == {8, 10, *range(7, 9000, 1000)}


def test_deleted_positions_count_across_batches_and_only_in_their_own_file(tmp_path):
    table = iceberg_table(tmp_path, ids(*range(70_000)))
    (own,), deleted = data_files(table), [0, 32_768, 69_999]
    positions = pa.table({"file_path": [own, "other", own, own], "pos": [0, 5, 32_768, 69_999]})
    pq.write_table(positions, tmp_path / "deletes.parquet", row_group_size=1)
    metadata = with_delete_file(table, tmp_path / "deletes.parquet", DataFileContent.POSITION_DELETES)
    assert [one.key["id"] for one in reconcile(table, metadata, key="id").differences] == deleted


def test_a_deletion_vector_is_applied(tmp_path):
    table, vector = iceberg_table(tmp_path, ids(0, 1, 2, 3)), deleted_rows([1, 3])
    blob = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1, "offset": 4}
    blob |= {"length": len(vector), "properties": {"referenced-data-file": data_files(table)[0], "cardinality": "2"}}
    footer = json.dumps({"blobs": [blob]}).encode()
    (tmp_path / "dv").write_bytes(b"PFA1" + vector + b"PFA1" + footer + struct.pack("<ii", len(footer), 0) + b"PFA1")
    metadata = with_delete_file(table, tmp_path / "dv", DataFileContent.POSITION_DELETES, "PUFFIN")
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"format-version": 3, "next-row-id": 4}))
    assert read(metadata)["id"] == ["0", "2"]


@pytest.mark.parametrize(
    ("content", "file_format", "named"),
    [
        (DataFileContent.EQUALITY_DELETES, "PARQUET", "equality deletes"),
        (DataFileContent.POSITION_DELETES, "AVRO", "delete files in AVRO"),
    ],
)
def test_deletes_that_cannot_be_applied_are_named(tmp_path, content, file_format, named):
    metadata = with_delete_file(iceberg_table(tmp_path, ids(1)), "unread", content, file_format, equality_ids=[1])
    with pytest.raises(RefusedError, match=f"has {named}, .* Trino or Spark"):
        reconcile(ids(1), metadata)


def test_columns_are_found_by_id_and_widened_and_a_snapshot_has_its_own_schema(tmp_path):
    rows = {"n": pa.array([1], pa.int32()), "f": pa.array([0.5], pa.float32()), "d": [Decimal("1.25")]}
    table = iceberg_table(tmp_path, pa.table({**rows, "a": ["A"], "b": ["B"], "s": [{"x": 1, "y": 2}]}))
    first = table.current_snapshot().snapshot_id
    with table.update_schema() as update:
        update.delete_column("b").rename_column("a", "z").delete_column("s.x").rename_column("s.y", "w")
        update.update_column("n", LongType()).update_column("f", DoubleType()).update_column("d", DecimalType(9, 2))
    with table.update_schema() as update:
        update.add_column("a", StringType()).add_column(("s", "x"), LongType()).rename_column("z", "b")
    now = read(table)
    assert dict(zip(now.columns, *now.rows, strict=True)) == {
        "n": "1", "f": "0.5", "d": "1.25", "b": "A", "s": '{"w":2,"x":null}', "a": None,
    }  # fmt: skip
    assert reconcile(table, table, {"where": "n = 1 AND b = 'A'"}).target.rows == 1
    assert reconcile(pa.table({"b": ["A"]}), table, {"columns": ["b"]}).passed
    past = {"version": first}
    assert reconcile(table, table, {"where": "b = 'B'", "source_read": past, "target_read": past}).target.rows == 1


def test_nested_nulls_and_the_types_that_delta_lacks_arrive_as_they_are(tmp_path):
    item = pa.struct([pa.field("a", pa.int64(), nullable=False)])
    rows = pa.table({
        "id": [1, 2, 3],
        "l": pa.array([None, [], [{"a": 1}]], pa.list_(item)),
        "m": pa.array([None, [], [("k", {"a": 1})]], pa.map_(pa.string(), item)),
        "s": pa.array([None, {"l": None}, {"l": [None]}], pa.struct([("l", pa.list_(pa.string()))])),
        "u": pa.array([None, UUID(int=1).bytes, UUID(int=2**128 - 1).bytes], pa.uuid()),
        "x": pa.array([None, b"\0\0", b"\xff "], pa.binary(2)),
        "t": pa.array([None, 0, 86_399_999_999], pa.time64("us")),
    })  # fmt: skip
    rows = pa.concat_tables([rows] * 12_000).combine_chunks()  # more than a batch
    pq.write_table(rows, tmp_path / "rows.parquet")
    table = sql_catalog(tmp_path / "lake").create_table(
        "db.t", rows.schema, properties={"write.metadata.metrics.default": "none"}
    )
    table.add_files([str(tmp_path / "rows.parquet")])  # with no field ids, so found by the name mapping
    assert reconcile(tmp_path / "rows.parquet", table).passed
    assert read(table).types["u"] == "UUID"
    nameless = edited_metadata(table, lambda metadata: metadata["properties"].clear())
    with pytest.raises(RefusedError, match="no field ids and no name mapping"):
        reconcile(nameless, table)


def with_field(table, **field):
    def edit(metadata):
        metadata |= {"format-version": 3, "next-row-id": 0, "last-column-id": 9}
        metadata["schemas"][0]["fields"].append({"id": 9, "name": "new", "required": False, **field})

    return edited_metadata(table, edit)


def test_a_column_that_a_file_lacks_has_its_default(tmp_path):
    table = iceberg_table(tmp_path, ids(1))
    defaults = {"string": "", "date": "2026-03-08", "decimal(4, 2)": "1.25", "uuid": str(UUID(int=5)), "long": 0}
    for of, value in defaults.items():
        assert read(with_field(table, type=of, **{"initial-default": value}))["new"] == [str(value)]
    assert read(with_field(table, type="long", **{"write-default": 3}))["new"] == [None]
    metadata = with_field(table, type="long", **{"initial-default": 4})
    assert reconcile(metadata, metadata, {"where": "new = 4"}).target.rows == 1


def test_a_partition_column_that_a_file_lacks_has_the_partitions_value(tmp_path):
    table = iceberg_table(tmp_path, pa.table({"id": [1, 2], "day": [date(2026, 3, 8), None]}), partition_by="day")
    for path in data_files(table):
        pq.write_table(pq.ParquetFile(path).read(["id"]), path)
    assert read(table).rows == [("1", "2026-03-08"), ("2", None)]
    assert reconcile(table, table, {"columns": ["day"]}).target.rows == 2


@pytest.mark.parametrize("of", ["variant", "geometry"])
def test_a_type_that_would_not_arrive_exactly_is_named(tmp_path, of):
    metadata = with_field(iceberg_table(tmp_path, ids(1)), type=of)
    with pytest.raises(RefusedError, match=f"{of}.* Trino or Spark"):
        reconcile(metadata, metadata)


def test_nanoseconds_are_kept_or_refused_but_never_cut(tmp_path):
    table = iceberg_table(tmp_path, pa.table({"at": [datetime(1970, 1, 1)]}))
    fine = pa.schema([pa.field("at", pa.timestamp("ns"), metadata={"PARQUET:field_id": "1"})])
    pq.write_table(pa.table([[1]], schema=fine), data_files(table)[0])
    with pytest.raises(InputError, match="would lose data"):
        reconcile(table, table)

    def edit(metadata):
        metadata |= {"format-version": 3, "next-row-id": 0}
        metadata["schemas"][0]["fields"][0]["type"] = "timestamp_ns"

    assert read(edited_metadata(table, edit))["at"] == ["1970-01-01 00:00:00.000000001"]


def test_a_filter_is_right_on_hidden_partitions_that_changed(tmp_path):
    rows = pa.table({"id": [1, 2], "at": [datetime(1969, 12, 31, 23), datetime(2026, 3, 8)]})
    table = iceberg_table(tmp_path, rows)
    with table.update_spec() as update:
        update.add_field("at", DayTransform()).add_field("id", BucketTransform(4))
    for where in ("id = 2", "\"at\" < '1970-01-01'", "CAST(\"at\" AS DATE) = '2026-03-08'"):
        result = reconcile(rows, table, {"where": where})
        assert (result.passed, result.target.rows) == (True, 1)


def test_as_of_follows_the_main_branch_and_refuses_what_has_expired(tmp_path):
    table = iceberg_table(tmp_path, ids(1), ids(2), ids(3))
    first, second, third = table.snapshots()
    table.manage_snapshots().create_branch(third.snapshot_id, "draft").commit()
    table.append(ids(4), branch="draft")
    assert read(table)["id"] == read(table, as_of=iso_time(int(time.time() * 1000)))["id"] == ["1", "2", "3"]
    assert read(table, version=table.refs()["draft"].snapshot_id)["id"] == ["1", "2", "3", "4"]
    assert read(table, as_of=iso_time(third.timestamp_ms - 1)).reading["version"] == second.snapshot_id
    table.maintenance.expire_snapshots().by_id(second.snapshot_id).commit()
    with pytest.raises(InputError, match="have expired"):
        read(table, as_of=iso_time(third.timestamp_ms - 1))
    assert read(table, version=first.snapshot_id)["id"] == ["1"]


def test_a_folder_needs_a_version_hint(tmp_path):
    table = iceberg_table(tmp_path, ids(1), ids(2))
    folder = Path(table.location())
    with pytest.raises(InputError, match=r"no version hint, .* iceberg connection, or a .metadata.json file"):
        read(folder)
    files = sorted(folder.glob("metadata/*.metadata.json"))
    (folder / "metadata/version-hint.text").write_text(files[1].name)
    assert read(folder)["id"] == ["1"]
    for number, file in enumerate(files, 1):
        shutil.copy(file, file.with_name(f"v{number}.metadata.json"))
    (folder / "metadata/version-hint.text").write_text("1\n")  # it lags behind
    assert read(folder)["id"] == ["1", "2"]
    (folder / "metadata/version-hint.text").write_text("9")
    with pytest.raises(InputError, match="not there"):
        read(folder)


def test_a_copied_folder_does_not_pass_on_its_originals_files(tmp_path):
    table = iceberg_table(tmp_path / "lake", ids(1))
    shutil.copytree(Path(table.location(), "metadata"), tmp_path / "copy/metadata")
    with pytest.raises(InputError, match="copied or moved"):
        reconcile(table, tmp_path / "copy/metadata" / Path(table.metadata_location).name)


def test_a_table_with_no_snapshot_is_empty(tmp_path):
    table = sql_catalog(tmp_path).create_table("db.t", ids().schema)
    assert reconcile(ids(1), table, key="id").totals["missing"] == 1


def test_json_with_such_a_name_is_read_if_its_format_is_given(tmp_path):
    (file := tmp_path / "vendors.metadata.json").write_text('{"id": 1}\n')
    with pytest.raises(InputError, match="no Iceberg metadata file"):
        read(file)
    assert read(file, format="jsonl")["id"] == ["1"]


def test_data_files_outside_the_tables_folder_are_read(tmp_path):
    table = iceberg_table(tmp_path / "lake", ids(1))
    pq.write_table(ids(2), outside := tmp_path / "outside.parquet")
    table.add_files([str(outside)])
    assert reconcile(ids(1, 2), table.metadata_location, key="id").passed
    assert reconcile(ids(1), table.metadata_location, key="id").totals["extra"] == 1
