"""One spelling for each JSON value: keys sorted, no spaces, numbers exact."""

import json
from decimal import Decimal
from typing import Any

from .engines.base import Engine
from .python_functions import python_function
from .sql import Node


class _Object(list[tuple[str, Any]]):
    """An object's members as written, so that a repeated key is not lost."""


def canonical_json(engine: Engine, text: Node) -> Node:
    """In the workspace: the canonical spelling of a JSON text, or NULL if it is not JSON."""
    return python_function(engine, respell_json, [text])


def respell_json(text: str) -> str | None:
    try:
        value = json.loads(
            text, parse_int=Decimal, parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_Object
        )
        return _spell(value)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _spell(value: Any) -> str:
    if isinstance(value, _Object):
        members = sorted(value, key=lambda member: member[0])
        return "{" + ",".join(f"{json.dumps(key)}:{_spell(member)}" for key, member in members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spell, value)) + "]"
    if isinstance(value, Decimal):
        return _spell_number(value)
    return json.dumps(value)


def _spell_number(value: Decimal) -> str:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return str(value)
    if not value:
        return "0"
    # Decimal.normalize would round to the context's precision.
    kept = "".join(map(str, digits)).rstrip("0")
    reduced = Decimal((sign, tuple(map(int, kept)), exponent + len(digits) - len(kept)))
    return f"{reduced:f}" if abs(reduced.adjusted()) < 40 else f"{reduced:e}"
