"""A result as an XCom value: plain JSON that any metadata database takes, under a size limit."""

import json
import math
import re
from itertools import islice
from typing import Any, cast

from ..model.database_result import DatabaseResult
from ..model.reconcile_result import ReconcileResult
from ..model.result import Result
from ..model.summary_result import SummaryResult
from .disclosure import disclosed, shown_fields
from .tables import worst_first

DEFAULT_MAX_BYTES = 48_000

_CUT_MARK = "...[cut]"
_LISTINGS = {"differences", "findings", "left"}
_OF_A_TABLE = {"source", "target", "verdict", "key", "source_rows", "target_rows", "totals", "schema_differences"}
_PARTITIONS = "divergent_partitions"
_SCRIPTS = {"sql", "repair_sql"}
_ALWAYS_WHOLE = {
    "format",
    "kind",
    "verdict",
    "totals",
    "digest",
    "action",
    "fail_on",
    "disclosure",
    "cut",
    "partitions",
}
# The field that takes the most room for its priority is the next to be shortened.
_PRIORITY = {"source": 50, "target": 50, "subject": 50, "baseline": 20, "message": 20, "aggregates": 8, "warnings": 4,
          "reasons": 4}  # fmt: skip
_SMALLEST_ITEM_BYTES = 40
_FEWEST_CHARACTERS = 200
_FEWEST_ENTRIES = 32  # more than any part of a result has fields, so only rows and the like lose entries
# PostgreSQL's JSON takes no NUL or lone surrogate, and Airflow keeps two field names for itself.
_REFUSED = re.compile("[\x00\ud800-\udfff]|^_(?=_(?:id|classname)__$)")


