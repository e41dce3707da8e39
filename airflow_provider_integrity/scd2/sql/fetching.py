"""Copy the rows of a server's query into the workspace, if they are few enough and it can hold them exactly."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import chain
from typing import Any

from ...probe.sql import Node, number, sql, verbatim
from ...probe.types import TEXT, Column, ColumnType, Kind
from ...probe.workspace.transfer import load_texts
from .nodes import at
from .runner import QueryRunner, whole
from .time_formats import POSITION
from .values import INSTANT

MOST_CELLS = 3_000_000
"""That one statement may send. With more, the work stays on the server."""
WHOLE = ColumnType(Kind.INTEGER, "HUGEINT", 38, 0)
AMOUNT = ColumnType(Kind.DECIMAL)
"""Of a column named amount. It gets as many decimal places as its values have."""
_FITTING_AMOUNT = re.compile(r"-?\d{1,20}(?:\.(\d{0,12}?)0*)?")
"""No NaN, and few enough digits to leave a sum of them room."""
_POINTS = (INSTANT, POSITION)
_LABEL = "the workspace"


class DoesNotFitError(Exception):
    """The rows are too many, or hold a value that the workspace would change."""


def workspace_runner(server: QueryRunner) -> QueryRunner:
    return QueryRunner(server.engine.session.workspace.new_engine(_LABEL), scratch=True)


def fetch(server: QueryRunner, rows: Node, columns: Mapping[str, tuple[Node, ColumnType]]) -> Node | None:
    """A query in the workspace, unless there are no rows. A column is TEXT, WHOLE, AMOUNT, INSTANT or POSITION."""
    most = MOST_CELLS // len(columns)
    sent = [server.engine.text(value, of) if of in _POINTS else value for value, of in columns.values()]
    query = sql("SELECT $sent FROM $rows LIMIT $limit", sent=sent, rows=at(rows, "r"), limit=number(most + 1))
    types = [of for _, of in columns.values()]
    places = 0

    def as_texts(batches: Iterable[Sequence[Sequence[Any]]]) -> Iterator[list[tuple[str | None, ...]]]:
        nonlocal most, places
        for batch in batches:
            if (most := most - len(batch)) < 0:
                raise DoesNotFitError
            texts = list(map(_as_texts, zip(*batch, strict=True), types))
            for amounts in (cells for cells, of in zip(texts, types, strict=True) if of is AMOUNT):
                places = max(places, _decimal_places(amounts))
            yield list(zip(*texts, strict=True))

    with closing(server.batches(query)) as batches:
        if (first := next(filter(None, batches), None)) is None:
            return None
        # Only a time can fail to fit by now. The numbers are cast below, which spares a test of each.
        described = [Column(name, of if of in _POINTS else TEXT) for name, of in zip(columns, types, strict=True)]
        copy = load_texts(server.engine.session, described, as_texts(chain([first], batches)), _LABEL)
    if any(each.type.as_text for each in copy.columns):
        raise DoesNotFitError
    casts = {
        WHOLE: "CAST({name} AS HUGEINT) AS {name}",
        AMOUNT: f"CAST({{name}} AS DECIMAL(38, {places:d})) AS {{name}}",
    }
    return copy.select([verbatim(casts.get(of, "{name}").format(name=name)) for name, (_, of) in columns.items()])


def _as_texts(cells: Sequence[Any], of: ColumnType) -> list[str | None]:
    """A fetched column, however the driver gives its numbers."""
    if of is AMOUNT:
        return [None if cell is None else f"{Decimal(str(cell)):f}" for cell in cells]
    if of is WHOLE:
        return [None if cell is None else str(cell if type(cell) is int else whole(cell)) for cell in cells]
    return list(cells)


def _decimal_places(amounts: Iterable[str | None]) -> int:
    """The most that any needs."""
    found = [_FITTING_AMOUNT.fullmatch(text) for text in amounts if text is not None]
    if None in found:
        raise DoesNotFitError
    return max((len(each[1] or "") for each in found if each), default=0)
