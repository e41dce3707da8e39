"""What a repair needs from an engine beyond reading: its catalog, a transaction and locks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from ..engines.base import Engine
from ..sql import Node, Slot, string, verbatim
from ..types import Column
from .edits import Table, Texts
from .statements import StatementPrinter


class Writer(StatementPrinter, ABC):
    untested: ClassVar[bool] = False
    """Tried on an emulator only, so applying is opt-in."""
    ddl_commits: ClassVar[bool] = False
    set_up_session: ClassVar[tuple[str, ...]] = ()
    restore_session: ClassVar[tuple[str, ...]] = ()
    begin: ClassVar[str | None] = "BEGIN"
    fire_deferred_triggers: ClassVar[tuple[str, ...]] = ()
    hides_triggers: ClassVar[bool] = False
    """The catalog may keep a table's triggers from a role that can fire them."""
    long_text: ClassVar[str] = "TEXT"
    table_options: ClassVar[str] = ""

    @abstractmethod
    def identify(self, engine: Engine) -> str:
        """What tells this database from its copies. It is the same for every role."""

    @abstractmethod
    def inspect(self, engine: Engine, table: Table) -> Table:
        """The table, with what the catalog says about changing it."""

    def start(self, tables: Sequence[Table]) -> list[str]:
        """Statements that open a transaction and keep other writers off the tables."""
        return ["BEGIN"]

    def qualified(self, engine: Engine, schema: str, table: str) -> tuple[str, ...]:
        """A table's name, such that it does not depend on the role's default schema."""
        return (schema, table)

    def find(self, engine: Engine, schema: str, table: str) -> bool:
        """Whether this role can see such a table. Asking does not spoil an open transaction."""
        query = "SELECT 1 FROM information_schema.tables WHERE table_schema = {schema} AND table_name = {table}"
        return bool(self.ask(engine, query, schema=string(schema), table=string(table)))

    def has_schema(self, engine: Engine, schema: str) -> bool:
        query = "SELECT 1 FROM information_schema.schemata WHERE schema_name = {schema}"
        return bool(self.ask(engine, query, schema=string(schema)))

    def load(self, engine: Engine, table: Node, columns: Sequence[Column], lines: Sequence[Texts]) -> None:
        run(engine, self.inserts(table, columns, lines))

    def ask(self, engine: Engine, template: str, /, **slots: Slot) -> list[tuple[Any, ...]]:
        return engine.rows(verbatim(self.native(template, **slots)))


def run(engine: Engine, statements: Iterable[str]) -> None:
    for statement in statements:
        engine.rows(verbatim(statement))


def names_where(rows: Sequence[Sequence[Any]], index: int) -> frozenset[str]:
    """Of catalog rows that start with a column's name, the names whose cell at `index` is true."""
    return frozenset(row[0] for row in rows if row[index])
