"""What a run checks, in words for the report of an error. They hold no login, no URL's settings and no SQL."""

import os
import re
from collections.abc import Mapping

from .listing import listed
from .locations import Side, StoredFiles
from .passwords import blanked, without_login

_URL_SETTINGS = re.compile(r"(:/.*?)\?\w+=.*", re.DOTALL)
_MOST_NAMES = 6


def of_reconcile(source: Side, target: Side) -> str:
    return f"{_side(source)} against {_side(target)}"


def of_dimensions(conventions: object, database: object) -> str:
    """`conventions` is a file, or the document."""
    dimensions = conventions.get("dimensions") if isinstance(conventions, Mapping) else None
    dimensions = getattr(conventions, "dimensions", dimensions)
    if isinstance(dimensions, Mapping):
        what = listed(list(map(str, dimensions)), _MOST_NAMES)
    else:
        what = f"the dimensions of {place(conventions)}"
    return what if database is None else f"{what} in {place(database)}"


def place(location: object) -> str:
    if conn_id := getattr(location, "conn_id", None) if hasattr(type(location), "open_engine") else None:
        return f"conn:{conn_id}"
    if isinstance(location, StoredFiles):
        location = location.url
    if not isinstance(location, str | os.PathLike) and not hasattr(type(location), "fs"):  # as an ObjectStoragePath has
        return f"a {type(location).__name__}"
    return _URL_SETTINGS.sub(r"\1", without_login(blanked(str(location))))


def _side(side: Side) -> str:
    if isinstance(side.location, Side):
        return _side(side.location)
    within = f"{side.table} in " if side.table else "a query on " if side.query else ""
    return within + place(side.location)
