"""pandas stores an index of evenly spaced integers, such as the ids 1, 2, 3, as a note in the footer and no column."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..engines.base import Engine
from .parts import Part
from .stacking import path_list

_NAMED_RANGE = re.compile(rb'"kind": "range", "name": (?!null)')


class RangeIndex(NamedTuple):
    name: str
    start: int
    step: int


def range_indexes(engine: Engine, parts: Sequence[Part]) -> dict[str, RangeIndex]:
    """Those that have a name, by the file's path."""
    if not (parts := [part for part in parts if _NAMED_RANGE.search(_footer(part))]):
        return {}
    query = engine.native(
        "SELECT file_name, value, num_rows FROM parquet_kv_metadata({paths})"
        " JOIN parquet_file_metadata({paths}) USING (file_name) WHERE key = 'pandas'",
        paths=path_list(engine, parts),
    )
    with engine.translating():
        notes = engine.connection.execute(engine.render(query)).fetchall()
    return {path: index for path, note, rows in notes if (index := _index(note, rows))}


def _footer(part: Part) -> bytes:
    """To search its bytes is far quicker than to have it parsed again."""
    with part.path.open("rb") as file:
        end = file.seek(-8, os.SEEK_END)
        file.seek(max(end - int.from_bytes(file.read(4), "little"), 0))
        return file.read()


def _index(note: bytes, rows: int) -> RangeIndex | None:
    """Like pandas, pass over a note that was written for other rows."""
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        [index] = json.loads(note)["index_columns"]
        values = range(index["start"], index["stop"], index["step"])
        if index["name"] is not None and len(values) == rows:
            return RangeIndex(str(index["name"]), values.start, values.step)
    return None
