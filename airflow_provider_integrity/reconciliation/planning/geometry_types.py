"""Read a geometry as its bytes where the other side has binary, and else leave it a geometry."""

from collections.abc import Collection
from dataclasses import replace

from ...probe.files.geometry import GeometryFiles, is_geometry
from ...probe.relation import Relation
from ...probe.sql import Node
from ...probe.types import Column, ColumnType, Kind
from .columns import SOURCE, TARGET, Names, Relations
from .nested_values import Trail, changed, facing_leaves, facing_trails

_BYTES = ColumnType(Kind.BINARY, "BLOB")
_GEOMETRY = ColumnType(Kind.OTHER, "GEOMETRY")


def with_geometry_bytes(relations: Relations, used: Collection[Names]) -> Relations:
    wanted = facing_trails(relations, used, lambda own, other: is_geometry(own) and other.kind is Kind.BINARY)
    return _with_bytes(relations[SOURCE], wanted[SOURCE]), _with_bytes(relations[TARGET], wanted[TARGET])


def _with_bytes(rows: Relation, trails: dict[str, set[Trail]]) -> Relation:
    if not trails:
        return rows
    stored = rows.as_stored() if isinstance(rows, GeometryFiles) else rows
    engine = rows.engine

    def as_bytes(value: Node, _of: ColumnType) -> tuple[Node, ColumnType]:
        return engine.native("CAST({v} AS BLOB)", v=value), _BYTES

    def as_geometry(value: Node, _of: ColumnType) -> tuple[Node, ColumnType]:
        return engine.native("CAST({v} AS GEOMETRY)", v=value), _GEOMETRY

    def converted(one: Column) -> tuple[Column, Node]:
        binary = trails.get(one.name, set())
        others = {trail for trail, of, _ in facing_leaves(one.type, one.type) if is_geometry(of)} - binary
        value, of = changed(engine, stored.cell(one.name), stored.column(one.name).type, binary, as_bytes)
        value, of = changed(engine, value, of, others, as_geometry)
        return replace(one, type=of), value

    return stored.derive(list(map(converted, rows.columns)))
