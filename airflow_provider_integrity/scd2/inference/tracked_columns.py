"""Tell tracked columns (type 2) from overwritten ones (type 1) by how they change from version to version."""

from collections.abc import Sequence

from ...probe.relation import Relation
from ...probe.sql import Node, sql
from ...probe.types import Column, Kind
from ..sql.nodes import col, indicator, named
from ..sql.values import cell_text, filled, is_set
from . import name_hints
from .conventions_file import Proposal, counted
from .dbt_manifest import Snapshot
from .dimension_candidates import DimensionCandidate
from .window_statistics import count_if, names

_ROLES = ("surrogate_key", "valid_from", "valid_to", "current_flag", "deleted_flag", "loaded_at")
_COLUMNS_PER_QUERY = 100
_RARE = 0.05
_FEWEST_CHANGES = 5


def guess_attributes(dim: DimensionCandidate, snapshot: Snapshot | None, proposal: Proposal) -> None:
    relation, key = dim.history.relation, dim.stats.key
    if snapshot and (listed := snapshot.tracked(relation)):
        proposal.guess("type2", names(listed), "From check_cols in the manifest.")
        return
    taken = {*map(proposal.fields.get, _ROLES), *names(key)}
    columns = [each for each in relation.columns if each.name not in taken and each.type.kind is not Kind.NULL]
    if not (columns := [each for each in columns if not name_hints.is_bookkeeping(each)]):
        return
    # Tombstones are left out, since a loader may blank their columns.
    flag = relation.find(proposal.fields.get("deleted_flag", ""))
    live = sql("NOT COALESCE($deleted, FALSE)", deleted=is_set(relation.engine, flag)) if flag else sql("TRUE")
    rows = relation.where(live).where(filled([*key, dim.history.valid_from]))
    successions, changes = _changes(dim, rows, columns)
    often = [each for each in columns if changes[each] > _RARE * successions]
    rarely = [each for each in columns if changes[each] and each not in often]
    # A rare change that always comes with another is more likely a failed overwrite than the cause of a version.
    alone = _changes(dim, rows, rarely, unless=often)[1]
    suspect = [each for each in rarely if not alone[each]]
    suspect += _overwritten_in_current_rows(dim, rows, {each: changes[each] for each in often}, successions)
    # A timestamp that moves with nearly every version dates the version, and would hide redundant ones.
    stamps = [each for each in often if each.type.kind is Kind.TIMESTAMP and changes[each] >= 0.9 * successions]
    tracked = [each for each in columns if changes[each] and each not in suspect + stamps]
    steady = [each for each in columns if not changes[each] or each in suspect]
    if steady and successions >= _FEWEST_CHANGES:
        proposal.guess("type1", names(steady), "These stay the same through a member's versions.")
        proposal.unsure("type1", "an overwritten column from a tracked one that has not changed yet.")
        for each in suspect:
            seen = f"it differs in {changes[each]:,} of {counted(successions, 'new version')}, never by itself"
            proposal.unsure("type1", f"whether {each.name} is damaged or tracked: {seen}.")
    elif steady:
        proposal.unsure("type1", f"with so little history whether these are tracked: {', '.join(names(steady))}.")
    if tracked:
        seen = ", ".join(f"{each.name} in {changes[each]:,}" for each in tracked[:12]) + ", ..." * (len(tracked) > 12)
        proposal.guess("type2", names(tracked), f"Changes in {counted(successions, 'new version')}: {seen}.")
    if stamps and "type2" in proposal.fields:
        proposal.unsure("type2", f"whether these only date a version, or are tracked too: {', '.join(names(stamps))}.")


def _overwritten_in_current_rows(
    dim: DimensionCandidate, rows: Relation, changes: dict[Column, int], successions: int
) -> list[Column]:
    """Those that change only into an open version and never by themselves, though older versions abound."""
    is_closed = sql("NOT $is_open", is_open=dim.history.is_open)
    older, earlier = _changes(dim, rows.where(is_closed), list(changes))
    late = [
        each for each, count in changes.items() if not earlier[each] and count * older >= _FEWEST_CHANGES * successions
    ]
    alone = _changes(dim, rows, late, unless=[each for each in changes if each not in late])[1]
    return [each for each in late if not alone[each]]


def _changes(
    dim: DimensionCandidate, rows: Relation, columns: Sequence[Column], unless: Sequence[Column] = ()
) -> tuple[int, dict[Column, int]]:
    """How many versions have a predecessor, and how many differ from it in each column but in none of `unless`."""
    engine = rows.engine

    def previous(value: Node) -> Node:
        return dim.history.over(dim.stats.key, sql("LAG($value)", value=value))

    def differs(value: Node) -> Node:
        return indicator(sql("$value IS DISTINCT FROM $before", value=value, before=previous(value)))

    excused = differs(engine.portable_hash([cell_text(engine, each) for each in unless])) if unless else sql("0")
    successions, changes = 0, dict[Column, int]()
    for at in range(0, len(columns), _COLUMNS_PER_QUERY):
        batch = columns[at : at + _COLUMNS_PER_QUERY]
        marks = [named(differs(cell_text(engine, each)), f"c{index}") for index, each in enumerate(batch)]
        query = sql(
            "SELECT COUNT(*), $counts FROM ($rows) AS v WHERE p IS NOT NULL AND x = 0",
            counts=[count_if(sql("$mark = 1", mark=col(mark.alias))) for mark in marks],
            rows=rows.select([named(previous(dim.history.start), "p"), named(excused, "x"), *marks]),
        )
        successions, *counts = map(int, engine.rows(query)[0])
        changes.update(zip(batch, counts, strict=True))
    return successions, changes
