"""Reading SQL Server: its names, the queries that it will not nest, and its catalog."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from ....model.errors import InputError
from ...relation import Relation
from ...sql import Node, verbatim
from ...types import Column
from ...user_sql import checked_query, outermost_tokens
from ..base import Engine
from ..dbapi import Fault
from ..generic.engine import GenericEngine
from ..generic.readings import UNTYPED, Reading, described_reading, uncut
from . import DECLARATION
from .types import reading_of

# pymssql's own description has one code for datetime2, time and binary, and no scale.
_DESCRIBE = (
    "SELECT COALESCE(system_type_name, user_type_name) AS type_name, max_length, [precision], scale"
    " FROM sys.dm_exec_describe_first_result_set(N'{statement}', NULL, 0)"
    " WHERE error_number IS NULL ORDER BY column_ordinal"
)
_AROUND = "around"
_SET_OPERATIONS = {TokenType.UNION, TokenType.EXCEPT, TokenType.INTERSECT}
_PYMSSQL_DATETIME = 4
_STATEMENT_ERRORS = (102, 156, 195, 207, 208, 229, 230, 916, 1033, 4104, 8155, 8156, 18456)
_PASSING_ERRORS = (701, 1204, 1205, 1222, 40197, 40501, 40613)


class SqlServerEngine(GenericEngine):
    declaration = DECLARATION
    name = "mssql"
    dialect = "tsql"

    @classmethod
    def connect_by_hook(cls, hook: Any) -> Any:
        charset = str(hook.connection.extra_dejson.get("charset") or "UTF-8")
        if charset.upper().replace("-", "") != "UTF8":
            raise InputError(
                f"The connection sets the charset {charset}, in which different characters may all arrive as '?'."
                " Use one that sets none. Each column is read in its own code page."
            )
        return hook.get_conn()

    def prepare(self) -> None:
        super().prepare()
        with suppress(Exception):  # not every edition has the setting
            self.execute(f"SET LOCK_TIMEOUT {round(self.session.settings.lock_wait * 1000):d}")

    def table(self, text: str) -> Relation:
        return Engine.table(self, text)

    def stored_name(self, identifier: exp.Identifier) -> str:
        return identifier.name  # whether case counts is up to the collation, and not to brackets

    def query(self, text: str) -> Relation:
        """A subquery may have no WITH, no OPTION, and an ORDER BY only to choose its rows."""
        query = checked_query(text.lstrip().removeprefix(";"), self.dialect)
        tokens = outermost_tokens(query, self.dialect)
        places = {token.token_type: token.start for token in reversed(tokens)}
        start, end = 0, places.get(TokenType.OPTION, len(query))
        if tokens[0].token_type is TokenType.WITH:
            # The list ends at a closing parenthesis that neither AS nor a comma follows.
            follows = (token for last, token in pairwise(tokens) if last.token_type is TokenType.R_PAREN)
            start = next(token.start for token in follows if token.token_type not in (TokenType.ALIAS, TokenType.COMMA))
        order = places.get(TokenType.ORDER_BY, end)
        is_limited = (TokenType.TOP in places and not _SET_OPERATIONS & places.keys()) or any(
            token.token_type is TokenType.OFFSET and token.start > order for token in tokens
        )
        source = exp.Table(this=verbatim(f"({query[start : end if is_limited else order].rstrip()})"))
        source.meta[_AROUND] = query[:start], query[end:]
        return self.relation(source, f"a query on {self.label}")

    def render(self, node: Node) -> str:
        statement = super().render(node)
        tables = node.find_all(exp.Table) if isinstance(node, exp.Select) else ()
        before, after = next((table.meta[_AROUND] for table in tables if _AROUND in table.meta), ("", ""))
        return f"{before}{statement} {after}".rstrip()

    def describe(self, source: Node) -> list[Column]:
        nothing = exp.Select(expressions=[exp.Star()], from_=exp.From(this=source.copy())).where("1 = 0")
        with self.translating():
            return self.columns_of(self.render(nothing))

    def readings(self, statement: str, description: list[Any]) -> list[Reading]:
        try:
            types = self.execute(_DESCRIBE.format(statement=statement.replace("'", "''")))
        except Exception as error:  # Azure Synapse has no such function
            if self.diagnose(error)[0] is Fault.PASSING:
                raise
            types = []
        if len(types) == len(description):
            return [reading_of(*described) for described in types]
        self.session.warn(f"{self.label} does not tell its columns' types, so the padding of a CHAR(n) counts.")
        return list(map(_undescribed, description))

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        fault, words = super().diagnose(error)
        # pymssql gives the server's number, and pyodbc an SQLSTATE.
        code = error.args[0] if error.args else None
        code = code[0] if isinstance(code, tuple) else code
        if code in _PASSING_ERRORS or code == "40001":
            return Fault.PASSING, words
        return (Fault.STATEMENT if code in _STATEMENT_ERRORS or code == "28000" else fault), words


def _undescribed(entry: Any) -> Reading:
    """With no scale to go by, any time but an old `datetime` may have lost a digit."""
    if entry[5] is None and entry[1] != _PYMSSQL_DATETIME:
        return Reading(UNTYPED, parse=uncut).named("undescribed")
    return described_reading(entry)
