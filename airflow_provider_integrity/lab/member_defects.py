"""Defects of one member. Each damages a healthy member, and says what follows from that damage alone."""

from collections.abc import Callable
from datetime import datetime

from .designs import UNKNOWN
from .replay import AFTER_LAST_DAY, DAY
from .site import Site

MEMBER_DEFECTS: dict[str, Callable[[Site], None]] = {}
_FAR_FUTURE = datetime(2200, 1, 1)


def _defect(plant: Callable[[Site], None]) -> Callable[[Site], None]:
    MEMBER_DEFECTS[plant.__name__] = plant
    return plant


# Windows


@_defect
def overlap(site: Site) -> None:
    """A version ends two days into the next one, and a fact falls there."""
    _, start, _ = site.long_version(1)
    site.require(site.facts_in(start, start + 2 * DAY))
    site.change(site.versions[0], end=start + 2 * DAY)
    site.doubled(start, start + 2 * DAY)


@_defect
def spanning_version(site: Site) -> None:
    """A version runs over the whole of the next one, and into the one after."""
    _, start, _ = site.long_version(2)
    site.doubled(site.versions[1].start, start + DAY)
    site.change(site.versions[0], end=start + DAY)


@_defect
def gap(site: Site) -> None:
    """A version ends two days early, and a fact falls there."""
    version, _, end = site.long_version(0)
    site.require(site.facts_in(end - 2 * DAY, end))
    site.change(version, end=end - 2 * DAY)
    site.uncovered(end - 2 * DAY, end)
    if site.design.deletes != "closes_window":
        site.expect("history_gap")


@_defect
def never_closed(site: Site) -> None:
    """The last merge left the version before it open."""
    *_, before, last = site.plain_history(2)
    site.change(before, end=None, current=True)
    site.expect("multiple_current_rows")
    site.doubled(last.start, None)
    site.current_rows_changed()


@_defect
def never_reopened(site: Site) -> None:
    """The last version was closed, and no new one came."""
    site.require(site.design.deletes != "closes_window")
    site.change(site.plain_history(1)[-1], end=AFTER_LAST_DAY + DAY, current=False)
    site.expect("no_current_row")


@_defect
def closed_after_current(site: Site) -> None:
    """A closed version starts later than the open one."""
    site.insert(site.plain_history(1)[-1], start=AFTER_LAST_DAY + DAY, end=AFTER_LAST_DAY + 3 * DAY, current=False)
    site.expect("current_not_latest", "overlapping_windows")


@_defect
def inverted(site: Site) -> None:
    """An added version ends before it starts."""
    version, start, _ = site.long_version(0)
    site.insert(version, start=start + 2 * DAY, end=start - 2 * DAY)
    site.expect("inverted_interval")


@_defect
def zero_length(site: Site) -> None:
    """An added version covers no instant."""
    version, start, _ = site.long_version(0)
    site.insert(version, start=start + DAY, end=start + DAY)
    site.expect("zero_length_interval")


@_defect
def same_start(site: Site) -> None:
    """Two different versions have one window."""
    version, start, end = site.long_version(0)
    site.insert(version)
    site.expect("duplicate_valid_from")
    site.doubled(start, end)


@_defect
def no_start(site: Site) -> None:
    """The first version has lost its start."""
    first = site.plain_history(2)[0]
    site.uncovered(first.start, first.end)
    site.change(first, start=None)
    site.expect("null_valid_from")


@_defect
def future_start(site: Site) -> None:
    """A version starts in the year 2200."""
    last = site.plain_history(1)[-1]
    site.insert(last, start=_FAR_FUTURE)
    site.change(last, end=_FAR_FUTURE, current=False)
    site.expect("future_valid_from")


@_defect
def misspelled_end(site: Site) -> None:
    """The open end is NULL in place of the high date, or the other way round."""
    site.change(site.plain_history(1)[-1], misspelled_end=True)
    site.expect("sentinel_inconsistent")


# Flags


@_defect
def flag_off(site: Site) -> None:
    """The open version is not flagged current."""
    site.require(site.design.flag)
    site.change(site.plain_history(1)[-1], current=False)
    site.expect("current_flag_mismatch")


@_defect
def flag_left_on(site: Site) -> None:
    """A closed version is still flagged current."""
    site.require(site.design.flag)
    site.change(site.plain_history(2)[-2], current=True)
    site.expect("current_flag_mismatch", "multiple_current_rows")


