"""The keys that a report lists, as a CSV file."""

from collections.abc import Iterable

from ..model.audit_result import AuditResult
from ..model.database_result import DatabaseResult
from ..model.reconcile_result import ReconcileResult
from ..model.repair_result import RepairResult
from ..model.result import Cell, Result, Row
from ..model.spreadsheets import formula_escaped
from ..model.sync_result import SyncResult

_Listed = list[tuple[Row | None, Row]]
"""Each key, and what is said of it."""


def differing_keys_csv(result: Result) -> str | None:
    """The listed keys that differ, that have a finding, or that a plan leaves. None where the report lists none."""
    listed = [(key, about) for key, about in _listed(result) if key]
    if not listed:
        return None
    names = list(dict.fromkeys(name for key, _ in listed for name in key))
    rows = ([*map(key.get, names), *about.values()] for key, about in listed)
    return _line([*names, *listed[0][1]]) + "".join(map(_line, rows))


def _listed(result: Result) -> _Listed:
    if isinstance(result, ReconcileResult):
        return [
            (
                each.key,
                {
                    "difference_kind": each.kind,
                    "differing_columns": ", ".join(each.columns) or None,
                    "source_rows": each.source_rows,
                    "target_rows": each.target_rows,
                },
            )
            for each in result.differences
        ]
    if isinstance(result, DatabaseResult):
        reports = ((table.name, table.report) for table in result.tables if table.report)
        return [(key, {"table_name": name, **about}) for name, report in reports for key, about in _listed(report)]
    if isinstance(result, AuditResult | RepairResult):
        return [
            (
                each.key,
                {"dimension": each.dimension, "check": each.check, "severity": each.severity, "finding_id": each.id},
            )
            for each in (result.findings if isinstance(result, AuditResult) else result.left)
        ]
    if isinstance(result, SyncResult):
        return [
            (key, {"left_because": left.reason, "in_column": left.column}) for left in result.left for key in left.keys
        ]
    return []


def _line(cells: Iterable[Cell]) -> str:
    return ",".join(map(_field, cells)) + "\n"


def _field(cell: Cell) -> str:
    """As in `--differences-out`, NULL is nothing and empty text is quoted. The csv module would write both alike."""
    if not isinstance(cell, str):
        return "" if cell is None else str(cell).lower()
    text = formula_escaped(cell)
    return text if text and set(text).isdisjoint(',;"\t\r\n') else '"' + text.replace('"', '""') + '"'
