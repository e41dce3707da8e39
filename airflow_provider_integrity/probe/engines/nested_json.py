"""Print the values inside a list, struct or map as DuckDB's JSON does, so that nested values meet across engines."""

from ..sql import Node, sql, string
from ..types import ColumnType, Kind
from .base import Engine


def prints_as_json(of: ColumnType) -> bool:
    """Whether `json_scalar` knows the type. A nested type that holds any other is an engine's own."""
    return of.kind not in (Kind.BINARY, Kind.INTERVAL, Kind.OTHER) and all(
        prints_as_json(inner) for _, inner in of.fields
    )


def json_scalar(engine: Engine, value: Node, of: ColumnType, quote: str) -> Node:
    """The value's JSON, or NULL. `quote` is the engine's template that makes a JSON string of `{text}`."""
    if of.kind is Kind.BOOLEAN:
        return sql("CASE WHEN $value THEN 'true' WHEN NOT $value THEN 'false' END", value=value)
    text = engine.text(value, of)
    if of.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.JSON):
        return text
    if of.zoned:
        text = sql("REPLACE($text, 'infinity+00', 'infinity')", text=engine.concat([text, string("+00")]))
    return engine.native(quote, text=text)
