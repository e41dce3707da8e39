"""Past runs, written straight into an Airflow's SQLite database, as a scheduler and its tasks would leave them."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import uuid4


def outcome(verdict, subject="orders", *, differences=0, seconds=1.0, summary="", **table):
    """As the task of one table leaves it."""
    summary = summary or (f"{differences} keys differ." if differences else "The sides agree.")
    table = {"verdict": verdict, "summary": summary, "differences": differences, "seconds": seconds, **table}
    headline = f"{verdict.upper()}: {summary}"
    return {"verdict": verdict, "headline": headline, "subject": subject, "role": "gate", "tables": [table]}


def instance(value=None, state="success", task_id="gate", *, cleared=False, **columns):
    return {"value": value, "state": state, "task_id": task_id, "cleared": cleared, "columns": columns}


def seed(home, dag_id, runs, *, every=timedelta(days=1), key="integrity_outcome", **dag):
    """`runs` are lists of instances, oldest first. Their ids are r0, r1 and so on."""
    with closing(sqlite3.connect(home / "airflow.db", timeout=60)) as database, database:
        insert = _Inserter(database)
        if not database.execute("SELECT 1 FROM dag_bundle WHERE name = 'seeded'").fetchall():
            insert("dag_bundle", name="seeded", active=True)  # which no DAG processor reads, and finds empty
        insert("dag", dag_id=dag_id, bundle_name="seeded", **{"is_paused": False, "is_stale": False, **dag})
        for number, instances in enumerate(runs):
            moment = datetime.now(UTC) - timedelta(minutes=40) - every * (len(runs) - 1 - number)
            at, run = f"{moment:%Y-%m-%d %H:%M:%S.%f}", {"dag_id": dag_id, "run_id": f"r{number}"}
            times = dict.fromkeys(("run_after", "created_at", "updated_at"), at)
            ended = max([at, *(each["columns"].get("start_date", at) for each in instances)])
            run_key = insert("dag_run", **run, **times, end_date=ended, state="success", run_type="scheduled")
            for each in instances:
                columns = {"map_index": -1, "try_number": 1, "operator": "ReconcileOperator", **each["columns"]}
                ti = {**run, "task_id": each["task_id"], "start_date": at, **columns}
                insert("task_instance", id=uuid4().hex, state=each["state"], **ti)
                if each["cleared"]:
                    insert("task_instance_history", task_instance_id=uuid4().hex, state="success", **ti)
                if each["value"] is not None:
                    place = {**run, "task_id": each["task_id"], "map_index": columns["map_index"]}
                    insert("xcom", **place, dag_run_id=run_key, key=key, value=json.dumps(each["value"]), timestamp=at)


class _Inserter:
    """Columns differ between releases. It fills those that must have a value, and leaves out those not there."""

    def __init__(self, database):
        self._database, self._required, self._names = database, {}, {}

    def __call__(self, table, **values):
        if table not in self._required:
            columns = self._database.execute(f"PRAGMA table_info({table})").fetchall()
            self._names[table] = {column[1] for column in columns}
            needed = (name for _, name, _, not_null, default, key in columns if not_null and not (default or key))
            self._required[table] = dict.fromkeys(needed, 0)
        row = self._required[table] | {name: value for name, value in values.items() if name in self._names[table]}
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._database.execute(statement, list(row.values())).lastrowid
