"""Shared filters and aggregates on Spark."""

from ..functions import INTERVAL_UNITS, STANDARD, Functions

# FLOOR gives a BIGINT, and clamps a float that is too large for one.
_WHOLE = "CASE WHEN abs({{a}}) < 1e16 THEN CAST({0}({{a}}) AS DOUBLE) ELSE {{a}} END"


class SparkFunctions(Functions):
    templates = STANDARD | {
        "to_uuid": None,
        # Given a bare column, Parquet skips rows: its statistics leave NaN out, and it holds -0.0 less than 0.
        "float_column": "{a} + 0F",
        "to_real": "CAST({a} AS FLOAT)",
        "to_integer": "CAST(CAST({a} AS DECIMAL(38, 0)) AS BIGINT)",  # a plain cast would cut, and not round
        "float_to_integer": "CAST(rint({a}) AS BIGINT)",
        "round_float": "CASE WHEN abs({a}) < 1e16 THEN CAST(CAST({a} * 2 AS BIGINT) - CAST({a} AS BIGINT) AS DOUBLE)"
        " ELSE {a} END",
        "floor_of_float": _WHOLE.format("floor"),
        "ceil_of_float": _WHOLE.format("ceil"),
        "divide": "CASE WHEN {b} = 0 THEN {a} * CAST('Infinity' AS DOUBLE) ELSE {a} / nullif({b}, 0) END",
        "widen_for_sum": "coalesce({a}, CAST(NULL AS DECIMAL(1, 0)))",  # a sum of BIGINTs would overflow
        "divide_whole": "{a} DIV {b}",
        "is_nan": "CASE WHEN {a} IS NOT NULL THEN isnan({a}) END",
        "trim": "trim(BOTH {b} FROM {a})",
        "ltrim": "trim(LEADING {b} FROM {a})",
        "rtrim": "trim(TRAILING {b} FROM {a})",
        "subtract_dates": "datediff({a}, {b})",
        "days_between": "datediff(CAST({a} AS DATE), CAST({b} AS DATE))",
        "extract_second": "second({a})",
        "extract_dow": "dayofweek({a}) - 1",
        "extract_isodow": "weekday({a}) + 1",
        **{
            f"start_of_{unit}": f"CAST(date_trunc('{unit}', {{a}}) AS TIMESTAMP_NTZ)"
            for unit in (*INTERVAL_UNITS, "quarter")
        },
        **{f"add_{unit}": f"timestampadd({unit.upper()}, {{b}}, {{a}})" for unit in INTERVAL_UNITS},
    }
    greatest_skips_nulls = True
