"""Admit the SQL that users write: one expression, or one read-only query."""

import logging

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from ..model.errors import InputError, RefusedError
from . import sql_limits
from .sql import Node, bare

_WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Drop, exp.Alter, exp.PropertyEQ, exp.NextValueFor)
# A read-only transaction stops most writes. These act outside it, or run SQL that this module cannot see.
_ACTING_FUNCTIONS = (
    "nextval", "setval", "set_config", "dblink", "lo_", "pg_terminate", "pg_cancel", "pg_reload", "pg_rotate",
    "pg_advisory", "pg_try_advisory", "pg_create", "pg_drop", "pg_switch", "pg_promote", "pg_stat_reset", "pg_notify",
    "pg_logical", "pg_replication", "pg_file", "query_to_xml", "get_lock", "release_lock", "sys_exec", "sys_eval",
    "system$", "checkpoint", "force_checkpoint", "enable_", "disable_", "truncate_duckdb", "write_log",
    "json_execute", "load_extension", "writefile",
)  # fmt: skip

# sqlglot warns about statements that it falls back on. Those are refused here, with a better message.
logging.getLogger("sqlglot").addFilter(lambda record: "Falling back to parsing" not in record.getMessage())


def checked_query(text: str, dialect: str) -> str:
    """The user's own words, less comments and a final semicolon, if they are one read-only statement."""
    tree, tokens = _parse(text, dialect, "query", sql_limits.MAX_QUERY_TOKENS)
    if not isinstance(tree, exp.Query | exp.Values):
        raise RefusedError(f"A query must be one read-only SELECT statement, not {tokens[0].text.upper()}.")
    _refuse_actions(tree, "query")
    # Comments go, since some engines run what they hold.
    pieces, end = [], tokens[0].start
    for token in tokens:
        pieces += [" " * (token.start > end), text[token.start : token.end + 1]]
        end = token.end + 1
    return "".join(pieces)


def checked_expression(text: str, dialect: str, what: str) -> Node:
    tree, _ = _parse(text, dialect, what, sql_limits.MAX_EXPRESSION_TOKENS)
    if isinstance(tree, exp.Alias | exp.Star) or not isinstance(
        tree, exp.Condition | exp.Filter | exp.Subquery | exp.WithinGroup | exp.AtTimeZone | exp.IgnoreNulls
    ):
        raise RefusedError(f"The {what} must be one SQL expression, not a statement or an alias: {excerpt(text)}")
    _refuse_actions(tree, what)
    return bare(tree)


def table_name(text: str, dialect: str) -> list[exp.Identifier]:
    """The parts of a dotted name. Text that SQL cannot parse as one, such as `order items`, is taken as it stands."""
    try:
        tokens = Dialect.get_or_raise(dialect).tokenize(text)
    except SqlglotError:
        tokens = []
    names, dots = tokens[::2], tokens[1::2]
    if (
        len(tokens) % 2
        and all(token.token_type == TokenType.DOT for token in dots)
        and "".join(text[token.start : token.end + 1] for token in tokens) == text.strip()
    ):
        return [exp.Identifier(this=token.text, quoted=token.token_type == TokenType.IDENTIFIER) for token in names]
    return [exp.Identifier(this=part, quoted=False) for part in text.split(".")]


def excerpt(text: str, length: int = 500) -> str:
    """A user's SQL, short enough for a message."""
    return text if len(text) <= length else f"{text[: length // 2]} ... {text[-length // 2 :]}"


def _parse(text: str, dialect: str, what: str, most_tokens: int) -> tuple[Node, list[Token]]:
    sql_limits.check_length(text, most_tokens, what)
    reader = Dialect.get_or_raise(dialect)
    try:
        tokens = reader.tokenize(text)
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            tokens.pop()
        if any(token.token_type == TokenType.SEMICOLON for token in tokens):
            raise RefusedError(f"The {what} holds more than one statement. It must be one, and read-only.")
        sql_limits.check_tokens(tokens, most_tokens, what)
        parser = reader.parser(max_nodes=sql_limits.most_nodes(len(tokens)))
        tree = parser.parse(tokens, text)[0] if tokens else None
    except ParseError as error:
        if "Maximum number of AST nodes" in str(error):
            raise sql_limits.too_involved(what) from None
        place = f" near {error.errors[0]['highlight']!r}, line {error.errors[0]['line']}" if error.errors else ""
        raise InputError(f"The {what} is not valid SQL{place}: {excerpt(text)}") from None
    except SqlglotError:
        raise InputError(f"The {what} is not valid SQL: {excerpt(text)}") from None
    except RecursionError:
        raise sql_limits.too_deep(what) from None
    if tree is None:
        raise InputError(f"The {what} is empty.")
    sql_limits.check_tree(tree, what)
    return tree, [token for token in tokens if token.token_type != TokenType.HINT]


def _refuse_actions(tree: Node, what: str) -> None:
    for node in tree.walk():
        named_argument = isinstance(node, exp.PropertyEQ) and not isinstance(node.this, exp.Parameter)
        if isinstance(node, _WRITES) and not named_argument:
            raise RefusedError(f"The {what} must be read-only, but it holds {node.key.upper()}.")
        if isinstance(node, exp.Anonymous) and node.name.lower().startswith(_ACTING_FUNCTIONS):
            raise RefusedError(f"The {what} must be read-only, but it calls {node.name}().")
