"""What BigQuery must be given otherwise than sqlglot prints it."""

import re
from collections.abc import Callable

from sqlglot import exp

from ...sql import Node, name, number, sql, string

# A table's alias hides a column of the same name, which would then stand for the whole row.
_OWN_ALIAS, _SAFE_ALIAS = "t", "_integrity_rows"
_LARGEST_INT64 = 2**63 - 1


def rewritten(tree: Node, *more: Callable[[Node], Node | None]) -> Node:
    """A copy. A rule returns what replaces a node, or else None."""
    holder = exp.Paren(this=tree.copy())
    for node in reversed(list(holder.this.walk())):  # each node after those under it
        for rule in (_alias, _decimal_cast, _wide_integer, _like, *more):
            if (other := rule(node)) is not None:
                node.replace(other)
                break
    found: Node = holder.this
    return found.pop()


def _alias(node: Node) -> Node | None:
    names_a_table = isinstance(node.parent, exp.TableAlias) or node.arg_key == "table"
    is_own = isinstance(node, exp.Identifier) and names_a_table and node.quoted and node.name == _OWN_ALIAS
    return name(_SAFE_ALIAS) if is_own else None


def _decimal_cast(node: Node) -> Node | None:
    """A cast takes no precision here, and NUMERIC has only 29 digits before the point and 9 after."""
    if not (isinstance(node, exp.Cast) and node.to.this is exp.DType.DECIMAL and node.to.expressions):
        return None
    scale = node.to.expressions[1].name if node.to.expressions[1:] else 0
    return exp.Round(this=_as_bignumeric(node.this, type(node)), decimals=number(scale))


def _wide_integer(node: Node) -> Node | None:
    is_wide = isinstance(node, exp.Literal) and node.is_int and int(node.name) > _LARGEST_INT64
    return _as_bignumeric(string(node.name)) if is_wide else None


def _as_bignumeric(value: Node, cast: type[exp.Cast] = exp.Cast) -> Node:
    return cast(this=value.copy(), to=exp.DataType(this=exp.DType.BIGDECIMAL))


def _like(node: Node) -> Node | None:
    """LIKE has no ESCAPE. Its escape is always a backslash."""
    if not (isinstance(node, exp.Escape) and isinstance(node.this, exp.Like)):
        return None
    like, escape = node.this.copy(), re.escape(node.expression.name)
    pattern = like.expression
    if pattern.is_string:
        parts = re.findall(rf"{escape}(.)|(.)", pattern.name, re.DOTALL)
        like.set(
            "expression", string("".join(f"\\{meant}" if meant else c.replace("\\", "\\\\") for meant, c in parts))
        )
    elif node.expression.name != "\\":
        # An escaped backslash is doubled by the first step, and needs nothing from the second.
        doubled = sql("REPLACE($pattern, $one, $two)", pattern=pattern, one=string("\\"), two=string("\\\\"))
        escaped = string(rf"(?s){escape}\\?(.)")
        like.set("expression", exp.Anonymous(this="REGEXP_REPLACE", expressions=[doubled, escaped, string(r"\\\1")]))
    return like


def partition_by_text(node: Node) -> Node | None:
    """No window may be partitioned by a float. A tree does not say which keys are floats, so all become texts."""
    if node.arg_key != "partition_by" or not isinstance(node.parent, exp.Window):
        return None
    return exp.Anonymous(this="FORMAT", expressions=[string("%T"), node.copy()])
