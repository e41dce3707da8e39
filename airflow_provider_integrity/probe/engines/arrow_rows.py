"""A streamed side's rows as Arrow batches, from an engine that knows its columns' types."""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import RefusedError
from ..relation import Relation
from ..sql import column, numbered
from ..types import Column, ColumnType, Kind
from .base import Engine

if TYPE_CHECKING:
    from .dbapi import DbApiEngine

_TYPES = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.TEXT: pa.large_string(),
    Kind.BINARY: pa.large_binary(),
    Kind.DATE: pa.date32(),
}
_WIDEST_DECIMAL = 38


class ArrowRows(NamedTuple):
    """Its fields are named c0, c1 and so on. One that holds strings holds its column's canonical texts."""

    columns: Sequence[Column]
    schema: pa.Schema
    batches: Generator[pa.RecordBatch]


def typed_rows(engine: "DbApiEngine", relation: Relation) -> ArrowRows:
    """What the driver gives exactly is selected as it stands. Only the rest is made text by the engine's SQL."""
    cells, fields = [], []
    for index, described in enumerate(relation.columns):
        held = stored_type(engine, described.type)
        cells.append(column(described.name) if held else engine.transport(column(described.name), described.type))
        fields.append((f"c{index}", held or pa.large_string()))
    schema, statement = pa.schema(fields), engine.render(relation.select(numbered(cells)))

    def batches() -> Generator[pa.RecordBatch]:
        with engine.running(statement):
            for batch in engine.fetch_columns(statement):
                parts = zip(batch, schema.types, relation.columns, strict=True)
                yield pa.RecordBatch.from_arrays([_array(*part, relation.label) for part in parts], schema=schema)

    return ArrowRows(relation.columns, schema, batches())


def stored_type(engine: Engine, of: ColumnType) -> Any:
    """The Arrow type in which a type's values travel as they are stored. None if they travel as text."""
    if not engine.arrives_exactly(of):
        return None
    digits = of.precision
    match of.kind:
        case Kind.INTEGER if digits and (digits < 19 or (digits == 19 and "INT" in of.native.upper())):
            return pa.int64()
        case Kind.INTEGER | Kind.DECIMAL if digits and 0 <= (of.scale or 0) <= digits <= _WIDEST_DECIMAL:
            return pa.decimal128(digits, of.scale or 0)
        case Kind.FLOAT:
            return pa.float32() if of.bits == 32 else pa.float64()
        case Kind.TIMESTAMP if (digits or 0) <= 6:
            return pa.timestamp("us", "UTC" if of.zoned else None)
    return _TYPES.get(of.kind)


def _array(cells: Any, held: Any, described: Column, label: str) -> Any:
    try:
        if not isinstance(cells, pa.Array | pa.ChunkedArray):
            if described.type.kind is Kind.FLOAT:  # an engine's `fetch` may give a float as its exact text
                convert = float if pa.types.is_floating(held) else str
                cells = [cell if cell is None else convert(cell) for cell in cells]
            cells = pa.array(cells, held)
        if pa.types.is_floating(cells.type) and described.type.kind is not Kind.FLOAT:
            raise TypeError("The driver gives floats.")
        array = (cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells).cast(held)
        array.validate(full=True)  # a cast checks neither UTF-8 nor a decimal's digits
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise RefusedError(
            f"The driver does not give the column {described.name!r} of {label} as the {described.type} that it is."
            " Cast it to text in a query, or exclude it.",
            detail=str(error),
        ) from None
    return pc.utf8_rtrim(array, " ") if described.type.padded else array
