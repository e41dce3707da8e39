"""A check's own DuckDB, and the SQL that only it runs."""
