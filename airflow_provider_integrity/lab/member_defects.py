"""The defects of a single member. Each damages what is healthy, and says which findings follow from that alone."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from random import Random
from typing import Any

from .daily_loads import AFTER_LAST_DAY, DAY, FactReference, LoadedDimension, LoadedVersion, Member
from .designs import UNKNOWN, Key, LinkDesign
from .warehouse import FindingIdentity, key_text

LOAD_TIME = AFTER_LAST_DAY + DAY / 4
"""When the damage was written."""
_FAR_FUTURE = datetime(2200, 1, 1)


class UnsuitableError(Exception):
    """This member cannot take this defect. Raised before anything is changed."""


class MemberEditor:
    """Changes one member, and collects the findings that the change must cause."""

    def __init__(self, dimension: LoadedDimension, member: Member, random: Random) -> None:
        self.dimension, self.design, self.member, self.random = dimension, dimension.design, member, random
        self.versions = member.versions
        self.findings: list[FindingIdentity] = []

    # Choosing what to damage

    def require(self, condition: object) -> None:
        if not condition:
            raise UnsuitableError

    def history(self, length: int) -> list[LoadedVersion]:
        """The versions of a member that has at least this many, and was never deleted."""
        ends, starts = [one.end for one in self.versions], [one.start for one in self.versions]
        self.require(len(self.versions) >= length and ends == [*starts[1:], None])
        self.require(not any(version.deleted for version in self.versions))
        return self.versions

    def long_version(self, index: int) -> tuple[LoadedVersion, datetime, datetime]:
        """A closed version of three days or more, so that days inside it touch no other. With its start and end."""
        version = self.history(index + 2)[index]
        if not (version.start and version.end and version.end - version.start >= 3 * DAY):
            raise UnsuitableError
        return version, version.start, version.end

    def spare_reference(self, suits: Callable[[LinkDesign], bool]) -> tuple[FactReference, LinkDesign]:
        """A fact of a link that suits, which the member can lose and still be referenced."""
        by_table = {link.table: link for link in self.design.links if suits(link)}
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
        own = {"surrogate_key": next(self.dimension.new_keys), "cents": like.cents + 1, "loaded_at": LOAD_TIME}
        self.versions.append(replace(like, **{**own, **fields}))
        return self.versions[-1]

    def add_member(self, key: Key) -> Member:
        """A member with one open version and no facts."""
        last = self.history(1)[-1]
        version = replace(last, surrogate_key=next(self.dimension.new_keys), loaded_at=LOAD_TIME)
        self.dimension.members.append(Member(key, [version]))
        return self.dimension.members[-1]

    def unused_key(self) -> Key:
        return self.design.make_key(1_000_000 + next(self.dimension.new_keys))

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

    def expect_overlap(self, start: datetime | None, end: datetime | None) -> None:
        """Two versions cover this period, so a join by business key doubles each fact in it."""
        self.expect("overlapping_windows")
        for link in self._links_with_facts(start, end):
            if link.by_business_key:
                self.expect("fact_fanout", fact_table=link.table)

    def expect_uncovered(self, start: datetime | None, end: datetime | None) -> None:
        """No version covers this period, not even the one that its facts point at."""
        for link in self._links_with_facts(start, end):
            if link.by_business_key:
                self.expect("fact_no_version", fact_table=link.table)
            if link.by_surrogate_key:
                self.expect("fact_outside_window", fact_table=link.table)

    def _links_with_facts(self, start: datetime | None, end: datetime | None) -> list[LinkDesign]:
        tables = {reference.table for reference in self.facts_in(start, end)}
        return [link for link in self.design.links if link.table in tables]


MEMBER_DEFECTS: dict[str, Callable[[MemberEditor], None]] = {}
"""By the names that users give. Their order decides which members a seed hits."""


def _defect(damage: Callable[[MemberEditor], None]) -> None:
    MEMBER_DEFECTS[damage.__name__] = damage


# When versions start and end


@_defect
def overlap(editor: MemberEditor) -> None:
    """A version ends two days into the next one, and a fact falls there."""
    _, start, _ = editor.long_version(1)
    editor.require(editor.facts_in(start, start + 2 * DAY))
    editor.change(editor.versions[0], end=start + 2 * DAY)
    editor.expect_overlap(start, start + 2 * DAY)


@_defect
def spanning_version(editor: MemberEditor) -> None:
    """A version runs over the whole of the next one, and into the one after."""
    _, start, _ = editor.long_version(2)
    editor.expect_overlap(editor.versions[1].start, start + DAY)
    editor.change(editor.versions[0], end=start + DAY)


@_defect
def gap(editor: MemberEditor) -> None:
    """A version ends two days early, and a fact falls there."""
    version, _, end = editor.long_version(0)
    editor.require(editor.facts_in(end - 2 * DAY, end))
    editor.change(version, end=end - 2 * DAY)
    editor.expect_uncovered(end - 2 * DAY, end)
    if editor.design.deletes != "closes_window":
        editor.expect("history_gap")


@_defect
def never_closed(editor: MemberEditor) -> None:
    """The last merge left the version before it open."""
    *_, before, last = editor.history(2)
    before.end, before.current, before.loaded_at = None, True, before.start or before.loaded_at
    editor.change(last)
    editor.expect("multiple_current_rows")
    editor.expect_overlap(last.start, None)
    if editor.design.source:
        editor.expect("source_mismatch")


@_defect
def never_reopened(editor: MemberEditor) -> None:
    """The last version was closed, and no new one came."""
    editor.require(editor.design.deletes != "closes_window")
    editor.change(editor.history(1)[-1], end=AFTER_LAST_DAY + DAY, current=False)
    editor.expect("no_current_row")


@_defect
def closed_after_current(editor: MemberEditor) -> None:
    """A closed version starts later than the open one."""
    editor.insert(editor.history(1)[-1], start=AFTER_LAST_DAY + DAY, end=AFTER_LAST_DAY + 3 * DAY, current=False)
    editor.expect("current_not_latest", "overlapping_windows")


@_defect
def inverted(editor: MemberEditor) -> None:
    """An added version ends before it starts."""
    version, start, _ = editor.long_version(0)
    editor.insert(version, start=start + 2 * DAY, end=start - 2 * DAY)
    editor.expect("inverted_interval")


@_defect
def zero_length(editor: MemberEditor) -> None:
    """An added version covers no instant."""
    version, start, _ = editor.long_version(0)
    editor.insert(version, start=start + DAY, end=start + DAY)
    editor.expect("zero_length_interval")


@_defect
def same_start(editor: MemberEditor) -> None:
    """Two different versions have one window."""
    version, start, end = editor.long_version(0)
    editor.insert(version)
    editor.expect("duplicate_valid_from")
    editor.expect_overlap(start, end)


@_defect
def no_start(editor: MemberEditor) -> None:
    """The first version has lost its start."""
    first = editor.history(2)[0]
    editor.expect_uncovered(first.start, first.end)
    editor.change(first, start=None)
    editor.expect("null_valid_from")


@_defect
def future_start(editor: MemberEditor) -> None:
    """A version starts in the year 2200."""
    last = editor.history(1)[-1]
    editor.insert(last, start=_FAR_FUTURE)
    editor.change(last, end=_FAR_FUTURE, current=False)
    editor.expect("future_valid_from")


@_defect
def misspelled_end(editor: MemberEditor) -> None:
    """The open end is NULL in place of the high date, or the other way round."""
    editor.change(editor.history(1)[-1], wrong_open_end=True)
    editor.expect("sentinel_inconsistent")


# Flags, rows, values and keys


@_defect
def flag_off(editor: MemberEditor) -> None:
    """The open version is not flagged current."""
    editor.require(editor.design.flag)
    editor.change(editor.history(1)[-1], current=False)
    editor.expect("current_flag_mismatch")


@_defect
def flag_left_on(editor: MemberEditor) -> None:
    """A closed version is still flagged current."""
    editor.require(editor.design.flag)
    editor.change(editor.history(2)[-2], current=True)
    editor.expect("current_flag_mismatch", "multiple_current_rows")


@_defect
def deleted_again(editor: MemberEditor) -> None:
    """A second tombstone follows the first."""
    last = editor.versions[-1]
    editor.require(last.deleted)
    editor.insert(last, start=AFTER_LAST_DAY, cents=last.cents)
    editor.change(last, end=AFTER_LAST_DAY, current=False)
    editor.expect("repeated_tombstone")


@_defect
def twin(editor: MemberEditor) -> None:
    """A closed row is there twice."""
    first = editor.history(2)[0]
    editor.insert(first, **vars(first))
    editor.expect("exact_duplicate_row", "duplicate_valid_from")
    editor.expect_overlap(first.start, first.end)
    if editor.design.surrogate_key:
        editor.expect("duplicate_surrogate_key")


@_defect
def reused_surrogate_key(editor: MemberEditor) -> None:
    """The second version, and its facts, have the first one's surrogate key."""
    editor.require(editor.design.surrogate_key)
    first, second, *_ = editor.history(2)
    editor.change(second, surrogate_key=first.surrogate_key)
    for reference in editor.facts_in(second.start, second.end):
        reference.surrogate_key = first.surrogate_key
    editor.expect("duplicate_surrogate_key")


