"""Apply the checks' conditions to a dimension's rows. Each row on which one fires is a violation."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from ...probe.engines.base import Engine
from ...probe.sql import Node, Slot, any_of, number, sql, string
from ...probe.types import Column
from ..binding.dimension import BoundDimension
from ..checks import Condition, Reads
from ..checks.base import ComparedCells
from ..checks.selection import SelectedCheck
from ..finding_ids import is_id
from ..sql.key_tokens import token
from ..sql.nodes import at, col, cols, indicator, named, named_all, switch, union_all
from ..sql.runner import QueryRunner
from ..sql.time_axis import TimeAxis
from ..sql.values import HELD_AS_TEXT, HIGH_DATES_FROM, as_text, cell_text, exact, filled, fingerprint, no_instant
from .fact_joins import join_facts
from .incremental import IncrementalScope

_LASTS_A_ZONE_OFFSET = """
$within AND $end >= $earliest AND (EXTRACT(MINUTE FROM $end) - EXTRACT(MINUTE FROM $start)) IN (-30, 0, 30)
    AND FLOOR(EXTRACT(SECOND FROM $end)) = FLOOR(EXTRACT(SECOND FROM $start))
"""
_TIE_BREAKING_COLUMNS = 8
_TARGETS_PER_PASS = 200
"""Each adds three columns to a query, and PostgreSQL allows 1,664."""


@dataclass(frozen=True)
class CheckInputs:
    """The rows that the conditions are applied to. What is None is known to hold no violation."""

    bound: BoundDimension
    slots: Mapping[str, Slot]
    scope: IncrementalScope | None
    history: BoundDimension | None
    has_keyless_rows: bool
    facts: Sequence[Node]
    """For each link, the facts that were joined."""
    joined: Mapping[str, Node]
    """By fact link: see `join_facts`."""
    unreferenced: Node | None
    id_suffixes: Mapping[str, str]
    """By check: what else goes into its id, so that accepting one event does not hide the next."""
    accepted: Collection[str]


def violations_table(
    inputs: CheckInputs, targets: list[SelectedCheck], runner: QueryRunner, *, itemised: bool = False
) -> Node | None:
    """A table with a row for each violation, or None if there can be none.

    It has the columns of `_apply_conditions`, and the finding's id and subject (a token), member_no and accepted.
    If `itemised`, facts that differ in time or measure have rows of their own, and two columns are added: cells, a hash
    of the wrong values that is the same on every engine, and times, how often they are wrong.
    """
    bound, engine = inputs.bound, runner.engine
    parts = list(_parts(inputs, targets, runner, itemised))
    if not parts:
        return None
    for_the_table = [(target.number, string("")) for target in targets if target.check.one_for_the_table]
    subject = switch(col("target"), for_the_table, col("member")) if for_the_table else col("member")
    prefixes = {t.number: t.finding_type.prefix(bound.name) + inputs.id_suffixes.get(t.check.id, "") for t in targets}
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
    accepted = [runner.ids.number_of(id_) for id_ in inputs.accepted if is_id(id_)]
    query = sql(
        "SELECT d.*, $accepted AS accepted FROM $identified WHERE $in_scope",
        accepted=indicator(engine.among(col("id"), accepted)) if accepted else number(0),
        identified=at(runner.define("identified", identified), "d"),
        in_scope=inputs.scope.holds(targets) if inputs.scope else sql("1 = 1"),
    )
    return runner.keep("violations", query)


def _parts(inputs: CheckInputs, targets: list[SelectedCheck], runner: QueryRunner, itemised: bool) -> Iterator[Node]:
    bound, apply = inputs.bound, partial(_apply_conditions, inputs, runner, itemised)
    reading = {reads: [target for target in targets if target.check.reads is reads] for reads in Reads}
    undated = no_instant(bound.engine)
    if inputs.history:
        for start in range(0, len(reading[Reads.HISTORY]), _TARGETS_PER_PASS):
            chosen = reading[Reads.HISTORY][start : start + _TARGETS_PER_PASS]
            cells = _compared_cells(bound, chosen) if itemised else []
            yield apply(_with_neighbours(inputs.history, chosen, inputs.slots, *cells), chosen)
    if inputs.has_keyless_rows and (chosen := reading[Reads.KEYLESS]):
        yield apply(_keyless_rows(bound, *(_compared_cells(bound, chosen) if itemised else ())), chosen)
    if inputs.unreferenced and (chosen := reading[Reads.UNREFERENCED]):
        yield apply(inputs.unreferenced, chosen, happened_at=undated)
    for link, facts in zip(bound.facts, inputs.facts, strict=False):
        if link.name in inputs.joined and (chosen := [target for target in targets if target.facts is link]):
            rows = join_facts(bound, link, facts, runner, itemised=True) if itemised else inputs.joined[link.name]
            fired = apply(rows, chosen, member=col("member"), pointer=col("pointer"), happened_at=undated)
            yield fired if itemised else sql("SELECT DISTINCT * FROM $fired", fired=at(fired, "fired"))


def _keyless_rows(bound: BoundDimension, *more: Node) -> Node:
    """The rows with a NULL in their key. The placeholder member may have one."""
    placeholder = indicator(bound.is_placeholder())
    keyless = sql("(NOT $has_key) AND $placeholder = 0", has_key=filled(bound.key), placeholder=placeholder)
    return bound.versions(*_loaded(bound), *more).where(keyless, copy=False)


def _with_neighbours(
    bound: BoundDimension, targets: Sequence[SelectedCheck], slots: Mapping[str, Slot], *more: Node
) -> Node:
    """The members' versions, with the columns that the conditions use to look at other rows."""
    engine = bound.engine
    using = dict(item for target in targets for each in target.conditions for item in each.using.items())
    # Rows with one window must still come in one order, or findings would differ between runs and engines.
    in_order = ["start_at", "end_at", "deleted", *["loaded"] * bool(bound.loaded_at)]
    in_order += [*(f"type1_{n}" for n in range(min(len(bound.type1), _TIE_BREAKING_COLUMNS))), "tracked"]
    words = {*re.findall(r"\w+", " ".join(using.values())), *in_order}
    extra = {f"type1_{n}": exact(engine, each) for n, each in enumerate(bound.type1) if f"type1_{n}" in words}
    extra["tracked"] = fingerprint(engine, bound.type2 or bound.attributes or [bound.valid_from])
    if "whole_row" in words:
        extra["whole_row"] = fingerprint(engine, bound.relation.columns)
    if "folded_key" in words:
        extra["folded_key"] = token(engine, bound.folded_key())
    slots = {**slots, "key": bound.keys(), "token": bound.token(), "in_order": cols(in_order)}
    return sql(
        "SELECT v.*, $neighbours FROM $members",
        neighbours=[named(sql(template, **slots), name) for name, template in using.items()],
        members=at(bound.members(*_loaded(bound), *more, *named_all(extra)), "v"),
    )


