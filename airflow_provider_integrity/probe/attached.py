"""A user's own DuckDB database, whose views and queries may read Parquet files."""

from .engines.duckdb import DuckDBEngine
from .relation import Relation
from .sql import Node, sql


class AttachedEngine(DuckDBEngine):
    def relation(self, source: Node, label: str) -> Relation:
        rows = super().relation(source, label)
        if self._reads_parquet(rows):
            # The bounds of floats leave NaN out, and the user's SQL is beyond our reach. With only the first setting,
            # every MAX would be NaN. The second slows other queries, so it waits until it is needed.
            with self.translating():
                self.connection.execute(
                    "SET GLOBAL parquet_can_have_nan = true; SET GLOBAL disabled_optimizers = 'statistics_propagation'"
                )
        return rows

    def _reads_parquet(self, rows: Relation) -> bool:
        with self.translating():
            self.connection.execute("SET explain_output = 'all'")  # the final plan may have lost the scan
            try:
                query = self.render(rows.select([sql("*")]))
                plans = self.connection.execute(f"EXPLAIN (FORMAT json) {query}").fetchall()
            finally:
                self.connection.execute("RESET explain_output")
        return any(scan in plan for _, plan in plans for scan in ('"READ_PARQUET"', '"PARQUET_SCAN"'))
