"""A finding's impact: count the facts in a damaged window or at fault themselves, and sum their money, each once."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ...model.audit_result import Impact
from ...probe.sql import Node, Slot, number, sql
from ..binding.dimension import BoundFacts
from ..detection.detect import Detection
from ..detection.fact_joins import can_be_joined
from ..sql.measures import measure_text, total
from ..sql.nodes import at, col, cols, named, union_all
from ..sql.runner import whole
from ..sql.sweep import MOST_PAIRED, sweep

_FAULT = "CASE WHEN $fires THEN $n ELSE -1 END"
# Facts that agree on `group` are one row, so DISTINCT takes each once however many windows hold it.
_HITS = """
SELECT DISTINCT $by, $group, $sums FROM $violations
LEFT JOIN $facts ON d.member_no = x.member_no
    AND ((x.event_last >= d.from_at AND x.event_at < d.to_at AND d.from_at < d.to_at) OR d.target IN ($faults))
"""
_FACING = (
    "SELECT $by, x.* FROM (SELECT DISTINCT $by, member_no FROM $windows) AS d JOIN $facts ON d.member_no = x.member_no"
)
_WINDOWS = "SELECT $by, member_no, from_at AS start_at, to_at AS end_at FROM $violations WHERE from_at < to_at"
_AT_FAULT = """
SELECT $by, $group, $sums FROM (SELECT DISTINCT $by, member_no, target AS failed FROM $violations) AS d
LEFT JOIN $facts ON d.member_no = x.member_no AND d.failed IN ($faults)
"""


@dataclass(frozen=True)
class FactsAtRisk:
    """The joined facts of every link, ready to be matched to violations."""

    table: Node | None
    links: list[BoundFacts]
    sums: list[str]
    """Two columns for each link: its number of facts, and their measure."""
    faults: list[str]
    """The columns that hold the numbers of the checks that a fact fails."""
    sweeps: bool
    """Whether a member has too many violations to pair each with each of its facts."""

    @property
    def columns(self) -> list[Node]:
        """What `totals` adds to the groups, and `read` takes."""
        return cols(self.sums)

    def totals(self, violations: Node, by: Sequence[str]) -> Node:
        """A query with a row for each group of the violations."""
        groups = cols(by)
        if self.table is None:
            zeros = [named(number(0), name) for name in self.sums]
            return sql("SELECT DISTINCT $by, $zeros FROM $rows", by=groups, zeros=zeros, rows=at(violations, "d"))
        group = ["member_no", "link", "event_at", "event_last", *self.faults]
        slots: dict[str, Slot] = {
            "by": cols(by, "d"),
            "group": cols(group, "x"),
            "sums": cols(self.sums, "x"),
            "violations": at(violations, "d"),
            "facts": at(self.table, "x"),
            "faults": cols(self.faults, "x"),
        }
        if self.sweeps:
            windows, exact = sql(_WINDOWS, **slots), all(link.is_exact for link in self.links)
            facing = sql(_FACING, windows=at(windows, "d"), **slots)
            swept = sweep(facing, windows, [*by, "member_no"], [*group[1:], *self.sums], exact=exact)
            query = "SELECT $columns FROM $swept WHERE holding > 0"
            inside = sql(query, columns=cols([*by, *group, *self.sums]), swept=at(swept, "s"))
            hits = sql("SELECT DISTINCT * FROM $both", both=at(union_all([sql(_AT_FAULT, **slots), inside]), "b"))
        else:
            hits = sql(_HITS, **slots)
        measures = [measure for link in self.links for measure in (None, link.measure)]
        sums = [
            named(sql("COALESCE($total, 0)", total=total(col(name), measure)), name)
            for name, measure in zip(self.sums, measures, strict=True)
        ]
        return sql("SELECT $by, $sums FROM $hits GROUP BY $by", by=groups, sums=sums, hits=at(hits, "hits"))

    def weights(self) -> list[Node]:
        """The measure and the number of facts at risk, to rank by."""
        if not self.links:
            return []
        amounts = [sql("ABS(CAST($amount AS DOUBLE))", amount=amount) for amount in self.columns[1::2]]
        return [_added(amounts), _added(self.columns[::2])]

    def read(self, sums: Sequence[Any], only: BoundFacts | None = None) -> list[Impact]:
        """`only` is the fact table that a finding is about. A link without an event time has no facts in windows."""
        return [
            Impact(
                table=link.name,
                rows=whole(rows),
                measure=measure_text(Decimal(str(amount)), link.measure) if link.measure else None,
                measure_column=link.link.measure,
            )
            for link, rows, amount in zip(self.links, sums[::2], sums[1::2], strict=True)
            if (link is only if only else link.event_time or whole(rows))
        ]


def gather_facts(detection: Detection) -> FactsAtRisk:
    bound, rows = detection.bound, detection.rows
    links = [link for link in bound.facts if can_be_joined(link)]
    sums = [f"{what}_{n}" for n in range(len(links)) for what in ("facts", "amount")]
    targets = [[target for target in detection.targets if target.facts is link] for link in links]
    faults = [f"fault_{n}" for n in range(max([1, *map(len, targets)]))]

    def grouped(index: int, link: BoundFacts) -> Node:
        failed = [
            sql(_FAULT, fires=sql(target.conditions[0].fires, **rows.slots), n=number(target.number))
            for target in targets[index]
        ]
        failed += [number(-1)] * (len(faults) - len(failed))
        marked = sql(
            "SELECT $member_no AS member_no, event_at, event_last, $faults, facts, amount FROM $joined",
            member_no=rows.runner.engine.digest(col("member")),
            faults=list(map(named, failed, faults)),
            joined=at(rows.joined[link.name], "p"),
        )
        own = {f"facts_{index}": sql("SUM(facts)"), f"amount_{index}": total(col("amount"), link.measure)}
        return sql(
            "SELECT $link AS link, $group, $sums FROM $marked GROUP BY $group",
            link=number(index),
            group=cols(("member_no", "event_at", "event_last", *faults)),
            sums=[named(own.get(name, number(0)), name) for name in sums],
            marked=at(marked, "m"),
        )

    queries = [grouped(index, link) for index, link in enumerate(links) if link.name in rows.joined]
    table = rows.runner.keep("at_risk", union_all(queries)) if queries else None
    # A sweep reads the violations three times, and a server would work them out anew for each.
    sweeps = rows.runner.scratch and detection.longest_finding > MOST_PAIRED
    return FactsAtRisk(table, links, sums, faults, sweeps)


def _added(terms: Sequence[Node]) -> Node:
    return sql("$a + $b", a=terms[0], b=_added(terms[1:])) if terms[1:] else terms[0]


def impact_size(impact: Sequence[Impact]) -> tuple[Decimal, int]:
    """`FactsAtRisk.weights`, in Python."""
    measures = [Decimal(part.measure) for part in impact if part.measure]
    return sum((abs(m) for m in measures if m.is_finite()), Decimal(0)), sum(part.rows for part in impact)
