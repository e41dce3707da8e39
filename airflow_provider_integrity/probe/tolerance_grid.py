"""Cells no wider than a tolerance. Two values in one cell are within it, so a hash may take the cell for the value.

Values on both sides of an edge hash differently, which only nominates their rows. So the edges lie where such values
are rare: about halfway between round numbers, and on whole units of time, where a cut leaves a time in its cell.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from ..model.spec import Tolerant
from .engines.base import Engine
from .hash_inputs import Operand, text_inputs
from .sql import Node, any_of, number, sql, string
from .typed_values import EXACT_NUMBERS, computes, double, has_microseconds, is_ordinary_time, is_within_size
from .types import Kind

SMALLEST, LARGEST = 1e-30, 1e30
"""Of the tolerances and sizes that doubles are trusted with."""
_OFFSET = 0.5007  # a half goes up, as in rounding, and noise does not take it across the edge
_OFF_THE_GRID = 2**60  # no cell's number
# Many times what a cast and the arithmetic can add. A tolerance measures a float's shortest decimal, not its bits.
_RELATIVE_ERROR = {64: 2.0**-48, 32: 2.0**-23}
_LOGARITHM_ERROR = 2e-13
# A cell's width in seconds, and how many characters of a timestamp without its point tell the cell.
_TIME_CELLS = (
    (Decimal(86400), 10), (Decimal(3600), 13), (Decimal(600), 15), (Decimal(60), 16), (Decimal(10), 18),
    *((Decimal(1).scaleb(-places), 19 + places) for places in range(7)),
)  # fmt: skip
_MICROSECOND = Decimal("0.000001")


@dataclass(frozen=True)
class Cell:
    number: Node
    """A BIGINT that is NULL only for NULL."""
    is_on_grid: Node
    """Where it is not, the number says nothing and the value itself must be hashed."""


def cells(operands: Sequence[Operand]) -> list[Cell] | None:
    """Each side's, if the column has a tolerance and arithmetic can find them."""
    rule, types = operands[0].type_pair.rule, [side.type_pair.own for side in operands]
    kinds = {of.kind for of in types}
    if not rule.tolerates or not all(map(computes, operands)):
        return None
    if kinds <= {*EXACT_NUMBERS, Kind.FLOAT}:
        bits = min(of.bits if of.kind is Kind.FLOAT else 64 for of in types)
        found = [number_cell(side.engine, side.value, rule, bits) for side in operands]
    elif all(side.is_local and not side.type_pair.zone for side in operands) and (cell := _time_cell(operands)):
        found = [_epoch_cell(side, int(cell[0] / _MICROSECOND)) for side in operands]
    else:
        return None
    return [cell for cell in found if cell] or None


def number_cell(engine: Engine, value: Node, rule: Tolerant, bits: int) -> Cell | None:
    """Of even width where the absolute tolerance is the wider, and of even ratio beyond."""
    error, absolute, relative = _RELATIVE_ERROR[bits], float(rule.absolute), float(rule.relative)
    size = engine.widen_float(value)
    branches: list[tuple[Node, Node]] = []
    if SMALLEST <= absolute <= LARGEST:
        # The two floors differ only in a sliver at each edge, which their sum makes a cell of its own.
        floors = [
            sql("FLOOR($size * $scale + $offset)", size=size, scale=double(scale), offset=double(_OFFSET))
            for scale in ((1 - error) / absolute, (1 + error) / absolute)
        ]
        reach = min(absolute / error / 8, absolute / relative if relative else math.inf)
        branches += [
            (is_within_size(value, absolute / 4), number(0)),  # PostgreSQL refuses a product that underflows
            (is_within_size(value, reach), sql("4 * ($low + $high)", low=floors[0], high=floors[1])),
        ]
    if (width := math.log1p(min(relative, 1)) - 2 * error - _LOGARITHM_ERROR) > _LOGARITHM_ERROR:
        template = "4 * FLOOR(LN(ABS($size)) * $scale + $offset) + $sign"
        for sign, ends in enumerate(((SMALLEST, LARGEST), (-LARGEST, -SMALLEST)), 1):
            in_range = sql("$value BETWEEN $least AND $most", value=value, least=double(ends[0]), most=double(ends[1]))
            cell = sql(template, size=size, scale=double(1 / width), offset=double(_OFFSET), sign=number(sign))
            branches.append((in_range, cell))
    return _first_of(value, branches) if branches else None


def _first_of(value: Node, branches: Sequence[tuple[Node, Node]]) -> Cell:
    chosen = sql("CASE WHEN $value IS NOT NULL THEN $marker END", value=value, marker=number(_OFF_THE_GRID))
    for condition, cell in reversed(branches):
        template = "CASE WHEN $condition THEN CAST($cell AS BIGINT) ELSE $otherwise END"
        chosen = sql(template, condition=condition, cell=cell, otherwise=chosen)
    return Cell(chosen, any_of(condition for condition, _ in reversed(branches)))


def _time_cell(operands: Sequence[Operand]) -> tuple[Decimal, int] | None:
    types = [side.type_pair.own for side in operands]
    if any(of.kind is not Kind.TIMESTAMP for of in types) or not all(map(computes, operands)):
        return None
    tolerance = operands[0].type_pair.rule.absolute
    widest = tolerance + _MICROSECOND * all(map(has_microseconds, types))  # a cell does not hold its upper edge
    return next((cell for cell in _TIME_CELLS if cell[0] <= widest), None) if tolerance else None


def _epoch_cell(side: Operand, microseconds: int) -> Cell:
    engine, of = side.engine, side.type_pair.own
    if has_microseconds(of):
        instant, width = engine.instant(side.value, of), microseconds
        since, is_on_grid = engine.native("epoch_us({v})", v=instant), is_ordinary_time(engine, instant)
    else:
        instant, width = engine.native("CAST({v} AS TIMESTAMP_NS)", v=side.value), microseconds * 1000
        since, is_on_grid = engine.native("epoch_ns({v})", v=instant), engine.native("isfinite({v})", v=instant)
    floor = engine.native("({n} // {width} - CAST({n} % {width} < 0 AS BIGINT))", n=since, width=number(width))
    return _first_of(side.value, [(is_on_grid, floor)])


def cut_times(operands: Sequence[Operand]) -> tuple[Node, ...] | None:
    """Timestamps' texts, cut to their cells. Servers share no arithmetic on times."""
    if not (cell := _time_cell(operands)):
        return None
    return tuple(
        cut_time(side.engine, side.engine.instant(side.value, side.type_pair.own), text, cell[1])
        for side, text in zip(operands, text_inputs(operands).nodes, strict=True)
    )


def cut_time(engine: Engine, instant: Node, text: Node, length: int) -> Node:
    padded = engine.concat([sql("REPLACE($text, '.', '')", text=text), string("000000")]) if length > 19 else text
    return sql(
        "CASE WHEN $is_on_grid THEN SUBSTRING($padded, 1, $length) ELSE $text END",
        is_on_grid=is_ordinary_time(engine, instant),
        padded=padded,
        length=number(length),
        text=text,
    )
