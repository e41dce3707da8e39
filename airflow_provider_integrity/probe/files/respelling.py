"""Decide, from all of a column's cells, which spelling they have. Where two fit and disagree, nothing is guessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...model.errors import InputError
from ...model.reading import Spelling
from ..engines.base import Engine
from ..engines.duckdb_text import read_text
from ..sql import Node, column, string
from ..types import INSTANTS, ColumnType, Kind
from . import spellings
from .plain_cells import Facts

AMOUNTS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
_DECIMAL = ColumnType(Kind.DECIMAL)
_OTHER_MARK = {".": ",", ",": "."}


class AmbiguityError(InputError):
    """Two readings of a column fit, and give different values."""


class DecimalMarks:
    """What a file's other columns tell of a number such as `1.234`."""

    def __init__(self, reading: Mapping[str, Any]) -> None:
        self.typed = reading["format"] != "csv"
        """The format has numbers of its own, which always have a decimal point."""
        self._delimiter = reading.get("delimiter", ",")
        self._shown: set[str] = set()

    def see_plain(self, cells: "Cells", facts: Facts) -> bool:
        """Whether a column in ISO spelling is beyond doubt."""
        if cells.given_mark or not facts["scale"]:
            return True
        if facts["scale"] == 3 and facts["whole"] <= len("-999"):
            return False
        self._shown.add(".")
        return True

    def see(self, cells: "Cells", facts: Facts) -> None:
        if cells.wanted.kind in AMOUNTS:
            self._shown |= {mark for mark in ".," if facts.get(mark) is not None}

    @property
    def trusts_points(self) -> bool:
        # Semicolons are the delimiter where the comma is the decimal mark.
        return self.typed or ("," not in self._shown and (";" not in self._delimiter or "." in self._shown))

    def mark(self, has_commas: bool) -> str | None:
        if not has_commas and self.trusts_points:
            return "."
        if len(self._shown) != 1 or self.typed or (not has_commas and self._delimiter == ","):
            return None
        return next(iter(self._shown))


