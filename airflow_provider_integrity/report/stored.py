"""The JSON report: written for the next program, and read back by any later release."""

import json
from typing import Any

from pydantic import ValidationError

from ..model.audit_result import AuditResult
from ..model.errors import InputError, nearest
from ..model.reconcile_result import ReconcileResult
from ..model.repair_result import RepairResult
from ..model.result import ErrorResult, Result
from ..model.storage import Location, label, read_bytes
from .disclosure import shown_fields

FORMAT = 1
_MODELS: dict[str, type[Result]] = {
    "reconcile": ReconcileResult,
    "scd2_audit": AuditResult,
    "repair": RepairResult,
    "error": ErrorResult,
}
# A report that lacks these must not be stamped with today's date and this release.
_UNRECORDED = {"started_at": "", "version": ""}


def render_json(result: Result) -> str:
    """ASCII only, so that it is safe on any terminal and in any encoding."""
    return json.dumps(shown_fields(result), indent=2) + "\n"


def load_report(path: Location) -> Result:
    try:
        document = json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        line = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{label(path)} is not JSON, or is cut off{line}. Give a file from --json-out.") from None
    return parse_report(document, label(path))


def parse_report(document: Any, name: str = "The value") -> Result:
    """The typed result of a JSON report or an XCom value."""
    if not isinstance(document, dict) or not isinstance(kind := document.get("kind"), str):
        raise InputError(f"{name} is not a report: it has no 'kind'. Give a file from --json-out.")
    stored_format = document.get("format", FORMAT)
    if type(stored_format) is not int or stored_format < 1:
        raise InputError(f"{name} is not a report: its 'format' is not a whole number from 1 up.")
    if stored_format > FORMAT:
        raise InputError(
            f"{name} has format {stored_format}, and this release reads up to format {FORMAT}. "
            "Upgrade airflow-provider-integrity."
        )
    if kind not in _MODELS:
        raise InputError(f"{name} is not a report: its kind is {kind[:40]!r}. {nearest(kind, _MODELS)}")
    try:
        return _MODELS[kind].model_validate(_UNRECORDED | document)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InputError(f"{name} is a damaged report. At {place}: {problem['msg']}.") from None
