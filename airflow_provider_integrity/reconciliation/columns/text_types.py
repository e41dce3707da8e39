"""Give a text file's columns their types, from the other side or from their own cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...model.errors import InputError
from ...model.spec import Rule, Spec
from ...probe.equality import common_type
from ...probe.relation import Relation
from ...probe.sql import sql
from ...probe.types import NESTED, NO_VALUES, TEXT, Column, ColumnType, Kind
from ...sources.column_types import Ambiguity, AmbiguousType, JsonCells, JsonKind
from .pairing import SIDES, SOURCE, TARGET, ColumnMap, Names, Relations

_STRINGS = {JsonKind.STRING, JsonKind.MARKER}
_REMEDY = "To read each string as the value that it spells, set infer_types to true for it."
_NO_TYPE = (Kind.TEXT, Kind.NULL)
_DROPPED = {
    Ambiguity.PADDING: "spaces around a value do not count",
    Ambiguity.GROUPED_CODE: "spaces or points between digits do not count",
    Ambiguity.GROUPING: "spaces or points between digits do not count",
    Ambiguity.STRINGS: "cells that are stored as text are read as numbers or booleans",
    Ambiguity.LONE_WORD: "its one word is read as true or false",
}
_KEPT_AS_WRITTEN = {
    Ambiguity.PADDING: "has spaces around some values. To ignore them, give it the rule trim",
    Ambiguity.GROUPED_CODE: (
        "groups its digits like a phone number. If it holds amounts, set thousands to space or point"
    ),
}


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
    """Where both sides tell a string from the value in it, and that could matter, compare the column as JSON."""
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


@dataclass(frozen=True)
class _Choice:
    """How one column is read on each side."""

    types: Sequence[ColumnType] = ()
    """Empty if it is compared as written."""
    meant: ColumnType | None = None
    """What a filter or aggregate takes such text for."""
    warnings: Sequence[str] = ()


def with_types(relations: Relations, used: Mapping[Names, Rule], computed: set[Names]) -> Relations:
    """`used` is every column that the run reads, and `computed` those that a filter, aggregate or cutoff does."""
    if not any(relation.untyped for relation in relations):
        return relations
    known = [_known_types(relations, side, used, computed) for side in (SOURCE, TARGET)]
    both_text = all(relation.untyped for relation in relations)
    choices = {}
    for names, rule in used.items():
        found = [known[side][name] for side, name in enumerate(names) if name is not None and name in known[side]]
        if both_text and all(names):
            choices[names] = _between_text_files(found, rule, is_computed=names in computed)
        else:
            choices[names] = _as_known(_meant(found), is_computed=names in computed)
        for warning in choices[names].warnings:
            relations[SOURCE].engine.session.warn(f"Column {names[SOURCE]!r} {warning}.")
    return _read(relations, SOURCE, choices), _read(relations, TARGET, choices)


def _known_types(relations: Relations, side: int, used: Iterable[Names], computed: set[Names]) -> dict[str, ColumnType]:
    """A typed side's own types. A text file's are inferred only where the other side cannot say."""
    relation, other = relations[side], relations[1 - side]
    if not relation.untyped:
        return {described.name: described.type for described in relation.columns}

    def is_unsaid(name: str, names: Names) -> bool:
        if other.untyped or not (theirs := names[1 - side]):
            return True
        kind = other.column(theirs).type.kind
        is_json = relation.column(name).meant is not None  # the one type that a text format states itself
        return (kind is Kind.NULL and names in computed) or (kind is Kind.TEXT and is_json)

    unsaid = [name for names in used if (name := names[side]) and is_unsaid(name, names)]
    return relation.untyped.infer(unsaid) if unsaid else {}


def _as_known(types: Sequence[ColumnType], *, is_computed: bool) -> _Choice:
    """Each side gets its own type, or else the one that is known."""
    if typed := _typed(types) or [of for of in types if of.padded]:
        return _Choice(typed if len(typed) == 2 and _alike(typed) else [typed[0]] * 2)
    return _Choice([types[0]] * 2 if is_computed and all(of.kind is Kind.NULL for of in types) else ())


def _between_text_files(found: Sequence[ColumnType], rule: Rule, *, is_computed: bool) -> _Choice:
    """The column gets a type if nothing is lost, or if the spec needs one."""
    types = _meant(found)
    typed = _typed(types)
    if {of.kind for of in typed} <= {Kind.JSON}:  # all text, or JSON, which is compared by value against text too
        return _as_known(types, is_computed=is_computed)
    needs_type = bool(rule.tolerates or rule.timezone)
    if all(of.as_text for of in typed) and not is_computed and not needs_type:
        return _Choice()  # both files write it in a way with two readings, such as 01/02/2026
    ambiguous = [of for of in found if isinstance(of, AmbiguousType)]
    source, target = (_ambiguities(of) - ({Ambiguity.PADDING} if rule.trim else set()) for of in found)
    could_be_read = _alike(typed) and all(of.kind is not Kind.TEXT for of in types)
    is_text = bool((source | target) & _KEPT_AS_WRITTEN.keys()) or Ambiguity.STRINGS in source & target
    # A filter or aggregate can read text only in ISO format.
    must_convert = is_computed and [of.reformatted for of in ambiguous] == [True, True]
    if needs_type or (could_be_read and (must_convert or not is_text)):
        return replace(_as_known(types, is_computed=is_computed), warnings=_losses(ambiguous, source | target))
    hints = [said for cause, said in _KEPT_AS_WRITTEN.items() if could_be_read and cause in source ^ target]
    return _Choice(
        meant=typed[0] if is_computed else None,
        warnings=[f"is compared as written, since one file {hint}" for hint in hints],
    )


def _losses(ambiguous: Sequence[AmbiguousType], ambiguities: frozenset[Ambiguity]) -> list[str]:
    """A warning of what no longer counts once the ambiguities are set aside."""
    if not any(of.reformatted or of.meant.kind is Kind.DECIMAL for of in ambiguous):
        ambiguities -= {Ambiguity.STRINGS}  # an integer or `true` that is stored as text loses nothing
    dropped = " and ".join(dict.fromkeys(said for cause, said in _DROPPED.items() if cause in ambiguities))
    warning = f"is compared by value, so {dropped}. To compare it as written, set infer_types to false for it"
    return [warning] if dropped else []


def _meant(found: Sequence[ColumnType]) -> list[ColumnType]:
    """The types without their ambiguities. A lone `Y` is a boolean only beside a column that surely can be one."""
    meant = [of.meant if isinstance(of, AmbiguousType) else of for of in found]
    lone = [Ambiguity.LONE_WORD in _ambiguities(of) for of in found]
    borne_out = any(of.kind in (Kind.BOOLEAN, Kind.INTEGER) and not lone[side] for side, of in enumerate(meant))
    return [TEXT if lone[side] and not borne_out else of for side, of in enumerate(meant)]


def _ambiguities(of: ColumnType) -> frozenset[Ambiguity]:
    return of.ambiguities if isinstance(of, AmbiguousType) else frozenset()


def _typed(types: Sequence[ColumnType]) -> list[ColumnType]:
    return [of for of in types if of.kind not in _NO_TYPE]


def _alike(types: Sequence[ColumnType]) -> bool:
    return len(types) < 2 or common_type(*types) is not None


def _read(relations: Relations, side: int, choices: Mapping[Names, _Choice]) -> Relation:
    relation = relations[side]
    if not relation.untyped:
        return relation
    own = {name: choice for names, choice in choices.items() if (name := names[side]) is not None}
    wanted = {name: choice.types[side] for name, choice in own.items() if choice.types}
    typed = relation.untyped.read_as(wanted)
    computed = {held.name for held in typed.columns if held.type.kind not in _NO_TYPE}  # as by a transform
    marked = {name: Column(name, of) for name, of in wanted.items() if of.kind is Kind.NULL}
    marked |= {name: Column(name, TEXT, meant=choice.meant) for name, choice in own.items() if choice.meant}
    columns = (held if held.name in computed else marked.get(held.name, held) for held in typed.columns)
    return replace(typed, columns=tuple(columns), untyped=None)
