"""A table that is to be changed: look it up, read chosen rows exactly, and hash them."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

from ..model.errors import RefusedError
from ..probe.engines.base import Engine, joined_text, text_digest
from ..probe.engines.dbapi import DbApiEngine
from ..probe.relation import Relation
from ..probe.sql import Node, aliased, all_of, any_of, column, sql
from ..probe.types import Column, Kind
from ..probe.writing.edits import NON_CANONICAL_KINDS, Edit, Table, Texts
from ..probe.writing.writer import Writer

Images = Counter[Texts]
"""How often each row is there. An image is a row's cells, then its fingerprint."""
OpenTable = tuple[Relation, Table]
_MOST_TESTED = 2


@dataclass(frozen=True)
class TargetTable:
    """A table whose rows a plan reads and changes."""

    table: Table
    read_by: tuple[Column, ...]
    """The columns by which rows are read, such as a key."""
    locator: tuple[Column, ...]
    """The columns by which a script names a row."""
    changeable: tuple[Column, ...]
    """The columns that an update may set."""

    def getter(self, columns: Iterable[Column]) -> Callable[[Texts], Texts]:
        positions = [self.positions[described.name] for described in columns]
        return _picker(positions)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {described.name: place for place, described in enumerate(self.table.columns)}

    def with_cells(self, image: Texts, columns: Iterable[Column], cells: Iterable[str | None]) -> Texts:
        changed = list(image)
        for described, cell in zip(columns, cells, strict=True):
            changed[self.positions[described.name]] = cell
        return tuple(changed)

    def fingerprint(self, relation: Relation) -> Node:
        """A hash of the cells that no edit changes, as they are stored."""
        return relation.engine.portable_hash(self._steady_texts(relation))

    def _steady_texts(self, relation: Relation) -> list[Node]:
        engine = relation.engine
        steady = [described for described in self.table.stored if described not in self.changeable]
        texts = [engine.transport(column(one.alias or one.name, "t"), one.type) for one in steady]
        if not self.table.obstacle:  # only a table that can be changed needs it, and not every engine has this cast
            texts += [
                engine.exact_text(sql("CAST($value AS TEXT)", value=column(described.name, "t")))
                for described in steady
                if described.type.kind in NON_CANONICAL_KINDS
            ]
        return texts

    def read(self, relation: Relation, wanted: Collection[Texts], by: Sequence[Column] = ()) -> Images:
        if not relation.engine.has_md5:  # plans and records hold MD5, so that they outlive an upgrade of the server
            return Counter((*cells, str(text_digest(text))) for cells, text in self._unhashed(relation, wanted, by))
        batches = read_rows(relation, self.table.columns, by or self.read_by, wanted, self.fingerprint(relation))
        return Counter(row for batch in batches for row in batch)

    def for_server(self, edit: Edit, relation: Relation, wanted: Collection[Texts]) -> Edit:
        """An edit of these rows, with the fingerprints of its lines as the server computes them."""
        engine = relation.engine
        if engine.has_md5 or edit.fingerprint is None:
            return edit
        own = {str(text_digest(text)): str(engine.digest_of(text)) for _, text in self._unhashed(relation, wanted)}
        return replace(edit, lines=[(*line[:-1], own.get(str(line[-1]))) for line in edit.lines])

    def _unhashed(
        self, relation: Relation, wanted: Collection[Texts], by: Sequence[Column] = ()
    ) -> Iterator[tuple[Texts, str]]:
        """Each row's cells, and the text that its fingerprint is the hash of."""
        text = relation.engine.exact_text(relation.engine.joined(self._steady_texts(relation)))
        for batch in read_rows(relation, self.table.columns, by or self.read_by, wanted, text):
            yield from ((row[:-1], str(row[-1])) for row in batch)

    def state(self, images: Mapping[Texts, int]) -> str:
        """A hash of a bag of rows, without the cells that the engine derives from the others by rules of its own."""
        if self._derived:
            images = Counter(map(self.without_derived, Images(images).elements()))
        return hashlib.sha256("\n".join(sorted(map(json.dumps, images.items()))).encode()).hexdigest()[:32]

    def without_derived(self, image: Texts) -> Texts:
        return self.with_cells(image, self._derived, [None] * len(self._derived)) if self._derived else image

    @cached_property
    def _derived(self) -> list[Column]:
        return [one for one in self.table.columns if one.name in self.table.generated and one not in self.locator]


