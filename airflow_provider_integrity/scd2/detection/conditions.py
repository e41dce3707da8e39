"""Apply rules to rows, in one pass. Each row on which a rule fires becomes a row of damage."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta

from ...probe.sql import Node, Slot, any_of, number, sql, string
from ..binding.dimension import BoundDimension
from ..checks import Condition
from ..checks.selection import SelectedCheck
from ..sql import values
from ..sql.runner import QueryRunner
from ..sql.time_axis import TimeAxis
from ..sql.values import at, col, indicator, named, switch, token, union_all

_LASTS_A_ZONE_OFFSET = """
$within AND $end >= $earliest AND (EXTRACT(MINUTE FROM $end) - EXTRACT(MINUTE FROM $start)) IN (-30, 0, 30)
    AND FLOOR(EXTRACT(SECOND FROM $end)) = FLOOR(EXTRACT(SECOND FROM $start))
"""
_TIE_BREAKING_COLUMNS = 8


def time_slots(bound: BoundDimension) -> dict[str, Node]:
    return {"forever": bound.axis.forever, "now": bound.axis.at(bound.engine.session.started_at)}


def with_neighbours(
    bound: BoundDimension, targets: Sequence[SelectedCheck], slots: Mapping[str, Slot], *more: Node
) -> Node:
    """The members' versions, with the columns that the rules use to look at other rows."""
    engine = bound.engine
    using = {name: template for target in targets for rule in target.rules for name, template in rule.using.items()}
    # Rows with one window must still come in one order, or findings would differ between runs and engines.
    in_order = ["start_at", "end_at", "deleted", *["loaded"] * bool(bound.loaded_at)]
    in_order += [*(f"type1_{n}" for n in range(min(len(bound.type1), _TIE_BREAKING_COLUMNS))), "tracked"]
    words = {*re.findall(r"\w+", " ".join(using.values())), *in_order}
    extra = {f"type1_{n}": values.exact(engine, each) for n, each in enumerate(bound.type1) if f"type1_{n}" in words}
    extra["tracked"] = values.fingerprint(engine, bound.type2 or bound.attributes or [bound.valid_from])
    if "whole_row" in words:
        extra["whole_row"] = values.fingerprint(engine, bound.relation.columns)
    if "folded_key" in words:
        extra["folded_key"] = token(engine, bound.folded_key())
    slots = {**slots, "key": bound.keys(), "token": bound.token(), "in_order": [col(name) for name in in_order]}
    return sql(
        "SELECT v.*, $neighbours FROM $members",
        neighbours=[named(sql(template, **slots), name) for name, template in using.items()],
        members=at(
            bound.members(*load_time(bound), *more, *(named(value, name) for name, value in extra.items())), "v"
        ),
    )


def load_time(bound: BoundDimension) -> list[Node]:
    return [named(bound.loads.on(bound.axis), "loaded")] if bound.loads else []


def apply_rules(
    bound: BoundDimension,
    runner: QueryRunner,
    rows: Node,
    targets: Sequence[SelectedCheck],
    slots: Mapping[str, Slot],
    columns: Mapping[str, Node],
    by_target: Mapping[str, Callable[[SelectedCheck], Node]],
) -> Node:
    """A query with the columns target, cause, from_at, to_at, member, pointer and happened_at.

    `columns` gives `member`, and may override the others that follow it. `by_target` adds further ones.
    """
    axis = bound.axis
    rules = list(enumerate((target, rule) for target in targets for rule in target.rules))
    marks = [named(indicator(sql(rule.fires, **slots)), f"fires_{n}") for n, (_, rule) in rules]
    marked = runner.define("marked", sql("SELECT r.*, $marks FROM $rows", marks=marks, rows=at(rows, "r")))
    rule_no, never = col("rule_no"), axis.nowhere
    windows = {n: [sql(edge, **slots) for edge in rule.window] for n, (_, rule) in rules if rule.window}
    selected = {
        "target": switch(rule_no, ((n, number(target.number)) for n, (target, _) in rules)),
        "cause": switch(rule_no, ((n, _cause(axis, rule, windows.get(n, []), slots)) for n, (_, rule) in rules)),
        "from_at": switch(rule_no, ((n, window[0]) for n, window in windows.items())) if windows else never,
        "to_at": switch(rule_no, ((n, window[1]) for n, window in windows.items())) if windows else never,
        "member": columns["member"],
        "pointer": string(""),
        "happened_at": switch(rule_no, ((n, _load_time(bound, rule)) for n, (_, rule) in rules)),
        **columns,
        **{name: switch(rule_no, ((n, of(target)) for n, (target, _) in rules)) for name, of in by_target.items()},
    }
    return sql(
        "SELECT $selected FROM $marked CROSS JOIN $rules WHERE $any_fires AND $this_fires = 1",
        selected=[named(value, name) for name, value in selected.items()],
        marked=at(marked, "m"),
        rules=at(union_all([sql("SELECT $n AS rule_no", n=number(n)) for n, _ in rules]), "rule_numbers"),
        any_fires=any_of(sql("$fires = 1", fires=col(f"fires_{n}")) for n, _ in rules),
        this_fires=switch(rule_no, ((n, col(f"fires_{n}")) for n, _ in rules)),
    )


def _load_time(bound: BoundDimension, rule: Condition) -> Node:
    if not bound.axis.has_clock:
        return col("loaded") if bound.loaded_at else values.no_instant(bound.engine)
    return sql(rule.loaded if bound.loaded_at else rule.happened)


def _cause(axis: TimeAxis, rule: Condition, window: Sequence[Node], slots: Mapping[str, Slot]) -> Node:
    cause = number(rule.cause.rank)
    for condition, other in reversed(rule.unless):
        when = sql(condition, **(_zone_slots(axis, *window) if "zone_offset" in condition else slots))
        cause = sql(
            "CASE WHEN $when THEN $other ELSE $rest END",
            when=when,
            other=number(other.rank),
            rest=cause,
        )
    return cause


def _zone_slots(axis: TimeAxis, start: Node, end: Node) -> dict[str, Node]:
    engine = axis.engine
    if not axis.has_clock:
        return dict.fromkeys(("within_a_zone_offset", "lasts_a_zone_offset"), sql("1 = 0"))
    # Near the last date that an engine knows, a shift would overflow.
    guarded = sql("CASE WHEN $at < $high THEN $at END", at=start, high=engine.instant_literal(values.HIGH_DATES_FROM))
    within = sql("$end <= $latest", end=end, latest=engine.shift(guarded, timedelta(hours=14)))
    earliest = engine.shift(guarded, timedelta(hours=1))
    lasts = sql(_LASTS_A_ZONE_OFFSET, within=within, start=start, end=end, earliest=earliest)
    return {"within_a_zone_offset": within, "lasts_a_zone_offset": lasts}
