"""Make Delta and Iceberg tables: with their own libraries, or by hand where those cannot write a feature."""

import json
import struct
import zlib
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

FORMATS = ["delta", "iceberg"]
_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
_BITMAP_MAGIC = 1681511377


def sql_catalog(folder, **properties):
    """With the namespace `db`."""
    from pyiceberg.catalog.sql import SqlCatalog

    folder.mkdir(parents=True, exist_ok=True)
    catalog = SqlCatalog("lake", **{"uri": f"sqlite:///{folder}/catalog.db", "warehouse": str(folder), **properties})
    catalog.create_namespace_if_not_exists("db")
    return catalog


def iceberg_table(folder, *loads, partition_by=None, name="t", **properties):
    """Each load is a snapshot."""
    table = sql_catalog(folder, **properties).create_table(f"db.{name}", loads[0].schema)
    if partition_by:
        with table.update_spec() as update:
            update.add_identity(partition_by)
    for rows in loads:
        table.append(rows)
    return table


def lake_table(kind, folder, *loads, partition_by=None):
    """Its location as a user would type it. Each load is a version."""
    if kind == "iceberg":
        return iceberg_table(folder, *loads, partition_by=partition_by).metadata_location
    from deltalake import write_deltalake

    for rows in loads:
        write_deltalake(folder, rows, mode="append", partition_by=partition_by)
    return str(folder)


def deleted_rows(positions):
    """A deletion vector, as both formats frame it: its size, the bitmap after a magic number, and a checksum."""
    from pyroaring import BitMap

    data = struct.pack("<iqi", _BITMAP_MAGIC, 1, 0) + BitMap(positions).serialize()
    return struct.pack(">i", len(data)) + data + struct.pack(">I", zlib.crc32(data))


