"""BigQuery's catalog, read through its REST API. That starts no job, and so bills nothing."""

from dataclasses import replace
from typing import Any

from sqlglot import exp

from ...capacity import Capacity
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts
from ...declared_keys import DeclaredKey
from ...types import ColumnType, Kind
from ..base import Engine
from .jobs import Project


class BigQueryCatalog(Catalog):
    has_unique_keys = False

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._project: Project = engine.connection
        self._table: Any = None
        """What `stored_table` found. It holds the columns and the key too."""

    def own_schema(self) -> Parts | None:
        return (self._project.name, self._project.dataset) if self._project.dataset else None

    def schemas(self, catalog: str | None) -> list[Parts]:
        project = catalog or self._project.name
        with self.engine.translating():
            listed = self._project.client.list_datasets(project, **self._project.patience)
            return [(dataset.project, dataset.dataset_id) for dataset in listed]

    def tables(self, schema: Parts) -> list[ListedTable]:
        with self.engine.translating():
            listed = self._project.client.list_tables(".".join(schema), **self._project.patience)
            return [ListedTable((*schema, table.table_id), "VIEW" in table.table_type) for table in listed]

    def stored_table(self, table: exp.Table) -> Parts | None:
        parts = tuple(part.name for part in table.parts)
        if len(parts) < 3 or table.name.endswith("*"):
            return None
        with self.engine.translating():
            self._table = self._project.client.get_table(".".join(parts), **self._project.patience)
        return None if "VIEW" in self._table.table_type else parts

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        # An array can be neither NULL nor declared NOT NULL.
        return [
            DeclaredColumn(
                field.name,
                f"{field.field_type}({field.max_length})" if field.max_length else field.field_type,
                None if field.mode == "REPEATED" else field.mode == "REQUIRED",
            )
            for field in self._table.schema
        ]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        primary = self._table.table_constraints and self._table.table_constraints.primary_key
        return [DeclaredKey("primary", table, tuple(primary.columns))] if primary else []

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        """The API has old names for most types, such as INTEGER for INT64."""
        name = declared.type if "(" in declared.type and not of.fields else of.native
        if of.kind is Kind.DECIMAL and of.precision:
            name = f"{name}({of.precision},{of.scale})"
        return replace(super().capacity(of, replace(declared, type=name)), length_is_chosen=False)
