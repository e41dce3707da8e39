"""Load and open the engine for a URL, an Airflow connection or a file, and the writer of a script."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from ...model.errors import InputError, IntegrityError, nearest
from ...model.passwords import without_secrets
from ..session import Session
from ..writing.writer import Writer
from .base import Engine
from .dbapi import Connect, DbApiEngine
from .declaration import Declaration, claiming, declarations, for_connection_type, for_scheme
from .generic.engine import open_generic
from .urls import Url, parse_url

ENTRY_POINT_GROUP = "airflow_provider_integrity.engines"


def open_url(session: Session, url: str, *, writable: bool = False) -> Engine:
    scheme, _, rest = url.partition("://")
    declared = for_scheme(scheme)
    if declared and declared.suffixes:
        # As SQLAlchemy writes it: three slashes before a relative path, four before an absolute one.
        return open_file(session, Path(rest.removeprefix("/")), declared, writable=writable)
    parsed = parse_url(url)
    declared = for_scheme(parsed.scheme)
    with _needing_driver(parsed.scheme, declared):
        engine = _engine_class(parsed.scheme, declared)
        if engine is None:
            known = [scheme for each in declarations() for scheme in each.schemes]
            hint = nearest(parsed.scheme, [*known, *entry_points(group=ENTRY_POINT_GROUP).names])
            raise InputError(f"No engine opens {parsed.scheme} URLs. {hint} Or use an Airflow connection.")
        with _hiding_password(parsed):
            return engine.open(session, engine.connector(parsed), parsed.label, writable=writable)


def open_connection(
    session: Session, engine_name: str, connect: Connect, label: str, *, writable: bool = False
) -> Engine:
    """An engine on the connection that `connect` opens. A type that no engine knows takes the generic path."""
    declared = for_connection_type(engine_name)
    with _needing_driver(engine_name, declared):
        if engine := _engine_class(engine_name, declared):
            return engine.open(session, connect, label, writable=writable)
        return open_generic(session, engine_name, connect, label, writable=writable)


def connect_by_hook(engine_name: str, hook: Any) -> Any:
    """A new connection, of the kind that `open_connection` needs for that engine."""
    return (_engine_class(engine_name, for_connection_type(engine_name)) or DbApiEngine).connect_by_hook(hook)


def open_file(session: Session, path: Path, declared: Declaration | None = None, *, writable: bool = False) -> Engine:
    """By default, with the engine that claims the file's suffix."""
    if declared is None:
        claims = claiming(path.name)
        declared = next((each for each in claims[1:] if _starts_with(path, each.magic)), claims[0])
    engine: type[Engine] = resolve_name(declared.engine)
    return engine.open_file(session, path, writable=writable)


def script_writer(dialect: str | None, audited: str, *, for_sync: bool = False) -> Writer:
    """What prints a script in a dialect, for tables that were read in the `audited` one, which is also the default."""
    named = ((each.name, each.writer or (for_sync and each.sync_writer)) for each in declarations())
    writers = {engine: writer for engine, writer in named if writer}
    wanted = (audited if audited in writers else "duckdb") if dialect is None else dialect.strip().lower()
    wanted = declared.name if (declared := for_connection_type(wanted)) else wanted
    if wanted not in writers:
        raise InputError(f"A script cannot be printed in the dialect {dialect!r}. {nearest(str(dialect), writers)}")
    writer: type[Writer] = resolve_name(writers[wanted])
    return writer(audited)


def _engine_class(engine_name: str, declared: Declaration | None) -> type[DbApiEngine] | None:
    if declared and issubclass(built_in := resolve_name(declared.engine), DbApiEngine):
        return cast(type[DbApiEngine], built_in)
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=engine_name):
        loaded = entry.load()
        if not (isinstance(loaded, type) and issubclass(loaded, DbApiEngine)):
            raise InputError(f"The entry point {entry.value} for {engine_name} is not a subclass of DbApiEngine.")
        return loaded
    return None


def _starts_with(path: Path, magic: bytes) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


@contextmanager
def _needing_driver(engine_name: str, declared: Declaration | None) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        extra = declared and declared.extra
        remedy = f" Run: pip install 'airflow-provider-integrity[{extra}]'" if extra else ""
        raise InputError(f"The driver for {engine_name} is not installed ({error}).{remedy}") from None


@contextmanager
def _hiding_password(url: Url) -> Iterator[None]:
    """A driver that cannot connect may quote its arguments."""
    try:
        yield
    except IntegrityError as error:
        # Blanking a password that is also a word of the URL would give it away.
        password = url.password or ""
        known = [] if password in f"{url.user} {url.label}" else [(f"{url.user}:", password)]
        message, detail = (without_secrets(text, known, bare="anywhere") for text in (error.message, error.detail))
        raise type(error)(message, detail=detail) from None
