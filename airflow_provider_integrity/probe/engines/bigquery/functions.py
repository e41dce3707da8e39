"""Shared filters and aggregates on BigQuery."""

from ..functions import INTERVAL_UNITS, STANDARD, Functions


class BigQueryFunctions(Functions):
    templates = STANDARD | {
        "decimal_literal": "CAST({a} AS BIGNUMERIC)",
        "widen_for_sum": "CAST({a} AS BIGNUMERIC)",
        "to_zoned": "CAST({a} AS TIMESTAMP)",
        "to_integer": "CAST({a} AS INT64)",
        "to_decimal": "ROUND(CAST({a} AS BIGNUMERIC), {c})",
        "to_real": None,
        "to_double": "CAST({a} AS FLOAT64)",
        "to_uuid": None,
        "flag_to_integer": "CAST({a} AS INT64)",
        "whole_float_times": "CAST({a} AS BIGNUMERIC) * {b}",
        "divide": "IEEE_DIVIDE({a}, {b})",
        "divide_whole": "DIV({a}, NULLIF({b}, 0))",
        "mod": "MOD({a}, NULLIF({b}, 0))",
        "is_nan": "IS_NAN({a})",
        "eq_of_float": "{a} = {b} OR IS_NAN({a}) AND IS_NAN({b})",
        "neq_of_float": "{a} <> {b} AND NOT (IS_NAN({a}) AND IS_NAN({b}))",
        "gt_of_float": "{a} > {b} OR IS_NAN({a}) AND NOT IS_NAN({b})",
        "lt_of_float": "{a} < {b} OR IS_NAN({b}) AND NOT IS_NAN({a})",
        "gte_of_float": "{a} >= {b} OR IS_NAN({a}) AND {b} IS NOT NULL",
        "lte_of_float": "{a} <= {b} OR IS_NAN({b}) AND {a} IS NOT NULL",
        "min_of_float": "COALESCE(MIN(IF(IS_NAN({a}), NULL, {a})), MIN({a}))",
        "position": "STRPOS({a}, {b})",
        "like_escaped": r"{a} LIKE REGEXP_REPLACE(REPLACE({b}, '\\', '\\\\'), r'!(.)', r'\\\1')",
        "subtract_dates": "DATE_DIFF({a}, {b}, DAY)",
        "days_between": "DATE_DIFF(CAST({a} AS DATE), CAST({b} AS DATE), DAY)",
        "extract_week": "EXTRACT(ISOWEEK FROM {a})",
        "extract_doy": "EXTRACT(DAYOFYEAR FROM {a})",
        "extract_dow": "EXTRACT(DAYOFWEEK FROM {a}) - 1",
        "extract_isodow": "MOD(EXTRACT(DAYOFWEEK FROM {a}) + 5, 7) + 1",
        **{f"start_of_{unit}": f"DATETIME_TRUNC({{a}}, {unit.upper()})" for unit in (*INTERVAL_UNITS, "quarter")},
        "start_of_week": "DATETIME_TRUNC({a}, ISOWEEK)",
        **{f"add_{unit}": f"DATETIME_ADD({{a}}, INTERVAL {{b}} {unit.upper()})" for unit in INTERVAL_UNITS},
    }
    max_product_scale = 9
    nan_is_unordered = True
