"""The catalog of Spark and Databricks. It is asked for no keys and no NOT NULL, which most of its formats lack."""

from dataclasses import replace
from itertools import takewhile

from sqlglot import exp

from ...capacity import Capacity
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts, if_readable
from ...sql import name
from ...types import ColumnType
from ..base import table_node


class SparkCatalog(Catalog):
    def own_schema(self) -> Parts:
        return self.ask("SELECT current_catalog(), current_schema()")[0]

    def schemas(self, catalog: str | None) -> list[Parts]:
        catalog = catalog or self.own_schema()[0]
        return [(catalog, row[0].strip("`")) for row in self.ask("SHOW SCHEMAS IN {catalog}", catalog=name(catalog))]

    def tables(self, schema: Parts) -> list[ListedTable]:
        views = self._views(schema, "*")
        rows = self.ask("SHOW TABLES IN {schema}", schema=table_node(schema))
        names = {table for _, table, is_temporary, *_ in rows if not is_temporary} | views
        return [ListedTable((*schema, table), table in views) for table in names]

    def _views(self, schema: Parts, pattern: str) -> set[str]:
        """A catalog that has no views refuses the question."""
        question = "SHOW VIEWS IN {schema} LIKE {pattern}"
        rows = if_readable(lambda: self.ask(question, schema=table_node(schema), pattern=pattern))
        return {view for _, view, is_temporary, *_ in rows or () if not is_temporary}

    def stored_table(self, table: exp.Table) -> Parts | None:
        given = tuple(part.name for part in table.parts)
        parts = given if len(given) == 3 else (*self.own_schema()[: 3 - len(given)], *given)
        return None if self._views(parts[:2], parts[2]) else parts

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask("DESCRIBE TABLE {table}", table=table_node(table))
        # A row with no type starts the part on partitions.
        return [DeclaredColumn(row[0], row[1], None) for row in takewhile(lambda row: row[1], rows)]

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        return replace(super().capacity(of, declared), length_is_chosen=False)
