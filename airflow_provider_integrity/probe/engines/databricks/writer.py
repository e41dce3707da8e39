"""A sync's script for Databricks, whose SQL for it is Spark's."""

from ..spark.writer import SparkWriter


class DatabricksWriter(SparkWriter):
    dialect = "databricks"
