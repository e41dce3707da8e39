"""The hashes that two sides are compared by, and the one scan for a side's count, checksum and aggregates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from sqlglot import exp

from ..model.errors import EngineError, InputError, RefusedError, TransientError
from ..model.spec import Rule
from ..probe.billing import Metered
from ..probe.engines.base import needing_no_escape
from ..probe.equality import TypePair
from ..probe.hash_inputs import HashInputs, Operand, coarse_inputs, quick_inputs, text_inputs
from ..probe.relation import Relation, unused_name
from ..probe.sql import Node, aliased, column, number, numbered, sql, string
from ..probe.tolerance_grid import cells, cut_times
from ..probe.typed_values import BIGINT
from ..probe.types import INSTANTS, NUMBERS, ColumnType, Kind, NoPortableFormError
from .columns.pairing import SOURCE, TARGET, ColumnPair, Relations
from .partitions import Label, Partitioner
from .plan import ComparisonPlan

_BIGINT_DIGITS = 19
_PLAIN_KINDS = {*NUMBERS, *INSTANTS, Kind.TIME, Kind.UUID}
_MOST_INTEGER_KEYS = 8  # each nests the arithmetic deeper
MAX_GROUPS = 200_000
MAX_PARTITIONS = 100_000
_PARTITION = "\0partition"  # among the names of the columns to group by, of which none holds a NUL
_WITH_ROLLUP = {"bigquery", "databricks", "mysql", "postgres", "redshift", "snowflake", "spark", "trino"}
Labels = tuple[str | None, ...]


@dataclass(frozen=True)
class Fingerprints:
    relations: Relations
    is_native: bool
    inputs: dict[str, HashInputs]
    """By column. One that an engine cannot hash is absent."""
    bucket_inputs: list[tuple[Node, ...]]
    """Of the key columns whose equal values are sure to hash alike, so that a key's rows share one bucket."""
    unhashable: list[str]
    integer_keys: list[tuple[Node, ...]]
    """The key columns as BIGINTs, if they are few and all fit. Arithmetic can then stand in for a hash."""
    tolerant: list[str] = field(default_factory=list)
    grid_inputs: dict[str, list[tuple[Node, ...]]] = field(default_factory=dict)
    """What is hashed in place of some tolerant columns' `inputs`."""

    @classmethod
    def of(cls, relations: Relations, pairs: Sequence[ColumnPair], *, on_grid: bool = False) -> "Fingerprints":
        """`on_grid`, values that are within a tolerance mostly hash alike. That is right only for unique keys."""
        families = {relation.engine.hash_family for relation in relations}
        is_native = len(families) == 1 and None not in families
        if not is_native and not _share_a_hash(relations):
            return cls(relations, is_native, {}, [], [pair.name for pair in pairs], [])
        inputs, grid_inputs, bucket_inputs, unhashable = {}, {}, [], []
        for pair in pairs:
            operands = pair.operands(relations)
            try:
                inputs[pair.name] = own = _hash_inputs(operands, is_native)
            except NoPortableFormError:
                unhashable.append(pair.name)
                continue
            if on_grid and pair.rule.tolerates and (gridded := _grid_inputs(operands, own, is_native)):
                grid_inputs[pair.name] = gridded
            if pair.is_key and own.complete:
                bucket_inputs.append(own.nodes)
            elif pair.is_key and (texts := coarse_inputs(operands)):
                bucket_inputs.append(_as_inputs(operands, texts, is_native))
        keys = [pair.operands(relations) for pair in pairs if pair.is_key]
        tolerant = [pair.name for pair in pairs if pair.rule.tolerates]
        return cls(relations, is_native, inputs, bucket_inputs, unhashable, _as_bigints(keys), tolerant, grid_inputs)

    @property
    def on_grid(self) -> bool:
        return bool(self.grid_inputs)

    @property
    def is_exact(self) -> bool:
        """Whether unequal checksums prove that some key differs."""
        return not (self.tolerant or self.incomplete or self.unhashable)

    @property
    def incomplete(self) -> list[str]:
        """The columns in which the same values may hash differently."""
        return [name for name, own in self.inputs.items() if not own.complete]

    def row(self, side: int) -> Node:
        """Over the whole row, key included: a sum per column could not see values swapped between rows."""
        return self._hash(side, [node for name in self.inputs for node in self._inputs(side, name)])

    def cell(self, side: int, name: str) -> Node:
        return self._hash(side, [*(nodes[side] for nodes in self.bucket_inputs), *self._inputs(side, name)])

    def _inputs(self, side: int, name: str) -> list[Node]:
        return [nodes[side] for nodes in self.grid_inputs.get(name) or [self.inputs[name].nodes]]

    def key_hash(self, side: int) -> Node:
        return self._hash(side, [nodes[side] for nodes in self.bucket_inputs])

    def checksum(self, side: int) -> Node:
        return self.relations[side].engine.hash_sum(self.row(side))

    def bucket_summaries(self, side: int, rows: Relation, bucket: Node) -> Node:
        """A query for each bucket's `row_count` and `checksum`."""
        template = "SELECT $bucket AS bucket, COUNT(*) AS row_count, $checksum AS checksum FROM $rows GROUP BY 1"
        return sql(template, bucket=bucket, checksum=self.checksum(side), rows=rows.aliased())

    def _hash(self, side: int, inputs: list[Node]) -> Node:
        engine = self.relations[side].engine
        if self.is_native:
            return engine.native_hash(inputs)
        if _have_md5(self.relations):
            return engine.portable_hash(inputs)
        return engine.sha256_digest(engine.joined(inputs))


