"""Find the stored report of one try of a task instance."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from airflow.providers.common.compat.sdk import conf

from ..model.errors import InputError, RefusedError
from ..model.quantities import parse_instant
from ..model.result import Result
from ..storage.expiry import expired_before, modified
from ..storage.files import MissingFileError
from .archive import RunArchive, _location
from .metadata import Instance, Try
from .outcome import Outcome

_ROOT = re.compile(r"(.*)/dag_id=[^/]+/run_id=[^/]+/task_id=[^/]+(?:/map_index=\d+)?/attempt=\d+\.json")
_CLOCKS_DIFFER = timedelta(seconds=2)


class NoReportError(InputError):
    """The try wrote none."""


class ExpiredError(InputError):
    """`integrity expire` has deleted it."""


def default_report_dir() -> str:
    default = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "integrity", "reports").expanduser()
    return str(conf.get("integrity", "report_dir", fallback=None) or default)


def load_try(ti: Instance, attempt: Try, elsewhere: Outcome | None) -> Result:
    """XCom holds only the last try's path, and none while the task runs. `elsewhere` is from another run."""
    root = _root(ti.outcome) or _root(elsewhere) or default_report_dir().rstrip("/")
    ids = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": ti.task_id}
    folders = [f"{name}={quote(value, safe=':+')}" for name, value in ids.items()]
    mapped = [f"map_index={ti.map_index}"] * (ti.map_index >= 0)
    path = "/".join([root, *folders, *mapped, f"attempt={attempt.number}.json"])
    is_known = ti.outcome is not None and ti.outcome.of_try == attempt.number
    try:
        result = RunArchive(ti.dag_id, ti.run_id).load(path)
    except MissingFileError as error:
        cutoff = expired_before(_location(root))
        if cutoff and attempt.started and attempt.started < cutoff:
            raise ExpiredError(f"Reports from before {cutoff:%Y-%m-%d %H:%M} UTC were deleted.") from None
        if is_known:
            raise InputError(f"{error.message} The API server and the workers must share report_dir.") from None
        raise NoReportError(f"Try {attempt.number} has written no report.") from None
    # A run that was deleted leaves its files to a new run of the same id.
    if not is_known and (attempt.started is None or _made_at(result, path) < attempt.started - _CLOCKS_DIFFER):
        raise NoReportError(f"Try {attempt.number} has written no report.")
    return result


def _root(outcome: Outcome | None) -> str | None:
    if outcome is None or outcome.report_path is None:
        return None
    if not (found := _ROOT.fullmatch(outcome.report_path)) or "\0" in outcome.report_path:
        raise RefusedError("The path in this task's XCom is outside its run's reports.")
    return found[1]


def _made_at(result: Result, path: str) -> datetime:
    try:
        return parse_instant(result.started_at).replace(tzinfo=UTC)
    except ValueError:  # a summary records no time
        return modified(_location(path))
