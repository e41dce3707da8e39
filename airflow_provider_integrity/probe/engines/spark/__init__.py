"""Spark, through Spark Connect."""

from ..declaration import Declaration

DECLARATION = Declaration(
    name="spark",
    engine=f"{__name__}.engine:SparkEngine",
    catalog=f"{__name__}.catalog:SparkCatalog",
    functions=f"{__name__}.functions:SparkFunctions",
    sync_writer=f"{__name__}.writer:SparkWriter",
    schemes=("sc",),
    connection_types=("spark_connect",),
    hook="airflow.providers.apache.spark.hooks.spark_connect:SparkConnectHook",
    extra="spark",
)