def _have_md5(relations: Relations) -> bool:
    return all(relation.engine.has_md5 for relation in relations)


def _share_a_hash(relations: Relations) -> bool:
    if not _have_md5(relations):
        try:
            for relation in relations:
                relation.engine.sha256_digest(string(""))
        except NoPortableFormError:
            return False
    return True


def _as_bigints(keys: list[list[Operand]]) -> list[tuple[Node, ...]]:
    types = [operand.type_pair.own for operands in keys for operand in operands]
    if len(keys) > _MOST_INTEGER_KEYS or not all(map(_fits_a_bigint, types)):
        return []
    return [tuple(sql("CAST($key AS BIGINT)", key=operand.value) for operand in operands) for operands in keys]


def _fits_a_bigint(of: ColumnType) -> bool:
    return of.kind is Kind.INTEGER and not of.as_text and (of.precision or math.inf) <= _BIGINT_DIGITS


def _hash_inputs(operands: list[Operand], is_native: bool) -> HashInputs:
    if is_native and not any(operand.type_pair.normalises or operand.type_pair.zone for operand in operands):
        source, target = (
            side.engine.native_form(side.value, side.type_pair.own, side.type_pair.other) for side in operands
        )
        if source is not None and target is not None:
            return HashInputs((source, target), True)
    texts = quick_inputs(operands)
    return HashInputs(_as_inputs(operands, texts.nodes, is_native), texts.complete)


def _as_inputs(operands: list[Operand], texts: tuple[Node, ...], is_native: bool) -> tuple[Node, ...]:
    if is_native:
        return tuple(operands[side].engine.native_text(texts[side]) for side in (SOURCE, TARGET))
    return tuple(
        needing_no_escape(text) if _is_plain(side) else text for side, text in zip(operands, texts, strict=True)
    )


def _is_plain(side: Operand) -> bool:
    of = side.type_pair.own
    return of.kind in _PLAIN_KINDS and not of.as_text and not side.type_pair.meets_integers


