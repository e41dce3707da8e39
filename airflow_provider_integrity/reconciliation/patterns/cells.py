"""Patterns in the cells of one drifted column: NULLs, text, numbers, and times in another zone or precision."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from ...model.reconcile_result import Pattern
from ...probe.equality import WHITESPACE
from ...probe.relation import Relation
from ...probe.sql import Node, aliased, column, number, sql, string
from ...probe.typed_values import EXACT_NUMBERS, MOST_DIGITS, as_decimal, has_microseconds
from ...probe.types import INSTANTS, NUMBERS, TEXT, ColumnType, Kind
from ...probe.workspace.casts import read_text
from ..columns.pairing import SIDES, SOURCE, TARGET, ColumnPair
from ..diff.differences import Differences, changed_column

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
    (
        "whitespace",  # TRIM is slow, so it waits for a sign of any
        "CASE WHEN LEAST(s, t, RIGHT(s, 1), RIGHT(t, 1)) < '!' THEN TRIM(s, $space) = TRIM(t, $space) END",
        "{column} differs only in outer whitespace",
        "trim: true",
    ),
    ("letter_case", "LOWER(s) = LOWER(t)", "{column} differs only in letter case", "ignore_case: true"),
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Dozens of zones share each offset. These are the names that people know them by.
_WELL_KNOWN = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Sao_Paulo"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow", "Africa/Lagos", "Africa/Johannesburg"),
    *("Asia/Dubai", "Asia/Karachi", "Asia/Kolkata", "Asia/Bangkok", "Asia/Shanghai", "Asia/Tokyo"),
    *("Australia/Sydney", "Pacific/Auckland", "America/Phoenix", "America/Bogota", "America/Mexico_City"),
)
_UNITS = (("day", 86_400_000_000), ("hour", 3_600_000_000), ("minute", 60_000_000), ("second", 1_000_000),
          ("millisecond", 1000), ("microsecond", 1))  # fmt: skip
_QUARTER_HOUR = 900_000_000
_WIDEST_OFFSET = 14 * 3_600_000_000
_SHAPE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
_NAMES_A_ZONE = r":\d\d([.,]\d+)?\s?(Z|UTC|[+-][\d:]+)\s*$"
_TIMES = """
    SELECT s, t, EPOCH_US(TRY_CAST(x AS TIMESTAMP)) AS a, EPOCH_US(TRY_CAST(y AS TIMESTAMP)) AS b
    FROM (SELECT s, t, $source AS x, $target AS y FROM ($cells))
    WHERE REGEXP_FULL_MATCH(x, $shape) AND REGEXP_FULL_MATCH(y, $shape)
"""
_TYPED_TIMES = """
    SELECT * FROM (SELECT s, t, EPOCH_US(v) AS a, EPOCH_US(w) AS b FROM ($cells))
    WHERE a BETWEEN $first AND $last AND b BETWEEN $first AND $last
"""
_CALENDAR = [(end.replace(tzinfo=UTC) - _EPOCH) // timedelta(microseconds=1) for end in (datetime.min, datetime.max)]
_SAMPLE_ROWS = 4096
_WHOLE_DIGITS, _PLACES = 17, 20
_NUMBERS = """
    SELECT t, TRY_CAST(s AS DECIMAL(38, 20)) AS a, TRY_CAST(t AS DECIMAL(38, 20)) AS b FROM ($cells)
    WHERE REGEXP_FULL_MATCH(s, $shape) AND REGEXP_FULL_MATCH(t, $shape)
"""
_TYPED_NUMBERS = """
    SELECT t, $a AS a, $b AS b FROM ($cells) WHERE v > -$size AND v < $size AND w > -$size AND w < $size
