"""What every operator does around its work: settings, the log, the stored report, XCom and errors."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowTaskTimeout, DownstreamTasksSkipped, conf
from airflow.sdk import BaseOperator

from ..hooks import resolve_location
from ..model.errors import InputError, IntegrityError, TransientError
from ..model.locations import Side
from ..model.settings import Settings
from ..plugin.link import ReportLink, is_mapped
from .arguments import mask_passwords, one_of, unless_blank

if TYPE_CHECKING:
    from airflow.sdk import Context

    from .publisher import Publisher

_LEVELS = ("counts", "keys", "values")  # as in report/, which is too slow to import while a DAG is parsed


class RetryableNoVerdictError(TransientError):
    """Fails a task whose result is published, and lets Airflow try it again."""


class IntegrityOperator(BaseOperator):
    """The arguments that all of the operators share.

    :param disclose: how much of the data reaches XCom: `counts`, `keys` or `values`.
    :param disclose_in_log: the same, for the task log.
    :param report_dir: a folder or object-store path for the full report. Default: `[integrity] report_dir`.
    :param max_xcom_bytes: the cap on the report in XCom.
    :param memory_limit: for the embedded DuckDB, as are `threads` and `temp_directory`.
    :param lock_wait: seconds to wait for a lock that another process holds.
    :param max_bytes_billed: the most that BigQuery may bill one try of the task for, such as `10GB`.
    """

    template_fields: Sequence[str] = ("report_dir",)
    operator_extra_links = (ReportLink(),)
    ui_color = "#d7ece4"
    role: ClassVar[str] = "change"
    """The overview lists the tables of each `gate`."""

    def __init__(
        self,
        *,
        disclose: str = "keys",
        disclose_in_log: str = "counts",
        report_dir: Any = None,
        max_xcom_bytes: int | None = None,
        memory_limit: str | None = None,
        threads: int | None = None,
        temp_directory: str | None = None,
        lock_wait: float | None = None,
        max_bytes_billed: int | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.disclose = one_of("disclose", disclose, _LEVELS)
        self.disclose_in_log = one_of("disclose_in_log", disclose_in_log, _LEVELS)
        self.report_dir = report_dir
        self.max_xcom_bytes = max_xcom_bytes
        self.memory_limit = memory_limit
        self.threads = threads
        self.temp_directory = temp_directory
        self.lock_wait = lock_wait
        self.max_bytes_billed = max_bytes_billed
        self._cancel: threading.Event | None = None

    @property
    def error_subject(self) -> str:
        """What the task works on, for the report of an error."""
        return f"the task {self.task_id}"

    def perform(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        """Do the work, publish its result, and return the XCom value."""
        raise NotImplementedError

    def execute(self, context: Context) -> dict[str, Any]:
        from .publisher import Publisher

        self._cancel = threading.Event()
        publisher = Publisher(self, context["ti"], self.disclose, self.disclose_in_log)
        try:
            limit = "max_mapped_xcom_bytes" if is_mapped(context["ti"]) else "max_xcom_bytes"
            publisher.prepare(unless_blank(self.report_dir), self._option("max_xcom_bytes", int, limit))
            return self.perform(context, publisher)
        except (AirflowFailException, DownstreamTasksSkipped, RetryableNoVerdictError):
            raise  # how a task acts on a result that it has published
        except AirflowTaskTimeout as stop:
            message = _with_notes("The task passed its execution_timeout.", stop)
            publisher.publish_error(TransientError(message), self.error_subject)
            raise
        except IntegrityError as error:
            failure = error
        except Exception as error:
            failure = self._unexpected(error)
        # Outside the handler, so that the error's detail, which may quote data, is not logged as the cause.
        message = publisher.publish_error(failure, self.error_subject)
        raise (TransientError if failure.retryable else AirflowFailException)(message)

    def _unexpected(self, error: Exception) -> IntegrityError:
        """Its own words may quote data or a password, so the log gets only where it came from."""
        self.log.error("Traceback:\n%s", "".join(traceback.format_tb(error.__traceback__)).rstrip())
        message = f"Unexpected {type(error).__name__}. The log has its traceback, and the full report its words."
        return TransientError(_with_notes(message, error), detail=f"It said: {error}")

    def on_kill(self) -> None:
        if self._cancel is not None:
            self._cancel.set()

    def render_template(self, content: Any, *args: Any, **kwargs: Any) -> Any:
        mask_passwords(content)
        if isinstance(content, Path):  # Airflow 3.1 would take its `resolve` for that of a task's output
            return content
        if isinstance(content, Side):  # frozen, so Airflow would pass over its templates
            return Side(*self.render_template([content.location, content.table, content.query], *args, **kwargs))
        rendered = super().render_template(content, *args, **kwargs)
        mask_passwords(rendered)
        return rendered

    def settings(self, context: Context) -> Settings:
        ti = context["ti"]
        kinds = {
            "memory_limit": str,
            "threads": int,
            "temp_directory": str,
            "lock_wait": float,
            "max_bytes_billed": str,
        }
        limits = {name: value for name, kind in kinds.items() if (value := self._option(name, kind)) is not None}
        return Settings(
            **limits,
            tags={"dag_id": ti.dag_id, "task_id": ti.task_id, "run_id": ti.run_id},
            on_progress=lambda stage: self.log.debug("%s", stage),
            cancel=self._cancel,
            resolve_url=resolve_location,
        )

    def _option(self, name: str, kind: type, setting: str | None = None) -> Any:
        """The operator's argument, or else the `[integrity]` setting."""
        value = getattr(self, name)
        if value is None:
            value = conf.get("integrity", setting or name, fallback=None) or None
        try:
            return None if value is None else kind(value)
        except (TypeError, ValueError):
            raise InputError(f"{setting or name} must be a number, not {value!r}.") from None


def _with_notes(message: str, error: BaseException) -> str:
    """A repair notes on whatever stops it that its commit had begun."""
    return " ".join([message, *getattr(error, "__notes__", ())])
