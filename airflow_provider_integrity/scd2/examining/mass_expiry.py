"""Find the instants at which most live members were closed or tombstoned."""

from ...probe.sql import number, sql
from ..checks.neighbours import LAST_LIVE_END, PRIOR_LIVE_END
from ..dimension import BoundDimension
from ..queries.nodes import at
from ..queries.runner import QueryRunner

FEWEST_MEMBERS = 5
"""Fewer members than this may well leave together."""

# A stretch of life starts at a version that none before it reaches. Only there is the last stretch's end known.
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
_CONFIRMED = """
SELECT moment FROM (
    SELECT DISTINCT moment, went, $key FROM $candidates
    JOIN $members ON start_at < moment AND moment <= end_at AND deleted = 0
) AS alive GROUP BY moment, went HAVING went * 2 > COUNT(*)
"""


def mass_expiries(bound: BoundDimension, suspects: BoundDimension, runner: QueryRunner) -> list[str]:
    """Their texts, in order. `suspects` holds at least the members that ever left."""
    axis = bound.axis
    slots = {"key": bound.keys(), "in_order": [sql("start_at"), sql("end_at")]}
    changes = sql(
        _CHANGES,
        prior=sql(PRIOR_LIVE_END["prior_live_end"], **slots),
        last=sql(LAST_LIVE_END["last_live_end"], **slots),
        members=at(suspects.members(), "v"),
    )
    moments = sql(_MAJORITIES, changes=at(changes, "c"), fewest=number(FEWEST_MEMBERS), forever=axis.forever)
    moments = runner.keep("majorities", moments)
    if suspects is not bound:
        if runner.scratch and not runner.has_rows(moments):
            return []
        moments = sql(_CONFIRMED, key=bound.keys(), candidates=at(moments, "c"), members=at(bound.members(), "v"))
    query = sql("SELECT $text FROM $moments", text=axis.text(sql("moment")), moments=at(moments, "m"))
    return sorted((text for (text,) in runner.rows(query)), key=axis.order)
