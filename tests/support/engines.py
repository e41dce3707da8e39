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


SPARK_SAMPLE = (
    "test_an_engine_computes_the_canonical_texts[spark]",
    "test_each_value_differs_from_its_neighbour[duckdb-spark]",
    "test_an_expression_warns_or_has_duckdbs_value[spark-",
    "test_every_engine_gives_the_same_report[spark-dbt_key_case]",
    "test_case[struct_of_nulls_vs_null-target]",
    "test_case[float_equals_its_shortest_decimal-source]",
    "test_lineitem_matches_between_parquet_delta_and_spark_and_one_cent_is_named[0.001]",
    "test_two_sides_on_one_connection_have_a_session_each",
    "test_each_type_has_its_exact_text_and_null_has_none[databricks]",
    "test_a_float_prints_as_its_shortest_decimal[150-float64]",
    "test_a_text_in_our_sql_stays_that_text",
    "test_an_overflow_fails_and_its_cell_is_in_no_message_or_log[spark]",
    "test_a_job_has_its_runs_tag_",
    "test_a_session_is_pinned_tagged_and_closed_",
    "test_the_tasks_of_these_tests_run_on_a_separate_worker",
)
"""How the names start of the tests on Spark that run by default. Each query costs it much, so all others are slow."""
