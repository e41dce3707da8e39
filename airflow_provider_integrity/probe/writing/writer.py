"""The base of each engine's writer: an edit as a few set-based statements, the catalog, and a transaction's locks.

In the statements, `t` is the user's table, and `c` the work table of changes.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

from sqlglot import Dialect, exp

from ..capacity import Capacity, standard_capacity
from ..engines.base import Engine
from ..engines.declaration import declarations
from ..relation import Relation, unused_name
from ..sql import Node, Slot, aliased, name, number, sql, string, verbatim
from ..types import INSTANTS, NESTED, NUMBERS, Column, ColumnType, Kind
from ..user_sql import tables_in
from .edits import Check, Edit, ForeignKey, Statements, Table, Texts

_UPPER_CASE = {each.name for each in declarations() if each.upper_case_names}
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*|[A-Z_][A-Z0-9_]*")
_SHORT_NAME = re.compile(r"[A-Za-z0-9_]{1,40}")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_PLAIN_TEXT = re.compile(r"[\w .:+-]*")  # needs no escaping, and so is spared the cost of a node
COLLATED = frozenset({Kind.TEXT, Kind.UUID})
LITERAL_KINDS = NUMBERS | INSTANTS | COLLATED | {Kind.BINARY}
"""The kinds of value by which a script can name a row."""
BY_TEXT = COLLATED | {Kind.JSON, Kind.OTHER}
"""The kinds that are matched by their text, since `=` is too lenient or does not take them."""
_LONGEST_PLAIN_FLOAT = 30  # a longer one would be read as a DECIMAL that is too wide
_LARGEST_BIGINT = 2**63 - 1  # a cast would not do: MariaDB gives it the narrowest type that holds the value
_INTEGER = ColumnType(Kind.INTEGER, "BIGINT")


class Writer(ABC):
    dialect: ClassVar[str]
    exact_text: ClassVar[str] = "{value}"
    """Text that compares by code point, whatever its collation."""
    binary: ClassVar[str] = "FROM_HEX({hex})"
    utc_suffix: ClassVar[str] = "+00:00"
    null_safe_joins: ClassVar[bool] = True
    """Whether a join on IS NOT DISTINCT FROM keeps the rows that match on NULL."""
    insert_characters: ClassVar[int] = 16_000_000
    """A list of changes is cut into INSERTs of about this size."""
    create: ClassVar[str] = "CREATE TEMPORARY TABLE {work} AS SELECT {columns} FROM {table} LIMIT 0"
    drop: ClassVar[str] = "DROP TABLE IF EXISTS {work}"
    update: ClassVar[str] = "UPDATE {table} AS {t}\nSET {assignments}\nFROM {work} AS {c}\nWHERE {match}"
    delete: ClassVar[str] = "DELETE FROM {table} AS {t}\nUSING {work} AS {c}\nWHERE {match}\n  AND {guard}"
    insert: ClassVar[str] = "INSERT INTO {table} ({columns})"
    stored_hash: ClassVar[str] = "MD5(CAST({value} AS VARCHAR))"
    """Equal for two cells only if they are stored alike: 1.50 is not 1.5 here."""
    ranks_need_order: ClassVar[bool] = False
    """Any order will do. Given one, DuckDB picks the first row in a way that turns -0.0 into 0.0."""
    serial_key: ClassVar[str] = ""
    """The type of a primary key that fills itself, on engines that may refuse a table with no key."""
    prints_floats: ClassVar[bool] = True
    """Whether its SQL has a float's canonical text, by which rows could be looked up."""
    untested: ClassVar[bool] = False
    """Tried on an emulator only, so applying is opt-in."""
    ddl_commits: ClassVar[bool] = False
    set_up_session: ClassVar[tuple[str, ...]] = ()
    restore_session: ClassVar[tuple[str, ...]] = ()
    begin: ClassVar[str | None] = "BEGIN"
    lock: ClassVar[str] = ""
    fire_deferred_triggers: ClassVar[tuple[str, ...]] = ()
    hides_triggers: ClassVar[bool] = False
    """The catalog may keep a table's triggers from a role that can fire them."""
    long_text: ClassVar[str] = "TEXT"
    table_options: ClassVar[str] = ""
    find_table: ClassVar[str] = (
        "SELECT 1 FROM information_schema.tables WHERE table_schema = {schema} AND table_name = {table}"
    )
    find_schema: ClassVar[str] = "SELECT 1 FROM information_schema.schemata WHERE schema_name = {schema}"
    find_view: ClassVar[str] = (
        "SELECT view_definition FROM information_schema.views WHERE table_schema = {schema} AND table_name = {table}"
    )
    temporary_schema: ClassVar[tuple[str, ...] | None] = None

    work_schema: str | None = None
    """Where the role may create tables, on engines with no `temporary_schema`."""

    def __init__(self, read_dialect: str) -> None:
        self.read_dialect = read_dialect
        self._generator = Dialect.get_or_raise(self.dialect).generator()

    # The catalog, and running statements

    @abstractmethod
    def identify(self, engine: Engine) -> str:
        """What tells this database from its copies. It is the same for every role."""

    @abstractmethod
    def inspect(self, engine: Engine, table: Table) -> Table:
        """The table, with what the catalog says about changing it."""

    def foreign_keys(self, engine: Engine, table: Table) -> list[ForeignKey]:
        """Those that the table has, and those that refer to it."""
        declared = (key for key in engine.declared_keys() if key.kind == "foreign")
        keys = (ForeignKey(k.table[-2:], k.columns, k.referred_table[-2:], k.referred_columns) for k in declared)
        return [key for key in keys if table.full_name in (key.child, key.parent)]

    def checks(self, engine: Engine, table: Table) -> list[Check]:
        """What every row that is written must not make false."""
        return []

    def made_of(self, engine: Engine, table: Table) -> list[str]:
        """The names, as SQL, of the tables whose rows it shows as its own."""
        schema, own = table.full_name
        views = self.ask(engine, self.find_view, schema=string(schema), table=string(own))
        return [text for (definition,) in views for text in tables_in(definition or "", self.dialect)]

    def start(self, tables: Sequence[Table], *, deletes_parents: bool = False) -> list[str]:
        """Statements that open a transaction and keep other writers off the tables.

        With `deletes_parents`, no row of another table may come to refer to theirs either.
        """
        locks = (self.native(self.lock, table=self.table(table.parts)) for table in tables if self.lock)
        return [self.begin or "BEGIN", *locks]

    def qualified(self, engine: Engine, schema: str, table: str) -> tuple[str, ...]:
        """A table's name, such that it does not depend on the role's default schema."""
        return (schema, table)

    def find(self, engine: Engine, schema: str, table: str) -> bool:
        """Whether this role can see such a table. Asking does not spoil an open transaction."""
        return bool(self.ask(engine, self.find_table, schema=string(schema), table=string(table)))

    def has_schema(self, engine: Engine, schema: str) -> bool:
        return bool(self.ask(engine, self.find_schema, schema=string(schema)))

    def load(self, engine: Engine, table: Node, columns: Sequence[Column], lines: Sequence[Texts]) -> None:
        run(engine, self.inserts(table, columns, lines))

    def ask(self, engine: Engine, template: str, /, **slots: Slot) -> list[tuple[Any, ...]]:
        return engine.rows(verbatim(self.native(template, **slots)))

    # Names and values

    def render(self, node: Node) -> str:
        return self._generator.generate(node)

    def native(self, template: str, /, **slots: Slot) -> str:
        """A constant template in this dialect, with nodes in its `{slots}`."""
        printed = {
            slot: self.render(nodes) if isinstance(nodes, Node) else ", ".join(map(self.render, nodes))
            for slot, nodes in slots.items()
        }
        return template.format(**printed)

    def name(self, text: str) -> exp.Identifier:
        """A name that needed no quotes where it was read takes the letter case that it would have here."""
        if self.read_dialect != self.dialect and _PLAIN_NAME.fullmatch(text):
            if self.dialect in _UPPER_CASE:
                return name(text.upper())
            if text.isupper() and self.read_dialect in _UPPER_CASE:
                return name(text.lower())
        return name(text)

    def table(self, parts: Sequence[str]) -> exp.Table:
        return exp.Table(**dict(zip(("this", "db", "catalog"), map(self.name, reversed(parts)), strict=False)))

    def column(self, described: Column, of: str | None = None) -> Node:
        return exp.Column(this=self.name(described.name), table=name(of) if of else None)

    def exact(self, value: Node, of: ColumnType) -> Node:
        if of.kind is Kind.INTERVAL:  # `=` takes a month for 30 days
            return verbatim(
                self.native("ARRAY[{months} * INTERVAL '1 month', {v}]", months=self.months(value), v=value)
            )
        return verbatim(self.native(self.exact_text, value=value)) if of.kind in BY_TEXT else value

    def months(self, interval: Node) -> Node:
        return verbatim(self.native("(DATE_PART('year', {v}) * 12 + DATE_PART('month', {v}))", v=interval))

    def literal(self, text: str | None, of: ColumnType) -> str:
        """A canonical text as SQL that a column of that type accepts, in any session's time zone."""
        if text is None:
            return "NULL"
        if of.kind is Kind.BOOLEAN and text in ("0", "1"):
            return "TRUE" if text == "1" else "FALSE"
        if of.kind in NUMBERS and _PLAIN_NUMBER.fullmatch(text):
            return self.short_float(text) if of.kind is Kind.FLOAT else text
        if of.kind in NESTED:
            return self.nested(text, of)
        if of.kind is Kind.BINARY:
            return self.native(self.binary, hex=string(text))
        return self.quoted(text + self.utc_suffix if of.zoned and text[-1:].isdigit() else text)

    def short_float(self, text: str) -> str:
        is_long = len(text) > _LONGEST_PLAIN_FLOAT and _PLAIN_NUMBER.fullmatch(text)
        return f"{Decimal(text).normalize():e}" if is_long else text

    def nested(self, text: str, of: ColumnType) -> str:
        """A list, struct or map, from its JSON."""
        return self.quoted(text)

    def holds(self, text: str, of: ColumnType, capacity: Capacity) -> bool:
        """False for a value that is within a column's capacity, but that this engine would not store as it is."""
        return True

    def writes(self, text: str, described: Column) -> bool:
        """Whether a script would store it as it is, in a table that another engine's writer, or none, has described."""
        return self.holds(text, described.type, standard_capacity(described.type))

    def read_back(self, table: Relation, described: Column, texts: Sequence[str]) -> list[str | None] | None:
        """The canonical texts that the column would give, once these were written. None if only a write would tell.

        It needs only SELECT, and raises EngineError if the engine refuses one of them.
        """
        return None

    def _selected(self, engine: Engine, values: Iterable[str], of: ColumnType) -> list[str | None]:
        rows = verbatim(", ".join(f"({place:d}, {value})" for place, value in enumerate(values)))
        query = "SELECT {text} FROM (VALUES {rows}) AS tried (place, cell) ORDER BY place"
        return [text for (text,) in self.ask(engine, query, text=engine.transport(verbatim("cell"), of), rows=rows)]

    def quoted(self, text: str) -> str:
        return f"'{text}'" if _PLAIN_TEXT.fullmatch(text) else self._generator.literal_sql(string(text))

    def same(self, left: Node, right: Node, *, nullable: bool, lines: int = 0) -> Node:
        if nullable and not self.null_safe_joins:
            return sql("($left = $right OR ($left IS NULL AND $right IS NULL))", left=left, right=right)
        # Plain equality where it will do: some engines cannot hash or index the other kind.
        return (exp.NullSafeEQ if nullable else exp.EQ)(this=left, expression=right)

    # Edits as statements

    def work_table(self, edit: Edit, label: str) -> exp.Table:
        if (schema := self.temporary_schema) is None:
            schema = (self.work_schema,) if self.work_schema else edit.table.parts[:-1]
        return self.table([*schema, f"integrity_{label}"])

    def row_id(self, edit: Edit) -> list[str]:
        """The pseudo-columns that tell identical rows apart, if there are any."""
        return []

    def statements(self, edit: Edit, label: str) -> Statements:
        work = self.work_table(edit, label)
        created = {work: self.create_work_table(edit, work)}
        if edit.action == "update":
            change = [self.fill(self.update, edit, work, assignments=self.assignments(edit))]
        elif edit.action == "copy":
            change = [self._copy(edit, work)]
        elif edit.action == "delete":
            change = [self.fill(self.delete, edit, work, guard=verbatim("TRUE")).removesuffix("\n  AND TRUE")]
        elif edit.action == "insert":
            change = [self.fill(self.insert + "\nSELECT {columns} FROM {work}", edit, work)]
        elif edit.action == "add":
            done = self.work_table(edit, f"{label}_done")
            line = exp.Alias(this=number(_LARGEST_BIGINT), alias=self.name(work_columns(edit).line.name))
            created[done] = self.fill(self.create, edit, done, columns=line)
            change = self._add(edit, work, done)
        elif self.row_id(edit):
            change = [self._trim_by_row_id(edit, work)]
        else:
            kept = self.work_table(edit, f"{label}_kept")
            created[kept] = self.fill(self.create, edit, kept)
            change = self._trim_through(kept, edit, work)
        clean = [self.native(self.drop, work=table) for table in created]
        return Statements(work, work_columns(edit).in_order, [*clean, *created.values()], change, clean)

    def create_work_table(self, edit: Edit, work: exp.Table) -> str:
        return self.fill(self.create, edit, work, columns=self.typed_like_the_table(edit))

    def typed_like_the_table(self, edit: Edit) -> list[Node]:
        """The work table's columns. They take their types from the user's, so the script has to name none."""
        described = work_columns(edit).in_order
        sources = [self.column(source) for source in (*edit.where, *edit.sets)]
        sources += [number(_LARGEST_BIGINT)] * (len(described) - len(sources))
        return [
            source if target in edit.where else exp.Alias(this=source, alias=self.name(target.name))
            for source, target in zip(sources, described, strict=True)
        ]

    def inserts(self, table: Node, columns: Sequence[Column], lines: Sequence[Texts]) -> list[str]:
        head = self.native("INSERT INTO {table} ({columns}) VALUES", table=table, columns=[*map(self.column, columns)])
        types = [described.type for described in columns]
        printed = (f"\n  ({', '.join(map(self.literal, line, types))})" for line in lines)
        return [head + ",".join(batch) for batch in _batches(printed, self.insert_characters)]

    def assignments(self, edit: Edit) -> list[Node]:
        work = work_columns(edit)
        flags = dict(zip(edit.optional, work.flags, strict=True))

        def value(described: Column, listed: Column) -> Node:
            new, template = self.column(listed, "c"), "CASE WHEN $flag = 1 THEN $new ELSE $old END"
            if described not in flags:
                return new
            return sql(template, flag=self.column(flags[described], "c"), new=new, old=self.column(described, "t"))

        pairs = zip(edit.sets, work.sets, strict=True)
        return [exp.EQ(this=self.column(described), expression=value(described, new)) for described, new in pairs]

    def match(self, edit: Edit) -> Node:
        work = work_columns(edit)
        conditions = [
            self.picks(described, work.where[index], {line[index] for line in edit.lines}, len(edit.lines))
            for index, described in enumerate(edit.where)
        ]
        if edit.fingerprint:
            conditions.append(exp.EQ(this=edit.fingerprint.copy(), expression=self.column(work.fingerprint, "c")))
        return verbatim("\n  AND ".join(map(self.render, conditions)))

    def picks(self, described: Column, listed: Column, texts: Collection[str | None], lines: int) -> Node:
        """That a cell of the user's is the work table's, which is one of `texts`."""
        own = self.exact(self.column(described, "t"), described.type)
        return self.same(own, self.listed(listed), nullable=None in texts, lines=lines)

    def listed(self, described: Column) -> Node:
        """A work table's cell, fit to be compared with the exact text of the user's."""
        return self.exact(self.column(described, "c"), described.type)

    def as_stored(self, value: Node, of: ColumnType) -> Node:
        return verbatim(self.native(self.stored_hash, value=value))

    def fill(self, template: str, edit: Edit, work: exp.Table, **more: Slot) -> str:
        slots: dict[str, Slot] = {
            "table": self.table(edit.table.parts),
            "work": work,
            "t": name("t"),
            "c": name("c"),
            "columns": [self.column(described) for described in edit.table.stored],
            "rank": verbatim(_unused_name(edit, "rank")),
            "serial": verbatim(f"{_unused_name(edit, 'serial')} {self.serial_key}"),
            "limit": verbatim(_unused_name(edit, "limit")),
        }
        if "{match}" in template:
            slots["match"] = self.match(edit)
        return self.native(template, **slots | more)

    def _ranked(self, edit: Edit, work: exp.Table, cells: list[Node], partition: list[Node]) -> Node:
        """The rows that the lines pick, numbered within each partition."""
        order = " ORDER BY {number}" * self.ranks_need_order
        template = (
            "(\n  SELECT {cells}, {number} AS {limit},"
            f"\n    ROW_NUMBER() OVER (PARTITION BY {{partition}}{order}) AS {{rank}}"
            "\n  FROM {table} AS {t}\n  JOIN {work} AS {c} ON {match}\n) AS ranked"
        )
        count = self.column(work_columns(edit).number, "c")
        return verbatim(self.fill(template, edit, work, cells=cells, number=count, partition=partition))

    def _whole_row(self, edit: Edit) -> list[Node]:
        return [self.as_stored(self.column(described, "t"), described.type) for described in edit.table.stored]

    def _copy(self, edit: Edit, work: exp.Table) -> str:
        listed = work_columns(edit)
        new = {described.name: self.column(cell, "c") for described, cell in zip(edit.sets, listed.sets, strict=True)}
        cells: list[Node] = [aliased(new.get(c.name) or self.column(c, "t"), c.name) for c in edit.table.stored]
        ranked = self._ranked(edit, work, cells, [self.column(listed.number, "c")])
        template = self.insert + "\nSELECT {columns} FROM {ranked}\nWHERE {rank} = 1"
        return self.fill(template, edit, work, ranked=ranked)

    def _add(self, edit: Edit, work: exp.Table, done: exp.Table) -> list[str]:
        """In two steps, since only an inner join is quick on every engine where the user's table has no index."""
        listed = work_columns(edit)
        slots: dict[str, Slot] = {"done": done, "line": self.column(listed.line), "most": self.column(listed.number)}
        find = (
            "INSERT INTO {done} ({line})\nSELECT {c}.{line} FROM {table} AS {t}\nJOIN {work} AS {c} ON {match}"
            "\nGROUP BY {c}.{line} HAVING COUNT(*) > MAX({c}.{most})"
        )
        add = self.insert + "\nSELECT {cells} FROM {work} AS {c}\nWHERE {c}.{line} NOT IN (SELECT {line} FROM {done})"
        columns, cells = ([*map(self.column, some)] for some in (edit.sets, listed.sets))
        return [self.fill(find, edit, work, **slots), self.fill(add, edit, work, columns=columns, cells=cells, **slots)]

    def _trim_by_row_id(self, edit: Edit, work: exp.Table) -> str:
        ids = self.row_id(edit)
        cells: list[Node] = [exp.Column(this=verbatim(part), table=name("t")) for part in ids]
        template = "DELETE FROM {table}\nWHERE ({ids}) IN (SELECT {ids} FROM {ranked} WHERE {rank} > {limit})"
        ranked = self._ranked(edit, work, cells, self._whole_row(edit))
        return self.fill(template, edit, work, ids=[*map(verbatim, ids)], ranked=ranked)

    def _trim_through(self, kept: exp.Table, edit: Edit, work: exp.Table) -> list[str]:
        """With no row ids, set aside the rows to keep, delete all the copies, and put those back."""
        cells = [self.column(described, "t") for described in edit.table.stored]
        ranked = self._ranked(edit, work, cells, self._whole_row(edit))
        set_aside = "INSERT INTO {kept} ({columns})\nSELECT {columns} FROM {ranked}\n"
        # A client that carries on after an error must not delete what was never set aside.
        guard = verbatim(self.native("EXISTS (SELECT 1 FROM {kept})", kept=kept))
        return [
            self.fill(set_aside + "WHERE {rank} <= {limit}", edit, work, kept=kept, ranked=ranked),
            self.fill(self.delete, edit, work, guard=guard),
            self.fill(self.insert + "\nSELECT {columns} FROM {kept}", edit, work, kept=kept),
        ]


