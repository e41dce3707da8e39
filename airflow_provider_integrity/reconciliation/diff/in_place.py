"""Count and classify the differences on the server that holds both sides, so that only the listed keys move."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from ...model.errors import EngineError, TransientError
from ...probe.relation import Relation
from ...probe.sql import Node, aliased, any_of, column, number, sql
from ...probe.types import NUMBERS, TEXT, Kind, NoPortableFormError
from ...probe.workspace.transfer import pull
from ..columns.pairing import SOURCE, TARGET
from ..plan import ComparisonPlan
from ..repeated_keys import has_repeats
from .differences import DifferenceCounts, Differences, DifferingKey, changed_column, count_differences, stored_column
from .joindiff import BOTH, ONE_ROW_EACH, Join, form_column
from .local_hashdiff import DENSE
from .suspect_partitions import Scope

_FEW_ROWS = 20_000
_MOVED_PER_LISTED = 4  # with fewer, the listed keys are most of what would move anyway
_SPARE_KEYS = 4  # times as wide a range as the listed keys should fill

# As the workspace's bags. Of the rows that the other side lacks, `place` picks one to show.
_BAGS = """
    SELECT $keys, CAST(SUM(in_source) AS BIGINT) AS source_rows, CAST(SUM(in_target) AS BIGINT) AS target_rows,
           SUM(GREATEST(in_source - in_target, 0)) AS lost, SUM(GREATEST(in_target - in_source, 0)) AS gained,
           MAX(late) = 1 AS late, MAX(ABS(in_target - 2 * in_source)) = 0 AS doubled, $picked
    FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY $keys, SIGN(in_source - in_target) ORDER BY $cells) AS place
          FROM (SELECT $cells, COUNT(*) - SUM(side) AS in_source, SUM(side) AS in_target,
                       MAX(CASE WHEN late THEN 1 ELSE 0 END) AS late, $stored
                FROM (SELECT 0 AS side, s.* FROM $source UNION ALL SELECT 1, t.* FROM $target) AS both_sides
                GROUP BY $cells) AS distinct_rows) AS placed
    GROUP BY $keys HAVING MAX(ABS(in_source - in_target)) > 0
