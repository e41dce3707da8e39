"""Pair the two sides' rows by a join on the key, and compare typed values. It needs keys that do not repeat.

The SQL runs in the workspace, or on a server that holds both sides. Texts are made only of the cells that are read.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.equality import equality_text
from ...probe.hash_inputs import Operand, quick_inputs
from ...probe.relation import Relation
from ...probe.sql import Node, aliased, all_of, any_of, column, number, sql, verbatim
from ...probe.typed_values import typed_values
from ...probe.types import TEXT, ColumnType, Kind
from ..columns.pairing import SOURCE, TARGET, Relations
from ..partitions import Partitioner
from ..plan import ComparisonPlan
from .cutoff import is_late
from .differences import changed_column, differs_from_stored, exact_column, shown_column, stored_column, typed_column
from .tolerance import clearly_within, converts_float, within_tolerance

SAMPLE_ROWS = 2048
BOTH = (SOURCE, TARGET)
_JOINED = """
    SELECT COALESCE(s.present, 0) AS source_rows, COALESCE(t.present, 0) AS target_rows, $outputs
    FROM $source FULL JOIN $target ON $same_key
"""
ONE_ROW_EACH = {
    "kind": "CASE WHEN source_rows = target_rows THEN 'drifted' WHEN source_rows = 0 THEN 'extra' ELSE 'missing' END",
    "doubled": "FALSE",
    "unmatched": "1",
}


@dataclass(frozen=True)
class Form:
    """What stands for a column pair in a comparison: its typed values where those will do, and else texts."""

    nodes: tuple[Node, ...]
    of: ColumnType = TEXT
    stored: tuple[Node, ...] = ()
    """The texts to show, where the form is not the value as stored."""
    complete: bool = True
    """If not, values with two forms may still be the same."""

    @classmethod
    def of_operands(cls, operands: list[Operand], *, is_key: bool) -> "Form":
        """Raises `NoPortableFormError` if a server has none."""
        is_local, kinds = operands[SOURCE].is_local, {side.type_pair.own.kind for side in operands}
        # Trino's join takes NaN for no key's equal.
        if (typed := typed_values(operands)) and (is_local or not is_key or Kind.FLOAT not in kinds):
            return cls(typed.nodes, typed.of)
        has_stored = differs_from_stored(operands) or (not is_local and Kind.FLOAT in kinds)
        stored = tuple(side.engine.text(side.value, side.type_pair.own) for side in operands if has_stored)
        if is_local:
            return cls(tuple(equality_text(side.engine, side.value, side.type_pair) for side in operands), TEXT, stored)
        texts = quick_inputs(operands)
        return cls(texts.nodes, TEXT, stored, texts.complete)


@dataclass(frozen=True)
class Sample:
    """Of the source's first rows."""

    share_differing: float
    changed: list[int]


@dataclass(frozen=True)
class TypedCell:
    """A `typed_column`, with the column that holds it in the pairs, and the one that holds its text."""

    name: str
    of: ColumnType
    in_pairs: str
    as_text: str


def joining_engine(relations: Relations) -> Engine | None:
    engines = [rows.engine for rows in relations]
    return next((own for own, other in (engines, engines[::-1]) if own is other or own.reaches(other)), None)


def form_column(index: int, side: int | None = None) -> str:
    return f"form_{index}" if side is None else f"form_{side}_{index}"


