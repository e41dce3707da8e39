"""The Airflow operators. Importing them loads no DuckDB, pandas or sqlglot, so DAG files parse fast."""

from .audit import Scd2AuditOperator
from .doctor import DoctorOperator
from .reconcile import ReconcileOperator
from .reconcile_database import ReconcileDatabaseOperator
from .repair import RepairPlanOperator
from .summary import IntegritySummaryOperator
from .sync import SyncPlanOperator

__all__ = [
    "DoctorOperator",
    "IntegritySummaryOperator",
    "ReconcileDatabaseOperator",
    "ReconcileOperator",
    "RepairPlanOperator",
    "Scd2AuditOperator",
    "SyncPlanOperator",
]