@dataclass(frozen=True)
class Cells:
    """A column of a text file, to be read as one kind of value."""

    engine: Engine
    name: str
    wanted: ColumnType
    spelling: Spelling
    place_of: Callable[[str, str], str]

    @property
    def key(self) -> object:
        """The same for kinds whose cells are read alike."""
        kind = {Kind.INTEGER: Kind.DECIMAL, Kind.DATE: Kind.TIMESTAMP}.get(self.wanted.kind, self.wanted.kind)
        return self.name, kind, self.wanted.bits

    @property
    def raw(self) -> Node:
        return column(self.name)

    @property
    def bare(self) -> Node:
        return spellings.trimmed(self.engine, self.raw)

    @property
    def is_null(self) -> Node:
        """In JSON, `null` is a value."""
        usual = self.spelling.null_values is None and self.wanted.kind is not Kind.JSON
        return spellings.among(self.engine, self.bare, spellings.NULL_MARKERS if usual else [""])

    @property
    def given_mark(self) -> str | None:
        return self.spelling.decimal or _OTHER_MARK.get(self.spelling.thousands or "")

    @property
    def is_overridden(self) -> bool:
        """Whether an option changes what a cell in ISO spelling means."""
        if self.wanted.kind in AMOUNTS:
            return self.given_mark == ","
        return self.wanted.kind in INSTANTS and self.spelling.date_format is not None

    def readings(self) -> dict[str, Node]:
        """One or two ways to read the cells, by the option's value that picks each."""
        engine, kind, spelling = self.engine, self.wanted.kind, self.spelling
        if kind in AMOUNTS:
            marks = [self.given_mark] if self.given_mark else [".", ","]
            return {mark: spellings.as_number(engine, self.bare, mark, spelling.thousands) for mark in marks}
        if kind in INSTANTS and spelling.date_format:
            return {spelling.date_format: spellings.as_formatted_instant(engine, self.bare, spelling.date_format)}
        if kind in INSTANTS:
            orders = [spelling.date_order] if spelling.date_order else ["dmy", "mdy"]
            return {order: spellings.as_instant(engine, self.bare, order) for order in orders}
        if kind is Kind.BOOLEAN:
            return {"": spellings.as_boolean(engine, self.bare, spelling)}
        if kind is Kind.TIME:
            return {"": spellings.as_time(engine, self.bare)}
        return {"": read_text(engine, self.bare, self.wanted) if kind is Kind.UUID else self.raw}

    def questions(self) -> dict[str, Node]:
        """The aggregates that `respelled` needs: mostly one example each of a sort of cell."""
        engine = self.engine
        asked = {
            "markers": engine.native("list(DISTINCT CASE WHEN {null} THEN {v} END)", null=self.is_null, v=self.bare),
            "values": engine.native("count(CASE WHEN NOT {null} THEN 1 END)", null=self.is_null),
        }
        readings = self.readings()
        if len(readings) == 2:
            (one, first), (other, second) = readings.items()
            asked[one] = self._example("{a} IS NOT NULL AND {b} IS NULL", a=first, b=second)
            asked[other] = self._example("{b} IS NOT NULL AND {a} IS NULL", a=first, b=second)
            asked["either"] = self._example("{a} <> {b}", a=first, b=second)
        if self.wanted.kind in INSTANTS and not self.spelling.date_format:
            for fact, pattern in (("short_years", spellings.SHORT_YEAR), ("counts", r"(\d{5}|\d{9,17})([.,]\d+)?")):
                fits = spellings.fits(engine, self.bare, pattern)
                asked[fact] = engine.native("count(CASE WHEN {fits} THEN 1 END)", fits=fits)
                asked[f"{fact}_example"] = self._example("{fits}", fits=fits)
        if self.wanted.kind in AMOUNTS:
            asked["comma"] = self._example("contains({v}, ',')", v=self.raw)
        return asked

    def _example(self, condition: str, **slots: Node) -> Node:
        test = self.engine.native(condition, **slots)
        return self.engine.native("any_value(CASE WHEN {test} THEN {v} END)", test=test, v=self.raw)

    def respelled(self, facts: Facts, marks: DecimalMarks) -> tuple[Node, dict[str, Any]]:
        """The cell in ISO spelling if it can be read, else as it was; and the guesses, named as their options are."""
        engine, readings = self.engine, self.readings()
        notes: dict[str, Any] = {}
        if markers := sorted(filter(None, facts["markers"] or ())):
            notes["null_values"] = markers
        if self.wanted.kind in INSTANTS:
            self._refuse_unknown_dates(facts)
        choice = next(iter(readings))
        if len(readings) == 2:
            choice = self._choose(list(readings), facts, marks)
            if facts[choice] is not None or facts["either"] is not None:
                notes["decimal" if self.wanted.kind in AMOUNTS else "date_order"] = choice
            if facts[choice] is None and facts["either"] is not None and (choice == "," or facts["comma"]):
                notes["decimal_from"] = "other columns"
        # A cell that only the other reading fits has but one meaning.
        value = engine.native("coalesce({values})", values=[readings.pop(choice), *readings.values()])
        if self.wanted.kind in AMOUNTS:
            value = self._canonical_number(value)
        template = "CASE WHEN NOT {null} THEN coalesce({value}, {raw}) END"
        return engine.native(template, null=self.is_null, value=value, raw=self.raw), notes

    def _canonical_number(self, iso: Node) -> Node:
        """Without its exponent, but with any leading zeros, so that losing them can be warned of."""
        inner, special = self.engine.native("_iso_"), spellings.fits(self.engine, self.bare, spellings.NOT_FINITE)
        return self.engine.native(
            "list_transform([{iso}], lambda _iso_:"
            " CASE WHEN regexp_matches(_iso_, {padded}) THEN _iso_ ELSE {canonical} END)[1]",
            iso=self.engine.native(
                "coalesce({iso}, CASE WHEN {special} THEN {v} END)", iso=iso, special=special, v=self.bare
            ),
            padded=string(r"^-?0\d|^-?[1-9]\d*$"),
            canonical=read_text(self.engine, inner, _DECIMAL),
        )

    def _choose(self, choices: list[str], facts: Facts, marks: DecimalMarks) -> str:
        shown = [choice for choice in choices if facts[choice] is not None]
        is_date = self.wanted.kind in INSTANTS
        if facts["either"] is None or (len(shown) == 1 and not (marks.typed and shown == [","])):
            return (shown or choices)[0]
        if not shown and not is_date and (mark := marks.mark(facts["comma"] is not None)):
            return mark
        if is_date:
            problem = "day and month could be either way round. Set date_order to dmy or mdy"
        else:
            problem = "the separator could mark decimals or thousands. Set decimal to point or comma"
        places = " and ".join(self.place_of(self.name, facts[choice]) for choice in shown)
        mixed = f" The column has both spellings: see {places}." if len(shown) > 1 else ""
        raise self.ambiguous(facts["either"], f"{problem}.{mixed}")

    def _refuse_unknown_dates(self, facts: Facts) -> None:
        problems = {
            "short_years": "the year has two digits, so its place and century are unknown."
            " Set date_format to a pattern such as '%d/%m/%y'.",
            "counts": "a number stands for a date. Set date_format to excel, epoch_seconds or epoch_milliseconds.",
        }
        for fact, problem in problems.items():
            if 2 * facts.get(fact, 0) > facts["values"]:
                raise self.ambiguous(facts[f"{fact}_example"], problem)

    def ambiguous(self, cell: str, problem: str) -> AmbiguityError:
        return AmbiguityError(
            f"{self.place_of(self.name, cell)}: in the column {self.name!r}, {problem}"
            " Read options go under source_read or target_read in a spec, and under read in conventions.",
            detail=f"The cell is {cell!r}.",
        )
