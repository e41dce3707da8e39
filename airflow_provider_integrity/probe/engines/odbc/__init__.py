"""Any database behind an ODBC driver. Its rows are streamed."""

from ..declaration import Declaration

DECLARATION = Declaration(
    name="odbc",
    engine=f"{__name__}.engine:OdbcEngine",
    connection_types=("odbc",),
)
