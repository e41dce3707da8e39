"""A Delta Lake table at one version, read by `deltalake`, which applies deletion vectors and column mapping."""

import json
import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import date, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.fs import DeltaStorageHandler

from ...model.errors import InputError, TransientError
from ...model.locations import StoredFiles, lake_address
from ...model.read_options import ReadOptions
from ...probe.session import Session
from ...probe.types import Kind
from .delta_names import ReadFile, StoredNames, maps_columns
from .delta_stores import store_access
from .pruning import Bounds, Junction
from .snapshot import EPOCH, Snapshot, WholeFiles, before_history, milliseconds, reader_faults, secrets_in, unsupported

# A feature is listed once its rows are known to arrive exactly. Of a variant, it is the column that is refused.
_READER_FEATURES = {
    "columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType",
    "variantType-preview",
}  # fmt: skip
_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")
_UNKNOWN_FEATURE = re.compile(r"Feature '([\w-]+)'")


def delta_at(session: Session, place: Path | StoredFiles, read: ReadOptions, label: str) -> Snapshot:
    folder = place.url if isinstance(place, StoredFiles) else str(place.resolve())
    if _ESCAPE.search(folder):
        raise InputError(f"The path of {label} holds a % escape, so deltalake would read another folder. Rename it.")
    if isinstance(place, Path):
        on_disk = partial(_read_from, lambda name: (place / name).open("rb"))
        return _opened(session, Path(folder).as_uri(), None, on_disk, read, label)
    system = place.filesystem
    with reader_faults(label, secrets_in(system.storage_options)):
        uri, options = store_access(place)

    def read_file(name: str, start: int) -> bytes:
        return bytes(system.cat_file(f"{folder.rstrip('/')}/{name}", start=start or None))

    return _opened(session, uri, options, read_file, read, label)


def _read_from(open_file: Callable[[str], Any], name: str, start: int) -> bytes:
    with closing(open_file(name)) as file:
        file.seek(start, 0)
        return bytes(file.read())


def _opened(
    session: Session, uri: str, options: dict[str, str] | None, read_file: ReadFile, read: ReadOptions, label: str
) -> Snapshot:
    secrets = secrets_in(options)
    with reader_faults(label, secrets):
        table = _load(uri, options, read.version, label)
        if read.as_of is not None:
            table = _load(uri, options, _version_at(table.version(), read_file, read.as_of, label), label)
        return _snapshot(session, table, read_file, label, secrets)


def delta_object(session: Session, table: DeltaTable, read: ReadOptions, label: str) -> Snapshot:
    """At the version that the object has loaded, unless the options name another. The object is left as it is."""
    options = table._storage_options
    read_file = partial(_read_from, lambda name: DeltaStorageHandler(table.table_uri, options).open_input_file(name))
    if read.version is not None or read.as_of is not None:
        return _opened(session, table.table_uri, options, read_file, read, label)
    version = table.version()

    def check_unmoved() -> None:
        if table.version() != version:
            raise TransientError(f"The DeltaTable of {label} loaded another version during the run. Run again.")

    session.check_at_end(check_unmoved)
    with reader_faults(label, secrets_in(options)):
        return _snapshot(session, table, read_file, label, secrets_in(options))


def _load(uri: str, options: dict[str, str] | None, version: int | None, label: str) -> DeltaTable:
    try:
        return DeltaTable(uri, version=version, storage_options=options)
    except (DeltaError, OverflowError) as error:
        if feature := _UNKNOWN_FEATURE.search(str(error)):
            raise unsupported(label, f"the Delta feature {feature[1]}") from None
        if version is None and isinstance(error, TableNotFoundError):
            raise InputError(f"{label} is a Delta Lake table whose log holds no version.") from None
        if version is None:
            raise
    latest = _load(uri, options, None, label).version()
    cause = f"Its latest is {latest}." if version > latest else "Its log no longer holds that one."
    raise InputError(f"{label} has no version {version}. {cause}")


def _version_at(latest: int, read_file: ReadFile, as_of: datetime, label: str) -> int:
    """By the times that the commits record.

    The library goes by the files' times, which a copy loses, and takes too early a time for version 0. Its history
    counts back from the version that is loaded, and so is misnumbered once another commit has landed.
    """

    @cache
    def committed(version: int) -> int | None:
        """None if the log no longer holds it."""
        try:
            lines = read_file(f"_delta_log/{version:020}.json", 0).splitlines()
        except FileNotFoundError:
            return None
        records = (json.loads(line).get("commitInfo") for line in lines if b'"commitInfo"' in line)
        record: dict[str, Any] = next(filter(None, records), {})
        if (time := record.get("inCommitTimestamp", record.get("timestamp"))) is None:
            raise InputError(f"A commit of {label} does not record its time, so as_of cannot be used. Give a version.")
        return int(time)

    versions = range(latest + 1)
    later = bisect_right(versions, milliseconds(as_of), key=lambda version: committed(version) or -sys.maxsize)
    if later == 0 or committed(later - 1) is None:
        raise before_history(label, as_of, committed(later))
    return later - 1


