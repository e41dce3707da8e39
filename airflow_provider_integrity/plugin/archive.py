"""Where tasks keep their reports. The operators write here, and the UI and the summary task read."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, unquote

from airflow.providers.common.compat.sdk import conf

from .. import report
from ..hooks import resolve_location
from ..model.errors import InputError, IntegrityError, RefusedError
from ..model.result import ErrorResult, Result
from ..model.summary_result import SummaryResult, TableVerdict
from ..report.entries import Entry, SignOff
from ..storage.files import read_bytes, write_atomically
from .link import is_mapped, report_url

OUTCOME_KEY = "integrity_outcome"
"""The XCom that says, in a few bytes and with no data, how a task ended and where its report is."""
_REPORT_NAME = re.compile(r"task_id=(?P<task>[^/]+)(/map_index=(?P<index>\d+))?/attempt=(?P<try>\d+)\.json")


@dataclass(frozen=True)
class RunArchive:
    """The reports of one DAG run, laid out like Airflow's logs."""

    dag_id: str
    run_id: str

    def prepare(self, report_dir: Any, ti: Any) -> str:
        """The path of this try's JSON report. Local folders on the way to it are made, for this user alone."""
        root = str(report_dir or default_report_dir()).removeprefix("file://")
        if "://" in root:
            report_location(root)
            return self.path(root, ti, ti.try_number)
        path = self.path(str(Path(root).expanduser().absolute()), ti, ti.try_number)
        _make_private(Path(path).parent)
        return path

    def path(self, root: str, ti: Any, try_number: int) -> str:
        mapped = f"/map_index={ti.map_index}" if is_mapped(ti) else ""
        return f"{root.rstrip('/')}/{self._folder}/task_id={_segment(ti.task_id)}{mapped}/attempt={try_number}.json"

    def read(self, path: str) -> list[Result]:
        return self.to_show(self.load(path))

    def load(self, path: str) -> Result:
        """The stored result itself, even if it is a summary."""
        location = self._own(path)
        try:
            document = json.loads(read_bytes(location))
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or "kind" not in document:
            raise InputError(f"{path} is not a report.")
        return report.parse_report(document, path)

    def to_show(self, result: Result) -> list[Result]:
        """The result or, for a summary, the report of each of its tables."""
        return SignOff(result, self._entries(result, ())) if isinstance(result, SummaryResult) else [result]

    def _entries(self, summary: SummaryResult, within: tuple[str, ...]) -> Iterator[Entry]:
        for table in summary.tables:
            path = table.report_path or ""
            if table.verdict is None and not path:
                yield _stand_in(table, table.headline.replace("No verdict: the", "The", 1))
                continue
            try:
                result = _as_decided(self.load(path), table)
                if path in within:
                    raise InputError("Its report lists itself.")
            except IntegrityError as error:
                ended = table.headline.removesuffix(".")
                yield _stand_in(table, f"{ended}. Its report cannot be shown. {error.message}")
                continue
            if isinstance(result, SummaryResult):
                yield from self._entries(result, (*within, path))
            else:
                yield Entry(result, table, self._link(path))

    def _link(self, path: str) -> str:
        """Made of this run's own names. The URL in the outcome could be edited to lead anywhere."""
        if (found := _REPORT_NAME.fullmatch(path.rpartition(f"/{self._folder}/")[2])) is None:
            return ""
        task = {"task_id": unquote(found["task"]), "map_index": int(found["index"] or -1)}
        return report_url(SimpleNamespace(dag_id=self.dag_id, run_id=self.run_id, try_number=int(found["try"]), **task))

    def _own(self, path: str) -> Any:
        """Paths come from XCom, which users can edit, so one is followed only into this run's own folder."""
        real = path if "://" in path.removeprefix("file://") else os.path.realpath(path.removeprefix("file://"))
        _, found, rest = real.rpartition(f"/{self._folder}/")
        if not found or not _REPORT_NAME.fullmatch(rest):
            raise RefusedError("That path is outside this run's reports.")
        return report_location(real)

    @property
    def _folder(self) -> str:
        return f"dag_id={_segment(self.dag_id)}/run_id={_segment(self.run_id)}"


def default_report_dir() -> str:
    default = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "integrity", "reports")
    root = str(conf.get("integrity", "report_dir", fallback=None) or default)
    return root if "://" in root else str(Path(root).expanduser())


def write_report(json_path: str, suffix: str, text: str) -> str:
    """Write the report, or its page or script beside it. Returns that file's path."""
    path = json_path.removesuffix(".json") + suffix
    write_atomically(report_location(path), text.encode())
    with suppress(OSError):  # some shared volumes have no modes
        if "://" not in path:
            Path(path).chmod(0o600)
    return path


def _stand_in(table: TableVerdict, why: str) -> Entry:
    return Entry(ErrorResult(subject=table.name, message=why, started_at="", version=""), table, stands_in=True)


def _as_decided(result: Result, table: TableVerdict) -> Result:
    """A report that does not bear out its task's verdict must not speak for the task."""
    verdict, baseline = getattr(result, "verdict", None), getattr(result, "baseline", None)
    if table.verdict not in (verdict, baseline.verdict if baseline else verdict):
        raise InputError("The stored report has another verdict than the task.")
    if baseline and baseline.verdict != verdict:
        baseline.only_new = table.verdict != verdict  # which an older report does not record
    return result


def report_location(path: str) -> Any:
    """Any other URL might hold a password, which XCom would show, or send the API server to any host."""
    if "://" in path and ("?" in path or "#" in path):  # a store may cut the key there, and read another DAG's file
        raise InputError("The path of reports on an object store may hold no ? or #. Set report_dir to another.")
    location = resolve_location(path)
    if isinstance(location, str) and "://" in location:
        raise InputError(f"{path} is no folder or object store that Airflow knows. Set report_dir to one.")
    return location


def _segment(name: str) -> str:
    return quote(name, safe=":+")


def _make_private(folder: Path) -> None:
    try:
        for level in reversed([folder, *folder.parents]):
            if not level.is_dir():
                level.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the report folder {error.filename}: {error.strerror}. Set report_dir.") from None
