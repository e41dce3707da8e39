"""The spec, the conventions and the read options that a result records, as lines for a reader."""

import json
from collections.abc import Mapping
from typing import Any

from ..model.reconcile_result import ReconcileResult


def setting(value: Any) -> str:
    """A part of a spec or of conventions on one line, much as in YAML."""
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_nested(item)}" for name, item in in_use(value).items())
    if isinstance(value, list):
        return ", ".join(map(_nested, value))
    return value if isinstance(value, str) and value.strip(" ,;|") else json.dumps(value, default=str)


def in_use(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, [], {}) and name != "format"}


def leniency(result: ReconcileResult) -> list[str]:
    """Whatever in the spec narrows or softens the comparison: a match means no more than this allows."""
    spec = in_use(result.spec)
    labels = {
        "exclude": "Columns left out:",
        "allow": "Differences allowed:",
        "cutoff": "Later rows do not count:",
    }
    lines = _filters(spec) + [f"{words} {setting(spec[name])}" for name, words in labels.items() if name in spec]
    if "columns" in spec:
        lines.append(f"Only these columns: {setting(spec['columns'])}")
    for column, rule in spec.get("rules", {}).items():
        lines.append(f"Rule for {column}: {setting({name: value for name, value in rule.items() if value})}")
    for aggregate in spec.get("aggregates", []):
        if tolerances := {name: value for name, value in aggregate.items() if _tolerates(name, value)}:
            lines.append(f"Aggregate {aggregate.get('name')}: {setting(tolerances)}")
    return lines


def _filters(spec: Mapping[str, Any]) -> list[str]:
    """A side's own filter takes the place of `where`."""
    shared = spec.get("where")
    source, target = spec.get("source_where", shared), spec.get("target_where", shared)
    filters = {"rows": source} if source == target else {"source rows": source, "target rows": target}
    return [f"Only {rows} where {setting(condition)}" for rows, condition in filters.items() if condition]


def _tolerates(name: str, value: Any) -> bool:
    return name.endswith("tolerance") and any(digit in str(value) for digit in "123456789")


def _nested(value: Any) -> str:
    brackets = "{}" if isinstance(value, dict) else "[]" if isinstance(value, list) else ("", "")
    return f"{brackets[0]}{setting(value)}{brackets[1]}"
