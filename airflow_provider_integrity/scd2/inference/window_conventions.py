"""Guess how a dimension writes its windows: columns, interval, open end, flags, deletes and load times."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from ...probe.sql import sql
from ...probe.types import Column, Kind
from ..sql.values import FLAG_KINDS, instant
from . import name_hints
from .conventions_file import Proposal, counted
from .dbt_manifest import Snapshot
from .dimension_candidates import DimensionCandidate
from .fact_links import FoundLink
from .window_statistics import GapStatistics, count_if, totals


def guess_window(dim: DimensionCandidate, proposal: Proposal) -> None:
    history, stats = dim.history, dim.stats
    proposal.guess("valid_from", history.valid_from.name)
    proposal.guess("valid_to", history.valid_to.name)
    if history.time_format:
        proposal.guess("time_format", history.time_format, "By the size and shape of the numbers.")
    is_named = (history.valid_from, history.valid_to) in name_hints.named_windows(history.relation.columns)
    is_weak = (not stats.touches) if is_named else 4 * stats.overlaps > stats.touches
    for edge in ("valid_from", "valid_to"):
        if other := dim.other_window:
            proposal.unsure(edge, f"it from {getattr(other, edge).name}. With two time lines, overlaps may be meant.")
        elif stats.overlaps and is_weak and not name_hints.says_validity(history.valid_from):
            proposal.unsure(edge, "that it bounds a version: neither its name nor the history says so clearly.")


def guess_interval(dim: DimensionCandidate, proposal: Proposal) -> timedelta:
    touching = dim.stats.touching
    step = None if "preset" in proposal.fields else max(touching, key=touching.__getitem__)
    where = f"{step} before" if step else "exactly where"
    evidence = f"{touching[step]:,} of {counted(dim.stats.closed, 'closed version')} end {where} the next one starts."
    proposal.guess("interval", "closed_closed" if step else "closed_open", evidence)
    if step:
        proposal.guess("step", step)
    if not touching[step] and "preset" not in proposal.fields:
        proposal.unsure("interval", "the interval, since no version follows another. This is the usual one.")
    elif 10 * touching[step] < 9 * dim.stats.touches:
        proposal.unsure("interval", "for sure: the table mixes two intervals. The other will count as damage.")
    return dim.history.axis.steps[step]


def guess_open_end(dim: DimensionCandidate, snapshot: Snapshot | None, proposal: Proposal) -> None:
    with suppress(ValueError):
        if snapshot:
            proposal.guess("open_end", _written(snapshot.open_end()), "From dbt_valid_to_current in the manifest.")
            return
    open_ends = dim.history.open_ends
    if not open_ends:
        proposal.guess("open_end", None)
        proposal.unsure("open_end", "how an open end is written, since no version is open.")
        return
    # After a change of setting the old value may still be the commoner, but the loader writes the new one.
    common = [each for each in open_ends if 2 * each.rows >= open_ends[0].rows]
    chosen = max(common, key=lambda each: each.last_start)
    uses = ", ".join(
        f"{'NULL' if each.at is None else _written(each.at, each.text)} on {counted(each.rows, 'row')}"
        for each in open_ends
    )
    proposal.guess("open_end", _written(chosen.at, chosen.text), f"Open ends: {uses}.")
    if len(common) > 1:
        proposal.unsure("open_end", "for sure which is meant. The newest versions use this one.")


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


def guess_current_flag(dim: DimensionCandidate, proposal: Proposal) -> None:
    columns = [each for each in dim.history.relation.columns if each.type.kind in FLAG_KINDS]
    columns = [each for each in columns if name_hints.says_current(each) or name_hints.says_state(each)]
    columns = [each for each in columns if each not in dim.stats.key and not name_hints.says_deleted(each)]
    columns.sort(key=lambda each: (not name_hints.says_only_current(each), not name_hints.says_current(each)))
    flags = [flag for each in columns[:6] if (flag := _read_flag(dim, each))]
    members = dim.stats.members
    named = [each for each in flags if each.is_yes_or_no and name_hints.says_current(each.column)]
    testable = [each for each in flags if each.closed_rows >= 3 or each in named]
    sound = [each for each in testable if each.follows_the_end(members, 0.2)]
    damaged = [each for each in testable if each in named or (each.is_yes_or_no and each.follows_the_end(members, 0.4))]
    if not (flag := next(iter(sound + damaged), None)):
        return
    rows = flag.open_rows + flag.closed_rows
    evidence = f"It agrees with the end date on {rows - flag.disagreements:,} of {counted(rows, 'row')}."
    proposal.guess("current_flag", flag.column.name, evidence)
    if named and flag not in named:
        proposal.unsure("current_flag", f"whether {named[0].column.name} is a damaged flag, or means something else.")
    elif flag not in sound or (
        flag.disagreements and not (name_hints.says_only_current(flag.column) and flag.closed_rows >= 3)
    ):
        is_lagging = flag in sound and not flag.on_closed and flag.on_open >= members  # set once for each member
        if not is_lagging:
            proposal.unsure(
                "current_flag", "whether it is damaged, or says something else than which version is current."
            )
    if flag.yes is not None and (flag.column.type.kind is Kind.TEXT or flag.yes != "1"):
        proposal.guess("current_value", flag.yes)


def _read_flag(dim: DimensionCandidate, column: Column) -> _Flag | None:
    values = dim.history.values(column)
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
    dim: DimensionCandidate, step: timedelta, snapshot: Snapshot | None, links: Sequence[FoundLink], proposal: Proposal
) -> None:
    if snapshot:
        proposal.guess("deletes", snapshot.deletes, "From hard_deletes in the manifest.")
        flag = dim.history.relation.find(snapshot.column("deleted_flag"))
        if snapshot.deletes == "tombstone":
            proposal.guess("deleted_flag", flag.name if flag else snapshot.column("deleted_flag"))
    elif not _guess_tombstones(dim, proposal):
        _guess_from_gaps(dim, step, links, proposal)


def _guess_tombstones(dim: DimensionCandidate, proposal: Proposal) -> bool:
    for flag in dim.history.relation.columns:
        if flag.type.kind not in FLAG_KINDS or not name_hints.says_deleted(flag):
            continue
        values = dim.history.values(flag)
        deleted = [row for row in values if _folded(row[0]) in name_hints.YES]
        opened, closed = sum(row[1] for row in deleted), sum(row[2] for row in deleted)
        # Where a flagged version is closed and none is open, the flag only annotates a closed window.
        if all(_folded(row[0]) in name_hints.YES | name_hints.NO for row in values) and (opened or not closed):
            if not deleted and dim.history.open_rows < dim.stats.members:
                continue
            evidence = f"{flag.name} is set on {counted(opened + closed, 'version')}, {opened:,} of them open."
            proposal.guess("deletes", "tombstone", evidence)
            proposal.guess("deleted_flag", flag.name)
            return True
    return False


def _guess_from_gaps(dim: DimensionCandidate, step: timedelta, links: Sequence[FoundLink], proposal: Proposal) -> None:
    stats, preset = dim.stats, proposal.fields.get("preset")
    gaps = dim.history.gaps(stats.key, step)
    affected = gaps.ended + gaps.interrupted
    evidence = f"Of {counted(stats.members, 'member')}, {gaps.ended:,} have no open version"
    evidence += f" and {gaps.interrupted:,} more have a gap."
    # A few gaps, or no more of them than of other faults, are likelier to be damage than deletes.
    share = gaps.ended / max(stats.members, 1)
    are_many = gaps.ended >= 3 and (share >= 0.1 or (share >= 0.03 and gaps.ended > gaps.overlapping))
    expected_since = affected * gaps.closed_since / max(stats.closed - gaps.closed_since, 1)
    have_stopped = expected_since >= 5
    sign = _sign_of_deletes(dim, gaps, links, preset) if are_many and not have_stopped else None
    is_bridge = dim.keys.bridge and len(stats.key) > 1
    proposal.guess("deletes", "closes_window" if preset == "dlt" or is_bridge or sign else "ignored", evidence)
    if preset == "dlt":
        proposal.note("deletes", "dlt closes a member that is missing from a load.")
    elif is_bridge or sign:
        proposal.note("deletes", sign or "The pairs in a bridge come and go.")
        proposal.unsure("deletes", "a delete from a lost version. If your loader never closes a member, say ignored.")
    elif affected:
        reason = "Nothing else says so" if are_many else "They are few"
        reason = "They stopped some loads ago" if have_stopped else reason
        proposal.unsure("deletes", f"whether those are deletes. {reason}, so the audit will report them as damage.")
        proposal.note("deletes", "If they are deletes, say closes_window.")


def _sign_of_deletes(
    dim: DimensionCandidate, gaps: GapStatistics, links: Sequence[FoundLink], preset: str | None
) -> str | None:
    """What says that members were closed on purpose. Their number alone does not: a failed load closes many too."""
    if preset:
        return f"{preset} closes a version and adds the next in one step."
    for column in dim.history.relation.columns:
        if column.type.kind in FLAG_KINDS and name_hints.says_deleted(column):
            flagged = sum(closed for value, _, closed in dim.history.values(column) if _folded(value) in name_hints.YES)
            if flagged >= 0.9 * gaps.ended:
                return f"{column.name} is set on {counted(flagged, 'closed version')}."
    if 2 * gaps.ended_at_once > gaps.ended:
        return None
    members = dim.stats.members
    for link in links:
        if link.time and not link.rejection and link.fit.rows >= members:
            misfits = link.fit.rows - link.fit.inside(link.time)
            if 5 * misfits * members < gaps.ended * link.fit.rows:
                return f"They ended at many different times, and their facts in {link.table.name} ended with them."
    return None


def guess_loaded_at(dim: DimensionCandidate, proposal: Proposal) -> None:
    """An incremental audit sees a closed version only if closing it moved this time too."""
    history = dim.history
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
