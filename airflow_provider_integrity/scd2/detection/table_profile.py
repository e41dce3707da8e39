"""Statistics of a dimension as a whole: its size, its open ends, and the instants at which most members expired."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.sql import Node, any_of, number, sql
from ...probe.types import Column, Kind
from ..binding.dimension import BoundDimension
from ..binding.time_columns import TimeColumn
from ..checks.window_functions import LAST_LIVE_END, PRIOR_LIVE_END
from ..sql import values
from ..sql.nodes import at, col, indicator, named, union_all
from ..sql.runner import QueryRunner, whole
from ..sql.time_formats import seems_endless
from .checked_rows import CheckedRows
from .key_subsets import distinct_keys
from .prefilters import blocks, fits_in_blocks

_COUNTED = {
    "member_rows": "is_member = 1",
    "open_rows": "$seems_open AND is_member = 1",
    "open_as_declared": "is_open = 1 AND misspelled = 0 AND is_member = 1",
    "flagged_rows": "flagged = 1 AND is_member = 1",
    "placeholders": "placeholder = 1",
    "too_fine": "too_fine = 1",
    "bad_starts": "bad_start = 1 AND placeholder = 0",
    "bad_ends": "bad_end = 1 AND placeholder = 0 AND is_open = 0",
}
FEWEST_MEMBERS = 5
"""Fewer members than this may well leave together."""
# A run of live versions starts at one that none before it reaches. Only there is the last run's end known.
_CHANGES = """
SELECT CASE WHEN side = 0 THEN start_at ELSE COALESCE(prior_live_end, last_live_end) END AS moment,
    1 - side AS came, side AS went
