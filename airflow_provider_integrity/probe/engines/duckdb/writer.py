"""DuckDB. A file that is open for writing already locks out every other process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...relation import Relation
from ...sql import Node, string
from ...types import NESTED, Column, ColumnType, Kind
from ...writing.edits import Check, Edit, Statements, Table, Texts
from ...writing.writer import Writer, names_where, work_columns
from ..base import Engine

_MANY_LINES = 2000  # from here on, Arrow is quicker than parsing VALUES
_THE_TABLE = "database_name = current_database() AND schema_name = {schema} AND table_name = {table}"
_FIND = """
SELECT table_schema, table_name, table_type FROM information_schema.tables
WHERE table_catalog = current_database() AND lower(table_name) = lower({table})
  AND (lower(table_schema) = lower({schema}) OR table_schema = 'main') ORDER BY table_schema = 'main'"""
_COLUMNS = f"""
SELECT column_name, is_generated, NOT is_nullable,
  EXISTS (FROM duckdb_constraints() WHERE {_THE_TABLE} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')
    AND list_contains(constraint_column_names, column_name))
  OR EXISTS (FROM duckdb_indexes() WHERE {_THE_TABLE} AND is_unique AND contains(expressions, column_name)),
  column_default IS NOT NULL, column_default ILIKE '%nextval(%',
  EXISTS (FROM duckdb_constraints() WHERE {_THE_TABLE} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')
    AND list_contains(constraint_column_names, column_name))
  OR EXISTS (FROM duckdb_indexes() WHERE {_THE_TABLE} AND contains(expressions, column_name))
FROM duckdb_columns() WHERE {_THE_TABLE}"""
_CHECKS = f"""
SELECT 'the constraint ' || constraint_name, expression FROM duckdb_constraints()
WHERE {_THE_TABLE} AND constraint_type = 'CHECK' ORDER BY 1"""
_TRIGGERS = f"SELECT event_manipulation FROM duckdb_triggers() WHERE {_THE_TABLE}"


class DuckDBWriter(Writer):
    dialect = "duckdb"
    exact_text = '(CAST({value} AS VARCHAR) COLLATE "binary")'
    temporary_schema = ("temp", "main")
    find_schema = (
        "FROM duckdb_schemas() WHERE database_name = current_database() AND lower(schema_name) = lower({schema})"
    )
    find_view = (
        "SELECT sql FROM duckdb_views()"
        " WHERE database_name = current_database() AND schema_name = {schema} AND view_name = {table}"
    )

    def row_id(self, edit: Edit) -> list[str]:
        shadowed = any(described.name.lower() == "rowid" for described in edit.table.columns)
        return [] if shadowed else ["rowid"]

    def literal(self, text: str | None, of: ColumnType) -> str:
        # A bare number is a DECIMAL here, and its cast to a float may miss the nearest one.
        return self.quoted(text) if text and of.kind is Kind.FLOAT else super().literal(text, of)

    def statements(self, edit: Edit, label: str) -> Statements:
        plain = super().statements(edit, label)
        return replace(plain, change=[*self._nudges(edit, label), *plain.change]) if edit.action == "update" else plain

    def _nudges(self, edit: Edit, label: str) -> Iterator[str]:
        """An update skips a value that is `=` the old one, as a month is to 30 days. So the old one is first moved."""
        moved = "SET {column} = {old} + INTERVAL 1 MICROSECOND"
        alike = "{old} = {new} AND {old_months} <> {new_months}"
        in_table = f"UPDATE {{table}} AS {{t}}\n{moved}\nFROM {{work}} AS {{c}}\nWHERE {{match}}\n  AND {alike}"
        in_lines, work = f"UPDATE {{work}} AS {{c}}\n{moved}\nWHERE {alike}", self.work_table(edit, label)
        for one, listed in zip(edit.sets, work_columns(edit).sets, strict=True):
            if one.type.native == "INTERVAL":
                is_matched, new = any(one.name == other.name for other in edit.where), self.column(listed, "c")
                for template, table in [(in_table, "t"), *[(in_lines, "c")] * is_matched]:
                    old = self.column(one, table)
                    months = {"old_months": self.months(old), "new_months": self.months(new)}
                    yield self.fill(template, edit, work, column=self.column(one), old=old, new=new, **months)

    def nested(self, text: str, of: ColumnType) -> str:
        return f"CAST({self.quoted(text)} AS JSON)"

    def read_back(self, table: Relation, described: Column, texts: Sequence[str]) -> list[str | None] | None:
        of = described.type
        values = (f"TRY_CAST({self.literal(text, of)} AS {of.native})" for text in texts)
        return self._selected(table.engine, values, of) if table.engine.dialect == self.dialect else None

    def quoted(self, text: str) -> str:
        if "\0" in text:
            return "(" + " || chr(0) || ".join(map(self.quoted, text.split("\0"))) + ")"
        return super().quoted(text)

    def load(self, engine: Engine, table: Node, columns: Sequence[Column], lines: Sequence[Texts]) -> None:
        if len(lines) < _MANY_LINES or any(described.type.kind in NESTED | {Kind.BINARY} for described in columns):
            return super().load(engine, table, columns, lines)
        import pyarrow

        arrays = [pyarrow.array(cells, pyarrow.large_string()) for cells in zip(*lines, strict=True)]
        engine.connection.register("integrity_lines", pyarrow.table(arrays, [f"c{n}" for n in range(len(arrays))]))
        names = [self.column(described) for described in columns]
        self.ask(engine, "INSERT INTO {table} ({names}) FROM integrity_lines", table=table, names=names)
        engine.connection.unregister("integrity_lines")
        return None

    def identify(self, engine: Engine) -> str:
        ((path,),) = self.ask(engine, "SELECT path FROM duckdb_databases() WHERE database_name = current_database()")
        return str(Path(path).resolve()) if path else "memory"

    def inspect(self, engine: Engine, table: Table) -> Table:
        written_schema, written_name = ("main", *table.parts)[-2:]
        found = self.ask(engine, _FIND, schema=string(written_schema), table=string(written_name))
        if not found:
            return replace(table, obstacle="is not a table of this database")
        schema, name, kind = found[0]
        columns = self.ask(engine, _COLUMNS, schema=string(schema), table=string(name))
        events = {event for (event,) in self.ask(engine, _TRIGGERS, schema=string(schema), table=string(name))}
        return replace(
            table,
            full_name=(schema, name),
            obstacle=None if kind == "BASE TABLE" else "is a view",
            delete_hazard="has a trigger on DELETE or INSERT" if events - {"UPDATE"} else None,
            has_triggers=bool(events),
            generated=names_where(columns, 1),
            required=names_where(columns, 2),
            unique=names_where(columns, 3),
            defaulted=names_where(columns, 4),
            counters=names_where(columns, 5),
            rewriting=names_where(columns, 6) | {one.name for one in table.columns if one.type.kind in NESTED},
        )

    def checks(self, engine: Engine, table: Table) -> list[Check]:
        schema, name = map(string, table.full_name)
        return [Check(*row) for row in self.ask(engine, _CHECKS, schema=schema, table=name)]

    def qualified(self, engine: Engine, schema: str, table: str) -> tuple[str, ...]:
        # A schema is often named like its file, and two parts would then be ambiguous.
        return (self.ask(engine, "SELECT current_database()")[0][0], schema, table)

    def find(self, engine: Engine, schema: str, table: str) -> bool:
        found = self.ask(engine, _FIND, schema=string(schema), table=string(table))
        return any(row[0].lower() == schema.lower() for row in found)
