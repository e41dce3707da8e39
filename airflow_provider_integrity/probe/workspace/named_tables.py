"""A database with no SQL of its own, such as an Iceberg catalog. Its tables are read in the workspace."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...model.errors import InputError
from ...model.read_options import ReadOptions
from ..engines.duckdb import DECLARATION
from ..engines.duckdb.engine import DuckDBEngine
from ..relation import Relation

if TYPE_CHECKING:
    from ..session import Session


class NamedTables(DuckDBEngine):
    declaration = DECLARATION._replace(catalog=None)  # DuckDB's knows nothing of these tables
    keys_query = ""

    def __init__(
        self,
        session: "Session",
        label: str,
        names: Callable[[], list[tuple[str, ...]]],
        open_table: Callable[[str, ReadOptions], Relation],
    ) -> None:
        super().__init__(session, session.workspace.connection.cursor(), label)
        self._names, self._open_table = names, open_table
        self.read = ReadOptions()
        """For the tables that are opened next."""

    @property
    def writer(self) -> None:
        return None

    def tables(self) -> list[tuple[str, ...]]:
        return self._names()

    def table(self, text: str) -> Relation:
        return self._open_table(text, self.read)

    def query(self, text: str) -> Relation:
        raise InputError(f"{self.label} runs no SQL. Name a table and filter it with where, or use Trino or Spark.")
