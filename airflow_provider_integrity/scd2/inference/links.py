"""Find the fact tables that refer to a dimension: nominated by their columns' names, confirmed by a join."""

from collections.abc import Sequence
from datetime import timedelta

from ...probe.relation import Relation
from ...probe.sql import Node, sql
from ...probe.types import INSTANTS, Column, Kind
from ..join_keys import meet_as_text
from ..queries.nodes import col, equal, named
from ..queries.runner import whole
from ..queries.values import exact, instant
from . import naming
from .catalog import Table
from .history import count_if, filled
from .keys import names
from .proposal import Proposal, counted
from .recognising import Shape

_MOST_TIMES = 4


class Linker:
    def __init__(self, dimension: Table, shape: Shape, surrogate: Column | None, step: timedelta) -> None:
        self._dimension, self._shape, self._surrogate, self._step = dimension, shape, surrogate, step

    def link(self, table: Table) -> Proposal | None:
        keys = [self._surrogate] if self._surrogate else [], self._shape.chain.key
        if not any(self._counterparts(table.described, key) for key in keys) or table.unreadable(rows=True):
            return None
        facts = table.relation
        by_surrogate, by_key = (self._joinable(facts, key) for key in keys)
        times = [each for each in facts.columns if each.type.kind in INSTANTS and not naming.is_bookkeeping(each)]
        measure = naming.likeliest_measure([each for each in facts.columns if each not in by_surrogate + by_key])
        is_named_fact = naming.is_fact_table(table.name)
        if not by_surrogate and not (by_key and times and (is_named_fact or self._holds_events(table, measure))):
            return None
        own = [self._surrogate] if by_surrogate and self._surrogate else self._shape.chain.key
        rows, found, *inside = self._join(facts, by_surrogate or by_key, own, times[:_MOST_TIMES])
        if 2 * found < rows or not (rows or is_named_fact):
            return None
        link = Proposal()
        link.guess(*table.place(), f"{found:,} of its {counted(rows, 'row')} with a key find it in this dimension.")
        if by_surrogate:
            link.guess("surrogate_key", by_surrogate[0].name)
        if by_key:
            link.guess("business_key", names(by_key))
        self._guess_event_time(link, dict(zip(times, inside, strict=False)), found)
        if measure:
            link.guess("measure", measure.name)
        return link

    def _counterparts(self, facts: Relation, columns: Sequence[Column]) -> list[Column]:
        """The fact's columns for all of these, or none. A dimension's `id` is a fact's `customer_id`."""
        about = naming.subject(self._dimension.name)
        by_words = {"_".join(naming.words(each.name)): each for each in facts.columns}
        found = []
        for each in columns:
            own = "_".join(naming.words(each.name))
            wanted = [f"{about}_{own}"] if own in ("id", "key", "sk", "code") else [own, f"{about}_{own}"]
            if each == self._surrogate:
                natural = {"_".join(naming.words(part.name)) for part in self._shape.chain.key}
                wanted = [name for name in (*wanted, f"{about}_sk", f"{about}_key") if name not in natural]
            found += [by_words[name] for name in wanted if name in by_words][:1]
        return found if len(found) == len(columns) else []

    def _joinable(self, facts: Relation, columns: Sequence[Column]) -> list[Column]:
        found = self._counterparts(facts, columns)
        return [] if any(map(meet_as_text, zip(found, columns, strict=False))) else found

    def _holds_events(self, table: Table, measure: Column | None) -> bool:
        """A source or staging copy of the dimension has its key too, but also most of its other columns."""
        shared = [each for each in table.relation.columns if self._dimension.relation.find(each.name)]
        is_copy = 2 * (len(shared) - len(self._shape.chain.key)) >= len(table.relation.columns) - 1
        return bool(measure) and not (is_copy or naming.is_staging_table(table.name))

    def _join(self, facts: Relation, theirs: Sequence[Column], own: Sequence[Column], times: list[Column]) -> list[int]:
        """The facts with a key, those that find it, and for each time those that fall in its member's lifetime."""
        history = self._shape.history
        keys = [col(f"k{index}") for index in range(len(own))]
        end = history.engine.shift(history.end, self._step) if self._step else history.end
        instants = [named(instant(history.engine, at), f"t{index}") for index, at in enumerate(times)]

        def keyed(relation: Relation, columns: Sequence[Column], *more: Node) -> Node:
            parts = [named(exact(history.engine, part), f"k{index}") for index, part in enumerate(columns)]
            return relation.where(filled(columns)).select([*parts, *more])

        query = sql(
            """
            SELECT COUNT(*), COUNT(d.n), $inside FROM ($facts) AS f LEFT JOIN (
                SELECT $keys, COUNT(*) AS n, MIN(s) AS s, CASE WHEN COUNT(e) = COUNT(*) THEN MAX(e) END AS e
                FROM ($versions) AS v GROUP BY $keys
            ) AS d ON $same
            """,
            inside=[count_if(sql("$at >= d.s AND (d.e IS NULL OR $at < d.e)", at=col(at.alias))) for at in instants],
            facts=keyed(facts, theirs, *instants),
            versions=keyed(
                history.relation,
                own,
                named(history.start, "s"),
                named(sql("CASE WHEN NOT $is_open THEN $end END", is_open=history.is_open, end=end), "e"),
            ),
            keys=keys,
            same=equal([col(key.name, "f") for key in keys], [col(key.name, "d") for key in keys]),
        )
        return list(map(whole, history.engine.rows(query)[0]))

    def _guess_event_time(self, link: Proposal, inside: dict[Column, int], found: int) -> None:
        if not inside:
            return
        best = max(inside, key=inside.__getitem__)
        share = f"{inside[best]:,} of {found:,}"
        is_coarser = best.type.kind is Kind.DATE and self._shape.history.valid_from.type.kind is Kind.TIMESTAMP
        if inside[best] < (1 if is_coarser else 0.8) * found:
            link.doubt("event_time", f"the event time: by {best.name}, only {share} rows fall in their window.")
            return
        link.guess("event_time", best.name, f"By it, {share} rows fall in their window.")
        if rivals := [each.name for each in inside if each != best and inside[each] == inside[best]]:
            link.doubt("event_time", f"it from {', '.join(rivals)}.")
