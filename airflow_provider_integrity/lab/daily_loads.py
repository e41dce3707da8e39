"""A healthy warehouse in memory, built as a loader would build it: one merge and one load of facts a day."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from random import Random

from .designs import DESIGNS, FACT_TIMES, UNKNOWN, Design, Key

DAYS = 60
DAY = timedelta(days=1)
FIRST_DAY = datetime(2025, 1, 1)
AFTER_LAST_DAY = FIRST_DAY + DAYS * DAY
_MERGE_TIME = timedelta(hours=6)
# The chance, per member and day.
_CHANGE, _RENAME, _DELETE, _RETURN = 0.06, 0.005, 0.003, 0.02


@dataclass
class LoadedVersion:
    """Its window is half-open, whatever the table's convention."""

    surrogate_key: int
    start: datetime | None
    end: datetime | None
    loaded_at: datetime
    label: str
    cents: int
    group: str
    current: bool = True
    deleted: bool = False
    wrong_open_end: bool = False


@dataclass
class FactReference:
    """One fact's columns for one dimension."""

    table: str
    at: datetime
    key: Key
    surrogate_key: int


@dataclass
class Member:
    key: Key
    versions: list[LoadedVersion]
    references: list[FactReference] = field(default_factory=list)
    in_source: bool = True
    source_drift: int = 0
    """By how many cents the source differs from the last version."""

    @property
    def live(self) -> bool:
        return self.versions[-1].end is None and not self.versions[-1].deleted


@dataclass
class LoadedDimension:
    design: Design
    members: list[Member] = field(default_factory=list)
    placeholder: Member | None = None
    new_keys: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    """Unused surrogate keys."""

    @property
    def all_members(self) -> list[Member]:
        return [self.placeholder, *self.members] if self.placeholder else self.members

    def add_member(self, start: datetime, loaded_at: datetime, random: Random) -> Member:
        number = len(self.members) + 1
        label = f"{self.design.name.removeprefix('dim_').title()} {number}"
        cents, group = random.randrange(1_000, 100_000), random.choice(self.design.groups)
        version = LoadedVersion(next(self.new_keys), start, None, loaded_at, label, cents, group)
        self.members.append(Member(self.design.make_key(number), [version]))
        return self.members[-1]

    def add_version(self, member: Member, start: datetime, loaded_at: datetime) -> LoadedVersion:
        """Close the member's open version, if it has one, and start a copy of it."""
        last = member.versions[-1]
        if last.end is None:
            close(last, start, loaded_at)
        key = next(self.new_keys)
        member.versions.append(
            replace(last, surrogate_key=key, start=start, end=None, loaded_at=loaded_at, current=True, deleted=False)
        )
        return member.versions[-1]


@dataclass
class Fact:
    at: datetime
    cents: int
    references: dict[str, FactReference]
    """By dimension."""


@dataclass
class Warehouse:
    dimensions: dict[str, LoadedDimension]
    facts: dict[str, list[Fact]]


def close(version: LoadedVersion, at: datetime, loaded_at: datetime) -> None:
    version.end, version.current, version.loaded_at = at, False, loaded_at


def replay(members: int, seed: int) -> Warehouse:
    """Each dimension starts with `members` members, and gains a few every day."""
    random = Random(seed)
    warehouse = Warehouse({design.name: _start(design) for design in DESIGNS}, {table: [] for table in FACT_TIMES})
    for number in range(DAYS):
        day, arrivals = FIRST_DAY + number * DAY, members // 250 + 1 if number else members
        new_members = {name: _merge(one, day, arrivals, random) for name, one in warehouse.dimensions.items()}
        # Each new member is in one of the day's first sales, so that no member is unreferenced.
        _load_facts(warehouse, "fact_sales", day, max(arrivals, members // 3), new_members, random)
        _load_facts(warehouse, "fact_returns", day, members // 10, {}, random)
    return warehouse


def _start(design: Design) -> LoadedDimension:
    version = LoadedVersion(UNKNOWN, datetime(1970, 1, 1), None, FIRST_DAY, "Unknown", 0, "unknown")
    return LoadedDimension(design, placeholder=Member((UNKNOWN,), [version]) if design.has_placeholder else None)


def _merge(dimension: LoadedDimension, day: datetime, arrivals: int, random: Random) -> list[Member]:
    design, loaded_at = dimension.design, day + _MERGE_TIME
    at = day if design.daily else loaded_at
    for member in dimension.members:
        chance = random.random()
        if chance < (_CHANGE if member.live else _RETURN):
            version = dimension.add_version(member, at, loaded_at)
            member.in_source = True
            version.cents += random.randrange(100, 5_000)
            version.group = random.choice(design.groups) if random.random() < 0.3 else version.group
        elif member.live and chance < _CHANGE + _RENAME:
            for version in member.versions:
                version.label, version.loaded_at = f"{version.label}*", loaded_at
        elif member.live and chance < _CHANGE + _RENAME + _DELETE:
            member.in_source = design.deletes == "ignored"
            if design.deletes == "closes_window":
                close(member.versions[-1], at, loaded_at)
            elif design.deletes == "tombstone":
                dimension.add_version(member, at, loaded_at).deleted = True
    return [dimension.add_member(at, loaded_at, random) for _ in range(arrivals)]


def _load_facts(
    warehouse: Warehouse, table: str, day: datetime, count: int, new_members: dict[str, list[Member]], random: Random
) -> None:
    times = sorted(day + timedelta(seconds=random.randrange(8 * 3600, 20 * 3600)) for _ in range(count))
    facts = [Fact(at, random.randrange(100, 50_000), {}) for at in times]
    for name, dimension in warehouse.dimensions.items():
        if any(link.table == table for link in dimension.design.links):
            live = [member for member in dimension.all_members if member.live]
            for fact, member in zip(facts, new_members.get(name, []) + random.choices(live, k=count), strict=False):
                fact.references[name] = FactReference(table, fact.at, member.key, member.versions[-1].surrogate_key)
                member.references.append(fact.references[name])
    warehouse.facts[table] += facts
