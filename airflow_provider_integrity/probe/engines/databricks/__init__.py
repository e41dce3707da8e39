"""Databricks SQL, through its Python connector. Its SQL has been run only on Spark: see docs/engines/spark.md."""

from ..declaration import Declaration
from ..spark import DECLARATION as SPARK

DECLARATION = Declaration(
    name="databricks",
    engine=f"{__name__}.engine:DatabricksEngine",
    catalog=SPARK.catalog,
    functions=f"{__name__}.functions:DatabricksFunctions",
    sync_writer=f"{__name__}.writer:DatabricksWriter",
    schemes=("databricks",),
    connection_types=("databricks",),
    hook="airflow.providers.databricks.hooks.databricks_sql:DatabricksSqlHook",
    extra="databricks",
)