"""
# Those that cost time, and that a sample can rule out.
_MEASURES = {
    "places": "MAX(LENGTH(RTRIM(SPLIT_PART(t, '.', 2), '0')))",
    "shrunk": "BOOL_AND(ABS(b) < ABS(a))",
    "flipped": "BOOL_AND(b = -a)",
    "times_100": "BOOL_AND(TRY(a * 100) IS NOT DISTINCT FROM b)",
    "by_100": "BOOL_AND(TRY(b * 100) IS NOT DISTINCT FROM a)",
}


@dataclass(frozen=True)
class DriftedCells:
    differences: Differences
    name: str
    index: int

    @property
    def count(self) -> int:
        return self.differences.counts.column_counts[self.name]

    @property
    def pair(self) -> ColumnPair:
        return self.differences.plan.pairs[self.index]

    @property
    def types(self) -> tuple[ColumnType, ColumnType]:
        return self.pair.types(self.differences.plan.relations)

    @property
    def typed(self) -> ColumnType:
        held = self.differences.typed(self.index, SOURCE)
        return held.type if held else TEXT

    @property
    def keys(self) -> Relation:
        return self.differences.settled.where(column(changed_column(self.index)))

    def query(self, template: str, **slots: Any) -> list[tuple[Any, ...]]:
        """`$cells` is a query for the source's cell `s` and the target's `t`. `v` and `w` are the same, `typed`."""
        outputs = []
        for side, (text, value) in enumerate((("s", "v"), ("t", "w"))):
            shown, typed = self.differences.shown(self.index, side), self.differences.typed(self.index, side)
            held = column(typed.name) if typed else shown
            if typed and typed.type.kind is Kind.TIMESTAMP and has_microseconds(typed.type):
                held = self.keys.engine.instant(held, typed.type)  # EPOCH_US would take seconds to nanoseconds
            outputs += [aliased(shown, text), aliased(held, value)]
        return self.keys.engine.rows(sql(template, cells=self.keys.select(outputs), **slots))

    def pattern(self, name: str, claim: str, count: int, rule: str | None = None, advice: str | None = None) -> Pattern:
        rows = f"all {count:,}" if count == self.count else f"{count:,} of the {self.count:,}"
        noun = "row" if self.count == self.differences.whole.counts.column_counts.get(self.name) else "listed row"
        where = f"the one {noun}" if self.count == 1 else f"{rows} {noun}s"
        key = self.name if re.fullmatch(r"\w+", self.name) else json.dumps(self.name)
        return Pattern(
            name=name,
            sentence=f"{claim.replace('{column}', self.name)}, in {where} where it differs.",
            kind="drifted",
            column=self.name,
            count=count,
            rule=rule and f"rules: {{{key}: {{{rule}}}}}",
            advice=advice,
        )

    def lossy_pattern(self, name: str, claim: str, count: int, verb: str, tolerance: str | None = None) -> Pattern:
        """Of lost digits. `tolerance` is one that passes these and nothing else, if there is one."""
        # The rows of a repeated key are compared exactly.
        if tolerance and not self.keys.where(sql("source_rows > 1 OR target_rows > 1")).count_rows():
            return self.pattern(name, claim, count, f"tolerance: {tolerance}")
        advice = f"No tolerance accepts just this. If it is intended, {verb} the source's values too, in a query."
        return self.pattern(name, claim, count, advice=advice)


def cell_patterns(differences: Differences, name: str) -> Iterator[Pattern]:
    plan = differences.plan
    cells = DriftedCells(differences, name, [pair.name for pair in plan.pairs].index(name))
    kind = cells.pair.compared_as(plan.relations).kind
    simple = (*_ANY_TYPE, *(_EMPTY if kind is not Kind.BINARY else ()), *(_TEXT if kind is Kind.TEXT else ()))
    conditions = [sql(condition, space=string(WHITESPACE)) for _, condition, _, _ in simple]
    conditions.append(sql("s IS NULL OR t IS NULL"))
    outputs = [sql("COUNT(*) FILTER (WHERE $condition)", condition=node) for node in conditions]
    may_show = sql("TRUE" if cells.typed == TEXT else "v IS NULL OR w IS NULL")  # the others need no texts
    *counts, nulls = cells.query("SELECT $counts FROM ($cells) WHERE $may_show", counts=outputs, may_show=may_show)[0]
    both = cells.count - nulls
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


def _cut(cells: DriftedCells, both: int) -> Iterator[Pattern]:
    if cells.query("SELECT 1 FROM ($cells) WHERE NOT STARTS_WITH(s, t) LIMIT 1"):
        return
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


@dataclass(frozen=True)
class _Numbers:
    """Of the cells in which both sides have a number: the source's `a` and the target's `b`."""

    count: int
    varies: bool
    least: Decimal
    most: Decimal
    """Of `b - a`."""
    places: int | None = None
    shrunk: bool = False
    flipped: bool = False
    times_100: bool = False
    by_100: bool = False

    @property
    def widest(self) -> Decimal:
        return max(self.least.copy_abs(), self.most.copy_abs())

    @property
    def unit(self) -> Decimal:
        """Of the target's last place."""
        return Decimal(0) if self.places is None else Decimal(1).scaleb(-self.places)


