"""Decide, from all of a column's cells, which spelling they have. Where two fit and disagree, nothing is guessed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...model.errors import InputError
from ...model.read_options import ValueFormat
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, column, sql, string
from ...probe.types import INSTANTS, NESTED, TEXT, Column, ColumnType, Kind
from ...probe.workspace.casts import read_text
from ...probe.workspace.functions import python_function
from ...probe.workspace.transfer import pull
from ..text.raw_bytes import original_hex
from . import formats
from .decimal_marks import DecimalMarks
from .iso import Facts
from .nested import as_nested

AMOUNTS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
_OTHER_MARK = {".": ",", ",": "."}
_READ_ALIKE = {Kind.INTEGER: Kind.DECIMAL, Kind.DATE: Kind.TIMESTAMP}
# Cells that no reading fits, but that an option would settle.
_UNSETTLED_DATES = {
    r"\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d([ T].*)?": (
        "the year has two digits, so its place and century are unknown. Set date_format, such as to '%d/%m/%y'."
    ),
    r"(\d{5}|\d{9,17})([.,]\d+)?": (
        "a number stands for a date. Set date_format to excel, epoch_seconds or epoch_milliseconds."
    ),
}
_WITH_UNIT = r"[-(]?\p{Sc} ?-?\d[\d.,' ]*\)?|-?\d[\d.,' ]*[\s\x{a0}]?(\p{Sc}|%|[A-Z]{3})"
_MAY_BE_EMPTY = {"xml", "hstore", "ltree", "tsvector", "tsquery", "bit varying"}
_TRUTH = "(?i)true|false"


class AmbiguityError(InputError):
    """Two readings of a column fit, and give different values."""


@dataclass(frozen=True)
class TextColumn:
    """A column of a text file, to be read as one kind of value. Most members need the columns that `prepared` adds."""

    engine: Engine
    name: str
    wanted: ColumnType
    spelling: ValueFormat
    place_of: Callable[[str, str], str]
    is_json: bool
    """JSON has a NULL apart from any text, so no text stands for it."""
    raw_encoding: str | None
    """Set if binary and BIT values stand in the file as their bytes."""

    @property
    def key(self) -> str:
        """The same for kinds whose cells are read alike."""
        return f"{self.name} as {_READ_ALIKE.get(self.wanted.kind, self.wanted.kind)}{self.wanted.bits}"

    @property
    def raw(self) -> Node:
        return column(self.name)

    @property
    def bare(self) -> Node:
        """Without padding, and NULL if it is a marker for that."""
        return column(self.added("bare"))

    @property
    def is_placeholder(self) -> Node:
        return formats.among(self.engine, self.bare, formats.PLACEHOLDERS)

    @property
    def given_mark(self) -> str | None:
        return self.spelling.decimal or _OTHER_MARK.get(self.spelling.thousands or "")

    @property
    def is_overridden(self) -> bool:
        """Whether an option changes what a cell in ISO spelling means."""
        if self.wanted.kind in AMOUNTS:
            return self.given_mark == "," or self.is_raw_bits
        return self.wanted.kind in INSTANTS and self.spelling.date_format is not None

    @property
    def is_raw_bits(self) -> bool:
        return bool(self.raw_encoding) and self.wanted.native == "BIT" and not self.spelling.infer_types

    def stored_hex(self) -> Node:
        return python_function(self.engine, original_hex, [self.raw, string(self.raw_encoding or "utf-8")])

    @property
    def choices(self) -> list[str]:
        """The one or two ways to read the cells, as the values of the option that picks one."""
        if self.wanted.kind in AMOUNTS:
            return [self.given_mark] if self.given_mark else [".", ","]
        if self.wanted.kind in INSTANTS and not self.spelling.date_format:
            return [self.spelling.date_order] if self.spelling.date_order else ["dmy", "mdy"]
        return ["only"]

    @property
    def readings(self) -> dict[str, Node]:
        return {choice: column(self.added(choice)) for choice in self.choices}

    def added(self, what: str) -> str:
        return f"_integrity_ {self.key} {what}"

    def without_padding(self) -> Node:
        engine, cell = self.engine, formats.trimmed(self.engine, self.raw)
        if self.is_raw_bits:
            bits = "coalesce(CAST(TRY_CAST('0x' || {hex} AS UBIGINT) AS VARCHAR), '0x' || {hex})"
            return engine.native(bits, hex=self.stored_hex())
        if self.spelling.unit and self.wanted.kind in AMOUNTS:
            cell = formats.without_unit(engine, cell, self.spelling.unit)
        if self.is_json:
            return cell
        usual = self.spelling.null_values is None and self.wanted.kind is not Kind.JSON  # there, `null` is a value
        markers: Sequence[str] = formats.NULL_MARKERS if usual else [""]
        if self.wanted.kind is Kind.OTHER and self.wanted.native.lower() in _MAY_BE_EMPTY:
            markers = [marker for marker in markers if marker]
        if not markers:
            return cell
        null = formats.among(engine, cell, markers)
        return engine.native("CASE WHEN NOT {null} THEN {cell} END", null=null, cell=cell)

    def read(self, choice: str) -> Node:
        """The cell in ISO spelling, or NULL if this reading does not fit it."""
        engine, kind, spelling = self.engine, self.wanted.kind, self.spelling
        if kind in AMOUNTS:
            number = formats.as_number(engine, self.bare, choice, spelling.thousands)
            if kind is Kind.FLOAT and choice == ".":
                return sql(
                    "COALESCE($large, $number)",
                    large=formats.as_large_float(engine, self.bare, self.wanted),
                    number=number,
                )
            return number
        if kind in INSTANTS and spelling.date_format:
            return formats.as_formatted_instant(engine, self.bare, spelling.date_format)
        if kind in INSTANTS:
            return formats.as_instant(engine, self.bare, choice)
        if kind is Kind.BOOLEAN:
            return formats.as_boolean(engine, self.bare, spelling)
        if kind is Kind.TIME:
            return formats.as_time(engine, self.bare)
        if kind in NESTED:
            return as_nested(engine, self.bare, self.wanted, only_json=self.is_json and not spelling.infer_types)
        return read_text(engine, self.bare, self.wanted) if kind is Kind.UUID else sql("CAST(NULL AS TEXT)")

    def questions(self) -> dict[str, Node]:
        """The aggregates that `respelled` needs: mostly one example each of a sort of cell."""
        engine, readings = self.engine, self.readings
        asked = {
            "values": engine.native("count({v})", v=self.bare),
            "markers": engine.native(
                "list(DISTINCT {marker}) FILTER ({v} IS NULL)", marker=formats.trimmed(engine, self.raw), v=self.bare
            ),
            "placeholders": engine.native("list(DISTINCT {v}) FILTER ({test})", v=self.bare, test=self.is_placeholder),
        }
        if len(readings) == 2:
            (one, first), (other, second) = readings.items()
            asked[one] = self._example("{a} IS NOT NULL AND {b} IS NULL", a=first, b=second)
            asked[other] = self._example("{b} IS NOT NULL AND {a} IS NULL", a=first, b=second)
            asked["either"] = self._example("{a} <> {b}", a=first, b=second)
            asked["lone point"] = self._example("{a} <> {b} AND contains({v}, '.')", a=first, b=second, v=self.raw)
            asked["grouped"] = self._example(
                "{a} IS NULL AND {b} IS NOT NULL AND contains({v}, '.')", a=first, b=second, v=self.raw
            )
            asked["comma"] = self._example("contains({v}, ',')", v=self.raw)
        unread = engine.native("CASE WHEN coalesce({all}) IS NULL THEN {v} END", all=[*readings.values()], v=self.bare)
        for pattern in _UNSETTLED_DATES if self.wanted.kind in INSTANTS else (_WITH_UNIT, _TRUTH):
            fits = formats.fits(engine, unread, pattern)
            asked[pattern] = engine.native("count(CASE WHEN {fits} THEN 1 END)", fits=fits)
            asked[f"one of {pattern}"] = self._example("{fits}", fits=fits)
        return asked

    def _example(self, condition: str, **slots: Node) -> Node:
        test = self.engine.native(condition, **slots)
        return self.engine.native("any_value(CASE WHEN {test} THEN {v} END)", test=test, v=self.raw)

    def respelled(self, facts: Facts, marks: DecimalMarks) -> tuple[Node, dict[str, Any]]:
        """The cell in ISO spelling if it can be read, else as it was; and the guesses, named as their options are."""
        readings, is_amount = self.readings, self.wanted.kind in AMOUNTS
        notes: dict[str, Any] = {}
        if markers := sorted(set(facts["markers"] or ()) & set(formats.NULL_MARKERS) - {""}):
            notes["null_values"] = markers
        if facts["placeholders"]:
            notes["not_null"] = sorted(facts["placeholders"])
        for pattern, problem in _UNSETTLED_DATES.items():
            if 2 * facts.get(pattern, 0) > facts["values"] and not self.spelling.date_format:
                raise self.ambiguous(facts[f"one of {pattern}"], problem)
        if is_amount and 2 * facts[_WITH_UNIT] > facts["values"]:
            notes["unit"] = "not set"
        choice = self.choices[0]
        if len(readings) == 2:
            choice = self._choose(facts, marks)
            if facts[choice] is not None or facts["either"] is not None:
                notes["decimal" if is_amount else "date_order"] = choice
            if facts[choice] is None and facts["either"] is not None and (choice == "," or facts["comma"]):
                notes["decimal_from"] = "other columns"
        # A cell that only the other reading fits has but one meaning.
        tried = [readings.pop(choice), *readings.values(), self.bare if self.is_raw_bits else self.raw]
        if is_amount and facts[_TRUTH] == facts["values"] > 0:
            tried.insert(0, self.engine.native("CASE lower({v}) WHEN 'true' THEN '1' ELSE '0' END", v=self.bare))
        return self.engine.native("CASE WHEN {v} IS NOT NULL THEN coalesce({all}) END", v=self.bare, all=tried), notes

    def _choose(self, facts: Facts, marks: DecimalMarks) -> str:
        shown = [choice for choice in self.choices if facts[choice] is not None]
        is_date = self.wanted.kind in INSTANTS
        if facts["either"] is None or (len(shown) == 1 and marks.settles(shown[0], facts)):
            return (shown or self.choices)[0]
        if not shown and not is_date and (mark := marks.mark(facts["comma"] is not None)):
            return mark
        if is_date:
            problem = "day and month could be either way round. Set date_order to dmy or mdy."
        else:
            problem = "the separator could mark decimals or thousands. Set decimal to point or comma."
        if len(shown) > 1:
            places = " and ".join(self.place_of(self.name, facts[choice]) for choice in shown)
            problem += f" The column has both spellings: see {places}."
        raise self.ambiguous(facts["either"], problem)

    def ambiguous(self, cell: str, problem: str) -> AmbiguityError:
        return AmbiguityError(
            f"{self.place_of(self.name, cell)}: in the column {self.name!r}, {problem}"
            " Read options go under source_read or target_read in a spec, and under read in conventions.",
            detail=f"The cell is {cell!r}.",
        )


def prepared(rows: Relation, columns: Sequence[TextColumn]) -> Relation:
    """The rows with each of these columns' readings beside it. They are stored, since reading is the slow part."""
    for added in (
        {cells.added("bare"): cells.without_padding() for cells in columns},
        {cells.added(choice): cells.read(choice) for cells in columns for choice in cells.choices},
    ):
        kept = [(held, column(held.name)) for held in rows.columns]
        rows = rows.derive([*kept, *((Column(name, TEXT), value) for name, value in added.items())])
    return pull(rows)
