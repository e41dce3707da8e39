"""The plugin's addresses, and who may open each."""

from collections import Counter
from collections.abc import Collection
from types import SimpleNamespace
from typing import Annotated, Any, Literal, TypeVar

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.models.dag import DagModel
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.orm import Session
from starlette.exceptions import HTTPException as AnyHTTPException

from . import history, metadata, report_page, responses
from .history import Table
from .standing import RANKS, Group, Standing, of_summary, standings

_ROWS_PER_PAGE = 200
_LARGEST = 2**31 - 1
_SENTENCES = {
    401: "Log in to Airflow to see this page.",
    403: "You may not read the task instances of this DAG. An Airflow administrator can give you the right.",
}
Row = TypeVar("Row", bound=tuple[Any, ...])
_Id = Annotated[str, Query(pattern=r"^[^\x00]*$")]


class _Reader:
    """Who may read a DAG may still not read its task instances. That is asked only of the DAGs that a page shows."""

    def __init__(self, user: GetUserDep) -> None:
        self._user = user

    def dag_ids(self) -> set[str]:
        return set(get_auth_manager().get_authorized_dag_ids(user=self._user))

    def readable(self, session: Session, rows: Collection[Row]) -> list[Row]:
        """Each row starts with its DAG's id."""
        allowed = {dag_id for dag_id in {row[0] for row in rows} if self._may_read(session, dag_id)}
        return [row for row in rows if row[0] in allowed]

    def _may_read(self, session: Session, dag_id: str) -> bool:
        details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id, session=session))
        return get_auth_manager().is_authorized_dag(
            method="GET", access_entity=DagAccessEntity.TASK_INSTANCE, details=details, user=self._user
        )


class _Filter:
    def __init__(
        self, q: str = "", show: Group | Literal[""] = "", page: Annotated[int, Query(ge=1, le=_LARGEST)] = 1
    ) -> None:
        self.words, self.group, self.page = q.strip(), show, page


Reader = Annotated[_Reader, Depends()]
Filter = Annotated[_Filter, Depends()]

# On every route. Where the address names no DAG, or `~`, the route itself keeps to what its `Reader` may read.
app = FastAPI(openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.TASK_INSTANCE))])


@app.exception_handler(AnyHTTPException)
def _refuse(request: Request, error: AnyHTTPException) -> Response:
    # Airflow answers 403 to a token that it did not sign, as after a change of its key.
    status = 401 if error.status_code == 403 and "token" in str(error.detail).lower() else error.status_code
    detail = "There is no page at this address." if error.detail == "Not Found" else str(error.detail)
    return responses.refusal(request, status, _SENTENCES.get(status, detail))


@app.exception_handler(RequestValidationError)
def _refuse_parameters(request: Request, error: RequestValidationError) -> Response:
    problems = {problem["loc"][1]: problem["msg"] for problem in reversed(error.errors())}
    return responses.refusal(request, 400, " ".join(f"{name}: {text}." for name, text in sorted(problems.items())))


@app.exception_handler(Exception)
def _apologise(request: Request, error: Exception) -> Response:
    return responses.refusal(request, 500, f"Unexpected {type(error).__name__}. The API server's log has the rest.")


@app.get("/frame/{path:path}")
def show_frame() -> Response:
    return responses.frame()


@app.get("/back/{in_hex}")
def go_back(in_hex: Annotated[str, Path(pattern="^([0-9a-f]{2})+$")]) -> Response:
    return responses.back(in_hex)


@app.get("/")
def show_overview(reader: Reader, chosen: Filter) -> Response:
    dag_ids = reader.dag_ids()
    with create_session() as session:
        tasks = reader.readable(session, metadata.find_tasks(session, dag_ids))
        return _overview(history.overview(session, set(tasks)), chosen, None, [])


@app.get("/dags/{dag_id}/runs/{run_id:path}/tasks/{task_id}")
def show_instance_tab(dag_id: str, run_id: str, task_id: str, map_index: str = "") -> Response:
    """Airflow leaves `{MAP_INDEX}` as it is where there is none."""
    is_index = map_index.isascii() and map_index.isdigit() and len(map_index) < 10
    return show_report(dag_id, run_id, task_id, int(map_index) if is_index else -1)


@app.get("/dags/{dag_id}/runs/{run_id:path}")
def show_run(dag_id: str, run_id: str) -> Response:
    with create_session() as session:
        return _run(session, dag_id, run_id, None)


