"""Checks on a key's validity windows, and on which of them is current."""

from .base import Check, ComparedCells, Condition, Family, Prefilter, a_clock, declared, unbroken_histories
from .causes import IncidentCause
from .window_functions import CURRENT_ROWS, OWN_WINDOW, PRIOR_END, previous

_AFTER_AN_OPEN_ONE = "current_rows > 1 AND prior_end = $forever AND previous_start_at < start_at"

WINDOW_CHECKS = (
    Check(
        "overlapping_windows",
        "critical",
        "Two versions of a key share an instant, so an as-of join doubles the facts there.",
        "End each version where the next one starts.",
        [
            Condition(
                "start_at < end_at AND start_at < prior_end",
                ("start_at", "CASE WHEN end_at < prior_end THEN end_at ELSE prior_end END"),
                PRIOR_END | CURRENT_ROWS | previous("start_at", "tracked"),
                IncidentCause.BACKDATED_CHANGE,
                [
                    (f"{_AFTER_AN_OPEN_ONE} AND previous_tracked = tracked", IncidentCause.MERGE_RAN_TWICE),
                    (_AFTER_AN_OPEN_ONE, IncidentCause.VERSIONS_NOT_CLOSED),
                    ("prior_end < end_at AND $lasts_a_zone_offset", IncidentCause.TIME_ZONE_SHIFT),
                ],
                # A version that has been closed since then holds the time of that later load.
                loaded="CASE WHEN is_open = 0 AND loaded >= end_at THEN start_at ELSE loaded END",
            )
        ],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "history_gap",
        "high",
        "No version covers a stretch between a key's first and last, so an as-of join drops the facts there.",
        "Restore the missing version. If the member was deleted for that time, declare deletes: closes_window.",
        [
            Condition(
                "start_at < end_at AND start_at > prior_end",
                ("prior_end", "start_at"),
                PRIOR_END,
                IncidentCause.CLOSED_WITHOUT_SUCCESSOR,
                [("$lasts_a_zone_offset", IncidentCause.TIME_ZONE_SHIFT)],
                happened="prior_end",
            )
        ],
        needs=[unbroken_histories],
        family=Family.TOO_FEW_VERSIONS,
    ),
    Check(
        "multiple_current_rows",
        "critical",
        "More than one version of a key is open or flagged current.",
        "Close every version but the latest, and reset their flags.",
        [
            Condition(
                "current_rows > 1 AND is_open = 1 AND prior_end = $forever", OWN_WINDOW, CURRENT_ROWS | PRIOR_END
            ),
            Condition("current_rows > 1 AND is_open = 0 AND flagged = 1", OWN_WINDOW, CURRENT_ROWS),
            Condition("current_rows > 1 AND is_open = 1 AND start_at IS NULL", using=CURRENT_ROWS),
        ],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "no_current_row",
        "high",
        "No version of a key is open or flagged current, so new facts find no version.",
        "Add the missing version. If the member was deleted, declare deletes: closes_window.",
        [
            Condition(
                "current_rows = 0 AND end_at = last_end",
                ("end_at", "$forever"),
                CURRENT_ROWS | {"last_end": "MAX(end_at) OVER (PARTITION BY $key)"},
                IncidentCause.CLOSED_WITHOUT_SUCCESSOR,
                happened="end_at",
            )
        ],
        needs=[unbroken_histories],
        family=Family.TOO_FEW_VERSIONS,
    ),
    Check(
        "current_flag_mismatch",
        "high",
        "A version's current flag disagrees with its end date.",
        "Set the flag on open versions and on no others.",
        [
            Condition(
                "flagged <> is_open",
                OWN_WINDOW,
                cause=IncidentCause.FLAGS_NOT_UPDATED,
                happened="CASE WHEN is_open = 1 THEN start_at ELSE end_at END",
            )
        ],
        needs=[declared("current_flag")],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "current_not_latest",
        "high",
        "A version starts later than the current one.",
        "Decide which version holds today's values, and put the windows in that order.",
        [
            Condition(
                "start_at > current_start",
                OWN_WINDOW,
                {"current_start": "MAX(CASE WHEN is_open + flagged > 0 THEN start_at END) OVER (PARTITION BY $key)"},
                IncidentCause.BACKDATED_CHANGE,
                happened="current_start",
            )
        ],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "inverted_interval",
        "critical",
        "A version ends before it starts.",
        "Find the true times in the source, and correct the version and its neighbours.",
        [
            Condition(
                "end_at < start_at AND is_open = 0",
                ("end_at", "start_at"),
                cause=IncidentCause.BACKDATED_CHANGE,
                unless=[("$within_a_zone_offset", IncidentCause.TIME_ZONE_SHIFT)],
                happened="end_at",
            )
        ],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "zero_length_interval",
        "medium",
        "A version covers no instant.",
        "Delete the version if no fact points at it, and date changes more finely.",
        [Condition("end_at = start_at AND is_open = 0", OWN_WINDOW, cause=IncidentCause.REUSED_TIMESTAMP)],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "sentinel_inconsistent",
        "medium",
        "An open end is spelled otherwise than declared, so some queries miss the version.",
        "Respell the open ends as declared.",
        [Condition("misspelled = 1", OWN_WINDOW, cause=IncidentCause.CHANGED_OPEN_END)],
        prefilter=Prefilter.OWN_CONDITION,
        cells=ComparedCells.END,
    ),
    Check(
        "duplicate_valid_from",
        "critical",
        "Two versions of a key start together.",
        "Keep the right version, and let the loader take one row for each key.",
        [
            Condition(
                "start_at = previous_start_at",
                ("start_at", "CASE WHEN previous_end_at > start_at THEN previous_end_at ELSE start_at END"),
                previous("start_at", "end_at", "tracked"),
                IncidentCause.MERGE_RAN_TWICE,
                [
                    ("previous_end_at <= start_at", IncidentCause.REUSED_TIMESTAMP),
                    ("previous_tracked <> tracked", IncidentCause.DUPLICATE_SOURCE_ROWS),
                ],
            )
        ],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "null_valid_from",
        "critical",
        "A version has no start, so no as-of join finds it.",
        "Give it the previous version's end, or the time when the member was created.",
        [Condition("start_at IS NULL", cause=IncidentCause.NULL_TIMESTAMPS)],
        cells=ComparedCells.END,
    ),
    Check(
        "future_valid_from",
        "medium",
        "A version starts after the time of this audit.",
        "Correct the source's clock or time zone. If changes are scheduled ahead, switch this check off.",
        [Condition("start_at > $now", OWN_WINDOW)],
        prefilter=Prefilter.OWN_CONDITION,
        needs=[a_clock],
    ),
)
