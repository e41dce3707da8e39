"""Names, values and comparisons in one dialect, with no connection."""

import re
from collections.abc import Iterable, Sequence
from typing import ClassVar

from sqlglot import Dialect, exp

from ..sql import Node, Slot, name, sql, string, verbatim
from ..types import INSTANTS, NUMBERS, Column, ColumnType, Kind

_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*|[A-Z_][A-Z0-9_]*")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_PLAIN_TEXT = re.compile(r"[\w .:+-]*")  # needs no escaping, and so is spared the cost of a node
COLLATED = frozenset({Kind.TEXT, Kind.UUID})
LITERAL_KINDS = NUMBERS | INSTANTS | COLLATED | {Kind.BINARY}
"""The kinds of value by which a script can name a row."""


class Printer:
    dialect: ClassVar[str]
    upper_case_names: ClassVar[bool] = False
    exact_text: ClassVar[str] = "{value}"
    """Text that compares by code point, whatever its collation."""
    binary: ClassVar[str] = "FROM_HEX({hex})"
    utc_suffix: ClassVar[str] = "+00:00"
    null_safe_joins: ClassVar[bool] = True
    """Whether a join on IS NOT DISTINCT FROM keeps the rows that match on NULL."""

    def __init__(self, audited: str) -> None:
        self.audited = audited
        self._generator = Dialect.get_or_raise(self.dialect).generator()

    def render(self, node: Node) -> str:
        return self._generator.generate(node)

    def native(self, template: str, /, **slots: Slot) -> str:
        """A constant template in this dialect, with nodes in its `{slots}`."""
        printed = {
            slot: self.render(nodes) if isinstance(nodes, Node) else ", ".join(map(self.render, nodes))
            for slot, nodes in slots.items()
        }
        return template.format(**printed)

    def name(self, text: str) -> exp.Identifier:
        """A name that needed no quotes where it was audited takes the letter case that it would have here."""
        if self.audited != self.dialect and _PLAIN_NAME.fullmatch(text):
            if self.upper_case_names:
                return name(text.upper())
            if self.audited == "snowflake" and text.isupper():
                return name(text.lower())
        return name(text)

    def table(self, parts: Sequence[str]) -> exp.Table:
        return exp.Table(**dict(zip(("this", "db", "catalog"), map(self.name, reversed(parts)), strict=False)))

    def column(self, described: Column, of: str | None = None) -> Node:
        return exp.Column(this=self.name(described.name), table=name(of) if of else None)

    def exact(self, value: Node, of: ColumnType) -> Node:
        return verbatim(self.native(self.exact_text, value=value)) if of.kind in COLLATED else value

    def literal(self, text: str | None, of: ColumnType) -> str:
        """A canonical text as SQL that a column of that type accepts, in any session's time zone."""
        if text is None:
            return "NULL"
        if of.kind is Kind.BOOLEAN and text in ("0", "1"):
            return "TRUE" if text == "1" else "FALSE"
        if of.kind in NUMBERS and _PLAIN_NUMBER.fullmatch(text):
            return text
        if of.kind is Kind.BINARY:
            return self.native(self.binary, hex=string(text))
        return self.quoted(text + self.utc_suffix if of.zoned and text[-1:].isdigit() else text)

    def quoted(self, text: str) -> str:
        return f"'{text}'" if _PLAIN_TEXT.fullmatch(text) else self._generator.literal_sql(string(text))

    def same(self, left: Node, right: Node, *, nullable: bool) -> Node:
        if nullable and not self.null_safe_joins:
            return sql("($left = $right OR ($left IS NULL AND $right IS NULL))", left=left, right=right)
        # Plain equality where it will do: some engines cannot hash or index the other kind.
        return (exp.NullSafeEQ if nullable else exp.EQ)(this=left, expression=right)

    def conjunction(self, conditions: Iterable[Node]) -> Node:
        return verbatim("\n  AND ".join(map(self.render, conditions)))


def comment(text: str) -> str:
    """One line of comment. No character in it can end the line, or mislead a tool that splits at semicolons."""
    return ("-- " + "".join(char if char.isprintable() and char != ";" else " " for char in text)).rstrip()
