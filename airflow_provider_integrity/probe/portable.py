"""The forms of a column pair that any two engines can hash.

A form is always *sound*: equal forms mean equal values. It is *complete* if equal values also mean equal forms.
An incomplete form costs time, never a verdict, since it only nominates rows for the exact comparison.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .engines.base import Engine
from .forms import LARGEST_EXACT_FLOAT, WHITESPACE, Facing, exact_form, plain_form, widened_text
from .sql import Node, number, sql, string
from .types import INSTANTS, NESTED, ColumnType, Kind, NoPortableFormError


@dataclass(frozen=True)
class Operand:
    engine: Engine
    value: Node
    facing: Facing

    @property
    def is_local(self) -> bool:
        return self.engine.path == "embedded"


@dataclass(frozen=True)
class Forms:
    """One expression per side."""

    nodes: tuple[Node, ...]
    complete: bool


def text_forms(operands: Sequence[Operand]) -> Forms:
    """Sound texts, complete where the engines can make them so. Raises `NoPortableFormError` if there are none."""
    if all(operand.is_local for operand in operands):
        return Forms(tuple(exact_form(side.engine, side.value, side.facing) for side in operands), True)
    source, target = operands
    if source.facing.own.kind is target.facing.own.kind is Kind.FLOAT and not (
        target.facing.narrows and target.is_local
    ):
        widened = tuple(widened_text(side.engine, side.value, side.facing.own) for side in operands)
        return Forms(widened, not target.facing.narrows)
    if source.facing.as_json or source.facing.own.kind in NESTED:
        return _as_spelled(operands)
    forms = [
        (exact_form(side.engine, side.value, side.facing), True) if side.is_local else _pushed_down(side)
        for side in operands
    ]
    return Forms(tuple(node for node, _ in forms), all(complete for _, complete in forms))


def quick_forms(operands: Sequence[Operand]) -> Forms:
    """As `text_forms`, but JSON is left as it is spelled: most copies keep the spelling, and parsing is slow."""
    kinds = {operand.facing.own.kind for operand in operands}
    return _as_spelled(operands) if Kind.JSON in kinds and not kinds & NESTED else text_forms(operands)


def coarse_forms(operands: Sequence[Operand]) -> tuple[Node, ...] | None:
    """Texts that are equal for equal values, and perhaps for others too: enough to put a key in its bucket."""
    forms = text_forms(operands)
    if forms.complete:
        return forms.nodes
    kinds, rule = {operand.facing.own.kind for operand in operands}, operands[0].facing.rule
    if kinds == {Kind.TEXT, Kind.UUID}:
        return tuple(_without(node, WHITESPACE + "\f{}-") for node in forms.nodes)
    if kinds == {Kind.TEXT} and not rule.ignore_case:
        return tuple(sql("NULLIF($text, '')", text=_without(node, WHITESPACE)) for node in forms.nodes)
    return None


def _as_spelled(operands: Sequence[Operand]) -> Forms:
    source, target = (side.facing for side in operands)
    if not source.as_json and _float_widths(source.own) != _float_widths(target.own):
        raise NoPortableFormError  # 0.1 is spelled alike at 32 and 64 bits
    return Forms(tuple(side.engine.text(side.value, side.facing.own) for side in operands), False)


def _float_widths(of: ColumnType) -> list[int]:
    if of.fields:
        return [bits for _, field in sorted(of.fields, key=lambda named: named[0]) for bits in _float_widths(field)]
    return [of.bits if of.kind is Kind.FLOAT else 0]


def _without(text: Node, characters: str) -> Node:
    for character in characters:
        text = sql("REPLACE($text, $character, '')", text=text, character=string(character))
    return text


def _pushed_down(side: Operand) -> tuple[Node, bool]:
    engine, value, facing = side.engine, side.value, side.facing
    if facing.own.kind is Kind.TEXT:
        return _pushed_down_text(side)
    if facing.converts:
        raise NoPortableFormError
    if facing.zone:
        in_utc = engine.from_zone(engine.instant(value, facing.own), facing.zone)
        return engine.text(in_utc, ColumnType(Kind.TIMESTAMP, precision=6)), True
    if facing.meets_integers:
        # Past 2^53 a float's shortest decimal is not its value, so it must equal no integer's text.
        text = widened_text(engine, value, facing.own)
        form = sql(
            "CASE WHEN ABS($value) < $limit THEN $text ELSE $marked END",
            value=value,
            limit=number(LARGEST_EXACT_FLOAT),
            text=text,
            marked=engine.concat([text, string("~")]),
        )
        return form, False
    return plain_form(engine, value, facing), True


def _pushed_down_text(side: Operand) -> tuple[Node, bool]:
    engine, facing, rule, other = side.engine, side.facing, side.facing.rule, side.facing.other.kind
    if facing.zone or other is Kind.BINARY:
        raise NoPortableFormError
    text = engine.text(side.value, facing.own)
    if rule.trim:
        text = sql("TRIM($text)", text=text)
    if other is Kind.UUID or (rule.ignore_case and not facing.reads_text):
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
    return text, not (facing.reads_text or rule.trim or rule.ignore_case)