def _loaded(bound: BoundDimension) -> list[Node]:
    return [named(bound.loads.on(bound.axis), "loaded")] if bound.loads else []


def _apply_conditions(
    inputs: CheckInputs, runner: QueryRunner, itemised: bool, rows: Node, targets: list[SelectedCheck], **columns: Node
) -> Node:
    """A query for target, cause, from_at, to_at, member, pointer and happened_at. `columns` overrides any."""
    bound, slots, axis = inputs.bound, inputs.slots, inputs.bound.axis
    owners = [target for target in targets for _ in target.conditions]
    conditions = [each for target in targets for each in target.conditions]
    marks = [named(indicator(sql(each.fires, **slots)), f"fires_{n}") for n, each in enumerate(conditions)]
    marked = runner.define("marked", sql("SELECT r.*, $marks FROM $rows", marks=marks, rows=at(rows, "r")))
    windows = [[sql(edge, **slots) for edge in each.window or ()] for each in conditions]

    def by_condition(outcomes: Iterable[Node | None]) -> Node:
        cases = [(n, outcome) for n, outcome in enumerate(outcomes) if outcome]
        return switch(col("rule_no"), cases) if cases else axis.nowhere

    selected = {
        "target": by_condition(number(target.number) for target in owners),
        "cause": by_condition(_cause(axis, *each, slots) for each in zip(conditions, windows, strict=True)),
        "from_at": by_condition(window[0] if window else None for window in windows),
        "to_at": by_condition(window[1] if window else None for window in windows),
        "member": bound.token(),
        "pointer": string(""),
        "happened_at": by_condition(_load_time(bound, each) for each in conditions),
        **columns,
    }
    if itemised:
        selected["cells"] = by_condition(_cells(bound, target) for target in owners)
        selected["times"] = by_condition(map(_times, owners))
    fires = [col(mark.alias) for mark in marks]
    return sql(
        "SELECT $selected FROM $marked CROSS JOIN $numbers WHERE $any_fires AND $this_fires = 1",
        selected=named_all(selected),
        marked=at(marked, "m"),
        numbers=at(union_all([sql("SELECT $n AS rule_no", n=number(n)) for n in range(len(fires))]), "rule_numbers"),
        any_fires=any_of(sql("$fires = 1", fires=each) for each in fires),
        this_fires=by_condition(fires),
    )


