"""How the audit reads a user's cells: as texts, instants and flags."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.sql import Node, column, number, sql, string
from ...probe.types import INSTANTS, NESTED, NUMBERS, Column, ColumnType, Kind, NoPortableFormError
from .nodes import present

INSTANT = ColumnType(Kind.TIMESTAMP, "TIMESTAMP", 6)
FOREVER = datetime(9999, 12, 31, 23, 59, 59)
"""Stands for an open end, however the table writes it."""
HIGH_DATES_FROM = datetime(2999, 1, 1)
LAST_IN_NANOSECONDS = datetime(2262, 4, 11, 23, 47, 16, 854775)
"""pandas' `Timestamp.max`. DuckDB reads it as infinity."""
STEPS = {
    None: timedelta(),
    "1 day": timedelta(days=1),
    "1 second": timedelta(seconds=1),
    "1 minute": timedelta(minutes=1),
    "1 millisecond": timedelta(milliseconds=1),
    "3 milliseconds": timedelta(milliseconds=3),  # the grain of SQL Server's DATETIME
    "1 microsecond": timedelta(microseconds=1),
}
"""How long before the next start a version may end by convention, under each `step` that is looked for."""
TIME_KINDS = INSTANTS | {Kind.NULL}
FLAG_KINDS = NUMBERS | {Kind.TEXT, Kind.NULL}
MEASURE_KINDS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.NULL})
HELD_AS_TEXT = NESTED | {Kind.TEXT, Kind.JSON, Kind.OTHER}
"""`exact` gives these as their canonical texts."""
_YES = ("1", "T", "TRUE", "Y", "YES")
_NO = ("0", "F", "FALSE", "N", "NO")


def cell(described: Column) -> Node:
    """A column of the user's table, which is always aliased as `t`."""
    return column(described.alias or described.name, "t")


def as_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    try:
        return engine.text(value, of)
    except NoPortableFormError:
        return engine.distinct_text(value, of)


def cell_text(engine: Engine, described: Column) -> Node:
    return as_text(engine, cell(described), described.type)


def filled(columns: Iterable[Column]) -> Node:
    return present(map(cell, columns))


def exact(engine: Engine, described: Column) -> Node:
    """A cell that can be compared, grouped and sorted."""
    if described.type.kind in HELD_AS_TEXT:
        return cell_text(engine, described)
    return engine.exact(cell(described), described.type)


def fingerprint(engine: Engine, columns: Sequence[Column]) -> Node:
    """A hash of cells that is safe to take for their equality, within one engine."""
    return engine.native_hash(_hash_inputs(engine, columns))


def rough_hash(engine: Engine, columns: Sequence[Column]) -> Node:
    """A number that is the same for equal cells, and seldom for others."""
    if not engine.rough_hash:
        return fingerprint(engine, columns)
    return engine.native(engine.rough_hash, texts=[cell_text(engine, described) for described in columns])


def _hash_inputs(engine: Engine, columns: Sequence[Column]) -> list[Node]:
    return [
        engine.native_form(cell(described), described.type, described.type)
        or engine.native_text(cell_text(engine, described))
        for described in columns
    ]


def folded(engine: Engine, value: Node) -> Node:
    """A text without its letter case and outer spaces."""
    return engine.exact_text(sql("LOWER(TRIM(CAST($value AS TEXT)))", value=value))


def instant(engine: Engine, described: Column) -> Node:
    if described.type.kind is Kind.NULL:
        return no_instant(engine)
    read = engine.instant(cell(described), described.type)
    if not is_finer(described) or described.type.as_text:
        return read
    # A cast rounds, which would move a day's last nanosecond into the next day.
    before = engine.shift(read, -timedelta(microseconds=1))
    return sql(
        "CASE WHEN $read > $stored THEN $before ELSE $read END", read=read, stored=cell(described), before=before
    )


def is_finer(described: Column) -> bool:
    """Whether a column can hold digits past the microsecond."""
    return (described.type.precision or 0) > 6


def has_time_of_day(engine: Engine, moment: Node) -> Node:
    midnight = engine.instant(sql("CAST($at AS DATE)", at=moment), ColumnType(Kind.DATE))
    return sql("$at <> $midnight", at=moment, midnight=midnight)


def instant_text_as(engine: Engine, value: Node, of: ColumnType, like: ColumnType) -> Node:
    """A date as the text of its midnight, or a timestamp as that of its date if it is a midnight."""
    moment = engine.instant(value, of)
    if like.kind is Kind.TIMESTAMP:
        return engine.text(moment, INSTANT)
    day = sql("CAST($moment AS DATE)", moment=moment)
    return sql(
        "CASE WHEN $moment = $midnight THEN $day ELSE $own END",
        moment=moment,
        midnight=engine.instant(day, like),
        day=engine.text(day, like),
        own=engine.text(value, of),
    )


def no_instant(engine: Engine) -> Node:
    """NULL, with the type of an instant."""
    return sql("CASE WHEN 1 = 0 THEN $forever END", forever=engine.instant_literal(FOREVER))


def iso(text: str | None) -> str | None:
    """An instant's canonical text as a report shows it. FOREVER is None."""
    if text is None or text.startswith(("9999-12-31 23:59:59", "infinity", "-infinity")):
        return None
    return text.replace(" ", "T", 1) + "Z"


def is_set(engine: Engine, flag: Column, value: object = None) -> Node:
    """Whether a flag holds `value` or, if none is declared, any usual word for yes."""
    if flag.type.kind is Kind.NULL:
        return sql("1 = 0")
    word = str(True if value is None else value).strip().upper()
    if flag.type.kind is Kind.TEXT:
        if value is not None and not isinstance(value, bool):
            return holds(engine, flag, value, "current_value")
        text = sql("UPPER(TRIM(CAST($flag AS TEXT)))", flag=cell(flag))
        return sql("$text IN ($words)", text=text, words=list(map(string, _YES if word in _YES else _NO)))
    if flag.type.kind is Kind.BOOLEAN:
        if word not in _YES + _NO:
            raise InputError(f"The current_value {value!r} does not fit the boolean {flag.name!r}. Leave it out.")
        return sql("$flag" if word in _YES else "NOT $flag", flag=cell(flag))
    if word in _YES:
        return sql("$flag <> 0" if value is None else "$flag = 1", flag=cell(flag))
    return holds(engine, flag, 0 if word in _NO else value, "current_value")


def holds(engine: Engine, described: Column, value: object, setting: str) -> Node:
    """Whether a cell equals a value from the conventions."""
    if described.type.kind not in NUMBERS or described.type.as_text:
        return sql("$text = $value", text=cell_text(engine, described), value=text_of(value, described))
    try:
        return sql("$cell = $value", cell=cell(described), value=number(int(str(value))))
    except ValueError:
        raise InputError(f"The {setting} {value!r} is no whole number, but {described.name!r} holds numbers.") from None


def text_of(value: object, described: Column) -> Node:
    """A value from the conventions, as the canonical text of a cell that holds it."""
    return string(str(value).lower() if described.type.kind is Kind.UUID else str(value))
