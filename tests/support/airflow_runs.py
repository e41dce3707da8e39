"""Real DAG runs in this process, and what they left in Airflow's database."""

import signal
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.models.asset import AssetEvent
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.models.xcom import XComModel
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from airflow.utils.session import create_session
from sqlalchemy import select

try:
    from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
except ImportError:  # Airflow 3.1
    from airflow.models.dagbag import DagBag, sync_bag_to_db

BRANCHES = {"follow_task_ids_if_match": "publish", "follow_task_ids_if_divergent": "quarantine"}
RETRIES = {"retries": 1, "retry_delay": timedelta(0)}


def new_dag(**options):
    return DAG(f"test_{uuid4().hex[:8]}", **options)


def gated(operator, *, dag=None, **arguments):
    """A DAG in which the task `gate` leads to `publish` and, if it branches, to `quarantine`."""
    with dag or new_dag() as dag:
        names = ["publish", "quarantine"] if "follow_task_ids_if_match" in arguments else ["publish"]
        operator(task_id="gate", **arguments) >> [EmptyOperator(task_id=name) for name in names]
    return dag


def alone(operator, *, dag=None, **arguments):
    with dag or new_dag() as dag:
        operator(task_id="gate", **arguments)
    return dag


@dataclass
class Run:
    dag_id: str
    run_id: str
    states: dict
    """By task id, with `[index]` after that of a mapped task."""
    tries: dict
    log: str

    def xcom(self, task_id="gate", key="return_value", map_index=-1):
        rows = self._rows(XComModel, task_id=task_id, key=key, map_index=map_index)
        return XComModel.deserialize_value(rows[0]) if rows else None

    def outcome(self, task_id="gate", map_index=-1):
        return self.xcom(task_id, "integrity_outcome", map_index)

    def rendered(self, task_id="gate"):
        return self._rows(RenderedTaskInstanceFields, task_id=task_id)[0].rendered_fields

    def asset_events(self):
        with create_session() as session:
            events = select(AssetEvent).filter_by(source_dag_id=self.dag_id, source_run_id=self.run_id)
            return [event.extra for event in session.scalars(events)]

    def _rows(self, model, **where):
        with create_session() as session:
            return session.scalars(select(model).filter_by(dag_id=self.dag_id, run_id=self.run_id, **where)).all()


def run_dag(dag, capfd, **options):
    _register(dag)
    capfd.readouterr()
    # The task runner takes SIGTERM for itself, and does not give it back.
    handler = signal.getsignal(signal.SIGTERM)
    try:
        run = dag.test(**options)
    finally:
        signal.signal(signal.SIGTERM, handler)
    log = "".join(capfd.readouterr())
    print(log)
    instances = {
        ti.task_id if ti.map_index < 0 else f"{ti.task_id}[{ti.map_index}]": ti for ti in run.get_task_instances()
    }
    states = {name: str(ti.state) for name, ti in instances.items()}
    return Run(dag.dag_id, run.run_id, states, {name: ti.try_number for name, ti in instances.items()}, log)


def _register(dag):
    """What the DAG processor would do, so that a test can build its DAG in place."""
    DagBundlesManager().sync_bundles_to_db()
    bag = DagBag(collect_dags=False)
    dag.relative_fileloc = f"{dag.dag_id}.py"
    bag.bag_dag(dag)
    sync_bag_to_db(bag, "dags-folder", None)
    assert not bag.import_errors
