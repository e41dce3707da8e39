"""Find, without sorting, the keys and facts on which a check could fire. Only those get the window queries.

A prefilter may keep a healthy key, but never drops a damaged one. So a weak hash, which is quick, serves where equal
hashes keep a key, and a sound one where they drop it. These run in the workspace, and `screens` on a server.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ...probe.sql import Node, any_of, number, sql
from ...probe.types import ColumnType, Kind
from ..binding.dimension import BoundDimension, BoundFacts
from ..checks import Prefilter
from ..checks.selection import SelectedCheck
from ..sql import values
from ..sql.nodes import at, col, equal, named, named_all, union_all
from ..sql.runner import QueryRunner
from .key_subsets import Subset, distinct_keys, with_keys, without_keys

_BLOCKS = """
SELECT $value >> 5 AS block, COUNT($value) AS holders,
    BIT_COUNT(BIT_OR(CAST(1 AS BIGINT) << CAST($value & 31 AS BIGINT))) AS keys
FROM $rows GROUP BY block
"""
# The versions are an unbroken series exactly when each covers some time, and the bag of starts less the earliest is
# the bag of ends less the latest. Both bags are as large, so an instant whose hash is 0 is no special case.
_PER_KEY = """
SELECT $key, COUNT(*) AS versions, MIN(start_at) AS start_at, MAX(end_at) AS end_at,
    COALESCE(SUM($start - $end) = $first_start - $last_end, FALSE) AS chained,
    BOOL_OR($odd_row) OR MAX(end_at) < $forever OR $varies AS odd
FROM $members GROUP BY $key
"""
_KEY_COUNTS = """
SELECT COUNT(*), SUM(versions - 1), SUM(CASE WHEN chained THEN versions - 1 END),
    COUNT(CASE WHEN odd OR NOT chained THEN 1 END), MAX(versions) FROM $keys