def _measured(cells: DriftedCells, measures: Sequence[str], limit: int | None = None) -> _Numbers:
    of, scale = cells.typed, cells.typed.scale or 0
    is_typed = of.kind in EXACT_NUMBERS and of.precision is not None and scale <= _PLACES
    digits = min(_WHOLE_DIGITS + 1 + scale, MOST_DIGITS)
    rows = (_TYPED_NUMBERS if is_typed else _NUMBERS) + (f" LIMIT {limit:d}" if limit else "")
    count, varies, least, most, *more = cells.query(
        f"SELECT COUNT(*), MIN(a) < MAX(a), MIN(b - a), MAX(b - a), $measures FROM ({rows})",
        measures=[sql(_MEASURES[name]) for name in measures],
        shape=string(rf"-?\d{{1,{_WHOLE_DIGITS}}}(\.\d{{1,{_PLACES}}})?"),
        size=number(10**_WHOLE_DIGITS),
        **{name: as_decimal(column(value), digits, scale) for name, value in ("av", "bw") if is_typed},
    )[0]
    return _Numbers(count, varies, least, most, **dict(zip(measures, more, strict=True)))


def _arithmetic(cells: DriftedCells, both: int) -> Iterator[Pattern]:
    found = _measured(cells, list(_MEASURES), _SAMPLE_ROWS)
    if found.count == _SAMPLE_ROWS < both:
        possible = [name for name in ("flipped", "times_100", "by_100") if getattr(found, name)]
        if found.widest <= found.unit / 2 or (found.widest < found.unit and found.shrunk):
            possible += ["places", "shrunk"]
        found = _measured(cells, possible) if possible or found.least == found.most else found
    if found.count != both:
        return
    places, unit, widest = found.places, found.unit, found.widest
    digits = f"{places} place{'s' * (places != 1)}" if places else "whole numbers"
    if unit and widest <= unit / 2:
        # Only in a column that holds no finer digits is a value within half a unit sure to be the rounded one.
        of = cells.types[TARGET]
        scale = 0 if of.kind is Kind.INTEGER else of.scale if of.kind is Kind.DECIMAL else None
        half = Decimal(0) if scale is None else Decimal(5).scaleb(-scale - 1)
        claim = f"{{column}} is rounded to {digits}"
        yield cells.lossy_pattern("rounded", claim, both, "round", f"{half:f}" if widest <= half else None)
    elif widest < unit and found.shrunk:
        yield cells.lossy_pattern("truncated", f"{{column}} is cut to {digits}", both, "cut")
    elif found.flipped:
        yield cells.pattern("sign_flipped", "{column} has the opposite sign", both)
    elif found.times_100 or found.by_100:
        yield cells.pattern("scaled", f"{{column}} is 100 times {'larger' if found.times_100 else 'smaller'}", both)
    elif found.least == found.most and found.varies:
        pattern = cells.pattern(
            "offset", f"{{column}} is {'higher' if found.most > 0 else 'lower'} by one amount", both
        )
        pattern.detail = f"The amount is {widest.normalize():f}."
        yield pattern


