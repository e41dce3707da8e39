"""SQL Server 2012 and later, through pymssql or ODBC. Its rows are streamed."""

from ..declaration import Declaration

DECLARATION = Declaration(
    name="mssql",
    engine=f"{__name__}.engine:SqlServerEngine",
    catalog=f"{__name__}.catalog:SqlServerCatalog",
    connection_types=("mssql",),
    default_schema="dbo",
)
