"""The SQL that takes cells out of JSON Lines of a known shape, each as Python would write it.

DuckDB passes a number through a float. So a long one is cut from the line's text, or put in quotes before it is parsed.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.sql import Node, aliased, column, number, string
from ..source_file import USUAL_ROW_BYTES, SourceFile
from ..union_by_name import PATH_COLUMN, path_list
from ..values.nested import Number
from .json_shape import MARK, LineShape

LINE = "_integrity_text_"
_MEMBERS = "_integrity_members_"
# Each takes a search of the line. Past that many, to quote them all in one pass is quicker.
_MAX_CUT_OUT = 24
_LONG = r"(-?\d+[.eE][-+.\deE]*|-?\d{19,}|-0|NaN|-?Infinity)"
_AFTER_A_STRING = ' \t,:]}"'
# A quote that none of those follows opens a string, so this finds keys, and nothing inside a string.
_AFTER_A_KEY = r'([{,][ \t]*"[^ \t,:\]}"](?:[^"\\]|\\.)*"[ \t]*:[ \t]*)' + _LONG
_ANYWHERE = r'("(?:[^"\\]|\\.)*")|' + _LONG
_SIGNED = (
    r"CASE WHEN contains({v}, 'e') OR contains({v}, 'E') THEN regexp_replace({v}, '[eE](\d)', 'e+\1') ELSE {v} END"
)


@dataclass(frozen=True)
class Extraction:
    names: tuple[str, ...]
    as_json: frozenset[str]
    cut_out: tuple[str, ...] = ()
    """The columns whose numbers are found by their key, in the line's text."""
    to_quote: str | None = None
    """Where that will not do, the pattern that finds every long number."""
    quoted: frozenset[str] = frozenset()
    """The columns that may then hold one."""

    @classmethod
    def of(cls, shape: LineShape, as_json: frozenset[str]) -> "Extraction":
        plain, places = cls(tuple(shape.members), as_json), list(shape.places())
        if not (long := sum(place.has_long_numbers for place in places)):
            return plain
        findable = shape.findable()
        cut_out = tuple(
            name
            for name, held in shape.members.items()
            if held.has_long_numbers and held.types <= {Number, type(None)} and name in findable
        )
        if len(cut_out) == long <= _MAX_CUT_OUT:
            return replace(plain, cut_out=cut_out)
        keys = [key for place in places for key in place.members]
        in_arrays = any(place.items and place.items.has_long_numbers for place in places)
        return replace(
            plain,
            to_quote=_ANYWHERE if in_arrays or any(key[:1] in _AFTER_A_STRING for key in keys) else _AFTER_A_KEY,
            quoted=frozenset(
                name for name, of in shape.members.items() if any(Number in at.types for at in of.places())
            ),
        )

    @cached_property
    def _parsed(self) -> list[str]:
        """DuckDB wants at least one."""
        return [name for name in self.names if name not in self.cut_out] or [self.names[0]]

    def query(self, engine: Engine, files: Sequence[SourceFile], with_paths: bool) -> Node:
        types = {name: "JSON" if name in self.as_json else "VARCHAR" for name in self._parsed}
        members = engine.native(
            "json_transform({line}, {types})", line=self._line(engine), types=string(json.dumps(types))
        )
        text = "replace(replace(split_part(split_part({line}, {key}, 2), ',', 1), '}}', ''), ' ', '')"
        numbers = [
            aliased(engine.native(text, line=column(LINE), key=string(f'"{name}":')), f"{_MEMBERS}{name}")
            for name in self.cut_out
        ]
        paths = [column(PATH_COLUMN)] * with_paths
        return engine.native(
            "SELECT {cells} FROM (SELECT {parts} FROM {lines} WHERE contains({line}, '{{'))",
            cells=[*(aliased(self._cell(engine, name), name) for name in self.names), *paths],
            parts=[aliased(members, _MEMBERS), *numbers, *paths],
            lines=lines_of(engine, files, with_paths=with_paths),
            line=column(LINE),
        )

    def _line(self, engine: Engine) -> Node:
        if self.to_quote is None:
            return column(LINE)
        quoted = "regexp_replace({line}, {pattern}, {quoted}, 'g')"
        return engine.native(
            # There, each string that is passed over gains an empty pair of marks.
            f"replace({quoted}, {{empty}}, '')" if self.to_quote == _ANYWHERE else quoted,
            line=column(LINE),
            pattern=string(self.to_quote),
            quoted=string(rf'\1"{MARK}\2{MARK}"'),
            empty=string(f'"{MARK}{MARK}"'),
        )

    def _cell(self, engine: Engine, name: str) -> Node:
        if name in self.cut_out:
            written = column(f"{_MEMBERS}{name}")
            value = written if name in self.as_json else engine.native(_SIGNED, v=written)
            return engine.native("CASE WHEN {v} NOT IN ('', 'null') THEN {value} END", v=written, value=value)
        place = number(self._parsed.index(name) + 1)
        cell = engine.native("CAST(struct_extract_at({row}, {place}) AS VARCHAR)", row=column(_MEMBERS), place=place)
        if name not in self.quoted:
            return cell
        return engine.native(
            "CASE WHEN prefix({v}, {mark}) THEN {alone} ELSE replace(replace({v}, {opening}, ''), {closing}, '') END",
            v=cell,
            mark=string(MARK),
            alone=engine.native(_SIGNED, v=engine.native("replace({v}, {mark}, '')", v=cell, mark=string(MARK))),
            opening=string(f'"{MARK}'),
            closing=string(f'{MARK}"'),
        )


def lines_of(engine: Engine, files: Sequence[SourceFile], *, with_paths: bool = False, in_order: bool = False) -> Node:
    """What follows FROM, with each line whole in the column `LINE`. No valid JSON holds this delimiter."""
    return engine.native(
        "read_csv({paths}, auto_detect = false, header = false, delim = chr(1), quote = '', escape = '', comment = '',"
        " strict_mode = true, compression = 'none', hive_partitioning = false, max_line_size = {longest},"
        " buffer_size = {buffer}, parallel = {parallel}, filename = {filename}, columns = {{{line}: 'VARCHAR'}})",
        paths=path_list(engine, files),
        longest=number(USUAL_ROW_BYTES),
        buffer=number(4 * USUAL_ROW_BYTES),
        parallel=exp.Boolean(this=not in_order),
        filename=string(PATH_COLUMN) if with_paths else exp.false(),
        line=string(LINE),
    )
