"""Operators' arguments as people give them. After templating, a flag or a list may have become text."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from airflow.sdk import DAG, ObjectStoragePath
from airflow.sdk.log import mask_secret

from ..model.errors import InputError, nearest
from ..model.locations import Side
from ..model.passwords import blanked, passwords_in, without_login

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "none": False, "": False}
_NAMED = (str, os.PathLike, ObjectStoragePath)


def as_flag(name: str, value: object) -> bool:
    """The text `False` is false, which `bool` would not say."""
    try:
        return _FLAGS[str(value).strip().lower()]
    except KeyError:
        raise InputError(f"{name} must be true or false, not {value!r}.") from None


def unless_blank(value: Any) -> Any:
    """None for a template that rendered to nothing, or to `None`."""
    return None if isinstance(value, str) and value.strip() in ("", "None") else value


def as_text(value: object) -> str | None:
    text: str | None = unless_blank(str(value).strip())
    return text


def as_names(value: str | Iterable[str] | None) -> list[str]:
    """A list, or one text with commas."""
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    return [name for item in items if (name := as_text(item))]


def as_callbacks(name: str, given: Any) -> list[Callable[[Any], object]]:
    callbacks = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if not all(map(callable, callbacks)):
        raise ValueError(f"{name} takes a callable or a notifier, or a list of them.")
    return callbacks


def one_of(name: str, value: Any, choices: Iterable[str]) -> Any:
    if value not in choices:
        raise ValueError(f"{name} cannot be {value!r}. {nearest(str(value), choices)}")
    return value


def true_or_false(name: str, value: object) -> bool:
    """For an argument that is no template, where None or the text `False` must not pass for an answer."""
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return value


def shown_name(*locations: object) -> str:
    """The first of them that has a name to show."""
    named = (location.table or location.location if isinstance(location, Side) else location for location in locations)
    return without_login(blanked(next((str(name) for name in named if isinstance(name, _NAMED)), "")))


def require_one_location(side: str, location: Any, conn_id: str | None) -> None:
    if (location is None) == (conn_id is None):
        raise ValueError(f"Give either {side} or {side}_conn_id.")


def location_or_connection(location: Any, conn_id: str | None) -> Any:
    return location if conn_id is None else f"conn:{conn_id}"


def find_document(document: Any, dag: DAG) -> Any:
    """A relative path is looked for beside the DAG file, on its `template_searchpath`, then in the working folder."""
    if not isinstance(document, str | os.PathLike):
        return document
    folders: list[str | Path] = [dag.folder, *(dag.template_searchpath or ()), Path.cwd()]
    candidates = [Path(folder, os.path.expanduser(document)) for folder in folders]  # noqa: PTH111
    return next((path for path in candidates if path.exists()), candidates[0])


def mask_passwords(value: object) -> None:
    """Have Airflow hide a URL's password in logs and rendered fields."""
    if isinstance(value, str | Path) and ":/" in str(value):
        for lead, password in passwords_in(str(value)):
            # Airflow will not mask a short or common word, but does mask it together with what precedes it.
            for secret in {lead + password, password, unquote(password)}:
                mask_secret(secret)
