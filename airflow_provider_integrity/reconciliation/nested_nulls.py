"""JSON's null inside an array, struct or map. A server prints it as it prints NULL, so no checksum tells them apart."""

from collections.abc import Callable
from functools import partial

from ..model.errors import RefusedError
from ..probe.engines.base import Engine
from ..probe.relation import Relation
from ..probe.sql import Node, name, sql, verbatim
from ..probe.types import ColumnType, Kind
from .columns.pairing import Relations
from .plan import ComparisonPlan

_Test = Callable[[Node, ColumnType], Node]


def check_nested_nulls(plan: ComparisonPlan, given: Relations, *, passed: bool) -> None:
    """Refuse a match that could rest on taking one for the other. Where that is not looked into, warn."""
    can_look = all(
        rows.engine is planned.engine and rows.engine.any_element
        for rows, planned in zip(given, plan.relations, strict=True)
    )
    for pair in plan.pairs:
        # A JSON file leaves out a column that is always NULL.
        stored = [rows.find(own) for rows, own in zip(given, pair.names, strict=True)]
        nests = [column is not None and _nests_json(column.type) for column in stored]
        if not any(nested and not rows.engine.is_local for nested, rows in zip(nests, given, strict=True)):
            continue
        if not (passed and can_look and all(nests)):
            plan.session.warn(
                f"{pair.name!r} has JSON inside an array, struct or map. There, JSON's null is taken for NULL."
            )
            continue
        source, target = map(_nulls, plan.relations, pair.names)
        if any(of_json and of_sql for of_json, of_sql in zip(source, reversed(target), strict=True)):
            raise RefusedError(
                f"Inside {pair.name!r}, one side has JSON's null and the other has NULL, and the two cannot be told"
                " apart there. Cast the column to text in a query on each side, or exclude it."
            )


def _nests_json(of: ColumnType) -> bool:
    return any(inner.kind is Kind.JSON or _nests_json(inner) for _, inner in of.fields)


def _nulls(rows: Relation, column: str) -> tuple[bool, ...]:
    """Whether it has JSON's null anywhere, and whether it has NULL in the place of JSON."""
    engine, value, of = rows.engine, rows.cell(column), rows.column(column).type
    tests = (partial(_is_json_null, engine), lambda leaf, _: sql("$leaf IS NULL", leaf=leaf))
    counts = (sql("COUNT(CASE WHEN $found THEN 1 END)", found=_anywhere(engine, value, of, test)) for test in tests)
    return tuple(int(count) > 0 for count in rows.aggregate(*counts))


def _is_json_null(engine: Engine, leaf: Node, of: ColumnType) -> Node:
    # It may stand in white space. Any other JSON with that word has a quote or a bracket.
    template = """$text LIKE '%null%' AND $text NOT LIKE '%"%' AND $text NOT LIKE '%[%'"""
    return sql(template, text=engine.text(leaf, of))


def _anywhere(engine: Engine, value: Node, of: ColumnType, test: _Test, depth: int = 0) -> Node:
    if of.kind is Kind.JSON:
        return test(value, of)
    if of.kind is Kind.STRUCT:
        found = sql("FALSE")
        for field, inner in of.fields:
            member = engine.native("({v}).{field}", v=value, field=name(field))
            found = sql("$found OR $here", found=found, here=_anywhere(engine, member, inner, test, depth))
        return engine.native("({v} IS DISTINCT FROM NULL AND ({found}))", v=value, found=found)
    if not _nests_json(of):
        return sql("FALSE")
    item = verbatim(f"_item_{depth:d}")
    elements = engine.native("map_values({v})", v=value) if of.kind is Kind.MAP else value
    holds = _anywhere(engine, item, of.fields[-1][1], test, depth + 1)
    return engine.native(engine.any_element, v=elements, item=item, holds=holds)
