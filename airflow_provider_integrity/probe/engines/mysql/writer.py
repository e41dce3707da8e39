"""MySQL and MariaDB. DDL commits, rows have no ids, and only some storage engines have transactions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from ...capacity import Capacity, family, sizes
from ...catalog import if_readable
from ...declared_keys import from_rows
from ...relation import Relation
from ...sql import Node, column, string, verbatim
from ...types import INSTANTS, NUMBERS, Column, ColumnType, Kind
from ...writing.edits import Check, Edit, ForeignKey, Statements, Table
from ...writing.writer import BY_TEXT, Writer, names_where, work_columns
from ..base import Engine

# A server may hold two tables whose names differ in case alone, and its catalog compares them without case.
_THE_TABLE = "table_schema = {schema} AND table_name = {table}"
_TABLE = f"""
SELECT table_schema, table_name, engine FROM information_schema.tables WHERE {_THE_TABLE}
ORDER BY CAST(table_name AS BINARY) = CAST({{table}} AS BINARY) DESC"""
_COLUMNS = f"""
SELECT column_name, extra REGEXP '(VIRTUAL|STORED|PERSISTENT) GENERATED', is_nullable = 'NO',
  column_name IN (SELECT column_name FROM information_schema.statistics WHERE {_THE_TABLE} AND non_unique = 0),
  extra LIKE '%on update%', extra LIKE '%INVISIBLE%', generation_expression,
  extra LIKE '%auto_increment%' OR COALESCE(column_default, 'NULL') <> 'NULL'
FROM information_schema.columns WHERE {_THE_TABLE}"""
_REFERENCED = """
SELECT referenced_column_name FROM information_schema.key_column_usage
WHERE referenced_table_schema = {schema} AND referenced_table_name = {table}"""
_FOREIGN_KEYS = f"""
SELECT table_schema, table_name, constraint_name, 'foreign', column_name,
  referenced_table_schema, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL
  AND ({_THE_TABLE} OR referenced_table_schema = {{schema}} AND referenced_table_name = {{table}})
