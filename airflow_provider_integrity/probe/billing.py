"""The bytes that a run is billed for, and its limit on them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..model.errors import InputError, RefusedError
from ..model.quantities import parse_bytes, size

if TYPE_CHECKING:
    from .session import Session


class Metered:
    """An engine that charges for the bytes that each query reads. It has GROUPING SETS, which spare it a scan."""

    session: "Session"
    label: str
    bytes_billed = 0


def bytes_billed(engines: Iterable[object]) -> int | None:
    """None if none of them bills by the byte."""
    amounts = [engine.bytes_billed for engine in engines if isinstance(engine, Metered)]
    return sum(amounts) if amounts else None


@dataclass
class Charge:
    """For one query."""

    most: int | None
    """What the server may bill for it."""
    billed: int | None = None
    """None until the server has said."""


class Budget:
    """One for a whole run, however many checks and engines it has."""

    def __init__(self, limit: int | str | None) -> None:
        try:
            self._limit = None if limit is None else parse_bytes(limit)
        except ValueError as error:
            raise InputError(f"max_bytes_billed: {error}.") from None
        self._spent = 0
        self._is_known = True
        self._turn = threading.Lock()

    @contextmanager
    def charge(self, engine: Metered) -> Iterator[Charge]:
        """Under a limit, queries take turns: two at once could each spend all that is left."""
        while self._limit is not None and not self._turn.acquire(timeout=0.1):
            engine.session.pause(0)
        charge = Charge(None if self._limit is None else max(0, self._limit - self._spent) * self._is_known)
        try:
            yield charge
        finally:
            self._settle(engine, charge.billed)

    def _settle(self, engine: Metered, billed: int | None) -> None:
        engine.bytes_billed += billed or 0
        if billed is None:
            engine.session.warn(f"{engine.label} did not say what some queries cost, so bytes_billed leaves them out.")
        if self._limit is not None:
            self._spent += billed or 0
            self._is_known &= billed is not None
            self._turn.release()

    def refusal(self, label: str, needed: int | None) -> RefusedError:
        """For a query that the server would not run within its `Charge.most`."""
        limit = f"max_bytes_billed ({size(self._limit or 0)})"
        if not self._is_known:
            return RefusedError(
                f"The cost of an earlier query is not known, as under row-level security, so the next one on {label}"
                f" could pass {limit}. Run without that limit."
            )
        return RefusedError(
            f"The next query on {label} needs {size(needed) if needed else 'more'} and the run has been billed for"
            f" {size(self._spent)}, which together would pass {limit}. Raise that, or read fewer columns or days."
        )
