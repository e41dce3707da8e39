"""A `mysql` connection through PyMySQL, since Airflow's own provider needs a C compiler and MySQL's headers."""

from __future__ import annotations

import json
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from airflow.providers.common.sql.hooks.sql import DbApiHook

from ..model.errors import InputError

if TYPE_CHECKING:
    from airflow.sdk import Connection

_PORT = 3306


def provider_can_open(connection: Connection) -> bool:
    """On macOS the provider comes without mysqlclient, its default driver."""
    has_driver = connection.extra_dejson.get("client", "mysqlclient") != "mysqlclient" or find_spec("MySQLdb")
    return bool(has_driver and find_spec("airflow.providers.mysql"))


class PyMySqlHook(DbApiHook):
    """It reads a connection's fields as `MySqlHook` does, and refuses the ways to log in that it lacks."""

    conn_name_attr = "mysql_conn_id"

    def __init__(self, connection: Connection, schema: str | None = None, init_command: str | None = None, **_: Any):
        super().__init__(connection.conn_id)
        extra = connection.extra_dejson
        # To leave one of these out would log in less safely than was asked.
        if options := [name for name in extra if extra[name] and (name == "iam" or name.startswith("ssl_"))]:
            raise InputError(
                f"conn:{connection.conn_id} sets {options[0]}, which needs Airflow's own MySQL hook."
                " Install apache-airflow-providers-mysql and mysqlclient."
            )
        ssl = extra.get("ssl")
        self._arguments = {
            "host": connection.host or "localhost",
            "port": int(connection.port or _PORT),
            "user": connection.login,
            "password": connection.password or "",
            "database": schema or connection.schema or None,
            "init_command": init_command,
            "unix_socket": extra.get("unix_socket"),
            "ssl": json.loads(ssl) if ssl and isinstance(ssl, str) else ssl,  # a connection's URI holds it as text
        }

    def get_conn(self) -> Any:
        import pymysql

        return pymysql.connect(**self._arguments)

    def get_openlineage_database_info(self, connection: Any) -> Any:
        from airflow.providers.openlineage.sqlparser import DatabaseInfo

        return DatabaseInfo(scheme="mysql", authority=self.get_openlineage_authority_part(connection, _PORT))

    def get_openlineage_default_schema(self) -> None:
        return None
