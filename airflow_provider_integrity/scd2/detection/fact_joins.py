"""Join facts to their dimension, by surrogate key and by business key and time, and say what each one finds."""

from collections.abc import Sequence

from ...probe.engines.base import Engine
from ...probe.sql import Node, any_of, number, sql, string
from ..binding.dimension import BoundDimension, BoundFacts
from ..sql import values
from ..sql.key_casts import read_as
from ..sql.key_tokens import token, token_of
from ..sql.measures import is_approximate, summable, total
from ..sql.nodes import at, col, cols, equal, indicator, named, named_all, present
from ..sql.runner import QueryRunner
from ..sql.sweep import MOST_PAIRED, sweep
from .key_subsets import distinct_keys, without_keys

OUTCOMES = (
    "has_sk", "has_key", "on_placeholder", "found", "points_at_member", "keys_agree", "in_force", "known", "covering",
)  # fmt: skip
# A surrogate key may be on several rows. The fact is checked against the one that suits it best.
_BEST_HOLDER = """
SELECT * FROM (
    SELECT c.*, SUM(agrees) OVER (PARTITION BY $fact) AS agreeing,
        ROW_NUMBER() OVER (PARTITION BY $fact
            ORDER BY points_at_member DESC, $in_force DESC, $key NULLS FIRST) AS choice
    FROM $candidates
) AS candidates WHERE choice = 1
"""
# The placeholder serves at any time, unless a member has its business key too.
_PAIRED_BY_KEY = """
SELECT $kept, COALESCE(MAX(v.is_member), 0) AS known,
    CASE WHEN MAX(v.is_member) = 0 THEN COUNT(*) ELSE SUM($in_force) END AS covering
FROM $facts LEFT JOIN $versions ON $same_key GROUP BY $kept
"""
# Versions that follow one another within a fact's day count as one. Only those that overlap there double it.
_SWEPT_BY_KEY = """
SELECT $kept, CASE WHEN member_rows > 0 THEN 1 ELSE 0 END AS known,
    CASE WHEN member_rows = 0 THEN all_rows WHEN doubled > 0 THEN holding WHEN holding > 0 THEN 1 ELSE 0 END AS covering
FROM $swept
"""
_CROWDED = "SELECT $by FROM $rows WHERE $present GROUP BY $by HAVING COUNT(*) > $most"


def can_be_joined(link: BoundFacts) -> bool:
    return bool(link.surrogate or link.event_time)


