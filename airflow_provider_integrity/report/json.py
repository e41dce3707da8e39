"""The JSON report: written for the next program, and read back by any later release."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from ..model.audit_result import AuditResult
from ..model.database_result import DatabaseResult, TableResult
from ..model.doctor_result import DoctorResult
from ..model.errors import InputError, nearest
from ..model.reconcile_result import ReconcileResult
from ..model.repair_result import RepairResult
from ..model.result import FORMAT, ErrorResult, Result
from ..model.summary_result import SummaryResult
from ..model.sync_result import SyncResult
from ..storage.files import Location, label, read_bytes
from .disclosure import shown_fields
from .escaping import printable

_KINDS: tuple[type[Result], ...] = (
    ReconcileResult,
    DatabaseResult,
    AuditResult,
    RepairResult,
    SyncResult,
    SummaryResult,
    DoctorResult,
    ErrorResult,
)
_MODELS = {model.model_fields["kind"].default: model for model in _KINDS}
# A report that lacks these must not be stamped with today's date and this release.
_UNRECORDED = {"started_at": "", "version": ""}
_SPEC_SHAPES: dict[str, Any] = {
    **dict.fromkeys(("source_latest", "target_latest"), dict[str, str | None] | None),
    "transform": dict[str, dict[str, str | None]] | None,
    "rules": dict[str, dict[str, Any]] | None,
    "aggregates": list[dict[str, Any]] | None,
}
_DEEPEST = 20
_LARGEST = 10**100
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_Place = tuple[str | int, ...]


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
    stored_format = document.get("format", 1)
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
        result = _MODELS[kind].model_validate(_UNRECORDED | document)
    except ValidationError as error:
        problem = error.errors()[0]
        raise _damaged(name, problem["loc"], problem["msg"]) from None
    if damage := next(chain(_spec_problems(result), _unprintable(result, ())), None):
        raise _damaged(name, *damage)
    return result


def _damaged(name: str, place: _Place, problem: str) -> InputError:
    return InputError(f"{name} is a damaged report. At {printable('.'.join(map(str, place))) or 'the top'}: {problem}.")


def _spec_problems(result: Result) -> Iterator[tuple[_Place, str]]:
    """Only in the parts that a report looks into. `Spec` would refuse a later release's fields, and a cut XCom."""
    tables = result.tables if isinstance(result, DatabaseResult) else []
    parts = [result, *tables, *(table.report for table in tables)]
    specs = [part.spec for part in parts if isinstance(part, ReconcileResult | TableResult)]
    for field, shape in _SPEC_SHAPES.items():
        adapter = TypeAdapter(shape)
        try:
            for spec in specs:
                adapter.validate_python(spec.get(field))
        except ValidationError as error:
            problem = error.errors()[0]
            yield ("spec", field, *problem["loc"]), problem["msg"]


def _unprintable(value: object, place: _Place) -> Iterator[tuple[_Place, str]]:
    """What fits its field's type, and still cannot be printed."""
    if len(place) > _DEEPEST:
        yield place[:2], "It is nested too deeply"
    elif isinstance(value, BaseModel):
        for field, item in value:
            yield from _unprintable(item, (*place, field))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unprintable(item, (*place, index))
    elif isinstance(value, dict):
        for name, item in value.items():
            if _LONE_SURROGATE.search(str(name)):
                yield (*place, name), "The name is not valid Unicode"
            yield from _unprintable(item, (*place, name))
    elif isinstance(value, int) and abs(value) > _LARGEST:
        yield place, "The number is too large"
    elif isinstance(value, float) and place[-1] == "seconds" and not math.isfinite(value):
        yield place, "Input should be a finite number"
