"""Amazon Redshift, through redshift_connector or a driver of PostgreSQL's. Its rows are streamed."""

from ..declaration import Declaration

DECLARATION = Declaration(
    name="redshift",
    engine=f"{__name__}.engine:RedshiftEngine",
    catalog=f"{__name__}.catalog:RedshiftCatalog",
    connection_types=("redshift",),
    default_schema="public",
)
