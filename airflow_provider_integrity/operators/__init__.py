"""The Airflow operators. Importing them loads no DuckDB, pandas or sqlglot, so DAG files parse fast.

IntegrityOperator                 base.py    settings, reports, XCom, errors
  RepairPlanOperator
  GateOperator                    gate.py    acts on a verdict
    IntegritySummaryOperator
    CheckOperator                 check.py   reads data: baselines, lineage
      ReconcileOperator, Scd2AuditOperator
"""

from .audit import Scd2AuditOperator
from .reconcile import ReconcileOperator
from .repair import RepairPlanOperator
from .summary import IntegritySummaryOperator

__all__ = ["IntegritySummaryOperator", "ReconcileOperator", "RepairPlanOperator", "Scd2AuditOperator"]
