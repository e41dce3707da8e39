"""Database URLs, read so that no part of a password can end up anywhere else."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from ...model.errors import InputError

_ADDRESS = re.compile(r"(?P<host>\[[^\]]*\]|[^:\[\]]*)(?::(?P<port>\d{1,5}))?")
_ENDS_IN_AN_OPTION = re.compile(r"[?&]\w+=[^&]*$")
_SWITCHES = {"true": True, "false": False}


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str
    port: int | None
    path: tuple[str, ...]
    user: str | None
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)

    @property
    def label(self) -> str:
        """Where the data is, without credentials or options."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}{f':{self.port}' if self.port else ''}/{'/'.join(self.path)}".rstrip("/")

    def arguments(self, *path_names: str, **defaults: object) -> dict[str, object]:
        """A driver's keyword arguments: the defaults, then the URL's parts, then its options."""
        if len(self.path) > len(path_names):
            raise InputError(f"{self.label} has too many parts. After the host, write /{'/'.join(path_names)}.")
        given = {"host": self.host, "port": self.port, "user": self.user, "password": self.password}
        given |= dict(zip(path_names, self.path, strict=False))
        options = {name: _typed(name, value) for name, value in self.options.items()}
        return {**defaults, **{name: value for name, value in given.items() if value}, **options}


def parse_url(text: str) -> Url:
    """People paste passwords unescaped, so the credentials run to the last `@`, whatever they hold."""
    scheme, _, rest = text.strip().partition("://")
    scheme = scheme.lower().partition("+")[0]
    rest, *settings = rest.split(";") if scheme == "sc" else [rest]  # Spark Connect's options follow semicolons
    credentials, _, rest = rest.rpartition("@")
    location, _, options = rest.partition("?")
    address, _, path = location.partition("/")
    parts = _ADDRESS.fullmatch(address)
    # Neither message quotes the URL: we cannot tell which part of it is the password.
    if _ENDS_IN_AN_OPTION.search(credentials):
        raise InputError(f"The {scheme} URL can be read in two ways. In a password or an option, write @ as %40.")
    if not parts or int(parts["port"] or 0) > 65535:
        raise InputError(f"The {scheme} URL is not valid. Write {scheme}://USER@HOST:PORT/DATABASE.")
    user, _, password = credentials.partition(":")
    named = {name: unquote(value) for name, _, value in (setting.partition("=") for setting in settings) if value}
    return Url(
        scheme=scheme,
        host=unquote(parts["host"].strip("[]")),
        port=int(parts["port"]) if parts["port"] else None,
        path=tuple(unquote(part) for part in path.split("/") if part),
        user=unquote(user) or None,
        password=unquote(password) or named.get("token"),
        options=dict(parse_qsl(options)) | named,
    )


def _typed(name: str, value: str) -> object:
    if value.isdecimal() and name.endswith(("timeout", "port", "attempts", "attempts_count")):
        return int(value)
    return value if "pass" in name else _SWITCHES.get(value.lower(), value)
