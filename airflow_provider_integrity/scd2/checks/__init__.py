"""The checks. Each is one `Check`: id, severity, explanation and SQL."""

from .base import Check, Condition, Prefilter, Reads
from .fact_checks import FACT_CHECKS
from .row_checks import ROW_CHECKS
from .table_checks import TABLE_CHECKS
from .window_checks import WINDOW_CHECKS

__all__ = ["CHECKS", "Check", "Condition", "Prefilter", "Reads"]

CHECKS: dict[str, Check] = {check.id: check for check in (*TABLE_CHECKS, *WINDOW_CHECKS, *ROW_CHECKS, *FACT_CHECKS)}