@app.get("/dags/{dag_id}/tasks/{task_id}")
def show_task(dag_id: str, task_id: str, reader: Reader, chosen: Filter) -> Response:
    with create_session() as session:
        tasks = metadata.find_tasks(session, [dag_id]) & {(dag_id, task_id)}
        tables = history.overview(session, tasks)
        if len(tables) == 1:
            return show_table(dag_id, task_id, reader, tables[0].name)
        changes = [entry for entry in metadata.changes(session, [dag_id]) if entry.task_id == task_id]
        return _overview(tables, chosen, f"the task {task_id}", changes)


@app.get("/dags/{dag_id}")
def show_dag(dag_id: str, chosen: Filter) -> Response:
    with create_session() as session:
        tables = history.overview(session, metadata.find_tasks(session, [dag_id]))
        return _overview(tables, chosen, f"the DAG {dag_id}", metadata.changes(session, [dag_id]))


@app.get("/tables/{dag_id}")
def show_table(dag_id: str, task_id: _Id, reader: Reader, name: _Id = "") -> Response:
    dag_ids = reader.dag_ids()
    with create_session() as session:
        wanted = dag_id, task_id, name
        is_ours = (dag_id, task_id) in metadata.find_tasks(session, [dag_id])
        if not is_ours or (table := history.read_in_full(session, [wanted]).get(wanted)) is None:
            raise HTTPException(
                404, f"No task has checked such a table in the last {history.MOST_RUNS} runs of this DAG."
            )
        changes = history.changes_of(table, reader.readable(session, metadata.changes(session, dag_ids)))
    return responses.page("table.html", table=table, changes=changes)


@app.get("/reports/{dag_id}")
def show_report(
    dag_id: str,
    run_id: _Id,
    task_id: _Id,
    map_index: Annotated[int, Query(ge=-1, le=_LARGEST)] = -1,
    try_number: Annotated[int | None, Query(ge=1, le=_LARGEST)] = None,
    download: Literal["json", "sql", "csv"] | None = None,
) -> Response:
    with create_session() as session:
        if ti := metadata.instance(session, dag_id, task_id, run_id, map_index):
            return report_page.show(session, ti, try_number, download)
        if map_index < 0 and not download:  # a mapped task as a whole
            return _run(session, dag_id, run_id, task_id)
    raise HTTPException(404, "There is no such task instance. Its run may have been deleted.")


def _overview(tables: list[Table], chosen: _Filter, scope: str | None, changes: list[metadata.ChangeEntry]) -> Response:
    found = [table for table in tables if table.mentions(chosen.words)]
    listed = [table for table in found if chosen.group in ("", table.now.standing.group)]
    start = (chosen.page - 1) * _ROWS_PER_PAGE
    return responses.page(
        "overview.html",
        scope=scope,
        chosen=chosen,
        any_table=bool(tables),
        counts=Counter(table.now.standing.group for table in found),
        rows=listed[start : start + _ROWS_PER_PAGE],
        start=start,
        total=len(listed),
        strip_length=history.RECENT_RUNS,
        changes=changes[: history.MOST_RUNS],
    )


def _run(session: Session, dag_id: str, run_id: str, task_id: str | None) -> Response:
    if (whole_run := metadata.of_run(session, dag_id, run_id)) is None:
        raise HTTPException(404, "There is no such run. It may have been deleted.")
    instances = [ti for ti in whole_run if task_id in (None, ti.task_id) and ti.state != "removed"]
    if task_id and not instances:
        raise HTTPException(404, "This run has no such task.")
    rows: dict[str, list[tuple[metadata.Instance, str, Standing]]] = {"gate": [], "summary": [], "change": []}
    for ti in sorted(instances, key=lambda ti: (ti.task_id, ti.map_index)):
        for standing in [of_summary(ti, whole_run)] if ti.role == "summary" else standings(ti):
            rows[ti.role or "gate"].append((ti, history.joined(history.label_of(ti), standing.table.name), standing))
    rows["gate"].sort(key=lambda row: RANKS[row[2].group])
    counts = Counter(standing.group for _, _, standing in rows["gate"])
    return responses.page("run.html", run=SimpleNamespace(dag_id=dag_id, run_id=run_id), rows=rows, counts=counts)
