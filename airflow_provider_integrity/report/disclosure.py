"""How much of the data a result may show. Fields are allowed by name, so one added later stays withheld."""

from itertools import chain
from typing import Any, TypeVar

from pydantic import BaseModel

from ..model import audit_result as audit
from ..model import database_result as database
from ..model import doctor_result as doctor
from ..model import reconcile_result as reconcile
from ..model import repair_result as repair
from ..model import summary_result as summary
from ..model import sync_result as sync
from ..model.errors import InputError, nearest
from ..model.result import BaselineSummary, ErrorResult, Result

LEVELS = ("counts", "keys", "values")
R = TypeVar("R", bound=Result)

_EVIDENCE = "format kind version run_id started_at seconds warnings"
_CHANGE = "action digest applied undone already_done rows_changed keys_left_out actor previous database dialect request"

_SHOWN_AT_COUNTS: dict[type[BaseModel], str] = {
    ErrorResult: f"{_EVIDENCE} subject message retryable",
    BaselineSummary: "location new known resolved unchecked verdict updated only_new",
    reconcile.ReconcileResult: (
        f"{_EVIDENCE} verdict reasons source target key columns spec tiers totals totals_complete in_flight "
        "settled recheck "
        "column_counts differing_columns schema_differences aggregates patterns truncated baseline partitions"
    ),
    reconcile.PartitionSummary: "column unit total divergent read_again confirmed",
    reconcile.RecheckSummary: "looks keys vanished changing",
    reconcile.SideSummary: "name engine path rows queries rows_moved summaries_moved bytes_billed reading",
    reconcile.SchemaDifference: "column kind source target",
    reconcile.Tier: "name outcome seconds queries rows_moved",
    reconcile.AggregateResult: "name passed decides group_by groups_total groups_failed",
    reconcile.Pattern: "name sentence kind column count rule advice",
    database.DatabaseResult: (
        f"{_EVIDENCE} verdict source target totals tables excluded views other_schemas rerun bytes_billed"
    ),
    database.DatabaseSide: "name engine one_snapshot",
    database.TableResult: (
        "source target verdict key key_from source_rows target_rows totals schema_differences spec warnings seconds "
        "report error partitions"
    ),
    database.Rerun: "of_run tables_not_read matched_before",
    audit.AuditResult: (
        f"{_EVIDENCE} verdict fail_on since dimensions totals accepted checks incidents findings truncated queries "
        "bytes_billed baseline"
    ),
    audit.DimensionSummary: "name table database engine path rows keys keys_in_scope impact reading unconfirmed",
    audit.CheckResult: "check dimension severity outcome findings reason summary remedy seconds",
    audit.Incident: "id dimension cause sentence keys checks impact prevention",
    audit.Finding: (
        "id check severity dimension column fact_table message impact versions_total incident accepted status "
        "unconfirmed"
    ),
    audit.Impact: "table rows measure_column",
    repair.RepairResult: (
        f"{_EVIDENCE} {_CHANGE} steps closed left_totals left moved truncated close_gaps cannot_apply info_totals"
    ),
    repair.RepairStep: "name dimension table description rows keys guess decided",
    repair.Record: "digest action actor at rows_changed",
    repair.LeftFinding: "id check dimension reason severity",
    repair.FactMovement: "dimension table rows",
    sync.SyncResult: (
        f"{_EVIDENCE} {_CHANGE} source target key delete_extra inserted updated deleted target_rows totals in_flight "
        "column_counts cannot_apply steps aggregates keys_left left rows_exported"
    ),
    sync.SyncStep: "name description rows keys",
    sync.AggregateMove: "name group_by groups_moved unknown",
    sync.LeftKeys: "reason sentence column count",
    doctor.DoctorResult: f"{_EVIDENCE} verdict database engine path versions totals checks queries",
    doctor.DoctorCheck: "name status note answers wrong",
    doctor.WrongAnswer: "check value expected got",
    summary.SummaryResult: f"{_EVIDENCE} verdict totals tables",
    summary.TableVerdict: "name verdict headline report_path",
}
_ADDED_AT_KEYS: dict[type[BaseModel], str] = {
    BaselineSummary: "resolved_ids",
    reconcile.ReconcileResult: "differences divergent_partitions",
    database.TableResult: "divergent_partitions",
    reconcile.AggregateResult: "source target difference groups",
    reconcile.GroupValue: "group source target difference passed only_in",
    reconcile.Difference: "key kind columns source_rows target_rows status",
    audit.DimensionSummary: "conventions",
    audit.Finding: "key",
    audit.Impact: "measure",
    repair.LeftFinding: "key",
    repair.FactMovement: "measure",
    sync.AggregateMove: "source before after change groups",
    sync.GroupMove: "group source before after",
    sync.LeftKeys: "keys",
}
_FIELDS = {
    level: {model: {name for table in tables for name in table.get(model, "").split()} for model in chain(*tables)}
    for level, tables in {"counts": [_SHOWN_AT_COUNTS], "keys": [_SHOWN_AT_COUNTS, _ADDED_AT_KEYS]}.items()
}
# The rest of a spec is SQL and times, which may quote a key or a label.
_SPEC_NAMES = "source_latest target_latest recheck "
_SPEC_NAMES += "format key columns exclude rename rules partition_by min_rows allow schema max_keys max_rows_moved"


def check_level(level: str) -> None:
    if level not in LEVELS:
        raise InputError(f"Unknown disclosure level {level!r}. {nearest(str(level), LEVELS)}")


def disclosed(result: R, level: str) -> R:
    """The result without what the level withholds. A withheld field is unset, and reads as its default."""
    check_level(level)
    if LEVELS.index(level) >= LEVELS.index(result.disclosure):
        return result
    shown: R = _filter(result, level)
    return shown


def shown_fields(result: Result) -> dict[str, Any]:
    """The JSON report. A withheld field is left out, since null would pass for a NULL in the data."""
    return result.model_dump(mode="json", exclude_unset=result.disclosure != "values")


def _filter(value: Any, level: str) -> Any:
    if isinstance(value, list):
        return [_filter(item, level) for item in value]
    if isinstance(value, dict):
        return {name: _filter(item, level) for name, item in value.items()}
    if not isinstance(value, BaseModel):
        return value
    allowed = _FIELDS[level].get(type(value), set())
    fields = {name: _filter(item, level) for name, item in value if name in allowed}
    _withhold_by_content(value, fields, level)
    return type(value).model_construct(**fields)


def _withhold_by_content(part: BaseModel, fields: dict[str, Any], level: str) -> None:
    if isinstance(part, Result):
        fields["disclosure"] = level
    if isinstance(part, reconcile.ReconcileResult | database.TableResult):
        if not part.key:
            fields.pop("differences", None)  # their keys are whole rows
        if level == "counts":
            fields["spec"] = {name: setting for name, setting in part.spec.items() if name in _SPEC_NAMES.split()}
            if transforms := part.spec.get("transform"):  # that a column is transformed limits what a match means
                fields["spec"]["transform"] = {
                    name: dict.fromkeys(sides, "(SQL withheld)") for name, sides in transforms.items()
                }
    elif isinstance(part, sync.SyncResult) and not part.key:
        fields["left"] = [_filter(left, "counts") for left in part.left]  # their keys are whole rows
    elif isinstance(part, audit.Finding) and part.accepted is not None and level == "counts":
        fields["accepted"] = "(reason withheld)"
