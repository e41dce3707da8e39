"""PostgreSQL. Its DDL is transactional, and one table lock keeps writers out while readers carry on."""

from collections.abc import Sequence
from dataclasses import replace

from ...capacity import Capacity
from ...relation import Relation
from ...sql import Node, string, verbatim
from ...types import Column, ColumnType
from ...writing.edits import Check, Edit, ForeignKey, Statements, Table
from ...writing.writer import Writer, names_where
from ..base import Engine

_IDENTITY = "SELECT current_database(), has_function_privilege('pg_control_system()', 'EXECUTE')"
# A partition's triggers and keys act on rows that are changed through its parent.
_FAMILY = """
WITH RECURSIVE family (id) AS (
  SELECT CAST(CAST({table} AS REGCLASS) AS OID) UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id
)"""
_TABLE = f"""{_FAMILY}, hooks (on_delete_or_insert) AS (
  SELECT tgtype & 12 <> 0 FROM pg_trigger JOIN family ON tgrelid = id WHERE NOT tgisinternal AND tgenabled <> 'D'
  UNION ALL SELECT ev_type IN ('3', '4') FROM pg_rewrite JOIN family ON ev_class = id WHERE ev_type <> '1'
)
SELECT CAST(nspname AS TEXT), CAST(relname AS TEXT),
  EXISTS (SELECT FROM pg_class AS member JOIN family ON member.oid = id WHERE member.relkind NOT IN ('r', 'p')),
  EXISTS (SELECT FROM hooks), EXISTS (SELECT FROM hooks WHERE on_delete_or_insert),
  relkind = 'r' AND (SELECT COUNT(*) FROM family) > 1
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE pg_class.oid = CAST({{table}} AS REGCLASS)"""
# A foreign key also acts when a generated column follows another, or a row moves out of a partition. A column counts
# if its name occurs in such an expression, which errs on the safe side.
_COLUMNS = f"""{_FAMILY}, referred (id, number, name, is_generated) AS (
  SELECT id, attnum, attname, attgenerated <> '' FROM pg_constraint JOIN family ON confrelid = id
  JOIN pg_attribute ON attrelid = id AND attnum = ANY (confkey)
), expressions (written) AS (
  SELECT pg_get_expr(adbin, adrelid) FROM referred JOIN pg_attrdef ON adrelid = id AND adnum = number
  WHERE is_generated
  UNION SELECT pg_get_partkeydef(id) FROM family WHERE EXISTS (SELECT FROM referred)
)
SELECT CAST(attname AS TEXT), attgenerated <> '', attnotnull,
  EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND attnum = ANY (indkey)),
  attname IN (SELECT name FROM referred)
  OR EXISTS (SELECT FROM expressions WHERE strpos(written, quote_ident(attname)) > 0),
  atthasdef OR attidentity <> '' OR EXISTS (SELECT FROM pg_type WHERE oid = atttypid AND typdefault IS NOT NULL),
  pg_get_serial_sequence({{table}}, attname) IS NOT NULL, attidentity = 'a'
FROM pg_attribute WHERE attrelid = CAST({{table}} AS REGCLASS) AND attnum > 0 AND NOT attisdropped"""
_NAMES = """ARRAY(SELECT CAST(attname AS TEXT) FROM unnest({numbers}) WITH ORDINALITY AS part (number, place)
  JOIN pg_attribute ON attrelid = {of} AND attnum = number ORDER BY place)"""
