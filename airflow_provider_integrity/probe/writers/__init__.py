"""What differs between engines when rows are changed: statements, catalogs, transactions and locks."""

from ...model.errors import InputError, nearest
from .base import Writer
from .duckdb import DuckDBWriter
from .mysql import MySQLWriter
from .postgres import PostgresWriter
from .snowflake import SnowflakeWriter
from .trino import TrinoWriter

__all__ = ["WRITERS", "Writer", "writer_for"]

WRITERS: dict[str, type[Writer]] = {
    writer.dialect: writer for writer in (DuckDBWriter, PostgresWriter, MySQLWriter, SnowflakeWriter, TrinoWriter)
}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql"}


def writer_for(dialect: str | None, audited: str) -> Writer:
    """The writer of a dialect, for tables that were read in the `audited` one. By default it is that one's own."""
    if dialect is None:
        return WRITERS.get(audited, DuckDBWriter)(audited)
    wanted = dialect.strip().lower()
    wanted = _OTHER_NAMES.get(wanted, wanted)
    if wanted not in WRITERS:
        raise InputError(f"Repair SQL cannot be printed in the dialect {dialect!r}. {nearest(dialect, WRITERS)}")
    return WRITERS[wanted](audited)
