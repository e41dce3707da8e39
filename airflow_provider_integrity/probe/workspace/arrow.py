"""Arrow data into a scratch table, with the types that DuckDB lacks or would round kept exact."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import InputError, IntegrityError
from ..engines.base import Engine
from ..relation import Relation
from ..sql import Node, column
from ..types import WIDE_DECIMAL, Column, ColumnType, Kind
from .casts import read_text
from .column_names import check_fields, check_names

_GEOMETRY = {b"ARROW:extension:name": b"geoarrow.wkb"}


def load_batches(engine: Engine, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Relation:
    """A copy that any cursor can scan, as often as it likes. A stream could be read only once."""
    held = held_schema(schema, engine.label)
    failures: list[Exception] = []

    def converted() -> Iterator[pa.RecordBatch]:
        try:
            for batch in batches:
                engine.session.pause(0)
                yield as_held(batch, held, engine.label)
        except Exception as error:  # raised inside DuckDB's scan, it would come back as bare text
            failures.append(error)

    table = engine.session.workspace.new_table()
    statement = engine.render(engine.native("CREATE TABLE {table} AS SELECT * FROM arrow_rows", table=table))
    with engine.running(statement):
        engine.connection.register("arrow_rows", pa.RecordBatchReader.from_batches(held, converted()))
        try:
            engine.connection.execute(statement)
        finally:
            engine.connection.unregister("arrow_rows")
    for error in failures:
        if isinstance(error, IntegrityError):
            raise error
        raise InputError(f"{engine.label} could not be read to its end.", detail=str(error))
    return restored(engine.relation(table, engine.label), schema)


def held_schema(schema: pa.Schema, label: str) -> pa.Schema:
    """In types that DuckDB takes without loss."""
    check_names(schema.names, label)
    return pa.schema([(field.name, _held_type(field.type, field.name, label)) for field in schema])


def as_held(batch: pa.RecordBatch, held: pa.Schema, label: str) -> pa.RecordBatch:
    arrays = [_convert(array, field, label) for array, field in zip(batch, held, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, schema=held)


def restored(held: Relation, schema: pa.Schema) -> Relation:
    """With the logical types of the schema that they came in."""
    return held.derive([_restored(held.engine, *pair) for pair in zip(held.columns, schema.types, strict=True)])


def durations_as_counts(field: Any) -> Any:
    """The integers that DuckDB reads from Parquet."""
    of = field.type
    if pa.types.is_duration(of):
        return field.with_type(pa.int64())
    fields = [of.field(index) for index in range(of.num_fields)]
    inner = list(map(durations_as_counts, fields))
    return field if inner == fields else field.with_type(_nesting(of, inner))


def _held_type(of: Any, name: str, label: str, nested: bool = False) -> Any:
    if pa.types.is_dictionary(of):
        # Arrow cannot decode Polars' categories, which are views.
        return of if pa.types.is_string_view(of.value_type) else _held_type(of.value_type, name, label, nested)
    if isinstance(of, pa.BaseExtensionType):
        stored = _held_type(of.storage_type, name, label, nested)
        return stored if stored != of.storage_type or of.extension_name == "geoarrow.wkb" else of
    if pa.types.is_date64(of):
        return pa.date32()
    if pa.types.is_decimal(of):
        if 0 <= of.scale <= of.precision <= 38:
            return pa.decimal128(of.precision, of.scale)
        if nested:
            raise InputError(f"The column {name!r} of {label} nests a {of}, which cannot be read exactly. Flatten it.")
        return pa.large_string()
    if pa.types.is_float16(of):
        return pa.float32()
    if pa.types.is_duration(of):
        return pa.duration("us")
    if pa.types.is_timestamp(of) and of.unit != "ns":
        return pa.timestamp("us", of.tz)
    fields = [of.field(index) for index in range(of.num_fields)]
    check_fields([field.name for field in fields], name, label)
    # A field's metadata may call its bytes a geometry, which DuckDB would rewrite.
    inner = [field.with_type(_held_type(field.type, name, label, nested=True)) for field in fields]
    inner = [
        field.remove_metadata() if _GEOMETRY.items() <= (field.metadata or {}).items() else field for field in inner
    ]
    return of if pa.schema(inner).equals(pa.schema(fields), check_metadata=True) else _nesting(of, inner)


def _nesting(of: Any, inner: list[Any]) -> Any:
    if pa.types.is_map(of):
        return pa.map_(*(field.type for field in inner[0].type))
    return pa.struct(inner) if pa.types.is_struct(of) else pa.large_list(inner[0])


def _convert(array: Any, field: Any, label: str) -> Any:
    if "month_day_nano" in str(array.type) and _has_nanoseconds(array):
        raise InputError(
            f"The column {field.name!r} of {label} has intervals finer than a microsecond, which cannot be read"
            " exactly. Round them."
        )
    if array.type == field.type:
        return array
    try:
        return pc.cast(array.dictionary_decode() if pa.types.is_dictionary(array.type) else array, field.type)
    except pa.ArrowException as error:
        raise InputError(
            f"The column {field.name!r} of {label} is {array.type}, and has values that {field.type} cannot hold."
            " Cast it to an integer or to text.",
            detail=str(error),
        ) from None


def _has_nanoseconds(array: Any) -> bool:
    """Whether an interval in it has any, which DuckDB would drop."""
    of = array.type
    if isinstance(of, pa.BaseExtensionType):
        return _has_nanoseconds(array.storage)
    if pa.types.is_dictionary(of):
        return _has_nanoseconds(array.dictionary_decode())
    if pa.types.is_struct(of):
        return any(map(_has_nanoseconds, array.flatten()))
    if pa.types.is_map(of):
        return _has_nanoseconds(array.cast(pa.list_(of.field(0))))
    if of.num_fields == 1 and not pa.types.is_union(of):
        return _has_nanoseconds(array.flatten())
    if of != pa.month_day_nano_interval():
        return False
    last_halves = pc.binary_slice(array.view(pa.binary(16)), 8, 16)
    nanoseconds = last_halves.view(pa.int64())
    return bool(pc.any(pc.not_equal(pc.multiply(pc.divide(nanoseconds, 1000), 1000), nanoseconds)).as_py())


def _restored(engine: Engine, stored: Column, of: Any) -> tuple[Column, Node]:
    value = column(stored.name)
    of = of.value_type if pa.types.is_dictionary(of) else of
    if pa.types.is_null(of):
        return Column(stored.name, ColumnType(Kind.NULL, "NULL")), engine.native("CAST(NULL AS VARCHAR)")
    if pa.types.is_decimal(of) and stored.type.kind is Kind.TEXT:
        return Column(stored.name, WIDE_DECIMAL), read_text(engine, value, WIDE_DECIMAL)
    return stored, value
