"""Tell a table that follows another convention from one that is damaged."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ...probe.sql import Node, any_of, sql
from ..binding.dimension import BoundDimension
from ..sql import values
from ..sql.runner import QueryRunner
from ..sql.time_formats import POSITION, seems_endless
from ..sql.values import at, col, indicator, named

_FEWEST_VOTES = 5
"""A few rows do not make a convention."""
_STRAYS = 0.02
"""The share of rows that may follow the declared convention in a table that is still said to follow another."""
_HANDOVERS = """
SELECT COUNT(*), $votes FROM (
    SELECT end_at, is_open,
        LEAD(start_at) OVER (PARTITION BY $key ORDER BY start_at NULLS FIRST, end_at NULLS FIRST) AS next_start
    FROM $members WHERE start_at IS NOT NULL
) AS pairs WHERE is_open = 0 AND next_start IS NOT NULL
"""


@dataclass(frozen=True)
class Correction:
    bound: BoundDimension
    """The dimension under the convention that it follows."""
    setting: str
    """What the conventions file should say."""


def may_be_another(declared: int, votes: int) -> bool:
    return votes > 0 and declared <= votes * _STRAYS


def written_end(bound: BoundDimension) -> Node:
    """The column `written`: an end as the table has it, as a number if it has a format."""
    return named(bound.ends.number() if bound.ends.format else bound.ends.read(), "written")


def seems_open(bound: BoundDimension) -> Node:
    """Whether a version with its `written_end` is open under any convention. A high date may be as low as 2099."""
    far_off = bound.engine.session.started_at.replace(tzinfo=None, microsecond=0) + timedelta(days=20 * 365)
    by_date = sql("end_at > $far_off OR is_open = 1", far_off=bound.axis.at(far_off))
    return any_of([by_date, seems_endless(col("written"), bound.ends.format)]) if bound.ends.format else by_date


def true_open_end(bound: BoundDimension, open_rows: int, runner: QueryRunner) -> Correction | None:
    """The spelling that most open ends have. Call it only if next to none has the declared one."""
    engine = bound.engine
    query = sql(
        "SELECT $text, COUNT(*) FROM $members WHERE $open GROUP BY written ORDER BY COUNT(*) DESC LIMIT 1",
        text=engine.text(col("written"), POSITION if bound.ends.format else values.INSTANT),
        members=at(bound.members(written_end(bound)), "v"),
        open=seems_open(bound),
    )
    text, votes = runner.rows(query)[0]
    if votes * 2 <= open_rows:
        return None
    if bound.ends.format and text is not None:
        return _corrected(bound, f"open_end: {text}", votes, open_end=int(text.partition(".")[0]))
    try:
        open_end = None if text is None else datetime.fromisoformat(text)
    except ValueError:  # infinity, or a year past 9999
        open_end = datetime.max
    spelled = "null" if open_end is None else str(open_end).removesuffix(" 00:00:00")
    return _corrected(bound, f"open_end: {spelled}", votes, open_end=open_end)


def true_interval(bound: BoundDimension, runner: QueryRunner) -> Correction | None:
    """The interval by which most versions hand over to the next, if next to none does as declared."""
    offsets = [timedelta(), *(step - bound.step for step in bound.axis.steps.values())]
    ends = [bound.axis.shift(sql("CASE WHEN is_open = 0 THEN end_at END"), offset) for offset in offsets]
    votes = [sql("SUM($vote)", vote=indicator(sql("next_start = $end", end=end))) for end in ends]
    query = sql(_HANDOVERS, votes=votes, key=bound.keys(), members=at(bound.members(), "v"))
    handovers, declared, *others = runner.counts(query)
    most, step = max(zip(others, bound.axis.steps, strict=True), key=lambda option: option[0])
    if not may_be_another(declared, handovers) or most * 2 <= handovers:
        return None
    if step is None:
        return _corrected(bound, "interval: closed_open", most, interval="closed_open", step=None)
    return _corrected(bound, f"interval: closed_closed with step: {step}", most, interval="closed_closed", step=step)


def _corrected(bound: BoundDimension, setting: str, votes: int, **changes: object) -> Correction | None:
    """`votes` counts the open ends or hand-overs that follow `setting`."""
    if votes < _FEWEST_VOTES:
        bound.engine.session.warn(
            f"{bound.name} seems to follow {setting}, but has too few rows to tell. It was checked as declared."
        )
        return None
    return Correction(replace(bound, conventions=bound.conventions.model_copy(update=changes)), setting)
