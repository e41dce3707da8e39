"""The typed parts of a shared expression, and the builder that writes them in a server's SQL."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from string import ascii_lowercase

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.engines.functions import functions_of
from ...probe.sql import Node, number, sql, verbatim
from ...probe.types import INSTANTS, TEXT, ColumnType, Kind
from .rewrites import DAY, replace_operands

BOOLEAN, DATE, TIMESTAMP = ColumnType(Kind.BOOLEAN), ColumnType(Kind.DATE), ColumnType(Kind.TIMESTAMP)
INTEGER, DOUBLE, REAL = ColumnType(Kind.INTEGER, scale=0), ColumnType(Kind.FLOAT), ColumnType(Kind.FLOAT, bits=32)
EXACT = frozenset({Kind.INTEGER, Kind.DECIMAL})
NUMERIC = EXACT | {Kind.FLOAT}
WIDEST_DECIMAL = 38
UUID_TEXT = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
CLOCK_TEXT = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?"

_COMPARABLE = NUMERIC | INSTANTS | {Kind.BOOLEAN, Kind.TEXT, Kind.BINARY, Kind.TIME, Kind.UUID}
_LONGEST_REPEATED = 2_000
_ONE_CALL = r"\w+\(([^()]|\([^()]*\))*\)"
_CASED_LETTERS = (
    "SELECT letter, lower(letter), upper(letter) FROM (SELECT chr(CAST(range AS INTEGER)) AS letter"
    " FROM (FROM range(65, 55296) UNION ALL FROM range(57344, 131072))) WHERE lower(letter) <> upper(letter) ORDER BY 1"
)


class MayDifferError(Exception):
    """Nothing shows that the server gives this part the meaning that DuckDB does."""


@dataclass(frozen=True)
class Term:
    node: Node
    type: ColumnType
    """As DuckDB would have it. Text that is not a literal compares by code point."""
    is_literal: bool = False
    """It is computed from literals alone, though its node may no longer show that."""

    @property
    def kind(self) -> Kind:
        return self.type.kind

    @property
    def is_constant(self) -> bool:
        return self.is_literal or self.node.is_number or self.kind is Kind.NULL

    @property
    def is_single(self) -> bool:
        return self.kind is Kind.FLOAT and self.type.bits == 32


def require(condition: object) -> None:
    if not condition:
        raise MayDifferError


def whole_number(node: Node | None, least: int, most: int = 2**31 - 1) -> int:
    """An argument that must be a literal in that range, since engines disagree outside it."""
    if node is None or not node.is_int or not least <= node.to_py() <= most:
        raise MayDifferError
    return int(node.to_py())


class TermBuilder:
    """The engine that one expression is being written for, and the parts written so far."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.functions = functions_of(engine)
        self.is_tested = bool(self.functions.templates)
        self.may_differ = False
        """Set by a rule whose SQL is closer than the plain one, but not the same for all values."""
        self._terms: dict[int, Term] = {}

    def keep(self, term: Term) -> Node:
        self._terms[id(term.node)] = term
        return term.node

    def term(self, node: Node | None, kinds: Collection[Kind] = frozenset(Kind)) -> Term:
        found = self._terms.get(id(node))
        if found is None or found.kind not in kinds:
            raise MayDifferError
        return found

    def has(self, operation: str) -> bool:
        return self.functions.templates.get(operation) is not None

    def call(self, operation: str, result: ColumnType, *operands: Term | Node) -> Term:
        require(self.has(operation))
        return self.fill(str(self.functions.templates[operation]), result, *operands)

    def fill(self, template: str, result: ColumnType, *operands: Term | Node) -> Term:
        """A template in the engine's SQL, whose slots are `{a}`, `{b}` and so on."""
        nodes = (one.node if isinstance(one, Term) else one for one in operands)
        slots = dict(zip(ascii_lowercase, nodes, strict=False))
        for slot, node in slots.items():
            if template.count(f"{{{slot}}}") > 1:
                self.require_short(node)
        filled = self.engine.native(template if re.fullmatch(_ONE_CALL, template) else f"({template})", **slots)
        return self.exact(filled) if result.kind is Kind.TEXT else Term(filled, result)

    def cast(self, operation: str, result: ColumnType, term: Term) -> Term:
        return replace(self.call(operation, result, term), is_literal=term.is_constant)

    def require_short(self, repeated: Node) -> None:
        """Or else the SQL would double at each level of nesting."""
        require(len(self.engine.render(repeated)) <= _LONGEST_REPEATED)

    def exact(self, text: Node) -> Term:
        return Term(self.engine.exact_text(text), TEXT)

    def text(self, node: Node | None) -> Term:
        """An argument of a function of text."""
        term = self.term(node, {Kind.TEXT})
        require(self.is_unicode)
        return self.exact(term.node) if term.node.is_string else term

    def double(self, term: Term) -> Term:
        if term.kind is Kind.FLOAT and not term.is_single and not term.node.is_number:
            return term
        return self.cast("to_double", DOUBLE, term)

    def instant(self, node: Node | None) -> Term:
        """In UTC, since some engines read a value's parts in the zone that it was stored with."""
        term = self.term(node, INSTANTS)
        return Term(self.engine.instant(term.node, term.type), TIMESTAMP) if term.type.zoned else term

    def unify(self, nodes: Sequence[Node | None]) -> tuple[list[Term], ColumnType]:
        """Values that are compared or chosen between, converted as DuckDB would, and the type that they share."""
        terms = [self.term(node) for node in nodes]
        typed = [term for term in terms if term.kind is not Kind.NULL and not term.node.is_string]
        if typed and typed[0].kind is not Kind.TEXT:
            terms = [self._read_as(term, typed[0].type) if term.node.is_string else term for term in terms]
        types = [term.type for term in terms if term.kind is not Kind.NULL]
        kinds = {of.kind for of in types}
        require(kinds <= _COMPARABLE)
        if kinds == {Kind.TEXT} and not typed:  # literals alone would take the connection's collation
            terms = [self.exact(terms[0].node), *terms[1:]]
        if Kind.FLOAT in kinds and kinds <= NUMERIC:
            return self._floats(terms)
        if kinds and (
            kinds <= EXACT or (self.functions.booleans_are_integers and kinds == {Kind.BOOLEAN, Kind.INTEGER})
        ):
            places = max(of.scale or 0 for of in types)
            require(max(map(_whole_digits, terms)) + places <= self.functions.max_common_digits)
            return terms, exact_type([0 if of.kind is Kind.BOOLEAN else of.scale for of in types], max)
        if Kind.TIMESTAMP in kinds and kinds <= INSTANTS:
            shared = ColumnType(Kind.TIMESTAMP, zoned=any(of.zoned for of in types))
            if shared.zoned and self.has("to_zoned"):
                terms = [self._zoned(term, shared) for term in terms]
            return terms, shared
        require(len(kinds) <= 1)
        return terms, (types or [terms[0].type])[0]

    def unify_in_place(self, parent: Node, nodes: Sequence[Node | None]) -> tuple[list[Term], ColumnType]:
        terms, shared = self.unify(nodes)
        rewritten = {id(node): self.keep(term) for node, term in zip(nodes, terms, strict=True)}
        for holder in (parent, *parent.args.get("ifs", ())):
            replace_operands(holder, lambda node: rewritten.get(id(node), node))
        return terms, shared

    def _zoned(self, term: Term, of: ColumnType) -> Term:
        """A zoned column stays bare, so that a filter on it can still skip partitions."""
        return term if term.type.zoned and isinstance(term.node, exp.Column) else self.cast("to_zoned", of, term)

    def _floats(self, terms: list[Term]) -> tuple[list[Term], ColumnType]:
        if not self.is_tested:
            require(not any(term.is_single for term in terms))
            return terms, DOUBLE
        if any(term.kind is Kind.FLOAT and not term.is_single for term in terms):
            # Some servers would make an integer of a large float, to compare it with one.
            is_small = all(term.node.is_number for term in terms if term.kind is Kind.FLOAT)
            widened = {Kind.FLOAT} if is_small else NUMERIC
            return [
                self.double(term) if term.kind in widened and not term.node.is_number else term for term in terms
            ], DOUBLE
        # DuckDB narrows the other number, where a server would widen the float and find 0.1 unequal to it.
        require(self.has("to_real"))
        return [self.cast("to_real", REAL, term) if term.kind in EXACT else term for term in terms], REAL

    def _read_as(self, literal: Term, of: ColumnType) -> Term:
        """DuckDB casts a quoted value to the other's type, and rounds it. Only those that need no rounding pass."""
        text = literal.node.name
        if of.kind in NUMERIC and (digits := re.fullmatch(r"-?\d{1,20}(?:\.(\d{1,18}))?", text, re.ASCII)):
            scale = len(digits[1] or "")
            require(of.kind is Kind.FLOAT or of.scale is None or scale <= of.scale)
            return Term(number(text), exact_type([scale], max))
        if of.kind is Kind.BOOLEAN and text.lower() in ("true", "t", "false", "f"):
            return Term(exp.Boolean(this=text[0] in "tT"), BOOLEAN)
        if of.kind in INSTANTS and is_iso_time(text):
            require(of.kind is Kind.TIMESTAMP or " " not in text)
            if of.kind is Kind.DATE:
                return Term(sql("CAST($text AS DATE)", text=literal.node), DATE)
            return Term(sql("CAST($text AS TIMESTAMP)", text=literal.node), TIMESTAMP)
        if of.kind is Kind.TIME and re.fullmatch(CLOCK_TEXT, text):
            return Term(sql("CAST($text AS TIME)", text=literal.node), of)
        require(of.kind is Kind.UUID and re.fullmatch(UUID_TEXT, text))
        return self.call("to_uuid", of, literal)

    @property
    def is_unicode(self) -> bool:
        return self.functions.encoding == "UTF8"

    @cached_property
    def cases(self) -> dict[type[Node], dict[str, str]]:
        """For LOWER and UPPER, what DuckDB makes of each letter that it changes."""
        letters = self.engine.session.workspace.engine.rows(verbatim(_CASED_LETTERS))
        return {
            function: {row[0]: row[at] for row in letters if row[at] != row[0]}
            for at, function in enumerate((exp.Lower, exp.Upper), start=1)
        }


NodeRule = Callable[[TermBuilder, Node], Term]
"""Translates a node whose operands are translated already, or raises `MayDifferError`.

The result may fail on the server, as an overflow does. It must never be another value than DuckDB's.
"""


def exact_type(scales: Sequence[int | None], combine: Callable[[list[int]], int]) -> ColumnType:
    known = [scale for scale in scales if scale is not None]
    scale = combine(known) if len(known) == len(scales) else None
    return INTEGER if scale == 0 else ColumnType(Kind.DECIMAL, scale=scale)


def _whole_digits(term: Term) -> int:
    """The most that an exact number's type has before the point. A computed one is taken to be the widest."""
    if term.node.is_number:
        return len(str(abs(int(term.node.to_py()))))
    return 0 if term.kind is Kind.NULL else (term.type.precision or WIDEST_DECIMAL) - (term.type.scale or 0)


def is_iso_time(text: str) -> bool:
    try:
        date.fromisoformat(text[:10])
    except ValueError:
        return False
    return re.fullmatch(rf"{DAY}( {CLOCK_TEXT})?", text) is not None
