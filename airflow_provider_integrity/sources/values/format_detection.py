"""Decide, from all of a column's cells, which format they have. Where two fit and disagree, nothing is guessed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...model.errors import InputError
from ...model.read_options import ValueFormat
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, column, sql, string
from ...probe.types import INSTANTS, NESTED, TEXT, Column, ColumnType, Kind
from ...probe.workspace.casts import read_text
from ...probe.workspace.python_functions import python_function
from ...probe.workspace.transfer import pull
from . import formats
from .iso import Stats
from .nested import as_nested
from .stray_bytes import original_hex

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
_PAIRS = "([0-9a-fA-F]{2})*"
# The cells that each format fits, and their bytes. Most databases write a prefix, and DuckDB escapes.
_BINARY_FORMATS = {
    "prefixed hex": (rf"(\\x|0x){_PAIRS}", "unhex(substr({v}, 3))"),
    "escaped": (r"([ -\[\]-~]|\\x[0-9A-F]{2})*", "CAST({v} AS BLOB)"),
    "hex": (rf"(\\x|0x)?{_PAIRS}", r"unhex(regexp_replace({v}, '^(\\x|0x)', ''))"),
    "base64": ("([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?", "from_base64({v})"),
}


class AmbiguityError(InputError):
    """Two readings of a column fit, and give different values."""


class DecimalMarks:
    """What a file's other columns tell of a number such as `1.234` or `1,234`."""

    def __init__(self, reading: Mapping[str, Any]) -> None:
        self.typed = reading["format"] != "csv"
        """The format has numbers of its own, which always have a decimal point."""
        self._delimiter = reading.get("delimiter", ",")
        self.mixed = isinstance(self._delimiter, list)
        """The files have different delimiters, so how one is written says nothing of another."""
        self._shown: set[str] = set()

    def see(self, stats: Stats) -> None:
        """Note the marks that only one reading of a column's cells fits."""
        self._shown |= {mark for mark in ".," if stats.get(mark) is not None}

    def is_ambiguous(self, plain: Stats) -> bool:
        """Whether the points in a column of ISO numbers could all mark thousands."""
        if plain["scale"] == 3 and plain["whole"] <= len("-999"):
            return True
        if plain["scale"]:
            self._shown.add(".")
        return False

    @property
    def trusts_points(self) -> bool:
        # Semicolons are the delimiter where the comma is the decimal mark.
        return "," not in self._shown and (";" not in self._delimiter or "." in self._shown)

    def settles(self, shown: str, stats: Stats) -> bool:
        """Whether cells that only one reading fits settle the others of their column."""
        if self.mixed or shown != ",":
            return not self.mixed
        # Where commas delimit, one stray `1,5` must not turn each 1.234 into 1234.
        return not self.typed and (
            self._delimiter != "," or stats["lone point"] is None or stats["grouped"] is not None
        )

    def mark(self, has_commas: bool) -> str | None:
        """The decimal mark for a column that both readings fit, if the file settles it."""
        if not has_commas and self.trusts_points:
            return "."
        if len(self._shown) != 1 or self.typed or self.mixed or (not has_commas and self._delimiter == ","):
            return None
        return next(iter(self._shown))


