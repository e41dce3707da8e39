"""The checks. Each is one `Check`: id, severity, explanation and SQL."""

from .definition import Check, Condition, Prefilter, Reads
from .facts import FACT_CHECKS
from .rows import ROW_CHECKS
from .table import TABLE_CHECKS
from .windows import WINDOW_CHECKS

__all__ = ["CHECKS", "Check", "Condition", "Prefilter", "Reads"]

CHECKS: dict[str, Check] = {check.id: check for check in (*TABLE_CHECKS, *WINDOW_CHECKS, *ROW_CHECKS, *FACT_CHECKS)}