FROM (
    SELECT start_at, $prior AS prior_live_end, $last AS last_live_end
    FROM $members WHERE deleted = 0 AND start_at < end_at
) AS live CROSS JOIN (SELECT 0 AS side UNION ALL SELECT 1 AS side) AS sides
WHERE prior_live_end IS NULL OR start_at > prior_live_end
"""
_MAJORITIES = """
SELECT moment, went FROM (
    SELECT moment, went,
        SUM(came - went) OVER (ORDER BY moment NULLS FIRST ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS alive
    FROM (SELECT moment, SUM(came) AS came, SUM(went) AS went FROM $changes GROUP BY moment) AS moments
) AS running WHERE went >= $fewest AND went * 2 > alive AND moment < $forever
"""
_ALIVE = """
SELECT candidate, COUNT(*) FROM (
    SELECT DISTINCT candidate, $key FROM $members CROSS JOIN $candidates
    WHERE start_at < moment AND moment <= end_at AND deleted = 0
) AS alive GROUP BY candidate
"""
_CANDIDATES_PER_PASS = 200


@dataclass(frozen=True)
class Profile:
    rows: int
    member_rows: int
    placeholders: int
    open_rows: int
    open_as_declared: int
    flagged_rows: int
    too_fine: int
    """Rows whose window has digits past the microsecond."""


def take_profile(bound: BoundDimension, runner: QueryRunner) -> Profile:
    fine = [
        edge
        for edge in (bound.valid_from, bound.valid_to)
        if edge.type.kind is Kind.TIMESTAMP and values.is_finer(edge)
    ]
    rounded = any_of(_is_rounded(bound.engine, edge) for edge in fine)
    conditions = {"placeholder": bound.is_placeholder(), "too_fine": rounded}
    conditions |= {"bad_start": _is_unreadable(bound.starts), "bad_end": _is_unreadable(bound.ends)}
    marks = [named(indicator(condition), name) for name, condition in conditions.items()]
    # Each count costs a server a share of the scan, even that of a constant.
    possible: dict[str, object] = {"placeholders": bound.conventions.placeholders, "too_fine": fine}
    possible |= {"bad_starts": bound.starts.format, "bad_ends": bound.ends.format}
    tests = {
        name: sql(test, seems_open=seems_open(bound)) for name, test in _COUNTED.items() if possible.get(name, True)
    }
    query = sql(
        "SELECT COUNT(*), $counts FROM $versions",
        counts=[sql("COUNT(CASE WHEN $test THEN 1 END)", test=test) for test in tests.values()],
        versions=at(bound.versions(*marks, written_end(bound)), "v"),
    )
    counts = dict.fromkeys(_COUNTED, 0) | dict(zip(["rows", *tests], runner.counts(query), strict=True))
    bad_starts, bad_ends = counts.pop("bad_starts"), counts.pop("bad_ends")
    for edge, rows in ((bound.starts, bad_starts), (bound.ends, bad_ends)):
        if rows:
            raise InputError(
                f"{rows:,} cells of {edge.column.name!r} in {bound.relation.label} cannot be read as {edge.format}."
                " Correct them or the time_format. If they stand for an open end, declare that as open_end."
            )
    return Profile(**counts)


def written_end(bound: BoundDimension) -> Node:
    """The column `written`: an end as the table has it, as a number if it has a format."""
    return named(bound.ends.number() if bound.ends.format else bound.ends.read(), "written")


def seems_open(bound: BoundDimension) -> Node:
    """Whether a version with its `written_end` is open under any convention. A high date may be as low as 2099."""
    far_off = bound.engine.session.started_at.replace(tzinfo=None, microsecond=0) + timedelta(days=20 * 365)
    by_date = sql("end_at > $far_off OR is_open = 1", far_off=bound.axis.at(far_off))
    return any_of([by_date, seems_endless(col("written"), bound.ends.format)]) if bound.ends.format else by_date


def _is_unreadable(edge: TimeColumn) -> Node:
    if edge.format is None:
        return sql("1 = 0")
    return sql("$stored IS NOT NULL AND $read IS NULL", stored=values.cell(edge.column), read=edge.read())


def _is_rounded(engine: Engine, edge: Column) -> Node:
    read = values.instant(engine, edge)
    if edge.type.as_text:
        read = engine.text(read, values.INSTANT)
    return sql("$stored <> $read", stored=values.cell(edge), read=read)


def count_members(bound: BoundDimension, runner: QueryRunner) -> int:
    if runner.scratch and len(bound.key) == 1 and fits_in_blocks(bound.key_join.type(0)):
        return runner.counts(sql("SELECT SUM(keys) FROM $blocks", blocks=at(blocks(bound.members(), "k0"), "b")))[0]
    return runner.counts(sql("SELECT COUNT(*) FROM $keys", keys=at(distinct_keys(bound, bound.members()), "r")))[0]


def mass_expiries(rows: CheckedRows, versions: Node, *, is_whole: bool) -> list[str]:
    """Their texts, in order. `versions` are those of at least the members that ever left, or if `is_whole`, of all."""
    runner, axis, bound = rows.runner, rows.axis, rows.inputs.bound
    slots = {"key": rows.key, "in_order": [sql("start_at"), sql("end_at")]}
    changes = sql(
        _CHANGES,
        prior=sql(PRIOR_LIVE_END["prior_live_end"], **slots),
        last=sql(LAST_LIVE_END["last_live_end"], **slots),
        members=at(versions, "v"),
    )
    moments = sql(_MAJORITIES, changes=at(changes, "c"), fewest=number(FEWEST_MEMBERS), forever=axis.forever)
    found = runner.rows(
        sql("SELECT $text, went FROM $moments", text=axis.text(col("moment")), moments=at(moments, "m"))
    )
    texts = [text for text, _ in found] if is_whole else []
    for start in range(0, 0 if is_whole else len(found), _CANDIDATES_PER_PASS):
        texts += _confirmed(bound, found[start : start + _CANDIDATES_PER_PASS], rows.inputs.runner)
    return sorted(texts, key=axis.order)


def _confirmed(bound: BoundDimension, candidates: Sequence[tuple[Any, ...]], runner: QueryRunner) -> list[str]:
    """Of moments and how many members left then, those at which they were most of the whole table's."""
    moments = [
        sql("SELECT $n AS candidate, $moment AS moment", n=number(n), moment=bound.axis.literal(text))
        for n, (text, _) in enumerate(candidates)
    ]
    query = sql(_ALIVE, key=bound.keys(), candidates=at(union_all(moments), "c"), members=at(bound.members(), "v"))
    return [candidates[n][0] for n, alive in runner.rows(query) if whole(candidates[n][1]) * 2 > alive]
