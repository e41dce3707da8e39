"""Every row on which a check fires in a dimension, as one table of violations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ...probe.engines.base import Engine
from ...probe.sql import Node, Slot, number, sql, string
from ...probe.types import Column
from ..binding.dimension import BoundDimension
from ..checks import Reads
from ..checks.definition import ComparedCells
from ..checks.selection import SelectedCheck, Selection
from ..finding_ids import is_id
from ..sql import values
from ..sql.runner import QueryRunner
from ..sql.values import at, col, indicator, named, present, switch, union_all
from . import fact_joins
from .conditions import apply_rules, load_time, with_neighbours
from .incremental import IncrementalScope

_TARGETS_PER_PASS = 200
"""Each adds three columns to a query, and PostgreSQL allows 1,664."""


def _baseline_columns(bound: BoundDimension) -> dict[str, Callable[[SelectedCheck], Node]]:
    """`cells` is a hash of the wrong values, the same on every engine, and `times` how often they are wrong."""
    return {"cells": partial(_cells, bound), "times": _times}


def inputs(bound: BoundDimension, targets: Sequence[SelectedCheck]) -> list[Node]:
    """What `columns` reads, beside the columns that the rules do."""
    read = {
        ComparedCells.END: [bound.valid_to],
        ComparedCells.ATTRIBUTES: [*bound.type1, *bound.type2] or bound.attributes,
    }
    return [
        named(_hash_of_cells(bound, described), cells.name.lower() + "_hash")
        for cells, described in read.items()
        if any(target.check.cells is cells for target in targets)
    ]


def cells_hash(audited: Engine, engine: Engine) -> Node:
    """The column `cells`, on the engine that `QueryRunner.with_md5` gave."""
    if audited.has_md5:
        return col("cells")
    text = sql("CAST(cells AS TEXT)")
    return sql("CASE WHEN $text = '0' THEN 0 ELSE $hashed END", text=text, hashed=engine.digest(text))


def _hash(engine: Engine, texts: Sequence[Node]) -> Node:
    """With no MD5, the text that `cells_hash` will hash."""
    return engine.portable_hash(texts) if engine.has_md5 else engine.exact_text(engine.joined(texts))


def _hash_of_cells(bound: BoundDimension, described: Sequence[Column]) -> Node:
    in_order = sorted(described, key=lambda each: each.name.casefold())
    texts = [values.as_text(bound.engine, values.cell(each), each.type) for each in in_order]
    return _hash(bound.engine, texts) if texts else number(0)


def _cells(bound: BoundDimension, target: SelectedCheck) -> Node:
    engine, cells = bound.engine, target.check.cells
    if target.check.reads is Reads.FACTS:
        return _hash(engine, [bound.axis.text(col("event_at")), col("measured")])
    if cells is ComparedCells.SURROGATE:
        return _hash(engine, [bound.surrogate_join.text(col("sk"), 0)])
    if cells is ComparedCells.TYPE1:
        n = bound.conventions.type1.index(target.topic.column or "")
        of, both = bound.type1[n].type, [col(f"type1_{n}"), col(f"latest_{n}")]
        return _hash(engine, [v if of.kind in values.HELD_AS_TEXT else values.as_text(engine, v, of) for v in both])
    return col(cells.name.lower() + "_hash") if cells else number(0)


def _times(target: SelectedCheck) -> Node:
    if target.check.reads is not Reads.FACTS:
        return number(1)
    return sql("facts * $weight", weight=sql(target.check.weight))


@dataclass(frozen=True)
class Evidence:
    """The rows that the rules are applied to. What is None is known to hold no damage."""

    bound: BoundDimension
    slots: Mapping[str, Slot]
    scope: IncrementalScope | None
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
    evidence: Evidence,
    targets: Sequence[SelectedCheck],
    selection: Selection,
    runner: QueryRunner,
    *,
    itemised: bool = False,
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


def _parts(evidence: Evidence, targets: Sequence[SelectedCheck], runner: QueryRunner, itemised: bool) -> Iterator[Node]:
    bound, slots = evidence.bound, evidence.slots
    reading = {reads: [target for target in targets if target.check.reads is reads] for reads in Reads}
    undated = {"happened_at": values.no_instant(bound.engine)}
    of_versions = {"member": bound.token()}
    more = _baseline_columns(bound) if itemised else {}
    if evidence.history:
        for start in range(0, len(reading[Reads.HISTORY]), _TARGETS_PER_PASS):
            aimed = reading[Reads.HISTORY][start : start + _TARGETS_PER_PASS]
            rows = with_neighbours(evidence.history, aimed, slots, *(inputs(bound, aimed) if itemised else ()))
            yield apply_rules(bound, runner, rows, aimed, slots, of_versions, more)
    if evidence.has_keyless_rows and (aimed := reading[Reads.KEYLESS]):
        rows = keyless_rows(bound, *(inputs(bound, aimed) if itemised else ()))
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
