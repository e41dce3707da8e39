"""Guess how a dimension writes its windows: the interval, the open end, deletes and flags."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta

from ...probe.sql import sql
from ...probe.types import Kind
from ..queries.values import FLAG_KINDS, STEPS, instant
from . import naming
from .dbt_manifest import Snapshot
from .history import count_if, totals
from .proposal import Proposal, counted
from .recognising import Shape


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
    elif 10 * touching[step] < 8 * shape.chain.touches:
        proposal.doubt("interval", "for sure: the table mixes two intervals. The other will count as damage.")
    return STEPS[step]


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
    uses = ", ".join(f"{_written(each.at, each.text) or 'NULL'} on {counted(each.rows, 'row')}" for each in spellings)
    proposal.guess("open_end", _written(chosen.at, chosen.text), f"Open ends: {uses}.")
    if len(common) > 1:
        proposal.doubt("open_end", "for sure which is meant. The newest versions use this one.")


def _written(at: datetime | None, text: str | None = None) -> date | str | None:
    if text == "infinity":
        return text
    return at.date() if at and at.time() == time() else at


def guess_current_flag(shape: Shape, proposal: Proposal) -> None:
    columns = [each for each in shape.history.relation.columns if each.type.kind in FLAG_KINDS]
    flags = [each for each in columns if naming.says_current(each) or naming.says_state(each)]
    for flag in sorted(flags, key=lambda each: not naming.says_current(each))[:6]:
        values = shape.history.values(flag)
        if flag in shape.chain.key or naming.says_deleted(flag) or len(values) > 5:
            continue
        is_yes_or_no = all(_folded(value) in naming.YES | naming.NO for value, _, _ in values)
        meant = [row for row in values if _folded(row[0]) in naming.YES or not is_yes_or_no]
        yes, yes_open, yes_closed = max(meant, key=lambda row: row[1] - row[2], default=(None, 0, 0))
        opened, closed = sum(row[1] for row in values), sum(row[2] for row in values)
        follows_the_end = yes is not None and closed >= 3 and yes_open >= 0.9 * opened > 0 and yes_closed <= closed / 20
        if follows_the_end or (is_yes_or_no and naming.says_current(flag)):
            agreeing = yes_open + closed - yes_closed
            evidence = f"It agrees with the end date on {agreeing:,} of {counted(opened + closed, 'row')}."
            proposal.guess("current_flag", flag.name, evidence)
            if yes is not None and (flag.type.kind is Kind.TEXT or yes != "1"):
                proposal.guess("current_value", yes)
            return


def _folded(value: str | None) -> str:
    return (value or "").strip().casefold()


def guess_deletes(shape: Shape, step: timedelta, snapshot: Snapshot | None, proposal: Proposal) -> None:
    if snapshot:
        proposal.guess("deletes", snapshot.deletes, "From hard_deletes in the manifest.")
        flag = shape.history.relation.find(snapshot.column("deleted_flag"))
        if snapshot.deletes == "tombstone":
            proposal.guess("deleted_flag", flag.name if flag else snapshot.column("deleted_flag"))
    elif not _guess_tombstones(shape, proposal):
        _judge_holes(shape, step, proposal)


def _guess_tombstones(shape: Shape, proposal: Proposal) -> bool:
    for flag in shape.history.relation.columns:
        if flag.type.kind not in FLAG_KINDS or not naming.says_deleted(flag):
            continue
        values = shape.history.values(flag)
        deleted = [row for row in values if _folded(row[0]) in naming.YES]
        opened, closed = sum(row[1] for row in deleted), sum(row[2] for row in deleted)
        # Where a flagged version is closed and none is open, the flag only annotates a closed window.
        if all(_folded(row[0]) in naming.YES | naming.NO for row in values) and (opened or not closed):
            if not deleted and shape.history.open_rows < shape.chain.members:
                continue
            evidence = f"{flag.name} is set on {counted(opened + closed, 'version')}, {opened:,} of them open."
            proposal.guess("deletes", "tombstone", evidence)
            proposal.guess("deleted_flag", flag.name)
            return True
    return False


def _judge_holes(shape: Shape, step: timedelta, proposal: Proposal) -> None:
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
    closes = preset == "dlt" or (are_many and not have_stopped)
    proposal.guess("deletes", "closes_window" if closes else "ignored", evidence)
    if preset == "dlt":
        proposal.comments["deletes"].append("dlt closes a member that is missing from a load.")
    elif closes:
        proposal.doubt("deletes", "a delete from a lost version. If your loader never closes a member, say ignored.")
    elif affected:
        reason = "They stopped some loads ago" if have_stopped else "They are few"
        proposal.doubt("deletes", f"whether those are deletes. {reason}, so the audit will report them as damage.")
        proposal.comments["deletes"].append("If they are deletes, say closes_window.")


def guess_loaded_at(shape: Shape, proposal: Proposal) -> None:
    """An incremental audit sees a closed version only if closing it moved this time too."""
    history = shape.history
    candidates = naming.load_times(history.relation.columns)
    for each in (each for each in candidates if each not in (history.valid_from, history.valid_to)):
        written = history.engine.shift(instant(history.engine, each), timedelta(hours=14))  # it may be local time
        closed = sql("NOT $is_open", is_open=history.is_open)
        moved = sql("CASE WHEN $closed THEN $written >= $end END", closed=closed, written=written, end=history.end)
        total, rewritten = totals(history.relation, [count_if(closed), count_if(moved)])
        if rewritten >= 0.9 * total:
            evidence = f"It moved when the version was closed on {rewritten:,} of {counted(total, 'closed row')}."
            proposal.guess("loaded_at", each.name, evidence)
            return
        proposal.doubt("loaded_at", f"when a row was last written: {each.name} stays as it was when a row is closed.")
