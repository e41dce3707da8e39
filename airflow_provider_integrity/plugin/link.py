"""The button on a task that opens its report."""

from typing import Any
from urllib.parse import quote, urlencode

from airflow.providers.common.compat.sdk import conf
from airflow.sdk import BaseOperatorLink

from . import URL_PREFIX


def is_mapped(ti: Any) -> bool:
    return ti.map_index is not None and ti.map_index >= 0


def report_url(ti: Any) -> str:
    """Absolute where `[api] base_url` is set, so that it also works in a message."""
    mapped = {"map_index": ti.map_index} if is_mapped(ti) else {}
    query = urlencode({"run_id": ti.run_id, "task_id": ti.task_id, **mapped}, safe=":")
    base = (conf.get("api", "base_url", fallback="") or "").rstrip("/")
    return f"{base}{URL_PREFIX}/reports/{quote(ti.dag_id)}?{query}"


class ReportLink(BaseOperatorLink):
    name = "Integrity report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return report_url(ti_key)
