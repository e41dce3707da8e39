"""Find the days that a load got wrong, reload just those, and check again."""

from airflow.sdk import DAG, Param, task
from example_params import refuse_unknown
from example_paths import DATA

from airflow_provider_integrity.operators import ReconcileOperator

SHOP, COPY = DATA / "shop.parquet", DATA / "copy.duckdb"
ORDERS = {
    "source": SHOP,
    "target": COPY,
    "target_table": "orders",
    "spec": {"key": "order_id", "partition_by": "order_date"},
}

with DAG(
    "integrity_reload_days",
    schedule=None,
    max_active_runs=1,
    params={"damage": Param(True, type="boolean", description="Lose one day, and put an order on the wrong day.")},
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task(pre_execute=refuse_unknown)
    def load(params=None):
        """Stands in for your own load."""
        import duckdb

        DATA.mkdir(parents=True, exist_ok=True)
        with duckdb.connect(COPY) as copy:
            copy.execute(
                "CREATE OR REPLACE TABLE orders AS SELECT range AS order_id, range % 97 AS amount,"
                " DATE '2026-03-01' + CAST(range // 100 AS INTEGER) AS order_date FROM range(3000)"
            )
            copy.table("orders").write_parquet(str(SHOP))
            if params["damage"]:
                copy.execute("DELETE FROM orders WHERE order_date = '2026-03-08'")
                copy.execute("UPDATE orders SET order_date = order_date + 1 WHERE order_id = 1950")

    @task(max_active_tis_per_dagrun=1)  # a DuckDB file takes one writer at a time
    def reload(day):
        import duckdb

        values = {"day": None if day == "NULL" else day}
        of_the_day = "order_date IS NOT DISTINCT FROM CAST($day AS DATE)"
        with duckdb.connect(COPY) as copy:
            copy.read_parquet(str(SHOP)).create_view("shop")
            copy.begin()
            copy.execute(f"DELETE FROM orders WHERE {of_the_day}", values)
            copy.execute(f"INSERT INTO orders FROM shop WHERE {of_the_day}", values)
            copy.commit()

    check = ReconcileOperator(task_id="check", fail_on_divergence=False, **ORDERS)
    # After a match there is no day to reload, and Airflow skips both of these.
    reloads = reload.expand(day=check.output["divergent_partitions"])
    check_again = ReconcileOperator(task_id="check_again", **ORDERS)

    load() >> check
    reloads >> check_again
