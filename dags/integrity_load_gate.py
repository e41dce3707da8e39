"""Load a warehouse, check the orders and the Type 2 history, then publish or quarantine.

Trigger it with `damage` set to see the gates stop a bad load.
"""

from airflow.sdk import DAG, Asset, Param, task
from example_params import refuse_unknown
from example_paths import DATA, WAREHOUSE

from airflow_provider_integrity.operators import IntegritySummaryOperator, ReconcileOperator, Scd2AuditOperator

with DAG(
    "integrity_load_gate",
    schedule=None,
    max_active_runs=1,
    params={"damage": Param("none", enum=["none", "orders", "history", "both"], description="What the load breaks.")},
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task(pre_execute=refuse_unknown)
    def load(params=None):
        """Stands in for your own load."""
        import duckdb

        from airflow_provider_integrity import lab

        orders = lab.simulate(DATA / "orders", 20_000, rate=0.0005 if params["damage"] in ("orders", "both") else 0)
        lab.seed(WAREHOUSE, members=100)
        if params["damage"] in ("history", "both"):
            lab.corrupt(WAREHOUSE, copies=1, only=["never_closed", "twin", "flag_off"])
        with duckdb.connect(WAREHOUSE) as warehouse:
            warehouse.execute("CREATE OR REPLACE TABLE orders AS FROM read_parquet(?)", [str(orders.target)])

    @task
    def publish():
        print("The load is right: swap the views, refresh the dashboards.")

    @task
    def quarantine():
        print("The load is wrong: keep yesterday's tables, and tell its owner.")

    reconcile_orders = ReconcileOperator(
        task_id="reconcile_orders",
        source=DATA / "orders" / "source.parquet",
        target=WAREHOUSE,
        target_table="orders",
        spec="specs/orders.yml",
        fail_on_divergence=False,
    )
    audit_history = Scd2AuditOperator(
        task_id="audit_history",
        database=WAREHOUSE,
        conventions="conventions/warehouse.yml",
        fail_on_divergence=False,
    )
    # One gate can branch by itself. Two would skip each other's branches, so a third task decides.
    decide = IntegritySummaryOperator(
        task_id="decide",
        trigger_rule="all_success",
        follow_task_ids_if_match="publish",
        follow_task_ids_if_divergent="quarantine",
        outlets=[Asset("verified_warehouse")],
        outlets_on_match_only=True,
    )

    load() >> [reconcile_orders, audit_history] >> decide >> [publish(), quarantine()]
