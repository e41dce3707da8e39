"""Find the engine for a URL or an Airflow connection type."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from ...model.errors import InputError, IntegrityError, nearest
from .base import Engine
from .dbapi import Connect, DbApiEngine
from .urls import Url, parse_url

if TYPE_CHECKING:
    from ..session import Session

ENTRY_POINT_GROUP = "airflow_provider_integrity.engines"
# Each is a module here, and an extra of this package.
_BUILT_IN = {
    "postgres": "PostgresEngine",
    "mysql": "MySqlEngine",
    "trino": "TrinoEngine",
    "snowflake": "SnowflakeEngine",
}
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}


def open_url(session: "Session", url: str, *, writable: bool = False) -> Engine:
    scheme, _, rest = url.partition("://")
    if scheme.lower() == "sqlite":
        from .sqlite import open_sqlite

        # As SQLAlchemy writes it: three slashes before a relative path, four before an absolute one.
        return open_sqlite(session, Path(rest.removeprefix("/")), writable=writable)
    parsed = parse_url(url)
    with _needing_driver(parsed.scheme):
        engine = _engine_class(parsed.scheme)
        if engine is None:
            known = [*_BUILT_IN, *_ALIASES, "sqlite", *entry_points(group=ENTRY_POINT_GROUP).names]
            hint = nearest(parsed.scheme, known)
            raise InputError(f"No engine opens {parsed.scheme} URLs. {hint} Or use an Airflow connection.")
        with _hiding_password(parsed):
            return engine(session, engine.connector(parsed), parsed.label, writable=writable)


def open_connection(
    session: "Session", engine_name: str, connect: Connect, label: str, *, writable: bool = False
) -> Engine:
    """An engine on the connection that `connect` opens. A type that no engine knows takes the generic path."""
    with _needing_driver(engine_name):
        if engine := _engine_class(engine_name):
            return engine(session, connect, label, writable=writable)
        if engine_name == "sqlite":
            from .sqlite import reopen_sqlite

            return reopen_sqlite(session, connect, label, writable=writable)
        from .generic import open_generic

        return open_generic(session, engine_name, connect, label, writable=writable)


def _engine_class(engine_name: str) -> type[DbApiEngine] | None:
    module = _ALIASES.get(engine_name, engine_name)
    if module in _BUILT_IN:
        built_in: type[DbApiEngine] = getattr(import_module(f".{module}", __package__), _BUILT_IN[module])
        return built_in
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=engine_name):
        loaded = entry.load()
        if not (isinstance(loaded, type) and issubclass(loaded, DbApiEngine)):
            raise InputError(f"The entry point {entry.value} for {engine_name} is not a subclass of DbApiEngine.")
        return loaded
    return None


@contextmanager
def _needing_driver(engine_name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        extra = _ALIASES.get(engine_name, engine_name)
        remedy = f" Run: pip install 'airflow-provider-integrity[{extra}]'" if extra in _BUILT_IN else ""
        raise InputError(f"The driver for {engine_name} is not installed ({error}).{remedy}") from None


@contextmanager
def _hiding_password(url: Url) -> Iterator[None]:
    """A driver that cannot connect may quote its arguments."""
    try:
        yield
    except IntegrityError as error:
        message, detail = error.message, error.detail
        # Blanking a password that is also a word of the URL would give it away.
        if url.password and url.password not in f"{url.user} {url.label}" and len(url.password) > 3:
            for spelling in (url.password, quote(url.password, safe=""), repr(url.password)[1:-1]):
                message, detail = message.replace(spelling, "***"), detail.replace(spelling, "***")
        raise type(error)(message, detail=detail) from None