class FactJoiner:
    """Pairs facts with versions where a key has few of either, and else sweeps, so that the time stays linear."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner
        self._crowded: dict[str, bool] = {}

    def learn(self, longest: int | None, shares_surrogates: bool) -> None:
        """What the prefilters saw of the whole dimension, which spares a query."""
        if longest is not None:
            self._crowded["k0"] = longest > MOST_PAIRED
        if not shares_surrogates:
            self._crowded["sk"] = False

    def join(self, bound: BoundDimension, link: BoundFacts, facts: Node, *, itemised: bool = False) -> Node:
        """A table with a row for each group of facts that have the same keys and time.

        It has member (a token), pointer (the surrogate key's text), event_at, event_last, facts, amount, and these, 0
        or 1: has_sk, has_key, on_placeholder; found, points_at_member, keys_agree, in_force, by the sk; known, by the
        business key. `covering` counts the versions that an as-of join finds. If `itemised`, a group also has one
        measure, and its text is the column `measured`.
        """
        key = [f"k{index}" for index in range(len(link.key))]
        fact = [*key, *["sk"] * bool(link.surrogate), "event_at", "event_last", "on_placeholder"]
        sweeps_keys = bool(key) and (not link.is_exact or self._is_crowded(bound, facts, key))
        sweeps_surrogates = bool(link.surrogate) and self._is_crowded(bound, facts, ["sk"])
        if itemised:
            text = values.as_text(bound.engine, col("amount"), link.measure.type) if link.measure else string("")
            facts = sql("SELECT f.*, $text AS measured FROM $facts", text=text, facts=at(facts, "f"))
            fact.append("measured")
        amount = summable(bound.engine, col("amount"), link.measure) if link.measure else number(0)
        rows = sql(
            "SELECT $fact, COUNT(*) AS facts, $total AS amount FROM $facts GROUP BY $fact",
            fact=cols(fact),
            total=total(amount, link.measure),
            facts=at(facts, "f"),
        )
        kept = [*fact, "facts", "amount"]
        if key:
            rows = (
                _swept_by_key(bound, link, facts, rows, kept)
                if sweeps_keys
                else _paired_by_key(bound, link, rows, kept)
            )
            kept += ["known", "covering"]
        if link.surrogate:
            rows = sql(
                _BEST_HOLDER,
                fact=cols(fact),
                in_force=indicator(sql("holding > 0")),
                key=cols(_holder_key(bound)),
                candidates=at(_holders(bound, link, rows, kept, sweeps_surrogates), "c"),
            )
        columns = named_all(_outcome(bound, link)) + [col("measured")] * itemised
        return self._runner.keep("joined", sql("SELECT $columns FROM $rows", columns=columns, rows=at(rows, "p")))

    def _is_crowded(self, bound: BoundDimension, facts: Node, by: Sequence[str]) -> bool:
        def has_many(rows: Node) -> bool:
            most = number(MOST_PAIRED)
            query = sql(_CROWDED, by=cols(by), rows=at(rows, "r"), present=present(cols(by)), most=most)
            return self._runner.has_rows(query)

        # In the workspace the facts are few and at hand. On a server, to ask would be to read them again.
        if self._crowded.get(by[0]) is False or (self._runner.scratch and not has_many(facts)):
            return False
        if by[0] not in self._crowded:
            self._crowded[by[0]] = has_many(bound.versions())
        return self._crowded[by[0]]


def _paired_by_key(bound: BoundDimension, link: BoundFacts, groups: Node, kept: Sequence[str]) -> Node:
    return sql(
        _PAIRED_BY_KEY,
        kept=cols(kept, "f"),
        in_force=indicator(link.in_force()),
        facts=at(groups, "f"),
        versions=at(bound.versions(), "v"),
        same_key=same_key(bound, link),
    )


def _swept_by_key(bound: BoundDimension, link: BoundFacts, facts: Node, groups: Node, kept: Sequence[str]) -> Node:
    """Each version takes the key as the facts write it, so that a join decides which keys are the same."""
    windows = sql(
        "SELECT $key, v.start_at, v.end_at, v.is_member FROM $keys JOIN $versions ON $same_key",
        key=bound.keys("f"),
        keys=at(distinct_keys(bound, facts), "f"),
        versions=at(bound.versions(), "v"),
        same_key=same_key(bound, link),
    )
    parts, totals = len(link.key), {"member_rows": col("is_member"), "all_rows": number(1)}
    swept = sweep(groups, windows, kept[:parts], kept[parts:], exact=link.is_exact, totals=totals)
    return sql(_SWEPT_BY_KEY, kept=cols(kept), swept=at(swept, "s"))


def _holder_key(bound: BoundDimension) -> list[str]:
    return [f"holder_{index}" for index in range(len(bound.key))]


def _holders(bound: BoundDimension, link: BoundFacts, groups: Node, kept: Sequence[str], swept: bool) -> Node:
    """Each fact beside the rows that have its surrogate key. If `swept`, one row stands for all of a member's."""
    holder = {
        "held": col("sk", "v"),
        "points_at_member": sql("COALESCE(v.is_member, 0)"),
        **dict(zip(_holder_key(bound), bound.keys("v"), strict=True)),
    }
    more = {"pointed_member": bound.token("v"), "agrees": indicator(same_key(bound, link)) if link.key else number(0)}

    def beside(versions: Node, *last: Node) -> Node:
        query = "SELECT f.*, $columns FROM $facts LEFT JOIN $versions ON f.sk = v.sk"
        return sql(query, columns=[*named_all(holder | more), *last], facts=at(groups, "f"), versions=at(versions, "v"))

    if not swept:
        return beside(bound.versions(), named(indicator(link.in_force()), "holding"))
    versions = at(bound.versions(), "v")
    members = sql("SELECT DISTINCT sk, is_member, $key FROM $versions", key=bound.keys(), versions=versions)
    windows = sql("SELECT $holder, start_at, end_at FROM $versions", holder=named_all(holder), versions=versions)
    return sweep(beside(members), windows, list(holder), [*kept, *more], exact=link.is_exact)


def same_key(bound: BoundDimension, link: BoundFacts) -> Node:
    """Whether the fact `f` has the business key of the version `v`."""
    return equal(*(bound.key_join.by_value(bound.keys(side), link.key_side) for side in ("f", "v")))


def orphan_token(bound: BoundDimension, pointer: Node, engine: Engine | None = None) -> Node:
    """The member of a fact that is known only by its surrogate key: a key of NULLs, and then that."""
    return (engine or bound.engine).concat([string(token_of([None] * len(bound.key))), pointer])


def _outcome(bound: BoundDimension, link: BoundFacts) -> dict[str, Node]:
    has_key = present(bound.keys()) if link.key else sql("1 = 0")
    own_member = bound.token(facts=link) if link.key else sql("pointed_member")
    columns: dict[str, Node] = {
        name: col(name) for name in ("event_at", "event_last", "facts", "amount", "on_placeholder")
    }
    columns |= {name: col(name) if link.key else number(0) for name in ("known", "covering")}
    by_surrogate = {
        "found": indicator(sql("held IS NOT NULL")),
        "points_at_member": col("points_at_member"),
        "in_force": indicator(sql("holding > 0")),
        "keys_agree": indicator(sql("agreeing > 0")),
    }
    columns |= {name: value if link.surrogate else number(0) for name, value in by_surrogate.items()}
    columns["has_key"] = indicator(has_key)
    if not link.surrogate:
        return columns | {"has_sk": number(0), "member": own_member, "pointer": string("")}
    pointer = token(bound.engine, [bound.surrogate_join.text(col("sk"), 0, link.surrogate_side)])
    member = sql(
        "CASE WHEN $has_key THEN $own WHEN held IS NOT NULL AND on_placeholder = 0 THEN pointed_member"
        " ELSE $orphan END",
        has_key=has_key,
        own=own_member,
        orphan=orphan_token(bound, pointer),
    )
    return columns | {"has_sk": indicator(sql("sk IS NOT NULL")), "member": member, "pointer": pointer}


def unreferenced(bound: BoundDimension, members: Node, runner: QueryRunner) -> Node | None:
    """A table of those `members` that no fact refers to, by either key. None if it is known to be empty."""
    by_key = [bound.fact_rows(link) for link in bound.facts if link.key]
    by_surrogate = [
        sql(
            "SELECT $key FROM $versions WHERE sk IN (SELECT sk FROM $facts)",
            key=bound.keys(),
            versions=at(bound.members(), "v"),
            facts=at(bound.fact_rows(link), "f"),
        )
        for link in bound.facts
        if link.surrogate
    ]
    for referenced in (*by_key, *by_surrogate):
        members = runner.keep("unreferenced", without_keys(bound, members, referenced, runner))
        if runner.scratch and not runner.has_rows(members):
            return None
    return members


def ambiguous_surrogates(bound: BoundDimension, link: BoundFacts, runner: QueryRunner) -> int:
    """How many surrogate keys differ from another as texts, but are one value with it to this link, as 7 and 007."""
    if not bound.surrogate_join.reads_members(link.surrogate_side):
        return 0
    (value,) = bound.surrogate_join.by_value([col("sk")], link.surrogate_side)
    rows = sql("SELECT sk, $value AS meant FROM $versions", value=value, versions=at(bound.versions(), "v"))
    return runner.counts(sql("SELECT COUNT(DISTINCT sk) - COUNT(DISTINCT meant) FROM $rows", rows=at(rows, "r")))[0]


def warn_about_unchecked(bound: BoundDimension, link: BoundFacts, facts: Node, runner: QueryRunner) -> None:
    """Say how many facts no check can test, and what was done to a measure."""
    warn = bound.engine.session.warn
    keys = [*[present(bound.keys())] * bool(link.key), *[sql("sk IS NOT NULL")] * bool(link.surrogate)]
    query = sql(
        "SELECT SUM(1 - $has_key), COUNT(*) - COUNT(event_at) FROM $facts",
        has_key=indicator(any_of(keys)),
        facts=at(facts, "f"),
    )
    keyless, undated = runner.counts(query)
    if keyless:
        warn(f"{keyless:,} rows of {link.name} have a NULL key, so they refer to no member of {bound.name}.")
    if undated and link.times:
        warn(f"{undated:,} rows of {link.name} have no {link.times.needs}, so they fall in no window.")
    if link.measure and is_approximate(link.measure):
        warn(f"{link.measure.name} of {link.name} is summed as decimals of 10 places, leaving out NaN and infinities.")


def warn_about_cast_keys(bound: BoundDimension, link: BoundFacts, runner: QueryRunner) -> None:
    """Say how many text keys join only once they are read as the other side's type. A user's own join may miss them."""
    engine = bound.engine
    for key, side in ((bound.key_join, link.key_side), (bound.surrogate_join, link.surrogate_side)):
        for of_facts, described, meant in key.readings(side) if side.columns else ():
            table, name = (link.relation, link.name) if of_facts else (bound.relation, bound.name)
            text = values.exact(engine, described)
            differs = indicator(sql("$text <> $read", text=text, read=read_as(engine, text, meant)))
            (rows,) = runner.counts(table.select([sql("SUM($differs)", differs=differs)]))
            if rows:
                engine.session.warn(
                    f"{rows:,} rows of {name} hold {described.name} as a text that is not the usual spelling of its"
                    f" {meant.kind} value, as 007 is not that of 7. They were joined by value."
                )
