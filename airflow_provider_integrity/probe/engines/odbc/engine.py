"""Asking an ODBC driver which database it leads to."""

from ....model.errors import InputError
from ...session import Session
from ..base import Engine
from ..dbapi import Connect
from ..generic.engine import GenericEngine, speaking
from ..mssql.engine import SqlServerEngine
from . import DECLARATION

_SQL_DBMS_NAME, _SQL_IDENTIFIER_QUOTE_CHAR = 17, 29


class OdbcEngine(GenericEngine):
    declaration = DECLARATION
    name = "odbc"

    @classmethod
    def open(cls, session: Session, connect: Connect, label: str, *, writable: bool = False) -> Engine:
        engine = cls(session, connect, label, writable=writable)
        if not hasattr(engine.connection, "getinfo"):
            return engine
        with engine.translating():
            product, quote = map(engine.connection.getinfo, (_SQL_DBMS_NAME, _SQL_IDENTIFIER_QUOTE_CHAR))
        if product == "Microsoft SQL Server":
            return engine.hand_over(SqlServerEngine)
        if product == "Oracle":
            raise InputError(
                f"{label} leads to Oracle, whose numbers and offsets do not arrive exactly through ODBC."
                " Use a connection of the type oracle."
            )
        if quote == "`":  # such a database reads a name in double quotes as a text, which would make all rows alike
            return engine.hand_over(speaking(cls.name, "mysql" if product in ("MySQL", "MariaDB") else "hive"))
        return engine
