"""Sign off a migration: one mapped gate for each table, and one verdict and one page for them all."""

from airflow.sdk import DAG, Param, task
from example_params import refuse_unknown
from example_paths import DATA

from airflow_provider_integrity.operators import IntegritySummaryOperator, ReconcileOperator

OLD, NEW = DATA / "old.duckdb", DATA / "new.duckdb"

with DAG(
    "integrity_many_tables",
    schedule=None,
    max_active_runs=1,
    params={
        "tables": Param(8, type="integer", minimum=2, maximum=1000),
        "damage": Param(False, type="boolean", description="Lose one table, and a row of another."),
    },
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task(pre_execute=refuse_unknown)
    def migrate(params=None):
        """Stands in for your own migration. Returns each table's arguments."""
        import duckdb

        names = [f"table_{number:03}" for number in range(params["tables"])]
        DATA.mkdir(parents=True, exist_ok=True)
        for file in (OLD, NEW):
            file.unlink(missing_ok=True)
            with duckdb.connect(file) as database:
                for name in names:
                    database.execute(f"CREATE TABLE {name} AS SELECT range AS id, range * 3 AS points FROM range(1000)")
                if params["damage"] and file == NEW:
                    database.execute("DROP TABLE table_000; DELETE FROM table_001 WHERE id = 7")
        return [{"source_table": name, "target_table": name} for name in names]

    @task
    def cut_over():
        print("Every table matches.")

    @task
    def hold():
        print("Some table differs, or was not checked.")

    reconcile = ReconcileOperator.partial(
        task_id="reconcile", source=OLD, target=NEW, key="id", map_index_template="{{ task.target_table }}"
    ).expand_kwargs(migrate())
    sign_off = IntegritySummaryOperator(
        task_id="sign_off", follow_task_ids_if_match="cut_over", follow_task_ids_if_divergent="hold"
    )

    reconcile >> sign_off >> [cut_over(), hold()]