class WorkColumns(NamedTuple):
    """What the cells of an edit's lines are called in its work table."""

    where: list[Column]
    sets: list[Column]
    flags: list[Column]
    number: Column
    line: Column
    fingerprint: Column
    in_order: list[Column]
    """Those that this edit has."""


def work_columns(edit: Edit) -> WorkColumns:
    rivals = [one for one in edit.table.columns if one.name.casefold().startswith("integrity_")]

    def ours(wanted: str, of: ColumnType) -> Column:
        return Column(unused_name(f"integrity_{wanted}", rivals), of)

    # One column may pick rows in two roles, as a date that is both a key and an event time does.
    where = [
        ours(f"again{index}", described.type) if described in edit.where[:index] else described
        for index, described in enumerate(edit.where)
    ]
    stems = {one: f"value{index + 1 if index else ''}" for index, one in enumerate(edit.sets)}
    if edit.optional or edit.sets[2:]:  # too many to follow by their numbers
        stems |= {one: f"{n}_{one.name}" for n, one in enumerate(edit.sets, 1) if _SHORT_NAME.fullmatch(one.name)}
    sets = [ours(f"new_{stems[one]}", one.type) for one in edit.sets]
    flags = [ours(f"set_{stems[one]}", _INTEGER) for one in edit.optional]
    count, line, fingerprint = (ours(wanted, _INTEGER) for wanted in ("number", "line", "fingerprint"))
    counts = {"trim": [count], "copy": [count], "add": [count, line]}.get(edit.action, [])
    in_order = [*where, *sets, *flags, *counts, *[fingerprint] * bool(edit.fingerprint)]
    return WorkColumns(where, sets, flags, count, line, fingerprint, in_order)


def _unused_name(edit: Edit, wanted: str) -> str:
    return unused_name(f"integrity_{wanted}", edit.table.columns)


def _batches(texts: Iterator[str], characters: int) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if batch and size + len(text) > characters:
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += len(text)
    if batch:
        yield batch


def comment(text: str) -> str:
    """One line of comment. No character in it can end the line, or mislead a tool that splits at semicolons."""
    return ("-- " + "".join(char if char.isprintable() and char != ";" else " " for char in text)).rstrip()


def run(engine: Engine, statements: Iterable[str]) -> None:
    for statement in statements:
        engine.rows(verbatim(statement))


def names_where(rows: Sequence[Sequence[Any]], index: int) -> frozenset[str]:
    """Of catalog rows that start with a column's name, the names whose cell at `index` is true."""
    return frozenset(row[0] for row in rows if row[index])