@dataclass(frozen=True)
class TextColumn:
    """A column of a text file, to be read as one kind of value. Most members need what `with_readings` adds."""

    engine: Engine
    name: str
    wanted: ColumnType
    value_format: ValueFormat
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
        return self.value_format.decimal or _OTHER_MARK.get(self.value_format.thousands or "")

    @property
    def is_overridden(self) -> bool:
        """Whether an option changes what a cell in ISO format means."""
        if self.wanted.kind in AMOUNTS:
            return self.given_mark == "," or self.is_raw_bits
        return self.wanted.kind in INSTANTS and self.value_format.date_format is not None

    @property
    def is_raw_bits(self) -> bool:
        return bool(self.raw_encoding) and self.wanted.native == "BIT" and not self.value_format.infer_types

    def stored_hex(self) -> Node:
        return python_function(self.engine, original_hex, [self.raw, string(self.raw_encoding or "utf-8")])

    @property
    def choices(self) -> list[str]:
        """The one or two ways to read the cells, as the values of the option that picks one."""
        if self.wanted.kind in AMOUNTS:
            return [self.given_mark] if self.given_mark else [".", ","]
        if self.wanted.kind in INSTANTS and not self.value_format.date_format:
            return [self.value_format.date_order] if self.value_format.date_order else ["dmy", "mdy"]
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
        if self.value_format.unit and self.wanted.kind in AMOUNTS:
            cell = formats.without_unit(engine, cell, self.value_format.unit)
        if self.is_json:
            return cell
        usual = self.value_format.null_values is None and self.wanted.kind is not Kind.JSON  # there, `null` is a value
        markers: Sequence[str] = formats.NULL_MARKERS if usual else [""]
        if self.wanted.kind is Kind.OTHER and self.wanted.native.lower() in _MAY_BE_EMPTY:
            markers = [marker for marker in markers if marker]
        return formats.null_if_among(engine, cell, markers)

    def read(self, choice: str) -> Node:
        """The cell in ISO format, or NULL if this reading does not fit it."""
        engine, kind, value_format = self.engine, self.wanted.kind, self.value_format
        if kind in AMOUNTS:
            number = formats.as_number(engine, self.bare, choice, value_format.thousands)
            if kind is Kind.FLOAT and choice == ".":
                large = formats.as_large_float(engine, self.bare, self.wanted)
                return sql("COALESCE($large, $number)", large=large, number=number)
            return number
        if kind in INSTANTS and value_format.date_format:
            return formats.as_formatted_instant(engine, self.bare, value_format.date_format)
        if kind in INSTANTS:
            return formats.as_instant(engine, self.bare, choice)
        if kind is Kind.BOOLEAN:
            return formats.as_boolean(engine, self.bare, value_format)
        if kind is Kind.TIME:
            return formats.as_time(engine, self.bare)
        if kind in NESTED:
            return as_nested(engine, self.bare, self.wanted, only_json=self.is_json and not value_format.infer_types)
        return read_text(engine, self.bare, self.wanted) if kind is Kind.UUID else sql("CAST(NULL AS TEXT)")

    def aggregates(self) -> dict[str, Node]:
        """The aggregates that `in_iso` needs: mostly one example each of a sort of cell."""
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

    def in_iso(self, stats: Stats, marks: DecimalMarks) -> tuple[Node, dict[str, Any]]:
        """The cell in ISO format if it can be read, else as it was; and the guesses, named as their options are."""
        readings, is_amount = self.readings, self.wanted.kind in AMOUNTS
        notes: dict[str, Any] = {}
        if markers := sorted(set(stats["markers"] or ()) & set(formats.NULL_MARKERS) - {""}):
            notes["null_values"] = markers
        if stats["placeholders"]:
            notes["not_null"] = sorted(stats["placeholders"])
        for pattern, problem in _UNSETTLED_DATES.items():
            if 2 * stats.get(pattern, 0) > stats["values"] and not self.value_format.date_format:
                raise self.ambiguous(stats[f"one of {pattern}"], problem)
        if is_amount and 2 * stats[_WITH_UNIT] > stats["values"]:
            notes["unit"] = "not set"
        choice = self.choices[0]
        if len(readings) == 2:
            choice = self._choose(stats, marks)
            if stats[choice] is not None or stats["either"] is not None:
                notes["decimal" if is_amount else "date_order"] = choice
            if stats[choice] is None and stats["either"] is not None and (choice == "," or stats["comma"]):
                notes["decimal_from"] = "other columns"
        # A cell that only the other reading fits has but one meaning.
        tried = [readings.pop(choice), *readings.values(), self.bare if self.is_raw_bits else self.raw]
        if is_amount and stats[_TRUTH] == stats["values"] > 0:
            tried.insert(0, self.engine.native("CASE lower({v}) WHEN 'true' THEN '1' ELSE '0' END", v=self.bare))
        return self.engine.native("CASE WHEN {v} IS NOT NULL THEN coalesce({all}) END", v=self.bare, all=tried), notes

    def _choose(self, stats: Stats, marks: DecimalMarks) -> str:
        shown = [choice for choice in self.choices if stats[choice] is not None]
        is_date = self.wanted.kind in INSTANTS
        if stats["either"] is None or (len(shown) == 1 and marks.settles(shown[0], stats)):
            return (shown or self.choices)[0]
        if not shown and not is_date and (mark := marks.mark(stats["comma"] is not None)):
            return mark
        if is_date:
            problem = "day and month could be either way round. Set date_order to dmy or mdy."
        else:
            problem = "the separator could mark decimals or thousands. Set decimal to point or comma."
        if len(shown) > 1:
            places = " and ".join(self.place_of(self.name, stats[choice]) for choice in shown)
            problem += f" The column has both spellings: see {places}."
        raise self.ambiguous(stats["either"], problem)

    def ambiguous(self, cell: str, problem: str) -> AmbiguityError:
        return AmbiguityError(
            f"{self.place_of(self.name, cell)}: in the column {self.name!r}, {problem}"
            " Read options go under source_read or target_read in a spec, and under read in conventions.",
            detail=f"The cell is {cell!r}.",
        )


