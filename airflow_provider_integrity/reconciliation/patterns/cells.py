"""Patterns in the cells of one drifted column."""

from collections.abc import Iterator
from decimal import Decimal

from ...model.reconcile_result import Pattern
from ...probe.equality import WHITESPACE
from ...probe.sql import Node, number, sql, string
from ...probe.types import INSTANTS, NUMBERS, Kind
from ..columns.pairing import TARGET
from ..diff.differences import Differences
from .drifted_cells import DriftedCells
from .times import time_patterns

_ENOUGH_ROWS = 2
_MAX_DECODED = 200_000

# name, condition on the source's cell `s` and the target's `t`, sentence, the rule that accepts it
_ANY_TYPE = (
    ("nulled", "s <> '' AND t IS NULL", "{column} became NULL", None),
    ("null_became_zero", "s IS NULL AND t = '0'", "NULL became 0 in {column}", None),
)
_EMPTY = (
    ("null_became_empty", "s IS NULL AND t = ''", "NULL became '' in {column}", "empty_is_null: true"),
    ("empty_became_null", "s = '' AND t IS NULL", "'' became NULL in {column}", "empty_is_null: true"),
)
_TEXT = (
    (
        "null_spelled_out",
        r"s IS NULL AND LOWER(t) IN ('null', 'none', 'nan', '\n')",
        "NULL became text in {column}",
        None,
    ),
    ("whitespace", "TRIM(s, $space) = TRIM(t, $space)", "{column} differs only in outer whitespace", "trim: true"),
    ("letter_case", "LOWER(s) = LOWER(t)", "{column} differs only in letter case", "ignore_case: true"),
)


def cell_patterns(differences: Differences, name: str) -> Iterator[Pattern]:
    plan = differences.plan
    index = next(index for index, pair in enumerate(plan.pairs) if pair.name == name)
    cells, kind = DriftedCells(differences, name, index), plan.pairs[index].compared_as(plan.relations).kind
    simple = (*_ANY_TYPE, *(_EMPTY if kind is not Kind.BINARY else ()), *(_TEXT if kind is Kind.TEXT else ()))
    conditions = [sql(condition, space=string(WHITESPACE)) for _, condition, _, _ in simple]
    conditions.append(sql("s IS NOT NULL AND t IS NOT NULL"))
    *counts, both = cells.query("SELECT $counts FROM ($cells)", counts=[_count(node) for node in conditions])[0]
    for (pattern, _, claim, rule), count in zip(simple, counts, strict=True):
        if count:
            yield cells.pattern(pattern, claim, count, rule)
    if kind is Kind.TEXT and both:
        yield from _misdecoded(cells)
    if both >= _ENOUGH_ROWS:
        if kind is Kind.TEXT:
            yield from _cut(cells, both)
        elif kind in NUMBERS and kind is not Kind.BOOLEAN:
            yield from _arithmetic(cells, both)
        elif kind in INSTANTS:
            yield from time_patterns(cells, both)


def _count(condition: Node) -> Node:
    return sql("COUNT(*) FILTER (WHERE $condition)", condition=condition)


def _cut(cells: DriftedCells, both: int) -> Iterator[Pattern]:
    cut, shortest, longest = cells.query(
        """SELECT COUNT(*) FILTER (WHERE STARTS_WITH(s, t) AND RTRIM(s, $space) <> t), MIN(LENGTH(t)), MAX(LENGTH(t))
           FROM ($cells) WHERE s <> t""",
        space=string(WHITESPACE),
    )[0]
    if cut == both and 0 < shortest == longest:
        yield cells.pattern("cut", f"{{column}} is cut at {longest:,} character{'s' * (longest > 1)}", both)


def _misdecoded(cells: DriftedCells) -> Iterator[Pattern]:
    rows = cells.query(
        "SELECT s, t FROM ($cells) WHERE s <> t AND STRLEN(s) > LENGTH(s) ORDER BY s, t LIMIT $most",
        most=number(_MAX_DECODED),
    )
    garbled = sum(target in _wrong_readings(source) for source, target in rows)
    if garbled:
        yield cells.pattern("wrong_encoding", "{column} was decoded in the wrong encoding", garbled)


def _wrong_readings(text: str) -> set[str]:
    legacy = ("cp1252", "latin-1")
    return {
        *(text.encode().decode(encoding, "replace") for encoding in (*legacy, "ascii")),
        *(text.encode(encoding, "replace").decode("utf-8", "replace") for encoding in legacy),
        *(text.encode(encoding, "replace").decode(encoding) for encoding in (*legacy, "ascii")),
    }


def _arithmetic(cells: DriftedCells, both: int) -> Iterator[Pattern]:
    exact, sizes, places, least, most, widest, shrunk, flipped, times_100, by_100 = cells.query(
        r"""SELECT COUNT(*), COUNT(DISTINCT a), MAX(LENGTH(RTRIM(SPLIT_PART(t, '.', 2), '0'))), MIN(b - a), MAX(b - a),
                   MAX(ABS(b - a)), BOOL_AND(ABS(b) < ABS(a)), BOOL_AND(b = -a),
                   BOOL_AND(TRY(a * 100) IS NOT DISTINCT FROM b), BOOL_AND(TRY(b * 100) IS NOT DISTINCT FROM a)
            FROM (SELECT t, TRY_CAST(s AS DECIMAL(38, 20)) AS a, TRY_CAST(t AS DECIMAL(38, 20)) AS b FROM ($cells)
                  WHERE REGEXP_FULL_MATCH(s, $shape) AND REGEXP_FULL_MATCH(t, $shape))""",
        shape=string(r"-?\d{1,17}(\.\d{1,20})?"),
    )[0]
    if exact != both:
        return
    unit, digits = Decimal(1).scaleb(-places), f"{places} place{'s' * (places != 1)}" if places else "whole numbers"
    if widest <= unit / 2:
        # Only in a column that holds no finer digits is a value within half a unit sure to be the rounded one.
        of = cells.types[TARGET]
        scale = 0 if of.kind is Kind.INTEGER else of.scale if of.kind is Kind.DECIMAL else None
        half = Decimal(0) if scale is None else Decimal(5).scaleb(-scale - 1)
        claim = f"{{column}} is rounded to {digits}"
        yield cells.lossy_pattern("rounded", claim, both, "round", f"{half:f}" if widest <= half else None)
    elif widest < unit and shrunk:
        yield cells.lossy_pattern("truncated", f"{{column}} is cut to {digits}", both, "cut")
    elif flipped:
        yield cells.pattern("sign_flipped", "{column} has the opposite sign", both)
    elif times_100 or by_100:
        yield cells.pattern("scaled", f"{{column}} is 100 times {'larger' if times_100 else 'smaller'}", both)
    elif least == most and sizes > 1:
        pattern = cells.pattern("offset", f"{{column}} is {'higher' if most > 0 else 'lower'} by one amount", both)
        pattern.detail = f"The amount is {widest.normalize():f}."
        yield pattern
