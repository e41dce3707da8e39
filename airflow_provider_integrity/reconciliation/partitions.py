"""What a row's partition is called, and the filter that keeps the rows of some partitions."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlglot import exp

from ..model.errors import InputError
from ..model.spec import PartitionUnit
from ..probe.hash_inputs import HashInputs, Operand, text_inputs
from ..probe.relation import Relation
from ..probe.sql import Node, all_of, any_of, number, sql, string
from ..probe.types import INSTANTS, NUMBERS, ColumnType, Kind, NoPortableFormError
from .columns.pairing import ColumnPair, Relations
from .plan import ComparisonPlan

Label = str | None
"""A partition's value as canonical text. A time's is cut off after its unit."""
Span = tuple[datetime, datetime]

NULL_PARTITION = "NULL"
_WIDTHS = {"month": len("2026-03"), "day": len("2026-03-08"), "hour": len("2026-03-08 14")}
_NAMING_KINDS = {*NUMBERS, *INSTANTS, Kind.TEXT, Kind.UUID, Kind.NULL, Kind.OTHER}
_MOST_RANGES = 40  # a lake's reader takes no more than 100 conditions
_YEARS_OF_EVERY_TYPE = range(1700, 2250)  # a timestamp in nanoseconds holds little more
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Partitioner:
    pair: ColumnPair
    unit: PartitionUnit | None
    """None where each value is a partition."""

    @classmethod
    def of(cls, plan: ComparisonPlan) -> "Partitioner | None":
        if plan.partition is None or plan.spec.partitioning is None:
            return None
        pair, unit = plan.partition, plan.spec.partitioning.unit
        of = pair.compared_as(plan.relations)
        if of.kind not in _NAMING_KINDS:
            raise InputError(f"partition_by needs dates, timestamps, text or numbers, but {pair.name!r} is {of}.")
        if unit and of.kind not in (*INSTANTS, Kind.TEXT, Kind.NULL):
            raise InputError(f"A partition's unit needs dates or timestamps, but {pair.name!r} is {of}. Leave it out.")
        if of.kind in INSTANTS and (unit is None or (unit, of.kind) == ("hour", Kind.DATE)):
            unit = "day"
        return cls(pair, unit)

    def labels(self, relations: Relations) -> HashInputs:
        """Where a server cannot follow the column's rule, they are incomplete. In the workspace they never are."""
        try:
            texts = text_inputs(self._operands(relations))
        except NoPortableFormError:
            texts = self._stored_texts(relations)
        kinds = {of.kind for of in self.pair.types(relations)}
        if self.unit is None or (self.unit == "day" and kinds == {Kind.DATE}):
            return texts
        # Infinity, a year of another length or era, and text that is no time each keep their whole name.
        template = (
            "CASE WHEN $text LIKE '____-__-__%' AND NOT $text LIKE '%(BC)%' THEN SUBSTRING($text, 1, $width)"
            " ELSE $text END"
        )
        width = number(_WIDTHS[self.unit])
        return replace(texts, nodes=tuple(sql(template, text=text, width=width) for text in texts.nodes))

    def rows(self, relations: Relations, side: int, labels: Collection[Label]) -> Relation:
        """The label alone decides. Beside it stand bounds on the bare column, by which files and blocks are skipped."""
        label, own = self.labels(relations).nodes[side], self.pair.operands(relations)[side]
        named = sorted(one for one in labels if one is not None)
        nulls = [sql("$label IS NULL", label=label)] * (None in labels)
        conditions = [any_of([*([_one_of(label, list(map(string, named)))] if named else []), *nulls])]
        if bounds := self._bounds(own, named):
            conditions.insert(0, any_of([*bounds, *[sql("$cell IS NULL", cell=own.value)] * (None in labels)]))
        return relations[side].part(all_of(conditions))

    def _operands(self, relations: Relations) -> list[Operand]:
        operands = self.pair.operands(relations)
        if self.unit and self.pair.compared_as(relations).kind is Kind.TEXT:  # only the unit says that it holds times
            time = ColumnType(Kind.TIMESTAMP)
            return [replace(one, type_pair=replace(one.type_pair, other=time)) for one in operands]
        return operands

    def _stored_texts(self, relations: Relations) -> HashInputs:
        operands = self.pair.operands(relations)
        return HashInputs(tuple(one.engine.distinct_text(one.value, one.type_pair.own) for one in operands), False)

    def _bounds(self, own: Operand, named: list[str]) -> list[Node]:
        """Conditions of which every row with one of these labels meets one. Empty where that is not certain."""
        type_pair, of = own.type_pair, own.type_pair.own
        if of.as_text or not named:
            return []
        if of.kind in INSTANTS and self.unit:
            spans = [_span(label, self.unit) for label in named]
            # A zone's offset is under a day. MySQL has a day 0 in each month, which sorts before the first.
            is_loose = type_pair.zone or (self.unit == "month" and own.engine.dialect == "mysql")
            slack = _DAY if is_loose else timedelta()
            known = [(span[0] - slack, span[1] + slack) for span in spans if span]
            return [_within(own, span) for span in _joined(known)] if all(spans) else []
        if of.kind is Kind.INTEGER and all(re.fullmatch(r"-?\d{1,18}", label) for label in named):
            return [_one_of(own.value, list(map(number, named)))]
        is_plain = of.kind is type_pair.other.kind is Kind.TEXT and not (self.unit or of.padded or type_pair.normalises)
        if is_plain and all(label.isascii() for label in named):  # a column's character set may lack the rest
            return [_one_of(own.value, list(map(string, named)))]
        return []


