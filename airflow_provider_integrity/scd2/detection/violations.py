"""Apply the checks' conditions to a dimension's rows. Each row on which one fires is a violation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial

from ...probe.sql import Node, Slot, any_of, number, sql, string
from ..checks import Condition, Reads
from ..checks.base import ComparedCells
from ..checks.selection import SelectedCheck
from ..finding_ids import is_id
from ..sql.nodes import at, col, indicator, named, named_all, numbers, switch, union_all
from ..sql.time_axis import TimeAxis
from ..sql.values import HIGH_DATES_FROM, no_instant
from .checked_rows import CheckedRows, stored_hash

_LASTS_A_ZONE_OFFSET = """
$within AND $end >= $earliest AND (EXTRACT(MINUTE FROM $end) - EXTRACT(MINUTE FROM $start)) IN (-30, 0, 30)
    AND FLOOR(EXTRACT(SECOND FROM $end)) = FLOOR(EXTRACT(SECOND FROM $start))
"""
_TARGETS_PER_PASS = 200
"""Each adds three columns to a query, and PostgreSQL allows 1,664."""


def violations_table(rows: CheckedRows, targets: list[SelectedCheck], expiries: Sequence[str]) -> Node | None:
    """A table with a row for each violation, or None if there can be none.

    It has the columns of `_apply_conditions`, and the finding's id and subject (a token), member_no and accepted.
    If the rows are `itemised`, two columns are added: cells, a hash of the wrong values that is the same on every
    engine, and times, how often they are wrong.
    """
    inputs, bound, runner, engine = rows.inputs, rows.inputs.bound, rows.runner, rows.runner.engine
    slots: dict[str, Slot] = {**rows.slots, "expiries": list(map(rows.axis.literal, expiries))}
    # So that accepting one expiry does not hide the next.
    suffixes = {"mass_expiry": rows.axis.id_text(expiries[-1])} if expiries else {}
    parts = list(_parts(rows, targets, slots))
    if not parts:
        return None
    for_the_table = [(target.number, string("")) for target in targets if target.check.one_for_the_table]
    subject = switch(col("target"), for_the_table, col("member")) if for_the_table else col("member")
    prefixes = {t.number: t.finding_type.prefix(bound.name) + suffixes.get(t.check.id, "") for t in targets}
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
    scope, touched = inputs.scope, rows.touched
    query = sql(
        "SELECT d.*, $accepted AS accepted FROM $identified WHERE $in_scope",
        accepted=indicator(engine.among(col("id"), accepted)) if accepted else number(0),
        identified=at(runner.define("identified", identified), "d"),
        in_scope=scope.holds(targets, engine, touched, rows.member) if scope and touched else sql("1 = 1"),
    )
    return runner.keep("violations", query)


def _parts(rows: CheckedRows, targets: list[SelectedCheck], slots: Mapping[str, Slot]) -> Iterator[Node]:
    apply, undated = partial(_apply_conditions, rows, slots), no_instant(rows.runner.engine)
    reading = {reads: [target for target in targets if target.check.reads is reads] for reads in Reads}
    for start in range(0, len(reading[Reads.HISTORY]), _TARGETS_PER_PASS):
        chosen = reading[Reads.HISTORY][start : start + _TARGETS_PER_PASS]
        if versions := rows.versions(chosen):
            yield apply(_with_neighbours(rows, versions, chosen, slots), chosen)
    if (chosen := reading[Reads.KEYLESS]) and (keyless := rows.keyless(chosen)):
        yield apply(keyless, chosen)
    if rows.unreferenced and (chosen := reading[Reads.UNREFERENCED]):
        yield apply(rows.unreferenced, chosen, happened_at=undated)
    for link in rows.inputs.bound.facts:
        if (chosen := [target for target in targets if target.facts is link]) and link.name in rows.joined:
            own = {"member": col("member"), "pointer": col("pointer"), "happened_at": undated}
            fired = apply(rows.joined[link.name], chosen, **own)
            yield fired if rows.itemised else sql("SELECT DISTINCT * FROM $fired", fired=at(fired, "fired"))


def _with_neighbours(
    rows: CheckedRows, versions: Node, targets: Sequence[SelectedCheck], slots: Mapping[str, Slot]
) -> Node:
    """The versions, with the columns that the conditions use to look at other rows."""
    using = dict(item for target in targets for each in target.conditions for item in each.using.items())
    slots = {**slots, "key": rows.key, "token": rows.member, "in_order": rows.in_order()}
    neighbours = [named(sql(template, **slots), name) for name, template in using.items()]
    return sql("SELECT v.*, $neighbours FROM $versions", neighbours=neighbours, versions=at(versions, "v"))


def _apply_conditions(
    checked: CheckedRows, slots: Mapping[str, Slot], rows: Node, targets: list[SelectedCheck], **columns: Node
) -> Node:
    """A query for target, cause, from_at, to_at, member, pointer and happened_at. `columns` overrides any."""
    runner, axis = checked.runner, checked.axis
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
        "member": checked.member,
        "pointer": string(""),
        "happened_at": by_condition(_load_time(checked, each) for each in conditions),
        **columns,
    }
    if checked.itemised:
        selected["cells"] = by_condition(_cells(checked, target) for target in owners)
        selected["times"] = by_condition(map(_times, owners))
    fires = [col(mark.alias) for mark in marks]
    return sql(
        "SELECT $selected FROM $marked CROSS JOIN $numbers WHERE $any_fires AND $this_fires = 1",
        selected=named_all(selected),
        marked=at(marked, "m"),
        numbers=numbers("rule_no", range(len(fires))),
        any_fires=any_of(sql("$fires = 1", fires=each) for each in fires),
        this_fires=by_condition(fires),
    )


def _load_time(rows: CheckedRows, condition: Condition) -> Node:
    is_recorded = rows.inputs.bound.loaded_at
    if not rows.axis.has_clock:
        return col("loaded") if is_recorded else no_instant(rows.runner.engine)
    return sql(condition.loaded if is_recorded else condition.happened)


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


def _cells(rows: CheckedRows, target: SelectedCheck) -> Node:
    bound, engine, cells = rows.inputs.bound, rows.runner.engine, target.check.cells
    if target.facts:
        return stored_hash(engine, [rows.axis.text(col("event_at")), col("measured")])
    if cells is ComparedCells.SURROGATE:
        return stored_hash(engine, [rows.surrogate_text()])
    if cells is ComparedCells.TYPE1:
        n = bound.conventions.type1.index(target.finding_type.column or "")
        return stored_hash(engine, [rows.type1_text(col(f"{own}_{n}"), bound.type1[n]) for own in ("type1", "latest")])
    return rows.cells_hash(f"{cells.name.lower()}_hash") if cells else number(0)


def _times(target: SelectedCheck) -> Node:
    return sql("facts * $weight", weight=sql(target.check.weight)) if target.facts else number(1)
