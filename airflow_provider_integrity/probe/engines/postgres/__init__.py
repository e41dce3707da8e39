"""PostgreSQL 13 and later, through psycopg 3 or psycopg2."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="postgres",
    engine=f"{__name__}.engine:PostgresEngine",
    catalog=f"{__name__}.catalog:PostgresCatalog",
    writer=f"{__name__}.writer:PostgresWriter",
    functions=f"{__name__}.functions:PostgresFunctions",
    schemes=("postgresql", "postgres"),
    connection_types=("postgres", "postgresql"),
    extra="postgres",
    default_schema="public",
)
__getattr__ = lazy_exports(__name__, PostgresEngine="engine")
