"""Spark finds a data file's column in any letter case. `deltalake` does not, and would give NULL for each value."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow.parquet import read_schema

from .snapshot import unsupported

_FOOTERS_AT_ONCE = 16
_USUAL_FOOTER_BYTES = 2**16

_Paths = tuple[tuple[str, ...], ...]
ReadFile = Callable[[str, int], bytes]
"""The bytes of a file in the table's folder, from an offset on."""


def maps_columns(table: DeltaTable) -> bool:
    return table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"


class StoredNames:
    """Reads each file's footer once. A folder of Parquet that was converted to Delta keeps its files' own names."""

    def __init__(self, table: DeltaTable, read_file: ReadFile, schema: Any, label: str) -> None:
        self._table, self._read_file, self._schema, self._label = table, read_file, schema, label
        self._of_file = cache(self._read_footer)
        self._shared: dict[_Paths, _Paths] = {}  # most files have the same names, which are then held once

    def check(self, names: Sequence[str], predicate: str | None) -> None:
        if maps_columns(self._table):
            return
        needed = {uri.rpartition("/")[2] for uri in self._table.file_uris(file_pruning_predicate=predicate)}
        actions = pa.table(self._table.get_add_actions()).select(["path", "size_bytes"]).to_pylist()
        sizes = {unquote(action["path"]): action["size_bytes"] for action in actions}
        # A clone's files have whole URLs, and lie outside the table's folder.
        files = [file for file in sizes if ":/" not in file and file.rpartition("/")[2] in needed]
        wanted = {tuple(map(str.lower, path)): path for path in _paths(map(self._schema.field, names))}
        pool = ThreadPoolExecutor(_FOOTERS_AT_ONCE)
        try:
            for stored in set(pool.map(self._of_file, files, map(sizes.get, files))):
                for path in stored:
                    if (own := wanted.get(tuple(map(str.lower, path)), path)) not in stored:
                        raise unsupported(self._label, f"a data file that spells {'.'.join(own)!r} as {path[-1]!r}")
        finally:
            pool.shutdown(cancel_futures=True)

    def _read_footer(self, file: str, size: int) -> _Paths:
        tail = self._read_file(file, max(0, size - _USUAL_FOOTER_BYTES))
        if (length := int.from_bytes(tail[-8:-4], "little") + 8) > len(tail):  # the last bytes give its length
            tail = self._read_file(file, max(0, size - length))
        paths = tuple(_paths(read_schema(pa.BufferReader(tail))))
        return self._shared.setdefault(paths, paths)


def _paths(fields: Any, above: tuple[str, ...] = (), named: bool = True) -> Iterator[tuple[str, ...]]:
    """Of each column and each field of a struct. Writers name the members of a list or a map as they like."""
    for field in fields:
        of, path = field.type, (*above, field.name) if named else above
        if named:
            yield path
        is_map = pa.types.is_map(of)
        members = [of.key_field, of.item_field] if is_map else map(of.field, range(of.num_fields))
        yield from _paths(members, path, pa.types.is_struct(of))
