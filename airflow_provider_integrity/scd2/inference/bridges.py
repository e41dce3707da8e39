"""Recognise a bridge, whose member is a pair of keys, even where one of them happens never to repeat."""

from collections.abc import Sequence
from itertools import combinations

from ...probe.types import Column, Kind
from . import naming
from .history import Chain, History

_MOST_ENDS = 4


def likeliest_pair(history: History, table: str, ends: Sequence[Column]) -> Chain | None:
    """The history of the pairs, if the table may be a bridge. `ends` are its keys, but for its own."""
    columns = history.relation.columns
    if len(ends) < 2 or not (naming.is_bridge(table, columns) or _looks_like_one(table, columns, ends)):
        return None
    chains = [history.chain(key) for size in (2, 3) for key in combinations(ends[:_MOST_ENDS], size)]
    return max(chains, key=lambda chain: (chain.touches, len(chain.key) == 2, -chain.overlaps))


def is_bridge(history: History, table: str, pair: Chain) -> bool:
    """Its name or its history must say so: a customer's segments are pairs too, and would never clash as such."""
    if naming.is_bridge(table, history.relation.columns):
        return True
    single = history.chain(pair.key[:1])
    are_simultaneous = 4 * single.twins >= single.versions
    are_unrelated = 10 * single.overlaps >= single.versions and single.closed >= max(3, 4 * single.touches)
    come_and_go = 2 * pair.touches < pair.closed or naming.names_two(table, pair.key)
    return (are_simultaneous or are_unrelated) and come_and_go and 10 * pair.overlaps < single.overlaps


def _looks_like_one(table: str, columns: Sequence[Column], ends: Sequence[Column]) -> bool:
    """It is about none of its keys alone, and describes nothing."""
    stems = set(map(naming.stem, ends))
    if "dim" in naming.words(table) or len(stems) < 2 or stems & {"", naming.subject(table).replace("_", "")}:
        return False
    texts = [each for each in columns if each.type.kind is Kind.TEXT and not naming.is_key(each)]
    return naming.names_two(table, ends) or not texts
