"""Oracle, through python-oracledb. Its rows are streamed."""

from ..declaration import Declaration

DECLARATION = Declaration(
    name="oracle",
    engine=f"{__name__}.engine:OracleEngine",
    catalog=f"{__name__}.catalog:OracleCatalog",
    connection_types=("oracle",),
    upper_case_names=True,
)
