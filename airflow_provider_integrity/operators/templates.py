"""Templates that Airflow does not render. Left as it is, a filter on `{{ ds }}` could select nothing, and match."""

from __future__ import annotations

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from jinja2 import TemplateError

from ..model.errors import InputError
from ..storage.files import read_bytes

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator

    from ..model.spec import Spec

# `{%` alone is no sign of a template: SQL has it in LIKE '{%'.
_TEMPLATE = re.compile(rb"\{\{|\{%[-+]?\s*(if|for|set|with|raw|include|import|from|macro)\s")
_VARIABLE = re.compile(r"\{\{-?\s*(\w+)")


def load_rendered_spec(operator: BaseOperator, spec: Any, context: Context) -> Spec:
    """Airflow renders a dict. A file's text is rendered here."""
    from ..model.spec import load_spec

    if not (isinstance(spec, Path) and spec.is_file() and _TEMPLATE.search(content := read_bytes(spec))):
        return load_spec(spec)
    try:
        rendered = operator.render_template(content.decode("utf-8-sig") + "\n", context)
    except (TemplateError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot render the templates in the spec {spec}: {error}.") from None
    with TemporaryDirectory(prefix="integrity-rendered-") as folder:
        copy = Path(folder, spec.name)
        copy.write_text(rendered if isinstance(rendered, str) else json.dumps(rendered), encoding="utf-8")
        return load_spec(copy)


def refuse_unrendered(name: str, value: object, context: Context) -> None:
    """Only the names that a template could use count, since SQL has double braces too, as in '{{1,2},{3,4}}'."""
    known = {*Context.__annotations__, *context, *(context["dag"].user_defined_macros or ())}
    if variable := next((found for found in _VARIABLE.findall(str(value)) if found in known), None):
        raise InputError(
            f"{name} holds {{{{ {variable} ... }}}}, which was not rendered. Write the template in the operator's own"
            " argument or in a UTF-8 spec file: Airflow does not render one that a task, a param or a Variable gives."
        )
