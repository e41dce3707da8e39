"""Which fault a finding that is left comes from, as far as its member's history shows."""

from collections.abc import Collection
from itertools import combinations, groupby

from .history import Version
from .versions import Reader, start_of

_OWN_CAUSE = {
    "type1_column_varies": "stale_type1",
    "redundant_version": "unchanged_version",
    "repeated_tombstone": "unchanged_version",
    "history_gap": "gap",
    "no_current_row": "no_current_version",
}
_TOO_MANY = {"overlapping_windows", "multiple_current_rows", "current_not_latest"}
_FOLLOW_FROM_OTHERS = {"current_flag_mismatch", "fact_fanout", "fact_outside_window", "fact_no_version"}


def causes(checks: Collection[str], history: list[Version], reader: Reader) -> dict[str, str]:
    """For each of the checks that fire on one member. A check with no known cause is its own."""
    found = {check: cause for check, cause in _OWN_CAUSE.items() if check in checks}
    by_start = groupby(sorted(history, key=start_of), start_of)
    rivals = [pair for _, together in by_start for pair in combinations(together, 2)]
    timeless = [version for version in history if version.start is not None and not version.has_length]
    # An end that is a day early leaves a gap, and nothing at all of a version that lasted a day.
    in_gap = "history_gap" in checks and not any(one.covers(start_of(lost)) for one in history for lost in timeless)
    if rivals and "duplicate_valid_from" in checks:
        differing = [pair for pair in rivals if reader.tracked(pair[0]) != reader.tracked(pair[1])]
        replaced = all(any(version.start == version.end for version in pair) for pair in differing)
        cause = "repeated_version" if not differing else "empty_version" if replaced else "rival_versions"
        found["duplicate_valid_from"] = cause
    if timeless and "inverted_interval" in checks:
        found["inverted_interval"] = "gap" if in_gap else "closed_backwards"
    if timeless and "zero_length_interval" in checks:
        repeated = found.get("duplicate_valid_from") == "repeated_version" and all(
            any(version in pair for pair in rivals) for version in timeless
        )
        found["zero_length_interval"] = "repeated_version" if repeated else "gap" if in_gap else "empty_version"
    if history and _TOO_MANY.intersection(checks):
        shared = found.get("duplicate_valid_from") if any(a.has_length and b.has_length for a, b in rivals) else None
        kind = _kind_of_overlap(history, reader)
        if kind == "missed_lookup" and found.get("inverted_interval") == "closed_backwards":
            found["inverted_interval"] = kind  # or `fit` for the late changes would close the newest version
        cause = found.get("inverted_interval") or shared or kind
        found |= dict.fromkeys(_TOO_MANY, cause)
    leading = ("overlapping_windows", "inverted_interval", "duplicate_valid_from", "zero_length_interval")
    if lead := next((found[check] for check in (*leading, "history_gap", "no_current_row") if check in found), None):
        found |= dict.fromkeys(_FOLLOW_FROM_OTHERS, lead)
    return {check: found.get(check, check) for check in checks}


def _kind_of_overlap(history: list[Version], reader: Reader) -> str:
    first, *others = sorted(history, key=start_of)
    missed = any(reader.came_before(other, first) and start_of(other) < first.end for other in others)
    is_late_change = any(other.end == first.start for other in others)
    return "missed_lookup" if missed and not is_late_change else "overlap"
