"""Defects in a member's flags, rows, values and keys."""

from ..daily_loads import AFTER_LAST_DAY, DAY
from .victim import Victim


def flag_off(victim: Victim) -> None:
    """The open version is not flagged current."""
    victim.require(victim.design.flag)
    victim.change(victim.plain_history(1)[-1], current=False)
    victim.expect("current_flag_mismatch")


def flag_left_on(victim: Victim) -> None:
    """A closed version is still flagged current."""
    victim.require(victim.design.flag)
    victim.change(victim.plain_history(2)[-2], current=True)
    victim.expect("current_flag_mismatch", "multiple_current_rows")


def deleted_again(victim: Victim) -> None:
    """A second tombstone follows the first."""
    last = victim.versions[-1]
    victim.require(last.deleted)
    victim.insert(last, start=AFTER_LAST_DAY, cents=last.cents)
    victim.change(last, end=AFTER_LAST_DAY, current=False)
    victim.expect("repeated_tombstone")


def twin(victim: Victim) -> None:
    """A closed row is there twice."""
    first = victim.plain_history(2)[0]
    victim.insert(first, **vars(first))
    victim.expect("exact_duplicate_row", "duplicate_valid_from")
    victim.doubled(first.start, first.end)
    if victim.design.surrogate_key:
        victim.expect("duplicate_surrogate_key")


def reused_surrogate_key(victim: Victim) -> None:
    """The second version, and its facts, have the first one's surrogate key."""
    victim.require(victim.design.surrogate_key)
    first, second, *_ = victim.plain_history(2)
    victim.change(second, surrogate_key=first.surrogate_key)
    for reference in victim.facts_in(second.start, second.end):
        reference.surrogate_key = first.surrogate_key
    victim.expect("duplicate_surrogate_key")


def no_surrogate_key(victim: Victim) -> None:
    """A version that has no facts has no surrogate key either."""
    victim.require(victim.design.surrogate_key)
    unused = [version for version in victim.plain_history(2) if not victim.facts_in(version.start, version.end)]
    victim.require(unused)
    victim.change(unused[0], surrogate_key=None)
    victim.expect("null_surrogate_key")


def needless_version(victim: Victim) -> None:
    """A version is split in two, though nothing changed."""
    version, start, end = victim.long_version(0)
    later = victim.insert(version, start=start + DAY, cents=version.cents)
    victim.change(version, end=later.start)
    for reference in victim.facts_in(later.start, end):
        reference.surrogate_key = later.surrogate_key
    victim.expect("redundant_version")


def stale_label(victim: Victim) -> None:
    """An overwrite of a type 1 column missed the first version."""
    victim.change(victim.plain_history(2)[0], label="Former name")
    victim.expect("type1_column_varies", column=victim.design.label)


def missed_update(victim: Victim) -> None:
    """The source has a change that the dimension lacks."""
    victim.require(victim.design.source and victim.member.live)
    victim.member.source_drift = 1
    victim.expect("source_mismatch")


def missed_delete(victim: Victim) -> None:
    """The source no longer has a member that is still current."""
    victim.require(victim.design.source and victim.member.live)
    victim.member.in_source = False
    victim.expect("source_mismatch")


def null_key(victim: Victim) -> None:
    """An added row has NULL in the last part of its key."""
    key = (*victim.member.key[:-1], None)
    victim.require(all(member.key != key for member in victim.dimension.members))
    victim.add_member(key).in_source = False
    victim.expect("null_business_key", key=key)


def key_variant(victim: Victim) -> None:
    """A member starts a second history, under its key in lower case or with a trailing space."""
    first, *rest = victim.member.key
    victim.require(isinstance(first, str))
    variant = victim.add_member((victim.random.choice([first.lower(), f"{first} "]), *rest))
    victim.expect("business_key_variant")
    victim.expect("business_key_variant", "unreferenced_member", key=variant.key)


def unused_member(victim: Victim) -> None:
    """An added member has no facts."""
    victim.expect("unreferenced_member", key=victim.add_member(victim.unused_key()).key)


DEFECTS = (
    flag_off,
    flag_left_on,
    deleted_again,
    twin,
    reused_surrogate_key,
    no_surrogate_key,
    needless_version,
    stale_label,
    missed_update,
    missed_delete,
    null_key,
    key_variant,
    unused_member,
)
