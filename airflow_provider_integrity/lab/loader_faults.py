"""A small star in which a loader has made the ten usual mistakes, and the same star as it should be."""

import os
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from datetime import date, datetime, time, timedelta
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import duckdb

from ..model.errors import InputError, RefusedError, nearest
from ..model.settings import Settings
from ..probe.session import Session
from ..probe.sql import verbatim
from ..storage.files import staged
from .daily_loads import DAY
from .warehouse import Lab, duckdb_path, own_conventions, write_conventions, write_table

MAX_COPIES = 10_000
_FACTS_PER_VERSION = 3
COLUMNS = {
    "dim_customer": {
        **{"customer_key": "BIGINT", "customer_id": "INTEGER", "segment": "VARCHAR(20)", "email": "VARCHAR(60)"},
        **{"valid_from": "DATE", "valid_to": "DATE", "is_current": "BOOLEAN", "loaded_at": "TIMESTAMP"},
    },
    "fact_sales": {
        **{"id": "BIGINT", "customer_key": "BIGINT", "customer_id": "INTEGER"},
        **{"sold_at": "TIMESTAMP", "amount": "DECIMAL(12, 2)"},
    },
}
_KEYS = {"business_key": "customer_id", "surrogate_key": "customer_key"}
CONVENTIONS_ENTRY = {
    "table": "dim_customer",
    **_KEYS,
    **{"valid_from": "valid_from", "valid_to": "valid_to", "current_flag": "is_current", "loaded_at": "loaded_at"},
    **{"type1": ["email"], "type2": ["segment"]},
    "facts": [{"table": "fact_sales", **_KEYS, "event_time": "sold_at", "measure": "amount"}],
}


@dataclass
class _Version:
    customer_key: int
    customer_id: int
    segment: str
    email: str
    valid_from: date
    valid_to: date | None
    is_current: bool
    loaded_at: datetime

    def end(self, at: date | None) -> None:
        self.valid_to, self.is_current = at, at is None


@dataclass
class _Sale:
    id: int
    customer_key: int
    customer_id: int
    sold_at: datetime
    amount: int


@dataclass
class _Member:
    """It starts with three versions. The key before and the key after its last are free."""

    versions: list[_Version]
    sales: list[_Sale]

    def repoint(self, old: _Version, new: _Version, which: slice = slice(None)) -> None:
        for sale in [sale for sale in self.sales if sale.customer_key == old.customer_key][which]:
            sale.customer_key = new.customer_key


def _closing_failed(member: _Member, _: _Member) -> None:
    member.versions[1].end(None)


def _inserting_failed(member: _Member, healthy: _Member) -> None:
    """The lost version is not in the data, so the best that can be had is the history up to it."""
    for one in (member, healthy):
        one.repoint(one.versions.pop(), one.versions[-1])
    healthy.versions[-1].end(None)


def _inserted_again(member: _Member, _: _Member) -> None:
    last = member.versions[-1]
    again = replace(last, customer_key=last.customer_key + 1, loaded_at=last.loaded_at + timedelta(minutes=5))
    member.versions.append(again)
    member.repoint(last, again, slice(1, None))


def _arrives_late(*members: _Member) -> None:
    for member in members:
        member.versions[1].loaded_at = member.versions[2].loaded_at + 3 * DAY


def _late_change_uncut(member: _Member, healthy: _Member) -> None:
    _arrives_late(member, healthy)
    first, late, last = member.versions
    first.end(last.valid_from)
    member.repoint(late, first)


def _closed_backwards(member: _Member, healthy: _Member) -> None:
    _late_change_uncut(member, healthy)
    _, late, last = member.versions
    last.end(late.valid_from)
    late.end(None)
    member.repoint(last, late, slice(1, None))


def _two_changes_in_a_day(member: _Member, _: _Member) -> None:
    """The morning's version is closed on its own day for one member, and left open for the next."""
    last = member.versions[-1]
    morning = replace(last, customer_key=last.customer_key - 1, segment="trial")
    morning.loaded_at -= timedelta(hours=6)
    morning.end(last.valid_from if last.customer_id % 2 else None)
    member.versions.append(morning)
    member.repoint(last, morning, slice(1))


def _backfilled_facts(member: _Member, _: _Member) -> None:
    for old in member.versions[:2]:
        member.repoint(old, member.versions[2], slice(2))


def _type1_on_current_only(member: _Member, _: _Member) -> None:
    for old in member.versions[:2]:
        old.email = f"old.{old.email}"


def _ends_a_day_off(member: _Member, _: _Member) -> None:
    """Early for one member, and late for the next."""
    for old, new in zip(member.versions[:2], member.versions[1:], strict=True):
        old.valid_to = new.valid_from + (DAY if old.customer_id % 2 else -DAY)


def _version_without_change(member: _Member, _: _Member) -> None:
    last = member.versions[-1]
    again = replace(last, customer_key=last.customer_key + 1, valid_from=member.sales[-1].sold_at.date())
    again.loaded_at = datetime.combine(again.valid_from, last.loaded_at.time())
    last.end(again.valid_from)
    member.versions.append(again)
    member.repoint(last, again, slice(-1, None))


