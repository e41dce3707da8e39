"""A source, a target and a spec, as the tasks that compare two tables take them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..hooks import resolve_location
from ..model import error_subjects
from ..model.locations import Side
from .arguments import find_document, location_or_connection, require_one_location, shown_name, unless_blank
from .base import IntegrityOperator
from .templates import load_rendered, refuse_unrendered

if TYPE_CHECKING:
    from airflow.sdk import Context

COMPARISON_FIELDS = (
    *(f"{side}{part}" for side in ("source", "target") for part in ("", "_conn_id", "_table", "_query")),
    *("spec", "key"),
)


class TwoSidedOperator(IntegrityOperator):
    """A task that compares a target with its source.

    :param source: a file, glob, folder, database file, URL, `conn:ID` or `ObjectStoragePath`.
    :param source_conn_id: an Airflow connection, in place of `source`.
    :param source_table: the table in that database.
    :param source_query: or one read-only statement, or the name of a `.sql` file. The `target` arguments are alike.
    :param spec: a dict, or the path of a YAML or JSON file. Either may hold templates.
    :param key: overrides the spec's, as do `max_keys` and `max_rows_moved`.
    """

    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers: ClassVar[dict[str, str]] = {"source_query": "sql", "target_query": "sql", "spec": "json"}

    def __init__(
        self,
        *,
        source: Any = None,
        source_conn_id: str | None = None,
        source_table: str | None = None,
        source_query: str | None = None,
        target: Any = None,
        target_conn_id: str | None = None,
        target_table: str | None = None,
        target_query: str | None = None,
        spec: Any = None,
        key: str | Sequence[str] | None = None,
        max_keys: int | None = None,
        max_rows_moved: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        _require_one_side("source", source, source_conn_id, source_table, source_query)
        _require_one_side("target", target, target_conn_id, target_table, target_query)
        self.source = source
        self.source_conn_id = source_conn_id
        self.source_table = source_table
        self.source_query = source_query
        self.target = target
        self.target_conn_id = target_conn_id
        self.target_table = target_table
        self.target_query = target_query
        self.spec = spec
        self.key = key
        self.max_keys = max_keys
        self.max_rows_moved = max_rows_moved

    @property
    def subject(self) -> str:
        return shown_name(self.target_table, self.source_table, self.target, self.source)

    @property
    def error_subject(self) -> str:
        return error_subjects.of_reconcile(*self.given_sides())

    def given_sides(self) -> list[Side]:
        """Before any connection is looked up."""
        given = (
            (self.source, self.source_conn_id, self.source_table, self.source_query),
            (self.target, self.target_conn_id, self.target_table, self.target_query),
        )
        sides = [Side(location_or_connection(location, conn_id), *rest) for location, conn_id, *rest in given]
        return [side.location if isinstance(side.location, Side) else side for side in sides]

    @property
    def spec_document(self) -> Any:
        return find_document(unless_blank(self.spec), self.dag)

    def comparison(self, context: Context) -> dict[str, Any]:
        """The arguments that `reconcile` and `plan_sync` share."""
        from ..model.spec import load_spec

        source, target = map(resolve_location, self.given_sides())
        spec = load_rendered(self, self.spec_document, context, load_spec)
        for name, value in {"source_query": source.query, "target_query": target.query, "spec": spec}.items():
            refuse_unrendered(name, value, context)
        limits = {"max_keys": self.max_keys, "max_rows_moved": self.max_rows_moved}
        return {"source": source, "target": target, "spec": spec, "key": unless_blank(self.key), **limits}


def _require_one_side(side: str, location: Any, conn_id: str | None, table: str | None, query: str | None) -> None:
    require_one_location(side, location, conn_id)
    if table is not None and query is not None:
        raise ValueError(f"Give {side}_table or {side}_query, not both.")
    if isinstance(location, Side) and (table or query):
        raise ValueError(f"{side} already names its table or query.")
