"""The steps that must stay off each member, since the evidence speaks against them."""

from collections.abc import Collection, Iterator, Mapping

from ...probe.writers.edits import Texts
from ..rehearsal.local_copy import LocalCopy
from ..rules import reasons
from ..rules.history import Histories
from ..rules.spelling import Spelling
from ..rules.steps import CLEAR_FLAGS, CLOSE_GAPS, REOPEN, REPOINT, SET_FLAGS, SHORTEN, Step
from .closings import Endings, find_endings
from .habits import Habits
from .identity import strangers
from .load_order import LoadOrder
from .references import through_unconfirmed_links, through_undeclared_keys
from .source import backed_by_source

_TRUST_THE_ORDER = (SHORTEN, CLOSE_GAPS, REOPEN, CLEAR_FLAGS, SET_FLAGS, REPOINT)
"""These take a key's rows for one member's versions, in the order of their starts."""


def objections(
    local: LocalCopy,
    histories: Histories,
    spelling: Spelling,
    allowed: Mapping[Texts, Collection[Step]],
    settled: Collection[Texts] = (),
) -> dict[Texts, dict[Step, str]]:
    """By member and step, the reason. A person has said in which order the `settled` members' versions stand."""
    endings = find_endings(local, histories, spelling, allowed)
    found: dict[Texts, dict[Step, str]] = {}
    for key, reason in _against_the_order(local, {key: endings[key] for key in endings if key not in settled}):
        found.setdefault(key, dict.fromkeys(_TRUST_THE_ORDER, reason))
    for key, reason in (*through_unconfirmed_links(local, endings), *through_undeclared_keys(local.tables, endings)):
        found.setdefault(key, {SHORTEN: reason})
    return found


def _against_the_order(local: LocalCopy, endings: Endings) -> Iterator[tuple[Texts, str]]:
    bound, source = local.tables.bound, local.tables.source
    habits = Habits(bound)
    order = LoadOrder(bound, habits, local.bound)
    for key, ending in endings.items():
        if reason := next(filter(None, map(order.objection, ending.closings)), None):
            yield key, reason
    if source:
        yield from ((key, reasons.SOURCE_BACKS_THE_OLD) for key in backed_by_source(bound, source, endings))
    yield from ((key, reasons.TWO_MEMBERS) for key in strangers(bound, habits, endings))
