"""Which rows other rows refer to. To delete one could take those along, where no undo would find them."""

from collections.abc import Collection, Sequence

from ..model.errors import RefusedError
from ..probe.relation import Relation
from ..probe.sql import all_of, column, sql
from ..probe.types import Column
from ..probe.writing.edits import Table, Texts
from .target_table import open_by_name, read_rows, row_security


def referred_to(
    relation: Relation, table: Table, columns: Sequence[Column], by: Sequence[Column], rows: Collection[Texts]
) -> dict[Texts, str]:
    """Those of the rows, given in `columns`, that a foreign key refers to, each with the name of a table that does.

    `by` are the columns to read them by.
    """
    engine, writer = relation.engine, relation.engine.writer
    if not rows or writer is None or table.obstacle:
        return {}
    wanted = {tuple(row[columns.index(one)] for one in by) for row in rows}
    found: dict[Texts, str] = {}
    for key in (key for key in writer.foreign_keys(engine, table) if key.parent == table.full_name):
        _, children = open_by_name(engine, writer, key.child)
        if hidden := row_security(children):
            raise RefusedError(f"{hidden} Nothing was changed.")
        # By the engine's own equality, which is what its foreign key goes by.
        pairs = zip(key.child_columns, key.parent_columns, strict=True)
        same = all_of(sql("$child = $own", child=column(child, "c"), own=column(own, "t")) for child, own in pairs)
        has_child = sql("EXISTS (SELECT 1 FROM $children WHERE $same)", children=children.aliased("c"), same=same)
        parents = (row for batch in read_rows(relation.where(has_child), columns, by, wanted) for row in batch)
        found |= {row: children.label for row in parents if row in rows}
    return found
