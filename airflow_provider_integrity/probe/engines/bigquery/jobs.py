"""BigQuery has no sessions. Each statement is a job, which carries its own settings, labels and limit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from ....model.errors import InputError
from ....model.settings import Settings
from ..dbapi import APPLICATION, Fault
from ..urls import Url

REQUEST_SECONDS = 60
_URL_OPTIONS = ("location", "billing_project")
_LONGEST_LABEL = 63
_PASSING_REASONS = {
    "backendError", "internalError", "badGateway", "rateLimitExceeded", "quotaExceeded", "jobBackendError",
    "jobInternalError", "jobRateLimitExceeded", "stopped", "timeout", "tableUnavailable",
}  # fmt: skip
_STATEMENT_REASONS = {"accessDenied", "notFound", "billingNotEnabled", "bytesBilledLimitExceeded", "responseTooLarge"}


@dataclass
class Project:
    """What stands for a connection: a client, and what its jobs have in common."""

    client: Any
    name: str
    """Where tables are looked for. The client's own project runs the jobs, and pays for them."""
    dataset: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    priority: str = "INTERACTIVE"
    most_bytes_per_job: int | None = None

    @classmethod
    def from_url(cls, url: Url) -> "Project":
        from google.cloud.bigquery import Client

        client = Client(project=url.options.get("billing_project", url.host), location=url.options.get("location"))
        return cls(client, url.host, next(iter(url.path), None))

    @classmethod
    def from_hook(cls, hook: Any) -> "Project":
        # Of `api_resource_configs`, only the limit is taken: the rest could ask for legacy SQL, or write a table.
        limit = hook.api_resource_configs.get("query", {}).get("maximumBytesBilled")
        if not hook.project_id:
            raise InputError(f"conn:{hook.gcp_conn_id} names no Google Cloud project. Set its Project Id.")
        client = hook.get_client(project_id=hook.project_id, location=hook.location)
        return cls(client, hook.project_id, None, hook.labels, hook.priority, int(limit) if limit else None)

    def close(self) -> None:
        self.client.close()

    @property
    def patience(self) -> dict[str, Any]:
        """For each call of the client, which would otherwise try a dead address for ten minutes."""
        from google.cloud.bigquery import DEFAULT_RETRY

        return {"retry": DEFAULT_RETRY.with_timeout(REQUEST_SECONDS), "timeout": REQUEST_SECONDS}

    def start(
        self,
        statement: str,
        settings: Settings,
        lists: Mapping[str, Sequence[int]],
        *,
        most_bytes: int | None = None,
        dry_run: bool = False,
    ) -> Any:
        """A job, which is never started a second time: each try would be billed."""
        from google.cloud import bigquery

        tags = {"application": APPLICATION, "run": settings.run_id, **settings.tags}
        config = bigquery.QueryJobConfig(
            use_legacy_sql=False,
            dry_run=dry_run,
            priority=self.priority,
            labels={**self.labels, **{_label_key(key): _label(value) for key, value in tags.items()}},
            connection_properties=[bigquery.ConnectionProperty("time_zone", "UTC")],
            query_parameters=[
                bigquery.ArrayQueryParameter(name, "INT64", list(values))
                for name, values in lists.items()
                if f"@{name})" in statement
            ],
        )
        if self.dataset:
            config.default_dataset = bigquery.DatasetReference(self.name, self.dataset)
        if settings.timeout:  # so that a job does not outlive a worker that was killed
            config.job_timeout_ms = ceil(settings.timeout * 1000)
        if limits := [limit for limit in (most_bytes, self.most_bytes_per_job) if limit is not None]:
            config.maximum_bytes_billed = max(1, min(limits))  # 0 might be read as no limit
        return self.client.query(statement, config, job_id_prefix="integrity_", job_retry=None, **self.patience)


def check_url(url: Url) -> None:
    if not url.host or url.port or url.user or len(url.path) > 1:
        raise InputError("Write a BigQuery URL as bigquery://PROJECT/DATASET, and a colon in the project as %3A.")
    if unknown := [option for option in url.options if option not in _URL_OPTIONS]:
        raise InputError(f"A BigQuery URL has no option {unknown[0]!r}. It takes {' and '.join(_URL_OPTIONS)}.")


def _label(text: str) -> str:
    return re.sub(r"[^a-z0-9_-]", "_", str(text).lower())[:_LONGEST_LABEL]


def _label_key(text: str) -> str:
    return _label(text if re.match(r"[A-Za-z]", text) else f"tag_{text}")


def reason_of(error: Exception) -> str:
    """BigQuery's name for an error. Its HTTP status says less: a passed limit on bytes comes as a 500."""
    return str(_first(error).get("reason", ""))


def _first(error: Exception) -> Mapping[str, Any]:
    return next((each for each in getattr(error, "errors", None) or () if isinstance(each, Mapping)), {})


def diagnose(error: Exception) -> tuple[Fault, str]:
    from google.api_core import exceptions
    from google.auth.exceptions import GoogleAuthError, TransportError

    error = error.cause if isinstance(error, exceptions.RetryError) else error
    reason, words = reason_of(error), " ".join(str(_first(error).get("message", error)).split())
    if reason in _STATEMENT_REASONS:
        return Fault.STATEMENT, words
    if reason in _PASSING_REASONS or isinstance(error, OSError | TransportError | exceptions.ServerError):
        return Fault.PASSING, words
    if isinstance(error, GoogleAuthError | exceptions.Unauthorized | exceptions.Forbidden):
        return Fault.STATEMENT, words
    return Fault.OTHER, words  # invalidQuery is also a failed cast, which quotes the cell
