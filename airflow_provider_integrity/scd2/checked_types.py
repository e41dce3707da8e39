"""The check of an engine's types that comes before an audit."""

from collections.abc import Iterator, Sequence

from ..model.conventions import Dimension
from ..probe.known_answers.before_a_run import check_engine, needs_checking, require_transport
from ..probe.relation import Relation
from ..probe.types import Column
from .binding.dimension import BoundDimension

AUDIT_EXTRAS = ("shift",)
Opened = tuple[BoundDimension, Sequence[Relation], Sequence[Relation | None], Relation | None]
"""A dimension; its own and its facts' tables; their date dimensions; and its source."""


def check_types(opened: Sequence[Opened]) -> None:
    """Of all dimensions at once, so that it takes one query."""
    used = [each for bound, tables, calendars, _ in opened for each in _used(bound.conventions, tables, calendars)]
    # The reconcile with a source refuses the columns that it compares, and then needs no query of its own.
    sources = [(source, source.columns) for *_, source in opened if source]
    dimensions = [bound.conventions for bound, *_ in opened]
    formats = [each.time_format for each in dimensions]
    formats += [link.time.format for each in dimensions for link in each.facts if link.time]
    extras = [*AUDIT_EXTRAS, *(f"from_{each.partition('_')[0]}" for each in formats if each and each != "sequence")]
    for engine in filter(needs_checking, dict.fromkeys(table.engine for table, _ in [*used, *sources])):
        own = [columns for table, columns in [*used, *sources] if table.engine is engine]
        check_engine(engine, [described.type for columns in own for described in columns], extras)
    for table, columns in used:
        require_transport(table, columns)


def _used(
    dimension: Dimension, tables: Sequence[Relation], calendars: Sequence[Relation | None]
) -> Iterator[tuple[Relation, Sequence[Column]]]:
    yield tables[0], tables[0].columns
    for link, facts, calendar in zip(dimension.facts, tables[1:], calendars, strict=True):
        linked = [*link.business_key, link.surrogate_key, link.time_column, link.measure]
        yield facts, [facts.column(name) for name in linked if name]
        if calendar and link.time:
            yield calendar, [calendar.column(name) for name in (link.time.key, link.time.value) if name]
