"""Admit the SQL that users write: one expression or one read-only query, of a size that a parser can take."""

import logging
import re
from collections.abc import Sequence
from itertools import islice
from threading import get_ident

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from ..model.errors import InputError, RefusedError
from .sql import Node, bare

MAX_CHARACTERS = 5_000_000
MAX_TERMS = 1_000
MAX_NESTING = 100
MAX_LISTED = 100_000
MAX_LISTED_CASTS = 20_000
MAX_EXPRESSION_TOKENS = 10_000
MAX_QUERY_TOKENS = 200_000
_TOKENS_PER_LISTED = 4
_MAX_EXPANSION = 20
_SHORTEN = "Write many values as one IN (...) list, or keep them in a table and join it in a query."
_OPENS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE)
_CLOSES = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END)
_PREFIXES = (TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE)
_CONSTANTS = (TokenType.NUMBER, TokenType.STRING, TokenType.NULL)
_BESIDE_CONSTANTS = (
    TokenType.COMMA, TokenType.DASH, TokenType.DCOLON, TokenType.DATE, TokenType.TIMESTAMP, TokenType.TIMESTAMPNTZ,
    TokenType.TIMESTAMPTZ, TokenType.UUID,
)  # fmt: skip
_WRITES = (
    exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Drop, exp.Alter, exp.PropertyEQ, exp.NextValueFor,
    exp.QueryTransform,
)  # fmt: skip
# A read-only transaction stops most writes. These act outside it, or run SQL that this module cannot see.
_ACTING_FUNCTIONS = (
    "nextval", "setval", "set_config", "dblink", "lo_", "pg_terminate", "pg_cancel", "pg_reload", "pg_rotate",
    "pg_advisory", "pg_try_advisory", "pg_create", "pg_drop", "pg_switch", "pg_promote", "pg_stat_reset", "pg_notify",
    "pg_logical", "pg_replication", "pg_file", "query_to_xml", "get_lock", "release_lock", "sys_exec", "sys_eval",
    "system$", "checkpoint", "force_checkpoint", "enable_", "disable_", "truncate_duckdb", "write_log",
    "json_execute", "load_extension", "writefile", "java_method", "try_reflect", "http_request",
)  # fmt: skip
_ACTING_NAMES = ("reflect",)  # whole, since harmless names start so


def check_length(text: str, most_tokens: int, what: str) -> None:
    """Before tokenizing, which takes a hundred times the text's size in memory."""
    if len(text) > MAX_CHARACTERS:
        raise RefusedError(f"The {what} is longer than the limit of {MAX_CHARACTERS:,} characters. {_SHORTEN}")
    words = re.finditer(r"'[^']*'|[\w.]+|::|\S", text)
    if any(islice(words, most_tokens + _TOKENS_PER_LISTED * MAX_LISTED, None)):
        raise _too_long(most_tokens, what)


def check_tokens(tokens: Sequence[Token], most: int, what: str) -> None:
    """Before parsing, since sqlglot's compiled parser recurses until the process dies."""
    kinds = [token.token_type for token in tokens]
    depths, prefixes, listed, in_lists, in_list = [0], 0, 0, 0, False
    for at, kind in enumerate(kinds):
        if in_list and (kind in _CONSTANTS or kind in _BESIDE_CONSTANTS):
            listed += kind in _CONSTANTS
            in_lists += 1
        else:
            in_list = kind is TokenType.L_PAREN and kinds[at - 1] is TokenType.IN
        if kind in _OPENS:
            depths.append(depths[-1] + prefixes + 1)
        elif kind in _CLOSES and depths[1:]:
            depths.pop()
        prefixes = prefixes + 1 if kind in _PREFIXES else 0
        if depths[-1] + prefixes > MAX_NESTING:
            raise too_deep(what)
    if listed > MAX_LISTED:
        raise RefusedError(
            f"The {what} lists {listed:,} values, and the limit is {MAX_LISTED:,}."
            " Keep them in a table and join it in a query."
        )
    if len(tokens) - in_lists > most:
        raise _too_long(most, what)


def check_tree(tree: Node, what: str) -> None:
    nodes = list(tree.walk())
    shapes: dict[int, tuple[int, int, int]] = {}
    for node in reversed(nodes):  # each node after those under it
        depth, terms, size = 0, 1, 1
        for child in node.iter_expressions():
            child_depth, child_terms, child_size = shapes[id(child)]
            is_chain = type(child) is type(node) and isinstance(node, exp.Binary) and child is node.this
            terms += child_terms if is_chain else 0
            depth = max(depth, child_depth + (not is_chain and isinstance(child, exp.Condition)))
            size += child_size * (_readings(node) if child is node.this else 1)
        shapes[id(node)] = depth - (isinstance(node, exp.Paren) or node.arg_key == "ifs"), terms, size
        if terms >= MAX_TERMS:
            raise RefusedError(f"The {what} chains more terms than the limit of {MAX_TERMS:,}. {_SHORTEN}")
        if depth > MAX_NESTING:
            raise too_deep(what)
        if size > most_nodes(len(nodes)):
            raise too_involved(what)


