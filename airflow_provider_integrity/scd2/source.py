"""Reconcile a dimension's current rows with its source."""

from collections.abc import Iterator
from dataclasses import replace

from ..model.errors import InputError
from ..model.result import Cell
from ..model.spec import Spec
from ..probe.relation import Relation
from ..probe.sql import aliased, sql
from ..probe.types import Column, Kind
from .binding import BoundDimension
from .building import at, col, named
from .identity import token_of
from .values import cell

_DIFFERENCES = {
    "missing": "The source has this key, but the dimension has no current row for it, or too few.",
    "extra": "The dimension has a current row for this key, but the source does not have it.",
    "duplicated": "The dimension has more current rows for this key than the source has.",
    "drifted": "The current row differs from the source in: {columns}.",
}


def source_spec(bound: BoundDimension, source: Relation) -> Spec:
    """What is compared, in the source's names. Raises if a name is wrong."""
    declared = bound.conventions.source
    assert declared is not None
    renamed = {
        source.column(theirs, "renamed column").name: bound.relation.column(ours, "renamed column")
        for theirs, ours in declared.rename.items()
    }
    partners = {described.name: bound.relation.find(described.name) for described in source.columns} | renamed
    theirs_for = {ours: theirs for theirs, ours in partners.items() if ours} | {ours: t for t, ours in renamed.items()}
    key = [theirs_for.get(part) or source.column(part.name, "business_key").name for part in bound.key]
    if declared.columns is not None:
        columns = [source.column(name, "source column").name for name in declared.columns]
    else:
        wanted = [*bound.type1, *bound.type2] or bound.attributes
        columns = [theirs_for[described] for described in wanted if described in theirs_for]
        if absent := [described.name for described in (*bound.type1, *bound.type2) if described not in theirs_for]:
            warning = (
                f"The source of {bound.name} has no {', '.join(absent)}, so source_mismatch does not compare that."
            )
            bound.engine.session.warn(warning)
    compared = list(dict.fromkeys([*key, *columns]))
    rename = {name: (partners[name] or bound.relation.column(name, "source column")).name for name in compared}
    if len(set(rename.values())) < len(rename):
        raise InputError(f"Two columns of the source of {bound.name} stand for one column of the dimension.")
    return Spec(key=key, columns=compared, rename=rename, max_keys=0)


def source_differences(bound: BoundDimension, source: Relation) -> Iterator[tuple[str, str]]:
    """The token of each key that differs, and how it does."""
    from ..reconciliation import compare

    spec = source_spec(bound, source)
    current = _current_rows(bound, [bound.relation.column(name) for name in spec.rename.values()])
    for kind, key, columns in compare(bound.engine.session, source, current, spec).keys():  # noqa: SIM118
        # Where deletes are ignored, a member that left the source rightly stays current.
        if None not in key.values() and not (kind == "extra" and bound.conventions.deletes == "ignored"):
            texts = map(_canonical, key.values(), bound.key)
            yield token_of(texts), _DIFFERENCES[kind].format(columns=", ".join(columns))


def _current_rows(bound: BoundDimension, columns: list[Column]) -> Relation:
    query = sql(
        "SELECT $columns FROM $members WHERE is_open + flagged > 0 AND deleted = 0",
        columns=[aliased(col(f"c{n}"), described.name) for n, described in enumerate(columns)],
        members=at(bound.members(*(named(cell(described), f"c{n}") for n, described in enumerate(columns))), "v"),
    )
    return replace(bound.relation, source=at(query, "t"), columns=tuple(columns))


def _canonical(value: Cell, part: Column) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    return text.rstrip("0").rstrip(".") if part.type.kind in (Kind.DECIMAL, Kind.FLOAT) and "." in text else text
