"""Take back the verdict of a cleared gate that is marked successful by hand.

Airflow keeps a cleared task's XComs until it runs again. A worker cannot see that it was cleared, so to a summary, or
to any task that reads the verdict, the old match beside the new state would look like a match.
"""

from typing import Any

from airflow.listeners import hookimpl


@hookimpl
def on_task_instance_success(task_instance: Any) -> None:
    _withdraw(task_instance, "task_id", "map_index")


@hookimpl
def on_dag_run_success(dag_run: Any) -> None:
    """On Airflow 3.1, marking a run marks its tasks, with no call for each."""
    _withdraw(dag_run)


def _withdraw(row: Any, *names: str) -> None:
    """In the transaction that set the state. On a worker, `row` is from no database, and its task has really run."""
    from sqlalchemy import inspect

    if (stored := inspect(row, raiseerr=False)) is not None and stored.session is not None:
        from .metadata import withdraw_verdicts

        withdraw_verdicts(stored.session, **{name: getattr(row, name) for name in ("dag_id", "run_id", *names)})
