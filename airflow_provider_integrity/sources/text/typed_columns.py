"""Give types to the columns of a text file, from all of their cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...probe.relation import Relation
from ...probe.sql import Node, column, sql, string
from ...probe.types import NUMBERS, TEXT, Column, ColumnType, Kind
from ..column_types import JSON, TIMESTAMP, Ambiguity, with_ambiguities
from ..values import kind_detection
from ..values.format_detection import (
    AMOUNTS,
    AmbiguityError,
    DecimalMarks,
    TextColumn,
    as_bytes,
    binary_aggregates,
    with_readings,
)
from ..values.iso import (
    Stats,
    all_iso,
    cast,
    column_stats,
    has_iso_format,
    holding_type,
    measures,
    without_trailing_zeros,
)
from ..values.stray_bytes import STRAY_BYTE
from .csv_scan import TextScan


@dataclass(frozen=True)
class _Read:
    """How one column is read as one kind."""

    value: Node
    stats: Stats = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    reformatted: bool = False


class TypedColumns:
    """The two functions of `UntypedCells`. What one has learnt of a column, the other does not scan for again."""

    def __init__(self, scan: TextScan) -> None:
        self._scan = scan
        self._head, self._engine = scan.head, scan.head.engine
        self._reads: dict[str, _Read | AmbiguityError] = {}
        self._marks = DecimalMarks(scan.head.reading)

    @cached_property
    def _rows(self) -> Relation:
        """The cells, and beside them the readings of each column that has needed any."""
        return self._scan.rows

    def infer(self, names: Sequence[str]) -> dict[str, ColumnType]:
        """A column that has two readings is marked `as_text`: it can be compared as written, but not read.

        One that could be read only at some risk gets an `AmbiguousType`.
        """
        own = {name: self._head.column(name).name for name in names}
        types = kind_detection.likely_types(self._rows, {name: self._scan.value_formats[name] for name in own.values()})
        types |= dict.fromkeys(types.keys() & self._scan.json_columns, JSON)
        likely = [self._cells(name, of) for name, of in types.items() if has_iso_format(of)]
        reads = self._profile(likely)
        checks = column_stats(self._rows, {cells.name: _loss_checks(cells, reads[cells.name]) for cells in likely})
        for cells in likely:
            types[cells.name] = self._confirmed(cells, reads[cells.name], checks[cells.name])
        return {name: types[held] for name, held in own.items()}

    def read_as(self, types: Mapping[str, ColumnType]) -> Relation:
        named = {self._head.column(name).name: of for name, of in types.items()}
        asked = {name: self._cells(name, of) for name, of in named.items() if of.kind not in (Kind.TEXT, Kind.NULL)}
        reads: dict[str, _Read] = {}
        for name, read in self._profile(list(asked.values())).items():
            if isinstance(read, AmbiguityError):
                raise read
            reads[name] = read
        typed = self._rows.derive(
            [
                self._typed(asked[held.name], reads[held.name])
                if held.name in asked
                else (held, self._text(held.name, named.get(held.name, TEXT)))
                for held in self._head.columns
            ]
        )
        if self._scan.raw_encoding:
            self._warn_of_stray_bytes([held.name for held in self._head.columns if held.name not in asked])
        if notes := {name: dict(read.notes) for name, read in reads.items() if read.notes}:
            self._warn(notes)
            typed = replace(typed, reading={**typed.reading, "columns": notes})
        return typed

    def _confirmed(self, cells: TextColumn, read: _Read | AmbiguityError, checks: Stats) -> ColumnType:
        """What is left of a likely type once all cells are seen. A column in ISO format has no `checks`."""
        if checks and not kind_detection.is_sound(checks):
            return TEXT
        has_fractions = isinstance(read, _Read) and bool(read.stats.get("scale"))
        ambiguities = kind_detection.ambiguities(checks, has_fractions=has_fractions) if checks else set()
        if cells.name in self._scan.string_columns and cells.wanted.kind in NUMBERS:
            ambiguities.add(Ambiguity.STRINGS)
        if cells.value_format.infer_types:
            ambiguities &= {Ambiguity.LONE_WORD}
        return with_ambiguities(_inferred(cells.wanted, read), ambiguities, reformatted=bool(checks.get("reformatted")))

    def _cells(self, name: str, wanted: ColumnType) -> TextColumn:
        scan, is_json = self._scan, self._head.reading["format"] == "jsonl"
        wanted = replace(wanted, as_text=False)
        return TextColumn(
            self._engine, name, wanted, scan.value_formats[name], scan.place_of, is_json, scan.raw_encoding
        )

    def _text(self, name: str, wanted: ColumnType) -> Node:
        """The padding that an export gives to CHAR(n) is not data."""
        return self._engine.native("rtrim({v}, ' ')", v=column(name)) if wanted.padded else column(name)

    def _typed(self, cells: TextColumn, read: _Read) -> tuple[Column, Node]:
        if cells.wanted.kind is Kind.BINARY:
            return Column(cells.name, ColumnType(Kind.BINARY, "BLOB")), read.value
        if has_iso_format(cells.wanted) and (held := holding_type(read.stats, cells.wanted)):
            return Column(cells.name, held), cast(self._engine, read.value, held)
        value = without_trailing_zeros(self._engine, read.value) if cells.wanted.kind in AMOUNTS else read.value
        return Column(cells.name, TEXT, meant=cells.wanted), value

    def _profile(self, columns: Sequence[TextColumn]) -> dict[str, _Read | AmbiguityError]:
        """One scan finds the columns that are in ISO format already. Only the others take more."""
        new = [cells for cells in columns if cells.key not in self._reads]
        first = column_stats(self._rows, {cells.name: _first_aggregates(cells) for cells in new})
        non_iso, ambiguous = [], []
        for cells in new:
            stats = first[cells.name]
            if cells.wanted.kind is Kind.BINARY:
                value, notes = as_bytes(cells, stats)
                self._reads[cells.key] = _Read(value, notes=notes)
            elif not has_iso_format(cells.wanted) or not all_iso(stats) or cells.is_overridden:
                non_iso.append(cells)
            else:
                self._reads[cells.key] = _Read(cells.raw, stats)
                if cells.wanted.kind in AMOUNTS and not cells.given_mark and self._marks.is_ambiguous(stats):
                    ambiguous.append(cells)
        second = self._try_readings(non_iso)
        if not self._marks.trusts_points:
            second |= self._try_readings(ambiguous)
        self._reformat([cells for cells in new if cells.name in second], second)
        return {cells.name: self._reads[cells.key] for cells in columns}

    def _try_readings(self, columns: Sequence[TextColumn]) -> dict[str, Stats]:
        if columns:
            self._rows = with_readings(self._rows, columns)
        answers = column_stats(self._rows, {cells.name: cells.aggregates() for cells in columns})
        for stats in answers.values():
            self._marks.see(stats)
        return answers

    def _reformat(self, columns: Sequence[TextColumn], stats: Mapping[str, Stats]) -> None:
        chosen: list[tuple[TextColumn, Node, dict[str, Any]]] = []
        for cells in columns:
            try:
                chosen.append((cells, *cells.in_iso(stats[cells.name], self._marks)))
            except AmbiguityError as error:
                self._reads[cells.key] = error
        texts = self._rows.derive([(Column(cells.name, TEXT), value) for cells, value, _ in chosen])
        answers = column_stats(texts, {cells.name: _first_aggregates(cells) for cells, _, _ in chosen})
        for cells, value, notes in chosen:
            self._reads[cells.key] = _Read(value, answers[cells.name], notes, reformatted=True)

    def _warn_of_stray_bytes(self, texts: Sequence[str]) -> None:
        stray = "bool_or(regexp_matches({v}, {byte}))"
        asked = {name: {"stray": self._engine.native(stray, v=column(name), byte=string(STRAY_BYTE))} for name in texts}
        if names := [name for name, stats in column_stats(self._rows, asked).items() if stats["stray"]]:
            self._engine.session.warn(
                f"In {self._head.label}, {', '.join(map(repr, names))} holds bytes that are not"
                f" {self._scan.raw_encoding}, which equal only the same bytes. If they are text, set encoding."
            )

    def _warn(self, notes: Mapping[str, Mapping[str, Any]]) -> None:
        label, warn = self._head.label, self._engine.session.warn
        if marked := [name for name, said in notes.items() if "null_values" in said]:
            markers = sorted({marker for name in marked for marker in notes[name]["null_values"]})
            warn(
                f"In {label}, {' and '.join(markers)} stood for NULL in {', '.join(map(repr, marked))}."
                " In a text column that is text. To change either, set null_values."
            )
        if kept := [name for name, said in notes.items() if "not_null" in said]:
            words = sorted({word for name in kept for word in notes[name]["not_null"]})
            warn(
                f"In {label}, {' and '.join(map(repr, words))} in {', '.join(map(repr, kept))} is no value of the"
                " column's type, and is not NULL. If it stands for NULL, set null_values."
            )
        if borrowed := [name for name, said in notes.items() if "decimal_from" in said]:
            warn(
                f"In {label}, the separator in {', '.join(map(repr, borrowed))} could mark decimals or thousands,"
                " and was read as the file's other numbers are written. To settle that, set decimal."
            )
        if with_units := [name for name, said in notes.items() if "unit" in said]:
            warn(
                f"In {label}, the cells of {', '.join(map(repr, with_units))} hold a currency or unit,"
                " so they are not numbers. To drop it, set unit."
            )


def _first_aggregates(cells: TextColumn) -> dict[str, Node]:
    if cells.wanted.kind is Kind.BINARY:
        return binary_aggregates(cells)
    return measures(cells.engine, cells.raw, cells.wanted) if has_iso_format(cells.wanted) else {}


def _loss_checks(cells: TextColumn, read: _Read | AmbiguityError) -> dict[str, Node]:
    if isinstance(read, AmbiguityError):
        return kind_detection.loss_checks(cells, sql("NULL"))
    return kind_detection.loss_checks(cells, read.value) if read.reformatted else {}


def _inferred(likely: ColumnType, read: _Read | AmbiguityError) -> ColumnType:
    if isinstance(read, AmbiguityError):
        return replace(likely, as_text=True)
    if held := holding_type(read.stats, likely):
        return replace(held, as_text=False)
    if likely.kind in (*AMOUNTS, Kind.JSON) or "not_null" in read.notes:  # too wide, not finite, or with placeholders
        return likely
    return TIMESTAMP if all_iso(read.stats) else TEXT
