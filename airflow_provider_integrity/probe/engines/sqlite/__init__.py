"""SQLite files, whose rows are streamed as the generic engine's are."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="sqlite",
    engine=f"{__name__}.engine:SqliteEngine",
    catalog=f"{__name__}.catalog:SqliteCatalog",
    sync_writer=f"{__name__}.writer:SqliteWriter",
    schemes=("sqlite",),
    connection_types=("sqlite",),
    suffixes=(".sqlite", ".sqlite3", ".db"),
    magic=b"SQLite format 3",
)
__getattr__ = lazy_exports(__name__, SqliteEngine="engine")
