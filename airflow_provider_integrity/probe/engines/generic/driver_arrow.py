"""The Arrow that a driver gives, for columns whose types only that tells."""

from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from ...relation import Relation
from ...types import Column
from ..arrow_rows import ArrowRows
from ..base import BATCH_ROWS
from ..dbapi import DbApiEngine
from .python_values import refusal
from .readings import UNTYPED, Reading, uncut


def arrow_parts(engine: DbApiEngine, cursor: Any, method: str, statement: str) -> Iterator[Any]:
    """A statement's rows, through that method of the cursor's."""
    if method == "to_arrow_reader":
        yield from cursor.sql(statement).to_arrow_reader(BATCH_ROWS)
        return
    cursor.execute(statement)
    if method == "fetch_record_batch":
        yield from cursor.fetch_record_batch()
    else:
        yield from engine.in_arrow_batches(cursor.fetchmany_arrow)


def untyped_rows(relation: Relation, readings: Sequence[Reading], parts: Iterator[Any]) -> ArrowRows:
    """`parts` are tables or batches. The first gives the types, and a later one that has others is refused."""
    first = next(parts, None)
    types = [pa.null()] * len(readings) if first is None else first.schema.types
    for described, reading, of in zip(relation.columns, readings, types, strict=True):
        if reading.parse is uncut and (pa.types.is_timestamp(of) or pa.types.is_time(of)) and of.unit != "ns":
            raise refusal(described.name, relation.label, "times finer than its driver gives them")
        if reading.parse not in (None, uncut) and pa.types.is_floating(of):
            raise refusal(described.name, relation.label, "decimals that its driver gives as floats")
    schema = pa.schema([(f"c{index}", of) for index, of in enumerate(types)])

    def batches() -> Generator[pa.RecordBatch]:
        for part in chain([] if first is None else [first], parts):
            for described, of, now in zip(relation.columns, types, part.schema.types, strict=True):
                if now != of:
                    raise refusal(described.name, relation.label, f"values of the types {of} and {now}")
            yield from pa.table(part.columns, schema=schema).to_batches()

    return ArrowRows([Column(described.name, UNTYPED) for described in relation.columns], schema, batches())
