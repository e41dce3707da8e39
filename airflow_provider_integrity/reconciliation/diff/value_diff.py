"""Decide by value, in the workspace: a join for the keys that have one row a side, and bags of texts for the others."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, aliased, any_of, column, number, sql, verbatim
from ...probe.workspace.transfer import pull
from ..columns.pairing import SOURCE, TARGET, Relations
from ..plan import ComparisonPlan
from ..repeated_keys import repeats
from .bag_diff import Bags
from .cutoff import warn_if_unreadable
from .differences import Differences, changed_column, exact_cells
from .joindiff import BOTH, Join, joining_engine
from .local_hashdiff import BUCKETS_PAY_FROM, DENSE, in_differing_buckets

_JOIN_PAYS_FROM = 20_000  # rows
_FEW_CELLS = 4_000_000
_MOST_PARTS = 4


def diff_values(
    plan: ComparisonPlan, relations: Relations, rows: int, *, itemised: bool = False, on_grid: bool = False
) -> Differences:
    """`itemised` also keeps a hash of each row that the other side lacks, for `Differences.extents`.

    `on_grid` says that hashes may clear what is within a tolerance.
    """
    local, bags = replace(plan, relations=relations), Bags(plan, itemised=itemised)
    sample = Join(local).sample() if rows > BUCKETS_PAY_FROM and joining_engine(relations) else None
    if rows > BUCKETS_PAY_FROM and (sample is None or sample.share_differing < DENSE):
        (local, rows), sample = in_differing_buckets(local, rows, on_grid=on_grid), None
    if rows <= _JOIN_PAYS_FROM:
        bags.compare(local.relations, rows)
        assert bags.table
        return Differences(plan, bags.table, bags.unmatched, bags.partitions)
    plan.session.progress("Pairing the rows")
    if not joining_engine(local.relations):  # two database files
        copy = replace(pull(plan.needed(local.relations[TARGET], TARGET)), engine=plan.session.workspace.engine)
        local = replace(local, relations=(local.relations[SOURCE], copy))
    join = Join(_without_repeated_keys(local, bags))
    is_small = rows * len(plan.pairs) <= _FEW_CELLS
    kept = join.value_indexes if is_small else (sample or join.sample()).changed
    return _together(plan, join, _joined(join, kept, bags), bags)


def no_differences(plan: ComparisonPlan) -> Differences:
    return diff_values(plan, _no_rows(plan), 0)


def _without_repeated_keys(plan: ComparisonPlan, bags: Bags) -> ComparisonPlan:
    """Those go to the bags, and with them any key that has the same hash."""
    join, workspace = Join(plan), plan.session.workspace
    hashes = [join.engine.native("hash({key})", key=join.key(side)) for side in BOTH]
    found: list[Node] = list(filter(None, plan.on_both(lambda side: repeats(plan, side, [hashes[side]]))))
    if not found:
        return plan
    repeated = workspace.store(_union(join.engine, found), "repeated keys", join.engine)
    if not repeated.count_rows():
        return plan

    def part(side: int, among: str) -> Relation:
        condition = sql(
            f"$hashed {among} (SELECT * FROM $repeated)", hashed=hashes[side], repeated=repeated.aliased("r")
        )
        return plan.needed(plan.relations[side], side).where(condition)

    _to_bags(bags, plan.on_both(lambda side: pull(part(side, "IN"))))
    return replace(plan, relations=(part(SOURCE, "NOT IN"), part(TARGET, "NOT IN")))


def _to_bags(bags: Bags, copies: Relations) -> None:
    bags.compare(copies, sum(rows.count_rows() for rows in copies))
    bags.plan.session.workspace.drop(*copies)


def _joined(join: Join, kept: Collection[int], bags: Bags) -> list[Node]:
    """Queries for the differences. The join stores only the columns `kept`, and keys that need more are read again."""
    plan, workspace = join.plan, join.plan.session.workspace
    pairs = workspace.store(join.pairs(kept).select([sql("*")]), "differing pairs", join.engine)
    for side in BOTH:
        warn_if_unreadable(plan, side, pairs, column(f"unreadable_{side}"))
    needs_more: list[Node] = [column(changed_column(index)) for index in join.value_indexes if index not in kept]
    if needs_more or bags.itemised:
        needs_more.append(sql("source_rows <> target_rows"))
    others, queries = pairs.where(any_of(needs_more)), []
    if count := others.count_rows() if needs_more else 0:
        relations = join.among(others, SOURCE), join.among(others, TARGET)
        if count <= _JOIN_PAYS_FROM or bags.itemised:
            _to_bags(bags, plan.on_both(lambda side: pull(relations[side])))
        else:
            queries = _joined(Join(replace(plan, relations=relations)), join.value_indexes, bags)
    outputs = [_row_id(len(queries) + 1), *join.described(kept)]
    outputs += [aliased(column(cell.in_pairs), cell.name) for cell in join.typed_cells(kept)]
    if plan.partition:
        outputs += [column(f"label_{side}") for side in BOTH]
    return [*queries, pairs.select(outputs).where(sql("NOT $others", others=any_of(needs_more)), copy=False)]


def _union(engine: Engine, queries: Sequence[Node]) -> Node:
    return verbatim("(" + " UNION ALL BY NAME ".join(f"({engine.render(query)})" for query in queries) + ")")


def _row_id(part: int) -> Node:
    return aliased(sql("rowid * $parts + $part", parts=number(_MOST_PARTS), part=number(part)), "rowid")


def _together(plan: ComparisonPlan, join: Join, joined: list[Node], bags: Bags) -> Differences:
    engine = plan.session.workspace.engine

    def union(queries: list[Node], label: str) -> Relation:
        return engine.relation(exp.Table(this=_union(engine, queries)), label)

    cast = "TRY_CAST({text} AS {type})"
    read_back = [
        aliased(engine.native(cast, text=column(cell.as_text), type=verbatim(cell.of.native)), cell.name)
        for cell in join.typed_cells(join.value_indexes)
    ]
    of_bags = [bags.table.select([_row_id(0), sql("*"), *read_back])] if bags.table else []
    partitions = None
    if plan.partition:
        of_pairs = union(joined, "differing pairs")
        labels: list[Node] = [
            of_pairs.where(sql("$rows > 0", rows=column(rows))).select(
                [*exact_cells(plan.keys), aliased(column(f"label_{side}"), "label")]
            )
            for side, rows in enumerate(("source_rows", "target_rows"))
        ]
        partitions = union(
            [*labels, *(rows.select([sql("*")]) for rows in filter(None, [bags.partitions]))], "partitions"
        )
    if bags.itemised and bags.unmatched is None:
        bags.compare(_no_rows(join.plan), 0)
    return Differences(plan, union([*joined, *of_bags], "differences"), bags.unmatched, partitions, is_computed=True)


def _no_rows(plan: ComparisonPlan) -> Relations:
    source, target = (pull(plan.needed(plan.relations[side].where(sql("1 = 0")), side)) for side in BOTH)
    return source, target
