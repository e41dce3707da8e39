"""How large a user's SQL may be. Past these limits a parser or a planner takes minutes, or overflows its stack."""

import re
from collections.abc import Sequence
from itertools import islice

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from ..model.errors import RefusedError
from .sql import Node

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