def _grid_inputs(operands: list[Operand], exact: HashInputs, is_native: bool) -> list[tuple[Node, ...]]:
    if found := cells(operands):
        as_integers = TypePair(BIGINT, BIGINT, True, Rule())
        numbers = [Operand(side.engine, cell.number, as_integers) for side, cell in zip(operands, found, strict=True)]
        template = "CASE WHEN $is_on_grid THEN NULL ELSE $value END"
        others = (
            sql(template, is_on_grid=cell.is_on_grid, value=node) for cell, node in zip(found, exact.nodes, strict=True)
        )
        return [_hash_inputs(numbers, is_native).nodes, tuple(others)]
    texts = cut_times(operands)
    return [_as_inputs(operands, texts, is_native)] if texts else []


@dataclass(frozen=True)
class PartitionScan:
    rows: int
    checksum: int
    keys: tuple[int, int] = field(compare=False)
    """The least and the greatest in the key's first column, if the key is of integers. Else both are 0."""


@dataclass
class Scan:
    rows: int = 0
    checksum: int | None = None
    """None if some column cannot be hashed."""
    zero_padded: list[str] = field(default_factory=list)
    """Text columns, read as numbers, that hold such values as 007."""
    aggregates: dict[str, dict[Labels, str | None]] = field(default_factory=dict)
    types: dict[str, ColumnType] = field(default_factory=dict)
    groups_moved: int = 0
    partitions: dict[Label, PartitionScan] = field(default_factory=dict)


