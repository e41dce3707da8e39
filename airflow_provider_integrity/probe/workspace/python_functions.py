"""Python functions that workspace SQL calls, for the few exact steps that SQL cannot take, such as canonical JSON."""

import inspect
import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from duckdb.func import FunctionNullHandling, PythonUDFType

from ..engines.base import Engine
from ..sql import Node, name


def python_function(engine: Engine, function: Callable[..., str | None], texts: Sequence[Node]) -> Node:
    """A call of a function from texts to text. It is NULL if any argument is."""
    import pyarrow

    def on_batch(*arrays: Any) -> Any:
        rows = zip(*(array.to_pylist() for array in arrays), strict=True)
        return pyarrow.array([None if None in row else function(*row) for row in rows], pyarrow.string())

    on_batch.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]  # DuckDB counts parameters
    workspace, sql_name = engine.session.workspace, f"integrity_{function.__name__}"
    with workspace.lock:
        if sql_name not in workspace.functions:
            workspace.connection.create_function(
                sql_name,
                on_batch,
                ["VARCHAR"] * len(texts),
                "VARCHAR",
                type=PythonUDFType.ARROW,
                null_handling=FunctionNullHandling.SPECIAL,
            )
            workspace.functions.add(sql_name)
    return engine.native("{function}({texts})", function=name(sql_name), texts=texts)


class _JsonObject(list[tuple[str, Any]]):
    """An object's members as written, so that a repeated key is not lost."""


def canonical_json(engine: Engine, text: Node) -> Node:
    """In the workspace: the canonical text of a JSON text, or NULL if it is not JSON."""
    return python_function(engine, canonical_json_text, [text])


def canonical_json_text(text: str) -> str | None:
    try:
        value = json.loads(
            text, parse_int=Decimal, parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_JsonObject
        )
        return _canonical(value)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _canonical(value: Any) -> str:
    if isinstance(value, _JsonObject):
        members = sorted(value, key=lambda member: member[0])
        return "{" + ",".join(f"{json.dumps(key)}:{_canonical(member)}" for key, member in members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, Decimal):
        return _canonical_number(value)
    return json.dumps(value)


def _canonical_number(value: Decimal) -> str:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return str(value)
    if not value:
        return "0"
    # Decimal.normalize would round to the context's precision.
    kept = "".join(map(str, digits)).rstrip("0")
    reduced = Decimal((sign, tuple(map(int, kept)), exponent + len(digits) - len(kept)))
    return f"{reduced:f}" if abs(reduced.adjusted()) < 40 else f"{reduced:e}"
