"""Why a plan leaves a key alone. The sentences name tables and columns, and quote no data."""

from typing import NamedTuple


class Reason(NamedTuple):
    name: str
    sentence: str
    column: str | None = None


EXTRA = Reason("extra", "The source lacks these keys. To delete their rows, plan with delete_extra.")
CANNOT_TELL_APART = Reason(
    "cannot_tell_apart",
    "Each of these keys has rows that differ only in ways that a statement cannot name, such as 1.5 against 1.50,"
    " or a nested value. Mend them by hand.",
)
OUTSIDE_FILTER = Reason(
    "outside_filter",
    "The target has these keys in rows that its filter leaves out, so an insert would repeat them. Widen the filter."
    " If a key is unique only within the filter, add the filter's column to the key.",
)
OUTSIDE_SOURCE_FILTER = Reason(
    "outside_filter",
    "The source has these keys in rows that its filter leaves out, so a delete would lose them. Widen the filter."
    " If a key is unique only within the filter, add the filter's column to the key.",
)
LEAVES_FILTER = Reason(
    "leaves_filter", "With the source's values, these rows would fall outside the target's filter. Check the filters."
)


def which_copy(columns: str) -> Reason:
    sentence = (
        f"Each of these keys has surplus rows that differ in {columns}, which the spec does not compare. To say which"
        " row stays, plan with keep_first or keep_last and a column that orders them."
    )
    return Reason("cannot_tell_apart", sentence)


def which_owner(columns: str) -> Reason:
    sentence = (
        f"Each of these keys has several rows that differ, and nothing says which of them owns which value of"
        f" {columns}. Give the spec a key that is unique in the source."
    )
    return Reason("cannot_tell_apart", sentence)


def does_not_fit(column: str, declared: str) -> Reason:
    sentence = f"{column!r} is {declared} in the target, which cannot hold the source's value exactly."
    return Reason("does_not_fit", sentence, column)


def not_null(column: str) -> Reason:
    return Reason("not_null", f"{column!r} is NULL in the source, and must not be in the target.", column)


def no_default(column: str) -> Reason:
    sentence = f"A new row needs a value for {column!r}, which is not compared and has no default."
    return Reason("not_null", sentence, column)


def generated(column: str) -> Reason:
    return Reason("generated", f"Only the engine sets {column!r}. Mend what it is made from, or exclude it.", column)


def referenced_column(column: str) -> Reason:
    sentence = f"A foreign key refers to {column!r}, so to change it could change other tables."
    return Reason("would_cascade", sentence, column)


def has_children(table: str) -> Reason:
    sentence = f"Rows of {table} refer to these, so a delete would cascade or fail. Mend those first, and plan again."
    return Reason("would_cascade", sentence)


UNSEEN_CHILDREN = Reason(
    "would_cascade",
    "A table that this role cannot read whole refers to the target, so a delete might cascade. Grant SELECT on it.",
)


def rewritten(column: str, table: str) -> Reason:
    sentence = f"The engine changes {column!r} by deleting its row and adding another, and rows of {table} refer to it."
    return Reason("would_cascade", sentence, column)


NEXT_PLAN = Reason(
    "would_cascade",
    "Other rows refer to these, and the engine would refuse to update them along with the rest."
    " Plan again after the apply.",
)


def breaks_check(name: str) -> Reason:
    return Reason("breaks_check", f"With the source's values, these rows would break {name} of the target.")


def cannot_return(fault: str) -> Reason:
    sentence = f"The target's rows of these keys {fault}, so an undo could not write them back. Mend them by hand."
    return Reason("cannot_undo", sentence)


def no_parent(table: str) -> Reason:
    return Reason("no_parent", f"These would refer to rows that {table} lacks. Mend those first, and plan again.")


def taken(columns: str) -> Reason:
    sentence = (
        f"The target keeps {columns} unique, and another row has, or would get, the value that these need."
        " If that row is extra, plan with delete_extra. If the plan updates it, plan again after the apply."
    )
    return Reason("not_unique", sentence)


def side_effects(hazard: str) -> Reason:
    sentence = f"The target {hazard}, so a row that is added or deleted could not be undone exactly."
    return Reason("side_effects", sentence)