"""
_ODD_ROW = "NOT COALESCE(start_at < end_at, FALSE) OR flagged <> is_open OR deleted = 1"
_VARIES = "MIN($value) <> MAX($value) OR COUNT($value) BETWEEN 1 AND COUNT(*) - 1"
_REPEATED = "SELECT hashed FROM $rows GROUP BY hashed HAVING COUNT(*) > 1"
_UNSOUND = "SELECT f.* FROM $facts LEFT JOIN $cleared ON $found WHERE NOT $sound"
_UNSOUND_OR_SUSPECT = """
SELECT f.* FROM $facts LEFT JOIN $versions ON $found LEFT JOIN $suspects ON $is_suspect
WHERE NOT $sound OR s.k0 IS NOT NULL
"""


def fits_in_blocks(of: ColumnType) -> bool:
    return of.kind is Kind.INTEGER and not of.as_text and (of.precision or 99) <= 20


def blocks(rows: Node, column: str) -> Node:
    """A query for the workspace: each block, how many rows are in it (`holders`), and how many distinct `keys`."""
    return sql(_BLOCKS, value=col(column), rows=at(rows, "r"))


@dataclass(frozen=True)
class KeySummary:
    table: Node
    """It has a row for each member."""
    members: int
    handovers: int
    """Pairs of neighbouring versions."""
    clean_handovers: int
    odd_keys: int
    longest: int | None
    """The most versions that a key has, if that is known."""


@dataclass(frozen=True)
class Suspects:
    history: BoundDimension | None
    facts: Mapping[str, Node]
    """By link, for those that may have any."""
    passed: Collection[Prefilter]
    """Those that nominated no key."""
    all_referenced: bool = False
    """Whether every member is known to have a fact."""


def odd_row() -> Node:
    """Whether a version cannot be part of a sound history."""
    return sql(_ODD_ROW)


def own_conditions(bound: BoundDimension, targets: Sequence[SelectedCheck]) -> list[Node]:
    own = [each for t in targets if t.check.prefilter is Prefilter.OWN_CONDITION for each in t.conditions]
    return [sql(each.fires, **bound.time_slots) for each in own]


def summarise_keys(bound: BoundDimension, targets: Sequence[SelectedCheck], runner: QueryRunner) -> KeySummary:
    """Run the prefilters that look at one key at a time."""
    engine, slots = bound.engine, bound.time_slots

    def hashed(template: str) -> Node:
        return engine.low_bits(engine.native_hash([bound.axis.hashable(sql(template))]), 62)

    compares_type1 = any(target.check.prefilter is Prefilter.TYPE1_DIFFERS for target in targets)
    type1 = {f"type1_{n}": value for n, value in enumerate(_type1_values(bound) if compares_type1 else [])}
    per_key = sql(
        _PER_KEY,
        key=bound.keys(),
        members=at(bound.members(*named_all(type1)), "v"),
        start=hashed("start_at"),
        end=hashed("end_at"),
        first_start=hashed("MIN(v.start_at)"),
        last_end=hashed("MAX(v.end_at)"),
        odd_row=any_of([odd_row(), *own_conditions(bound, targets)]),
        forever=slots["forever"],
        varies=any_of(sql(_VARIES, value=col(name)) for name in type1),
    )
    table = runner.keep("keys", per_key)
    return KeySummary(table, *runner.counts(sql(_KEY_COUNTS, keys=at(table, "r"))))


def find_suspects(
    subset: Subset, summary: KeySummary, targets: Sequence[SelectedCheck], runner: QueryRunner
) -> Suspects:
    """Run the prefilters that look across keys."""
    bound, wanted = subset.dimension, {target.check.prefilter for target in targets}
    if any(link.surrogate for link in bound.facts):  # or `_suspect_facts` could return a fact twice
        wanted.add(Prefilter.SHARED_SURROGATE)
    found = {
        Prefilter.SHARED_SURROGATE: Prefilter.SHARED_SURROGATE in wanted and _shared_surrogate(bound, runner),
        Prefilter.SIMILAR_KEY: Prefilter.SIMILAR_KEY in wanted and _similar_key(bound, summary.table, runner),
        Prefilter.UNCHANGED_NEIGHBOUR: Prefilter.UNCHANGED_NEIGHBOUR in wanted and _unchanged_neighbour(bound, runner),
    }
    passed = {prefilter for prefilter, query in found.items() if not query}
    across_keys = [query for query in found.values() if query]
    if (sharing := sharing_a_placeholders_key(bound, summary.table)) and runner.has_rows(sharing):
        across_keys.append(sharing)
    odd = sql("SELECT $key FROM $keys WHERE odd OR NOT chained", key=bound.keys(), keys=at(summary.table, "r"))
    keys = runner.keep("suspects", distinct_keys(bound, union_all([odd, *across_keys])))
    some_keys = keys if summary.odd_keys or across_keys else None
    facts = {}
    for link, rows in zip(bound.facts, subset.facts, strict=True):
        kept = runner.keep("suspect_facts", _suspect_facts(bound, link, rows, summary.table, some_keys, passed, runner))
        if some_keys or runner.has_rows(kept):
            facts[link.name] = kept
    return Suspects(with_keys(bound, keys, runner) if some_keys else None, facts, passed)


def sample(bound: BoundDimension, summary: KeySummary, size: int, runner: QueryRunner) -> BoundDimension:
    """The rows of some keys that have several versions."""
    query = "SELECT $key FROM $keys WHERE versions > 1 LIMIT $size"
    return with_keys(bound, sql(query, key=bound.keys(), keys=at(summary.table, "r"), size=number(size)), runner)


def _type1_values(bound: BoundDimension) -> list[Node]:
    """Texts as they are, since comparing them is quicker than a sound hash, and one hash for the rest."""
    texts = [values.exact(bound.engine, described) for described in bound.type1 if described.type.kind is Kind.TEXT]
    others = [described for described in bound.type1 if described.type.kind is not Kind.TEXT]
    return [*texts, values.fingerprint(bound.engine, others)] if others else texts


def _shared_surrogate(bound: BoundDimension, runner: QueryRunner) -> Node | None:
    if bound.surrogate is None:
        return None
    if fits_in_blocks(bound.surrogate.type):
        rows = bound.members(named(values.cell(bound.surrogate), "hashed"))
        crowded = sql("SELECT block FROM $blocks WHERE holders > keys", blocks=at(blocks(rows, "hashed"), "b"))
        crowded = runner.keep("blocks", crowded)
        if not runner.has_rows(crowded):
            return None
        query = "SELECT * FROM $rows WHERE hashed >> 5 IN (SELECT block FROM $crowded)"
        rows = sql(query, rows=at(rows, "r"), crowded=at(crowded, "b"))
    else:
        rows = bound.members(named(bound.engine.native_hash([bound.surrogate_cell()]), "hashed"))
    return _keys_with_repeats(bound, rows, runner)


def _similar_key(bound: BoundDimension, members: Node, runner: QueryRunner) -> Node | None:
    engine = bound.engine
    folded = [
        engine.native_text(values.folded(engine, key)) if described.type.kind is Kind.TEXT else key
        for key, described in zip(bound.keys(), bound.key, strict=True)
    ]
    hashed = named(engine.native_hash(folded), "hashed")
    rows = sql("SELECT $key, $hashed FROM $keys", key=bound.keys(), hashed=hashed, keys=at(members, "r"))
    return _keys_with_repeats(bound, rows, runner)


def _keys_with_repeats(bound: BoundDimension, rows: Node, runner: QueryRunner) -> Node | None:
    """A query for the keys of the rows whose `hashed` is on another row too, unless there are none."""
    found = runner.keep("hashes", sql(_REPEATED, rows=at(rows, "r")))
    query = "SELECT $key FROM $rows WHERE hashed IN (SELECT hashed FROM $found)"
    return sql(query, key=bound.keys(), rows=at(rows, "r"), found=at(found, "h")) if runner.has_rows(found) else None


def _unchanged_neighbour(bound: BoundDimension, runner: QueryRunner) -> Node | None:
    tracked = [named(values.cell(described), f"type2_{n}") for n, described in enumerate(bound.type2)]
    same = [*bound.keys(), *(col(each.alias) for each in tracked)]
    touching = sql(
        "SELECT $key FROM $later WHERE $starting IN (SELECT $ending FROM $earlier WHERE is_open = 0)",
        key=bound.keys(),
        starting=bound.engine.native_hash([*same, col("start_at")]),
        ending=bound.engine.native_hash([*same, col("end_at")]),
        later=at(bound.members(*tracked), "later"),
        earlier=at(bound.members(*tracked), "earlier"),
    )
    found = runner.keep("touching", touching)
    return distinct_keys(bound, found) if runner.has_rows(found) else None


def sharing_a_placeholders_key(bound: BoundDimension, members: Node) -> Node | None:
    """A query for such members. They may have a sound history, and their facts still find two rows."""
    if not bound.conventions.placeholders or not any(link.key for link in bound.facts):
        return None
    return sql(
        "SELECT $key FROM $keys JOIN $placeholders ON $same_key",
        key=bound.keys("r"),
        keys=at(members, "r"),
        placeholders=at(distinct_keys(bound, bound.versions().where(bound.is_placeholder())), "p"),
        same_key=equal(bound.keys("r"), bound.keys("p")),
    )


def _suspect_facts(
    bound: BoundDimension,
    link: BoundFacts,
    facts: Node,
    members: Node,
    suspects: Node | None,
    passed: Collection[Prefilter],
    runner: QueryRunner,
) -> Node:
    """All facts but those that fall squarely on a version of a cleared key."""
    if bound.key_join.reads_members(link.key_side):  # a fact may find two members, each of them sound
        return facts
    # A cleared key's versions have no gap, so one row from its first start to its last end stands for them all.
    cleared = bound.members() if link.surrogate else members
    if suspects and link.surrogate and Prefilter.SHARED_SURROGATE in passed:
        # No fact finds two rows, so the suspects can be told after the join, which is quicker.
        slots = {"suspects": at(suspects, "s"), "is_suspect": equal(bound.keys("v"), bound.keys("s"))}
        return sql(
            _UNSOUND_OR_SUSPECT, facts=at(facts, "f"), versions=at(cleared, "v"), **slots, **lands_on(bound, link)
        )
    return unsound_facts(bound, link, facts, without_keys(bound, cleared, suspects, runner) if suspects else cleared)


def unsound_facts(bound: BoundDimension, link: BoundFacts, facts: Node, cleared: Node) -> Node:
    """`cleared` has a row for each version if the link has a surrogate key, and else for each key."""
    return sql(_UNSOUND, facts=at(facts, "f"), cleared=at(cleared, "v"), **lands_on(bound, link))


def lands_on(bound: BoundDimension, link: BoundFacts) -> dict[str, Node]:
    """`found` joins the fact `f` to a cleared row `v`, and `sound` says whether it falls squarely on that."""
    same_key = equal(bound.keys("f"), bound.keys("v")) if link.key else sql("TRUE")
    in_force = link.in_force() if link.event_time else sql("v.k0 IS NOT NULL")
    return {
        "found": sql("f.sk = v.sk") if link.surrogate else same_key,
        "sound": sql("COALESCE($same_key AND $in_force, FALSE)", same_key=same_key, in_force=in_force),
    }
