"""Reach and change the values inside a workspace column's lists, structs and maps."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from ...probe.engines.base import Engine
from ...probe.sql import Node, name, string, verbatim
from ...probe.types import ColumnType, Kind
from .columns import SOURCE, TARGET, Names, Relations

Trail = tuple[int, ...]
"""The way to a value: at each level, a place in the type's `fields`. It is empty for the column itself."""
Change = Callable[[Node, ColumnType], tuple[Node, ColumnType]]


def facing_trails(
    relations: Relations, used: Iterable[Names], picks: Callable[[ColumnType, ColumnType], bool]
) -> list[dict[str, set[Trail]]]:
    """For each side and column, the values that `picks` chooses by their own type and the other side's."""
    picked: list[dict[str, set[Trail]]] = [{}, {}]
    for source, target in used:
        if source is None or target is None:
            continue
        columns = relations[SOURCE].column(source), relations[TARGET].column(target)
        for side, own in enumerate(columns):
            for trail, mine, theirs in facing_leaves(own.type, columns[1 - side].type):
                if picks(mine, theirs):
                    picked[side].setdefault(own.name, set()).add(trail)
    return picked


def facing_leaves(own: ColumnType, other: ColumnType) -> Iterator[tuple[Trail, ColumnType, ColumnType]]:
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
            yield from (((place, *trail), mine, facing) for trail, mine, facing in facing_leaves(inner, of))


def changed(
    engine: Engine, value: Node, of: ColumnType, trails: Collection[Trail], change: Change, depth: int = 0
) -> tuple[Node, ColumnType]:
    """The value and its type, with `change` made at the end of each trail."""
    if not trails:
        return value, of
    if not of.fields:
        return change(value, of)
    item = verbatim(f"_inner_{depth:d}")
    values, fields = [], []
    for place, (field, inner) in enumerate(of.fields):
        below = [trail[1:] for trail in trails if trail[0] == place]
        node, inner = changed(engine, _member(engine, value, of, place, item), inner, below, change, depth + 1)
        values.append(engine.native("{field}: {v}", field=string(field), v=node) if of.kind is Kind.STRUCT else node)
        fields.append((field, inner))
    template = {
        Kind.STRUCT: "CASE WHEN {v} IS NOT NULL THEN {{{values}}} END",
        Kind.LIST: "list_transform({v}, lambda {item}: {values})",
        Kind.MAP: "map_from_entries(list_transform(map_entries({v}), lambda {item}: row({values})))",
    }[of.kind]
    return engine.native(template, v=value, item=item, values=values), _with_fields(of, fields)


def holds_throughout(
    engine: Engine, value: Node, of: ColumnType, trail: Trail, condition: Callable[[Node, ColumnType], Node]
) -> Node:
    """Whether the condition holds for every value at the end of the trail. NULL if there is none."""
    if not trail:
        return condition(value, of)
    item = verbatim(f"_inner_{len(trail):d}")
    member = _member(engine, value, of, trail[0], item)
    each = holds_throughout(engine, member, of.fields[trail[0]][1], trail[1:], condition)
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
