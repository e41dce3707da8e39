"""Give types to the columns of a text file, from all of their cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...model.reading import Spelling
from ..relation import Relation
from ..sql import Node, column, sql
from ..types import TEXT, Column, ColumnType, Kind
from . import inference
from .binary_cells import as_bytes, binary_questions
from .plain_cells import Facts, all_plain, cast, gather, has_plain_form, holding_type, measures
from .respelling import AMOUNTS, AmbiguityError, Cells, DecimalMarks


@dataclass(frozen=True)
class _Read:
    """How one column is read as one kind."""

    value: Node
    facts: Facts = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    respelled: bool = False


class CellTypes:
    """`UntypedCells` for the rows that `load` gives. `head` has their columns, and costs no scan."""

    def __init__(
        self,
        head: Relation,
        load: Callable[[], Relation],
        spellings: Mapping[str, Spelling],
        place_of: Callable[[str, str], str],
    ) -> None:
        self._head, self._load, self._spellings, self._place_of = head, load, spellings, place_of
        self._engine = head.engine
        self._reads: dict[object, _Read | AmbiguityError] = {}
        self._marks = DecimalMarks(head.reading)

    def infer(self, names: Sequence[str]) -> dict[str, ColumnType]:
        """A column that has two readings is marked `as_text`: it can be compared as written, but not read."""
        own = {name: self._head.column(name).name for name in names}
        rows = self._load()
        types = inference.likely_types(rows, {name: self._spellings[name] for name in own.values()})
        likely = [self._cells(name, of) for name, of in types.items() if has_plain_form(of)]
        reads = self._study(likely)
        unusual = [cells for cells in likely if not isinstance(read := reads[cells.name], _Read) or read.respelled]
        checks = gather(rows, {cells.name: inference.loss_checks(cells) for cells in unusual})
        for cells in likely:
            sound = cells.name not in checks or inference.loses_nothing(cells, checks[cells.name])
            types[cells.name] = _inferred(cells.wanted, reads[cells.name]) if sound else TEXT
        return {name: types[held] for name, held in own.items()}

    def read_as(self, types: Mapping[str, ColumnType]) -> Relation:
        named = {self._head.column(name).name: of for name, of in types.items()}
        asked = {name: self._cells(name, of) for name, of in named.items() if of.kind not in (Kind.TEXT, Kind.NULL)}
        rows = self._load()
        reads: dict[str, _Read] = {}
        for name, read in self._study(list(asked.values())).items():
            if isinstance(read, AmbiguityError):
                raise read
            reads[name] = read
        typed = rows.derive(
            [
                self._typed(asked[held.name], reads[held.name]) if held.name in asked else (held, column(held.name))
                for held in rows.columns
            ]
        )
        if notes := {name: dict(read.notes) for name, read in reads.items() if read.notes}:
            self._warn(notes)
            typed = replace(typed, reading={**rows.reading, "columns": notes})
        if any(read.respelled for read in reads.values()):  # that is slow, so it is done once
            stored = self._engine.session.workspace.store(typed.select([sql("*")]), typed.label, self._engine)
            return replace(typed, source=stored.source)
        return typed

    def _cells(self, name: str, wanted: ColumnType) -> Cells:
        return Cells(self._engine, name, replace(wanted, as_text=False), self._spellings[name], self._place_of)

    def _typed(self, cells: Cells, read: _Read) -> tuple[Column, Node]:
        if cells.wanted.kind is Kind.BINARY:
            return Column(cells.name, ColumnType(Kind.BINARY, "BLOB")), read.value
        if has_plain_form(cells.wanted) and (held := holding_type(read.facts, cells.wanted)):
            return Column(cells.name, held), cast(self._engine, read.value, held)
        return Column(cells.name, TEXT, meant=cells.wanted), read.value

    def _study(self, columns: Sequence[Cells]) -> dict[str, _Read | AmbiguityError]:
        """One scan finds the columns that are in ISO spelling already. The others take two more."""
        new = [cells for cells in columns if cells.key not in self._reads]
        first = gather(self._load(), {cells.name: _first_questions(cells) for cells in new})
        odd, doubtful = [], []
        for cells in new:
            facts = first[cells.name]
            if cells.wanted.kind is Kind.BINARY:
                self._read_bytes(cells, facts)
            elif not has_plain_form(cells.wanted) or not all_plain(facts) or cells.is_overridden:
                odd.append(cells)
            else:
                self._reads[cells.key] = _Read(cells.raw, facts)
                if cells.wanted.kind in AMOUNTS and not self._marks.see_plain(cells, facts):
                    doubtful.append(cells)
        second = gather(self._load(), {cells.name: cells.questions() for cells in odd})
        for cells in odd:
            self._marks.see(cells, second[cells.name])
        if not self._marks.trusts_points:
            second |= gather(self._load(), {cells.name: cells.questions() for cells in doubtful})
            odd += doubtful
        self._respell(odd, second)
        return {cells.name: self._reads[cells.key] for cells in columns}

    def _read_bytes(self, cells: Cells, facts: Facts) -> None:
        value, notes = as_bytes(cells, facts)
        self._reads[cells.key] = _Read(value, notes=notes)

    def _respell(self, columns: Sequence[Cells], facts: Mapping[str, Facts]) -> None:
        chosen = {}
        for cells in columns:
            try:
                chosen[cells.name] = cells, *cells.respelled(facts[cells.name], self._marks)
            except AmbiguityError as error:
                self._reads[cells.key] = error
        measured = [(cells, value) for cells, value, _ in chosen.values() if has_plain_form(cells.wanted)]
        texts = self._load().derive([(Column(cells.name, TEXT), value) for cells, value in measured])
        answers = gather(texts, {cells.name: measures(self._engine, cells.raw, cells.wanted) for cells, _ in measured})
        for name, (cells, value, notes) in chosen.items():
            self._reads[cells.key] = _Read(value, answers.get(name, {}), notes, respelled=True)

    def _warn(self, notes: Mapping[str, Mapping[str, Any]]) -> None:
        label, warn = self._head.label, self._engine.session.warn
        if marked := [name for name, said in notes.items() if "null_values" in said]:
            markers = sorted({marker for name in marked for marker in notes[name]["null_values"]})
            warn(
                f"In {label}, {' and '.join(markers)} stood for NULL in {', '.join(map(repr, marked))}."
                " In a text column that is text. To change either, set null_values."
            )
        if borrowed := [name for name, said in notes.items() if "decimal_from" in said]:
            warn(
                f"In {label}, the separator in {', '.join(map(repr, borrowed))} could mark decimals or thousands,"
                " and was read as the file's other numbers are written. To settle that, set decimal."
            )


def _first_questions(cells: Cells) -> dict[str, Node]:
    if cells.wanted.kind is Kind.BINARY:
        return binary_questions(cells)
    return measures(cells.engine, cells.raw, cells.wanted) if has_plain_form(cells.wanted) else {}


def _inferred(likely: ColumnType, read: _Read | AmbiguityError) -> ColumnType:
    if isinstance(read, AmbiguityError):
        return replace(likely, as_text=True)
    if held := holding_type(read.facts, likely):
        return held
    if likely.kind in AMOUNTS:  # too wide for DuckDB, or not finite
        return likely
    return ColumnType(Kind.TIMESTAMP, "TIMESTAMP", 9) if all_plain(read.facts) else TEXT
