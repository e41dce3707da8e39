"""Shared filters and aggregates on Trino."""

from ...types import Kind
from ..functions import INTERVAL_UNITS, STANDARD, Functions


class TrinoFunctions(Functions):
    templates = STANDARD | {
        "round_float": "IF(abs({a}) < 1e16, truncate({a} * 2) - truncate({a}), {a})",
        "is_nan": "is_nan({a})",
        "is_true": "COALESCE({a} = {b}, FALSE)",
        "not_is_true": "NOT COALESCE({a} = {b}, FALSE)",
        "eq_of_float": "{a} = {b} OR is_nan({a}) AND is_nan({b})",
        "neq_of_float": "{a} <> {b} AND NOT (is_nan({a}) AND is_nan({b}))",
        "gt_of_float": "{a} > {b} OR is_nan({a}) AND NOT is_nan({b})",
        "lt_of_float": "{a} < {b} OR is_nan({b}) AND NOT is_nan({a})",
        "gte_of_float": "{a} >= {b} OR is_nan({a}) AND {b} IS NOT NULL",
        "lte_of_float": "{a} <= {b} OR is_nan({b}) AND {a} IS NOT NULL",
        "max_of_float": "COALESCE(max(IF(is_nan({a}), {a})), max({a}))",
        "right": "reverse(substr(reverse({a}), 1, {b}))",
        "subtract_dates": "date_diff('day', {b}, {a})",
        "days_between": "date_diff('day', CAST({b} AS date), CAST({a} AS date))",
        "extract_dow": "day_of_week({a}) % 7",
        "extract_isodow": "day_of_week({a})",
        **{f"add_{unit}": f"date_add('{unit}', {{b}}, {{a}})" for unit in INTERVAL_UNITS},
    }
    unrounded_averages = (Kind.FLOAT, Kind.INTEGER)
    casts_text_strictly = nan_is_unordered = True
