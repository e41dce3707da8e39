"""The gate that compares a source with a target."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar

from ..hooks import resolve_location
from ..model.errors import InputError
from ..model.locations import Side
from ..model.storage import read_bytes
from .arguments import find_document, first_name, location_or_connection
from .check import CheckOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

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
        return first_name(self.target_table, self.source_table, self.target, self.source)

    def check(self, context: Context, **options: Any) -> ReconcileResult:
        from ..api.reconciling import reconcile

        source, target = self._sides = [
            _side(self.source, self.source_conn_id, self.source_table, self.source_query),
            _side(self.target, self.target_conn_id, self.target_table, self.target_query),
        ]
        return reconcile(
            source,
            target,
            self._rendered_spec(context),
            key=self.key,
            max_keys=self.max_keys,
            max_rows_moved=self.max_rows_moved,
            differences_out=resolve_location(self.differences_out),
            **options,
        )

    def _rendered_spec(self, context: Context) -> Any:
        """A spec file is a template too. Left as it is, a filter on `{{ ds }}` could select nothing, and match."""
        from jinja2 import TemplateError

        from ..model.spec import load_spec

        spec = find_document(self.spec, self.dag)
        if not (isinstance(spec, Path) and spec.is_file() and b"{{" in (content := read_bytes(spec))):
            return spec
        try:
            rendered = self.render_template(content.decode("utf-8-sig") + "\n", context)
        except (TemplateError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot render the templates in the spec {spec}: {error}.") from None
        with TemporaryDirectory(prefix="integrity-rendered-") as folder:
            copy = Path(folder, spec.name)
            copy.write_text(rendered if isinstance(rendered, str) else json.dumps(rendered), encoding="utf-8")
            return load_spec(copy)

    def lineage_inputs(self, result: ReconcileResult) -> list[Any]:
        from .lineage import reconciled_datasets

        source, target = self._sides
        return reconciled_datasets(source, target, result)


def _require_one_side(side: str, location: Any, conn_id: str | None, table: str | None, query: str | None) -> None:
    if (location is None) == (conn_id is None):
        raise ValueError(f"Give either {side} or {side}_conn_id.")
    if table is not None and query is not None:
        raise ValueError(f"Give {side}_table or {side}_query, not both.")
    if isinstance(location, Side) and (table or query):
        raise ValueError(f"{side} already names its table or query.")


def _side(location: Any, conn_id: str | None, table: str | None, query: str | None) -> Side:
    resolved = location_or_connection(location, conn_id)
    return resolved if isinstance(resolved, Side) else Side(resolved, table, query)
