"""What an engine is asked about a type, or about its hashes and comparisons, and how its answers are judged."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import pairwise, product
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ...model.spec import Rule
from ..engines.base import Engine, joined_text, text_digest
from ..equality import widened_text
from ..sql import Node, column, number, sql, string
from ..tolerance_grid import cut_time, number_cell
from ..typed_values import INSTANT, double
from ..types import INSTANTS, ColumnType, Kind, NoPortableFormError
from .inline_rows import inline_rows
from .samples import LONG_TEXT, Sample, means, samples

TRANSPORT, CANONICAL_TEXT, EQUALITY = "transport", "canonical text", "equality"
EXTRAS = frozenset({"sha256", "shift", "from_zone", "from_epoch", "from_yyyymmdd", "grid"})
_HARD_TEXTS = ("", "a", "A", "B", "a ", "á", "~N", "|", "~!", "\uff5e", "🚲", LONG_TEXT[:-1], LONG_TEXT)
_MOMENT = datetime(2026, 3, 8, 23, 59, 59, 999999)
_DIGITS = "01234567"
"""The 60-bit hashes of all their pairs add up to more than 64 bits."""
_GOOD_BITS = 48
_STEP_BITS = 40

Texts = Sequence[str | None]
"""A column of samples. The last is NULL."""


class Miss(NamedTuple):
    check: str
    value: str | None
    expected: object
    got: object


Judge = Callable[[Texts, Sequence[Any]], Iterator[tuple[str | None, object, object]]]
"""From the samples and their answers: each value whose answer is wrong, what was expected and what came."""


class Question(NamedTuple):
    check: str
    ask: Callable[[Node], Node]
    """Of the column of samples. It raises `NoPortableFormError` if the engine does not offer this."""
    judge: Judge


@dataclass(frozen=True)
class Topic:
    """A type or, with none, all that does not depend on one."""

    of: ColumnType | None = None
    against: ColumnType | None = None
    """Another type that it is hashed against, within a `hash_family`."""
    extras: frozenset[str] = frozenset()
    """What only some runs use, of `EXTRAS`. With `hash`, a type's own hashes are asked for too."""

    def __str__(self) -> str:
        return "hashes and comparisons" if self.of is None else str(self.of)

    def samples(self) -> list[Sample]:
        return list(map(Sample, _HARD_TEXTS)) if self.of is None else samples(self.of)

    def literal(self, engine: Engine, text: str) -> Node:
        return string(text) if self.of is None else engine.literal(text, self.of)

    def questions(self, engine: Engine) -> list[Question]:
        if self.of is None:
            times, grids = _about_times(engine, self.extras), _about_grids(engine) if "grid" in self.extras else ()
            return [*_about_texts(engine), *_about_hashes(engine, self.extras), *times, *grids]
        return list(_about_a_type(engine, self.of, self.against or self.of, self.extras))


# Judges


def _each(expect: Callable[[Any], object], *, with_null: bool = False) -> Judge:
    def judge(texts: Texts, answers: Sequence[Any]) -> Iterator[tuple[str | None, object, object]]:
        for text, got in zip(texts, answers, strict=True):
            expected = expect(text) if with_null or text is not None else None
            if not _equal(got, expected):
                yield text, expected, got

    return judge


def _constant(expected: object) -> Judge:
    return lambda _, answers: iter([(None, expected, got) for got in answers if not _equal(got, expected)][:1])


def _equal(got: Any, expected: object) -> bool:
    if isinstance(expected, int) and isinstance(got, str):  # as the gates read a number
        return got == str(expected)
    return bool(got == expected)


def _meaning(of: ColumnType, *, any_spelling: bool = False) -> Judge:
    return lambda texts, answers: (
        (text, text, got)
        for text, got in zip(texts, answers, strict=True)
        if not means(got, text, of, any_spelling=any_spelling)
    )


def _all_different(texts: Texts, answers: Sequence[Any]) -> Iterator[tuple[str | None, object, object]]:
    seen: dict[Any, str | None] = {}
    for text, got in zip(texts, answers, strict=True):
        if got in seen:
            yield text, "a value of its own", f"the same as {seen[got]!r:.60}"
        seen.setdefault(got, text)


def _by_code_point(texts: Texts, ranks: Sequence[Any]) -> Iterator[tuple[str | None, object, object]]:
    yield from _all_different(texts, ranks)
    ordered = sorted(zip(texts[:-1], ranks, strict=False))
    for (before, lower), (text, higher) in pairwise(ordered):
        if higher < lower:
            yield text, f"a place after {before!r:.60}", "a place before it"


