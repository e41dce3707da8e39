"""The Airflow plugin that serves a task's report in the UI."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from airflow.plugins_manager import AirflowPlugin

URL_PREFIX = "/integrity"
_Message = MutableMapping[str, Any]


class ReportApp:
    """Imports the routes on the first request: every task loads plugins, and only the API server serves them."""

    async def __call__(
        self, scope: _Message, receive: Callable[[], Awaitable[_Message]], send: Callable[[_Message], Awaitable[None]]
    ) -> None:
        from .routes import app

        await app(scope, receive, send)


class IntegrityPlugin(AirflowPlugin):
    name = "integrity"
    fastapi_apps = [{"app": ReportApp(), "url_prefix": URL_PREFIX, "name": "Integrity reports"}]  # noqa: RUF012
