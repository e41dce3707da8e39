"""DuckDB: the embedded engine, for files, DataFrames and `.duckdb` databases."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="duckdb",
    engine=f"{__name__}.engine:DuckDBEngine",
    catalog=f"{__name__}.catalog:DuckDBCatalog",
    writer=f"{__name__}.writer:DuckDBWriter",
    connection_types=("duckdb",),
    suffixes=(".duckdb", ".ddb", ".db"),
)
__getattr__ = lazy_exports(__name__, DuckDBEngine="engine")
