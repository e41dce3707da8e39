"""The prefilters of an engine on which the audit may only SELECT: a few passes that list the suspect keys by number.

One sort holds each version against the next, and counts of distinct values do the rest. Where a rough hash stands in
for a key or for tracked columns, a collision only adds a suspect.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.sql import Node, any_of, number, sql
from ...probe.types import Kind
from ..binding.dimension import BoundDimension
from ..checks import Prefilter
from ..checks.selection import SelectedCheck
from ..sql import values
from ..sql.key_tokens import token
from ..sql.nodes import at, col, cols, indicator, named, named_all, union_all
from ..sql.runner import QueryRunner, whole
from .key_subsets import Subset
from .prefilters import (
    KeySummary,
    Suspects,
    lands_on,
    odd_row,
    own_conditions,
    sharing_a_placeholders_key,
    unsound_facts,
)

_NEXT = "LEAD($value) OVER (PARTITION BY $key ORDER BY start_at NULLS FIRST)"
# Versions that start together may come in any order: if both cover some time, neither ends where the other starts.
# The result has a row for each suspect key, and one for all others.
_NEIGHBOURS = """
SELECT key_no, COUNT(*) - COUNT(next_start), COUNT(next_start), SUM(odd) FROM (
    SELECT CASE WHEN $suspect THEN $number END AS key_no, next_start, odd
    FROM (SELECT $key, end_at, odd, $neighbours FROM $members) AS pairs WHERE next_start IS NULL OR $suspect
) AS r GROUP BY key_no LIMIT $limit
"""
_BROKEN = "odd = 1 OR end_at <> COALESCE(next_start, $forever)"
_VARYING = "SELECT $key FROM (SELECT DISTINCT $key, $values FROM $members) AS r GROUP BY $key HAVING COUNT(*) > 1"
_MOST_COMPARED = 8
"""Past this many type 1 columns, a row would be too wide for a server's temporary table. A sound hash stands in."""
_SHARING = """
SELECT $key FROM (SELECT $key, COUNT(*) OVER (PARTITION BY shared) AS holders FROM $rows WHERE shared IS NOT NULL) AS r
WHERE holders > 1
"""
_SPANS = "SELECT $key, MIN(start_at) AS start_at, MAX(end_at) AS end_at FROM $members GROUP BY $key"
_FACTS = """
SELECT COUNT(*) - COUNT(member), COUNT(DISTINCT member)
FROM (SELECT CASE WHEN $sound THEN $member END AS member FROM $facts LEFT JOIN $cleared ON $found) AS r
"""


@dataclass(frozen=True)
class ScreenedKeys(KeySummary):
    nominated: frozenset[int]
    """By `_key_number`."""


def screen_keys(
    bound: BoundDimension, versions: int | None, targets: Sequence[SelectedCheck], runner: QueryRunner
) -> ScreenedKeys | None:
    """Hold each version against the next. `versions` counts them. None if the suspects are too many to list."""
    if (rows := _listed(_neighbours(bound, targets), runner)) is None:
        return None
    if versions is None:
        (versions,) = runner.counts(sql("SELECT COUNT(*) FROM $members", members=at(bound.members(), "v")))
    nominated = frozenset(whole(key_no) for key_no, *_ in rows if key_no is not None)
    members, doubtful, odd = (sum(whole(row[n]) for row in rows) for n in (1, 2, 3))
    return ScreenedKeys(
        table=sql(_SPANS, key=bound.keys(), members=at(bound.members(), "v")),
        members=members,
        handovers=versions - members,
        clean_handovers=versions - members - doubtful - odd,
        odd_keys=len(nominated),
        longest=None,
        nominated=nominated,
    )