def zones_with_offsets(offsets: Sequence[tuple[timedelta, timedelta]], among: Set[str]) -> Iterator[str]:
    """Each pair is a time since the epoch and the offset then. The best known zones come first."""
    names = {name for name in among & available_timezones() if "/" in name}
    for name in dict.fromkeys([*filter(names.__contains__, _WELL_KNOWN), *sorted(names)]):
        zone = ZoneInfo(name)
        try:
            if all((_EPOCH + since).astimezone(zone).utcoffset() == offset for since, offset in offsets):
                yield name
        except OverflowError:  # the first or the last day of the calendar
            continue


def changes_clock(zone: str, local: datetime) -> bool:
    """Whether a time in the zone is another in UTC, whichever instant it means."""
    return all(local.replace(tzinfo=ZoneInfo(zone), fold=fold).utcoffset() for fold in (0, 1))


@dataclass(frozen=True)
class _Times:
    """The cells in which both sides have a time, with those as microseconds: the source's `a` and the target's `b`."""

    cells: DriftedCells
    count: int

    def query(self, template: str, **slots: Any) -> list[tuple[Any, ...]]:
        engine = self.cells.keys.engine
        source, target = (
            read_text(engine, column(name), ColumnType(Kind.TIMESTAMP)) if of.kind is Kind.TEXT else column(name)
            for name, of in zip("st", self.cells.types, strict=True)
        )
        is_typed = self.cells.typed.kind is Kind.TIMESTAMP and has_microseconds(self.cells.typed)
        template = template.replace("$times", f"({_TYPED_TIMES if is_typed else _TIMES})")
        slots |= {"first": number(_CALENDAR[0]), "last": number(_CALENDAR[1])}
        return self.cells.query(template, source=source, target=target, shape=string(_SHAPE), **slots)


def time_patterns(cells: DriftedCells, both: int) -> Iterator[Pattern]:
    if any(operand.type_pair.zone for operand in cells.pair.operands(cells.differences.plan.relations)):
        return  # the cells are as stored, not as they were compared
    times = _Times(cells, both)
    exact, least, most, in_quarters, *truncated = times.query(
        "SELECT COUNT(b - a), MIN(b - a), MAX(b - a), BOOL_AND((b - a) % $quarter = 0), $truncated FROM $times",
        quarter=number(_QUARTER_HOUR),
        truncated=[sql("BOOL_AND(b % $unit = 0 AND ABS(b - a) < $unit)", unit=number(size)) for _, size in _UNITS],
    )[0]
    if exact != both or least == most == 0:
        return
    coarse = next((unit for unit, holds in reversed(list(zip(_UNITS, truncated, strict=True))) if holds), None)
    claim = f"{{column}} is {_shift(least, most)}"
    if in_quarters and max(-least, most) <= _WIDEST_OFFSET and (pattern := _in_a_zone(times, claim)):
        yield pattern
    elif least == most and (coarse is None or in_quarters):
        yield cells.pattern("time_shift", claim, both, advice="No rule accepts just this shift.")
    elif coarse:
        claim = f"{{column}} keeps only whole {coarse[0]}s"
        yield cells.lossy_pattern("time_precision", claim, both, "round" if most > 0 else "truncate")


def _shift(least: int, most: int) -> str:
    spans = []
    for shift in sorted({least, most}, key=abs):
        unit, size = next((unit, size) for unit, size in _UNITS if shift % size == 0)
        spans.append(f"{abs(shift) // size} {unit}{'s' * (abs(shift) > size)} {'later' if shift > 0 else 'earlier'}")
    return spans[0] if least == most else f"between {spans[0]} and {spans[1]}"


def _in_a_zone(times: _Times, claim: str) -> Pattern | None:
    """Claimed when one side holds the other's instants as the clocks of one zone showed them."""
    cells = times.cells
    zoned = [_stores_a_zone(times, side) for side in (SOURCE, TARGET)]
    # The rule reads the side that stores no zone, and so has an effect only if there is just one.
    sides = [zoned.index(False)] if sum(zoned) == 1 else [TARGET, SOURCE]
    local, zone = next(((side, zone) for side in sides if (zone := _find_zone(times, side))), (SOURCE, None))
    if zone is None:
        return None
    fits = f"That is the offset of {zone} from UTC, and perhaps of other zones."
    if all(zoned):
        advice = f"{fits} Both sides store a zone, so these are other instants: look at the zone that the load ran in."
        return cells.pattern("time_shift", claim, times.count, advice=advice)
    if not any(zoned):
        advice = (
            f"{fits} Neither side stores a zone, so the timezone rule would have no effect. If the {SIDES[local]} is"
            " meant to hold local times, convert them to UTC in a query, or give the other side's column a zone."
        )
        return cells.pattern("time_shift", claim, times.count, advice=advice)
    advice = f"Other zones may fit too: name the one that the {SIDES[local]} was written in."
    if twice := _read_otherwise(times, local, zone):
        advice += f" In the hour that the clocks repeat, a time can mean two instants, so {twice:,} will still differ."
    return cells.pattern("time_shift", claim, times.count, f"timezone: {zone}", advice)


