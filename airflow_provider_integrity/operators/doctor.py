"""The gate that proves an engine on the user's own server."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..hooks import resolve_location
from ..model import error_subjects
from .arguments import location_or_connection
from .gate import GateOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from .publisher import Publisher


class DoctorOperator(GateOperator):
    """Check a database's types and hashes against known answers. The verdict is `divergent` if one is wrong.

    :param conn_id: the Airflow connection to check.
    :param database: or a database file or URL.
    """

    template_fields: Sequence[str] = ("conn_id", "database", *GateOperator.template_fields)

    def __init__(self, *, conn_id: str | None = None, database: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if (conn_id is None) == (database is None):
            raise ValueError("Give conn_id or database, and not both.")
        self.conn_id = conn_id
        self.database = database

    @property
    def error_subject(self) -> str:
        return error_subjects.place(f"conn:{self.conn_id}" if self.conn_id else self.database)

    def decide(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        from ..api.doctor import doctor

        publisher.subject = self.error_subject
        database = resolve_location(location_or_connection(self.database, self.conn_id))
        result = doctor(database, settings=self.settings(context))
        return publisher.publish(result, result.verdict)