def xcom_payload(result: Result, level: str = "keys", max_bytes: int = DEFAULT_MAX_BYTES) -> dict[str, Any]:
    """The JSON report without what the level withholds. `cut` names the fields that were shortened to fit.

    The verdict, the totals and the other single numbers are kept even if they alone pass the limit.
    """
    if isinstance(result, SummaryResult):
        return _summary_payload(result, level, max_bytes)
    if isinstance(result, DatabaseResult):
        return _database_payload(result, level, max_bytes)
    most_items = max(max_bytes // _SMALLEST_ITEM_BYTES, 1)
    shown = disclosed(_with_short_listings(result, most_items + 1), level)
    whole = _failures_first(_plain(shown_fields(shown)))
    payload = {**whole, "cut": []}
    limits = {name: most_items for name in whole if name not in _ALWAYS_WHOLE}
    sizes = {name: _size(whole[name]) for name in limits}
    while limits and _size(payload) > max_bytes:
        name = max(limits, key=lambda field: sizes[field] / _PRIORITY.get(field, 1))
        if name == _PARTITIONS and whole[name]:  # part of the list would pass for all that there is to reload
            del payload[name], limits[name]
            payload["cut"].append(name)
            continue
        payload[name] = _shortened(whole[name], limits[name], name)
        sizes[name] = _size(payload[name])
        if payload[name] != whole[name] and name not in payload["cut"]:
            payload["cut"].append(name)
        if limits[name] == 0:
            del limits[name]
        else:
            limits[name] = limits[name] * 2 // 3
        if name in _LISTINGS and len(payload[name]) < len(whole[name]):
            payload["truncated"] = True
    return payload


def xcom_partitions(result: Result, *, matched: bool) -> list[str] | dict[str, list[str]] | None:
    """Whole, at any level and size, since a reload needs every one. A database's are by the source table's name.

    `matched` says that the task acts on a match, as it may where a baseline knows every difference.
    """
    names: Any = None
    if isinstance(result, ReconcileResult) and result.partitions:
        names = [] if matched else _plain(result.divergent_partitions)
    elif isinstance(result, DatabaseResult):
        names = _plain({one.name: one.divergent_partitions for one in result.tables if one.divergent_partitions})
    return cast("list[str] | dict[str, list[str]] | None", names)


def _summary_payload(result: SummaryResult, level: str, max_bytes: int) -> dict[str, Any]:
    """In place of the tables, as many `problems` as fit."""
    shown = disclosed(result, level)
    fields = _plain(shown.model_dump(include={"format", "kind", "version", "verdict", "totals"}))
    listed = _plain([table.model_dump(exclude={"report_path"}) for table in shown.problems])
    problems = sum(result.totals.values()) - result.totals.get("match", 0)
    return _with_as_many_as_fit(fields, "problems", listed, problems, max_bytes)


def _database_payload(result: DatabaseResult, level: str, max_bytes: int) -> dict[str, Any]:
    """Of the tables, as many as fit of those that did not match or whose schemas differ, each without its report."""
    shown = disclosed(result, level)
    fields = shown.model_dump(include={"format", "kind", "version", "disclosure", "run_id", "verdict", "totals"})
    if shown.rerun:
        fields["rerun"] = {"of_run": shown.rerun.of_run, "tables_not_read": shown.rerun.tables_not_read}
    noted = [table for table in worst_first(shown) if table.verdict != "match" or table.schema_differences]
    listed = [table.model_dump(include=_OF_A_TABLE, exclude_unset=True) for table in noted]
    for row, table in zip(listed, noted, strict=True):
        if table.partitions:
            row |= table.model_dump(include={"partitions", _PARTITIONS}, exclude_unset=True)
    if (
        any(_PARTITIONS in row for row in listed)
        and _size({**fields, "tables": listed, "truncated": False}) > max_bytes
    ):
        fields["cut"] = [_PARTITIONS]  # one table's long list must not crowd out the other tables
        listed = [{name: value for name, value in row.items() if name != _PARTITIONS} for row in listed]
    return _with_as_many_as_fit(_plain(fields), "tables", _plain(listed), len(noted), max_bytes)


def _with_as_many_as_fit(
    fields: dict[str, Any], name: str, listed: list[Any], total: int, max_bytes: int
) -> dict[str, Any]:
    while True:
        payload = {**fields, name: listed, "truncated": len(listed) < total}
        if not listed or _size(payload) <= max_bytes:
            return payload
        listed = listed[: len(listed) * 3 // 4]


def _with_short_listings(result: Result, most: int) -> Result:
    """Spares the work on a million items of which few can fit. Those that stay are still too many, so a cut shows."""
    return result.model_copy(update={name: items[:most] for name, items in result if name in _LISTINGS})


def _failures_first(report: dict[str, Any]) -> dict[str, Any]:
    """A cut takes from the end of a list, and should take what passed."""
    report.get("aggregates", []).sort(key=lambda aggregate: aggregate.get("passed", False))
    order = ("failed", "not_run", "passed", "wrong", "slow", "skipped", "works")  # an audit's, then the doctor's
    report.get("checks", []).sort(key=lambda check: order.index(check.get("outcome") or check["status"]))
    return report


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_plain(str(name)): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return _REFUSED.sub(lambda match: f"\\u{ord(match[0]):04x}", str(value))


def _shortened(value: Any, limit: int, name: str = "") -> Any:
    """At most `limit` items in each list. At 0, only numbers and a few words are left."""
    if isinstance(value, list):
        return [_shortened(item, limit) for item in value[:limit]]
    if isinstance(value, dict):
        entries = islice(value.items(), max(limit, _FEWEST_ENTRIES))
        if limit == 0 and name not in ("source", "target", "baseline"):
            return {}
        return {key: _shortened(item, limit, key if key in _SCRIPTS else "") for key, item in entries}
    if isinstance(value, str):
        length = max(limit * 4, _FEWEST_CHARACTERS) if limit else 24
        if len(value) > length + len(_CUT_MARK):
            return None if name in _SCRIPTS else value[:length] + _CUT_MARK  # half a script must never be run
    return value


def _size(value: Any) -> int:
    return len(json.dumps(value))