def screen_across_keys(
    subset: Subset, summary: ScreenedKeys, targets: Sequence[SelectedCheck], runner: QueryRunner
) -> Suspects | None:
    """Look at type 1 columns, at what keys share, and at the facts. None if the suspects are too many to list."""
    bound, nominated = subset.dimension, set(summary.nominated)
    sharing, passed = _sharing_keys(bound, summary.members, targets, runner)
    if queries := [*sharing, *([_varying_keys(bound)] if _wants(targets, Prefilter.TYPE1_DIFFERS) else [])]:
        if (more := _numbers_of(bound, union_all(queries), runner)) is None:
            return None
        nominated |= more
    if len(nominated) > _most_listed(runner.engine):
        return None
    facts, all_referenced = {}, False
    for link, rows in zip(bound.facts, subset.facts, strict=True):
        if bound.key_join.reads_members(link.key_side):  # a fact may find two members, each of them sound
            facts[link.name] = rows
            continue
        cleared = bound.members() if link.surrogate else summary.table
        if nominated:
            others = sql("NOT $listed", listed=_is_among(bound, bound.keys(), nominated))
            cleared = sql("SELECT * FROM $cleared WHERE $others", cleared=at(cleared, "v"), others=others)
        else:
            member = _key_number(bound, bound.keys("v"))
            query = sql(_FACTS, member=member, facts=at(rows, "f"), cleared=at(cleared, "v"), **lands_on(bound, link))
            unsound, referenced = runner.counts(query)
            all_referenced |= referenced == summary.members
            if not unsound:
                continue
        facts[link.name] = runner.define("suspect_facts", unsound_facts(bound, link, rows, cleared))
    history = _with_numbers(bound, nominated, runner) if nominated else None
    return Suspects(history, facts, passed, all_referenced)


def by_list(bound: BoundDimension, some: BoundDimension, runner: QueryRunner) -> BoundDimension | None:
    """The rows of the members of `some`, chosen by a list and so in one read. None if they are too many."""
    found = _numbers_of(bound, some.members(), runner)
    return None if found is None else _with_numbers(bound, found, runner)


