"""What JSON Lines says that a CSV file cannot: a string is no number or object, and an absent key is NULL."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...model.errors import InputError
from ...model.spec import Rule, Spec
from ...probe.json_cells import JsonCells, JsonKind
from ...probe.relation import Relation
from ...probe.sql import sql
from ...probe.types import NESTED, NO_VALUES, TEXT, Column, ColumnType, Kind
from .columns import SIDES, SOURCE, TARGET, ColumnMap, Names, Relations

_STRINGS = {JsonKind.STRING, JsonKind.MARKER}
_REMEDY = "To read each string as the value that it spells, set infer_types to true for it."


def with_absent_keys(relations: Relations, spec: Spec) -> Relations:
    """Spark and BigQuery leave NULLs out, so no line names a column that is NULL throughout.

    Where the file has a column of its own too, that is more likely a rename, and nothing is added.
    """
    if not any(isinstance(rows.untyped, JsonCells) for rows in relations):
        return relations
    alone = ColumnMap(relations, spec).unpaired()

    def completed(side: int) -> Relation:
        rows, absent = relations[side], alone[1 - side]
        if not isinstance(rows.untyped, JsonCells) or not absent or alone[side]:
            return rows
        rows.engine.session.warn(
            f"No line of {rows.label} has {', '.join(map(repr, absent))}, which is read as NULL."
            " To leave a column out, list it under exclude."
        )
        return _with_nulls(rows, absent)

    return completed(SOURCE), completed(TARGET)


def with_json_kinds(relations: Relations, used: Mapping[Names, Rule], computed: set[Names]) -> Relations:
    """Where both sides tell a string from what it spells, and that could matter, compare the column as JSON."""
    as_json: tuple[set[str], set[str]] = set(), set()
    for (source, target), rule in used.items():
        if source is None or target is None or rule.tolerates or rule.timezone:
            continue
        in_source, in_target = _kinds(relations[SOURCE], source), _kinds(relations[TARGET], target)
        if in_source is None or in_target is None or not _are_mixed(held := in_source | in_target):
            continue
        if (source, target) in computed and JsonKind.NESTED not in held:
            raise InputError(
                f"Column {source!r} holds JSON strings beside numbers or booleans, so a filter or aggregate cannot"
                f" tell what it means. {_REMEDY}"
            )
        for side, name, own, other in ((SOURCE, source, in_source, in_target), (TARGET, target, in_target, in_source)):
            as_json[side].add(name)
            if JsonKind.STRING in own and own <= _STRINGS and JsonKind.STRING not in other:
                relations[side].engine.session.warn(
                    f"The {SIDES[side]}'s {name!r} holds JSON strings, and a string equals only a string. {_REMEDY}"
                )
    source_rows, target_rows = (
        rows.untyped.as_json(names) if names and isinstance(rows.untyped, JsonCells) else rows
        for rows, names in zip(relations, as_json, strict=True)
    )
    return source_rows, target_rows


def _kinds(rows: Relation, name: str) -> frozenset[JsonKind] | None:
    """None where a column's text may stand for any kind of value."""
    if isinstance(rows.untyped, JsonCells):
        return rows.untyped.kinds.get(name)
    return frozenset({JsonKind.NESTED}) if rows.column(name).type.kind in (Kind.JSON, *NESTED) else None


def _are_mixed(kinds: frozenset[JsonKind]) -> bool:
    strings = _STRINGS if JsonKind.NESTED in kinds else {JsonKind.STRING}
    return bool(kinds & strings and kinds - _STRINGS)


def _with_nulls(rows: Relation, names: Sequence[str]) -> Relation:
    cells = rows.untyped
    added = [(Column(name, TEXT if cells else NO_VALUES), sql("CAST(NULL AS TEXT)")) for name in names]
    wider = rows.derive([*((one, rows.cell(one.name)) for one in rows.columns), *added])
    if not isinstance(cells, JsonCells):
        return wider

    def infer(asked: Sequence[str]) -> dict[str, ColumnType]:
        return dict.fromkeys(names, NO_VALUES) | cells.infer([name for name in asked if name not in names])

    def read_as(types: Mapping[str, ColumnType]) -> Relation:
        typed = cells.read_as({name: of for name, of in types.items() if name not in names})
        return _with_nulls(replace(typed, untyped=None), names)

    untyped = JsonCells(infer, read_as, cells.kinds, lambda asked: _with_nulls(cells.as_json(asked), names))
    return replace(wider, untyped=untyped)
