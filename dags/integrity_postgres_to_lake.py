"""Check a lake export against the PostgreSQL table that it came from. The table's rows stay on the server.

It needs a PostgreSQL connection, `integrity_postgres`, in which it replaces the table `integrity_example_orders`.
"""

from airflow.sdk import DAG, Param, task
from example_params import refuse_unknown
from example_paths import DATA

from airflow_provider_integrity.operators import ReconcileOperator

# On an object store: "s3://aws_default@lake/orders/*.parquet"
LAKE = DATA / "lake"

with DAG(
    "integrity_postgres_to_lake",
    schedule=None,
    max_active_runs=1,
    params={"rows_lost": Param(0, type="integer", minimum=0, maximum=19_999, description="Orders to drop.")},
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task(pre_execute=refuse_unknown)
    def export(params=None):
        """Stands in for your own application and export."""
        import pyarrow as pa
        import pyarrow.parquet as pq
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        postgres = PostgresHook("integrity_postgres")
        postgres.run(
            [
                "DROP TABLE IF EXISTS integrity_example_orders",
                "CREATE TABLE integrity_example_orders AS SELECT n AS order_id, n % 900 AS customer_id,"
                " CAST(n % 5000 / 7.0 AS NUMERIC(12, 2)) AS amount FROM generate_series(1, 20000) AS n",
            ]
        )
        rows = postgres.get_records("SELECT order_id, customer_id, amount FROM integrity_example_orders ORDER BY 1")
        columns = zip(*rows[params["rows_lost"] :], strict=True)
        LAKE.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(list(columns), ["order_id", "customer_id", "amount"]), LAKE / "orders.parquet")

    @task
    def register_partition():
        print("The export is whole.")

    @task
    def quarantine():
        print("The export is not: backfill the keys in lake_differences.csv.")

    reconcile_export = ReconcileOperator(
        task_id="reconcile_export",
        source_conn_id="integrity_postgres",
        source_table="integrity_example_orders",
        target=LAKE / "*.parquet",
        spec="specs/orders.yml",
        differences_out=DATA / "lake_differences.csv",
        follow_task_ids_if_match="register_partition",
        follow_task_ids_if_divergent="quarantine",
    )

    export() >> reconcile_export >> [register_partition(), quarantine()]
