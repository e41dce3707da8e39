"""Sum a fact table's measure, such as the money at risk, alike on every engine."""

from decimal import Decimal

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.sql import Node, sql
from ...probe.types import Column, ColumnType, Kind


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
