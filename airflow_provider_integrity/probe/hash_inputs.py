"""The texts of a column pair that any two engines can hash.

They are always *sound*: equal texts mean equal values. They are *complete* if equal values also mean equal texts.
Incomplete ones cost time, never a verdict, since they only pick the rows for the exact comparison.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .engines.base import Engine
from .equality import LARGEST_EXACT_FLOAT, WHITESPACE, TypePair, equality_text, plain_text, widened_text
from .sql import Node, number, sql, string
from .types import INSTANTS, NESTED, ColumnType, Kind, NoPortableFormError


@dataclass(frozen=True)
class Operand:
    engine: Engine
    value: Node
    type_pair: TypePair

    @property
    def is_local(self) -> bool:
        return self.engine.is_local


@dataclass(frozen=True)
class HashInputs:
    """One expression per side."""

    nodes: tuple[Node, ...]
    complete: bool


def text_inputs(operands: Sequence[Operand]) -> HashInputs:
    """Sound texts, complete where the engines can make them so. Raises `NoPortableFormError` if there are none."""
    if all(operand.is_local for operand in operands):
        return HashInputs(tuple(equality_text(side.engine, side.value, side.type_pair) for side in operands), True)
    source, target = operands
    if source.type_pair.own.kind is target.type_pair.own.kind is Kind.FLOAT and not (
        target.type_pair.narrows and target.is_local
    ):
        widened = tuple(widened_text(side.engine, side.value, side.type_pair.own) for side in operands)
        return HashInputs(widened, not target.type_pair.narrows)
    if source.type_pair.as_json or source.type_pair.own.kind in NESTED:
        return _as_written(operands)
    texts = [
        (equality_text(side.engine, side.value, side.type_pair), True) if side.is_local else _pushed_down(side)
        for side in operands
    ]
    return HashInputs(tuple(node for node, _ in texts), all(complete for _, complete in texts))


def quick_inputs(operands: Sequence[Operand]) -> HashInputs:
    """As `text_inputs`, but JSON is left as it is written: most copies keep it so, and parsing is slow."""
    kinds = {operand.type_pair.own.kind for operand in operands}
    return _as_written(operands) if Kind.JSON in kinds and not kinds & NESTED else text_inputs(operands)


def coarse_inputs(operands: Sequence[Operand]) -> tuple[Node, ...] | None:
    """Texts that are equal for equal values, and perhaps for others too: enough to put a key in its bucket."""
    texts = text_inputs(operands)
    if texts.complete:
        return texts.nodes
    kinds, rule = {operand.type_pair.own.kind for operand in operands}, operands[0].type_pair.rule
    if kinds == {Kind.TEXT, Kind.UUID}:
        return tuple(_without(node, WHITESPACE + "\f{}-") for node in texts.nodes)
    if kinds == {Kind.TEXT} and not rule.ignore_case:
        return tuple(sql("NULLIF($text, '')", text=_without(node, WHITESPACE)) for node in texts.nodes)
    return None


def _as_written(operands: Sequence[Operand]) -> HashInputs:
    source, target = (side.type_pair for side in operands)
    if not source.as_json and _float_widths(source.own) != _float_widths(target.own):
        raise NoPortableFormError  # 0.1 prints alike at 32 and 64 bits
    return HashInputs(tuple(side.engine.text(side.value, side.type_pair.own) for side in operands), False)


def _float_widths(of: ColumnType) -> list[int]:
    if of.fields:
        return [bits for _, field in sorted(of.fields, key=lambda named: named[0]) for bits in _float_widths(field)]
    return [of.bits if of.kind is Kind.FLOAT else 0]


def _without(text: Node, characters: str) -> Node:
    for character in characters:
        text = sql("REPLACE($text, $character, '')", text=text, character=string(character))
    return text


def _pushed_down(side: Operand) -> tuple[Node, bool]:
    engine, value, type_pair = side.engine, side.value, side.type_pair
    if type_pair.own.kind is Kind.TEXT:
        return _pushed_down_text(side)
    if type_pair.converts:
        raise NoPortableFormError
    if type_pair.zone:
        in_utc = engine.from_zone(engine.instant(value, type_pair.own), type_pair.zone)
        return engine.text(in_utc, ColumnType(Kind.TIMESTAMP, precision=6)), True
    if type_pair.meets_integers:
        # Past 2^53 a float's shortest decimal is not its value, so it must equal no integer's text.
        text = widened_text(engine, value, type_pair.own)
        guarded = sql(
            "CASE WHEN ABS($value) < $limit THEN $text ELSE $marked END",
            value=value,
            limit=number(LARGEST_EXACT_FLOAT),
            text=text,
            marked=engine.concat([text, string("~")]),
        )
        return guarded, False
    return plain_text(engine, value, type_pair), True


def _pushed_down_text(side: Operand) -> tuple[Node, bool]:
    engine, type_pair, rule, other = side.engine, side.type_pair, side.type_pair.rule, side.type_pair.other.kind
    if type_pair.zone or other is Kind.BINARY:
        raise NoPortableFormError
    text = engine.text(side.value, type_pair.own)
    if rule.trim:
        text = sql("TRIM($text)", text=text)
    if other is Kind.UUID or (rule.ignore_case and not type_pair.reads_text):
        text = sql("LOWER($text)", text=text)
    if rule.empty_is_null:
        text = sql("NULLIF($text, '')", text=text)
    if other in INSTANTS:
        midnight = engine.concat([text, string(" 00:00:00")])
        text = sql(
            "CASE WHEN $text LIKE '____-__-__' THEN $midnight ELSE REPLACE($text, 'T', ' ') END",
            text=text,
            midnight=midnight,
        )
    if other is Kind.BOOLEAN:
        text = sql("CASE LOWER($text) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE $text END", text=text)
    return text, not (type_pair.reads_text or rule.trim or rule.ignore_case)