def with_readings(rows: Relation, columns: Sequence[TextColumn]) -> Relation:
    """The rows with each of these columns' readings beside it. They are stored, since reading is the slow part."""
    for added in (
        {cells.added("bare"): cells.without_padding() for cells in columns},
        {cells.added(choice): cells.read(choice) for cells in columns for choice in cells.choices},
    ):
        kept = [(held, column(held.name)) for held in rows.columns]
        rows = rows.derive([*kept, *((Column(name, TEXT), value) for name, value in added.items())])
    return pull(rows)


def binary_aggregates(cells: TextColumn) -> dict[str, Node]:
    engine, raw = cells.engine, cells.raw
    tests = {name: formats.fits(engine, raw, pattern) for name, (pattern, _) in _BINARY_FORMATS.items()}
    return {
        **{name: engine.native("bool_and({test})", test=test) for name, test in tests.items()},
        "example": engine.native("max({v})", v=raw),
        "escapes": engine.native(r"bool_or(contains({v}, '\x'))", v=raw),
        "padded": engine.native("bool_or(suffix({v}, '='))", v=raw),
    }


def as_bytes(cells: TextColumn, stats: Stats) -> tuple[Node, Mapping[str, str]]:
    """The cells as a BLOB, and how they were read."""
    chosen: str | None = cells.value_format.binary
    if chosen is None and stats["example"]:
        if stats["prefixed hex"] or (stats["escaped"] and stats["escapes"]):
            chosen = "prefixed hex" if stats["prefixed hex"] else "escaped"
        elif stats["hex"] or (stats["base64"] and stats["padded"]):
            problem = "the cells could be bytes as they stand, or spell them. Set binary to hex, base64 or text."
            raise cells.ambiguous(stats["example"], problem)
    engine, raw = cells.engine, cells.raw
    value = engine.native("encode({v})", v=raw)
    if cells.raw_encoding:
        value = engine.native("unhex({hex})", hex=cells.stored_hex())
    if chosen in _BINARY_FORMATS:
        pattern, template = _BINARY_FORMATS[chosen]
        fits, read = formats.fits(engine, raw, pattern), engine.native(template, v=raw)
        value = engine.native("CASE WHEN {fits} THEN {read} ELSE {value} END", fits=fits, read=read, value=value)
    return value, {"binary": chosen or "text"}