# Each partition has a copy of its table's keys, which counts only where that table's own does not stand for it.
_FOREIGN_KEYS = f"""{_FAMILY}, keys AS (
  SELECT * FROM pg_constraint WHERE contype = 'f'
    AND (conrelid = CAST({{table}} AS REGCLASS) OR confrelid IN (SELECT id FROM family))
)
SELECT CAST(child_schema.nspname AS TEXT), CAST(child.relname AS TEXT),
  {_NAMES.format(numbers="conkey", of="conrelid")},
  CAST(parent_schema.nspname AS TEXT), CAST(parent.relname AS TEXT),
  {_NAMES.format(numbers="confkey", of="confrelid")}, confrelid IN (SELECT id FROM family)
FROM keys JOIN pg_class AS child ON child.oid = conrelid JOIN pg_class AS parent ON parent.oid = confrelid
JOIN pg_namespace AS child_schema ON child_schema.oid = child.relnamespace
JOIN pg_namespace AS parent_schema ON parent_schema.oid = parent.relnamespace
WHERE conparentid NOT IN (SELECT oid FROM keys) ORDER BY 1, 2, 3, 4, 5"""
# A domain's condition calls its cell VALUE. A row must also have a partition to go to.
_CHECKS = f"""{_FAMILY}, domains (name, id) AS (
  SELECT attname, atttypid FROM pg_attribute WHERE attrelid = CAST({{table}} AS REGCLASS) AND attnum > 0
  UNION SELECT name, typbasetype FROM domains JOIN pg_type ON oid = id WHERE typtype = 'd'
), rules (id, condition) AS (
  SELECT contypid, pg_get_expr(conbin, 0) FROM pg_constraint WHERE contype = 'c' AND contypid <> 0
  UNION ALL SELECT oid, 'VALUE IS NOT NULL' FROM pg_type WHERE typnotnull
)
SELECT 'the constraint ' || conname, pg_get_expr(conbin, conrelid) FROM pg_constraint
WHERE contype = 'c' AND conrelid = CAST({{table}} AS REGCLASS) AND pg_get_constraintdef(oid) NOT LIKE '% NOT ENFORCED'
UNION ALL SELECT 'the domain ' || format_type(id, NULL),
  '(SELECT ' || condition || ' FROM (SELECT ' || quote_ident(name) || ' AS value) AS cell)'
FROM domains JOIN rules USING (id)
UNION ALL SELECT 'the bounds of its partitions',
  string_agg('(' || COALESCE(pg_get_partition_constraintdef(id), 'TRUE') || ')', ' OR ' ORDER BY id)
FROM family JOIN pg_class ON oid = id WHERE relispartition AND relkind <> 'p' HAVING COUNT(*) > 0
ORDER BY 1, 2"""
_MADE_OF = """
SELECT CAST(CAST(inhrelid AS REGCLASS) AS TEXT) FROM pg_inherits WHERE inhparent = CAST({table} AS REGCLASS)
UNION SELECT CAST(CAST(refobjid AS REGCLASS) AS TEXT) FROM pg_class AS view JOIN pg_rewrite ON ev_class = view.oid
JOIN pg_depend ON objid = pg_rewrite.oid AND classid = CAST('pg_rewrite' AS REGCLASS)
WHERE view.oid = CAST({table} AS REGCLASS) AND relkind = 'v' AND refclassid = CAST('pg_class' AS REGCLASS)"""
_MOST_LINES_IN_A_LOOP = 20
_READABLE = """
SELECT 1 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = {schema} AND relname = {table}
  AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(pg_class.oid, 'SELECT')"""


