"""Rows that the target's engine can be asked about before they are written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlglot import exp

from ..model.errors import EngineError
from ..probe.known_answers.inline_rows import inline_rows
from ..probe.relation import Relation, unused_name
from ..probe.sql import Node, aliased, column, number, sql, string, verbatim
from ..probe.types import Column, Kind, NoPortableFormError
from ..probe.writing.edits import Texts
from .mending import Mend, as_written
from .target import SyncTarget

_ROWS_PER_QUERY = 2_000
MOST_CHARACTERS = 1_500_000  # MySQL drops a connection that sends it too long a statement


def new_cells(target: SyncTarget, columns: Sequence[Column], mends: Sequence[Mend]) -> dict[Texts, list[Mend]]:
    """What writes put in these columns, and whose they are. Not those of a new row in which a default decides."""
    unknown, places = target.defaulted(columns), {p for p, one in enumerate(target.compared) if one in columns}
    cells_of, found = target.whole.getter(columns), defaultdict[Texts, list[Mend]](list)
    for mend in mends:
        for write in mend.writes:
            if (not places.isdisjoint(write.cells)) if write.row else not unknown:
                found[cells_of(as_written(target, write))].append(mend)
    return found


def failing(
    target: SyncTarget, columns: Sequence[Column], condition: Node, lines: Iterable[Texts]
) -> list[Texts] | None:
    """The lines of which the condition is not true. None if the engine cannot tell."""
    found, place = list[Texts](), unused_name("place", target.table.columns)
    for some in in_batches(lines, _ROWS_PER_QUERY):
        try:
            rows = as_relation(target, columns, some, numbered_as=place)
            passing = {int(index) for (index,) in rows.engine.rows(rows.where(condition).select([column(place)]))}
        except (EngineError, NoPortableFormError) as error:
            raise_if_passing(error)
            return None
        found += [cells for index, cells in enumerate(some) if index not in passing]
    return found


def characters(cells: Texts) -> int:
    return sum(map(len, filter(None, cells)))


def in_batches(lines: Iterable[Texts], most: int) -> Iterator[list[Texts]]:
    """Each is small enough for one statement."""
    batch, size = list[Texts](), 0
    for cells in lines:
        size += (own := characters(cells))
        if batch and (len(batch) == most or size > MOST_CHARACTERS):
            yield batch
            batch, size = [], own
        batch.append(cells)
    if batch:
        yield batch


def as_relation(
    target: SyncTarget, columns: Sequence[Column], lines: Sequence[Texts], numbered_as: str = ""
) -> Relation:
    engine = target.rows.engine
    writer = None if target.table.obstacle else engine.writer

    def literal(text: str, one: Column) -> Node:
        if writer and one.type.kind is Kind.TEXT:
            return verbatim(writer.quoted(text))
        return string(text) if one.type.as_text else engine.literal(text, one.type)

    # A first row, which is not kept, lends the texts their column's collation, or its type if that is an enum.
    no_row = target.rows.where(sql("1 = 0"))
    cells: dict[str, Sequence[Node]] = {"place": [number(index) for index in range(-1, len(lines))]}
    outputs: list[Node] = [aliased(column("place"), numbered_as)] if numbered_as else []
    for index, (one, texts) in enumerate(zip(columns, zip(*lines, strict=True), strict=True)):
        literals = {text: literal(text, one) for text in {*texts} if text is not None}
        lends = writer and (one.type.kind is Kind.TEXT or not literals)
        first = exp.Subquery(this=no_row.select([no_row.cell(one.name)])) if lends else exp.Null()
        cells[f"c{index}"] = [first, *(literals.get(text) or exp.Null() for text in texts)]
        # A column with no value would be taken for text.
        outputs.append(aliased(column(f"c{index}") if literals or lends else exp.Null(), one.alias or one.name))
    query = inline_rows(engine, cells).select(outputs).where(sql("$place >= 0", place=column("place", "t")))
    return Relation(engine, exp.Subquery(this=query), tuple(columns), "new rows")


def raise_if_passing(error: Exception) -> None:
    if isinstance(error, EngineError) and error.retryable:
        raise error
