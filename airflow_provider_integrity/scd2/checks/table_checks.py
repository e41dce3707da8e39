"""Checks on the table as a whole."""

from .base import Check, Condition, Family, Reads, declared
from .causes import IncidentCause
from .window_functions import LAST_LIVE_END, PRIOR_LIVE_END

TABLE_CHECKS = (
    Check(
        "empty_table",
        "critical",
        "The table has no rows.",
        "Find out why the load wrote nothing, and run it again.",
        reads=Reads.TABLE,
    ),
    Check(
        "convention_mismatch",
        "critical",
        "The table follows another convention than declared.",
        "Correct the conventions file. The other checks ran under the convention that the table follows.",
        reads=Reads.TABLE,
    ),
    Check(
        "mass_expiry",
        "critical",
        "Most live members were closed or tombstoned at one instant.",
        "If the source was empty or partial, undo that load. If the deletes are real, accept the finding.",
        [
            Condition(
                "prior_live_end IN ($expiries) AND deleted = 0 AND start_at < end_at AND start_at > prior_live_end",
                ("prior_live_end", "start_at"),
                PRIOR_LIVE_END,
                IncidentCause.EMPTY_LOAD,
                happened="prior_live_end",
                loaded="prior_live_end",
            ),
            Condition(
                "end_at IN ($expiries) AND end_at = last_live_end",
                ("end_at", "$forever"),
                LAST_LIVE_END,
                IncidentCause.EMPTY_LOAD,
                happened="end_at",
                loaded="end_at",
            ),
        ],
        family=Family.TOO_FEW_VERSIONS,
        one_for_the_table=True,
    ),
    Check(
        "source_mismatch",
        "critical",
        "The current rows do not reconcile with the source.",
        "Run the load again. If the difference stays, look at the loader's change detection.",
        reads=Reads.TABLE,
        needs=[declared("source")],
    ),
    Check(
        "type2_column_never_changes",
        "info",
        "A tracked column changes for no key.",
        "See whether the loader overwrites the column. If it is meant to, declare the column as type1.",
        reads=Reads.TABLE,
        needs=[declared("type2")],
    ),
)