def check_listed_casts(tree: Node, what: str) -> None:
    """A listed date or time is a cast, which costs several times as much as a number or a text."""
    casts = sum(isinstance(member, exp.Cast) for node in tree.find_all(exp.In) for member in node.expressions)
    if casts > MAX_LISTED_CASTS:
        raise RefusedError(
            f"The {what} lists {casts:,} dates, times or cast values, and the limit is {MAX_LISTED_CASTS:,}."
            " Keep them in a table and join it in a query."
        )


def most_nodes(written: int) -> int:
    """The work allowed for SQL of that size. Some nestings double it at each level."""
    return _MAX_EXPANSION * (written + MAX_TERMS)


def _too_long(most: int, what: str) -> RefusedError:
    return RefusedError(
        f"The {what} has too many terms: the limit is {most:,} words and symbols, and {MAX_LISTED:,} values in IN"
        f" lists. {_SHORTEN}"
    )


def too_deep(what: str) -> RefusedError:
    return RefusedError(f"The {what} is nested too deeply: the limit is {MAX_NESTING} levels. Flatten it.")


def too_involved(what: str) -> RefusedError:
    return RefusedError(
        f"The {what} is nested too deeply: the work on it doubles at each level, and passes the limit of"
        f" {_MAX_EXPANSION} times its size. Flatten it, or compute the inner part as a column of a query."
    )


def _readings(node: Node) -> int:
    """How many copies of its first operand an engine plans."""
    if isinstance(node, exp.Case):
        return len(node.args["ifs"])
    return 2 if isinstance(node, exp.Nullif | exp.Between) else 1


def checked_query(text: str, dialect: str) -> str:
    """The user's own words, less comments and a final semicolon, if they are one read-only statement."""
    tree, tokens = _parse(text, dialect, "query", MAX_QUERY_TOKENS)
    if not isinstance(tree, exp.Query | exp.Values):
        raise RefusedError(f"A query must be one read-only SELECT statement, not {tokens[0].text.upper()}.")
    _refuse_actions(tree, "query")
    # Comments go, since some engines run what they hold. Spark's 1L is three tokens in one place.
    parts, end = [], tokens[0].start
    for token in tokens:
        parts += [" " * (token.start > end), text[max(token.start, end) : token.end + 1]]
        end = token.end + 1
    return "".join(parts)


def outermost_tokens(query: str, dialect: str) -> list[Token]:
    """Of a checked query, those that no parentheses enclose."""
    tokens, depth = [], 0
    for token in Dialect.get_or_raise(dialect).tokenize(query):
        depth -= token.token_type is TokenType.R_PAREN
        if not depth:
            tokens.append(token)
        depth += token.token_type is TokenType.L_PAREN
    return tokens


def checked_expression(text: str, dialect: str, what: str) -> Node:
    tree, _ = _parse(text, dialect, what, MAX_EXPRESSION_TOKENS)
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
    check_length(text, most_tokens, what)
    reader, logger, thread = Dialect.get_or_raise(dialect), logging.getLogger("sqlglot"), get_ident()

    def is_logged(record: logging.LogRecord) -> bool:
        """sqlglot warns about statements that it falls back on. Those are refused here, with a better message."""
        return get_ident() != thread or "Falling back to parsing" not in record.getMessage()

    logger.addFilter(is_logged)
    try:
        tokens = reader.tokenize(text)
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            tokens.pop()
        if any(token.token_type == TokenType.SEMICOLON for token in tokens):
            raise RefusedError(f"The {what} holds more than one statement. It must be one, and read-only.")
        check_tokens(tokens, most_tokens, what)
        parser = reader.parser(max_nodes=most_nodes(len(tokens)))
        tree = parser.parse(tokens, text)[0] if tokens else None
    except ParseError as error:
        if "Maximum number of AST nodes" in str(error):
            raise too_involved(what) from None
        place = f" near {error.errors[0]['highlight']!r}, line {error.errors[0]['line']}" if error.errors else ""
        raise InputError(f"The {what} is not valid SQL{place}: {excerpt(text)}") from None
    except SqlglotError:
        raise InputError(f"The {what} is not valid SQL: {excerpt(text)}") from None
    except RecursionError:
        raise too_deep(what) from None
    finally:
        logger.removeFilter(is_logged)
    if tree is None:
        raise InputError(f"The {what} is empty.")
    check_tree(tree, what)
    return tree, [token for token in tokens if token.token_type != TokenType.HINT]


def _refuse_actions(tree: Node, what: str) -> None:
    for node in tree.walk():
        named_argument = isinstance(node, exp.PropertyEQ) and not isinstance(node.this, exp.Parameter)
        if isinstance(node, _WRITES) and not named_argument:
            raise RefusedError(f"The {what} must be read-only, but it holds {node.key.upper()}.")
        called = node.name.lower() if isinstance(node, exp.Anonymous) else ""
        if called.startswith(_ACTING_FUNCTIONS) or called in _ACTING_NAMES:
            raise RefusedError(f"The {what} must be read-only, but it calls {node.name}().")


def tables_in(statement: str, dialect: str) -> list[str]:
    """The names, as SQL, that a query or a view's definition has for tables. None if it cannot be parsed."""
    try:
        trees = filter(None, Dialect.get_or_raise(dialect).parse(statement))
    except SqlglotError:
        return []
    tables = (table for tree in trees for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
    return [".".join(part.sql(dialect) for part in table.parts) for table in tables]
