"""The gate that compares a source with a target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import Context

from ..hooks import IntegrityHook, resolve_location
from ..model import error_subjects
from ..model.locations import Side
from .arguments import find_document, location_or_connection, require_one_location, shown_name, unless_blank
from .gate import CheckOperator
from .instances import claim_output
from .templates import load_rendered, refuse_unrendered

if TYPE_CHECKING:
    from ..model.reconcile_result import ReconcileResult

_SIDE_FIELDS = [f"{side}{part}" for side in ("source", "target") for part in ("", "_conn_id", "_table", "_query")]


class ReconcileOperator(CheckOperator):
    """Prove that the target holds what the source holds.

    :param source: a file, glob, folder, database file, URL, `conn:ID` or `ObjectStoragePath`.
    :param source_conn_id: an Airflow connection, in place of `source`.
    :param source_table: the table in that database.
    :param source_query: or one read-only statement, or the name of a `.sql` file. The `target` arguments are alike.
    :param spec: a dict, or the path of a YAML or JSON file. Either may hold templates.
    :param key: overrides the spec's, as do `max_keys` and `max_rows_moved`.
    :param differences_out: a `.parquet` or `.csv` file for all the differing keys.
    """

    template_fields: Sequence[str] = (*_SIDE_FIELDS, "spec", "key", "differences_out", *CheckOperator.template_fields)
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
        differences_out: Any = None,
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
        self.differences_out = differences_out
        self._sides: list[Side] = []

    @property
    def subject(self) -> str:
        return shown_name(self.target_table, self.source_table, self.target, self.source)

    @property
    def error_subject(self) -> str:
        return error_subjects.of_reconcile(*self._given_sides())

    def _given_sides(self) -> list[Side]:
        """Before any connection is looked up."""
        given = (
            (self.source, self.source_conn_id, self.source_table, self.source_query),
            (self.target, self.target_conn_id, self.target_table, self.target_query),
        )
        sides = [Side(location_or_connection(location, conn_id), *rest) for location, conn_id, *rest in given]
        return [side.location if isinstance(side.location, Side) else side for side in sides]

    def check(self, context: Context, **options: Any) -> ReconcileResult:
        from ..api.reconcile import reconcile
        from ..model.spec import load_spec
        from ..storage.overwrite_guard import withdraw_keys

        document = find_document(unless_blank(self.spec), self.dag)
        if (differences_out := resolve_location(unless_blank(self.differences_out))) is not None:
            claim_output(context["ti"], "differences_out", differences_out)
            # Before any connection is looked up, since that may fail. Only files can be the output.
            files = [side if _is_connection(side.location) else resolve_location(side) for side in self._given_sides()]
            withdraw_keys(differences_out, [*files, document, options["baseline"]])
        source, target = self._sides = [resolve_location(side) for side in self._given_sides()]
        spec = load_rendered(self, document, context, load_spec)
        for name, value in {"source_query": source.query, "target_query": target.query, "spec": spec}.items():
            refuse_unrendered(name, value, context)
        return reconcile(
            source,
            target,
            spec,
            key=unless_blank(self.key),
            max_keys=self.max_keys,
            max_rows_moved=self.max_rows_moved,
            differences_out=differences_out,
            **options,
        )

    def lineage_inputs(self, result: ReconcileResult) -> list[Any]:
        from .lineage import reconciled_datasets

        source, target = self._sides
        return reconciled_datasets(source, target, result)


def _require_one_side(side: str, location: Any, conn_id: str | None, table: str | None, query: str | None) -> None:
    require_one_location(side, location, conn_id)
    if table is not None and query is not None:
        raise ValueError(f"Give {side}_table or {side}_query, not both.")
    if isinstance(location, Side) and (table or query):
        raise ValueError(f"{side} already names its table or query.")


def _is_connection(location: Any) -> bool:
    return isinstance(location, IntegrityHook) or (isinstance(location, str) and location.startswith("conn:"))
