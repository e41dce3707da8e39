"""Specs, conventions, results and errors. Nothing here imports DuckDB, sqlglot or Airflow."""
