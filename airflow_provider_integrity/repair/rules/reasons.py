"""Why a finding is left for a person. No sentence here may hold a cell of the user's data."""

from collections.abc import Iterable, Sequence

MISDECLARED = (
    "The table follows another convention than the declared one. Correct the conventions file first."
    " If it is the rows that are wrong, switch the check convention_mismatch off."
)
ACCEPTED = "It is accepted in the conventions file."
OUT_OF_SCOPE = "It is outside this plan's scope (only, exclude)."
PROTECTED = "Its repair would touch another finding of this member that is excluded, accepted or switched off."
UNREADABLE = "The member has a date outside the calendar, or holds the placeholder row."
NEAR_DUPLICATES = "The rows are equal in value but not stored alike, so a person must choose which one stays."
OPEN_END_DOES_NOT_FIT = "The column cannot hold the declared open_end exactly."
MAY_MATCH_SOURCE = (
    "The plan changes the member's current rows and may close this, but the source is not rehearsed."
    " Audit again after the repair: it needs a person only if it is still there."
)
STEP_SKIPPED = "A step was left out for this member, because it would {}."
CHOICE_REFUSED = "The choice for this member is not taken, because {}."
CHOICE_FALLS_SHORT = "The choice for this member does not close it. Choose another, or set the windows by hand."
FOLLOWS_A_CHOICE = "It comes of a choice for this member. Decide it once this plan has been applied."
NEEDS_CLOSE_GAPS = (
    "Lengthening or reopening a version is a guess, since the member may have been deleted. close_gaps makes it."
)

_MAY_BE_NEWER = "It may hold the newer values, as after a missed lookup, so a person must say which version is current."
LOADED_LATER = f"The version that starts earlier was loaded later. {_MAY_BE_NEWER}"
KEYED_LATER = f"The version that starts earlier has the later surrogate key. {_MAY_BE_NEWER}"
FLOOR_START = f"A version starts on a floor date, unlike the other members' first versions. {_MAY_BE_NEWER}"
USED_LATER = (
    f"Facts point at the version that starts earlier only after they stop pointing at the next. {_MAY_BE_NEWER}"
)
FLAGGED_CURRENT = "Of two open versions, only the earlier is flagged current. A person must say which one is."
SOURCE_BACKS_THE_OLD = "The source agrees with the row that would be closed, and not with the one that would stay."
TWO_MEMBERS = (
    "The open rows differ in columns that otherwise stay as they are, so they may be different members."
    " Check the business_key."
)
AGAINST_CLOSING = (
    LOADED_LATER,
    KEYED_LATER,
    FLOOR_START,
    USED_LATER,
    FLAGGED_CURRENT,
    SOURCE_BACKS_THE_OLD,
    TWO_MEMBERS,
)

_NO_SINGLE_VERSION = "No single live version, with a surrogate key of its own, is sure to be the fact's."
_NO_RULE = "No rule can tell what the right data is."
_BY_CHECK = {
    "overlapping_windows": (
        "A version lies inside a longer one, or two start together, or the column cannot hold the new end."
        " Shortening one would lose history."
    ),
    "multiple_current_rows": "The current versions do not follow one another, so a person must choose between them.",
    "current_not_latest": "The later version is closed, so the member may have been deleted. A person must choose.",
    "history_gap": "It is not clear which version should cover the gap.",
    "no_current_row": "It is not clear which version should be current.",
    "current_flag_mismatch": "The flag may be what is right, or no row shows how it is to be spelled.",
    "inverted_interval": "Either its start or its end is wrong, and nothing says which.",
    "zero_length_interval": "The version may be the only record of a real state, so it is not deleted.",
    "duplicate_valid_from": "Two different versions start together, and nothing says which came first.",
    "duplicate_surrogate_key": "Different rows share the key. Facts and the loader use it, so it is not replaced.",
    "null_surrogate_key": "The loader makes the surrogate keys. One made here could collide with its next.",
    "exact_duplicate_row": "The rows belong to no member.",
    "null_business_key": "Nothing says which member the rows belong to.",
    "null_valid_from": "Nothing says when the version started.",
    "future_valid_from": "The start may be meant, and nothing says what else it should be.",
    "fact_fk_missing": _NO_SINGLE_VERSION,
    "fact_wrong_member": "The fact's two keys name different members, and nothing says which one is right.",
    "fact_outside_window": _NO_SINGLE_VERSION,
    "fact_on_unknown_member": _NO_SINGLE_VERSION,
    "fact_no_version": "No version covers the fact's time, and a repair invents none.",
    "fact_fanout": "The versions that the facts join still overlap.",
    "unreferenced_member": "A member with no facts does no harm, so it is not deleted.",
    "type1_column_varies": "Nothing says which value is right. Load it again from the source.",
    "type2_column_never_changes": "It is a matter of the loader or the conventions, not of any row.",
    "redundant_version": "Merging versions would retire a surrogate key that facts or the loader may use.",
    "repeated_tombstone": "Merging tombstones would retire a surrogate key that facts or the loader may use.",
    "business_key_variant": "Only a person can say whether the spellings are one member.",
    "mass_expiry": "Only the source can say which members were really deleted.",
    "source_mismatch": "The plan leaves the member's current rows as they are. Load what differs from the source.",
    "empty_table": "There are no rows to repair. Load the table.",
}


def usual_reason(check: str) -> str:
    return _BY_CHECK.get(check, _NO_RULE)


def unconfirmed(fields: Iterable[str]) -> str:
    return (
        f"Its repair depends on what is unconfirmed: {'; '.join(fields)}. Check that, and take it out of unconfirmed."
    )


def undeclared_key(table: str, columns: Sequence[str], *, readable: bool) -> str:
    refers = "refers" if readable else "has rows that this role cannot read, which may refer"
    return (
        f"{table} {refers} to the version by a foreign key on {', '.join(columns)}, and closing it could strand them."
        " Declare that link under facts."
    )