def row_hash(relation: Relation, table: Table) -> Node:
    return TargetTable(table, read_by=(), locator=(), changeable=()).fingerprint(relation)


def inspect_table(database: Engine, writer: Writer, name: str) -> OpenTable:
    relation = database.table(name)
    if relation.unreadable:
        raise RefusedError(
            f"A plan saves and confirms whole rows, but this role may not read {relation.unreadable} of"
            f" {name}. Grant it SELECT on the table."
        )
    parts = tuple(part.name for key in ("catalog", "db", "this") if (part := relation.source.args.get(key)))
    return relation, writer.inspect(database, Table(parts, relation.columns))


def open_by_name(
    engine: Engine, writer: Writer, full_name: tuple[str, ...], label: str = ""
) -> tuple[tuple[str, ...], Relation]:
    """The table of that schema and name, and what a statement calls it."""
    parts = writer.qualified(engine, *full_name)
    return parts, engine.relation(writer.table(parts), label or ".".join(full_name))


def row_security(relation: Relation) -> str | None:
    if isinstance(relation.engine, DbApiEngine) and relation.engine.may_hide_rows(relation.aliased()):
        return f"{relation.label} has row-level security, so this role may not see every row. Use one that does."
    return None


def read_rows(
    relation: Relation, columns: Sequence[Column], by: Sequence[Column], wanted: Collection[Texts], *computed: Node
) -> Iterator[list[Texts]]:
    """The canonical texts of the rows whose `by` cells are wanted, in batches. With no `by`, those of all rows."""
    engine = relation.engine
    cells = [engine.transport(column(one.alias or one.name, "t"), one.type) for one in columns]
    query = relation.select([aliased(cell, f"c{index}") for index, cell in enumerate([*cells, *computed])])
    key_of = _picker([list(columns).index(described) for described in by])
    # A test of each cell alone would let through every combination of them, which in a fact table is every row.
    # So a key of several is tested whole, and by a few of its integers too, which an index can find.
    alone = [one for one in by if _is_integer(one) or not by[1:]][:_MOST_TESTED]
    ordered, size = sorted(wanted, key=repr) if by else [()], engine.most_listed // max(1, len(alone) + len(by[1:2]))
    for chunk in (set(ordered[at : at + size]) for at in range(0, len(ordered), size)):
        tests = [_may_be_among(relation, one, set(map(itemgetter(by.index(one)), chunk))) for one in alone]
        tests += [hashes_among(relation, by, chunk)] if by[1:] else []
        for batch in engine.batches(query.where(all_of(tests))):
            rows = [row for row in batch if key_of(row) in chunk]
            yield [(*row[: len(cells)], *map(str, row[len(cells) :])) for row in rows] if computed else rows


def hashes_among(relation: Relation, by: Sequence[Column], wanted: Iterable[Texts]) -> Node:
    """A test of a row's `by` cells that holds no text of the user's."""
    engine = relation.engine
    hashed = engine.portable_hash([engine.transport(column(one.alias or one.name, "t"), one.type) for one in by])
    return engine.among(hashed, sorted(engine.digest_of(joined_text(cells)) for cells in wanted))


def _is_integer(described: Column) -> bool:
    return described.type.kind is Kind.INTEGER and not described.type.as_text


def _picker(positions: Sequence[int]) -> Callable[[Texts], Texts]:
    if positions[1:]:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _may_be_among(relation: Relation, described: Column, texts: set[str | None]) -> Node:
    """A test that holds no text of the user's. It may let other rows through."""
    engine, value = relation.engine, column(described.alias or described.name, "t")
    subject: Node
    present = [text for text in texts if text is not None]
    if _is_integer(described):
        subject, integers = value, [int(text) for text in present if text.removeprefix("-").isdecimal()]
    else:
        subject = engine.digest(engine.transport(value, described.type))
        integers = [engine.digest_of(text) for text in present]
    tests = [engine.among(subject, sorted(integers))] if integers else []
    return any_of(tests + [sql("$value IS NULL", value=value)] * (None in texts))
