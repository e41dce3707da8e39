"""What the text and the HTML report say of a plan, whether it is a repair or a sync."""

from decimal import Decimal, InvalidOperation
from typing import Literal

from ..model.change_result import ChangeResult, SampleRow
from ..model.repair_result import RepairResult
from ..model.result import Cell, Row
from ..model.sync_result import AggregateMove, GroupMove, SyncResult
from .escaping import amount
from .wording import count

Plan = RepairResult | SyncResult
Fate = Literal["inserted", "deleted", "changed", "trimmed", "stays"]


def details(result: ChangeResult) -> dict[str, str]:
    last = result.previous
    sides = {"source": result.source, "target": result.target} if isinstance(result, SyncResult) else {}
    facts = {
        **sides,
        "key": ", ".join(result.key) if isinstance(result, SyncResult) else "",
        "database": result.database,
        "digest": result.digest,
        "run by": result.actor,
        "previous": last and f"{last.action} of {last.digest} by {last.actor} at {last.at}",
    }
    return {name: value for name, value in facts.items() if value}


def can_be_applied(result: Plan) -> bool:
    return result.action == "plan" and bool(result.steps) and not (result.cannot_apply or result.request)


def can_be_undone(result: Plan) -> bool:
    return result.action == "apply" and (result.applied or result.already_done)


def fate(row: SampleRow) -> Fate:
    if row.after is None:
        return "deleted"
    if not row.before:
        return "inserted"
    return "changed" if row.after != row.before else "trimmed" if row.rows_after != row.rows_before else "stays"


def cells(row: SampleRow) -> Row:
    return row.before or row.after or {}


def columns(rows: list[SampleRow]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in cells(row)))


def changed_columns(rows: list[SampleRow]) -> list[str]:
    updates = [(row.before, row.after) for row in rows if row.before and row.after]
    return [name for name in columns(rows) if any(old.get(name) != new.get(name) for old, new in updates)]


def other_cells(row: SampleRow, *shown: Row | list[str]) -> Row:
    return {name: cell for name, cell in cells(row).items() if not any(name in names for names in shown)}


def moves(move: AggregateMove | GroupMove, *, known: bool = True) -> list[str]:
    """The target's value before and after, the change, and the source's value."""
    change: Cell = move.change if isinstance(move, AggregateMove) else None
    before, after, source = (
        "none" if value is None and isinstance(move, GroupMove) else amount(value)  # most often, no such group
        for value in (move.before, move.after, move.source)
    )
    return [before, after if known else "unknown", "" if change is None else amount(change, signed=True), source]


def reaches_source(move: AggregateMove | GroupMove) -> bool:
    """Exactly, at any scale. The spec's tolerance may accept more."""
    try:
        return move.after == move.source or Decimal(str(move.after)) == Decimal(str(move.source))
    except InvalidOperation:
        return False


def groups_sentence(aggregate: AggregateMove) -> str:
    groups = count(aggregate.groups_moved, "group") if aggregate.groups_moved else "no group"
    return f"{groups} by {', '.join(aggregate.group_by)} {'move' if aggregate.groups_moved > 1 else 'moves'}"
