"""The page behind a task's report link."""

from types import SimpleNamespace

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models.xcom import XComModel
from airflow.sdk.execution_time.xcom import XCom
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import HTMLResponse
from sqlalchemy import select

from .. import report
from ..model.errors import IntegrityError, RefusedError
from .archive import OUTCOME_KEY, RunArchive

_HEADERS = {
    # The page shows users' data, so it gets an origin of its own and no way to reach Airflow's API.
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "Cache-Control": "private, no-store",
    "X-Content-Type-Options": "nosniff",
}

app = FastAPI(openapi_url=None)


@app.get("/reports/{dag_id}", dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.TASK_INSTANCE))])
def show_report(dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> HTMLResponse:
    """Draw the page from the stored JSON: no file's own bytes are ever sent."""
    path = _report_path(dag_id, run_id, task_id, map_index)
    if path is None:
        raise HTTPException(404, "This task has written no report.")
    try:
        results = RunArchive(dag_id, run_id).read(path)
    except RefusedError as error:
        raise HTTPException(403, error.message) from None
    except IntegrityError as error:
        raise HTTPException(404, f"{error.message} The API server and the workers must share report_dir.") from None
    return HTMLResponse(report.render_html(results), headers=_HEADERS)


def _report_path(dag_id: str, run_id: str, task_id: str, map_index: int) -> str | None:
    query = select(XComModel).filter_by(
        dag_id=dag_id, run_id=run_id, task_id=task_id, map_index=map_index, key=OUTCOME_KEY
    )
    with create_session() as session:
        row = session.scalars(query).first()
        if row is None:
            return None
        stored = XComModel.deserialize_value(row)
    outcome = XCom.deserialize_value(SimpleNamespace(value=stored))
    path = outcome.get("report_path") if isinstance(outcome, dict) else None
    return path if isinstance(path, str) else None
