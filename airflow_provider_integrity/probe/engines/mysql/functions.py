"""Shared filters and aggregates on MySQL and MariaDB."""

from ..functions import INTERVAL_UNITS, STANDARD, TRIMS, Functions

_STARTS = {
    "year": "DATE_FORMAT({a}, '%Y-01-01')",
    "quarter": "MAKEDATE(YEAR({a}), 1) + INTERVAL (QUARTER({a}) - 1) QUARTER",
    "month": "DATE_FORMAT({a}, '%Y-%m-01')",
    "week": "DATE({a}) - INTERVAL WEEKDAY({a}) DAY",
    "day": "DATE({a})",
    "hour": "DATE_FORMAT({a}, '%Y-%m-%d %H:00:00')",
    "minute": "DATE_FORMAT({a}, '%Y-%m-%d %H:%i:00')",
    "second": "DATE_FORMAT({a}, '%Y-%m-%d %H:%i:%s')",
}


class MySqlFunctions(Functions):
    templates = STANDARD | {
        # To the widest type of its kind, since MySQL would clamp a value that DuckDB refuses.
        "to_integer": "CAST({a} AS DECIMAL(65, 0))",
        "to_decimal": "CAST({a} AS DECIMAL(65, {c}))",
        "to_real": "CAST({a} AS FLOAT)",
        "flag_to_integer": "{a} + 0",
        "float_to_integer": "CAST(ROUND({a}) AS DECIMAL(65, 0))",
        "whole_float_times": "CAST({a} AS DECIMAL(65, 0)) * {b}",
        "round_float": "IF(ABS({a}) < 1e16, TRUNCATE({a} * 2, 0) - TRUNCATE({a}, 0), {a})",
        "divide_whole": "{a} DIV {b}",
        "is_nan": "{a} <> {a}",
        "logicaland_of_integer": "MIN({a} <> 0)",
        "logicalor_of_integer": "MAX({a} <> 0)",
        "length": "CHAR_LENGTH({a})",
        "translate": None,
        **dict.fromkeys(TRIMS, "REGEXP_REPLACE({a}, {b}, '')"),
        **dict.fromkeys(("subtract_dates", "days_between"), "DATEDIFF({a}, {b})"),
        "extract_week": "WEEK({a}, 3)",
        "extract_doy": "DAYOFYEAR({a})",
        "extract_dow": "DAYOFWEEK({a}) - 1",
        "extract_isodow": "WEEKDAY({a}) + 1",
        **{f"start_of_{unit}": f"CAST({start} AS DATETIME(6))" for unit, start in _STARTS.items()},
        **{f"add_{unit}": f"{{a}} + INTERVAL {{b}} {unit.upper()}" for unit in INTERVAL_UNITS},
    }
    booleans_are_integers = True
    coerced_integer_types = ("YEAR", "BIT")  # or else 26 would equal the year 2026
    max_product_scale = 30
    out_of_range_is_null = True
    replace_may_ignore_null = True  # MariaDB does

    def trim_argument(self, function: str, characters: str) -> str:
        """A pattern, since its TRIM removes a string, not any of a set of characters."""
        any_of = "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]+"
        return "|".join([rf"\A{any_of}"] * (function != "rtrim") + [rf"{any_of}\z"] * (function != "ltrim"))