def _snapshot(session: Session, table: DeltaTable, read_file: ReadFile, label: str, secrets: list[str]) -> Snapshot:
    if features := sorted(set(table.protocol().reader_features or ()) - _READER_FEATURES):
        raise unsupported(label, f"the Delta feature {' and '.join(features)}")
    schema = pa.RecordBatchReader.from_stream(table.scan(predicate="false")).schema
    partitions = [schema.field(name) for name in table.metadata().partition_columns]
    for field in partitions:
        if pa.types.is_timestamp(field.type) and field.type.tz:
            session.warn(
                f"{label} is partitioned by the timestamp {field.name!r}, which Delta may record without a zone."
                " It was read as UTC."
            )
    texts = {field.name for field in partitions if field.type == pa.string_view()}
    unreadable = {field.name: "variant" for field in table.schema().fields if _holds_variant(field.type)}
    # Spark records such a value as it is, and deltalake in escapes that it does not read back.
    unreadable |= {field.name: "binary, as a partition" for field in partitions if field.type == pa.binary_view()}
    reading = {"format": "delta", "version": table.version()}
    scan = partial(_scan, table, texts, StoredNames(table, read_file, schema, label))
    return Snapshot(label, reading, schema, scan, partial(_whole_files, table), unreadable, secrets)


def _holds_variant(of: Any) -> bool:
    if of.type == "struct":
        return any(_holds_variant(field.type) for field in of.fields)
    inner = [getattr(of, part) for part in ("element_type", "key_type", "value_type") if hasattr(of, part)]
    return of.type == "variant" or any(map(_holds_variant, inner))


def _scan(
    table: DeltaTable, texts: set[str], stored: StoredNames, names: Sequence[str], bounds: Bounds | None
) -> Iterator[Any]:
    predicate = _predicate(bounds) if bounds else None
    stored.check(names, predicate)
    for batch in pa.RecordBatchReader.from_stream(table.scan(list(names), predicate)):
        yield pa.record_batch([_empty_as_null(batch[name]) if name in texts else batch[name] for name in names], names)


def _whole_files(table: DeltaTable, names: Sequence[str], bounds: Bounds | None) -> WholeFiles | None:
    metadata = table.metadata()
    if not table.table_uri.startswith("file:") or maps_columns(table):
        return None
    actions, folder = pa.table(table.get_add_actions()), lake_address(table)
    known = [name for name in ("path", "partition", "deletion_vector") if name in actions.column_names]
    by_path = {f"{folder}/{unquote(action['path'])}": action for action in actions.select(known).to_pylist()}
    whole: WholeFiles = {}
    for path in table.file_uris(file_pruning_predicate=_predicate(bounds) if bounds else None):
        if path in whole or (action := by_path.get(path)) is None or action.get("deletion_vector"):
            return None
        values = {name: action["partition"][name] for name in metadata.partition_columns if name in names}
        if not all(value is None or type(value) in (str, int, date) for value in values.values()):
            return None
        whole[path] = {name: None if value in (None, "") else str(value) for name, value in values.items()}
    return whole


def _empty_as_null(values: Any) -> Any:
    """Delta's protocol, Spark and Trino take an empty partition value for NULL. The library does not."""
    plain = values.cast(pa.large_string())
    return pc.if_else(pc.equal(pc.binary_length(plain), 0), None, plain).cast(values.type)


def _predicate(bounds: Bounds) -> str:
    """In DataFusion's SQL."""
    if isinstance(bounds, Junction):
        return "(" + f" {bounds.word} ".join(map(_predicate, bounds.parts)) + ")"
    of, value = bounds.column.type, bounds.value
    if isinstance(value, str):
        literal = _quoted(value, "'")
    elif of.kind is Kind.DATE:
        literal = f"DATE '{(EPOCH + timedelta(days=value)).date()}'"
    elif of.kind is Kind.TIMESTAMP:  # a TIMESTAMP literal has nanoseconds, and so ends in 2262
        zone = 'Some("UTC")' if of.zoned else "None"
        literal = f"arrow_cast({value:d}, 'Timestamp(Microsecond, {zone})')"
    else:
        literal = f"{value:d}"
    return " ".join([_quoted(bounds.column.name, '"'), bounds.operator, literal])


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote
