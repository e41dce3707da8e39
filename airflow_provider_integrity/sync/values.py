"""A value of the source as the target's column would hold it, if it can hold it exactly.

Three things must agree: the column's declared limits, the engine's own reading where those do not tell, and the rules
of equality, by which the value that is read back must be the source's.
"""

import math
import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import zip_longest
from uuid import UUID
from zoneinfo import ZoneInfo

from ..model.errors import EngineError
from ..probe.capacity import Capacity, Repertoire, family, standard_capacity
from ..probe.catalog import declared_capacity
from ..probe.engines.registry import script_writer
from ..probe.equality import TypePair
from ..probe.relation import Relation
from ..probe.report_values import report_cell
from ..probe.types import INSTANTS, NESTED, NUMBERS, Column, Kind
from ..probe.workspace.python_functions import canonical_json_text
from ..probe.writing.writer import Writer
from ..reconciliation.columns.pairing import SOURCE, TARGET
from . import reasons
from .differing_rows import cells_of, load_side
from .mending import Mend
from .target import SyncTarget
from .unwritten_rows import in_batches

Value = tuple[str, str | None]
"""A cell of the source: its stored text, and the text that decides its equality."""
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_CLOCK = r"\d\d:\d\d:\d\d(\.\d+)?"
_SHAPES = {
    Kind.BOOLEAN: re.compile("[01]"),
    Kind.INTEGER: re.compile("-?[0-9]+"),
    **dict.fromkeys((Kind.DECIMAL, Kind.FLOAT), re.compile(r"-?[0-9]+(\.[0-9]+)?|NaN|-?Infinity")),
    Kind.BINARY: re.compile("([0-9a-f]{2})*"),
    Kind.UUID: re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    Kind.DATE: re.compile(r"\d{4,}-\d\d-\d\d( \(BC\))?|-?infinity"),
    Kind.TIMESTAMP: re.compile(rf"\d{{4,}}-\d\d-\d\d( \(BC\))? {_CLOCK}|-?infinity"),
    Kind.TIME: re.compile(rf"-?\d?{_CLOCK}"),
    Kind.INTERVAL: re.compile(r"-?\d+ months -?\d+ microseconds|-?infinity"),
}
_ENGINES_OWN = NESTED | {Kind.JSON, Kind.OTHER, Kind.INTERVAL, Kind.TIME}
_YEARS_OF_NANOSECONDS = range(1678, 2262)
_TRIED_AT_ONCE = 500


@dataclass(frozen=True)
class _Destination:
    """One column of the target."""

    rows: Relation
    described: Column
    pair: TypePair
    capacity: Capacity
    writer: Writer | None
    printer: Writer | None

    def texts(self, values: Iterable[Value]) -> dict[Value, str]:
        """Leaves out those that it cannot hold."""
        spelled = ((value, self._spelled(*value)) for value in values)
        texts = {value: text for value, text in spelled if text is not None and self._is_within_limits(text)}
        unsure = sorted({text for text in texts.values() if self._only_the_engine_knows(text)})
        read: dict[str, str | None] = {}
        for batch in in_batches(((text,) for text in unsure), _TRIED_AT_ONCE):
            read |= self._read_back([str(text) for (text,) in batch])
        return {value: back for value, text in texts.items() if (back := read.get(text, text)) is not None}

    def _spelled(self, stored: str, exact: str | None) -> str | None:
        own, source = self.pair.own, self.pair.other
        if own.kind is Kind.TEXT:
            return self._as_text(stored).rstrip(" " * own.padded) if source.kind is not Kind.BINARY else _utf8(stored)
        if own.kind in (*NESTED, Kind.JSON):
            return stored if canonical_json_text(stored) is not None else None
        if own.kind is Kind.OTHER:
            return stored
        if exact is None or own.kind is Kind.NULL:
            return None
        if own.kind in INSTANTS:
            if source.kind is Kind.TEXT and not _is_in_calendar(exact):
                return None
            local = _in_zone(exact, self.pair.zone) if self.pair.zone else exact
            return local.removesuffix(" 00:00:00") if own.kind is Kind.DATE else local
        if own.kind is Kind.UUID and source.kind is Kind.BINARY and len(exact) == 32:
            return str(UUID(exact))
        return exact

    def _as_text(self, stored: str) -> str:
        source = self.pair.other
        if source.kind is Kind.BOOLEAN:
            return "true" if stored == "1" else "false"
        if source.kind is Kind.DECIMAL:
            return str(report_cell(stored, source))
        return f"{stored}+00:00" if source.zoned and stored[-1].isdigit() else stored

    def _is_within_limits(self, text: str) -> bool:
        of, held = self.pair.own, self.capacity
        if of.kind in _SHAPES and not _SHAPES[of.kind].fullmatch(text):
            return False
        if of.kind in NUMBERS:
            fits = _holds_number(text, held, is_float=of.kind is Kind.FLOAT)
        elif of.kind in (Kind.TIMESTAMP, Kind.TIME):
            fits = held.scale is None or len(text.partition(".")[2]) <= held.scale
        elif of.kind is Kind.BINARY:
            fits = held.octets is None or len(text) // 2 <= held.octets
        else:
            fits = of.kind is not Kind.TEXT or _holds_text(text, held)
        fits = fits and (self.printer is None or self.printer.writes(text, self.described))
        return fits and (self.writer is None or self.writer.holds(text, of, held))

    def _only_the_engine_knows(self, text: str) -> bool:
        kind = self.pair.own.kind
        if kind in INSTANTS:
            with suppress(ValueError):
                year = datetime.fromisoformat(text.partition(".")[0]).year
                return (self.pair.own.precision or 0) > 6 and year not in _YEARS_OF_NANOSECONDS
            return True
        is_regional = self.capacity.repertoire is Repertoire.REGIONAL and not text.isascii()
        return kind in _ENGINES_OWN or is_regional or (kind is Kind.DECIMAL and text in _NOT_FINITE)

    def _read_back(self, texts: Sequence[str]) -> dict[str, str | None]:
        """One that the engine refuses fails the whole query, so it is found by halving."""
        try:
            read = self.writer.read_back(self.rows, self.described, texts) if self.writer else None
        except EngineError as error:
            if error.retryable:
                raise
            half = len(texts) // 2
            return self._read_back(texts[:half]) | self._read_back(texts[half:]) if half else {texts[0]: None}
        return {} if read is None else dict(zip(texts, read, strict=True))


def store_values(target: SyncTarget, mends: Sequence[Mend]) -> None:
    """Fill in each write's cells, and leave the keys that have one which the target cannot hold."""
    plan = target.plan
    writes = [(mend, write) for mend in mends for write in mend.writes]
    needed: list[set[Value]] = [set() for _ in plan.pairs]
    for _, write in writes:
        for place in write.cells:
            if (stored := write.source.stored[place]) is not None:
                needed[place].add((stored, write.source.exact[place]))
    columns = [_destination(target, place) for place in range(len(plan.pairs))]
    texts = _those_equal(target, [column.texts(values) for column, values in zip(columns, needed, strict=True)])
    for mend, write in writes:
        for place in write.cells:
            stored, exact = write.source.stored[place], write.source.exact[place]
            write.cells[place] = text = None if stored is None else texts[place].get((stored, exact))
            if text is None and exact is not None:
                mend.leave(reasons.does_not_fit(columns[place].described.name, columns[place].capacity.name))


def _destination(target: SyncTarget, place: int) -> _Destination:
    described, own = target.compared[place], target.plan.pairs[place].operands(target.plan.relations)[TARGET]
    capacity = declared_capacity(target.opened, described.name) or standard_capacity(described.type)
    engine = target.rows.engine
    has_own = engine.declaration and engine.declaration.sync_writer
    writer = script_writer(None, engine.dialect, for_sync=True) if has_own else engine.writer
    return _Destination(target.rows, described, own.type_pair, capacity, writer, target.printer)


def _those_equal(target: SyncTarget, columns: list[dict[Value, str]]) -> list[dict[Value, str]]:
    """By the reconcile's own rules. A float gets the text that its column will give."""
    plan = target.plan
    given = list(zip_longest(*([stored for stored, _ in texts] for texts in columns)))
    written = list(zip_longest(*(texts.values() for texts in columns)))
    local = load_side(plan, SOURCE, given), load_side(plan, TARGET, written)
    rows = list(zip(cells_of(plan, local, SOURCE), cells_of(plan, local, TARGET), strict=True))
    return [
        {
            value: str(read.stored[place]) if target.compared[place].type.kind is Kind.FLOAT else text
            for (value, text), (source, read) in zip(texts.items(), rows, strict=False)
            if source.exact[place] == read.exact[place]
        }
        for place, texts in enumerate(columns)
    ]


def _holds_number(text: str, held: Capacity, *, is_float: bool) -> bool:
    if text in _NOT_FINITE:
        return is_float or held.kind is Kind.DECIMAL
    if is_float and text != "0":
        try:
            size = struct.unpack("<f", struct.pack("<f", float(text)))[0] if held.bits == 32 else float(text)
        except OverflowError:
            return False
        if not 0 < abs(size) < math.inf:
            return False
    value = Decimal(text)
    return (
        (held.scale is None or len(text.partition(".")[2]) <= max(held.scale, 0))
        and (held.scale is None or held.scale >= 0 or not int(value) % 10**-held.scale)
        and (held.least is None or value >= held.least)
        and (held.greatest is None or value <= held.greatest)
    )


def _holds_text(text: str, held: Capacity) -> bool:
    if family(held.name) == "set":  # it keeps its members in their declared order
        return text == ",".join(label for label in held.label_order if label in text.split(","))
    if held.labels is not None:
        return text in held.labels
    octets = len(text) if held.character_octets == 1 else len(text.encode(errors="surrogatepass"))
    widest = {Repertoire.ASCII: "\x7f", Repertoire.BASIC_PLANE: "\uffff"}.get(held.repertoire)
    return (
        (held.characters is None or len(text) <= held.characters)
        and (held.octets is None or octets <= held.octets)
        and (widest is None or max(text, default="") <= widest)
    )


def _is_in_calendar(instant: str) -> bool:
    """Text that could not be read keeps its shape, and MySQL would store the 30th of February."""
    with suppress(ValueError):
        return instant[4:5] != "-" or "(BC)" in instant or bool(datetime.fromisoformat(instant.partition(".")[0]))
    return False


def _in_zone(utc: str, zone: str) -> str:
    second, point, fraction = utc.partition(".")
    with suppress(ValueError, OverflowError):
        local = datetime.fromisoformat(second).replace(tzinfo=UTC).astimezone(ZoneInfo(zone))
        return f"{local.replace(tzinfo=None).isoformat(sep=' ')}{point}{fraction}"
    return utc


def _utf8(hexadecimal: str) -> str | None:
    with suppress(UnicodeDecodeError):
        return bytes.fromhex(hexadecimal).decode()
    return None
