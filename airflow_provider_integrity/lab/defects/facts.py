"""Defects in the facts that refer to a member."""

from ..designs import UNKNOWN
from .victim import Victim


def orphan_fact(victim: Victim) -> None:
    """A fact has a surrogate key that the dimension lacks."""
    reference, link = victim.spare_reference(link for link in victim.design.links if link.by_surrogate_key)
    reference.surrogate_key = next(victim.dimension.serial)
    key = None if link.by_business_key else {victim.design.surrogate_key or "": reference.surrogate_key}
    victim.expect("fact_fk_missing", key=key, fact_table=link.table)


def fact_on_wrong_version(victim: Victim) -> None:
    """An old fact points at the member's current version."""
    last = victim.plain_history(2)[-1]
    reference, link = victim.spare_reference(link for link in victim.design.links if link.by_surrogate_key)
    victim.require(reference.surrogate_key != last.surrogate_key)
    reference.surrogate_key = last.surrogate_key
    victim.expect("fact_outside_window", fact_table=link.table)


def fact_of_another_member(victim: Victim) -> None:
    """A fact points at an added member, and not at the one that its business key names."""
    last = victim.plain_history(1)[-1]
    links = (link for link in victim.design.links if link.by_surrogate_key and link.by_business_key)
    reference, link = victim.spare_reference(links)
    victim.require(reference.surrogate_key == last.surrogate_key)
    reference.surrogate_key = victim.add_member(victim.unused_key()).versions[0].surrogate_key
    victim.expect("fact_wrong_member", fact_table=link.table)


def fact_before_member(victim: Victim) -> None:
    """A fact has a business key that the dimension lacks."""
    reference, link = victim.spare_reference(link for link in victim.design.links if not link.by_surrogate_key)
    reference.key = victim.unused_key()
    victim.expect("fact_no_version", key=reference.key, fact_table=link.table)


def fact_on_placeholder(victim: Victim) -> None:
    """A fact of a known member points at the placeholder."""
    victim.require(victim.design.has_placeholder)
    links = (link for link in victim.design.links if link.by_surrogate_key and link.by_business_key)
    reference, link = victim.spare_reference(links)
    reference.surrogate_key = UNKNOWN
    victim.expect("fact_on_unknown_member", fact_table=link.table)


DEFECTS = (orphan_fact, fact_on_wrong_version, fact_of_another_member, fact_before_member, fact_on_placeholder)
