"""BigQuery, through Google's client. It has been run only on an evaluator of its SQL: see docs/engines/bigquery.md."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="bigquery",
    engine=f"{__name__}.engine:BigQueryEngine",
    catalog=f"{__name__}.catalog:BigQueryCatalog",
    functions=f"{__name__}.functions:BigQueryFunctions",
    schemes=("bigquery",),
    connection_types=("gcpbigquery", "google_cloud_platform"),
    hook="airflow.providers.google.cloud.hooks.bigquery:BigQueryHook",
    extra="bigquery",
    host_is_catalog=True,
)
__getattr__ = lazy_exports(__name__, BigQueryEngine="engine")
