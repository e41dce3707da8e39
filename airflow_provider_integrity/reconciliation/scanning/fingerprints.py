"""The hashes that two sides are compared by."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...probe.portable import Forms, Operand, coarse_forms, quick_forms
from ...probe.relation import Relation
from ...probe.sql import Node, sql, string
from ...probe.types import ColumnType, Kind, NoPortableFormError
from ..planning.columns import SOURCE, TARGET, ColumnPair, Relations

_BIGINT_DIGITS = 19
_MOST_INTEGER_KEYS = 8  # each nests the arithmetic deeper


@dataclass(frozen=True)
class Fingerprints:
    relations: Relations
    is_native: bool
    forms: dict[str, Forms]
    """By column. One with no portable form is absent."""
    bucket_forms: list[tuple[Node, ...]]
    """Of the key columns whose equal values are sure to hash alike, so that a key's rows share one bucket."""
    unhashable: list[str]
    integer_keys: list[tuple[Node, ...]]
    """The key columns as BIGINTs, if they are few and all fit. Arithmetic can then stand in for a hash."""

    @classmethod
    def of(cls, relations: Relations, pairs: Sequence[ColumnPair]) -> "Fingerprints":
        families = {relation.engine.hash_family for relation in relations}
        is_native = len(families) == 1 and None not in families
        if not is_native and not _share_a_hash(relations):
            return cls(relations, is_native, {}, [], [pair.name for pair in pairs], [])
        forms, bucket_forms, unhashable = {}, [], []
        for pair in pairs:
            operands = pair.operands(relations)
            try:
                forms[pair.name] = form = _hash_inputs(operands, is_native)
            except NoPortableFormError:
                unhashable.append(pair.name)
                continue
            if pair.is_key and (nodes := form.nodes if form.complete else _coarse_inputs(operands, is_native)):
                bucket_forms.append(nodes)
        keys = [pair.operands(relations) for pair in pairs if pair.is_key]
        return cls(relations, is_native, forms, bucket_forms, unhashable, _as_bigints(keys))

    @property
    def incomplete(self) -> list[str]:
        """The columns in which the same values may hash differently."""
        return [name for name, form in self.forms.items() if not form.complete]

    def row(self, side: int) -> Node:
        """Over the whole row, key included: a sum per column could not see values swapped between rows."""
        return self._hash(side, [form.nodes[side] for form in self.forms.values()])

    def cell(self, side: int, name: str) -> Node:
        return self._hash(side, [*(nodes[side] for nodes in self.bucket_forms), self.forms[name].nodes[side]])

    def key_hash(self, side: int) -> Node:
        return self._hash(side, [nodes[side] for nodes in self.bucket_forms])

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
        return engine.portable_hash(inputs) if _have_md5(self.relations) else engine.sha256_hash(inputs)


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
    types = [operand.facing.own for operands in keys for operand in operands]
    if len(keys) > _MOST_INTEGER_KEYS or not all(map(_fits_a_bigint, types)):
        return []
    return [tuple(sql("CAST($key AS BIGINT)", key=operand.value) for operand in operands) for operands in keys]


def _fits_a_bigint(of: ColumnType) -> bool:
    return of.kind is Kind.INTEGER and not of.as_text and (of.precision or math.inf) <= _BIGINT_DIGITS


def _hash_inputs(operands: list[Operand], is_native: bool) -> Forms:
    if is_native and not any(operand.facing.normalises or operand.facing.zone for operand in operands):
        source, target = (side.engine.native_form(side.value, side.facing.own, side.facing.other) for side in operands)
        if source is not None and target is not None:
            return Forms((source, target), True)
    forms = quick_forms(operands)
    return Forms(_as_inputs(operands, forms.nodes, is_native), forms.complete)


def _coarse_inputs(operands: list[Operand], is_native: bool) -> tuple[Node, ...] | None:
    texts = coarse_forms(operands)
    return None if texts is None else _as_inputs(operands, texts, is_native)


def _as_inputs(operands: list[Operand], texts: tuple[Node, ...], is_native: bool) -> tuple[Node, ...]:
    return tuple(operands[side].engine.native_text(texts[side]) for side in (SOURCE, TARGET)) if is_native else texts
