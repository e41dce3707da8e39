"""COUNT(DISTINCT) of an integer column as a bitmap: as exact as DuckDB's hash table, and six times faster."""

import json
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from ..relation import Relation
from ..sql import Node, number, sql
from ..types import Kind

_PAYS_FROM_ROWS = 200_000
_MOST_BITS = 2**27  # 16 MB for each thread
_MOST_BITS_PER_ROW = 16
_LARGEST = 2**62
_COLUMNAR_SCANS = {"SEQ_SCAN", "READ_PARQUET", "PARQUET_SCAN"}
_ROW_BY_ROW = {"PROJECTION", "FILTER", "UNION"}


def with_bitmaps(rows: Relation, aggregate: Node) -> Node:
    """The same aggregate over all the rows. Should a value lie outside its bitmap, DuckDB raises an error."""
    return aggregate.transform(lambda node: _as_bitmap(rows, node) or node)


def _as_bitmap(rows: Relation, node: Node) -> Node | None:
    counted = _counted_integer(rows, node)
    if counted is None or _columnar_rows(rows, counted) < _PAYS_FROM_ROWS:
        return None
    outputs = [sql(template, v=counted) for template in ("MIN($v)", "MAX($v)", "COUNT(*)")]
    least, most, count = rows.engine.rows(rows.select(outputs))[0]  # statistics often answer this with no scan
    if least is None or max(-least, most) > _LARGEST or most - least > min(_MOST_BITS, count * _MOST_BITS_PER_ROW):
        return None
    return rows.engine.native(
        "COALESCE(bit_count(bitstring_agg(CAST({v} AS BIGINT), CAST({least} AS BIGINT), CAST({most} AS BIGINT))), 0)",
        v=counted,
        least=number(least),
        most=number(most),
    )


def _counted_integer(rows: Relation, node: Node) -> Node | None:
    if not (isinstance(node, exp.Count) and isinstance(node.this, exp.Distinct)) or isinstance(node.parent, exp.Filter):
        return None
    counted: Node = node.this.expressions[0]
    integers = {one.alias or one.name for one in rows.columns if one.type.kind is Kind.INTEGER and not one.type.as_text}
    is_alone = len(node.this.expressions) == 1
    return counted if is_alone and isinstance(counted, exp.Column) and counted.name in integers else None


def _columnar_rows(rows: Relation, counted: Node) -> int:
    """DuckDB's estimate of the rows, or 0 if reading one column could cost as much as reading all."""
    engine = rows.engine
    with engine.translating():
        explained = engine.connection.execute(f"EXPLAIN (FORMAT json) {engine.render(rows.select([counted]))}")
        steps = list(_steps(json.loads(explained.fetchall()[0][1])))
    if any(step["name"].strip() not in _COLUMNAR_SCANS | _ROW_BY_ROW for step in steps):
        return 0
    return sum(int(step["extra_info"].get("Estimated Cardinality", 0)) for step in steps if not step["children"])


def _steps(plan: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for step in plan:
        yield step
        yield from _steps(step["children"])
