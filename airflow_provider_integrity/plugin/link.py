"""The button on a task that opens its report, and the addresses of our pages and of Airflow's."""

from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from airflow.providers.common.compat.sdk import conf
from airflow.sdk import BaseOperatorLink

from . import URL_PREFIX


def is_mapped(ti: Any) -> bool:
    return ti.map_index is not None and ti.map_index >= 0


def base_url() -> str:
    return (conf.get("api", "base_url", fallback="") or "").rstrip("/")


def report_url(ti: Any) -> str:
    """Of this try. Absolute where `[api] base_url` is set, so that it also works in a message."""
    return Links(base_url()).report(ti, try_number=ti.try_number)


class Links:
    """Addresses below `root`. By default they name no host, so they hold however the server was reached."""

    def __init__(self, root: str | None = None) -> None:
        self.root = urlsplit(base_url()).path if root is None else root
        self.home = f"{self.root}{URL_PREFIX}/"

    def report(self, ti: Any, **more: Any) -> str:
        mapped = {"map_index": ti.map_index} if is_mapped(ti) else {}
        query = urlencode({"run_id": ti.run_id, "task_id": ti.task_id, **mapped, **more}, safe=":")
        return f"{self.home}reports/{quote(ti.dag_id)}?{query}"

    def table(self, dag_id: str, task_id: str, name: str) -> str:
        return f"{self.home}tables/{quote(dag_id)}?{urlencode({'task_id': task_id, 'name': name})}"

    def dag(self, dag_id: str) -> str:
        return f"{self.root}/dags/{quote(dag_id)}"

    def task(self, ti: Any) -> str:
        return f"{self.dag(ti.dag_id)}/tasks/{quote(ti.task_id)}"

    def run(self, ti: Any) -> str:
        return f"{self.dag(ti.dag_id)}/runs/{quote(ti.run_id, safe=':')}"

    def instance(self, ti: Any) -> str:
        return f"{self.run(ti)}/tasks/{quote(ti.task_id)}" + f"/mapped/{ti.map_index}" * is_mapped(ti)


class ReportLink(BaseOperatorLink):
    name = "Integrity report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        """It names no try: Airflow keeps the link when the task is cleared."""
        return Links(base_url()).report(ti_key)
