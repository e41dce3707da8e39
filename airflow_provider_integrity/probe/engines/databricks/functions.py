"""Shared filters and aggregates on Databricks."""

from ..spark.functions import SparkFunctions


class DatabricksFunctions(SparkFunctions):
    # Spark gives up decimal places to keep within 38 digits, and a warehouse cannot be told to fail instead.
    max_product_scale = max_sum_scale = 6
    max_common_digits = 38