class PostgresWriter(Writer):
    dialect = "postgres"
    exact_text = '(CAST({value} AS TEXT) COLLATE "C")'
    binary = "DECODE({hex}, 'hex')"
    insert = "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE"
    fire_deferred_triggers = ("SET CONSTRAINTS ALL IMMEDIATE",)
    find_table = _READABLE
    find_schema = "SELECT 1 FROM pg_namespace WHERE nspname = {schema}"
    temporary_schema = ("pg_temp",)

    def row_id(self, edit: Edit) -> list[str]:
        return ["tableoid", "ctid"]  # a ctid repeats between partitions

    def quoted(self, text: str) -> str:
        # An E string means the same whatever standard_conforming_strings is.
        return "E" + super().quoted(text.replace("\\", "\\\\")) if "\\" in text else super().quoted(text)

    def nested(self, text: str, of: ColumnType) -> str:
        """A struct's fields are matched by name, and one that is lost shows when the value is read back."""
        member = f"json_build_object('v', CAST({self.quoted(text)} AS json))"
        return f"(SELECT v FROM json_to_record({member}) AS r (v {of.native}))"

    def holds(self, text: str, of: ColumnType, capacity: Capacity) -> bool:
        return "\0" not in text and not (of.native == "money" and not text[-1].isdigit())

    def read_back(self, table: Relation, described: Column, texts: Sequence[str]) -> list[str | None] | None:
        engine, of = table.engine, described.type
        query = (
            "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
            " WHERE attrelid = CAST({table} AS REGCLASS) AND attname = {column}"
        )
        ((declared,),) = self.ask(engine, query, table=string(self.render(table.source)), column=string(described.name))
        return self._selected(engine, (f"CAST({self.literal(text, of)} AS {declared})" for text in texts), of)

    def same(self, left: Node, right: Node, *, nullable: bool, lines: int = 0) -> Node:
        if nullable and lines > _MOST_LINES_IN_A_LOOP:  # it means IS NOT DISTINCT FROM, but can be hashed
            return verbatim(self.native("ARRAY[{left}] = ARRAY[{right}]", left=left, right=right))
        return super().same(left, right, nullable=nullable)

    def statements(self, edit: Edit, label: str) -> Statements:
        plain = super().statements(edit, label)
        # Nothing else gathers a temporary table's statistics, and the join would be planned blind.
        return replace(plain, change=[self.native("ANALYZE {work}", work=plain.work), *plain.change])

    def identify(self, engine: Engine) -> str:
        ((database, may_ask),) = self.ask(engine, _IDENTITY)
        cluster = self.ask(engine, "SELECT system_identifier FROM pg_control_system()")[0][0] if may_ask else ""
        return f"{cluster}/{database}"

    def inspect(self, engine: Engine, table: Table) -> Table:
        written = string(self.render(self.table(table.parts)))
        ((schema, name, no_table, triggers, risky, inherited),) = self.ask(engine, _TABLE, table=written)
        columns = self.ask(engine, _COLUMNS, table=written)
        hazard = "has tables that inherit from it" if inherited else None
        return replace(
            table,
            full_name=(schema, name),
            obstacle="is a view or a foreign table" if no_table else None,
            delete_hazard="has a trigger or rule on DELETE or INSERT" if risky else hazard,
            has_triggers=triggers,
            generated=names_where(columns, 1),
            required=names_where(columns, 2),
            unique=names_where(columns, 3),
            referenced=names_where(columns, 4),
            defaulted=names_where(columns, 5),
            counters=names_where(columns, 6),
            insert_only=names_where(columns, 7),
        )

    def foreign_keys(self, engine: Engine, table: Table) -> list[ForeignKey]:
        rows = self.ask(engine, _FOREIGN_KEYS, table=string(self.render(self.table(table.parts))))
        return [
            ForeignKey(row[:2], tuple(row[2]), table.full_name if row[6] else row[3:5], tuple(row[5])) for row in rows
        ]

    def checks(self, engine: Engine, table: Table) -> list[Check]:
        return [Check(*row) for row in self.ask(engine, _CHECKS, table=string(self.render(self.table(table.parts))))]

    def made_of(self, engine: Engine, table: Table) -> list[str]:
        return [text for (text,) in self.ask(engine, _MADE_OF, table=string(self.render(self.table(table.parts))))]

    def start(self, tables: Sequence[Table], *, deletes_parents: bool = False) -> list[str]:
        names = [self.table(table.parts) for table in tables]
        # With one snapshot, what triggers do to a table that is not locked can be told from what other writers do.
        isolation = "REPEATABLE READ" if any(table.has_triggers for table in tables) else "READ COMMITTED"
        mode = "EXCLUSIVE" if deletes_parents else "SHARE ROW EXCLUSIVE"  # a foreign key's check waits for the first
        return [f"BEGIN ISOLATION LEVEL {isolation}", self.native(f"LOCK TABLE {{names}} IN {mode} MODE", names=names)]
