"""The task that plans, applies or undoes a repair of Type 2 history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.providers.common.compat.sdk import AirflowFailException

from ..hooks import resolve_location
from ..model import error_subjects
from ..model.errors import InputError, RefusedError
from .arguments import as_flag, as_names, as_text, find_document, location_or_connection, unless_blank
from .base import IntegrityOperator
from .interlock_variable import Interlock, require_manual_run

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..model.repair_result import RepairResult
    from .publisher import Publisher


class RepairPlanOperator(IntegrityOperator):
    """Plan a repair. It writes only when asked to, in a run triggered by hand, with the interlock armed.

    :param conventions: a dict, or the path of a conventions file.
    :param conn_id: the Airflow connection that holds the tables. Planning needs only SELECT.
    :param database: or a database file or URL.
    :param apply: apply the plan, if the interlock holds its digest.
    :param undo: the digest of a repair to undo, if the interlock holds `undo:DIGEST`.
    :param interlock_variable: the Airflow Variable that is the interlock.
    :param only: checks, dimensions or finding ids to narrow the plan to; `exclude` leaves some out.
    :param close_gaps: also lengthen versions and reopen members, which is a guess.
    :param decisions: a dict, or the path of an edited decisions file, whose choices the plan takes too.
    :param decisions_out: a file, local or on an object store, for the findings that are left and their choices.
    :param dialect: the SQL dialect to print the script in.
    :param write_conn_id: the connection that does the writing, if it is not `conn_id`.
    :param undo_schema: where the before-images and the record of repairs are kept.
    :param skip_changed: when undoing, leave out keys that have changed since.
    :param allow_untested_engine: write to an engine that was tried only on an emulator.
    """

    template_fields: Sequence[str] = (
        *("conventions", "conn_id", "database", "apply", "undo", "interlock_variable", "only", "exclude"),
        *("close_gaps", "dialect", "write_conn_id", "undo_schema", "skip_changed", "decisions", "decisions_out"),
        *IntegrityOperator.template_fields,
    )
    template_fields_renderers: ClassVar[dict[str, str]] = {"conventions": "json"}
    ui_color = "#f6e3c5"

    def __init__(
        self,
        *,
        conventions: Any,
        conn_id: str | None = None,
        database: Any = None,
        apply: bool | str = False,
        undo: str | None = None,
        interlock_variable: str = "integrity_allow_apply",
        only: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        close_gaps: bool | str = False,
        decisions: Any = None,
        decisions_out: Any = None,
        dialect: str | None = None,
        write_conn_id: str | None = None,
        undo_schema: str | None = None,
        skip_changed: bool | str = False,
        allow_untested_engine: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if (conn_id is None) == (database is None):
            raise ValueError("Give either conn_id or database.")
        self.conventions = conventions
        self.conn_id = conn_id
        self.database = database
        self.apply = apply
        self.undo = undo
        self.interlock_variable = interlock_variable
        self.only = only
        self.exclude = exclude
        self.close_gaps = close_gaps
        self.decisions = decisions
        self.decisions_out = decisions_out
        self.dialect = dialect
        self.write_conn_id = write_conn_id
        self.undo_schema = undo_schema
        self.skip_changed = skip_changed
        self.allow_untested_engine = allow_untested_engine

    @property
    def error_subject(self) -> str:
        return error_subjects.of_dimensions(self.conventions, f"conn:{self.conn_id}" if self.conn_id else self.database)

    def perform(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        from ..api.repair import plan_repair

        apply, undo = as_flag("apply", self.apply), as_text(self.undo)
        if apply and undo:
            raise InputError("Give apply or undo, not both.")
        if apply or undo:
            require_manual_run(context["dag_run"])
        common = {
            "conventions": find_document(self.conventions, self.dag),
            "database": resolve_location(location_or_connection(self.database, self.conn_id)),
            "undo_schema": as_text(self.undo_schema),
            "settings": self.settings(context),
        }
        if undo:
            return self._undo(context, publisher, undo, common)
        scope: dict[str, Any] = {
            "only": as_names(self.only),
            "exclude": as_names(self.exclude),
            "close_gaps": as_flag("close_gaps", self.close_gaps),
            "decisions": find_document(unless_blank(self.decisions), self.dag),
            "decisions_out": resolve_location(unless_blank(self.decisions_out)),
            "dialect": as_text(self.dialect),
        }
        if apply:
            return self._apply(context, publisher, common | scope)
        return self._publish_plan(publisher, plan_repair(**common, **scope))

    def _publish_plan(self, publisher: Publisher, plan: RepairResult) -> dict[str, Any]:
        payload = publisher.publish(plan)
        if plan.steps and plan.sql:
            publisher.store_script(plan.sql)
        if plan.steps and not plan.cannot_apply:
            self.log.info("To approve this plan: %s", self._interlock.command(plan.digest))
        return payload

    def _apply(self, context: Context, publisher: Publisher, options: dict[str, Any]) -> dict[str, Any]:
        from ..api.repair import apply_repair
        from ..model.change_result import NotApprovedError

        try:
            result = apply_repair(**options, **self._write_options(context))
        except NotApprovedError as refusal:
            self._publish_plan(publisher, refusal.plan)
            if refusal.plan.cannot_apply:
                raise AirflowFailException(refusal.message) from None
            raise AirflowFailException(
                f"Refused: the Variable {self.interlock_variable} does not hold this plan's digest."
                f" Nothing was changed. To approve the plan: {self._interlock.command(refusal.plan.digest)}"
            ) from None
        return self._finish(publisher, result, result.digest)

    def _undo(self, context: Context, publisher: Publisher, digest: str, options: dict[str, Any]) -> dict[str, Any]:
        from ..api.repair import undo_repair

        writing, approval = self._write_options(context), f"undo:{digest.lower()}"
        if writing["approval"] != approval:
            raise RefusedError(f"The undo is not approved. To approve it: {self._interlock.command(approval)}")
        skip_changed = as_flag("skip_changed", self.skip_changed)
        result = undo_repair(digest, **options, **writing, skip_changed=skip_changed)
        return self._finish(publisher, result, approval)

    def _write_options(self, context: Context) -> dict[str, Any]:
        """Who writes, through which connection, and on what approval."""
        run = context["dag_run"]
        user = getattr(run, "triggering_user_name", None) or "Airflow"
        return {
            "approval": self._interlock.read(),
            "write_database": resolve_location(location_or_connection(None, as_text(self.write_conn_id))),
            "allow_untested_engine": as_flag("allow_untested_engine", self.allow_untested_engine),
            "actor": f"{user} in {run.dag_id}/{run.run_id}",
        }

    def _finish(self, publisher: Publisher, result: RepairResult, approval: str) -> dict[str, Any]:
        """The approval is cleared last: a retry needs it to find the repair on record, and report that."""
        if result.applied or result.undone:
            done = "undone" if result.undone else "applied"
            publisher.already_done = f"Repair {result.digest} was {done}, but the task then failed."
        payload = publisher.publish(result)
        if not self._interlock.clear(approval):
            self.log.warning(
                "The Variable %s could not be cleared: remove it where it is set. Its digest is good only once.",
                self.interlock_variable,
            )
        return payload

    @property
    def _interlock(self) -> Interlock:
        return Interlock(self.interlock_variable)