@_defect
def deleted_again(site: Site) -> None:
    """A second tombstone follows the first."""
    last = site.versions[-1]
    site.require(last.deleted)
    site.insert(last, start=AFTER_LAST_DAY, cents=last.cents)
    site.change(last, end=AFTER_LAST_DAY, current=False)
    site.expect("repeated_tombstone")


# Rows and values


@_defect
def twin(site: Site) -> None:
    """A closed row is there twice."""
    first = site.plain_history(2)[0]
    site.insert(first, **vars(first))
    site.expect("exact_duplicate_row", "duplicate_valid_from")
    site.doubled(first.start, first.end)
    if site.design.surrogate_key:
        site.expect("duplicate_surrogate_key")


@_defect
def reused_surrogate_key(site: Site) -> None:
    """The second version, and its facts, have the first one's surrogate key."""
    site.require(site.design.surrogate_key)
    first, second, *_ = site.plain_history(2)
    site.change(second, surrogate_key=first.surrogate_key)
    for reference in site.facts_in(second.start, second.end):
        reference.surrogate_key = first.surrogate_key
    site.expect("duplicate_surrogate_key")


@_defect
def needless_version(site: Site) -> None:
    """A version is split in two, though nothing changed."""
    version, start, end = site.long_version(0)
    later = site.insert(version, start=start + DAY, cents=version.cents)
    site.change(version, end=later.start)
    for reference in site.facts_in(later.start, end):
        reference.surrogate_key = later.surrogate_key
    site.expect("redundant_version")


@_defect
def stale_label(site: Site) -> None:
    """An overwrite of a type 1 column missed the first version."""
    site.change(site.plain_history(2)[0], label="Former name")
    site.expect("type1_column_varies", column=site.design.label)


@_defect
def missed_update(site: Site) -> None:
    """The source has a change that the dimension lacks."""
    site.require(site.design.source and site.member.live)
    site.member.source_drift = 1
    site.expect("source_mismatch")


@_defect
def missed_delete(site: Site) -> None:
    """The source no longer has a member that is still current."""
    site.require(site.design.source and site.member.live)
    site.member.in_source = False
    site.expect("source_mismatch")


# Keys


@_defect
def null_key(site: Site) -> None:
    """An added row has NULL in the last part of its key."""
    key = (*site.member.key[:-1], None)
    site.require(all(member.key != key for member in site.dimension.members))
    site.add_member(key).in_source = False
    site.expect("null_business_key", key=key)


@_defect
def key_variant(site: Site) -> None:
    """A member starts a second history, under its key in lower case or with a trailing space."""
    first, *rest = site.member.key
    site.require(isinstance(first, str))
    variant = site.add_member((site.random.choice([first.lower(), f"{first} "]), *rest))
    site.expect("business_key_variant")
    site.expect("business_key_variant", "unreferenced_member", key=variant.key)


@_defect
def unused_member(site: Site) -> None:
    """An added member has no facts."""
    site.expect("unreferenced_member", key=site.add_member(site.unused_key()).key)


# Facts


@_defect
def orphan_fact(site: Site) -> None:
    """A fact has a surrogate key that the dimension lacks."""
    reference, link = site.spare_reference(link for link in site.design.links if link.by_surrogate_key)
    reference.surrogate_key = next(site.dimension.serial)
    key = None if link.by_business_key else {site.design.surrogate_key or "": reference.surrogate_key}
    site.expect("fact_fk_missing", key=key, fact_table=link.table)


@_defect
def fact_on_wrong_version(site: Site) -> None:
    """An old fact points at the member's current version."""
    last = site.plain_history(2)[-1]
    reference, link = site.spare_reference(link for link in site.design.links if link.by_surrogate_key)
    site.require(reference.surrogate_key != last.surrogate_key)
    reference.surrogate_key = last.surrogate_key
    site.expect("fact_outside_window", fact_table=link.table)


@_defect
def fact_before_member(site: Site) -> None:
    """A fact has a business key that the dimension lacks."""
    reference, link = site.spare_reference(link for link in site.design.links if not link.by_surrogate_key)
    reference.key = site.unused_key()
    site.expect("fact_no_version", key=reference.key, fact_table=link.table)


@_defect
def fact_on_placeholder(site: Site) -> None:
    """A fact of a known member points at the placeholder."""
    site.require(site.design.has_placeholder)
    links = (link for link in site.design.links if link.by_surrogate_key and link.by_business_key)
    reference, link = site.spare_reference(links)
    reference.surrogate_key = UNKNOWN
    site.expect("fact_on_unknown_member", fact_table=link.table)
