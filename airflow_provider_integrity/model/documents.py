"""Load a spec, conventions or decisions from YAML, JSON or a dict."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PrivateAttr, ValidationError

from . import yaml_parser
from .coercion import Coercer, FieldPath, folded, is_null, path_text, shown
from .errors import InputError, nearest
from .yaml_parser import DocumentError, Limits

FORMAT = 1

Names = Annotated[
    list[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]


class FieldError(ValueError):
    """Raised by a section's validator to point at one of its fields."""

    def __init__(self, problem: str, *field_path: str | int) -> None:
        super().__init__(problem)
        self.field_path = field_path


@dataclass(frozen=True)
class _Origin:
    """Where a document came from. That is no part of what it says, so all origins are equal."""

    label: str = field(default="the document", compare=False)
    lines: Mapping[FieldPath, int] = field(default_factory=dict, compare=False)
    is_blank: bool = field(default=False, compare=False)

    def place(self, line: int | None) -> str:
        return f"{self.label}, line {line}" if line else self.label

    def line(self, field_path: FieldPath) -> int | None:
        known = (self.lines.get(field_path[:length]) for length in range(len(field_path), -1, -1))
        return next(filter(None, known), None)


class Section(BaseModel):
    """A part of a document that users write. Unknown fields are errors."""

    model_config = ConfigDict(extra="forbid", defer_build=True)
    limits: ClassVar[Limits] = Limits()
    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    def place(self, *field_path: str | int) -> str:
        """Where a part of a loaded document stands, for a message: `the spec orders.yml, line 7`."""
        return self._origin.place(self._origin.line(field_path))

    def blank_warning(self) -> str | None:
        """A file with nothing in it, not even `{}`, may have been cut off or rendered from a template that failed."""
        if not self._origin.is_blank:
            return None
        return (
            f"There is nothing in {self._origin.label}, so the defaults were used. If that is meant, write {{}} in it."
        )


Document = TypeVar("Document", bound=Section)
DocumentSource = str | os.PathLike[str] | Mapping[str, Any]


def load_document(source: DocumentSource | Document, model: type[Document], what: str) -> Document:
    if isinstance(source, model):
        return source
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError(f"The {what} must be a file's path or a dict, not {type(source).__name__}.")
    coercer = Coercer()
    origin = _Origin(f"the {what}" if isinstance(source, Mapping) else f"the {what} {os.fspath(source)}", coercer.lines)
    try:
        limits = model.limits
        content = source if isinstance(source, Mapping) else yaml_parser.parse(_read(source, what, limits), limits)
        _check_limits(content, limits)
        origin = replace(origin, is_blank=is_null(content))
        if origin.is_blank and any(described.is_required() for described in model.model_fields.values()):
            raise DocumentError("the file is empty, or holds only comments. Restore it, or give the right path")
        document = model.model_validate(coercer.coerce(_format_checked(content), model))
    except DocumentError as error:
        raise _refusal(origin.place(error.line), str(error)) from None
    except ValidationError as error:
        at, problem = _first_problem(error)
        raise _refusal(origin.place(origin.line(at)), f"{path_text(at)}: {problem}" if at else problem) from None
    document._origin = origin
    return document


def expanded(location: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(location))  # noqa: PTH111 (pathlib raises on a name such as ~draft.yml)


def _read(location: str | os.PathLike[str], what: str, limits: Limits) -> bytes:
    path = expanded(location)
    try:
        with path.open("rb") as file:
            return file.read(limits.size + 1)
    except FileNotFoundError:
        others = sorted(other.name for other in path.parent.glob("*") if other.suffix in (".yml", ".yaml", ".json"))
        hint = nearest(path.name, others) if others else ""
        raise InputError(f"The {what} file {path} does not exist. {hint}".strip()) from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the {what} {path}: {getattr(error, 'strerror', error)}.") from None


def _check_limits(content: Any, limits: Limits) -> None:
    """Measure the content as it unfolds: aliases, or a dict that holds itself, can make a small one huge."""
    pending, values, characters = [(content, 1)], 1, 0
    while pending:
        value, depth = pending.pop()
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, Mapping | list | tuple):
            children = [*value, *value.values()] if isinstance(value, Mapping) else value
            values += len(children)
            pending.extend((child, depth + 1) for child in children[: limits.values])
        if depth > yaml_parser.MAX_DEPTH:
            raise DocumentError(yaml_parser.TOO_DEEP)
        if values > limits.values:
            raise DocumentError(limits.too_many)
        if characters > limits.size:
            raise DocumentError(limits.too_large)


def _format_checked(content: Any) -> Any:
    """Drop an editor's `$schema`, and check `format` first: a newer format's fields would all look misspelt."""
    if not isinstance(content, Mapping):
        return content
    formats = [key for key in content if folded(key) == "format" and not is_null(content[key])]
    for key in formats:
        number = str(content[key]).strip().removesuffix(".0")
        if number != str(FORMAT):
            newer = number.replace(".", "", 1).isdecimal() and float(number) > FORMAT
            problem = (
                f"format {number} is newer than this release reads ({FORMAT}). Upgrade airflow-provider-integrity"
                if newer
                else f"format must be {FORMAT}, not {shown(content[key])}"
            )
            raise DocumentError(problem, getattr(key, "line", None))
    return {key: FORMAT if key in formats else value for key, value in content.items() if key != "$schema"}


def _first_problem(error: ValidationError) -> tuple[FieldPath, str]:
    first = error.errors(include_url=False)[0]
    field_path, cause = first["loc"], first.get("ctx", {}).get("error")
    if first["type"] == "missing":
        return field_path[:-1], f"the field {field_path[-1]!r} is missing"
    if cause is not None:
        return (*field_path, *getattr(cause, "field_path", ())), str(cause)
    return field_path, f"{first['msg'].removeprefix('Input ')}, not {shown(first['input'])}"


def _refusal(place: str, problem: str) -> InputError:
    if len(problem) > 500:
        problem = f"{problem[:250]} ... {problem[-200:]}"
    return InputError(f"In {place}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")