class DeltaLog:
    """A Delta table whose log is written by hand. A field is a name, a type and perhaps its metadata."""

    def __init__(self, folder, fields, *, features=(), partitions=(), **configuration):
        self.folder, self._version = folder, 0
        (folder / "_delta_log").mkdir(parents=True)
        listed = {"readerFeatures": list(features), "writerFeatures": list(features)}
        self._opening = [{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **listed}}]
        self._table = {"id": str(uuid4()), "format": {"provider": "parquet", "options": {}}}
        self._table |= {"partitionColumns": list(partitions), "configuration": configuration}
        self._opening.append(self.schema(fields))

    def schema(self, fields):
        described = [{"name": n, "type": of, "nullable": True, "metadata": dict(*rest)} for n, of, *rest in fields]
        return {"metaData": self._table | {"schemaString": json.dumps({"type": "struct", "fields": described})}}

    def add(self, rows, partition=None, stats=None, **parquet):
        path = f"{uuid4().hex}.parquet"
        pq.write_table(rows, self.folder / path, **parquet)
        added = {"path": path, "size": (self.folder / path).stat().st_size, "modificationTime": 1, "dataChange": True}
        statistics = json.dumps({"numRecords": len(rows), **(stats or {})})
        return {"add": added | {"partitionValues": partition or {}, "stats": statistics}}

    def delete(self, added, positions):
        """The actions that put a deletion vector on a file."""
        name, framed = uuid4(), deleted_rows(positions)
        (self.folder / f"deletion_vector_{name}.bin").write_bytes(b"\1" + framed)
        words = struct.unpack(">4I", name.bytes)
        encoded = "".join(_Z85[word // 85**place % 85] for word in words for place in range(4, -1, -1))
        vector = {"storageType": "u", "pathOrInlineDv": encoded, "offset": 1, "sizeInBytes": len(framed) - 8}
        vector["cardinality"] = len(positions)
        removed = {"path": added["add"]["path"], "deletionTimestamp": 1, "dataChange": True}
        return {"remove": removed}, {"add": added["add"] | {"deletionVector": vector}}

    def commit(self, *actions, at=None):
        record = [{"commitInfo": {"timestamp": at}}] if at else []
        lines = map(json.dumps, [*record, *self._opening, *actions])
        (self.folder / "_delta_log" / f"{self._version:020}.json").write_text("\n".join(lines))
        self._version, self._opening = self._version + 1, []
        return self.folder


def edited_metadata(table, edit):
    """A further metadata file beside the table's own, after `edit` has changed its JSON."""
    current = Path(table.metadata_location)
    metadata = json.loads(current.read_text())
    edit(metadata)
    (edited := current.with_name(f"99999-{uuid4()}.metadata.json")).write_text(json.dumps(metadata))
    return edited


def with_delete_file(table, path, content, file_format="PARQUET", **fields):
    """The metadata file of an unpartitioned table with one more snapshot, which adds a file of deletes."""
    from pyiceberg import manifest as m
    from pyiceberg.typedef import Record

    class DeletesWriter(m.ManifestWriterV2):
        def content(self):
            return m.ManifestContent.DELETES

    last, stem = table.current_snapshot(), f"{table.location()}/metadata/{uuid4()}"
    own_id, sequence = 7, last.sequence_number + 1
    described = {"file_path": str(path), "file_format": m.FileFormat(file_format), "partition": Record()}
    file = m.DataFile.from_args(content=content, record_count=1, file_size_in_bytes=1, **described, **fields)
    with DeletesWriter(table.spec(), table.schema(), table.io.new_output(f"{stem}-m0.avro"), own_id, "null") as writer:
        writer.add(m.ManifestEntry.from_args(status=m.ManifestEntryStatus.ADDED, snapshot_id=own_id, data_file=file))
    with m.write_manifest_list(
        2, table.io.new_output(f"{stem}.avro"), own_id, last.snapshot_id, sequence, "null"
    ) as out:
        out.add_manifests([*last.manifests(table.io), writer.to_manifest_file()])

    def add_snapshot(metadata):
        snapshot = {"snapshot-id": own_id, "sequence-number": sequence, "manifest-list": f"{stem}.avro"}
        metadata["snapshots"].append(metadata["snapshots"][-1] | snapshot)
        metadata |= {"current-snapshot-id": own_id, "last-sequence-number": sequence}
        metadata["refs"]["main"]["snapshot-id"] = own_id

    return edited_metadata(table, add_snapshot)


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


def stored_table(kind, s3, folder, rows):
    """The URL of a new table in the emulator's bucket."""
    if kind == "delta":
        s3.filesystem.put(lake_table(kind, folder / "t", rows), f"{s3.name}/a lake/t", recursive=True)
        return f"{s3.url}/a lake/t"
    return iceberg_table(folder, rows, **catalog_in(s3)).metadata_location


def catalog_in(s3):
    """The properties of an Iceberg catalog whose tables are in the emulator's bucket."""
    login = {"s3.access-key-id": "catalog", "s3.secret-access-key": "catalog-secret", "s3.region": "us-east-1"}
    return {"warehouse": s3.url, "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO", "s3.endpoint": s3.endpoint, **login}


def overheard(monkeypatch, refuse=None, anonymous=False):
    """The key and the token of each request to the emulator. It refuses the paths that end so, quoting the token."""
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication

    heard, serve = [], DomainDispatcherApplication.__call__

    def listen(application, request, start_response):
        key = request.get("HTTP_AUTHORIZATION", "").partition("Credential=")[2].partition("/")[0]
        heard.append((key or None, token := request.get("HTTP_X_AMZ_SECURITY_TOKEN") or None))
        if refuse and request["PATH_INFO"].endswith(refuse) and request["REQUEST_METHOD"] == "GET":
            start_response("403 Forbidden", [])
            return [f"<Error><Code>AccessDenied</Code><Message>Not with {token}</Message></Error>".encode()]
        if anonymous and not key:  # as a public bucket would let it in
            request["HTTP_AUTHORIZATION"] = "AWS4-HMAC-SHA256 Credential=any/20260308/us-east-1/s3/aws4_request"
        return serve(application, request, start_response)

    monkeypatch.setattr(DomainDispatcherApplication, "__call__", listen)
    return heard
