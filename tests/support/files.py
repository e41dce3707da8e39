"""Read a file or frame as the gates do, and give its cells back as canonical text."""

from dataclasses import dataclass

from airflow_provider_integrity.model.read_options import ReadOptions
from airflow_provider_integrity.probe.engines.duckdb.types import logical_type
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column
from airflow_provider_integrity.sources.locations import open_side


@dataclass
class Contents:
    columns: dict
    rows: list
    """Sorted, with NULL first."""
    reading: dict
    warnings: list

    @property
    def types(self):
        return {name: f"text for {c.meant.kind}" if c.meant else c.type.native for name, c in self.columns.items()}

    def __getitem__(self, name):
        return [row[list(self.columns).index(name)] for row in self.rows]


def in_order(rows):
    return sorted(rows, key=lambda row: [(cell is not None, cell) for cell in row])


def read(location, types=None, *, session=None, **options):
    """`types` maps columns to DuckDB types, or is `infer`. Without it, a text file's cells stay text."""
    if session is None:
        with Session() as session:
            return read(location, types, session=session, **options)
    rows = open_side(session, location, ReadOptions(**options))
    if types == "infer":
        rows = rows.untyped.read_as(rows.untyped.infer([held.name for held in rows.columns]))
    elif rows.untyped:
        parse = session.workspace.connection.sqltype
        rows = rows.untyped.read_as({name: logical_type(parse(of)) for name, of in (types or {}).items()})
    cells = rows.engine.rows(rows.select([rows.engine.text(column(held.name), held.type) for held in rows.columns]))
    return Contents({held.name: held for held in rows.columns}, in_order(cells), rows.reading, session.warnings)