@_defect
def no_surrogate_key(editor: MemberEditor) -> None:
    """A version that has no facts has no surrogate key either."""
    editor.require(editor.design.surrogate_key)
    unused = [version for version in editor.history(2) if not editor.facts_in(version.start, version.end)]
    editor.require(unused)
    editor.change(unused[0], surrogate_key=None)
    editor.expect("null_surrogate_key")


@_defect
def needless_version(editor: MemberEditor) -> None:
    """A version is split in two, though nothing changed."""
    version, start, end = editor.long_version(0)
    later = editor.insert(version, start=start + DAY, cents=version.cents)
    editor.change(version, end=later.start)
    for reference in editor.facts_in(later.start, end):
        reference.surrogate_key = later.surrogate_key
    editor.expect("redundant_version")


@_defect
def stale_label(editor: MemberEditor) -> None:
    """An overwrite of a type 1 column missed the first version."""
    editor.change(editor.history(2)[0], label="Former name")
    editor.expect("type1_column_varies", column=editor.design.label)


@_defect
def missed_update(editor: MemberEditor) -> None:
    """The source has a change that the dimension lacks."""
    editor.require(editor.design.source and editor.member.live)
    editor.member.source_drift = 1
    editor.expect("source_mismatch")


@_defect
def missed_delete(editor: MemberEditor) -> None:
    """The source no longer has a member that is still current."""
    editor.require(editor.design.source and editor.member.live)
    editor.member.in_source = False
    editor.expect("source_mismatch")


