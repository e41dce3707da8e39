"""Checks on the facts that join to a dimension. `fact_joins` describes the columns that they read."""

from .base import Check, Condition, Family, Reads, declared
from .causes import IncidentCause

FACT_CHECKS = (
    Check(
        "fact_fk_missing",
        "critical",
        "Facts carry a surrogate key that is not in the dimension.",
        "Restore the missing version, or repoint the facts by business key and time.",
        [Condition("found = 0 AND (has_sk = 1 OR has_key = 1)", cause=IncidentCause.FACTS_BEFORE_DIMENSION)],
        Reads.FACTS,
        link_needs=["surrogate_key"],
    ),
    Check(
        "fact_wrong_member",
        "critical",
        "Facts point at a version of another member than their business key names.",
        "Find out which of the two keys is right. If the dimension was rebuilt, look the facts' keys up again.",
        [
            Condition(
                "has_key = 1 AND points_at_member = 1 AND keys_agree = 0", cause=IncidentCause.SURROGATES_REASSIGNED
            )
        ],
        Reads.FACTS,
        link_needs=["surrogate_key", "business_key"],
    ),
    Check(
        "fact_outside_window",
        "critical",
        "Facts point at a version that was not in force at their event time.",
        "Repoint the facts at the version in force, and look keys up by event time when loading.",
        [Condition("points_at_member = 1 AND in_force = 0 AND event_at IS NOT NULL")],
        Reads.FACTS,
        link_needs=["surrogate_key", "event_time"],
        family=Family.TOO_FEW_VERSIONS,
    ),
    Check(
        "fact_no_version",
        "high",
        "Joined by business key and time, facts find no version.",
        "Load the missing member, or extend its history to cover the facts.",
        [Condition("has_key = 1 AND covering = 0 AND on_placeholder = 0")],
        Reads.FACTS,
        link_needs=["business_key", "event_time"],
        family=Family.TOO_FEW_VERSIONS,
    ),
    Check(
        "fact_fanout",
        "critical",
        "Joined by business key and time, facts find several versions and are counted several times.",
        "Remove the overlap between the key's versions.",
        [Condition("covering > 1 AND on_placeholder = 0")],
        Reads.FACTS,
        link_needs=["business_key", "event_time"],
        family=Family.TOO_MANY_VERSIONS,
        weight="covering - 1",
    ),
    Check(
        "fact_on_unknown_member",
        "medium",
        "Facts point at the placeholder member though their real one exists.",
        "Repoint the facts at the real member's version.",
        [Condition("on_placeholder = 1 AND known = 1", cause=IncidentCause.FACTS_BEFORE_DIMENSION)],
        Reads.FACTS,
        needs=[declared("unknown_member")],
        link_needs=["surrogate_key", "business_key"],
    ),
    Check(
        "unreferenced_member",
        "info",
        "No fact refers to the member.",
        "Often nothing is wrong. If it should have facts, look at how their keys are spelled.",
        [Condition("1 = 1")],
        Reads.UNREFERENCED,
        needs=[declared("facts")],
    ),
)
