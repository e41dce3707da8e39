"""Load a spec or conventions document from YAML, JSON or a dict."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from .errors import InputError

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    """A part of a document that users write. Unknown fields are errors."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


Document = TypeVar("Document", bound=Section)
DocumentSource = str | os.PathLike[str] | Mapping[str, Any]


def load_document(source: DocumentSource | Document, model: type[Document], what: str) -> Document:
    if isinstance(source, model):
        return source
    try:
        content = source if isinstance(source, Mapping) else yaml.safe_load(Path(str(source)).read_text())
        return model.model_validate(content or {})
    except (OSError, yaml.YAMLError, ValidationError) as error:
        raise InputError(f"Cannot read the {what}: {error}") from None