def _load_time(bound: BoundDimension, condition: Condition) -> Node:
    if not bound.axis.has_clock:
        return col("loaded") if bound.loaded_at else no_instant(bound.engine)
    return sql(condition.loaded if bound.loaded_at else condition.happened)


def _cause(axis: TimeAxis, condition: Condition, window: Sequence[Node], slots: Mapping[str, Slot]) -> Node:
    cause = number(condition.cause.rank)
    for test, other in reversed(condition.unless):
        when = sql(test, **(_zone_slots(axis, *window) if "zone_offset" in test else slots))
        cause = sql("CASE WHEN $when THEN $other ELSE $rest END", when=when, other=number(other.rank), rest=cause)
    return cause


def _zone_slots(axis: TimeAxis, start: Node, end: Node) -> dict[str, Node]:
    engine = axis.engine
    if not axis.has_clock:
        return dict.fromkeys(("within_a_zone_offset", "lasts_a_zone_offset"), sql("1 = 0"))
    # Near the last date that an engine knows, a shift would overflow.
    guarded = sql("CASE WHEN $at < $high THEN $at END", at=start, high=engine.instant_literal(HIGH_DATES_FROM))
    within = sql("$end <= $latest", end=end, latest=engine.shift(guarded, timedelta(hours=14)))
    earliest = engine.shift(guarded, timedelta(hours=1))
    lasts = sql(_LASTS_A_ZONE_OFFSET, within=within, start=start, end=end, earliest=earliest)
    return {"within_a_zone_offset": within, "lasts_a_zone_offset": lasts}


def _compared_cells(bound: BoundDimension, targets: Sequence[SelectedCheck]) -> list[Node]:
    """What `_cells` reads, beside the columns that the conditions do."""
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
    texts = [cell_text(bound.engine, each) for each in in_order]
    return _hash(bound.engine, texts) if texts else number(0)


def _cells(bound: BoundDimension, target: SelectedCheck) -> Node:
    engine, cells = bound.engine, target.check.cells
    if target.facts:
        return _hash(engine, [bound.axis.text(col("event_at")), col("measured")])
    if cells is ComparedCells.SURROGATE:
        return _hash(engine, [bound.surrogate_join.text(col("sk"), 0)])
    if cells is ComparedCells.TYPE1:
        n = bound.conventions.type1.index(target.finding_type.column or "")
        of, both = bound.type1[n].type, [col(f"type1_{n}"), col(f"latest_{n}")]
        return _hash(engine, [v if of.kind in HELD_AS_TEXT else as_text(engine, v, of) for v in both])
    return col(cells.name.lower() + "_hash") if cells else number(0)


def _times(target: SelectedCheck) -> Node:
    return sql("facts * $weight", weight=sql(target.check.weight)) if target.facts else number(1)
