"""Checks on keys and attributes."""

from .base import Check, ComparedCells, Condition, Family, Prefilter, Reads, declared, text_key
from .causes import IncidentCause
from .window_functions import OWN_WINDOW, previous

ROW_CHECKS = (
    Check(
        "duplicate_surrogate_key",
        "critical",
        "A surrogate key is on more than one row, so the facts that point at it are doubled.",
        "Remove the copy, or give one of the rows a new key and repoint its facts.",
        [Condition("sk IS NOT NULL AND holders > 1", OWN_WINDOW, {"holders": "COUNT(*) OVER (PARTITION BY sk)"})],
        prefilter=Prefilter.SHARED_SURROGATE,
        needs=[declared("surrogate_key")],
        family=Family.TOO_MANY_VERSIONS,
        cells=ComparedCells.SURROGATE,
    ),
    Check(
        "null_surrogate_key",
        "critical",
        "A version has no surrogate key, so no fact can point at it.",
        "Give the version a key from the loader's own sequence or hash, and repoint its facts.",
        [Condition("sk IS NULL", OWN_WINDOW, cause=IncidentCause.NULL_SURROGATES)],
        prefilter=Prefilter.OWN_CONDITION,
        needs=[declared("surrogate_key")],
    ),
    Check(
        "exact_duplicate_row",
        "critical",
        "A row is there more than once, the same in every column.",
        "Remove the copies, and deduplicate the loader's input.",
        [
            Condition(
                "copies > 1",
                OWN_WINDOW,
                {"copies": "COUNT(*) OVER (PARTITION BY $key, start_at, whole_row)"},
                IncidentCause.DUPLICATE_SOURCE_ROWS,
            )
        ],
        family=Family.TOO_MANY_VERSIONS,
    ),
    Check(
        "null_business_key",
        "critical",
        "Part of the business key is NULL, so the rows belong to no member.",
        "Remove the rows or supply their keys, and filter such rows out of the source.",
        [Condition("1 = 1", OWN_WINDOW, cause=IncidentCause.NULL_KEYS)],
        Reads.KEYLESS,
        cells=ComparedCells.ATTRIBUTES,
    ),
    Check(
        "business_key_variant",
        "medium",
        "The key differs from another only in letter case or outer spaces.",
        "Merge the histories under one spelling, and normalise the key when loading.",
        [
            Condition(
                "first_spelling <> last_spelling",
                OWN_WINDOW,
                {
                    "first_spelling": "MIN($token) OVER (PARTITION BY folded_key)",
                    "last_spelling": "MAX($token) OVER (PARTITION BY folded_key)",
                },
                IncidentCause.KEY_RESPELLED,
            )
        ],
        prefilter=Prefilter.SIMILAR_KEY,
        needs=[text_key],
    ),
    Check(
        "type1_column_varies",
        "medium",
        "A column that is overwritten in place differs between a key's versions.",
        "Copy the latest value to every version, or declare the column as type2.",
        [
            Condition(
                "type1_{n} IS DISTINCT FROM latest_{n}",
                OWN_WINDOW,
                {
                    "latest_{n}": """LAST_VALUE(type1_{n}) OVER (PARTITION BY $key ORDER BY $in_order NULLS FIRST
                        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"""
                },
            )
        ],
        prefilter=Prefilter.TYPE1_DIFFERS,
        needs=[declared("type1")],
        per_type1_column=True,
        cells=ComparedCells.TYPE1,
    ),
    Check(
        "redundant_version",
        "low",
        "Two touching versions agree on every tracked column.",
        "Stop the loader from comparing columns that are not tracked, or add the one that changed to type2.",
        [
            Condition(
                "deleted = 0 AND start_at < end_at AND start_at = end_of_same_values",
                OWN_WINDOW,
                {
                    "end_of_same_values": """LAG(end_at) OVER (
                        PARTITION BY $key, tracked, deleted, CASE WHEN start_at < end_at THEN 1 ELSE 0 END
                        ORDER BY start_at NULLS FIRST, end_at NULLS FIRST)"""
                },
                IncidentCause.VOLATILE_COLUMN,
            )
        ],
        prefilter=Prefilter.UNCHANGED_NEIGHBOUR,
        needs=[declared("type2")],
    ),
    Check(
        "repeated_tombstone",
        "medium",
        "A deleted member is deleted again.",
        "Keep the first tombstone of each run, and have the loader pass over deleted members.",
        [
            Condition(
                "deleted = 1 AND previous_deleted = 1 AND (previous_start_at < start_at OR previous_end_at < end_at)",
                OWN_WINDOW,
                previous("deleted", "start_at", "end_at"),
                IncidentCause.DELETED_AGAIN,
            )
        ],
        needs=[declared("deleted_flag")],
    ),
)