def partition_names(labels: Collection[Label]) -> list[str]:
    return sorted({NULL_PARTITION if label is None else label for label in labels})


def _one_of(value: Node, constants: list[Node]) -> Node:
    condition = sql("$value IN (NULL)", value=value)
    assert isinstance(condition, exp.In)
    condition.set("expressions", constants)
    return condition


def _span(label: str, unit: PartitionUnit) -> Span | None:
    try:
        start = datetime.strptime(label, {"month": "%Y-%m", "day": "%Y-%m-%d", "hour": "%Y-%m-%d %H"}[unit])
    except ValueError:
        return None
    if start.year not in _YEARS_OF_EVERY_TYPE:
        return None
    if unit == "month":
        return start, (start + 31 * _DAY).replace(day=1)
    return start, start + (_DAY if unit == "day" else timedelta(hours=1))


def _joined(spans: list[Span]) -> list[Span]:
    """Sorted spans as a few that cover them: only the widest gaps stay."""
    gaps = sorted((spans[index][0] - spans[index - 1][1], index) for index in range(1, len(spans)))
    starts = [0, *sorted(index for gap, index in gaps[1 - _MOST_RANGES :] if gap > timedelta())]
    return [(spans[first][0], spans[end - 1][1]) for first, end in zip(starts, [*starts[1:], len(spans)], strict=True)]


def _within(own: Operand, span: Span) -> Node:
    of = own.type_pair.own

    def constant(moment: datetime) -> Node:
        text = str(moment.date() if of.kind is Kind.DATE else moment)
        if not own.is_local:
            return own.engine.literal(text, of)
        stored = "DATE" if of.kind is Kind.DATE else "TIMESTAMPTZ" if of.zoned else "TIMESTAMP"
        return sql(f"CAST($text AS {stored})", text=string(text))  # as a tree, which a lake's reader can follow

    start, end = span
    if of.kind is Kind.DATE:
        last = constant(end - timedelta(seconds=1))
        return sql("$cell >= $first AND $cell <= $last", cell=own.value, first=constant(start), last=last)
    return sql("$cell >= $start AND $cell < $end", cell=own.value, start=constant(start), end=constant(end))
