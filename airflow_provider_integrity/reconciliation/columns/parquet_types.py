"""Read a Parquet duration as an interval, and a geometry as its bytes, where the other side has that type.

Refuse pandas periods of two frequencies.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, all_of, name, number, sql, string, verbatim
from ...probe.types import Column, ColumnType, Kind
from ...sources.parquet.metadata import GeometryFiles, is_geometry
from .pairing import SOURCE, TARGET, Names, Relations

FieldPath = tuple[int, ...]
"""The way to a value: at each level, a place in the type's `fields`. It is empty for the column itself."""
Change = Callable[[Node, ColumnType], tuple[Node, ColumnType]]
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_INTERVAL = ColumnType(Kind.INTERVAL, "INTERVAL")
_MICROSECONDS = ColumnType(Kind.DECIMAL, "DECIMAL(38,3)", 38, 3)
_BYTES = ColumnType(Kind.BINARY, "BLOB")
_GEOMETRY = ColumnType(Kind.OTHER, "GEOMETRY")


def _picked_paths(
    relations: Relations, used: Iterable[Names], picks: Callable[[ColumnType, ColumnType], bool]
) -> list[dict[str, set[FieldPath]]]:
    """For each side and column, the values that `picks` chooses by their own type and the other side's."""
    picked: list[dict[str, set[FieldPath]]] = [{}, {}]
    for source, target in used:
        if source is None or target is None:
            continue
        columns = relations[SOURCE].column(source), relations[TARGET].column(target)
        for side, own in enumerate(columns):
            for path, mine, theirs in _paired_leaves(own.type, columns[1 - side].type):
                if picks(mine, theirs):
                    picked[side].setdefault(own.name, set()).add(path)
    return picked


def _paired_leaves(own: ColumnType, other: ColumnType) -> Iterator[tuple[FieldPath, ColumnType, ColumnType]]:
    """Each plain type in `own`, with what it is compared against in `other`."""
    if not own.fields:
        yield (), own, other
    for place, (field, inner) in enumerate(own.fields):
        if own.kind is other.kind is Kind.STRUCT:
            theirs = [of for their_field, of in other.fields if their_field.casefold() == field.casefold()]
        elif own.kind is other.kind:
            theirs = [of for _, of in other.fields[place : place + 1]]
        elif own.kind is Kind.MAP:  # as JSON, a map's values meet a struct's fields
            theirs = [of for _, of in other.fields if place]
        else:
            theirs = [of for _, of in other.fields[-1:]]
        for of in theirs:
            yield from (((place, *path), mine, leaf) for path, mine, leaf in _paired_leaves(inner, of))


def _changed(
    engine: Engine, value: Node, of: ColumnType, paths: Collection[FieldPath], change: Change, depth: int = 0
) -> tuple[Node, ColumnType]:
    """The value and its type, with `change` made at the end of each path."""
    if not paths:
        return value, of
    if not of.fields:
        return change(value, of)
    item = verbatim(f"_inner_{depth:d}")
    values, fields = [], []
    for place, (field, inner) in enumerate(of.fields):
        below = [path[1:] for path in paths if path[0] == place]
        node, inner = _changed(engine, _member(engine, value, of, place, item), inner, below, change, depth + 1)
        values.append(engine.native("{field}: {v}", field=string(field), v=node) if of.kind is Kind.STRUCT else node)
        fields.append((field, inner))
    template = {
        Kind.STRUCT: "CASE WHEN {v} IS NOT NULL THEN {{{values}}} END",
        Kind.LIST: "list_transform({v}, lambda {item}: {values})",
        Kind.MAP: "map_from_entries(list_transform(map_entries({v}), lambda {item}: row({values})))",
    }[of.kind]
    return engine.native(template, v=value, item=item, values=values), _with_fields(of, fields)


def _holds_throughout(
    engine: Engine, value: Node, of: ColumnType, path: FieldPath, condition: Callable[[Node, ColumnType], Node]
) -> Node:
    """Whether the condition holds for every value at the end of the path. NULL if there is none."""
    if not path:
        return condition(value, of)
    item = verbatim(f"_inner_{len(path):d}")
    member = _member(engine, value, of, path[0], item)
    each = _holds_throughout(engine, member, of.fields[path[0]][1], path[1:], condition)
    if of.kind is Kind.STRUCT:
        return each
    items = engine.native("map_entries({v})", v=value) if of.kind is Kind.MAP else value
    return engine.native("list_bool_and(list_transform({v}, lambda {item}: {each}))", v=items, item=item, each=each)


def _member(engine: Engine, value: Node, of: ColumnType, place: int, item: Node) -> Node:
    if of.kind is Kind.LIST:
        return item
    whole, field = (value, of.fields[place][0]) if of.kind is Kind.STRUCT else (item, ("key", "value")[place])
    return engine.native("struct_extract({v}, {field})", v=whole, field=string(field))


