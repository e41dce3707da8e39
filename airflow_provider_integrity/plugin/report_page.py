"""The page of one task instance: a try's report, or why there is none. No stored file's own bytes are ever sent."""

import shlex
from typing import Any

from fastapi import HTTPException, Response
from sqlalchemy.orm import Session

from .. import report
from ..model.change_result import ChangeResult
from ..model.errors import IntegrityError, RefusedError
from ..model.repair_result import RepairResult
from ..model.result import Result
from ..model.sync_result import SyncResult
from ..report import plans
from ..report.headlines import Headline
from . import metadata, responses
from .archive import RunArchive
from .history import joined, label_of
from .metadata import Instance
from .standing import WAITING, obstacle
from .tries import ExpiredError, NoReportError, load_try


def show(session: Session, ti: Instance, try_number: int | None, download: str | None) -> Response:
    """With no try named, it is the task's current result, and never one that a clear has taken back."""
    tries, blocked = metadata.tries(session, ti), obstacle(ti)
    number = ti.try_number if try_number is None else try_number
    waits = ti.state in WAITING and ti.outcome is not None and number == ti.try_number
    context: dict[str, Any] = {"ti": ti, "tries": tries, "number": number, "blocked": None if waits else blocked}

    def notice(status: int, word: str, sentence: str, tone: Any = "warn") -> Response:
        return responses.page("notice.html", status, headline=Headline(word, tone, sentence), login=None, **context)

    if ti.role is None and ti.outcome is None and metadata.last_outcome(session, ti) is None:
        context["tries"] = []
        return notice(404, "No report", "This task has written no integrity report.", "plain")
    if blocked and try_number is None and not waits:
        context["number"] = None
        return notice(404, blocked.word, blocked.sentence, blocked.tone)
    if (attempt := next((one for one in tries if one.number == number), None)) is None:
        return notice(404, "No such try", f"This task has had no try {number} in this run.")
    try:
        result = load_try(ti, attempt, None if ti.outcome else metadata.last_outcome(session, ti))
    except ExpiredError as error:
        said = f" It said: {ti.outcome.headline}" if ti.outcome and ti.outcome.of_try == number and not blocked else ""
        return notice(404, "This report has expired", error.message + said, "plain")
    except NoReportError as error:
        return notice(404, "No report", error.message)
    except IntegrityError as error:
        return notice(403 if isinstance(error, RefusedError) else 404, "This report cannot be read", error.message)
    if download:
        return _download(ti, number, result, download)
    return responses.report_page(
        RunArchive(ti.dag_id, ti.run_id).to_show(result),
        **context,
        downloads=_downloads(result),
        tables=_tables(ti),
        approval=_approval(ti, result, waits) if number == ti.try_number else None,
    )


def _download(ti: Instance, number: int, result: Result, kind: str) -> Response:
    makers = {"json": report.render_json, "sql": _script, "csv": report.differing_keys_csv}
    if (text := makers[kind](result)) is None:
        raise HTTPException(404, f"This report has no {'script' if kind == 'sql' else 'keys to list'}.")
    task = ti.task_id + f".{ti.map_index}" * (ti.map_index >= 0)
    partial = ".partial" * (kind == "csv" and _is_capped(result))
    return responses.download(f"{ti.dag_id}.{task}.{ti.run_id}.try{number}{partial}", kind, text)


def _downloads(result: Result) -> dict[str, str]:
    offered = {"json": "JSON"} | ({"sql": "Script"} if _script(result) else {})
    if report.differing_keys_csv(result):
        keys = "Keys left alone" if isinstance(result, ChangeResult) else "Differing keys"
        offered["csv"] = f"{keys} (CSV{', capped: not all of them' * _is_capped(result)})"
    return offered


def _script(result: Result) -> str | None:
    return result.sql if isinstance(result, RepairResult | SyncResult) and result.steps else None


def _is_capped(result: Result) -> bool:
    if isinstance(result, SyncResult):
        return any(len(left.keys) < left.count for left in result.left)
    parts = [result, *(getattr(table, "report", None) for table in getattr(result, "tables", ()))]
    return any(getattr(part, "truncated", False) or not getattr(part, "totals_complete", True) for part in parts)


def _tables(ti: Instance) -> list[str]:
    """The names of its tables' pages."""
    if ti.role in ("summary", "change") or ti.outcome is None:
        return []
    return [joined(label_of(ti), table.name) for table in ti.outcome.tables]


def _approval(ti: Instance, result: Result, waits: bool) -> dict[str, Any] | None:
    """What this task needs in order to apply or undo the plan."""
    if not isinstance(result, RepairResult | SyncResult) or ti.outcome is None:
        return None
    can_apply, outcome = plans.can_be_applied(result), ti.outcome
    if not (outcome.interlock or outcome.approvers) or not (waits or can_apply or plans.can_be_undone(result)):
        return None
    arm = ["airflow", "variables", "set", outcome.interlock or ""]
    return {
        "result": result,
        "can_apply": can_apply,
        "waits": waits,
        "approvers": " or ".join(outcome.approvers),
        "variable": outcome.interlock,
        "arm": shlex.join([*arm, result.digest]),
        "arm_undo": shlex.join([*arm, f"undo:{result.digest}"]),
    }
