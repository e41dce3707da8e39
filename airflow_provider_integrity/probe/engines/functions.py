"""How a server is given the operations of a shared filter or aggregate, so that it answers as DuckDB does."""

import math
from collections.abc import Collection
from pkgutil import resolve_name
from typing import ClassVar

from ..sql import Node
from ..types import ColumnType, Kind
from .base import Engine
from .declaration import declarations

INTERVAL_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")
DATE_PARTS = (*INTERVAL_UNITS, "quarter", "doy", "dow", "isodow")  # weeks are ISO's, and `dow` is 0 on a Sunday
TRIMS = ("trim", "ltrim", "rtrim")

STANDARD: dict[str, str | None] = {
    "unchanged": "{a}",
    "to_boolean": "{a} <> 0",
    "to_integer": "CAST({a} AS BIGINT)",
    "to_decimal": "CAST({a} AS DECIMAL({b}, {c}))",
    "to_real": "CAST({a} AS REAL)",
    "to_double": "CAST({a} AS DOUBLE)",
    "to_date": "CAST({a} AS DATE)",
    "to_uuid": "CAST({a} AS UUID)",
    "flag_to_integer": "CAST({a} AS INTEGER)",
    "float_to_integer": None,  # halves go to the even neighbour
    "whole_float_times": "CAST({a} AS BIGINT) * {b}",
    "round": "ROUND({a}, {b})",
    "round_float": "CASE WHEN ABS({a}) < 1e16 THEN TRUNC({a} * 2) - TRUNC({a}) ELSE {a} END",  # halves away from 0
    **dict.fromkeys(("divide", "divide_by_nonzero"), "{a} / {b}"),
    "divide_whole": "({a} - MOD({a}, {b})) / {b}",  # exact even where an integer is a decimal, and would be rounded
    "mod": "MOD({a}, {b})",
    "is_nan": "{a} = CAST('NaN' AS FLOAT)",
    **{
        name: f"{name.upper()}({{a}})"
        for name in ("abs", "floor", "ceil", "length", "stddev_samp", "stddev_pop", "var_samp", "var_pop")
    },
    **{name: f"{name.upper()}({{a}}, {{b}})" for name in (*TRIMS, "right")},
    **dict.fromkeys(("lower", "upper", "translate"), "TRANSLATE({a}, {b}, {c})"),
    "left": "SUBSTR({a}, 1, {b})",
    "substring_from": "SUBSTR({a}, {b})",
    "substring": "SUBSTR({a}, {b}, {c})",
    "replace": "REPLACE({a}, {b}, {c})",
    "position": "POSITION({b} IN {a})",
    "like_escaped": "{a} LIKE {b} ESCAPE '!'",
    "subtract_dates": "{a} - {b}",
    "days_between": "CAST({a} AS DATE) - CAST({b} AS DATE)",
    **{f"extract_{part}": f"EXTRACT({part.upper()} FROM {{a}})" for part in DATE_PARTS},
    **{f"start_of_{unit}": f"DATE_TRUNC('{unit}', {{a}})" for unit in (*INTERVAL_UNITS, "quarter")},
    **{f"add_{unit}": None for unit in INTERVAL_UNITS},
}
"""By operation, with the operands as `{a}`, `{b}` and so on. None makes a run warn that the engine may differ."""


class Functions:
    """As it stands, an untested engine's. A subclass starts from `STANDARD`, and says where its engine differs.

    Some operations need a template only where the plain SQL is missing or means something else: `is_true` (against
    `{b}`), `row_is_null`, their negations `not_...`, and by sqlglot's key and a `Kind`, such as `max_of_boolean`,
    MIN, MAX, BOOL_AND, BOOL_OR, FLOOR, CEIL and the comparisons of floats. So do `decimal_literal` (of its text, where
    0.1 is a float), `widen_for_sum` (of an exact number), `to_zoned` (where a time with no zone needs a cast) and
    `float_column` (where a bare one is filtered wrongly).
    """

    templates: ClassVar[dict[str, str | None]] = {}
    booleans_are_integers = False
    coerced_integer_types: Collection[str] = ()
    """Native types that compare as the numbers that they hold only after `flag_to_integer`."""
    max_product_scale = math.inf
    """Past it, a product is rounded."""
    max_sum_scale = math.inf
    """Likewise, for `+` and `-`."""
    max_common_digits = math.inf
    """Decimals that are compared or chosen between lose places, if a type that holds them all would be wider."""
    unrounded_averages: Collection[Kind] = (Kind.FLOAT,)
    casts_text_strictly = False
    """A cast to a number takes no text that DuckDB reads otherwise."""
    out_of_range_is_null = False
    """As for a zero divisor, or a time past the year 9999."""
    nan_is_unordered = False
    """Every comparison with it is false. In DuckDB it equals itself, and is greater than any number."""
    greatest_skips_nulls = False
    orders_uuids = False
    replace_may_ignore_null = False

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @property
    def encoding(self) -> str | None:
        """By which text is counted, ordered and cut. None if that is by bytes of no known encoding."""
        return "UTF8"

    def trim_argument(self, function: str, characters: str) -> str:
        """The `{b}` of one of the `TRIMS`."""
        return characters

    def tune_long_list(self, listed: Node, own: ColumnType, shared: ColumnType) -> None:
        """Change a long IN in place, to run sooner. `own` is its value's type, and `shared` that of the comparison."""


def functions_of(engine: Engine) -> Functions:
    """A subclass under another name is another database, on which its parent's templates were never tested."""
    declared = next((each for each in (engine.declaration, *declarations()) if each and each.name == engine.name), None)
    return (resolve_name(declared.functions) if declared and declared.functions else Functions)(engine)
