"""The Airflow plugin that serves the overview, each table's history and each task's report in the UI."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

URL_PREFIX = "/integrity"
_Message = MutableMapping[str, Any]
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="{}" stroke-width="2"'
    ' stroke-linecap="round" stroke-linejoin="round"><path d="M12 2l8 3v7c0 5-4 8-8 10-4-2-8-5-8-10V5z'
    'M8.5 10h7M8.5 14h7"/></svg>'
)
_VIEWS = {
    "nav": "",
    "dag": "dags/{DAG_ID}",
    "dag_run": "dags/{DAG_ID}/runs/{RUN_ID}",
    "task": "dags/{DAG_ID}/tasks/{TASK_ID}",
    "task_instance": "dags/{DAG_ID}/runs/{RUN_ID}/tasks/{TASK_ID}?map_index={MAP_INDEX}",
}


class ReportApp:
    """Imports the routes on the first request: every task loads plugins, and only the API server serves them."""

    async def __call__(
        self, scope: _Message, receive: Callable[[], Awaitable[_Message]], send: Callable[[_Message], Awaitable[None]]
    ) -> None:
        from .routes import app

        await app(scope, receive, send)


def _view(destination: str, path: str) -> dict[str, Any]:
    return {
        "name": "Integrity",
        "destination": destination,
        # Relative, so that it follows a path prefix in `[api] base_url`.
        "href": f"{URL_PREFIX.lstrip('/')}/frame/{path}",
        "url_route": "integrity" if destination == "nav" else f"integrity-{destination.replace('_', '-')}",
        "icon": "data:image/svg+xml," + quote(_ICON.format("#7385a3")),
        "icon_dark_mode": "data:image/svg+xml," + quote(_ICON.format("#d5dbe6")),
        "nav_top_level": True,
    }


class IntegrityPlugin(AirflowPlugin):
    name = "integrity"
    fastapi_apps = [{"app": ReportApp(), "url_prefix": URL_PREFIX, "name": "Integrity reports"}]  # noqa: RUF012
    external_views = [_view(destination, path) for destination, path in _VIEWS.items()]  # noqa: RUF012