def _well_spread(texts: Texts, hashes: Sequence[Any]) -> Iterator[tuple[str | None, object, object]]:
    yield from _all_different(texts, hashes)
    varying = 0
    for hashed in hashes:
        varying |= (int(hashed or 0) ^ int(hashes[0] or 0)) % 2**64
    if varying.bit_count() < _GOOD_BITS:
        yield None, "60 bits that vary", f"{varying.bit_count()} bits"


def _not_linear(texts: Texts, steps: Sequence[Any]) -> Iterator[tuple[str | None, object, object]]:
    """If one field moves every row's hash by the same step, a sum misses its values being swapped between rows."""
    return _all_different(texts, [int(step or 0) % 2**_STEP_BITS for step in steps])


# Questions


def _rank(value: Node) -> Node:
    """How the server itself compares and sorts."""
    return sql("DENSE_RANK() OVER (ORDER BY $value)", value=value)


def _about_a_type(engine: Engine, of: ColumnType, against: ColumnType, extras: frozenset[str]) -> Iterator[Question]:
    yield Question(TRANSPORT, lambda v: engine.transport(v, of), _meaning(of, any_spelling=True))
    yield Question(CANONICAL_TEXT, lambda v: engine.text(v, of), _meaning(of))
    is_text = of.kind is Kind.TEXT
    yield Question(EQUALITY, lambda v: _rank(engine.exact(v, of)), _by_code_point if is_text else _all_different)
    if is_text and engine.collated:
        yield Question("collated text", lambda v: _rank(engine.text(_collated(engine, v), of)), _by_code_point)
    if of.kind is Kind.FLOAT:
        yield Question("distinct text", lambda v: _distinct_text(engine, v, of), _all_different)
    if of.kind is Kind.FLOAT and of.bits == 32:
        yield Question("widened float", lambda v: widened_text(engine, v, of), _each(_widened))
    if of.kind in INSTANTS:
        yield Question("instant", lambda v: engine.text(engine.instant(v, of), INSTANT), _instants)
    yield Question("native hash", lambda v: _native_hash(engine, v, of, against), _all_different)
    if "hash" in extras and not (of.fields or of.kind is Kind.JSON):  # JSON has no one spelling
        known = _each(lambda text: engine.digest_of(joined_text([text])), with_null=True)
        yield Question("hash", lambda v: engine.portable_hash([engine.text(v, of)]), known)


def _collated(engine: Engine, text: Node) -> Node:
    return engine.native(engine.collated, text=text)


def _distinct_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    """It is used only where there is no canonical text."""
    try:
        engine.text(value, of)
    except NoPortableFormError:
        return engine.distinct_text(value, of)
    raise NoPortableFormError


def _widened(text: str) -> str:
    (double,) = struct.unpack("f", struct.pack("f", float(text)))
    return f"{Decimal(repr(double)):f}".removesuffix(".0")


def _instants(texts: Texts, answers: Sequence[Any]) -> Iterator[tuple[str | None, object, object]]:
    for text, got in zip(texts, answers, strict=True):
        expected = text if text is None or " " in text else f"{text} 00:00:00"
        if got != expected and len(expected or "") <= len(str(_MOMENT)):  # an instant need keep only microseconds
            yield text, expected, got


def _native_hash(engine: Engine, value: Node, of: ColumnType, against: ColumnType) -> Node:
    form = engine.native_form(value, of, against)
    if form is None and not _has_own_hash(engine):
        raise NoPortableFormError
    return engine.native_hash([form or engine.native_text(engine.text(value, of))])


def _about_texts(engine: Engine) -> Iterator[Question]:
    yield Question("exact text", engine.exact_text, _each(str))
    yield Question("order of texts", lambda v: _rank(engine.exact_text(v)), _by_code_point)
    if engine.collated:
        yield Question("collated text", lambda v: _rank(engine.exact_text(_collated(engine, v))), _by_code_point)
    yield Question("concat", lambda v: engine.concat([string("<"), engine.exact_text(v)]), _each("<{}".format))


