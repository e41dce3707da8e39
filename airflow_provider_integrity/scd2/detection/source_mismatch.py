"""Reconcile a dimension's current rows with its source."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from ...model.result import Cell
from ...probe.relation import Relation
from ...probe.sql import aliased, sql
from ...probe.types import Column, Kind
from ..binding.columns import source_spec
from ..binding.dimension import BoundDimension
from ..sql.values import at, cell, col, named, token_of

_DIFFERENCES = {
    "missing": "The source has this key, but the dimension has no current row for it, or too few.",
    "extra": "The dimension has a current row for this key, but the source does not have it.",
    "duplicated": "The dimension has more current rows for this key than the source has.",
    "drifted": "The current row differs from the source in: {columns}.",
}


def source_differences(bound: BoundDimension, source: Relation) -> Iterator[tuple[str, str, str]]:
    """The token of each key that differs, how it does, and the extent of that."""
    from ...reconciliation.compare import compare

    spec = source_spec(bound, source)
    current = _current_rows(bound, [bound.relation.column(name) for name in spec.rename.values()])
    differences = compare(bound.engine.session, source, current, spec, itemised=True).differences
    for record, extent in differences.extents() if differences else ():
        kind, key, columns = record.difference.kind, record.difference.key, record.difference.columns
        # Where deletes are ignored, a member that left the source rightly stays current.
        if None not in key.values() and not (kind == "extra" and bound.conventions.deletes == "ignored"):
            texts = map(_canonical, key.values(), record.exact_key, bound.key)
            yield token_of(texts), _DIFFERENCES[kind].format(columns=", ".join(columns)), extent


def _current_rows(bound: BoundDimension, columns: list[Column]) -> Relation:
    query = sql(
        "SELECT $columns FROM $members WHERE is_open + flagged > 0 AND deleted = 0",
        columns=[aliased(col(f"c{n}"), described.alias or described.name) for n, described in enumerate(columns)],
        members=at(bound.members(*(named(cell(described), f"c{n}") for n, described in enumerate(columns))), "v"),
    )
    return replace(bound.relation, source=at(query, "t"), columns=tuple(columns))


def _canonical(value: Cell, exact: str | None, part: Column) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    if isinstance(value, float):  # a large one's shortest decimal is another integer's
        text = f"{Decimal(text):f}" if part.type.kind is Kind.FLOAT else str(exact)
    return text.rstrip("0").rstrip(".") if part.type.kind in (Kind.DECIMAL, Kind.FLOAT) and "." in text else text
