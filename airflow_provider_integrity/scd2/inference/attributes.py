"""Tell tracked columns (type 2) from overwritten ones (type 1) by how they change from version to version."""

from collections.abc import Sequence

from ...probe.relation import Relation
from ...probe.sql import Node, sql
from ...probe.types import Column, Kind
from ..sql.values import as_text, cell, col, indicator, named
from .dimensions import Shape
from .proposal import Proposal, counted
from .window_statistics import count_if, filled, names

_COLUMNS_PER_QUERY = 100
_RARE = 0.05
_FEWEST_CHANGES = 5


def guess_attributes(shape: Shape, columns: Sequence[Column], live: Node, proposal: Proposal) -> None:
    """`live` leaves tombstones out, since a loader may blank their columns."""
    if not columns:
        return
    rows = shape.history.relation.where(live).where(filled([*shape.chain.key, shape.history.valid_from]))
    successions, changes = _changes(shape, rows, columns)
    often = [each for each in columns if changes[each] > _RARE * successions]
    rarely = [each for each in columns if changes[each] and each not in often]
    # A rare change that always comes with another is more likely a failed overwrite than the cause of a version.
    alone = _changes(shape, rows, rarely, unless=often)[1]
    suspect = [each for each in rarely if not alone[each]]
    suspect += _overwritten_in_current_rows(shape, rows, {each: changes[each] for each in often}, successions)
    # A timestamp that moves with nearly every version dates the version, and would hide redundant ones.
    stamps = [each for each in often if each.type.kind is Kind.TIMESTAMP and changes[each] >= 0.9 * successions]
    tracked = [each for each in columns if changes[each] and each not in suspect + stamps]
    steady = [each for each in columns if not changes[each] or each in suspect]
    if steady and successions >= _FEWEST_CHANGES:
        proposal.guess("type1", names(steady), "These stay the same through a member's versions.")
        proposal.doubt("type1", "an overwritten column from a tracked one that has not changed yet.")
        for each in suspect:
            seen = f"it differs in {changes[each]:,} of {counted(successions, 'new version')}, never by itself"
            proposal.doubt("type1", f"whether {each.name} is damaged or tracked: {seen}.")
    elif steady:
        proposal.doubt("type1", f"with so little history whether these are tracked: {', '.join(names(steady))}.")
    if tracked:
        seen = ", ".join(f"{each.name} in {changes[each]:,}" for each in tracked[:12]) + ", ..." * (len(tracked) > 12)
        proposal.guess("type2", names(tracked), f"Changes in {counted(successions, 'new version')}: {seen}.")
    if stamps and "type2" in proposal.fields:
        proposal.doubt("type2", f"whether these only date a version, or are tracked too: {', '.join(names(stamps))}.")


def _overwritten_in_current_rows(
    shape: Shape, rows: Relation, changes: dict[Column, int], successions: int
) -> list[Column]:
    """Those that change only into an open version and never by themselves, though older versions abound."""
    is_closed = sql("NOT $is_open", is_open=shape.history.is_open)
    older, earlier = _changes(shape, rows.where(is_closed), list(changes))
    late = [
        each for each, count in changes.items() if not earlier[each] and count * older >= _FEWEST_CHANGES * successions
    ]
    alone = _changes(shape, rows, late, unless=[each for each in changes if each not in late])[1]
    return [each for each in late if not alone[each]]


def _changes(
    shape: Shape, rows: Relation, columns: Sequence[Column], unless: Sequence[Column] = ()
) -> tuple[int, dict[Column, int]]:
    """How many versions have a predecessor, and how many differ from it in each column but in none of `unless`."""
    engine = rows.engine

    def text(of: Column) -> Node:
        return as_text(engine, cell(of), of.type)

    def previous(value: Node) -> Node:
        return shape.history.over(shape.chain.key, sql("LAG($value)", value=value))

    def differs(value: Node) -> Node:
        return indicator(sql("$value IS DISTINCT FROM $before", value=value, before=previous(value)))

    excused = differs(engine.portable_hash([text(each) for each in unless])) if unless else sql("0")
    successions, changes = 0, dict[Column, int]()
    for at in range(0, len(columns), _COLUMNS_PER_QUERY):
        batch = columns[at : at + _COLUMNS_PER_QUERY]
        marks = [named(differs(text(each)), f"c{index}") for index, each in enumerate(batch)]
        query = sql(
            "SELECT COUNT(*), $counts FROM ($rows) AS v WHERE p IS NOT NULL AND x = 0",
            counts=[count_if(sql("$mark = 1", mark=col(mark.alias))) for mark in marks],
            rows=rows.select([named(previous(shape.history.start), "p"), named(excused, "x"), *marks]),
        )
        successions, *counts = map(int, engine.rows(query)[0])
        changes.update(zip(batch, counts, strict=True))
    return successions, changes
