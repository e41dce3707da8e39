"""The gate that audits Type 2 dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..hooks import resolve_location
from ..model import error_subjects
from .arguments import as_text, find_document, location_or_connection, shown_name
from .gate import CheckOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..model.audit_result import AuditResult


class Scd2AuditOperator(CheckOperator):
    """Check the history of Type 2 dimensions, and the facts that join to them.

    :param conventions: a dict, or the path of a conventions file.
    :param conn_id: the Airflow connection that holds the tables.
    :param database: or a database file or URL. Give neither when the conventions name only files.
    :param fail_on: the lowest severity that makes the verdict divergent.
    :param max_findings: caps the findings listed, never the totals.
    :param since: check only the keys touched since this instant, such as `{{ data_interval_start }}`.
    """

    template_fields: Sequence[str] = (
        *("conventions", "conn_id", "database", "fail_on", "since"),
        *CheckOperator.template_fields,
    )
    template_fields_renderers: ClassVar[dict[str, str]] = {"conventions": "json"}

    def __init__(
        self,
        *,
        conventions: Any,
        conn_id: str | None = None,
        database: Any = None,
        fail_on: str = "critical",
        max_findings: int = 1000,
        since: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if conn_id is not None and database is not None:
            raise ValueError("Give conn_id or database, not both.")
        self.conventions = conventions
        self.conn_id = conn_id
        self.database = database
        self.fail_on = fail_on
        self.max_findings = max_findings
        self.since = since
        self._database: Any = None

    @property
    def subject(self) -> str:
        return shown_name(self.conventions, self.conn_id, self.database)

    @property
    def error_subject(self) -> str:
        return error_subjects.of_dimensions(self.conventions, f"conn:{self.conn_id}" if self.conn_id else self.database)

    def check(self, context: Context, **options: Any) -> AuditResult:
        from ..api.audit import audit

        self._database = resolve_location(location_or_connection(self.database, self.conn_id))
        return audit(
            find_document(self.conventions, self.dag),
            self._database,
            fail_on=self.fail_on,
            max_findings=self.max_findings,
            since=as_text(self.since),
            **options,
        )

    def lineage_inputs(self, result: AuditResult) -> list[Any]:
        from .lineage import audited_datasets

        return audited_datasets(self._database, result)