def _about_hashes(engine: Engine, extras: frozenset[str]) -> Iterator[Question]:
    def row(value: Node) -> list[Node]:
        return [engine.exact_text(value), engine.exact_text(string("z"))]

    def total(hashed: Node) -> Node:
        rows = inline_rows(engine, {"n": list(map(string, _DIGITS))})
        template = "(SELECT $total FROM $one CROSS JOIN $other)"
        return sql(template, total=engine.hash_sum(hashed), one=rows.aliased("a"), other=rows.aliased("b"))

    def row_digest(text: str | None) -> int:
        return engine.digest_of(joined_text([text, "z"]))

    yield Question("hash", lambda v: engine.portable_hash(row(v)), _each(row_digest, with_null=True))
    summed = engine.portable_hash([engine.exact_text(column("n", side)) for side in "ab"])
    expected = sum(engine.digest_of(joined_text(pair)) for pair in product(_DIGITS, repeat=2))
    yield Question("sum of hashes", lambda _: total(summed), _constant(expected))
    low = engine.digest_of("a") % 2**20
    yield Question("low bits", lambda _: engine.low_bits(engine.digest(string("a")), 20), _constant(low))
    if "sha256" in extras:
        known = _each(lambda text: text_digest(joined_text([text, "z"]), "sha256"), with_null=True)
        yield Question("SHA-256", lambda v: engine.sha256_digest(engine.joined(row(v))), known)
    if _has_own_hash(engine):
        yield from _about_its_own_hash(engine)


def _has_own_hash(engine: Engine) -> bool:
    """An audit uses it even where there is no `hash_family`."""
    return engine.hash_family is not None or type(engine).native_hash is not Engine.native_hash


def _about_its_own_hash(engine: Engine) -> Iterator[Question]:
    """Its values are not known, so it is asked to keep apart the rows that careless hashes confuse."""
    y, z = string("y"), string("z")

    def hashed(*texts: Node) -> Node:
        return engine.native_hash([engine.native_text(engine.exact_text(text)) for text in texts])

    def tells_places(value: Node) -> Node:
        return sql("CASE WHEN $one <> $other THEN 1 ELSE 0 END", one=hashed(value, z), other=hashed(z, value))

    def step(value: Node) -> Node:
        one, other = (engine.low_bits(hashed(value, last), _STEP_BITS) for last in (y, z))
        return sql("$one - $other", one=one, other=other)

    yield Question("native hash of a first field", lambda v: hashed(v, z), _well_spread)
    yield Question("native hash of a last field", lambda v: hashed(z, v), _well_spread)
    yield Question("native hash of swapped fields", tells_places, _each(lambda _: 1, with_null=True))
    yield Question("native hash of swapped rows", step, _not_linear)


def _about_times(engine: Engine, extras: frozenset[str]) -> Iterator[Question]:
    def question(check: str, ask: Callable[[Node], Node], expected: datetime) -> Question:
        text = f"{expected:%Y-%m-%d %H:%M:%S.%f}".rstrip("0").rstrip(".")
        return Question(check, lambda _: engine.text(ask(engine.instant_literal(_MOMENT)), INSTANT), _constant(text))

    later, earlier = timedelta(microseconds=1), -timedelta(days=1, milliseconds=3)
    if "shift" in extras:
        yield question("shift forwards", lambda at: engine.shift(at, later), _MOMENT + later)
        yield question("shift backwards", lambda at: engine.shift(at, earlier), _MOMENT + earlier)
    if "from_zone" in extras:
        zone = "America/New_York"
        in_utc = _MOMENT.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
        yield question("time zone", lambda at: engine.from_zone(at, zone), in_utc)
    if "from_yyyymmdd" in extras:
        yield question("yyyymmdd", lambda _: engine.from_yyyymmdd(number(20240229)), datetime(2024, 2, 29))
    if "from_epoch" in extras:
        microseconds = sql("CAST($n AS BIGINT)", n=number((_MOMENT - datetime(1970, 1, 1)) // later))
        yield question("epoch", lambda _: engine.from_epoch(microseconds), _MOMENT)


def _about_grids(engine: Engine) -> Iterator[Question]:
    def cell(value: float, rule: Rule) -> Callable[[Node], Node]:
        found = number_cell(engine, sql("CAST($value AS DOUBLE)", value=double(value)), rule, 64)
        assert found
        return lambda _: found.number

    yield Question("tolerance cell", cell(-12345678.916, Rule(tolerance="0.01")), _constant(8 * -1234567892))
    yield Question("relative tolerance cell", cell(1e6, Rule(relative_tolerance="0.1%")), _constant(4 * 13822 + 1))
    moment = engine.instant_literal(_MOMENT)
    cut = cut_time(engine, moment, engine.text(moment, INSTANT), 22)
    yield Question("time tolerance cell", lambda _: cut, _constant(f"{_MOMENT:%Y-%m-%d %H:%M:%S}999"))
