"""The facts at risk: those inside a damaged window, or at fault themselves, each counted once."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ...model.audit_result import Impact
from ...probe.sql import Node, Slot, number, sql
from ..binding.dimension import BoundDimension, BoundFacts
from ..checks.selection import SelectedCheck
from ..detection.fact_joins import can_be_placed
from ..sql import values
from ..sql.runner import QueryRunner, whole
from ..sql.values import at, col, named, union_all

# Facts that agree on `group` are one row, so DISTINCT takes each once however many windows hold it.
_HITS = """
SELECT DISTINCT $by, $group, $sums FROM $damage
LEFT JOIN $exposed ON d.member_no = x.member_no
    AND ((x.event_last >= d.from_at AND x.event_at < d.to_at AND d.from_at < d.to_at) OR d.target IN ($faults))
"""


class Exposure:
    """The placed facts of every link, ready to be joined to damage."""

    def __init__(
        self,
        bound: BoundDimension,
        placed: Mapping[str, Node],
        targets: Sequence[SelectedCheck],
        slots: Mapping[str, Slot],
        runner: QueryRunner,
    ) -> None:
        self._links = [link for link in bound.facts if can_be_placed(link)]
        self._sums = [f"{what}_{n}" for n in range(len(self._links)) for what in ("facts", "amount")]
        aimed = {link.name: [target for target in targets if target.facts is link] for link in self._links}
        self._faults = [f"fault_{n}" for n in range(max([1, *map(len, aimed.values())]))]
        queries = [
            self._exposed(bound, n, placed[link.name], aimed[link.name], slots)
            for n, link in enumerate(self._links)
            if link.name in placed
        ]
        self._table = runner.keep("exposed", union_all(queries)) if queries else None

    @property
    def columns(self) -> list[Node]:
        """What `totals` adds to the groups, and `read` takes."""
        return [col(name) for name in self._sums]

    def totals(self, damage: Node, by: Sequence[str]) -> Node:
        """A query with a row for each group of the damage."""
        groups = [col(name) for name in by]
        if self._table is None:
            zeros = [named(number(0), name) for name in self._sums]
            return sql("SELECT DISTINCT $by, $zeros FROM $damage", by=groups, zeros=zeros, damage=at(damage, "d"))
        hits = sql(
            _HITS,
            by=[col(name, "d") for name in by],
            group=[col(name, "x") for name in ("member_no", "link", "event_at", "event_last", *self._faults)],
            sums=[col(name, "x") for name in self._sums],
            damage=at(damage, "d"),
            exposed=at(self._table, "x"),
            faults=[col(name, "x") for name in self._faults],
        )
        measures = [measure for link in self._links for measure in (None, link.measure)]
        sums = [
            named(sql("COALESCE($total, 0)", total=values.total(col(name), measure)), name)
            for name, measure in zip(self._sums, measures, strict=True)
        ]
        return sql("SELECT $by, $sums FROM $hits GROUP BY $by", by=groups, sums=sums, hits=at(hits, "hits"))

    def weights(self) -> list[Node]:
        """The measure and the number of facts at risk, to rank by."""
        if not self._links:
            return []
        amounts = [sql("ABS(CAST($amount AS DOUBLE))", amount=amount) for amount in self.columns[1::2]]
        return [_added(amounts), _added(self.columns[::2])]

    def read(self, sums: Sequence[Any], only: BoundFacts | None = None) -> list[Impact]:
        """`only` is the fact table that a finding is about. A link without an event time has no facts in windows."""
        return [
            Impact(
                table=link.name,
                rows=whole(rows),
                measure=values.measure_text(Decimal(str(amount)), link.measure) if link.measure else None,
                measure_column=link.link.measure,
            )
            for link, rows, amount in zip(self._links, sums[::2], sums[1::2], strict=True)
            if (link is only if only else link.event_time or whole(rows))
        ]

    def _exposed(
        self, bound: BoundDimension, index: int, placed: Node, aimed: Sequence[SelectedCheck], slots: Mapping[str, Slot]
    ) -> Node:
        faults = [
            sql(
                "CASE WHEN $fires THEN $n ELSE -1 END",
                fires=sql(target.rules[0].fires, **slots),
                n=number(target.number),
            )
            for target in aimed
        ]
        faults += [number(-1)] * (len(self._faults) - len(faults))
        marked = sql(
            "SELECT $member_no AS member_no, event_at, event_last, $faults, facts, amount FROM $placed",
            member_no=bound.engine.digest(col("member")),
            faults=list(map(named, faults, self._faults)),
            placed=at(placed, "p"),
        )
        measure = self._links[index].measure
        own = {f"facts_{index}": sql("SUM(facts)"), f"amount_{index}": values.total(col("amount"), measure)}
        return sql(
            "SELECT $link AS link, $group, $sums FROM $marked GROUP BY $group",
            link=number(index),
            group=[col(name) for name in ("member_no", "event_at", "event_last", *self._faults)],
            sums=[named(own.get(name, number(0)), name) for name in self._sums],
            marked=at(marked, "m"),
        )


def _added(terms: Sequence[Node]) -> Node:
    return sql("$a + $b", a=terms[0], b=_added(terms[1:])) if terms[1:] else terms[0]


def at_risk(impact: Sequence[Impact]) -> tuple[Decimal, int]:
    """`Exposure.weights`, in Python."""
    measures = [Decimal(part.measure) for part in impact if part.measure]
    return sum((abs(m) for m in measures if m.is_finite()), Decimal(0)), sum(part.rows for part in impact)
