"""The gate that compares a source with a target."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import Context
from jinja2 import TemplateError

from ..hooks import IntegrityHook, resolve_location
from ..model import error_subjects
from ..model.errors import InputError
from ..model.locations import Side
from ..storage.files import read_bytes
from .arguments import find_document, location_or_connection, shown_name, unless_blank
from .gate import CheckOperator
from .instances import claim_output

if TYPE_CHECKING:
    from ..model.reconcile_result import ReconcileResult
    from ..model.spec import Spec

_SIDE_FIELDS = [f"{side}{part}" for side in ("source", "target") for part in ("", "_conn_id", "_table", "_query")]
# `{%` alone is no sign of a template: SQL has it in LIKE '{%'.
_TEMPLATE = re.compile(rb"\{\{|\{%[-+]?\s*(if|for|set|with|raw|include|import|from|macro)\s")
_VARIABLE = re.compile(r"\{\{-?\s*(\w+)")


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
        from ..storage.overwrite_guard import withdraw_keys

        document = find_document(unless_blank(self.spec), self.dag)
        if (differences_out := resolve_location(unless_blank(self.differences_out))) is not None:
            claim_output(context["ti"], "differences_out", differences_out)
            # Before any connection is looked up, since that may fail. Only files can be the output.
            files = [side if _is_connection(side.location) else resolve_location(side) for side in self._given_sides()]
            withdraw_keys(differences_out, [*files, document, options["baseline"]])
        source, target = self._sides = [resolve_location(side) for side in self._given_sides()]
        spec = self._load_spec(document, context)
        for name, value in {"source_query": source.query, "target_query": target.query, "spec": spec}.items():
            _refuse_unrendered(name, value, context)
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

    def _load_spec(self, spec: Any, context: Context) -> Spec:
        """Airflow renders a dict. A file's text is rendered here."""
        from ..model.encoding import decode_document
        from ..model.spec import load_spec

        if not (isinstance(spec, Path) and spec.is_file() and _TEMPLATE.search(content := read_bytes(spec))):
            return load_spec(spec)
        try:
            rendered = self.render_template(decode_document(content) + "\n", context)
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


def _is_connection(location: Any) -> bool:
    return isinstance(location, IntegrityHook) or (isinstance(location, str) and location.startswith("conn:"))


def _refuse_unrendered(name: str, value: object, context: Context) -> None:
    """Left as it is, a filter on `{{ ds }}` could select nothing, and match."""
    # Only the names that a template could use count, since SQL has double braces too, as in '{{1,2},{3,4}}'.
    known = {*Context.__annotations__, *context, *(context["dag"].user_defined_macros or ())}
    if variable := next((found for found in _VARIABLE.findall(str(value)) if found in known), None):
        raise InputError(
            f"{name} holds {{{{ {variable} ... }}}}, which was not rendered. Write the template in the operator's own"
            " argument or in a UTF-8 spec file: Airflow does not render one that a task, a param or a Variable gives."
        )