@_defect
def null_key(editor: MemberEditor) -> None:
    """An added row has NULL in the last part of its key."""
    key = (*editor.member.key[:-1], None)
    editor.require(all(member.key != key for member in editor.dimension.members))
    editor.add_member(key).in_source = False
    editor.expect("null_business_key", key=key)


@_defect
def key_variant(editor: MemberEditor) -> None:
    """A member starts a second history, under its key in lower case or with a trailing space."""
    first, *rest = editor.member.key
    editor.require(isinstance(first, str))
    variant = editor.add_member((editor.random.choice([first.lower(), f"{first} "]), *rest))
    editor.expect("business_key_variant")
    editor.expect("business_key_variant", "unreferenced_member", key=variant.key)


@_defect
def unused_member(editor: MemberEditor) -> None:
    """An added member has no facts."""
    editor.expect("unreferenced_member", key=editor.add_member(editor.unused_key()).key)


# The facts that refer to the member


@_defect
def orphan_fact(editor: MemberEditor) -> None:
    """A fact has a surrogate key that the dimension lacks."""
    reference, link = editor.spare_reference(lambda link: link.by_surrogate_key)
    reference.surrogate_key = next(editor.dimension.new_keys)
    key = None if link.by_business_key else {editor.design.surrogate_key or "": reference.surrogate_key}
    editor.expect("fact_fk_missing", key=key, fact_table=link.table)


@_defect
def fact_on_wrong_version(editor: MemberEditor) -> None:
    """An old fact points at the member's current version."""
    last = editor.history(2)[-1]
    reference, link = editor.spare_reference(lambda link: link.by_surrogate_key)
    editor.require(reference.surrogate_key != last.surrogate_key)
    reference.surrogate_key = last.surrogate_key
    editor.expect("fact_outside_window", fact_table=link.table)


@_defect
def fact_of_another_member(editor: MemberEditor) -> None:
    """A fact points at an added member, and not at the one that its business key names."""
    last = editor.history(1)[-1]
    reference, link = editor.spare_reference(lambda link: link.by_surrogate_key and link.by_business_key)
    editor.require(reference.surrogate_key == last.surrogate_key)
    reference.surrogate_key = editor.add_member(editor.unused_key()).versions[0].surrogate_key
    editor.expect("fact_wrong_member", fact_table=link.table)


@_defect
def fact_before_member(editor: MemberEditor) -> None:
    """A fact has a business key that the dimension lacks."""
    reference, link = editor.spare_reference(lambda link: not link.by_surrogate_key)
    reference.key = editor.unused_key()
    editor.expect("fact_no_version", key=reference.key, fact_table=link.table)


@_defect
def fact_on_placeholder(editor: MemberEditor) -> None:
    """A fact of a known member points at the placeholder."""
    editor.require(editor.design.has_placeholder)
    reference, link = editor.spare_reference(lambda link: link.by_surrogate_key and link.by_business_key)
    reference.surrogate_key = UNKNOWN
    editor.expect("fact_on_unknown_member", fact_table=link.table)
