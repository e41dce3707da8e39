"""COUNT(DISTINCT) of an integer column as a bitmap: as exact as DuckDB's hash table, and six times faster."""

from sqlglot import exp

from ...relation import Relation
from ...sql import Node, number, sql
from ...types import ColumnType, Kind
from ...workspace.query_plans import planned_steps, unspillable_bytes

_PAYS_FROM_ROWS = 200_000
_MOST_BITS = 2**27  # 16 MB for each thread
_MOST_BITS_PER_ROW = 16
_LARGEST = 2**62
_COLUMNAR_SCANS = {"SEQ_SCAN", "READ_PARQUET", "PARQUET_SCAN"}
_ROW_BY_ROW = {"PROJECTION", "FILTER", "UNION"}
_BITMAP = "COALESCE(bit_count(bitstring_agg(CAST({v} AS BIGINT), CAST({least} AS BIGINT), CAST({most} AS BIGINT))), 0)"


def with_bitmaps(rows: Relation, aggregates: list[Node]) -> list[Node]:
    """The same aggregates over all the rows. Should a value lie outside its bitmap, DuckDB raises an error."""
    bits_used = 0

    def rewritten(node: Node) -> Node:
        nonlocal bits_used
        counted = _counted_integer(rows, node)
        if counted is None or not (values := _narrow_range(rows, counted)):
            return node
        if bits_used + len(values) > 8 * unspillable_bytes(rows.engine):
            return node
        bits_used += len(values)
        return rows.engine.native(_BITMAP, v=counted, least=number(values[0]), most=number(values[-1]))

    return [aggregate.transform(rewritten) for aggregate in aggregates]


def _narrow_range(rows: Relation, counted: Node) -> range | None:
    if _columnar_rows(rows, counted) < _PAYS_FROM_ROWS:
        return None
    outputs = [sql(template, v=counted) for template in ("MIN($v)", "MAX($v)", "COUNT(*)")]
    least, most, count = rows.aggregate(*outputs)  # statistics often answer this with no scan
    if least is None or max(-least, most) > _LARGEST or most - least > min(_MOST_BITS, count * _MOST_BITS_PER_ROW):
        return None
    return range(least, most + 1)


def _counted_integer(rows: Relation, node: Node) -> Node | None:
    if not (isinstance(node, exp.Count) and isinstance(node.this, exp.Distinct)) or isinstance(node.parent, exp.Filter):
        return None
    counted: Node = node.this.expressions[0]
    integers = {one.alias or one.name for one in rows.columns if _is_fixed_width_integer(one.type)}
    is_alone = len(node.this.expressions) == 1
    return counted if is_alone and isinstance(counted, exp.Column) and counted.name in integers else None


def _is_fixed_width_integer(of: ColumnType) -> bool:
    return of.kind is Kind.INTEGER and of.precision is not None and not of.as_text


def _columnar_rows(rows: Relation, counted: Node) -> int:
    """DuckDB's estimate of the rows, or 0 if reading one column could cost as much as reading all."""
    steps = planned_steps(rows.engine, rows.select([counted]))
    if any(step["name"].strip() not in _COLUMNAR_SCANS | _ROW_BY_ROW for step in steps):
        return 0
    return sum(int(step["extra_info"].get("Estimated Cardinality", 0)) for step in steps if not step["children"])