def _stores_a_zone(times: _Times, side: int) -> bool:
    of = times.cells.types[side]
    if of.kind is not Kind.TEXT:
        return of.zoned
    template = "SELECT BOOL_AND(REGEXP_MATCHES($text, $zone)) FROM $times"
    return bool(times.query(template, text=column("st"[side]), zone=string(_NAMES_A_ZONE))[0][0])


def _edges(local: int) -> dict[str, Node]:
    return {"local": column("ab"[local]), "utc": column("ba"[local])}


def _find_zone(times: _Times, local: int) -> str | None:
    """A zone that explains the rows that differ, and leaves the others as they are."""
    seen = times.query(
        "SELECT MIN($utc), MAX($utc), $local - $utc FROM $times GROUP BY $local - $utc, $utc // $day ORDER BY 1",
        day=number(_UNITS[0][1]),
        **_edges(local),
    )
    offsets = [(timedelta(microseconds=at), timedelta(microseconds=offset)) for *ends, offset in seen for at in ends]
    known = {name for (name,) in times.cells.keys.engine.rows(sql("SELECT name FROM pg_timezone_names()"))}
    hours, most = None, _may_shift(times, local)
    for zone in zones_with_offsets(offsets, known):
        hours = _rows_by_hour(times.cells, local, most) if hours is None else hours
        if sum(rows for hour, rows in hours.items() if changes_clock(zone, hour)) <= most:
            return zone
    return None


def _may_shift(times: _Times, side: int) -> int:
    """The side's rows that are not known to agree in this column: those that drifted, and those with no one partner."""
    differences = times.cells.differences.whole
    unpaired = sql("kind <> 'drifted' OR source_rows > 1 OR target_rows > 1")
    (rows,) = differences.settled.where(unpaired).aggregate(sql("SUM($rows)", rows=column(f"{SIDES[side]}_rows")))
    return differences.counts.column_counts[times.cells.name] + int(rows or 0) + differences.counts.rows_in_flight


def _rows_by_hour(cells: DriftedCells, side: int, unless_at_most: int) -> dict[datetime, int]:
    """Of the whole side. Where it has no more rows than that, they need not be told apart."""
    relation, of = cells.differences.plan.relations[side], cells.types[side]
    cell = relation.cell(cells.pair.names[side])
    if relation.aggregate(sql("COUNT($cell)", cell=cell))[0] <= unless_at_most:
        return {}
    hour = sql("SUBSTRING($text, 1, 13)", text=relation.engine.transport(cell, of))
    query = sql("SELECT $hour AS hour_of, COUNT(*) AS held FROM $rows GROUP BY 1", hour=hour, rows=relation.aliased())
    hours: Counter[datetime] = Counter()
    for text, rows in relation.engine.rows(query):
        with suppress(ValueError):  # NULL, infinity and the like have no zone
            hours[datetime.fromisoformat(text or "")] += int(rows)
    return hours


def _read_otherwise(times: _Times, local: int, zone: str) -> int:
    """How many of the times the rule would take for another instant than the one that they stand for."""
    edges, engine = _edges(local), times.cells.keys.engine
    read = engine.from_zone(engine.native("make_timestamp({us})", us=edges["local"]), zone)
    return int(times.query("SELECT COUNT(*) FROM $times WHERE EPOCH_US($read) <> $utc", read=read, **edges)[0][0])
