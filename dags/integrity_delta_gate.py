"""Load one day into a Delta table. Check that day against its batch, and the other days against the version before.

Its tasks need the extra `delta`. Trigger it with `damage` set to see a gate stop a bad load.
"""

from airflow.sdk import DAG, Param, task
from example_params import refuse_unknown
from example_paths import DATA

from airflow_provider_integrity.operators import ReconcileOperator

# On an object store: "s3://aws_default@lake/orders"
TABLE = DATA / "delta" / "orders"
BATCH = DATA / "delta" / "batch.parquet"
THAT_DAY = "order_date = '{{ params.day }}'"

with DAG(
    "integrity_delta_gate",
    schedule=None,
    max_active_runs=1,
    params={
        "day": Param("2026-03-08", type="string", format="date"),
        "damage": Param("none", enum=["none", "loses_a_row", "overwrites_all"], description="What the load breaks."),
    },
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task(pre_execute=refuse_unknown)
    def load(params=None):
        """Stands in for your own load. It returns the table's version before it."""
        from datetime import date, timedelta

        import pyarrow as pa
        import pyarrow.parquet as pq
        from deltalake import DeltaTable, write_deltalake

        def orders(day):
            ids = range(day.toordinal() * 1000, (day.toordinal() + 1) * 1000)
            return pa.table({"order_id": ids, "order_date": [day] * 1000, "cents": [n % 5000 for n in ids]})

        day = date.fromisoformat(params["day"])
        write_deltalake(TABLE, orders(day - timedelta(days=1)), partition_by="order_date", mode="overwrite")
        before = DeltaTable(TABLE).version()
        pq.write_table(batch := orders(day), BATCH)
        rows = batch.slice(1) if params["damage"] == "loses_a_row" else batch
        write_deltalake(TABLE, rows, mode="overwrite" if params["damage"] == "overwrites_all" else "append")
        return before

    @task
    def publish():
        print("The day is whole, and no other day was touched.")

    day_arrived = ReconcileOperator(
        task_id="day_arrived",
        source=BATCH,
        target=TABLE,
        spec={"key": "order_id", "where": THAT_DAY, "min_rows": 1},  # only that day's files are read
    )
    rest_untouched = ReconcileOperator(
        task_id="rest_untouched",
        source=TABLE,
        target=TABLE,
        spec={"key": "order_id", "where": f"NOT {THAT_DAY}", "source_read": {"version": "{{ ti.xcom_pull('load') }}"}},
    )

    load() >> [day_arrived, rest_untouched] >> publish()