_KINDS = (
    _closing_failed,
    _inserting_failed,
    _inserted_again,
    _late_change_uncut,
    _closed_backwards,
    _two_changes_in_a_day,
    _backfilled_facts,
    _type1_on_current_only,
    _ends_a_day_off,
    _version_without_change,
)
_FAULTS: dict[str, Callable[[_Member, _Member], None]] = {damage.__name__[1:]: damage for damage in _KINDS}
LOADER_FAULTS = tuple(_FAULTS)
Tables = dict[str, list[dict[str, Any]]]


@dataclass
class FaultyStar:
    damaged: Tables = field(default_factory=lambda: {table: [] for table in COLUMNS})
    healthy: Tables = field(default_factory=lambda: {table: [] for table in COLUMNS})
    faulty_members: dict[int, str] = field(default_factory=dict)
    """The fault of each customer that has one."""


def faulty_star(*, copies: int = 3, only: Iterable[str] = (), seed: int = 0) -> FaultyStar:
    """The rows, for any database. Three members in four are healthy, so that the table's conventions are plain."""
    wanted = list(dict.fromkeys([only] if isinstance(only, str) else only)) or list(_FAULTS)
    if unknown := next((fault for fault in wanted if fault not in _FAULTS), None):
        raise InputError(f"There is no loader fault {unknown!r}. {nearest(unknown, _FAULTS)}")
    if not 1 <= copies <= MAX_COPIES:
        raise InputError(f"The number of copies must be from 1 to {MAX_COPIES:,}.")
    star, random, ids = FaultyStar(), Random(seed), count(1)
    faults = [fault for fault in wanted for _ in range(copies)]
    for customer, fault in enumerate([*faults, *[None] * 3 * len(faults)], 1):
        healthy = _healthy_member(customer, random, ids.__next__)
        damaged = deepcopy(healthy)
        if fault:
            _FAULTS[fault](damaged, healthy)
            star.faulty_members[customer] = fault
        for tables, member in ((star.damaged, damaged), (star.healthy, healthy)):
            tables["dim_customer"] += map(asdict, member.versions)
            tables["fact_sales"] += map(asdict, member.sales)
    return star


def plant_faults(
    database: str | os.PathLike[str],
    *,
    copies: int = 3,
    only: Iterable[str] = (),
    seed: int = 0,
    settings: Settings | None = None,
) -> Lab:
    """Write the damaged star to a `.duckdb` file, the healthy one to its schema `healthy`, and conventions beside it.

    It replaces an earlier star of its own, and nothing else.
    """
    star = faulty_star(copies=copies, only=only, seed=seed)
    path = duckdb_path(database)
    conventions = own_conventions(path)
    if path.exists():
        with Session(settings) as session:
            if ("integrity_lab", "faults") not in {parts[-2:] for parts in session.workspace.attach(path).tables()}:
                raise RefusedError(f"{path} was not made by `integrity lab faults`. Choose another name.")
    with staged(conventions) as text, staged(path) as file, Session(settings) as session:
        write_conventions(text, {"dim_customer": CONVENTIONS_ENTRY})
        duckdb.connect(file).close()
        session.run(lambda: _write(session, file, star))
    versions, facts = map(len, star.damaged.values())
    return Lab(path, conventions, versions, facts, len(star.faulty_members))


def _healthy_member(customer: int, random: Random, next_id: Callable[[], int]) -> _Member:
    member, start = _Member([], []), date(2025, 1, 1) + random.randrange(60) * DAY
    for number, segment in enumerate(random.sample(["retail", "trade", "public", "online"], 3), 1):
        key, days = 10 * customer + 2 * number, random.randrange(20, 90)
        end, loaded = start + days * DAY, datetime.combine(start, time(18))
        version = _Version(key, customer, segment, f"c{customer}@example.com", start, end, False, loaded)
        member.versions.append(version)
        # One sale on the first day and one on the last, where a wrong end shows.
        for day in [0, *sorted(random.sample(range(1, days - 1), _FACTS_PER_VERSION - 2)), days - 1]:
            sold_at = datetime.combine(start + day * DAY, time(random.randrange(8, 18), random.randrange(60)))
            member.sales.append(_Sale(next_id(), key, customer, sold_at, random.randrange(5, 500)))
        start = end
    member.versions[-1].end(None)
    return member


def _write(session: Session, file: Path, star: FaultyStar) -> None:
    engine = session.workspace.attach(file, writable=True)
    for schema in ("healthy", "integrity_lab"):
        engine.rows(verbatim(f"CREATE SCHEMA {schema}"))
    for table, columns in COLUMNS.items():
        write_table(engine, table, columns, star.damaged[table])
        write_table(engine, f"healthy.{table}", columns, star.healthy[table])
    faults = ({"customer_id": customer, "fault": fault} for customer, fault in star.faulty_members.items())
    write_table(engine, "integrity_lab.faults", {"customer_id": "INTEGER", "fault": "VARCHAR"}, faults)
    engine.rows(verbatim("CHECKPOINT"))
