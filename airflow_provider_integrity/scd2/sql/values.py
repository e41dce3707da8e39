"""Small SQL expressions, and how the audit reads a user's columns: instants, flags, keys and measures.

These share the nodes that they are given: `sql` copies them later, and copying is most of the cost of a small audit.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from sqlglot import exp

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.sql import Node, all_of, column, number, sql, string
from ...probe.types import INSTANTS, NESTED, NUMBERS, Column, ColumnType, Kind, NoPortableFormError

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


def col(text: str, table: str | None = None) -> exp.Column:
    return exp.Column(this=_bare(text), table=_bare(table) if table else None)


def named(node: Node, alias: str) -> exp.Alias:
    return exp.Alias(this=node, alias=_bare(alias))


def at(rows: Node, alias: str) -> Node:
    """A table or a query, ready to follow FROM or JOIN."""
    source = rows.copy() if isinstance(rows, exp.Table) else exp.Subquery(this=rows)
    source.set("alias", exp.TableAlias(this=_bare(alias)))
    return source


def indicator(condition: Node) -> Node:
    """1 or 0, never NULL."""
    return exp.Case(ifs=[exp.If(this=condition, true=number(1))], default=number(0))


def switch(value: Node, outcomes: Iterable[tuple[int, Node]], default: Node | None = None) -> Node:
    branches = [exp.If(this=number(case), true=outcome) for case, outcome in outcomes]
    return exp.Case(this=value, ifs=branches, default=default)


def equal(left: Sequence[Node], right: Sequence[Node]) -> Node:
    return all_of(sql("$a = $b", a=a, b=b) for a, b in zip(left, right, strict=True))


def present(values: Iterable[Node]) -> Node:
    return all_of(sql("$value IS NOT NULL", value=value) for value in values)


def union_all(queries: Sequence[Node]) -> Node:
    if len(queries) == 1:
        return queries[0]
    half = len(queries) // 2
    return exp.Union(this=union_all(queries[:half]), expression=union_all(queries[half:]), distinct=False)


def _bare(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=False)


def cell(described: Column) -> Node:
    """A column of the user's table, which is always aliased as `t`."""
    return column(described.alias or described.name, "t")


def as_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    try:
        return engine.text(value, of)
    except NoPortableFormError:
        return engine.distinct_text(value, of)


def exact(engine: Engine, described: Column) -> Node:
    """A cell that can be compared, grouped and sorted."""
    if described.type.kind in HELD_AS_TEXT:
        return as_text(engine, cell(described), described.type)
    return engine.exact(cell(described), described.type)


def fingerprint(engine: Engine, columns: Sequence[Column]) -> Node:
    """A hash of cells that is safe to take for their equality, within one engine."""
    inputs = [
        engine.native_form(cell(described), described.type, described.type)
        or engine.native_text(as_text(engine, cell(described), described.type))
        for described in columns
    ]
    return engine.native_hash(inputs)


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
        words = [string(each) for each in (_YES if word in _YES else _NO)]
        return sql("$text IN ($words)", text=text, words=words)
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
        text = as_text(engine, cell(described), described.type)
        return sql("$text = $value", text=text, value=text_of(value, described))
    try:
        return sql("$cell = $value", cell=cell(described), value=number(int(str(value))))
    except ValueError:
        raise InputError(f"The {setting} {value!r} is no whole number, but {described.name!r} holds numbers.") from None


def text_of(value: object, described: Column) -> Node:
    """A value from the conventions, as the canonical text of a cell that holds it."""
    return string(str(value).lower() if described.type.kind is Kind.UUID else str(value))


def is_approximate(measure: Column) -> bool:
    return measure.type.kind is Kind.FLOAT or measure.type.as_text


def summable(engine: Engine, value: Node, measure: Column) -> Node:
    """A measure as a decimal, so that its sum neither overflows nor depends on the order of the rows."""
    if not is_approximate(measure):
        return value if measure.type.kind is Kind.DECIMAL else sql("CAST($value AS DECIMAL(38, 0))", value=value)
    return sql(
        "CASE WHEN ABS(CAST($value AS DOUBLE)) < 1e24 THEN CAST($text AS DECIMAL(38, 10)) END",
        value=value,
        text=engine.transport(value, measure.type),
    )


def total(amount: Node, measure: Column | None) -> Node:
    """The SUM of what is `summable`. It names the type, since Snowflake's emulator sums anything else as a float."""
    of = measure.type if measure else ColumnType(Kind.NULL)
    scale = 10 if measure and is_approximate(measure) else of.scale if of.kind is Kind.DECIMAL else 0
    if scale is None or scale < 0 or (of.kind is Kind.DECIMAL and (of.precision or 0) > 38):
        return sql("SUM($amount)", amount=amount)
    wide = exp.DataType.build(f"DECIMAL(38, {max(scale, 1):d})")  # with no places, it has only 64 bits there
    return exp.Sum(this=exp.Cast(this=amount.copy(), to=wide))


def measure_text(amount: Decimal, measure: Column) -> str:
    if measure.type.scale is not None and not is_approximate(measure):
        return f"{amount:.{max(measure.type.scale, 0)}f}"
    text = f"{amount:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def token(engine: Engine, texts: Sequence[Node]) -> Node:
    """A whole key as one text that is never NULL."""
    return engine.exact_text(engine.concat([engine.field(text) for text in texts]))


def token_of(texts: Iterable[str | None]) -> str:
    """`token`, in Python."""
    return "".join("~N|" if text is None else text.replace("~", "~~").replace("|", "~!") + "|" for text in texts)


def texts_of(key: str) -> list[str | None]:
    """The canonical texts in a token."""
    return [None if field == "~N" else _unescaped(field) for field in key.split("|")[:-1]]


def _unescaped(field: str) -> str:
    return "~".join(part.replace("~!", "|") for part in field.split("~~"))
