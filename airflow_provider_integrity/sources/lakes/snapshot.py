"""What the readers of Delta and Iceberg have in common: one version of a table, and the ways that reading it fails."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from ...model.errors import InputError, IntegrityError, RefusedError, TransientError
from ...model.passwords import without_secrets
from .pruning import Bounds

EPOCH = datetime(1970, 1, 1)
_SECRET_OPTION = re.compile(r"(?i)key|secret|token|password|credential|authorization")
_GONE = re.compile(r"(?is)(object|file|path)\b.*not found|404 not found|no such file|NoSuchKey")
_DENIED = re.compile(r"(?i)forbidden|unauthori[sz]ed|access ?denied|permission denied|credentials")
_OUTAGE = re.compile(r"(?i)error (sending|performing)|timed? ?out|could not connect|connection (reset|refused|abort)")


@dataclass(frozen=True)
class Snapshot:
    """One version of a table, which can be scanned as often as need be."""

    label: str
    reading: dict[str, Any]
    schema: Any
    """In Arrow's types."""
    scan: Callable[[Sequence[str], Bounds | None], Iterable[Any]]
    """Batches of these columns. They hold at least the rows within the bounds."""
    whole_files: Callable[[Sequence[str], Bounds | None], "WholeFiles | None"]
    """The same rows as files on this machine, if the log says that they are those files' rows, as they are stored."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The columns that would not arrive exactly, and their types."""
    secrets: Collection[str] = ()


WholeFiles = dict[str, dict[str, str | None]]
"""For each Parquet file's path, the values of the columns that only the log holds."""


def unsupported(label: str, what: str) -> RefusedError:
    return RefusedError(f"{label} has {what}, which cannot be read exactly here. Read it through Trino or Spark.")


def before_history(label: str, as_of: datetime, earliest: int | None) -> InputError:
    start = f" The earliest that it keeps is of {iso_time(earliest)}." if earliest is not None else ""
    return InputError(f"{label} has no version as of {as_of.isoformat()}Z.{start}")


def milliseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(milliseconds=1)


def iso_time(milliseconds: int) -> str:
    return (EPOCH + timedelta(milliseconds=milliseconds)).isoformat(timespec="milliseconds") + "Z"


def secrets_in(options: Mapping[str, Any] | None) -> list[str]:
    return [str(value) for name, value in (options or {}).items() if value and _SECRET_OPTION.search(name)]


@contextmanager
def needing_extra(extra: str, label: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"To read {label}, {error.name} is needed. Run: pip install 'airflow-provider-integrity[{extra}]'"
        ) from None


@contextmanager
def reader_faults(label: str, secrets: Collection[str] = ()) -> Iterator[None]:
    """The libraries pass on most errors as bare text, which may quote a cell or a store's reply."""
    try:
        yield
    except IntegrityError:
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":  # as Rust's code raises it
            raise
        words = without_secrets(f"{type(error).__name__}: {error}", [("", one) for one in secrets if len(one) > 3])
        if isinstance(error, FileNotFoundError) or _GONE.search(words):
            cause = "A file that this version needs is gone. A vacuum, or the expiry of snapshots, removes old ones."
            raise InputError(f"Cannot read {label}. {cause}", detail=words) from None
        if isinstance(error, PermissionError) or _DENIED.search(words):
            raise InputError(f"Cannot read {label}: access is denied. Check the credentials.", detail=words) from None
        if isinstance(error, ConnectionError | TimeoutError) or _OUTAGE.search(words):
            raise TransientError(f"Cannot read {label}: its store or catalog does not answer.", detail=words) from None
        raise InputError(
            f"Cannot read {label}. It is damaged, or needs an engine such as Trino or Spark.", detail=words
        ) from None