def _with_fields(of: ColumnType, fields: list[tuple[str, ColumnType]]) -> ColumnType:
    held = ["VARCHAR" if inner.as_text else inner.native for _, inner in fields]
    if of.kind is Kind.STRUCT:
        held = [f"{name(field).sql()} {native}" for (field, _), native in zip(fields, held, strict=True)]
    native = f"{held[0]}[]" if of.kind is Kind.LIST else f"{of.kind.upper()}({', '.join(held)})"
    return replace(of, native=native, fields=tuple(fields))


def with_durations(relations: Relations, used: Collection[Names]) -> Relations:
    wanted = _picked_paths(relations, used, _meets_another_unit)
    for names in used:
        for side in SOURCE, TARGET:
            own, other = names[side], names[1 - side]
            if own and other and relations[side].column(own).type.unit and _has_clock_texts(relations[1 - side], other):
                wanted[side][own] = {()}
    return _with_intervals(relations[SOURCE], wanted[SOURCE]), _with_intervals(relations[TARGET], wanted[TARGET])


def _meets_another_unit(own: ColumnType, other: ColumnType) -> bool:
    return bool(own.unit and (other.unit or other.kind is Kind.INTERVAL) and own.unit != other.unit)


def _has_clock_texts(rows: Relation, name: str) -> bool:
    """Whether a text file has `1 days 02:00:00`, as pandas writes it, and no bare number, which could be a count."""
    if rows.column(name).meant is None:
        return False
    question = "bool_or(contains({v}, ':')) AND count(TRY_CAST({v} AS DOUBLE)) = 0"
    return bool(rows.aggregate(rows.engine.native(question, v=rows.cell(name)))[0])


def _with_intervals(rows: Relation, paths: dict[str, set[FieldPath]]) -> Relation:
    return rows.derive([_as_interval(rows, one, paths.get(one.name, set())) for one in rows.columns]) if paths else rows


def _as_interval(rows: Relation, counted: Column, paths: set[FieldPath]) -> tuple[Column, Node]:
    """As canonical text, if DuckDB's own type cannot hold every value."""
    engine, cell = rows.engine, rows.cell(counted.name)
    if not paths:
        return counted, cell
    fits = all_of(_holds_throughout(engine, cell, counted.type, path, _fits) for path in sorted(paths))
    (all_fit,) = rows.aggregate(sql("BOOL_AND($fits) IS NOT FALSE", fits=fits))

    def as_interval(count: Node, of: ColumnType) -> tuple[Node, ColumnType]:
        if all_fit:
            return sql("TO_MICROSECONDS(CAST($span AS BIGINT))", span=_span(count, of)), _INTERVAL
        text = sql("'0 months ' || $span || ' microseconds'", span=engine.text(_span(count, of), _MICROSECONDS))
        return text, replace(_INTERVAL, as_text=True)

    value, of = _changed(engine, cell, counted.type, paths, as_interval)
    return Column(counted.name, of), value


def _span(count: Node, of: ColumnType) -> Node:
    return sql("CAST($count AS DECIMAL(35, 0)) * $scale * 0.001", count=count, scale=number(_NANOSECONDS[str(of.unit)]))


def _fits(count: Node, of: ColumnType) -> Node:
    return sql("TRY_CAST($span AS BIGINT) IS NOT DISTINCT FROM $span", span=_span(count, of))


def with_geometry_bytes(relations: Relations, used: Collection[Names]) -> Relations:
    wanted = _picked_paths(relations, used, lambda own, other: is_geometry(own) and other.kind is Kind.BINARY)
    return _with_bytes(relations[SOURCE], wanted[SOURCE]), _with_bytes(relations[TARGET], wanted[TARGET])


def _with_bytes(rows: Relation, paths: dict[str, set[FieldPath]]) -> Relation:
    if not paths:
        return rows
    stored = rows.as_stored() if isinstance(rows, GeometryFiles) else rows
    engine = rows.engine

    def as_bytes(value: Node, _of: ColumnType) -> tuple[Node, ColumnType]:
        return engine.native("CAST({v} AS BLOB)", v=value), _BYTES

    def as_geometry(value: Node, _of: ColumnType) -> tuple[Node, ColumnType]:
        return engine.native("CAST({v} AS GEOMETRY)", v=value), _GEOMETRY

    def converted(one: Column) -> tuple[Column, Node]:
        binary = paths.get(one.name, set())
        others = {path for path, of, _ in _paired_leaves(one.type, one.type) if is_geometry(of)} - binary
        value, of = _changed(engine, stored.cell(one.name), stored.column(one.name).type, binary, as_bytes)
        value, of = _changed(engine, value, of, others, as_geometry)
        return replace(one, type=of), value

    return stored.derive(list(map(converted, rows.columns)))


def check_periods(relations: Relations, columns: Iterable[Names]) -> None:
    """A pandas period is read as its label or its number, and neither says which span of time it is."""
    for names in columns:
        sides = zip(relations, names, strict=True)
        types = sorted({of for rows, name in sides for of in rows.reading.get("periods", {}).get(name, ())})
        if types[1:]:
            raise InputError(
                f"The column {names[0] or names[1]!r} holds both {types[0]} and {types[1]}, whose periods are other"
                " spans of time. Give them one frequency with asfreq, or compare their to_timestamp()."
            )
