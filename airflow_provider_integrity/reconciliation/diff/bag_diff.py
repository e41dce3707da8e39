"""Compare each key's bag of rows on the two sides, as texts: the slowest way, and right for any keys and types."""

from dataclasses import replace
from functools import partial

from ...probe.equality import equality_text
from ...probe.relation import Relation
from ...probe.sql import Node, aliased, column, sql, string
from ..columns.pairing import SOURCE, TARGET, Relations
from ..partitions import Partitioner
from ..plan import ComparisonPlan
from .cutoff import is_late, warn_if_unreadable
from .differences import changed_column, differs_from_stored, exact_cells, exact_column, shown_column, stored_column
from .local_hashdiff import slices
from .tolerance import converts_float, within_tolerance

# `mark` picks the same row of a repeated key on every run, and `surplus` sums up how its two bags differ.
_UNEVEN_KEYS = """
    WITH distinct_rows AS (
        SELECT $keys, ANY_VALUE(rowid) FILTER (WHERE side = 0) AS source_id,
               ANY_VALUE(rowid) FILTER (WHERE side = 1) AS target_id, COUNT(*) - SUM(side) AS in_source,
               SUM(side) AS in_target, BOOL_OR(late) AS late, HASH(0, $cells) AS mark
        FROM (SELECT 0 AS side, rowid, * FROM $source UNION ALL SELECT 1, rowid, * FROM $target) AS both_sides
        GROUP BY $cells)
    SELECT $keys, CAST(SUM(in_source) AS BIGINT) AS source_rows, CAST(SUM(in_target) AS BIGINT) AS target_rows,
           ARG_MIN(source_id, mark) FILTER (WHERE in_source > in_target) AS source_id,
           ARG_MIN(target_id, mark) FILTER (WHERE in_target > in_source) AS target_id,
           BOOL_OR(in_source > in_target) AND BOOL_OR(in_target > in_source) AS drifted,
           COALESCE(BOOL_OR(late), FALSE) AS late, BOOL_AND(in_target = 2 * in_source) AS doubled,
           SUM((in_source - in_target) * (mark >> 8)) AS surplus,
           GREATEST(SUM(GREATEST(in_source - in_target, 0)), SUM(GREATEST(in_target - in_source, 0))) AS unmatched
    FROM distinct_rows GROUP BY $keys
    HAVING BOOL_OR(in_source <> in_target) OR SUM(in_source) > 1
"""
_DIFFERENCES = """
    SELECT kind, source_rows, target_rows, late, doubled, surplus, unmatched, $kept
    FROM (SELECT CASE WHEN k.drifted THEN 'drifted' WHEN k.source_rows = 0 THEN 'extra'
                      WHEN k.target_id IS NULL THEN 'missing' ELSE 'duplicated' END AS kind,
                 NOT k.drifted AS one_sided, k.source_rows, k.target_rows, k.late, k.doubled, k.surplus,
                 k.unmatched, $cells
          FROM $keys LEFT JOIN $source ON s.rowid = k.source_id LEFT JOIN $target ON t.rowid = k.target_id
          WHERE COALESCE(k.source_id, k.target_id) IS NOT NULL) AS compared
    WHERE GREATEST(one_sided, $changes)
"""
_UNMATCHED_ROWS = """
    SELECT $keys, $mark AS mark, ABS(COUNT(*) - 2 * SUM(side)) AS copies
    FROM (SELECT 0 AS side, * FROM $source UNION ALL SELECT 1, * FROM $target) AS both_sides
    GROUP BY $cells HAVING copies > 0
"""
_UNMATCHED_PARTITIONS = """
    SELECT DISTINCT $keys, label
    FROM (SELECT 0 AS side, * FROM $source UNION ALL SELECT 1, * FROM $target) AS both_sides
    GROUP BY $cells, label HAVING COUNT(*) <> 2 * SUM(side)
"""


class Bags:
    """It gathers the tables of `Differences`, from pairs of relations that each hold all rows of their keys."""

    def __init__(self, plan: ComparisonPlan, *, itemised: bool) -> None:
        self.plan, self.itemised = plan, itemised
        self.table: Relation | None = None
        self.unmatched: Relation | None = None
        self.partitions: Relation | None = None

    def compare(self, relations: Relations, rows: int) -> None:
        plan, workspace = self.plan, self.plan.session.workspace
        for sides in slices(replace(plan, relations=relations), rows):
            texts = replace(plan, relations=sides).on_both(partial(_texts, plan, sides))
            keys = workspace.store(_over_both_sides(_UNEVEN_KEYS, plan, texts), "uneven keys")
            self.table = _added(plan, self.table, _differences(plan, sides, keys, texts), "differences")
            if self.itemised:
                self.unmatched = _added(plan, self.unmatched, _unmatched_rows(plan, texts), "unmatched rows")
            if plan.partition:
                labels = _over_both_sides(_UNMATCHED_PARTITIONS, plan, texts)
                self.partitions = _added(plan, self.partitions, labels, "partitions")
            _warn_of_repeats(plan, keys)
            for side, own in enumerate(texts):
                warn_if_unreadable(plan, side, own, sql("late IS NULL"))
            workspace.drop(*texts, keys)


