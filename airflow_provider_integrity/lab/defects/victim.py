"""The member that a defect is planted in, and the findings that the damage must cause."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from random import Random
from typing import Any

from ..daily_loads import AFTER_LAST_DAY, DAY, FactReference, LoadedDimension, LoadedVersion, Member
from ..designs import Key, LinkDesign
from ..ground_truth import FindingIdentity, key_text

LOAD_TIME = AFTER_LAST_DAY + DAY / 4
"""When the damage was written."""


class UnsuitableError(Exception):
    """This member cannot take this defect. Raised before anything is changed."""


class Victim:
    def __init__(self, dimension: LoadedDimension, member: Member, random: Random) -> None:
        self.dimension, self.design, self.member, self.random = dimension, dimension.design, member, random
        self.versions = member.versions
        self.findings: list[FindingIdentity] = []

    # Choosing what to damage

    def require(self, condition: object) -> None:
        if not condition:
            raise UnsuitableError

    def plain_history(self, length: int) -> list[LoadedVersion]:
        """The versions of a member that has at least this many, and was never deleted."""
        ends, starts = [one.end for one in self.versions], [one.start for one in self.versions]
        self.require(len(self.versions) >= length and ends == [*starts[1:], None])
        self.require(not any(version.deleted for version in self.versions))
        return self.versions

    def long_version(self, index: int) -> tuple[LoadedVersion, datetime, datetime]:
        """A closed version of three days or more, so that days inside it touch no other. With its start and end."""
        version = self.plain_history(index + 2)[index]
        if not (version.start and version.end and version.end - version.start >= 3 * DAY):
            raise UnsuitableError
        return version, version.start, version.end

    def spare_reference(self, links: Iterable[LinkDesign]) -> tuple[FactReference, LinkDesign]:
        """A fact of one of the links, which the member can lose and still be referenced."""
        by_table = {link.table: link for link in links}
        spare = [reference for reference in self.member.references[1:] if reference.table in by_table]
        self.require(spare)
        reference = self.random.choice(spare)
        return reference, by_table[reference.table]

    def facts_in(self, start: datetime | None, end: datetime | None) -> list[FactReference]:
        return [one for one in self.member.references if (start or datetime.min) <= one.at < (end or datetime.max)]

    # Damaging

    def change(self, version: LoadedVersion, **fields: Any) -> None:
        vars(version).update(fields, loaded_at=LOAD_TIME)

    def insert(self, like: LoadedVersion, **fields: Any) -> LoadedVersion:
        """Add a version. Unless told otherwise, its surrogate key and its amount are its own."""
        own = {"surrogate_key": next(self.dimension.serial), "cents": like.cents + 1, "loaded_at": LOAD_TIME}
        self.versions.append(replace(like, **{**own, **fields}))
        return self.versions[-1]

    def add_member(self, key: Key) -> Member:
        """A member with one open version and no facts."""
        last = self.plain_history(1)[-1]
        version = replace(last, surrogate_key=next(self.dimension.serial), loaded_at=LOAD_TIME)
        self.dimension.members.append(Member(key, [version]))
        return self.dimension.members[-1]

    def unused_key(self) -> Key:
        return self.design.make_key(1_000_000 + next(self.dimension.serial))

    # What must be found

    def expect(
        self,
        *checks: str,
        key: Key | dict[str, Any] | None = None,
        column: str | None = None,
        fact_table: str | None = None,
    ) -> None:
        """Findings on this member, or on another key."""
        if not isinstance(key, dict):
            key = dict(zip(self.design.key_columns, key or self.member.key, strict=True))
        self.findings += [
            FindingIdentity(check, self.design.name, key_text(key), column, fact_table) for check in checks
        ]

    def doubled(self, start: datetime | None, end: datetime | None) -> None:
        """Two versions now cover this stretch, so a join by business key doubles each fact in it."""
        self.expect("overlapping_windows")
        for link in self._links_with_facts(start, end):
            if link.by_business_key:
                self.expect("fact_fanout", fact_table=link.table)

    def uncovered(self, start: datetime | None, end: datetime | None) -> None:
        """No version covers this stretch any more, not even the one that its facts point at."""
        for link in self._links_with_facts(start, end):
            if link.by_business_key:
                self.expect("fact_no_version", fact_table=link.table)
            if link.by_surrogate_key:
                self.expect("fact_outside_window", fact_table=link.table)

    def current_rows_changed(self) -> None:
        if self.design.source:
            self.expect("source_mismatch")

    def _links_with_facts(self, start: datetime | None, end: datetime | None) -> list[LinkDesign]:
        tables = {reference.table for reference in self.facts_in(start, end)}
        return [link for link in self.design.links if link.table in tables]
