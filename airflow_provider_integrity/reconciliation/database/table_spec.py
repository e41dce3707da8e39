"""One table's spec: the defaults that apply to it, its own fields, its columns' new names and its key."""

from collections.abc import Callable
from typing import Any, cast

from ...model.database_result import KeyOrigin
from ...model.database_spec import DatabaseSpec, Naming, TableSpec
from ...model.read_options import ReadOptions
from ...model.spec import Latest, Spec, Transform
from ...probe.catalog import declared_table
from ..columns.pairing import SIDES, SOURCE, TARGET, ColumnMap, Relations, is_pattern
from .pairing import pair_names

_LISTED_KEYS = 20
"""By default, so that the report of a database in which all differs stays small."""


def given_spec(defaults: Spec, own: TableSpec) -> Spec:
    # A spec that names `schema` reports the columns which one side lacks, and compares the rest.
    base = Spec.model_validate({"max_keys": _LISTED_KEYS, "schema": "warn"})
    return _added(_added(base, defaults), own)


def read_options(defaults: Spec, own: TableSpec) -> list[ReadOptions]:
    spec = given_spec(defaults, own)
    return [read or ReadOptions() for read in (spec.source_read, spec.target_read)]


def table_spec(database: DatabaseSpec, own: TableSpec, relations: Relations) -> tuple[Spec, KeyOrigin]:
    spec = given_spec(_applicable(database.defaults, relations), own)
    spec = spec.model_copy(update={"rename": _renamed(relations, spec.rename, database.names)})
    inherited = None if "partition_by" in own.model_fields_set else spec.partitioning
    if inherited and not all(ColumnMap(relations, spec).resolve(inherited.column, "partition column")):
        spec = spec.model_copy(update={"partition_by": None})  # a lost column is a finding, and must not be an error
    spec = _without_lost_transforms(spec, own, relations)
    if spec.key or "key" in own.model_fields_set:
        return spec, "spec" if spec.key else "whole_rows"
    key, origin = _declared_key(relations, spec)
    return spec.model_copy(update={"key": key}), origin


def _added(general: Spec, particular: Spec) -> Spec:
    """Exclusions, aggregates and what is keyed by a name add up. Any other field replaces the general one."""
    fields: dict[str, Any] = {}
    for field in particular.model_fields_set & Spec.model_fields.keys():
        before, value = getattr(general, field), getattr(particular, field)
        if field == "exclude":
            value = list(dict.fromkeys([*before, *value]))
        elif field == "aggregates":
            value = list({aggregate.name: aggregate for aggregate in (*before, *value)}.values())
        elif isinstance(value, dict):
            value = before | value
        elif isinstance(value, ReadOptions) and before:
            value = before.model_copy(update={name: getattr(value, name) for name in value.model_fields_set})
        fields[field] = value
    return general.model_copy(update=fields)


def _applicable(defaults: Spec, relations: Relations) -> Spec:
    """A default that names a column holds only for the tables that have it. To drop one only makes a check stricter."""
    in_source, in_target = (cast(Callable[[str], object], relation.find) for relation in relations)

    def in_either(name: str) -> bool:
        return bool(in_source(name) or in_target(name))

    def if_a_log(latest: Latest | None, has: Callable[[str], object]) -> Latest | None:
        return latest if latest and has(latest.by) and has(latest.deleted or latest.by) else None

    fields: dict[str, Any] = {
        "key": defaults.key if all(map(in_source, defaults.key)) else [],
        "columns": defaults.columns if all(map(in_either, defaults.columns or ())) else None,
        "exclude": [name for name in defaults.exclude if in_either(name) or is_pattern(name)],
        "rename": {old: new for old, new in defaults.rename.items() if in_source(old) and in_target(new)},
        "rules": {name: rule for name, rule in defaults.rules.items() if in_either(name)},
        "partition_by": by if (by := defaults.partitioning) and in_either(by.column) else None,
        "transform": {name: transform for name, transform in defaults.transform.items() if in_either(name)},
        "source_latest": if_a_log(defaults.source_latest, in_source),
        "target_latest": if_a_log(defaults.target_latest, in_target),
        "cutoff": defaults.cutoff if defaults.cutoff and in_either(defaults.cutoff.column) else None,
    }
    return defaults.model_copy(update={name: fields[name] for name in fields.keys() & defaults.model_fields_set})


def _without_lost_transforms(spec: Spec, own: TableSpec, relations: Relations) -> Spec:
    """A default holds only on a side that has the column, under whichever name it was paired."""
    if not (inherited := [name for name in spec.transform if name not in own.transform]):
        return spec
    names, kept = ColumnMap(relations, spec), dict(spec.transform)
    for name in inherited:
        transform, found = kept.pop(name), names.resolve(name, "transformed column")
        if sides := {
            side: text for side, has in zip(SIDES, found, strict=True) if has and (text := transform.of(side))
        }:
            kept[name] = Transform(**sides)
    return spec.model_copy(update={"transform": kept})


def _renamed(relations: Relations, given: dict[str, str], naming: Naming) -> dict[str, str]:
    """With the columns that pair only under the naming."""
    left = [
        {described.name for described in relation.columns} - {relation.column(name, role).name for name in names}
        for relation, names, role in zip(
            relations, (given, given.values()), ("renamed column", "new name"), strict=True
        )
    ]
    paired = pair_names(sorted(left[SOURCE]), left[TARGET], naming)
    return given | {old: new for old, new in paired.items() if old.casefold() != new.casefold()}


def _declared_key(relations: Relations, spec: Spec) -> tuple[list[str], KeyOrigin]:
    """The first whose columns are all compared. A key only groups the differences, so no choice can hide one."""
    compared = ColumnMap(relations, spec).shared()
    for side in (SOURCE, TARGET):
        names = {pair[side]: pair[SOURCE] for pair in compared}
        declared = declared_table(relations[side])
        for key in declared.row_keys if declared else ():
            if all(name in names for name in key.columns):
                return [names[name] for name in key.columns], cast(KeyOrigin, f"{SIDES[side]}_{key.kind}")
    return [], "whole_rows"
