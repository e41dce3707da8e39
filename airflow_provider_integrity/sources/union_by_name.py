"""Several files as one relation: columns are paired by name, and each gets a type that holds every file's values."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from ..model.errors import InputError
from ..probe.engines.base import Engine
from ..probe.relation import Relation, name_key
from ..probe.sql import Node, aliased, column, name, string, verbatim
from ..probe.types import INSTANTS, NUMBERS, TEXT, WIDE_DECIMAL, Column, ColumnType, Kind
from ..probe.workspace.column_names import check_names
from .column_types import BIGINT, FINE_TIMESTAMP, TIMESTAMP
from .source_file import SourceFile

PATH_COLUMN = "_integrity_part_"
"""What a reader calls the path of each row's file."""
_KINDS_THAT_TEXT_HOLDS = {Kind.TEXT, Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.UUID, Kind.TIME, *INSTANTS}


def path_list(engine: Engine, files: Sequence[SourceFile]) -> Node:
    return engine.native("[{paths}]", paths=[string(str(file.path)) for file in files])


def partition_names(files: Sequence[SourceFile]) -> list[str]:
    return list(dict.fromkeys(key for file in files for key in file.partition))


def with_partitions(rows: Relation, files: Sequence[SourceFile], types: dict[str, ColumnType]) -> Relation:
    """Add the columns that the files' folders give. A column that the files hold themselves stays as it is."""
    engine = rows.engine
    added = [Column(key, of) for key, of in types.items() if not rows.find(key)]
    if not added:
        return replace(rows, source=rows.only(rows.columns).source) if types else rows
    folders = [
        exp.Tuple(expressions=[string(str(file.path)), *(exp.convert(file.partition.get(new.name)) for new in added)])
        for file in files
    ]
    query = engine.native(
        "SELECT {columns} FROM {rows} LEFT JOIN (VALUES {folders}) AS p({names}) USING ({path})",
        columns=[
            *(column(held.name, "t") for held in rows.columns),
            *(aliased(_cast(engine, column(new.name, "p"), new.type), new.name) for new in added),
        ],
        rows=rows.aliased(),
        folders=folders,
        names=[name(PATH_COLUMN), *(name(new.name) for new in added)],
        path=name(PATH_COLUMN),
    )
    return replace(rows, source=exp.Subquery(this=query), columns=(*rows.columns, *added))


def stacked(groups: Sequence[Relation]) -> Relation:
    """The rows of all groups, each of which is labelled with the name of one of its files."""
    first = groups[0]
    engine = first.engine
    if len(groups) == 1:
        check_names([held.name for held in first.columns], engine.label)
        return replace(first, label=engine.label)
    # A file with both `a b` and `a_b` means them as two columns.
    loose = first.loose_names and all(
        len({name_key(held.name, loose=True) for held in group.columns}) == len(group.columns) for group in groups
    )
    groups = [replace(group, loose_names=loose) for group in groups]
    names: dict[str, str] = {}
    for group in groups:
        for held in group.columns:
            names.setdefault(name_key(held.name, loose), held.name)
    check_names(list(names.values()), engine.label)
    columns = tuple(_common_column(groups, wanted) for wanted in names.values())
    selects = [
        engine.render(group.select([aliased(_converted(group, wanted), wanted.name) for wanted in columns]))
        for group in groups
    ]
    while len(selects) > 1:  # a balanced tree stays within the parser's limit on depth
        selects = [f"({' UNION ALL '.join(selects[at : at + 2])})" for at in range(0, len(selects), 2)]
    return replace(first, source=exp.Subquery(this=verbatim(selects[0])), columns=columns, label=engine.label)


def _common_column(groups: Sequence[Relation], wanted: str) -> Column:
    found = [(group, held.type) for group in groups if (held := group.find(wanted))]
    if lacking := next((group for group in groups if not group.find(wanted)), None):
        lacking.engine.session.warn(
            f"Not every file of {lacking.engine.label} has the column {wanted!r}. It is NULL for {lacking.label}."
        )
    first, common = found[0]
    for group, of in found[1:]:
        if (wider := _wider(common, of)) is None:
            raise InputError(
                f"The column {wanted!r} is {_type_name(common)} in {first.label} but {_type_name(of)} in {group.label},"
                " and no type holds both. Rewrite one of them, or compare them apart."
            )
        common = wider
    return Column(wanted, common)


