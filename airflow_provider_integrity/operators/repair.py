"""The task that plans, applies or undoes a repair of Type 2 history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..hooks import resolve_location
from ..model import error_subjects
from .arguments import as_flag, as_names, find_document, location_or_connection, shown_name, unless_blank
from .plan import PlanOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..api.records import OnRecord
    from ..model.repair_result import RepairResult


class RepairPlanOperator(PlanOperator):
    """Plan a repair, and apply or undo it once that is approved. `PlanOperator` has the arguments for that.

    :param conventions: a dict, or the path of a conventions file.
    :param conn_id: the Airflow connection that holds the tables. Planning needs only SELECT.
    :param database: or a database file or URL.
    :param only: checks, dimensions or finding ids to narrow the plan to; `exclude` leaves some out.
    :param close_gaps: also lengthen versions and reopen members, which is a guess.
    :param decisions: a dict, or the path of an edited decisions file, whose choices the plan takes too.
    :param decisions_out: a file, local or on an object store, for the findings that are left and their choices.
    """

    template_fields: Sequence[str] = (
        *("conventions", "conn_id", "database", "only", "exclude", "close_gaps", "decisions", "decisions_out"),
        *PlanOperator.template_fields,
    )
    template_fields_renderers: ClassVar[dict[str, str]] = {"conventions": "json"}
    kind = "repair"

    def __init__(
        self,
        *,
        conventions: Any,
        conn_id: str | None = None,
        database: Any = None,
        only: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        close_gaps: bool | str = False,
        decisions: Any = None,
        decisions_out: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if (conn_id is None) == (database is None):
            raise ValueError("Give either conn_id or database.")
        self.conventions = conventions
        self.conn_id = conn_id
        self.database = database
        self.only = only
        self.exclude = exclude
        self.close_gaps = close_gaps
        self.decisions = decisions
        self.decisions_out = decisions_out

    @property
    def subject(self) -> str:
        return shown_name(self.conventions, self.conn_id, self.database)

    @property
    def error_subject(self) -> str:
        return error_subjects.of_dimensions(self.conventions, f"conn:{self.conn_id}" if self.conn_id else self.database)

    def plan_change(self, context: Context, **options: Any) -> RepairResult:
        from ..api.repair import plan_repair

        return plan_repair(**self._tables(), **self._scope(), **options)

    def apply_change(self, context: Context, **options: Any) -> RepairResult:
        from ..api.repair import apply_repair

        return apply_repair(**self._tables(), **self._scope(), **options)

    def undo_change(self, digest: str, **options: Any) -> RepairResult:
        from ..api.repair import undo_repair

        return undo_repair(digest, **self._tables(), **options)

    def read_records(self, **options: Any) -> OnRecord:
        from ..api.records import repair_records

        return repair_records(**self._tables(), **options)

    def _tables(self) -> dict[str, Any]:
        return {
            "conventions": find_document(self.conventions, self.dag),
            "database": resolve_location(location_or_connection(self.database, self.conn_id)),
        }

    def _scope(self) -> dict[str, Any]:
        return {
            "only": as_names(self.only),
            "exclude": as_names(self.exclude),
            "close_gaps": as_flag("close_gaps", self.close_gaps),
            "decisions": find_document(unless_blank(self.decisions), self.dag),
            "decisions_out": resolve_location(unless_blank(self.decisions_out)),
        }