class Scanner:
    """Building one has the engine check the aggregates, so that a bad one stops the run before either side scans."""

    def __init__(self, plan: ComparisonPlan, fingerprints: Fingerprints, side: int) -> None:
        self._relation = relation = plan.relations[side]
        self._groupings = {one.spec.name: tuple(pair.name for pair in one.groups) for one in plan.aggregates}
        self._labels = {
            pair.name: group_label(plan, pair, side) for aggregate in plan.aggregates for pair in aggregate.groups
        }
        self._aggregates = {one.spec.name: one.expressions[side].bind(plan.relations) for one in plan.aggregates}
        self._types = dict(zip(self._aggregates, types_of(relation, list(self._aggregates.values())), strict=True))
        for spec in (one.spec for one in plan.aggregates if one.spec.relative):
            if (of := self._types[spec.name]).kind in (*INSTANTS, Kind.TIME):  # 0.1% of a date would be two years
                raise InputError(
                    f"Aggregate {spec.name!r} is {of}, so its tolerance must be a duration such as '1 second'."
                )
        for pair in (pair for pair in plan.pairs if pair.name in fingerprints.unhashable):
            own = pair.operands(plan.relations)[side]
            relation.engine.transport(own.value, own.type_pair.own)  # it refuses a type that cannot be fetched either
        self._checksum = None if fingerprints.unhashable else fingerprints.checksum(side)
        self._zero_padded = {pair.name: count for pair in plan.pairs if (count := _count_zero_padded(plan, pair, side))}
        self._key_range: list[Node] = []
        if partitioner := Partitioner.of(plan):
            self._labels[_PARTITION] = partitioner.labels(plan.relations).nodes[side]
            key = fingerprints.integer_keys[0][side] if fingerprints.integer_keys else number(0)
            self._key_range = [sql(f"{end}(COALESCE($key, 0))", key=key) for end in ("MIN", "MAX")]

    def run(self) -> Scan:
        scan = Scan(types=self._types, aggregates={name: {} for name in self._aggregates})
        scan.checksum = None if self._checksum is None else 0
        is_local, queries = self._relation.engine.is_local, self._queries()
        if queries[0][1:]:
            self._store_labels()
        for groupings in queries:
            self._query(scan, groupings)
            if groupings[1:] and () in groupings and not scan.rows and not is_local:
                self._query(scan, [()])  # a server may give no grand total for no rows
        return scan

    def _queries(self) -> list[list[tuple[str, ...]]]:
        """The groupings of each. The first gives the count and the checksum, which add up over partitions."""
        engine = self._relation.engine
        groupings = list(dict.fromkeys([self._counted_by, *self._groupings.values()]))
        if engine.is_local or isinstance(engine, Metered):
            return [groupings]
        # Other warehouses lack GROUPING SETS, or run them on one core. So do only what spares partitions a scan.
        if self._counted_by and () in groupings and engine.dialect in _WITH_ROLLUP:
            return [[self._counted_by, ()], *([grouping] for grouping in groupings[1:] if grouping)]
        return [[grouping] for grouping in groupings]

    @property
    def _counted_by(self) -> tuple[str, ...]:
        return (_PARTITION,) if _PARTITION in self._labels else ()

    def _store_labels(self) -> None:
        """As columns. In GROUPING SETS, a server may not see that two long expressions are the same. DuckDB does, and
        then cannot say whether a row is a partition's or that of a group by the same column.
        """
        rows = self._relation
        names = [unused_name(f"label_{index}", rows.columns) for index in range(len(self._labels))]
        query = rows.select([sql("*"), *map(aliased, self._labels.values(), names)])
        self._relation = replace(rows, source=exp.Subquery(this=query))
        self._labels = dict(zip(self._labels, map(column, names), strict=True))

    def _query(self, scan: Scan, groupings: list[tuple[str, ...]]) -> None:
        labels = [name for name in self._labels if any(name in grouping for grouping in groupings)]
        names = [name for name, grouping in self._groupings.items() if grouping in groupings]
        totals = [sql("COUNT(*)"), self._checksum or number(0), *self._key_range, *self._zero_padded.values()]
        is_rollup = groupings == [(_PARTITION,), ()] and not self._relation.engine.is_local
        label_nodes = [self._labels[label] for label in labels]
        has_flags = groupings[1:] and not is_rollup
        rolled_up = [sql("GROUPING($label)", label=node) if has_flags else number(0) for node in label_nodes]
        others = [*label_nodes, *rolled_up, *(totals if self._counted_by in groupings else [])]
        aggregates = [self._aggregates[name] for name in names]
        if is_rollup:
            rows = _with_total_flagged(self._fetch(names, [*aggregates, *others], self._rollup()), len(names))
        elif labels:
            rows = self._fetch(names, [*aggregates, *others], self._group_by(groupings, len(names)))
        else:
            rows = self._fetch_ungrouped(names, aggregates, others)
        scan.groups_moved += len(rows) if labels else 0
        for row in rows:
            values, texts, flags, counts = _split(row, len(names), len(labels), len(labels))
            present = {label: text for label, text, flag in zip(labels, texts, flags, strict=True) if not flag}
            for name, value in zip(names, values, strict=True):
                if set(self._groupings[name]) == set(present):
                    scan.aggregates[name][tuple(present[label] for label in self._groupings[name])] = value
            if counts and tuple(present) == self._counted_by:
                self._count(scan, present.get(_PARTITION), counts)
        partitions = len(scan.partitions) if _PARTITION in labels else 0
        if partitions > MAX_PARTITIONS:
            raise RefusedError(
                f"partition_by makes over {MAX_PARTITIONS:,} partitions. Give it a longer unit, or another column."
            )
        if len(rows) - partitions > MAX_GROUPS + 1:
            columns = ", ".join(label for label in labels if label != _PARTITION)
            raise RefusedError(f"Grouping by {columns} makes over {MAX_GROUPS:,} groups. Group by less.")

    def _count(self, scan: Scan, label: Label, counts: Sequence[Any]) -> None:
        (rows, checksum), keys, padded = _split([int(count or 0) for count in counts], 2, len(self._key_range))
        scan.rows += rows
        scan.checksum = None if scan.checksum is None else scan.checksum + checksum
        scan.zero_padded = list(dict.fromkeys([*scan.zero_padded, *compress(self._zero_padded, padded)]))
        if keys:
            assert label not in scan.partitions, "labels are grouped by code point"
            scan.partitions[label] = PartitionScan(rows, checksum, (keys[0], keys[1]))

    def _fetch_ungrouped(self, names: list[str], aggregates: list[Node], others: list[Node]) -> list[tuple[Any, ...]]:
        quicker = self._relation.engine.quicker_totals(self._relation, aggregates)
        if quicker != aggregates:
            try:
                return self._fetch(names, [*quicker, *others])
            except TransientError:
                raise
            except EngineError:  # that SQL rests on an earlier look at the rows, and a column such as now() moves
                pass
        return self._fetch(names, [*aggregates, *others])

    def _fetch(self, names: list[str], values: list[Node], group: exp.Group | None = None) -> list[tuple[Any, ...]]:
        """The first values are the named aggregates."""
        engine = self._relation.engine
        inner = self._relation.select(numbered(values))
        inner.set("group", group)
        outputs: list[Node] = [column(f"c{index}") for index in range(len(values))]
        outputs[: len(names)] = [
            engine.transport(outputs[index], self._types[name]) for index, name in enumerate(names)
        ]
        query = Relation(engine, exp.Subquery(this=inner), (), self._relation.label).select(numbered(outputs))
        return engine.rows(query.limit(MAX_GROUPS + MAX_PARTITIONS * len(self._counted_by) + 2, copy=False))

    def _rollup(self) -> exp.Group:
        label = self._labels[_PARTITION].copy()
        if self._relation.engine.dialect == "mysql":
            return exp.Group(expressions=[label], rollup=[exp.Rollup()])
        return exp.Group(rollup=[exp.Rollup(expressions=[label])])

    def _group_by(self, groupings: list[tuple[str, ...]], first_label: int) -> exp.Group:
        if len(groupings) == 1:
            return exp.Group(expressions=[number(first_label + index + 1) for index in range(len(set(groupings[0])))])
        sets = [exp.Tuple(expressions=[self._labels[label].copy() for label in grouping]) for grouping in groupings]
        return exp.Group(expressions=[exp.GroupingSets(expressions=sets)])


