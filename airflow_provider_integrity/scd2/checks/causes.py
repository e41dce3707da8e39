"""The likely causes that incidents are grouped under."""

from enum import Enum
from typing import NamedTuple


class CauseText(NamedTuple):
    sentence: str
    dbt_prevention: str | None = None
    one_load: bool = True
    """False for a standing fault, whose findings are one incident whenever their rows were written."""


class IncidentCause(Enum):
    """Where a key shows signs of several, the first here explains the rest."""

    EMPTY_LOAD = CauseText(
        "Most members were closed at one instant, as after a load from an empty or partial source.",
        "With hard_deletes: invalidate or new_record, an empty source deletes every member. Test that the source has"
        " rows, and use dbt build so that the test runs first; or set hard_deletes: ignore.",
    )
    VERSIONS_NOT_CLOSED = CauseText(
        "A load added new versions without closing the old ones.",
        "If dbt_valid_to_current is set, upgrade dbt and its adapter: some releases close only rows whose dbt_valid_to"
        " is NULL.",
    )
    DUPLICATE_SOURCE_ROWS = CauseText(
        "Keys were written twice in one load: there were duplicates in the source, or a batch was merged twice.",
        "The unique_key must be unique in the snapshot's query. Deduplicate there, and put a unique test on it that"
        " dbt build runs first.",
    )
    MERGE_RAN_TWICE = CauseText(
        "A merge ran twice: the same version was written again as a duplicate with another key or load time.",
        "Two runs of dbt snapshot overlapped. Run one at a time, for example with max_active_runs=1.",
    )
    REUSED_TIMESTAMP = CauseText(
        "Several changes were given the same timestamp, so the earlier ones cover no time.",
        "The updated_at column must move with every change. Use one with a finer grain, or strategy: check without it.",
    )
    TIME_ZONE_SHIFT = CauseText(
        "Windows are off by a few hours, as after a time-zone shift between the clocks that open and close them.",
        "Convert the updated_at column to UTC in the snapshot's query: dbt dates deletes by its own clock.",
    )
    BACKDATED_CHANGE = CauseText(
        "Changes arrived with a time earlier than the versions that they replace.",
        "The updated_at column must never go back. If it can, use strategy: check and leave updated_at out.",
    )
    FLAGS_NOT_UPDATED = CauseText("A load changed the windows without the current flags, or the reverse.")
    CLOSED_WITHOUT_SUCCESSOR = CauseText(
        "Versions were closed with no successor: a load stopped half way, or deletes close windows in this table.",
        "If hard_deletes is or was invalidate, declare deletes: closes_window. hard_deletes: new_record leaves no"
        " holes.",
    )
    CHANGED_OPEN_END = CauseText(
        "The loader's open end changed, and rows of both spellings are left.",
        "dbt does not rewrite old rows when dbt_valid_to_current changes. Update dbt_valid_to in the same release.",
        one_load=False,
    )
    VOLATILE_COLUMN = CauseText(
        "New versions are written when no tracked column has changed.",
        "List the tracked columns in check_cols, in place of all, and leave out sync timestamps.",
        one_load=False,
    )
    DELETED_AGAIN = CauseText(
        "The loader writes another tombstone for members that are already deleted.",
        "Upgrade dbt and its adapter: early releases of hard_deletes: new_record delete again at every run.",
        one_load=False,
    )
    KEY_RESPELLED = CauseText(
        "The source changed the case or spacing of keys, and each spelling started a history of its own.",
        "Trim the unique_key and fix its case in the snapshot's query.",
        one_load=False,
    )
    NULL_KEYS = CauseText(
        "The source has rows with a NULL key. They match nothing, so every load adds them again.",
        "Filter out rows whose unique_key is NULL in the snapshot's query, and put a not_null test on it.",
        one_load=False,
    )
    NULL_TIMESTAMPS = CauseText(
        "The source has rows with no change time, so their versions have no start.",
        "Give the updated_at column a value in every row, with COALESCE, or use strategy: check.",
        one_load=False,
    )
    NULL_SURROGATES = CauseText(
        "The loader gives some versions no surrogate key: it has no default, or is made from a value that is NULL.",
        "dbt_scd_id is made from the unique_key and the updated_at column. Give both a value in every row.",
        one_load=False,
    )
    SURROGATES_REASSIGNED = CauseText(
        "Surrogate keys now belong to other members, as after a rebuild of the dimension without its facts.",
        one_load=False,
    )
    FACTS_BEFORE_DIMENSION = CauseText(
        "Facts were loaded before their members, or the dimension was rebuilt with new surrogate keys.", one_load=False
    )
    UNKNOWN = CauseText("")

    @property
    def rank(self) -> int:
        return CAUSES.index(self)


CAUSES = list(IncidentCause)
