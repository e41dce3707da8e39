"""Turn a location into an engine or a relation."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ..model.errors import InputError
from ..model.locations import Side, StoredFiles
from ..model.read_options import ReadOptions
from ..probe.engines.base import Engine
from ..probe.engines.dbapi import location_being_opened, told_to_stream
from ..probe.engines.declaration import claiming
from ..probe.engines.registry import open_file, open_url
from ..probe.relation import Relation
from ..probe.session import Session
from ..storage.files import label
from .lakes.catalog import at_version

_READ_ANEW = ("pandas", "polars", "geopandas", "deltalake", "pyiceberg")


def is_database(location: Any) -> bool:
    """Whether the location holds named tables, as opposed to being one."""
    if isinstance(location, str | os.PathLike):
        text = os.fspath(location)
        is_url = "://" in text and not text.startswith("file://")
        return is_url or text.startswith("conn:") or bool(claiming(text))
    return hasattr(type(location), "open_engine")


def open_database(session: Session, location: Any, *, writable: bool = False, stream: bool = False) -> Engine:
    """A new engine. To read, it takes a connection that an earlier check left for an equal location, if any."""
    if not is_database(location):
        raise InputError(
            f"{_label(location)} is not a database. Give a .duckdb or .sqlite file, a URL or a connection."
        )
    token, streaming = location_being_opened.set(location), told_to_stream.set(stream)
    try:
        if not isinstance(location, str | os.PathLike):
            return cast(Engine, location.open_engine(session, writable=writable))
        text = os.fspath(location).removeprefix("file://")
        if text.startswith("conn:"):
            conn_id = text.removeprefix("conn:")
            raise InputError(f"From Python, give the Airflow connection as IntegrityHook({conn_id!r}).")
        if "://" in text:
            return open_url(session, text, writable=writable)
        return open_file(session, Path(text).expanduser(), writable=writable)
    finally:
        location_being_opened.reset(token)
        told_to_stream.reset(streaming)


def open_side(session: Session, side: Any, read: ReadOptions | None = None) -> Relation:
    """The relation that a `Side`, or a bare location, stands for. It has an engine of its own."""
    side = side if isinstance(side, Side) else Side(side)
    location, read = side.location, read or ReadOptions()
    if side.table is not None and side.query is not None:
        raise InputError(f"Give a table or a query for {_label(location)}, not both.")
    if is_database(location):
        engine = at_version(open_database(session, location, stream=read.stream), read)
        if side.query is not None:
            return engine.query(side.query)
        if side.table is None:
            raise InputError(f"Name a table or give a query for {engine.label}. {_contents(engine)}")
        table = engine.table(side.table)
        return replace(table, label=f"{table.label} in {engine.label}")
    if side.table is not None or side.query is not None:
        raise InputError(
            f"{_label(location)} is not a database, so it takes no table or query. To filter it, use where."
        )
    if isinstance(location, str | os.PathLike | StoredFiles):
        from .files import open_files

        return open_files(session, location, read)
    from .frames import open_frame

    return open_frame(session, location, read)


def rereadable(side: Side) -> Side:
    """The side, fit to be opened more than once. A stream that was used up would pass for a table with no rows."""
    location = side.location
    if isinstance(location, str | os.PathLike):
        if not is_database(location) and Path(os.fspath(location).removeprefix("file://")).expanduser().is_fifo():
            raise InputError(f"recheck reads each side again, but {_label(location)} is a pipe. Save it to a file.")
    elif hasattr(type(location), "__arrow_c_stream__") and not type(location).__module__.startswith(_READ_ANEW):
        from .frames import in_memory

        return replace(side, location=in_memory(location))
    return side


def _contents(engine: Engine) -> str:
    names = [".".join(parts[-2:]) for parts in engine.tables()]
    return f"It has: {', '.join(names[:12])}{', ...' * (len(names) > 12)}." if names else "It has no tables."


def _label(location: Any) -> str:
    return label(location) if isinstance(location, str | os.PathLike | StoredFiles) else type(location).__name__
