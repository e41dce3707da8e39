"""An incremental audit's scope: the keys that were touched since a given time."""

from dataclasses import dataclass
from datetime import datetime

from ..probe.sql import Node, any_of, sql
from ..probe.types import Column, Kind
from . import values
from .binding import BoundDimension, BoundFacts
from .building import at, col, equal, named, present, union_all
from .identity import token
from .narrowing import View, distinct_keys, with_keys
from .selection import Selection
from .stages import Stages


@dataclass(frozen=True)
class Scope:
    since: datetime
    touched: Node
    """A table of keys, partial ones too."""
    view: View
    """It also holds the keys that share a surrogate key or a spelling with those touched."""

    def member_numbers(self) -> Node:
        """A query for the hash of each touched key."""
        bound = self.view.dimension
        hashed = named(bound.engine.digest(bound.token()), "member_no")
        return sql("SELECT $hashed FROM $touched", hashed=hashed, touched=at(self.touched, "r"))

    def is_recent(self, facts: BoundFacts) -> Node:
        """Whether a fact counts as new. Without an event time, any may be."""
        if facts.event_time is None:
            return sql("1 = 1")
        return _is_since(self.view.dimension, col("event_at"), facts.event_time, self.since)


def narrow(bound: BoundDimension, since: datetime, selection: Selection, stages: Stages) -> Scope:
    if bound.loaded_at is None:
        bound.engine.session.warn(
            f"{bound.name} declares no loaded_at, so since was read from the windows' ends."
            " Backdated changes go unseen."
        )
    touched = stages.keep("touched", _touched_keys(bound, since))
    examined = with_keys(bound, touched, stages)
    if partners := _partners(bound, examined, selection):
        keys = distinct_keys(bound, union_all([distinct_keys(bound, touched), *partners]))
        keys = stages.keep("examined", keys)
        if not stages.scratch or _holds_more(keys, touched, stages):
            examined = with_keys(bound, keys, stages)
    scope = Scope(since, touched, View(examined, []))
    return Scope(since, touched, View(examined, [_facts_in(scope, facts) for facts in bound.facts]))


def _touched_keys(bound: BoundDimension, since: datetime) -> Node:
    if bound.loaded_at:
        rows = bound.versions(named(values.instant(bound.engine, bound.loaded_at), "loaded"))
        touched = _is_since(bound, col("loaded"), bound.loaded_at, since)
    else:
        rows = bound.versions()
        touched = sql(
            "$started OR (is_open = 0 AND $ended)",
            started=_is_since(bound, col("start_at"), bound.valid_from, since),
            ended=_is_since(bound, col("end_at"), bound.valid_to, since),
        )
    return sql("SELECT DISTINCT $key FROM $rows WHERE $touched", key=bound.keys(), rows=at(rows, "v"), touched=touched)


def _is_since(bound: BoundDimension, instant: Node, described: Column, since: datetime) -> Node:
    """A row with no time may be new, and so may one that is dated with the day on which `since` falls."""
    if described.type.kind is Kind.DATE:
        since = datetime.combine(since, datetime.min.time())
    return sql("$at IS NULL OR $at >= $since", at=instant, since=bound.engine.instant_literal(since))


def _partners(bound: BoundDimension, touched: BoundDimension, selection: Selection) -> list[Node]:
    """Queries for the keys, touched or not, that a check must see beside the touched ones."""
    shared = []
    if selection.runs("duplicate_surrogate_key"):
        shared.append(bound.surrogate_cell())
    if selection.runs("business_key_variant"):
        folded = bound.folded_key()
        shared.append(token(bound.engine, folded) if folded[1:] else folded[0])
    return [
        sql(
            "SELECT $key FROM $everything WHERE shared IN (SELECT shared FROM $touched)",
            key=bound.keys(),
            everything=at(bound.members(named(value, "shared")), "v"),
            touched=at(touched.members(named(value, "shared")), "w"),
        )
        for value in shared
    ]


def _holds_more(keys: Node, touched: Node, stages: Stages) -> bool:
    query = sql("SELECT (SELECT COUNT(*) FROM $a) - (SELECT COUNT(*) FROM $b)", a=at(keys, "a"), b=at(touched, "b"))
    return stages.counts(query)[0] > 0


def _facts_in(scope: Scope, facts: BoundFacts) -> Node:
    """The facts of the keys in scope, and new ones, which may be orphans."""
    bound = scope.view.dimension
    query = sql("SELECT f.* FROM $facts", facts=at(bound.fact_rows(facts), "f"))
    reasons = [scope.is_recent(facts)]
    if facts.key:
        keys = at(distinct_keys(bound, bound.members()), "by_key")
        query = query.join(keys, on=equal(bound.keys("f"), bound.keys("by_key")), join_type="left", copy=False)
        reasons.append(present([col("k0", "by_key")]))
    if facts.surrogate:
        keys = at(sql("SELECT DISTINCT sk FROM $rows", rows=at(bound.members(), "v")), "by_sk")
        query = query.join(keys, on=sql("f.sk = by_sk.sk"), join_type="left", copy=False)
        reasons.append(present([col("sk", "by_sk")]))
    return query.where(any_of(reasons), copy=False)
