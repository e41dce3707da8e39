"""Where the target's schema is weaker than the source's, so that values which agree today may not tomorrow."""

from collections.abc import Iterator

from ..model.reconcile_result import SchemaDifference
from ..probe.capacity import Capacity, standard_capacity
from ..probe.catalog import DeclaredTable, declared_capacity, declared_table, opened_name
from ..probe.relation import Relation
from .columns.pairing import SOURCE, TARGET, ColumnPair, Relations
from .narrower_types import TypeMove
from .plan import ComparisonPlan

_TYPED_FORMATS = ("parquet", "arrow", "delta", "iceberg")
_KEY_NAMES = {"primary": "PRIMARY KEY", "unique": "UNIQUE"}


def find_schema_differences(plan: ComparisonPlan, given: Relations) -> list[SchemaDifference]:
    """`given` are the sides as they were opened, before any filter. Only the compared columns are looked at."""
    lost, added = plan.names.unpaired()
    found = [SchemaDifference(column=name, kind="missing_column", source=_type(given[SOURCE], name)) for name in lost]
    if plan.spec.schema_check and plan.spec.columns is None and given[SOURCE].has_unseen_columns:
        plan.session.warn(
            f"This role is not told of some columns of {given[SOURCE].label}, so the target may lack them."
        )
    if plan.spec.schema_check == "ignore":
        return found
    as_stored = [pair for pair in plan.pairs if pair.names not in plan.transformed]
    if all(opened_name(relation) or _is_typed_file(relation) for relation in given):
        found += _narrower_types(given, as_stored)
    if (
        all(map(opened_name, given))
        and not plan.spec.target_latest  # a log repeats its keys, and a delete may leave the other cells NULL
        and (source := declared_table(given[SOURCE]))
        and (target := declared_table(given[TARGET]))
    ):
        targets = dict(pair.names for pair in plan.pairs)
        untouched = dict(pair.names for pair in as_stored)
        found += [*_lost_keys(source, target, targets), *_lost_not_nulls(source, target, untouched)]
    found += [SchemaDifference(column=name, kind="extra_column", target=_type(given[TARGET], name)) for name in added]
    return found


def _narrower_types(given: Relations, pairs: list[ColumnPair]) -> Iterator[SchemaDifference]:
    same_engine = given[SOURCE].engine.name == given[TARGET].engine.name and not any(map(_is_typed_file, given))
    for pair in pairs:
        source = _capacity(given[SOURCE], pair.names[SOURCE])
        target = source and _capacity(given[TARGET], pair.names[TARGET])
        if source and target and TypeMove(source, target, same_engine, _is_typed_file(given[SOURCE])).narrows:
            yield SchemaDifference(column=pair.name, kind="narrower_type", source=source.name, target=target.name)


def _is_typed_file(relation: Relation) -> bool:
    return relation.reading.get("format") in _TYPED_FORMATS


def _capacity(relation: Relation, name: str) -> Capacity | None:
    """None where nobody declared the column's type."""
    if not _is_typed_file(relation):
        return declared_capacity(relation, name)
    reading = relation.reading
    if reading["format"] == "parquet" and name in (*reading.get("partitions", ()), *reading.get("range_index", ())):
        return None
    return standard_capacity(relation.column(name).type)


def _type(relation: Relation, name: str) -> str | None:
    return held.name if (held := _capacity(relation, name)) else None


def _lost_keys(source: DeclaredTable, target: DeclaredTable, targets: dict[str, str]) -> Iterator[SchemaDifference]:
    """A key on fewer columns is stricter, and so keeps one on more."""
    if target.keys is None:
        return
    seen = set()
    keys = [key for key in source.keys or () if key.kind == "primary" or target.can_have_unique_keys]
    for key in sorted(keys, key=lambda key: (key.kind, key.columns)):
        if not targets.keys() >= set(key.columns) or frozenset(key.columns) in seen:
            continue
        seen.add(frozenset(key.columns))
        columns = {targets[name] for name in key.columns}
        keepers = target.row_keys if key.kind == "primary" else target.keys
        if not any(columns.issuperset(other.columns) for other in keepers):
            yield SchemaDifference(column=", ".join(key.columns), kind="lost_key", source=_KEY_NAMES[key.kind])


def _lost_not_nulls(
    source: DeclaredTable, target: DeclaredTable, targets: dict[str, str]
) -> Iterator[SchemaDifference]:
    for name, other in targets.items():
        mine, theirs = source.columns.get(name), target.columns.get(other)
        if mine and theirs and mine.not_null and theirs.not_null is False:
            yield SchemaDifference(column=name, kind="lost_not_null", source="NOT NULL")
