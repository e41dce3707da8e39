"""One result, told to its three readers: the task log, the stored report and XCom."""

from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import redact

from .. import report
from ..model.change_result import ChangeResult
from ..model.errors import IntegrityError
from ..model.result import ErrorResult, Result
from ..model.summary_result import SummaryResult
from ..plugin.archive import OUTCOME_KEY, RunArchive, write_report
from ..plugin.link import is_mapped, report_url
from ..plugin.outcome import CHANGE_KEY, change_of, table_outcomes
from ..report.xcom import xcom_partitions
from .partition_list import PARTITIONS_KEY

if TYPE_CHECKING:
    from .base import IntegrityOperator


class Publisher:
    def __init__(self, operator: "IntegrityOperator", ti: Any, disclose: str, disclose_in_log: str) -> None:
        self.operator = operator
        self.ti = ti
        self._disclose, self._disclose_in_log = disclose, disclose_in_log
        self._archive = RunArchive(ti.dag_id, ti.run_id)
        self.path: str | None = None
        self._max_bytes = 2048
        self.outcome: dict[str, Any] = {}
        self.subject = ""
        """What the task checks, in a word that a summary can list."""
        self.already_done = ""
        """A change that a later error does not take back. The error's message starts with it."""
        self.interlock: str | None = None
        """The name of the Variable that approves this task's plan."""
        self.approvers: list[str] = []
        """Or the people who may approve it, in Airflow's form."""

    def prepare(self, report_dir: Any, max_bytes: int | None) -> None:
        """Fail now, and not after the scan, if there is nowhere to put the report."""
        self._max_bytes = max_bytes or self._max_bytes
        self.path = self._archive.prepare(report_dir, self.ti)

    def publish(self, result: Result, verdict: str | None = None, preface: str = "") -> dict[str, Any]:
        """Returns the XCom value. The task acts on `verdict`; if that is not the result's own, `preface` says why."""
        headline = preface + report.headline(result)
        self.log(preface + self._text(result), good=verdict != "divergent")
        self.store(result, headline)
        return self.push(result, verdict, headline)

    def publish_error(self, error: IntegrityError, subject: str) -> str:
        """Returns the message that the task fails with."""
        # A driver may quote a connection's password. Airflow masks that in the log, but not in XCom or a file.
        texts = subject, f"{self.already_done} {error.message}".strip(), error.detail
        subject, message, detail = (str(redact(text)) for text in texts)
        result = ErrorResult(subject=subject, message=message, detail=detail, retryable=error.retryable)
        headline = report.headline(result)
        self.log(self._text(result), good=False)
        try:
            self.store(result, headline)
        except IntegrityError as second:
            self.log(second.message, good=False)
        self.push(result, None, headline)
        return message

    def log(self, text: str, *, good: bool) -> None:
        (self.operator.log.info if good else self.operator.log.warning)("%s", text.strip())

    def store(self, result: Result, headline: str) -> None:
        if self.path is not None:
            write_report(self.path, ".json", report.render_json(result))
            page = write_report(self.path, ".html", report.render_html(self._archive.to_show(result)))
            # Airflow opens a log at its end, so the verdict stands there too.
            self.operator.log.info("%s\nFull report: %s\nStored at:   %s", headline, report_url(self.ti), page)

    def store_script(self, sql: str) -> None:
        if self.path is not None:
            self.operator.log.info("Script: %s", write_report(self.path, ".sql", sql))

    def push(self, result: Result, verdict: str | None, headline: str) -> dict[str, Any]:
        """Pushed at once, since a task that fails or branches never gets to return."""
        payload = report.xcom_payload(result, self._disclose, self._max_bytes)
        self.outcome = {
            "verdict": verdict,
            "headline": headline,
            "subject": self.subject,
            "map_index": self.ti.map_index if is_mapped(self.ti) else -1,
            "report_path": self.path,
            "report_url": report_url(self.ti),
            "try_number": self.ti.try_number,
            "role": "summary" if isinstance(result, SummaryResult) else self.operator.role,
            "tables": table_outcomes(result, verdict, self._disclose),
        }
        if self.interlock or self.approvers:
            self.outcome |= {"interlock": self.interlock, "approvers": self.approvers}
        self.ti.xcom_push(key=OUTCOME_KEY, value=self.outcome)
        if isinstance(result, ChangeResult) and (change := change_of(result, self.ti.try_number)):
            self.ti.xcom_push(key=CHANGE_KEY, value=change)
        if self.operator.do_xcom_push:
            # `gate.output["verdict"]` reads the XCom of that name, and not a field of the returned value.
            named = {"return_value": payload, "verdict": verdict, "totals": payload.get("totals")}
            if (partitions := xcom_partitions(result, matched=verdict == "match")) is not None:
                named[PARTITIONS_KEY] = partitions
            for key, value in named.items():
                self.ti.xcom_push(key=key, value=value)
        return payload

    def _text(self, result: Result) -> str:
        return report.render_text(result, disclose=self._disclose_in_log)
