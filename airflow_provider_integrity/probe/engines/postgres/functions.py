"""Shared filters and aggregates on PostgreSQL."""

from functools import cached_property

from sqlglot import exp

from ...sql import Node
from ...types import NUMBERS, ColumnType, Kind
from ..functions import DATE_PARTS, INTERVAL_UNITS, STANDARD, Functions

_PARTS = {part: STANDARD[f"extract_{part}"] for part in DATE_PARTS} | {
    "year": "EXTRACT(YEAR FROM {a}) + CAST({a} < '0001-01-01' AS integer)",  # DuckDB has a year 0
    "second": "floor(EXTRACT(SECOND FROM {a}))",
}


class PostgresFunctions(Functions):
    templates = STANDARD | {
        "to_double": "CAST({a} AS float8)",
        "float_to_integer": "CAST(CAST({a} AS float8) AS bigint)",
        "divide": "CASE WHEN {b} = 0 THEN {a} * CAST('Infinity' AS float8) ELSE {a} / NULLIF({b}, 0) END",
        "divide_whole": "div({a}, {b})",
        "row_is_null": "num_nulls({a}) = 1",  # to IS NULL, a row of NULLs is NULL
        "not_row_is_null": "num_nulls({a}) = 0",
        "min_of_boolean": "bool_and({a})",
        "max_of_boolean": "bool_or({a})",
        # TRANSLATE searches its table for each letter, so spare ASCII that.
        "lower": "CASE WHEN octet_length({a}) = length({a}) THEN lower({a}) ELSE TRANSLATE({a}, {b}, {c}) END",
        "upper": "CASE WHEN octet_length({a}) = length({a}) THEN upper({a}) ELSE TRANSLATE({a}, {b}, {c}) END",
        **{f"extract_{part}": f"CAST({template} AS bigint)" for part, template in _PARTS.items()},
        **{f"add_{unit}": f"{{a}} + {{b}} * INTERVAL '1 {unit}'" for unit in INTERVAL_UNITS},
    }
    unrounded_averages = NUMBERS
    casts_text_strictly = greatest_skips_nulls = orders_uuids = True

    @cached_property
    def encoding(self) -> str | None:
        name = self.engine.fetch_all("SHOW server_encoding")[0][0]
        return None if name == "SQL_ASCII" else str(name)

    def tune_long_list(self, listed: Node, own: ColumnType, shared: ColumnType) -> None:
        """PostgreSQL hashes an IN list only if its type is the value's. Otherwise it reads all of it for each row."""
        if shared.kind is Kind.TIMESTAMP:
            if own.kind is Kind.DATE:
                listed.set("this", self.engine.native("CAST({a} AS timestamp)", a=listed.this))
            for member in listed.expressions:
                if isinstance(member, exp.Cast) and member.this.is_string:  # in UTC, as the session is
                    member.to.set("this", exp.DType.TIMESTAMPTZ if own.zoned else exp.DType.TIMESTAMP)
        elif shared.kind is Kind.INTEGER and own.native in ("smallint", "integer"):
            is_wide = any(member.is_int and abs(member.to_py()) >= 2**31 for member in listed.expressions)
            if is_wide or own.native == "smallint":  # only then, since a cast costs the index
                listed.set("this", self.engine.native("CAST({a} AS bigint)", a=listed.this))
