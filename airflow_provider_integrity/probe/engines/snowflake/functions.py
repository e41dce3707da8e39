"""Shared filters and aggregates on Snowflake."""

from ..functions import INTERVAL_UNITS, STANDARD, TRIMS, Functions


class SnowflakeFunctions(Functions):
    templates = STANDARD | {
        "to_real": None,
        "to_uuid": None,
        "whole_float_times": "CAST({a} AS NUMBER) * {b}",
        "is_true": "COALESCE({a} = {b}, FALSE)",
        "not_is_true": "NOT COALESCE({a} = {b}, FALSE)",
        **{name: f"{name.upper()}(CAST({{a}} AS VARCHAR), {{b}})" for name in TRIMS},
        "extract_week": "WEEKISO({a})",
        "extract_doy": "DAYOFYEAR({a})",
        "extract_dow": "MOD(DAYOFWEEKISO({a}), 7)",
        "extract_isodow": "DAYOFWEEKISO({a})",
        "start_of_week": None,  # an account chooses the day that weeks start on
        **{f"add_{unit}": f"DATEADD({unit}, {{b}}, {{a}})" for unit in INTERVAL_UNITS},
    }
    max_product_scale = 12
