"""Guess how a dimension writes its windows: the interval, the open end, deletes and flags."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from ...probe.sql import sql
from ...probe.types import Column, Kind
from ..sql.values import FLAG_KINDS, instant
from . import name_hints
from .dbt_manifest import Snapshot
from .dimensions import Shape
from .fact_links import WeighedLink
from .proposal import Proposal, counted
from .window_statistics import Holes, count_if, totals


def guess_interval(shape: Shape, proposal: Proposal) -> timedelta:
    touching = shape.chain.touching
    step = None if "preset" in proposal.fields else max(touching, key=touching.__getitem__)
    where = f"{step} before" if step else "exactly where"
    evidence = f"{touching[step]:,} of {counted(shape.chain.closed, 'closed version')} end {where} the next one starts."
    proposal.guess("interval", "closed_closed" if step else "closed_open", evidence)
    if step:
        proposal.guess("step", step)
    if not touching[step] and "preset" not in proposal.fields:
        proposal.doubt("interval", "the interval, since no version follows another. This is the usual one.")
    elif 10 * touching[step] < 9 * shape.chain.touches:
        proposal.doubt("interval", "for sure: the table mixes two intervals. The other will count as damage.")
    return shape.history.axis.steps[step]


def guess_open_end(shape: Shape, snapshot: Snapshot | None, proposal: Proposal) -> None:
    with suppress(ValueError):
        if snapshot:
            proposal.guess("open_end", _written(snapshot.open_end()), "From dbt_valid_to_current in the manifest.")
            return
    spellings = shape.history.spellings
    if not spellings:
        proposal.guess("open_end", None)
        proposal.doubt("open_end", "how an open end is written, since no version is open.")
        return
    # After a change of setting the old spelling may still be the commoner, but the loader writes the new one.
    common = [each for each in spellings if 2 * each.rows >= spellings[0].rows]
    chosen = max(common, key=lambda each: each.last_start)
    uses = ", ".join(
        f"{'NULL' if each.at is None else _written(each.at, each.text)} on {counted(each.rows, 'row')}"
        for each in spellings
    )
    proposal.guess("open_end", _written(chosen.at, chosen.text), f"Open ends: {uses}.")
    if len(common) > 1:
        proposal.doubt("open_end", "for sure which is meant. The newest versions use this one.")


def _written(at: datetime | int | None, text: str | None = None) -> date | int | str | None:
    if text == "infinity":
        return text
    return at.date() if isinstance(at, datetime) and at.time() == time() else at


@dataclass(frozen=True)
class _Flag:
    column: Column
    yes: str | None
    is_yes_or_no: bool
    on_open: int
    on_closed: int
    open_rows: int
    closed_rows: int

    @property
    def disagreements(self) -> int:
        return self.open_rows - self.on_open + self.on_closed

    def follows_the_end(self, members: int, slack: float) -> bool:
        """A member with several open versions is expected to have one flagged."""
        is_set = self.on_open >= (1 - slack) * min(self.open_rows, members) > 0
        return is_set and self.on_closed <= slack * self.closed_rows and self.yes is not None


def guess_current_flag(shape: Shape, proposal: Proposal) -> None:
    columns = [each for each in shape.history.relation.columns if each.type.kind in FLAG_KINDS]
    columns = [each for each in columns if name_hints.says_current(each) or name_hints.says_state(each)]
    columns = [each for each in columns if each not in shape.chain.key and not name_hints.says_deleted(each)]
    columns.sort(key=lambda each: (not name_hints.says_only_current(each), not name_hints.says_current(each)))
    flags = [flag for each in columns[:6] if (flag := _read_flag(shape, each))]
    members = shape.chain.members
    named = [each for each in flags if each.is_yes_or_no and name_hints.says_current(each.column)]
    judged = [each for each in flags if each.closed_rows >= 3 or each in named]
    sound = [each for each in judged if each.follows_the_end(members, 0.2)]
    damaged = [each for each in judged if each in named or (each.is_yes_or_no and each.follows_the_end(members, 0.4))]
    if not (flag := next(iter(sound + damaged), None)):
        return
    rows = flag.open_rows + flag.closed_rows
    evidence = f"It agrees with the end date on {rows - flag.disagreements:,} of {counted(rows, 'row')}."
    proposal.guess("current_flag", flag.column.name, evidence)
    if named and flag not in named:
        proposal.doubt("current_flag", f"whether {named[0].column.name} is a damaged flag, or means something else.")
    elif flag not in sound or (
        flag.disagreements and not (name_hints.says_only_current(flag.column) and flag.closed_rows >= 3)
    ):
        is_lagging = flag in sound and not flag.on_closed and flag.on_open >= members  # set once for each member
        if not is_lagging:
            proposal.doubt(
                "current_flag", "whether it is damaged, or says something else than which version is current."
            )
    if flag.yes is not None and (flag.column.type.kind is Kind.TEXT or flag.yes != "1"):
        proposal.guess("current_value", flag.yes)


def _read_flag(shape: Shape, column: Column) -> _Flag | None:
    values = shape.history.values(column)
    if len(values) > 5:
        return None
    is_yes_or_no = all(_folded(value) in name_hints.YES | name_hints.NO for value, _, _ in values)
    meant = [row for row in values if _folded(row[0]) in name_hints.YES or not is_yes_or_no]
    yes, on_open, on_closed = max(meant, key=lambda row: row[1] - row[2], default=(None, 0, 0))
    opened, closed = sum(row[1] for row in values), sum(row[2] for row in values)
    return _Flag(column, yes, is_yes_or_no, on_open, on_closed, opened, closed)


def _folded(value: str | None) -> str:
    return (value or "").strip().casefold()


def guess_deletes(
    shape: Shape, step: timedelta, snapshot: Snapshot | None, links: Sequence[WeighedLink], proposal: Proposal
) -> None:
    if snapshot:
        proposal.guess("deletes", snapshot.deletes, "From hard_deletes in the manifest.")
        flag = shape.history.relation.find(snapshot.column("deleted_flag"))
        if snapshot.deletes == "tombstone":
            proposal.guess("deleted_flag", flag.name if flag else snapshot.column("deleted_flag"))
    elif not _guess_tombstones(shape, proposal):
        _judge_holes(shape, step, links, proposal)


def _guess_tombstones(shape: Shape, proposal: Proposal) -> bool:
    for flag in shape.history.relation.columns:
        if flag.type.kind not in FLAG_KINDS or not name_hints.says_deleted(flag):
            continue
        values = shape.history.values(flag)
        deleted = [row for row in values if _folded(row[0]) in name_hints.YES]
        opened, closed = sum(row[1] for row in deleted), sum(row[2] for row in deleted)
        # Where a flagged version is closed and none is open, the flag only annotates a closed window.
        if all(_folded(row[0]) in name_hints.YES | name_hints.NO for row in values) and (opened or not closed):
            if not deleted and shape.history.open_rows < shape.chain.members:
                continue
            evidence = f"{flag.name} is set on {counted(opened + closed, 'version')}, {opened:,} of them open."
            proposal.guess("deletes", "tombstone", evidence)
            proposal.guess("deleted_flag", flag.name)
            return True
    return False


def _judge_holes(shape: Shape, step: timedelta, links: Sequence[WeighedLink], proposal: Proposal) -> None:
    chain, preset = shape.chain, proposal.fields.get("preset")
    holes = shape.history.holes(chain.key, step)
    affected = holes.ended + holes.interrupted
    evidence = f"Of {counted(chain.members, 'member')}, {holes.ended:,} have no open version"
    evidence += f" and {holes.interrupted:,} more have a gap."
    # A few holes, or no more of them than of other faults, are likelier to be damage than deletes.
    share = holes.ended / max(chain.members, 1)
    are_many = holes.ended >= 3 and (share >= 0.1 or (share >= 0.03 and holes.ended > holes.overlapping))
    expected_since = affected * holes.closed_since / max(chain.closed - holes.closed_since, 1)
    have_stopped = expected_since >= 5
    witness = _witness_of_deletes(shape, holes, links, preset) if are_many and not have_stopped else None
    is_bridge = shape.keys.bridge and len(chain.key) > 1
    proposal.guess("deletes", "closes_window" if preset == "dlt" or is_bridge or witness else "ignored", evidence)
    if preset == "dlt":
        proposal.note("deletes", "dlt closes a member that is missing from a load.")
    elif is_bridge or witness:
        proposal.note("deletes", witness or "The pairs in a bridge come and go.")
        proposal.doubt("deletes", "a delete from a lost version. If your loader never closes a member, say ignored.")
    elif affected:
        reason = "Nothing else says so" if are_many else "They are few"
        reason = "They stopped some loads ago" if have_stopped else reason
        proposal.doubt("deletes", f"whether those are deletes. {reason}, so the audit will report them as damage.")
        proposal.note("deletes", "If they are deletes, say closes_window.")


def _witness_of_deletes(shape: Shape, holes: Holes, links: Sequence[WeighedLink], preset: str | None) -> str | None:
    """What says that members were closed on purpose. Their number alone does not: a failed load closes many too."""
    if preset:
        return f"{preset} closes a version and adds the next in one step."
    for column in shape.history.relation.columns:
        if column.type.kind in FLAG_KINDS and name_hints.says_deleted(column):
            flagged = sum(
                closed for value, _, closed in shape.history.values(column) if _folded(value) in name_hints.YES
            )
            if flagged >= 0.9 * holes.ended:
                return f"{column.name} is set on {counted(flagged, 'closed version')}."
    if 2 * holes.ended_at_once > holes.ended:
        return None
    members = shape.chain.members
    for link in links:
        if link.clock and not link.objection and link.fit.rows >= members:
            strays = link.fit.rows - link.fit.inside(link.clock)
            if 5 * strays * members < holes.ended * link.fit.rows:
                return f"They ended at many different times, and their facts in {link.table.name} ended with them."
    return None


def guess_loaded_at(shape: Shape, proposal: Proposal) -> None:
    """An incremental audit sees a closed version only if closing it moved this time too."""
    history = shape.history
    candidates = name_hints.load_times(history.relation.columns) if history.axis.has_clock else []
    for each in (each for each in candidates if each not in (history.valid_from, history.valid_to)):
        written = history.engine.shift(instant(history.engine, each), timedelta(hours=14))  # it may be local time
        closed = sql("NOT $is_open", is_open=history.is_open)
        moved = sql("CASE WHEN $closed THEN $written >= $end END", closed=closed, written=written, end=history.end)
        total, rewritten = totals(history.relation, [count_if(closed), count_if(moved)])
        if rewritten >= 0.9 * total:
            evidence = f"It moved when the version was closed on {rewritten:,} of {counted(total, 'closed row')}."
            proposal.guess("loaded_at", each.name, evidence)
            return
        proposal.note("loaded_at", f"{each.name} is no loaded_at, since it stays as it was when a row is closed.")
