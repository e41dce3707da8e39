"""Templates in a spec's file, which Airflow does not render, and those that were left unrendered."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from airflow.sdk import BaseOperator, Context
from jinja2 import TemplateError

from ..model.errors import InputError
from ..storage.files import read_bytes

T = TypeVar("T")
# `{%` alone is no sign of a template: SQL has it in LIKE '{%'.
_TEMPLATE = re.compile(rb"\{\{|\{%[-+]?\s*(if|for|set|with|raw|include|import|from|macro)\s")
_VARIABLE = re.compile(r"\{\{-?\s*(\w+)")


def load_rendered(operator: BaseOperator, spec: Any, context: Context, load: Callable[[Any], T]) -> T:
    """Airflow renders a dict. A file's text is rendered here."""
    from ..model.encoding import decode_document

    if not (isinstance(spec, Path) and spec.is_file() and _TEMPLATE.search(content := read_bytes(spec))):
        return load(spec)
    try:
        rendered = operator.render_template(decode_document(content) + "\n", context)
    except (TemplateError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot render the templates in the spec {spec}: {error}.") from None
    with TemporaryDirectory(prefix="integrity-rendered-") as folder:
        copy = Path(folder, spec.name)
        copy.write_text(rendered if isinstance(rendered, str) else json.dumps(rendered), encoding="utf-8")
        return load(copy)


def refuse_unrendered(name: str, value: object, context: Context) -> None:
    """Left as it is, a filter on `{{ ds }}` could select nothing, and match."""
    # Only the names that a template could use count, since SQL has double braces too, as in '{{1,2},{3,4}}'.
    known = {*Context.__annotations__, *context, *(context["dag"].user_defined_macros or ())}
    if variable := next((found for found in _VARIABLE.findall(str(value)) if found in known), None):
        raise InputError(
            f"{name} holds {{{{ {variable} ... }}}}, which was not rendered. Write the template in the operator's own"
            " argument or in a UTF-8 spec file: Airflow does not render one that a task, a param or a Variable gives."
        )