def _added(plan: ComparisonPlan, table: Relation | None, rows: Node, label: str) -> Relation:
    workspace = plan.session.workspace
    if table is None:
        return workspace.store(rows, label)
    workspace.engine.rows(sql("INSERT INTO $table SELECT * FROM ($rows)", table=table.source, rows=rows))
    return table


def _texts(plan: ComparisonPlan, relations: Relations, side: int) -> Relation:
    """One side's rows as equality texts, with the stored text beside each that may be another."""
    outputs = [aliased(is_late(replace(plan, relations=relations), side), "late")]
    if partitioner := Partitioner.of(plan):
        outputs.append(aliased(partitioner.labels(relations).nodes[side], "label"))
    for index, pair in enumerate(plan.pairs):
        operands = pair.operands(relations)
        own = operands[side]
        outputs.append(aliased(equality_text(own.engine, own.value, own.type_pair), exact_column(index)))
        if differs_from_stored(operands):
            outputs.append(aliased(own.engine.text(own.value, own.type_pair.own), stored_column(index)))
    return plan.session.workspace.store(relations[side].select(outputs), "texts", relations[side].engine)


def _over_both_sides(template: str, plan: ComparisonPlan, texts: Relations, **slots: Node) -> Node:
    source, target = (rows.source for rows in texts)
    keys, cells = exact_cells(plan.keys), exact_cells(plan.pairs)
    return sql(template, keys=keys, cells=cells, source=source, target=target, **slots)


def _unmatched_rows(plan: ComparisonPlan, texts: Relations) -> Node:
    """A row's mark is the same in any release and order of columns, and after an empty column is added."""
    engine = plan.session.workspace.engine
    cells = exact_cells(plan.pairs)
    by_name = sorted(zip((pair.name.casefold() for pair in plan.pairs), cells, strict=True), key=lambda each: each[0])
    fields = [
        engine.native("({name} || ':' || length({cell}) || ':' || {cell})", name=string(name), cell=cell)
        for name, cell in by_name
    ]
    mark = engine.digest(engine.native("concat(COUNT(*) > 2 * SUM(side), {fields})", fields=fields))
    return _over_both_sides(_UNMATCHED_ROWS, plan, texts, mark=mark)


def _differences(plan: ComparisonPlan, relations: Relations, keys: Relation, texts: Relations) -> Node:
    cells: list[Node] = []
    kept: list[Node] = []
    changes = []
    for index, pair in enumerate(plan.pairs):
        has_stored = differs_from_stored(pair.operands(relations))
        held = stored_column(index) if has_stored else exact_column(index)
        shown = [shown_column(index, side) for side in (SOURCE, TARGET)] if has_stored or not pair.is_key else []
        cells += [aliased(column(held, table), name) for table, name in zip("st", shown, strict=False)]
        if pair.is_key:
            cells.append(column(exact_column(index), "k"))
            kept += map(column, (exact_column(index), *shown))
            continue
        changes.append(changed := column(changed_column(index)))
        cells.append(aliased(_is_changed(plan, index), changed.name))
        template = "CASE WHEN $changed OR one_sided THEN $cell END"  # a drifted row's equal cells only take up room
        kept += [changed, *(aliased(sql(template, changed=changed, cell=column(name)), name) for name in shown)]
    return sql(
        _DIFFERENCES,
        cells=cells,
        kept=kept,
        changes=changes or [sql("FALSE")],
        keys=keys.aliased("k"),
        source=texts[SOURCE].aliased("s"),
        target=texts[TARGET].aliased("t"),
    )


def _is_changed(plan: ComparisonPlan, index: int) -> Node:
    pair = plan.pairs[index]
    source, target = column(exact_column(index), "s"), column(exact_column(index), "t")
    differs = sql("k.drifted AND $source IS DISTINCT FROM $target", source=source, target=target)
    if not pair.rule.tolerates:
        return differs
    kind = pair.compared_as(plan.relations).kind
    expected, found = (
        column(stored_column(index) if converts_float(operand.type_pair) else exact_column(index), table)
        for operand, table in zip(pair.operands(plan.relations), "st", strict=True)
    )
    within = within_tolerance(plan.session.workspace.engine, expected, found, pair.rule, kind)
    template = "CASE WHEN $differs THEN k.source_rows > 1 OR k.target_rows > 1 OR NOT $within ELSE FALSE END"
    return sql(template, differs=differs, within=within)


def _warn_of_repeats(plan: ComparisonPlan, keys: Relation) -> None:
    if plan.spec.key and keys.aggregate(sql("BOOL_OR(source_id IS NULL AND target_id IS NULL)"))[0]:
        plan.session.warn("Some keys repeat, with the same rows on both sides. They match, but the key is not unique.")
