"""Where tasks keep their reports. The operators write here, and the UI and the summary task read."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.providers.common.compat.sdk import conf

from .. import report
from ..hooks import resolve_location
from ..model.errors import InputError, IntegrityError, RefusedError
from ..model.result import ErrorResult, Result
from ..model.summary_result import SummaryResult, TableVerdict
from ..storage.files import read_bytes, write_atomically
from .link import is_mapped

OUTCOME_KEY = "integrity_outcome"
"""The XCom that says, in a few bytes and with no data, how a task ended and where its report is."""
_REPORT_NAME = re.compile(r"task_id=[^/]+(/map_index=\d+)?/attempt=\d+\.json")


@dataclass(frozen=True)
class RunArchive:
    """The reports of one DAG run, laid out like Airflow's logs."""

    dag_id: str
    run_id: str

    def prepare(self, report_dir: Any, ti: Any) -> str:
        """The path of this try's JSON report. Local folders on the way to it are made, for this user alone."""
        default = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "integrity", "reports")
        root = str(report_dir or conf.get("integrity", "report_dir", fallback=None) or default)
        root = root.removeprefix("file://")
        mapped = f"/map_index={ti.map_index}" if is_mapped(ti) else ""
        folder = f"{self._folder}/task_id={_segment(ti.task_id)}{mapped}"
        if "://" in root:
            _location(root)
        else:
            root = str(Path(root).expanduser().absolute())
            _make_private(Path(root, folder))
        return f"{root.rstrip('/')}/{folder}/attempt={ti.try_number}.json"

    def read(self, path: str) -> list[Result]:
        location = self._own(path)
        try:
            document = json.loads(read_bytes(location))
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or "kind" not in document:
            raise InputError(f"{path} is not a report.")
        return self.to_show(report.parse_report(document, path))

    def to_show(self, result: Result) -> list[Result]:
        """The result or, for a summary, the report of each of its tables."""
        if isinstance(result, SummaryResult):
            return [each for table in result.tables for each in self._read_table(table)]
        return [result]

    def _read_table(self, table: TableVerdict) -> list[Result]:
        """One that has no verdict, or whose report is out of reach, stands as an error."""
        if table.verdict is None:
            return [ErrorResult(subject=table.name, message=f"{table.name}: {table.headline}")]
        try:
            return self.read(table.report_path or "")
        except IntegrityError as error:
            message = f"{table.name} ended as {table.verdict}. {error.message}"
            return [ErrorResult(subject=table.name, message=message)]

    def _own(self, path: str) -> Any:
        """Paths come from XCom, which users can edit, so one is followed only into this run's own folder."""
        real = path if "://" in path.removeprefix("file://") else os.path.realpath(path.removeprefix("file://"))
        _, found, rest = real.rpartition(f"/{self._folder}/")
        if not found or not _REPORT_NAME.fullmatch(rest):
            raise RefusedError("That path is outside this run's reports.")
        return _location(real)

    @property
    def _folder(self) -> str:
        return f"dag_id={_segment(self.dag_id)}/run_id={_segment(self.run_id)}"


def write_report(json_path: str, suffix: str, text: str) -> str:
    """Write the report, or its page or script beside it. Returns that file's path."""
    path = json_path.removesuffix(".json") + suffix
    write_atomically(_location(path), text.encode())
    with suppress(OSError):  # some shared volumes have no modes
        if "://" not in path:
            Path(path).chmod(0o600)
    return path


def _location(path: str) -> Any:
    """Any other URL might hold a password, which XCom would show, or send the API server to any host."""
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
