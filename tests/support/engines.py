"""The engines that the tests run on, and which of them meet.

Name a new engine here. It also needs a database in servers.py, and its types in type_samples.py.
"""

ENGINES = ("duckdb", "postgres", "mysql", "trino", "snowflake", "sqlite", "spark")
PUSHDOWN = [engine for engine in ENGINES if engine not in ("duckdb", "sqlite")]
"""Those that compute checksums themselves, outside the workspace."""

# Against DuckDB, one side is in the workspace, and against itself an engine may use a hash of its own. Only this pair
# has two unlike servers, as a migration does, with types that DuckDB lacks: numeric against DECIMAL(65,30).
MIGRATION = ("postgres", "mysql")


def against_duckdb_and_itself(engines=ENGINES):
    """Two engines that each agree with DuckDB on every canonical text agree with each other."""
    return [(other, engine) for engine in engines if engine != "duckdb" for other in ("duckdb", engine)]