def _wider(one: ColumnType, other: ColumnType) -> ColumnType | None:
    """A type that holds every value of both. DuckDB's own choice may round."""
    kinds = {one.kind, other.kind}
    if one == other or Kind.NULL in kinds:
        return other if one.kind is Kind.NULL else one
    if one.unit or other.unit:
        return _wider_duration(one, other)
    if kinds <= NUMBERS:
        return _wider_number(one, other)
    if kinds <= INSTANTS or kinds == {Kind.TIME}:
        if one.as_text or other.as_text or (kinds <= INSTANTS and 9 in (one.precision, other.precision)):
            return replace(FINE_TIMESTAMP, zoned=one.zoned or other.zoned)
        return max(one, other, key=lambda of: (of.zoned, of.kind is not Kind.DATE, of.precision))
    if Kind.TEXT in kinds and kinds <= _KINDS_THAT_TEXT_HOLDS:
        return TEXT
    return _wider_nested(one, other) if len(kinds) == 1 and one.fields else None


def _wider_duration(one: ColumnType, other: ColumnType) -> ColumnType | None:
    """A tool that knows no durations rewrites a file with the bare counts."""
    duration, counts = (one, other) if one.unit else (other, one)
    is_count = counts.kind is Kind.INTEGER and not counts.unit and _wider_number(one, other).native == "BIGINT"
    return duration if is_count else None


def _type_name(of: ColumnType) -> str:
    """Units do not show in the name of a nested type."""
    inner = [_type_name(field) for _, field in of.fields]
    return f"a {of.kind} of {', '.join(inner)}" if any("a duration" in text for text in inner) else str(of)


def _wider_number(one: ColumnType, other: ColumnType) -> ColumnType:
    if one.kind is other.kind is Kind.FLOAT:
        return one if one.bits > other.bits else other
    scale = max(one.scale or 0, other.scale or 0)
    digits = scale + max((of.precision or 1) - (of.scale or 0) for of in (one, other))
    if Kind.FLOAT in (one.kind, other.kind) or one.as_text or other.as_text or digits > 38:
        return WIDE_DECIMAL
    if not scale and all(of.native == "BIGINT" or (of.precision or 1) <= 18 for of in (one, other)):
        return BIGINT
    return ColumnType(Kind.DECIMAL, f"DECIMAL({digits},{scale})", digits, scale)


def _wider_nested(one: ColumnType, other: ColumnType) -> ColumnType | None:
    fields = dict(one.fields)
    by_folded = {field.casefold(): field for field in fields}
    for written, of in other.fields:
        field = by_folded.get(written.casefold(), written)
        wider = _wider(known := fields.get(field, of), of)
        # A cast of the whole value cannot write a field as canonical text.
        if (
            wider is None
            or wider.as_text
            or (wider.kind is Kind.TEXT and {of.kind, known.kind} - {Kind.TEXT, Kind.NULL})
        ):
            return None
        fields[field] = wider
    inner = [of.native for of in fields.values()]
    if one.kind is Kind.STRUCT:
        native = f"STRUCT({', '.join(f'{name(field).sql()} {of.native}' for field, of in fields.items())})"
    else:
        native = f"{inner[0]}[]" if one.kind is Kind.LIST else f"MAP({', '.join(inner)})"
    return ColumnType(one.kind, native, fields=tuple(fields.items()))


def _converted(group: Relation, wanted: Column) -> Node:
    engine, held, to = group.engine, group.find(wanted.name), wanted.type
    if held is None or held.type.kind is Kind.NULL:
        return _cast(engine, exp.null(), to)
    value: Node = column(held.name)
    of = held.type
    if of == to:
        return value
    if to.as_text and of.kind is Kind.DATE:
        value, of = engine.instant(value, of), TIMESTAMP
    return engine.text(value, of) if to.as_text or to.kind is Kind.TEXT else _cast(engine, value, to)


def _cast(engine: Engine, value: Node, to: ColumnType) -> Node:
    if to.kind is Kind.NULL:
        return value
    return engine.native("CAST({value} AS {type})", value=value, type=verbatim("VARCHAR" if to.as_text else to.native))