"""
_ANY_ROWS = {
    "kind": """CASE WHEN lost > 0 AND gained > 0 THEN 'drifted' WHEN source_rows = 0 THEN 'extra'
                    WHEN gained = 0 THEN 'missing' ELSE 'duplicated' END""",
    "doubled": "doubled",
    "unmatched": "CAST(GREATEST(lost, gained) AS BIGINT)",
}
_OF_SIDE = ("MIN(CASE WHEN side = 0 THEN $cell END)", "MIN(CASE WHEN side = 1 THEN $cell END)")
_PICKED = (
    "MIN(CASE WHEN place = 1 AND in_source > in_target THEN $cell END)",
    "MIN(CASE WHEN place = 1 AND in_target > in_source THEN $cell END)",
)


class DifferencesInPlace(Differences):
    """Its table is a query that the server runs anew each time. Only the `listed` keys are in the workspace."""

    def __init__(self, plan: ComparisonPlan, table: Relation, counts: DifferenceCounts, listed: Relation) -> None:
        super().__init__(plan, table)
        self.counts = counts
        self.listed = Differences(plan, listed)
        self.listed.whole = self
        moved = (sql("COUNT_IF($rows > 0)", rows=column(rows)) for rows in ("source_rows", "target_rows"))
        self.rows_moved = [int(count or 0) for count in listed.aggregate(*moved)]

    def records(self, limit: int | None = None) -> Iterator[DifferingKey]:
        assert limit is not None, "only the listed keys were fetched"
        return self.listed.records(limit)


class InPlace:
    """It runs on the source's connection, and so sees both sides in that one's snapshot."""

    def __init__(self, whole: ComparisonPlan, scope: Scope) -> None:
        source, target = scope.plan.relations
        engine = source.engine
        self._whole, self._scope, self._spec = whole, scope, whole.spec
        self._rows = [scan.rows for scan in scope.scans]
        self._plan = replace(scope.plan, relations=(source, replace(target, engine=engine)))
        self._is_possible = engine.joins_in_place and engine.tried_on_a_real_server and engine.reaches(target.engine)

    def if_dense(self) -> DifferencesInPlace | None:
        """Without a look at buckets, if so many of the first rows differ that most buckets would."""
        return self._attempt(only_if_dense=True) if self._pays(sum(self._rows)) else None

    def rather_than_move(self, rows: int) -> DifferencesInPlace | None:
        return self._attempt(only_if_dense=False) if self._pays(rows) else None

    def _pays(self, moving: int) -> bool:
        few = max(_FEW_ROWS, _MOVED_PER_LISTED * self._spec.max_keys, sum(self._rows) // 2)
        return self._is_possible and moving > min(few, self._spec.max_rows_moved)

    def _attempt(self, *, only_if_dense: bool) -> DifferencesInPlace | None:
        session, found = self._plan.session, None
        try:
            join = Join(self._plan)
            if only_if_dense and join.sample().share_differing < DENSE:
                return None
            session.progress("Counting the differences on the server")
            found = self._differences(join)
        except NoPortableFormError:
            pass
        except (EngineError, TransientError) as error:  # as when a join needs more room than a role is given
            session.pause(0)
            session.warn(f"The server could not join the two sides, so their rows were fetched. {error.message}")
        self._is_possible = False
        return found

    def _differences(self, join: Join) -> DifferencesInPlace | None:
        if not all(join.forms[index].complete for index in join.key_indexes):
            return None
        in_bags = has_repeats(join.plan, SOURCE, join.key(SOURCE), or_null=True)
        counts, unsure, key_range = self._count(join, in_bags)
        if not in_bags and (in_bags := self._target_repeats(join, counts)):
            counts, unsure, key_range = self._count(join, in_bags)
        # Otherwise a side gave other rows than its scan did, which the buckets will show.
        is_as_scanned = counts.row_gap == self._rows[SOURCE] - self._rows[TARGET] and (
            any(counts.totals.values()) or counts.in_flight or not self._scope.fingerprints.is_exact
        )
        if unsure or not is_as_scanned:
            return None
        table = _described(join, _pairs(join, in_bags), in_bags)
        listed = self._listed(join, in_bags, sum(counts.totals.values()), key_range)
        return DifferencesInPlace(self._whole, table, counts, listed)

    def _target_repeats(self, join: Join, counts: DifferenceCounts) -> bool:
        """A key that the source has too shows in the counts, since each further row of it finds a partner."""
        if counts.row_gap != self._rows[SOURCE] - self._rows[TARGET]:
            return True
        return counts.totals["extra"] + counts.in_flight > 1 and has_repeats(join.plan, TARGET, join.key(TARGET))

    def _count(self, join: Join, in_bags: bool) -> tuple[DifferenceCounts, bool, Sequence[int]]:
        """Also whether the server could not judge some cell, and the range of a key of integers."""
        doubtful = [
            column(changed_column(index))
            for index in join.value_indexes
            if not join.forms[index].complete or join.plan.pairs[index].rule.tolerates
        ]
        is_unsure = any_of(sql("$changed IS NULL", changed=changed) for changed in doubtful)
        extras = [sql("COUNT(CASE WHEN $is_unsure THEN 1 END)", is_unsure=is_unsure) if doubtful else number(0)]
        if join.forms[0].of.kind is Kind.INTEGER:
            extras += [sql(f"{end}($key)", key=column(form_column(0))) for end in ("MIN", "MAX")]
        described = [*join.described((), _ANY_ROWS if in_bags else ONE_ROW_EACH), column(form_column(0))]
        rows = join.unnamed(_pairs(join, in_bags).select(described))
        counts, groups = count_differences(join.plan, rows, extras)
        ends = [int(key) for _, *keys in groups for key in keys if key is not None]
        return counts, any(unsure for unsure, *_ in groups), ends and (min(ends), max(ends))

    def _listed(self, join: Join, in_bags: bool, total: int, key_range: Sequence[int]) -> Relation:
        """The first keys in the report's order. Where many differ, a small range of the keys holds them."""
        wanted = min(self._spec.max_keys, self._spec.max_rows_moved // 2, total)
        if key_range and total > wanted * _SPARE_KEYS * 2:
            least, most = key_range
            bound = number(least + math.ceil((most - least) * wanted * _SPARE_KEYS / total))
            source, target = (
                join.plan.relations[side].where(sql("$key <= $bound", key=join.key(side)[0], bound=bound))
                for side in BOTH
            )
            listed = self._first(Join(replace(join.plan, relations=(source, target))), in_bags, wanted)
            if listed.count_rows() == wanted:
                return listed
        return self._first(join, in_bags, wanted)

    def _first(self, join: Join, in_bags: bool, count: int) -> Relation:
        order = []
        for index in join.key_indexes:
            cell, form = column(form_column(index)), join.forms[index]
            is_number = join.plan.pairs[index].compared_as(join.plan.relations).kind in NUMBERS
            order += [sql("CAST($cell AS DOUBLE)", cell=cell)] * (is_number and form.of == TEXT) + [cell]
        template = "SELECT * FROM $pairs WHERE NOT late ORDER BY $order LIMIT $count"
        first = sql(template, pairs=_pairs(join, in_bags).aliased(), order=order, count=number(count))
        return pull(pull(_described(join, join.unnamed(first), in_bags)))


def _pairs(join: Join, in_bags: bool) -> Relation:
    return _bag_pairs(join) if in_bags else join.pairs(join.value_indexes)


def _described(join: Join, pairs: Relation, in_bags: bool) -> Relation:
    query = pairs.select(join.described(join.value_indexes, _ANY_ROWS if in_bags else ONE_ROW_EACH))
    return join.engine.relation(exp.Subquery(this=query), pairs.label)


def _bag_pairs(join: Join) -> Relation:
    """As `Join.pairs`, for keys that may repeat or be NULL."""
    cells = [column(form_column(index)) for index in range(len(join.forms))]
    keys, stored, picked, changes = cells[: len(join.key_indexes)], [], [], []
    for index, form in enumerate(join.forms):
        for side in BOTH if form.stored else ():
            name = stored_column(index, side)
            stored.append(aliased(sql(_OF_SIDE[side], cell=column(stored_column(index))), name))
            picked.append(aliased(sql(_PICKED[side], cell=column(name)), name))
        if index in join.value_indexes:
            picked += [aliased(sql(_PICKED[side], cell=cells[index]), form_column(index, side)) for side in BOTH]
            changes.append(aliased(_is_changed(join, index), changed_column(index)))
    source, target = (join.unnamed(join.rows(side)).aliased(table) for side, table in enumerate("st"))
    bags = sql(_BAGS, keys=keys, cells=cells, stored=stored, picked=picked, source=source, target=target)
    rows = join.unnamed(join.unnamed(bags).select([sql("*"), *changes]))
    differs = any_of([sql("lost = 0 OR gained = 0"), *(column(change.alias) for change in changes)])
    return rows.where(sql("COALESCE($differs, TRUE)", differs=differs))


def _is_changed(join: Join, index: int) -> Node:
    forms = [column(form_column(index, side)) for side in BOTH]
    repeated = sql("$source IS DISTINCT FROM $target", source=forms[SOURCE], target=forms[TARGET])
    if not join.forms[index].complete:  # rows that look unmatched may pair up, which changes a repeated key's kind
        repeated = sql("CASE WHEN source_rows = 0 OR target_rows = 0 THEN FALSE END")
        template = "CASE WHEN source_rows = 1 AND target_rows = 1 THEN $single ELSE $repeated END"
    else:
        template = """CASE WHEN lost = 0 OR gained = 0 THEN FALSE
                           WHEN source_rows = 1 AND target_rows = 1 THEN $single ELSE $repeated END"""
    return sql(template, single=join.is_changed(index, forms), repeated=repeated)