def some_keys(bound: BoundDimension, members: int, size: int) -> BoundDimension:
    """The rows of about `size` of the members, if their numbers are evenly spread."""
    query = "SELECT * FROM $table WHERE $number % $step = 0"
    key_no, step = _key_number(bound, bound.key_join.cells()), number(members // size | 1)
    return bound.reading(exp.Subquery(this=sql(query, table=bound.relation.aliased(), number=key_no, step=step)))


def _neighbours(bound: BoundDimension, targets: Sequence[SelectedCheck]) -> Node:
    engine, key, hashes = bound.engine, bound.keys(), {}
    suspect = [sql(_BROKEN, forever=bound.axis.forever)]
    if _wants(targets, Prefilter.UNCHANGED_NEIGHBOUR):
        hashes["type2"] = values.rough_hash(engine, bound.type2)
        suspect.append(sql("type2 = next_type2"))
    following = {"next_start": sql("COALESCE(start_at, $forever)", forever=bound.axis.forever)}
    following |= {f"next_{name}": col(name) for name in hashes}
    odd = indicator(any_of([odd_row(), *own_conditions(bound, targets)]))
    members = sql("SELECT v.*, $odd AS odd FROM $members", odd=odd, members=at(bound.members(*named_all(hashes)), "v"))
    return sql(
        _NEIGHBOURS,
        suspect=any_of(suspect),
        number=_key_number(bound, key),
        key=key,
        neighbours=[*cols(hashes), *(named(sql(_NEXT, value=of, key=key), n) for n, of in following.items())],
        members=at(members, "v"),
        limit=_limit(bound),
    )


def _varying_keys(bound: BoundDimension) -> Node:
    engine, type1 = bound.engine, bound.type1
    cells = [values.exact(engine, each) for each in type1[:_MOST_COMPARED]]
    cells += [values.fingerprint(engine, type1[_MOST_COMPARED:])] if type1[_MOST_COMPARED:] else []
    compared = {f"type1_{n}": cell for n, cell in enumerate(cells)}
    return sql(_VARYING, key=bound.keys(), values=cols(compared), members=at(bound.members(*named_all(compared)), "v"))


def _sharing_keys(
    bound: BoundDimension, members: int, targets: Sequence[SelectedCheck], runner: QueryRunner
) -> tuple[list[Node], set[Prefilter]]:
    """Queries for the keys that share something with another row, and the prefilters that found none."""
    shared, repeats = {}, []
    if _wants(targets, Prefilter.SHARED_SURROGATE) or any(link.surrogate for link in bound.facts):
        shared[Prefilter.SHARED_SURROGATE] = bound.surrogate_cell()
        repeats.append(sql("COUNT(sk) - COUNT(DISTINCT sk)"))
    spellings = []
    if _wants(targets, Prefilter.SIMILAR_KEY):
        folded = bound.folded_key()  # from the cells, since their own collation says how letters fold
        shared[Prefilter.SIMILAR_KEY] = token(bound.engine, folded) if folded[1:] else folded[0]
        spellings.append(named(shared[Prefilter.SIMILAR_KEY], "folded"))
        repeats.append(sql("$members - COUNT(DISTINCT folded)", members=number(members)))
    query = sql("SELECT $repeats FROM $members", repeats=repeats, members=at(bound.members(*spellings), "v"))
    passed = {each for each, count in zip(shared, runner.counts(query) if shared else [], strict=True) if not count}
    key, sharing = bound.keys(), []
    for prefilter in (each for each in shared if each not in passed):
        rows = bound.members(named(shared[prefilter], "shared"))
        if prefilter is Prefilter.SIMILAR_KEY:
            rows = sql("SELECT DISTINCT $key, shared FROM $rows", key=key, rows=at(rows, "v"))
        sharing.append(sql(_SHARING, key=key, rows=at(rows, "v")))
    if placeholders := sharing_a_placeholders_key(bound, bound.members()):
        sharing.append(placeholders)
    return sharing, passed


def _wants(targets: Sequence[SelectedCheck], prefilter: Prefilter) -> bool:
    return any(target.check.prefilter is prefilter for target in targets)


def _key_number(bound: BoundDimension, key: Sequence[Node]) -> Node:
    """A lone integer as it is, which an index can serve, or else a hash. So no key's text has to go into SQL."""
    engine, of = bound.engine, bound.key_join.type(0)
    if len(key) == 1 and of.kind is Kind.INTEGER and (of.precision or 99) <= 19:
        return key[0]
    return engine.native_hash([engine.native_text(bound.key_join.text(part, n)) for n, part in enumerate(key)])


def _is_among(bound: BoundDimension, key: Sequence[Node], numbers: Collection[int]) -> Node:
    return bound.engine.among(_key_number(bound, key), sorted(numbers)) if numbers else sql("1 = 0")


def _with_numbers(bound: BoundDimension, numbers: Collection[int], runner: QueryRunner) -> BoundDimension:
    listed = _is_among(bound, bound.key_join.cells(), numbers)
    rows = sql("SELECT * FROM $table WHERE $listed", table=bound.relation.aliased(), listed=listed)
    return bound.reading(runner.define("rows", rows))


def _numbers_of(bound: BoundDimension, rows: Node, runner: QueryRunner) -> set[int] | None:
    query = "SELECT DISTINCT $number FROM $rows LIMIT $limit"
    found = _listed(
        sql(query, number=_key_number(bound, bound.keys()), rows=at(rows, "r"), limit=_limit(bound)), runner
    )
    return None if found is None else {whole(key_no) for (key_no,) in found}


def _listed(query: Node, runner: QueryRunner) -> list[tuple[Any, ...]] | None:
    rows = runner.rows(query)
    return rows if len(rows) <= _most_listed(runner.engine) else None


def _most_listed(engine: Engine) -> int:
    """One statement may hold the list several times."""
    return engine.most_listed // 4


def _limit(bound: BoundDimension) -> Node:
    return number(_most_listed(bound.engine) + 1)
