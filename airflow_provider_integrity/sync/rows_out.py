"""Write the source's rows for the differing keys to Parquet, for a target that someone else must write to."""

from collections.abc import Sequence
from pathlib import PurePath

from sqlglot import exp

from ..model.errors import InputError, RefusedError
from ..model.listing import listed
from ..probe.capacity import standard_capacity
from ..probe.catalog import declared_capacity
from ..probe.relation import Relation
from ..probe.sql import Node, aliased, column, numbered, sql, string, verbatim
from ..probe.types import Column, Kind
from ..probe.workspace.transfer import pull
from ..reconciliation.columns.pairing import SOURCE, TARGET
from ..reconciliation.diff.differences import ExactKey
from ..reconciliation.diff.remote_hashdiff import changed_during_run
from ..reconciliation.differing_keys import near_keys, only_keys
from ..reconciliation.plan import ComparisonPlan
from ..storage.files import Location, label, staged
from ..storage.overwrite_guard import SOURCE_ROWS_MARK

_INTEGERS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_MOST_DIGITS = 38


def check_location(location: Location) -> None:
    if PurePath(label(location)).suffix.lower() != ".parquet":
        raise InputError(f"The source's rows go to a .parquet file, which {label(location)} is not.")


def export_rows(plan: ComparisonPlan, opened: Relation, keys: Sequence[ExactKey], count: int, to: Location) -> None:
    """Those keys' `count` rows, whole. A column that would not read back the same is written as text."""
    names = {one.name for one in opened.readable().columns}
    declared = [one for one in plan.relations[SOURCE].columns if one.name in names]
    rows = _fetch(plan, declared, keys)
    if rows.count_rows() != count:
        raise changed_during_run(SOURCE)
    engine, as_text = rows.engine, set[str]()
    typed = {one.name: _typed(rows, opened, one) for one in declared}
    with staged(to) as draft:
        for _ in range(2):
            values = [
                aliased(_as_text(rows, name) if name in as_text else value or _as_text(rows, name), name)
                for name, value in typed.items()
            ]
            slots = {"path": string(str(draft)), "mark": string(SOURCE_ROWS_MARK)}
            template = "COPY ({query}) TO {path} (FORMAT parquet, KV_METADATA {{{mark}: '1'}})"
            engine.rows(engine.native(template, query=[rows.select(values)], **slots))
            read = engine.native("(FROM read_parquet({path}, hive_partitioning = false))", **slots)
            if as_text or not (as_text := _changed(rows, engine.relation(exp.Table(this=read), label(to)))):
                break
        plan.session.check_inputs()
    if texts := [repr(name) for name, value in typed.items() if value is None or name in as_text]:
        plan.session.warn(f"Parquet has no exact type for {listed(texts, 12)}, so {label(to)} holds that as text.")


def _fetch(plan: ComparisonPlan, columns: Sequence[Column], keys: Sequence[ExactKey]) -> Relation:
    near = near_keys(plan, keys, SOURCE, columns)
    if not near.engine.is_local:
        if near.count_rows() > plan.spec.max_rows_moved:
            raise RefusedError(
                f"To fetch the source's rows would pass max_rows_moved ({plan.spec.max_rows_moved:,}). Raise it."
            )
        near = pull(near)
    other = pull(plan.needed(plan.relations[TARGET].where(sql("1 = 0")), TARGET))
    return pull(only_keys(plan, (near, other), keys)[SOURCE])


def _typed(rows: Relation, source: Relation, declared: Column) -> Node | None:
    """The cell in the type that the source declares, where the workspace holds it in another. None if there is none."""
    cell, held = rows.cell(declared.name), rows.column(declared.name).type
    if held.kind is Kind.INTERVAL:  # Parquet's has neither microseconds nor a sign
        return None
    if held.kind is Kind.INTEGER and not source.engine.is_local and (name := _integer_type(source, declared)):
        return rows.engine.native("TRY_CAST({cell} AS {type})", cell=cell, type=verbatim(name))
    if held.kind in (Kind.INTEGER, Kind.DECIMAL) and (held.as_text or "HUGEINT" in held.native):
        digits = sql("MAX(LENGTH(SPLIT_PART(CAST($cell AS TEXT), '.', 2)))", cell=cell)
        scale = min(rows.aggregate(digits)[0] or 0, _MOST_DIGITS)
        return rows.engine.native(f"TRY_CAST({{cell}} AS DECIMAL({_MOST_DIGITS}, {scale:d}))", cell=cell)
    return None if held.as_text and held.kind is not Kind.NULL else cell


def _integer_type(source: Relation, declared: Column) -> str | None:
    greatest = (declared_capacity(source, declared.name) or standard_capacity(declared.type)).greatest
    return next((name for name, bits in _INTEGERS.items() if greatest and greatest < 2 ** (bits - 1)), None)


def _as_text(rows: Relation, name: str) -> Node:
    return rows.engine.text(rows.cell(name), rows.column(name).type)


def _changed(rows: Relation, written: Relation) -> set[str]:
    """The columns whose values are not those that were written."""

    def checksums(relation: Relation) -> tuple[object, ...]:
        engine = relation.engine
        texts = (engine.text(column(one.alias or one.name), one.type) for one in relation.columns)
        return relation.aggregate(*numbered(engine.hash_sum(engine.portable_hash([text])) for text in texts))

    sums = zip(rows.columns, checksums(rows), checksums(written), strict=True)
    return {one.name for one, before, after in sums if before != after}