def group_label(plan: ComparisonPlan, pair: ColumnPair, side: int) -> Node:
    try:
        return text_inputs(pair.operands(plan.relations)).nodes[side]
    except NoPortableFormError:
        raise InputError(f"The two engines cannot label groups of {pair.name!r} alike. Cast it in a query.") from None


def _with_total_flagged(rows: list[tuple[Any, ...]], label: int) -> list[tuple[Any, ...]]:
    """MariaDB has no GROUPING(). Of two rows with no label, the grand total is the one that counts no fewer rows."""
    total = max((row for row in rows if row[label] is None), key=lambda row: int(row[label + 2]), default=None)
    return [(*row[: label + 1], row is total, *row[label + 2 :]) for row in rows]


def _split(row: Sequence[Any], *sizes: int) -> list[Sequence[Any]]:
    parts = []
    for size in sizes:
        parts.append(row[:size])
        row = row[size:]
    return [*parts, row]


def types_of(relation: Relation, aggregates: list[Node]) -> list[ColumnType]:
    if not aggregates:
        return []
    # Over no rows, since MySQL runs a subquery of one row even to describe it.
    query = relation.where(sql("1 = 0")).select(numbered([*aggregates, sql("COUNT(*)")]))
    described = relation.engine.relation(exp.Subquery(this=query), relation.label).columns
    return [result.type for result in described[:-1]]


def _count_zero_padded(plan: ComparisonPlan, pair: ColumnPair, side: int) -> Node | None:
    types = pair.types(plan.relations)
    if types[side].kind is not Kind.TEXT or types[1 - side].kind not in NUMBERS:
        return None
    text = plan.relations[side].engine.text(plan.relations[side].cell(pair.names[side]), types[side])
    template = (
        "COUNT(CASE WHEN REPLACE($text, '-', '') LIKE '0_%' AND REPLACE($text, '-', '') NOT LIKE '0.%' THEN 1 END)"
    )
    return sql(template, text=text)
