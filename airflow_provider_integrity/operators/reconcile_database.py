"""The gate that compares every table of two databases or folders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.providers.common.compat.sdk import AirflowFailException, redact

from ..hooks import resolve_location
from ..model import error_subjects
from ..model.locations import Side
from .arguments import find_document, location_or_connection, require_one_location, shown_name, unless_blank
from .base import RetryableNoVerdictError
from .gate import GateOperator
from .templates import load_rendered, refuse_unrendered

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..model.settings import Settings
    from .publisher import Publisher


class ReconcileDatabaseOperator(GateOperator):
    """Prove that every table of the source arrived intact in the target.

    :param source: a database file, URL or `conn:ID`, or a folder with a file or subfolder for each table.
    :param source_conn_id: an Airflow connection, in place of `source`. The `target` arguments are alike.
    :param spec: a dict, or the path of a YAML or JSON file. Either may hold templates.
    :param rerun: the JSON report of an earlier run. The tables that matched in it are not read again.
    """

    template_fields: Sequence[str] = (
        *("source", "source_conn_id", "target", "target_conn_id", "spec", "rerun"),
        *GateOperator.template_fields,
    )
    template_fields_renderers: ClassVar[dict[str, str]] = {"spec": "json"}

    def __init__(
        self,
        *,
        source: Any = None,
        source_conn_id: str | None = None,
        target: Any = None,
        target_conn_id: str | None = None,
        spec: Any = None,
        rerun: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_one_location("source", source, source_conn_id)
        require_one_location("target", target, target_conn_id)
        self.source = source
        self.source_conn_id = source_conn_id
        self.target = target
        self.target_conn_id = target_conn_id
        self.spec = spec
        self.rerun = rerun

    @property
    def error_subject(self) -> str:
        return error_subjects.of_reconcile(*map(Side, self._locations()))

    def _locations(self) -> list[Any]:
        given = (self.source, self.source_conn_id), (self.target, self.target_conn_id)
        return [location_or_connection(*side) for side in given]

    def settings(self, context: Context) -> Settings:
        return replace(super().settings(context), on_progress=lambda stage: self.log.info("%s", stage))

    def decide(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        from ..api.reconcile_database import reconcile_database
        from ..model.database_spec import load_database_spec

        publisher.subject = shown_name(*self._locations()[::-1])
        spec = load_rendered(self, find_document(unless_blank(self.spec), self.dag), context, load_database_spec)
        refuse_unrendered("spec", spec, context)
        source, target, rerun = map(resolve_location, (*self._locations(), unless_blank(self.rerun)))
        result = reconcile_database(source, target, spec, rerun=rerun, settings=self.settings(context))
        errors = [table.error for table in result.tables if table.error]
        for error in errors:  # a driver may quote a connection's password
            error.message, error.detail = str(redact(error.message)), str(redact(error.detail))
        payload = publisher.publish(result, result.verdict)
        if result.verdict is None:
            may_pass = all(error.retryable for error in errors)
            raise (RetryableNoVerdictError if may_pass else AirflowFailException)(publisher.outcome["headline"])
        return payload
