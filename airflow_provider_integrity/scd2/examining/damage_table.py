"""Everything that the rules found in a dimension, as one table of damage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...probe.sql import Node, Slot, number, sql, string
from ..checks import Reads
from ..checks.selection import Selection, Target
from ..dimension import BoundDimension
from ..finding_ids import is_id
from ..queries import values
from ..queries.nodes import at, col, indicator, present, switch, union_all
from ..queries.runner import QueryRunner
from . import fact_joins, pieces
from .incremental import Scope
from .rule_queries import apply_rules, load_time, with_neighbours

_TARGETS_PER_PASS = 200
"""Each adds three columns to a query, and PostgreSQL allows 1,664."""


@dataclass(frozen=True)
class Evidence:
    """The rows that the rules are applied to. What is None is known to hold no damage."""

    bound: BoundDimension
    slots: Mapping[str, Slot]
    scope: Scope | None
    history: BoundDimension | None
    has_keyless_rows: bool
    facts: Sequence[Node]
    """For each link, the facts that were placed."""
    placed: Mapping[str, Node]
    """By fact link: see `fact_joins`."""
    unreferenced: Node | None
    occasions: Mapping[str, str]
    """By check: what else goes into its id, so that accepting one event does not hide the next."""


def damage_table(
    evidence: Evidence, targets: Sequence[Target], selection: Selection, runner: QueryRunner, *, itemised: bool = False
) -> Node | None:
    """A table with a row for each place where a rule fired, or None if none can.

    It has the columns of `apply_rules`, and the finding's id and subject (a token), member_no and accepted.
    If `itemised`, it has the columns of `pieces` too, and facts that differ in time or measure have rows of their own.
    """
    bound, engine = evidence.bound, runner.engine
    parts = list(_parts(evidence, targets, runner, itemised))
    if not parts:
        return None
    for_the_table = [(target.number, string("")) for target in targets if target.check.one_for_the_table]
    subject = switch(col("target"), for_the_table, col("member")) if for_the_table else col("member")
    prefixes = {t.number: t.topic.prefix(bound.name) + evidence.occasions.get(t.check.id, "") for t in targets}
    prefix = switch(col("target"), ((target, string(text)) for target, text in prefixes.items()))
    identified = sql(
        "SELECT d.*, $subject AS subject, $id AS id, $member_no AS member_no FROM $parts",
        subject=subject,
        id=engine.digest(engine.concat([prefix, subject])),
        member_no=engine.digest(col("member")),
        parts=at(union_all(parts), "d"),
    )
    if not engine.has_md5:
        findings = sql("SELECT DISTINCT id, target, subject FROM $identified", identified=at(identified, "d"))
        for id_, target, text in runner.stream(findings):
            runner.ids.add(id_, prefixes[target] + text)
    accepted = [runner.ids.number_of(id_) for id_ in selection.accepted if is_id(id_)]
    query = sql(
        "SELECT d.*, $accepted AS accepted FROM $identified WHERE $in_scope",
        accepted=indicator(engine.among(col("id"), accepted)) if accepted else number(0),
        identified=at(runner.define("identified", identified), "d"),
        in_scope=evidence.scope.holds(targets) if evidence.scope else sql("1 = 1"),
    )
    return runner.keep("damage", query)


def _parts(evidence: Evidence, targets: Sequence[Target], runner: QueryRunner, itemised: bool) -> Iterator[Node]:
    bound, slots = evidence.bound, evidence.slots
    reading = {reads: [target for target in targets if target.check.reads is reads] for reads in Reads}
    undated = {"happened_at": values.no_instant(bound.engine)}
    of_versions = {"member": bound.token()}
    more = pieces.columns(bound) if itemised else {}
    if evidence.history:
        for start in range(0, len(reading[Reads.HISTORY]), _TARGETS_PER_PASS):
            aimed = reading[Reads.HISTORY][start : start + _TARGETS_PER_PASS]
            rows = with_neighbours(evidence.history, aimed, slots, *(pieces.inputs(bound, aimed) if itemised else ()))
            yield apply_rules(bound, runner, rows, aimed, slots, of_versions, more)
    if evidence.has_keyless_rows and (aimed := reading[Reads.KEYLESS]):
        rows = keyless_rows(bound, *(pieces.inputs(bound, aimed) if itemised else ()))
        yield apply_rules(bound, runner, rows, aimed, slots, of_versions, more)
    if evidence.unreferenced and (aimed := reading[Reads.UNREFERENCED]):
        yield apply_rules(bound, runner, evidence.unreferenced, aimed, slots, {**of_versions, **undated}, more)
    for link, facts in zip(bound.facts, evidence.facts, strict=False):
        if link.name in evidence.placed and (aimed := [target for target in targets if target.facts is link]):
            columns = {"member": col("member"), "pointer": col("pointer"), **undated}
            rows = (
                fact_joins.place(bound, link, facts, runner, itemised=True) if itemised else evidence.placed[link.name]
            )
            fired = apply_rules(bound, runner, rows, aimed, slots, columns, more)
            yield fired if itemised else sql("SELECT DISTINCT * FROM $fired", fired=at(fired, "fired"))


def keyless_rows(bound: BoundDimension, *more: Node) -> Node:
    """The rows with a NULL in their key. The placeholder member may have one."""
    no_key = sql("NOT $has_key", has_key=present(map(values.cell, bound.key)))
    keyless = sql("$no_key AND $placeholder = 0", no_key=no_key, placeholder=indicator(bound.is_placeholder()))
    return bound.versions(*load_time(bound), *more).where(keyless, copy=False)