class Join:
    """Its *pairs* have a row for each differing key, with `source_rows`, `target_rows`, `late` and, by a pair's index:

    - `form_column`: of the key, and per side of the other columns that are kept;
    - `stored_column` per side, where the form has one;
    - `changed_column` outside the key. It is NULL where a server cannot tell.
    """

    def __init__(self, plan: ComparisonPlan) -> None:
        engine = joining_engine(plan.relations)
        assert engine, "no engine reaches both sides"
        self.plan, self.engine = plan, engine
        self.forms = [Form.of_operands(pair.operands(plan.relations), is_key=pair.is_key) for pair in plan.pairs]
        self.key_indexes, self.value_indexes = range(len(plan.keys)), range(len(plan.keys), len(plan.pairs))
        self._partitioner = Partitioner.of(plan) if self.engine.is_local else None
        self._late = [is_late(plan, side) for side in BOTH]

    def key(self, side: int) -> list[Node]:
        return [self.forms[index].nodes[side] for index in self.key_indexes]

    def rows(self, side: int) -> exp.Select:
        """One side, in its forms."""
        outputs = [aliased(number(1), "present"), aliased(self._late[side], "late")]
        if self._partitioner:
            outputs.append(aliased(self._partitioner.labels(self.plan.relations).nodes[side], "label"))
        for index, form in enumerate(self.forms):
            outputs.append(aliased(form.nodes[side], form_column(index)))
            outputs += [aliased(form.stored[side], stored_column(index))] if form.stored else []
        return self.plan.relations[side].select(outputs)

    def pairs(self, kept: Collection[int]) -> Relation:
        differs = any_of([sql("source_rows <> target_rows"), *(column(changed_column(i)) for i in self.value_indexes)])
        joined = self._joined(self.rows(SOURCE), kept)
        return self.unnamed(
            sql("SELECT * FROM ($joined) AS j WHERE COALESCE($differs, TRUE)", joined=joined, differs=differs)
        )

    def sample(self) -> Sample:
        """A guide to which way is quicker. No result depends on it."""
        joined = self._joined(self.rows(SOURCE).limit(SAMPLE_ROWS), ())
        joined.args["joins"][0].set("side", "LEFT")
        changes = [column(changed_column(index)) for index in self.value_indexes]
        conditions = [any_of([sql("target_rows = 0"), *changes]), *changes]
        counts = [sql("COUNT(CASE WHEN $condition THEN 1 END)", condition=condition) for condition in conditions]
        # A key that repeats on both sides would multiply the rows.
        rows, differing, *changed = self.unnamed(joined.limit(SAMPLE_ROWS)).aggregate(sql("COUNT(*)"), *counts)
        indexes = [index for index, count in zip(self.value_indexes, changed, strict=True) if count]
        return Sample(differing / max(rows, 1), indexes)

    def unnamed(self, query: Node) -> Relation:
        """The engine is not asked for its columns."""
        return Relation(self.engine, exp.Subquery(this=query), (), self.plan.relations[SOURCE].label)

    def _joined(self, source: Node, kept: Collection[int]) -> exp.Select:
        late = sql("COALESCE(s.late OR t.late, FALSE)" if self.plan.spec.cutoff else "FALSE")
        outputs = [aliased(late, "late"), *self._carried(SOURCE, kept), *self._carried(TARGET, kept)]
        same_key = []
        for index in self.key_indexes:
            cells = {table: column(form_column(index), table) for table in "st"}
            outputs.append(aliased(sql("COALESCE($s, $t)", **cells), form_column(index)))
            # PostgreSQL's FULL JOIN takes only an equality, so a server's source must have no NULL in its key.
            same_key.append(sql("$s IS NOT DISTINCT FROM $t" if self.engine.is_local else "$s = $t", **cells))
        for index in self.value_indexes:
            forms, stored = ([column(named(index), table) for table in "st"] for named in (form_column, stored_column))
            changed = self.is_changed(index, forms, stored)
            template = "$changed AND s.present IS NOT NULL AND t.present IS NOT NULL"
            outputs.append(aliased(sql(template, changed=changed), changed_column(index)))
        joined = sql(
            _JOINED,
            outputs=outputs,
            source=self.unnamed(source).aliased("s"),
            target=self.unnamed(self.rows(TARGET)).aliased("t"),
            same_key=all_of(same_key),
        )
        assert isinstance(joined, exp.Select)
        return joined

    def _carried(self, side: int, kept: Collection[int]) -> Iterator[Node]:
        """What the pairs hold of one side's row."""
        table = "st"[side]
        if self.plan.cutoff[side]:
            yield aliased(sql(f"{table}.present IS NOT NULL AND {table}.late IS NULL"), f"unreadable_{side}")
        if self._partitioner:
            yield aliased(column("label", table), f"label_{side}")
        for index in (*self.key_indexes, *kept):
            if index in self.value_indexes:
                yield aliased(column(form_column(index), table), form_column(index, side))
            if self.forms[index].stored:
                yield aliased(column(stored_column(index), table), stored_column(index, side))

    def is_changed(self, index: int, forms: Sequence[Node], stored: Sequence[Node] = ()) -> Node:
        """Between the one row that each side has of a key."""
        pair, form = self.plan.pairs[index], self.forms[index]
        cells = {"source": forms[SOURCE], "target": forms[TARGET]}
        differs = sql("$source IS DISTINCT FROM $target", **cells)
        if not form.complete:
            return sql("CASE WHEN NOT $differs THEN FALSE END", differs=differs)
        if not pair.rule.tolerates:
            return differs
        within = clearly_within(self.engine, forms[SOURCE], forms[TARGET], pair.rule, form.of)
        if self.engine.is_local:
            within = sql("COALESCE($within, $exactly)", within=within, exactly=self._within(index, forms, stored))
        template = (
            "CASE WHEN NOT $differs THEN FALSE WHEN $source IS NULL OR $target IS NULL THEN TRUE ELSE NOT $within END"
        )
        return sql(template, differs=differs, within=within, **cells)

    def _within(self, index: int, forms: Sequence[Node], stored: Sequence[Node]) -> Node:
        """In the workspace, by their texts."""
        pair, form = self.plan.pairs[index], self.forms[index]
        texts = [
            stored[side] if converts_float(operand.type_pair) else self._text(forms[side], form)
            for side, operand in enumerate(pair.operands(self.plan.relations))
        ]
        kind = pair.compared_as(self.plan.relations).kind
        if form.of.kind is not Kind.FLOAT:
            return within_tolerance(self.engine, texts[SOURCE], texts[TARGET], pair.rule, kind)
        # A float's text is long SQL, and each mention of it would be planned anew.
        within = within_tolerance(self.engine, verbatim("_texts_[1]"), verbatim("_texts_[2]"), pair.rule, kind)
        return self.engine.native(
            "list_transform([[{texts}]], lambda _texts_: {within})[1]", texts=texts, within=within
        )

    def described(self, kept: Collection[int], counts: dict[str, str] = ONE_ROW_EACH) -> list[Node]:
        """From the pairs, the columns of `Differences`, less `rowid` and the typed ones."""
        outputs: list[Node] = [aliased(sql(template), name) for name, template in counts.items()]
        outputs += [*map(column, ("source_rows", "target_rows", "late")), aliased(number(0), "surplus")]
        for index in self.key_indexes:
            outputs.append(aliased(self._text(column(form_column(index)), self.forms[index]), exact_column(index)))
        outputs += [column(changed_column(index)) for index in self.value_indexes]
        for (index, form), side in product(enumerate(self.forms), BOTH):
            is_made_later = self.engine.is_local and form.of != TEXT  # by `Differences.shown`
            if index in self.value_indexes and (index not in kept or is_made_later):
                outputs.append(aliased(sql("CAST(NULL AS TEXT)"), shown_column(index, side)))
            elif form.stored:
                outputs.append(aliased(column(stored_column(index, side)), shown_column(index, side)))
            elif index in self.value_indexes:
                outputs.append(aliased(self._text(column(form_column(index, side)), form), shown_column(index, side)))
        return outputs

    def typed_cells(self, kept: Collection[int]) -> Iterator[TypedCell]:
        for index in (*self.key_indexes, *kept):
            if (of := self.forms[index].of).kind is Kind.INTEGER and index in self.key_indexes:
                yield TypedCell(typed_column(index, SOURCE), of, form_column(index), exact_column(index))
            for side in BOTH if of != TEXT and index in self.value_indexes else ():
                yield TypedCell(typed_column(index, side), of, form_column(index, side), shown_column(index, side))

    def _text(self, value: Node, form: Form) -> Node:
        return value if form.of == TEXT else self.engine.text(value, form.of)

    def among(self, keys: Relation, side: int) -> Relation:
        """In the workspace, the side's rows of the keys of some pairs."""
        names = [f"integrity key {index}" for index in self.key_indexes]  # the forms name the user's columns bare
        listed = keys.select([aliased(column(form_column(index)), name) for index, name in enumerate(names)])
        same = all_of(
            sql("$own IS NOT DISTINCT FROM $listed", own=own, listed=column(name, "k"))
            for own, name in zip(self.key(side), names, strict=True)
        )
        rows = self.plan.needed(self.plan.relations[side], side)
        template = "(SELECT t.* FROM $rows SEMI JOIN $listed ON $same)"
        return replace(
            rows, source=sql(template, rows=rows.aliased(), listed=self.unnamed(listed).aliased("k"), same=same)
        )
