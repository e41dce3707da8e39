"""Read a system-versioned table with its history, if that is what its windows are."""

from dataclasses import replace

from ...model.conventions import Dimension
from ...model.quantities import parse_instant
from ...probe.relation import Relation, name_key
from ...probe.sql import aliased
from ...probe.types import Kind

WITH_HISTORY = {"system_time": "all"}
"""The `reading` of such a table."""


def with_history(name: str, dimension: Dimension, table: Relation) -> tuple[Dimension, Relation]:
    """The rows to audit, and the conventions with the open end that the server writes."""
    engine = table.engine
    if not dimension.table or (versions := engine.system_versions(table)) is None:
        return dimension, table
    if name_key(dimension.valid_to) != name_key(versions.end):
        engine.session.warn(
            f"{name} is system-versioned, and its history was not audited: only the rows that it holds now. To audit"
            f" that, declare valid_from: {versions.start} and valid_to: {versions.end}."
        )
        return dimension, table
    rows = replace(versions.rows(), reading=dict(WITH_HISTORY))
    end = rows.column(versions.end)
    current = engine.rows(table.select([aliased(engine.text(rows.cell(end.name), end.type), "written")]).limit(1))
    for (text,) in current:
        open_end = int(text) if end.type.kind is Kind.INTEGER else parse_instant(text)
        dimension = dimension.model_copy(update={"open_end": open_end})
    return dimension, rows