ORDER BY 1, 2, 3, ordinal_position"""
_TRIGGERS = """
SELECT event_manipulation FROM information_schema.triggers
WHERE event_object_schema = {schema} AND event_object_table = {table}"""
_CHECK = re.compile(r"^  CONSTRAINT `(.+?)` CHECK (\(.*\)),?$|^  `(.+?)` .* CHECK (\(.*\)),?$", re.MULTILINE)
_CHARACTER_SET = f"""
SELECT character_set_name FROM information_schema.columns WHERE {_THE_TABLE} AND column_name = {{column}}"""
_DAY = re.compile(r"\d{4}-\d\d-\d\d(?: [\d:.]+)?")
_FIRST_TIMESTAMP, _PAST_LAST_TIMESTAMP = "1970-01-01 00:00:01", "2038-01-19 03:14:08"
_LARGEST_FLOAT = 3.4028234663852886e38
_INDEXED_COLUMNS = 6
_INDEXED_BYTES = 120


class MySqlWriter(Writer):
    dialect = "mysql"
    exact_text = "CAST(CONVERT({value} USING utf8mb4) AS BINARY)"
    binary = "UNHEX({hex})"
    utc_suffix = ""  # MariaDB takes no offset in a literal, so the session's zone is set
    null_safe_joins = False  # MariaDB's hashed index join loses them
    insert_characters = 3_000_000  # at four bytes each, within the usual max_allowed_packet of 16 MB
    create = "CREATE TEMPORARY TABLE {work} ({serial}) SELECT {columns} FROM {table} LIMIT 0"
    drop = "DROP TEMPORARY TABLE IF EXISTS {work}"
    update = "UPDATE {table} AS {t}\nJOIN {work} AS {c} ON {match}\nSET {assignments}"
    delete = "DELETE {t} FROM {table} AS {t}, {work} AS {c}\nWHERE {match}\n  AND {guard}"
    stored_hash = "SHA2({value}, 256)"
    ddl_commits = True
    hides_triggers = True  # MySQL lists them only to a role that has the TRIGGER right
    set_up_session = ("SET NAMES utf8mb4", "SET @integrity_time_zone = @@time_zone, time_zone = '+00:00'")
    restore_session = ("SET time_zone = @integrity_time_zone",)
    begin = "START TRANSACTION"
    # The session is at REPEATABLE READ, where this locks the gaps between rows too and so keeps inserts out.
    lock = "SELECT COUNT(*) FROM {table} FOR UPDATE"
    serial_key = "BIGINT AUTO_INCREMENT PRIMARY KEY"  # managed servers set sql_require_primary_key
    long_text = "LONGTEXT"
    table_options = " ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin"

    def statements(self, edit: Edit, label: str) -> Statements:
        plain = super().statements(edit, label)
        if edit.action not in ("trim", "delete"):
            return plain
        # InnoDB lets a foreign key refer to a column that is not unique, and cascades when any copy goes, even from
        # tables that this role cannot see. Every value that is deleted here is put back, so no check is lost.
        off = "SET @integrity_foreign_key_checks = @@foreign_key_checks, foreign_key_checks = 0"
        unchecked = [off, *plain.change, "SET foreign_key_checks = @integrity_foreign_key_checks"]
        # A row that goes for good is first tried with the checks on, so that a key which forbids it can say so.
        trial = ["SAVEPOINT integrity_trial", *plain.change, "ROLLBACK TO SAVEPOINT integrity_trial"]
        return replace(plain, change=trial * (edit.action == "delete") + unchecked)

    def create_work_table(self, edit: Edit, work: exp.Table) -> str:
        if edit.action == "insert":
            return super().create_work_table(edit, work)
        # With no index, MariaDB would compare every row with every line. Text is held as bytes, to compare exactly.
        where = work_columns(edit).where
        as_bytes = [described for described in where if described.type.kind in BY_TEXT | {Kind.BINARY}]
        index = [
            verbatim(self.render(self.column(described)) + (f"({_INDEXED_BYTES})" if described in as_bytes else ""))
            for described in where[:_INDEXED_COLUMNS]
        ]
        definitions = [self.native("{name} LONGBLOB", name=self.column(described)) for described in as_bytes]
        return self.fill(
            "CREATE TEMPORARY TABLE {work} ({serial}, {definitions}) SELECT {columns} FROM {table} LIMIT 0",
            edit,
            work,
            definitions=[*map(verbatim, definitions), verbatim(self.native("INDEX ({index})", index=index))],
            columns=self.typed_like_the_table(edit),
        )

    def listed(self, described: Column) -> Node:
        return self.column(described, "c")

    def assignments(self, edit: Edit) -> list[Node]:
        assignments = super().assignments(edit)
        for assignment in assignments:
            assignment.this.set("table", exp.to_identifier("t", quoted=True))
        # Assigning a column to itself keeps ON UPDATE CURRENT_TIMESTAMP from firing.
        stamped = sorted(edit.table.stamped - {described.name for described in edit.sets})
        return assignments + [exp.EQ(this=column(text, "t"), expression=column(text, "t")) for text in stamped]

    def as_stored(self, value: Node, of: ColumnType) -> Node:
        widened = verbatim(self.native("{value} + 0e0", value=value))  # a FLOAT prints only six digits
        return super().as_stored(widened if of.kind is Kind.FLOAT else value, of)

    def literal(self, text: str | None, of: ColumnType) -> str:
        if text and of.kind is Kind.FLOAT and of.bits == 32 and abs(float(text)) > _LARGEST_FLOAT:
            return f"{'-' * text.startswith('-')}{_LARGEST_FLOAT}"  # its shortest decimal is a hair too large
        return super().literal(text, of)

    def holds(self, text: str, of: ColumnType, capacity: Capacity) -> bool:
        declared = family(capacity.name)
        if of.kind in NUMBERS:
            return text[-1].isdigit() and not (declared == "year" and 0 < int(text) < 1901)
        if of.kind in INSTANTS:
            return bool(_DAY.fullmatch(text)) and (not of.zoned or _FIRST_TIMESTAMP <= text < _PAST_LAST_TIMESTAMP)
        if declared == "binary":  # a shorter value would be padded
            return [len(text) // 2] == sizes(capacity.name)
        return not (declared == "char" and text.endswith(" "))

    def read_back(self, table: Relation, described: Column, texts: Sequence[str]) -> list[str | None] | None:
        engine, source = table.engine, table.source
        schema = string(source.text("db")) if source.text("db") else verbatim("DATABASE()")
        slots = {"schema": schema, "table": string(source.name), "column": string(described.name)}
        stored = self.ask(engine, _CHARACTER_SET, **slots)[0][0]
        if described.type.kind is Kind.JSON:
            template = "CAST({} AS JSON)"
        elif stored:
            template = f"CONVERT({{}} USING {self.render(self.name(stored))})"
        else:
            return None
        cells = [engine.transport(verbatim(template.format(self.quoted(text))), described.type) for text in texts]
        return list(self.ask(engine, "SELECT {cells}", cells=cells)[0])

    def quoted(self, text: str) -> str:
        # What a backslash means depends on the sql_mode.
        if "\\" in text or not text.isprintable():
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return super().quoted(text)

    def identify(self, engine: Engine) -> str:
        ((host, port),) = self.ask(engine, "SELECT @@hostname, @@port")
        return f"{host}:{port}"

    def inspect(self, engine: Engine, table: Table) -> Table:
        written_schema = string(table.parts[-2]) if table.parts[1:] else verbatim("DATABASE()")
        schema, name, storage = self.ask(engine, _TABLE, schema=written_schema, table=string(table.parts[-1]))[0]
        columns, referenced, triggers = (
            self.ask(engine, query, schema=string(schema), table=string(name))
            for query in (_COLUMNS, _REFERENCED, _TRIGGERS)
        )
        hazards = {
            "has a trigger on DELETE or INSERT": {event for (event,) in triggers} - {"UPDATE"},
            "has invisible columns": names_where(columns, 5),
        }
        no_transactions = f"is stored by {storage}, which has no transactions" if storage else "is a view"
        return replace(
            table,
            full_name=(schema, name),
            obstacle=None if storage == "InnoDB" else no_transactions,
            delete_hazard=next((hazard for hazard, found in hazards.items() if found), None),
            has_triggers=bool(triggers),
            generated=names_where(columns, 1),
            required=names_where(columns, 2),
            unique=names_where(columns, 3),
            stamped=names_where(columns, 4),
            defaulted=names_where(columns, 7),
            referenced=_with_inputs({text for (text,) in referenced}, {row[0]: row[6] or "" for row in columns}),
        )

    def checks(self, engine: Engine, table: Table) -> list[Check]:
        """From the table's definition: the catalog hides them from a role that only reads, or garbles their quotes."""
        shown = if_readable(lambda: self.ask(engine, "SHOW CREATE TABLE {table}", table=self.table(table.full_name)))
        found = _CHECK.findall(shown[0][1]) if shown else []
        return [Check(f"the constraint {name or own}", condition or of_own) for name, condition, own, of_own in found]

    def foreign_keys(self, engine: Engine, table: Table) -> list[ForeignKey]:
        schema, name = map(string, table.full_name)
        keys = from_rows(self.ask(engine, _FOREIGN_KEYS, schema=schema, table=name))
        return [ForeignKey(key.table, key.columns, key.referred_table, key.referred_columns) for key in keys]


def _with_inputs(names: set[str], expressions: Mapping[str, str]) -> frozenset[str]:
    """These columns, and those that they are generated from. A name counts wherever it occurs, to be safe."""
    written = " ".join(expressions.get(text, "") for text in names).replace("``", "`").casefold()
    inputs = {text for text in expressions if text.casefold() in written}
    return frozenset(names) if inputs <= names else _with_inputs(names | inputs, expressions)
