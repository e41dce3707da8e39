"""An incremental audit's scope: the keys that were touched since a given time."""

from dataclasses import dataclass
from datetime import datetime

from ...probe.sql import Node, sql
from ...probe.types import Column, Kind
from ..checks.selection import Selection
from ..dimension import BoundDimension, BoundFacts
from ..queries import values
from ..queries.nodes import at, col, equal, named, present, union_all
from ..queries.runner import QueryRunner
from ..queries.tokens import token
from .key_subsets import View, distinct_keys, with_keys


@dataclass(frozen=True)
class Scope:
    since: datetime
    touched: Node
    """A table of keys, partial ones too."""
    rows: BoundDimension
    """Their histories."""
    with_partners: BoundDimension
    """Those, and the histories of keys that share a surrogate key or a spelling with them."""

    def view(self) -> View:
        return View(self.with_partners, [self._facts(link) for link in self.rows.facts])

    def member_numbers(self) -> Node:
        """A query for the hash of each touched key."""
        bound = self.rows
        hashed = named(bound.engine.digest(bound.token()), "member_no")
        return sql("SELECT $hashed FROM $touched", hashed=hashed, touched=at(self.touched, "r"))

    def is_recent(self, facts: BoundFacts) -> Node:
        """Whether a fact counts as new. Without an event time, any may be."""
        if facts.event_time is None:
            return sql("1 = 1")
        return _is_since(self.rows, col("event_at"), facts.event_time, self.since)

    def _facts(self, link: BoundFacts) -> Node:
        """At least the facts of the keys in scope, and new ones, which may be orphans."""
        bound = self.rows
        if link.key:
            known, found = self.touched, equal(bound.keys("f"), bound.keys("s"))
            maybe = sql("s.k0 IS NOT NULL OR NOT $has_key", has_key=present(bound.keys("f")))
        else:
            known = sql("SELECT DISTINCT sk FROM $rows", rows=at(bound.versions(), "v"))
            found, maybe = sql("f.sk = s.sk"), sql("s.sk IS NOT NULL")
        return sql(
            "SELECT f.* FROM $facts LEFT JOIN $known ON $found WHERE $maybe OR $recent",
            facts=at(bound.fact_rows(link), "f"),
            known=at(known, "s"),
            found=found,
            maybe=maybe,
            recent=self.is_recent(link),
        )


def narrow(bound: BoundDimension, since: datetime, selection: Selection, runner: QueryRunner) -> Scope:
    if bound.loaded_at is None:
        bound.engine.session.warn(
            f"{bound.name} declares no loaded_at, so since was read from the windows' ends."
            " Backdated changes go unseen."
        )
    touched = runner.keep("touched", _touched_keys(bound, since))
    examined = rows = with_keys(bound, touched, runner)
    if partners := _partners(bound, rows, selection):
        keys = runner.keep("examined", distinct_keys(bound, union_all([distinct_keys(bound, touched), *partners])))
        if not runner.scratch or _holds_more(keys, touched, runner):
            examined = with_keys(bound, keys, runner)
    return Scope(since, touched, rows, examined)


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


def _holds_more(keys: Node, touched: Node, runner: QueryRunner) -> bool:
    query = sql("SELECT (SELECT COUNT(*) FROM $a) - (SELECT COUNT(*) FROM $b)", a=at(keys, "a"), b=at(touched, "b"))
    return runner.counts(query)[0] > 0
