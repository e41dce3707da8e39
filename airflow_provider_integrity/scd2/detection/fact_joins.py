"""Join facts to their dimension, by surrogate key and by business key and time, and say what each one finds."""

from ...probe.sql import Node, any_of, number, sql, string
from ..binding.dimension import BoundDimension, BoundFacts
from ..checks.window_functions import PRIOR_END
from ..sql import values
from ..sql.key_casts import read_as
from ..sql.key_tokens import token, token_of
from ..sql.measures import is_approximate, summable, total
from ..sql.nodes import at, col, cols, equal, indicator, named_all, present
from ..sql.runner import QueryRunner
from .key_subsets import without_keys

# A surrogate key may be on several rows. The fact is checked against the one that suits it best.
_BY_SURROGATE = """
SELECT * FROM (
    SELECT f.*, $found AS found, COALESCE(v.is_member, 0) AS points_at_member, $in_force AS in_force,
        $token AS pointed_member, $keys_agree AS keys_agree,
        ROW_NUMBER() OVER (PARTITION BY $fact ORDER BY v.is_member DESC, $in_force DESC, $key NULLS FIRST) AS choice
    FROM $facts LEFT JOIN $versions ON f.sk = v.sk
) AS candidates WHERE choice = 1
"""
# The placeholder serves at any time, unless a member has its business key too.
_BY_KEY = """
SELECT $kept, COALESCE(MAX(v.is_member), 0) AS known,
    CASE WHEN MAX(v.is_member) = 0 THEN COUNT(*) ELSE $covering END AS covering
FROM $facts LEFT JOIN $versions ON $same_key GROUP BY $kept
"""
# Versions that follow one another within a fact's day count as one. Only those that overlap there double it.
_COVERING_A_STRETCH = """
CASE WHEN MAX(CASE WHEN v.prior_end > v.start_at AND v.prior_end > f.event_at THEN $in_force END) = 1
    THEN SUM($in_force) ELSE MAX($in_force) END
"""


def can_be_joined(link: BoundFacts) -> bool:
    return bool(link.surrogate or link.event_time)


def join_facts(
    bound: BoundDimension, link: BoundFacts, facts: Node, runner: QueryRunner, *, itemised: bool = False
) -> Node:
    """A table with a row for each group of facts that have the same keys and time.

    It has member (a token), pointer (the surrogate key's text), event_at, event_last, facts, amount, and these, 0 or 1:
    has_sk, has_key, on_placeholder; found, points_at_member, keys_agree, in_force, by the sk; known, by the business
    key. `covering` counts the versions that an as-of join finds. If `itemised`, a group also has one measure, and its
    text is the column `measured`.
    """
    fact = [*(f"k{index}" for index in range(len(link.key))), *["sk"] * bool(link.surrogate)]
    fact += ["event_at", "event_last", "on_placeholder"]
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
    if link.key:
        rows = sql(
            _BY_KEY,
            kept=cols((*fact, "facts", "amount"), "f"),
            covering=sql(
                "SUM($in_force)" if link.is_exact else _COVERING_A_STRETCH, in_force=indicator(link.in_force())
            ),
            facts=at(rows, "f"),
            versions=at(bound.versions() if link.is_exact else _with_prior_ends(bound, link), "v"),
            same_key=same_key(bound, link),
        )
    if link.surrogate:
        rows = sql(
            _BY_SURROGATE,
            found=indicator(sql("v.sk IS NOT NULL")),
            in_force=indicator(link.in_force()),
            token=bound.token("v"),
            keys_agree=_keys_agree(bound, link, fact),
            fact=cols(fact, "f"),
            key=bound.keys("v"),
            facts=at(rows, "f"),
            versions=at(bound.versions(), "v"),
        )
    columns = named_all(_outcome(bound, link)) + [col("measured")] * itemised
    return runner.keep("joined", sql("SELECT $columns FROM $rows", columns=columns, rows=at(rows, "p")))


def _with_prior_ends(bound: BoundDimension, link: BoundFacts) -> Node:
    key = bound.key_join.by_value(bound.keys(), link.key_side)
    prior_end = sql(PRIOR_END["prior_end"], key=key, in_order=[col("start_at"), col("end_at")])
    return sql("SELECT v.*, $prior_end AS prior_end FROM $rows", prior_end=prior_end, rows=at(bound.versions(), "v"))


def same_key(bound: BoundDimension, link: BoundFacts) -> Node:
    """Whether the fact `f` has the business key of the version `v`."""
    return equal(*(bound.key_join.by_value(bound.keys(side), link.key_side) for side in ("f", "v")))


def _keys_agree(bound: BoundDimension, link: BoundFacts, fact: list[str]) -> Node:
    """1 if any row that has the fact's surrogate key has its business key too."""
    if not link.key:
        return number(0)
    return sql("MAX($agrees) OVER (PARTITION BY $fact)", agrees=indicator(same_key(bound, link)), fact=cols(fact, "f"))


def orphan_token(bound: BoundDimension, pointer: Node) -> Node:
    """The member of a fact that is known only by its surrogate key: a key of NULLs, and then that."""
    return bound.engine.concat([string(token_of([None] * len(bound.key))), pointer])


def _outcome(bound: BoundDimension, link: BoundFacts) -> dict[str, Node]:
    has_key = present(bound.keys()) if link.key else sql("1 = 0")
    own_member = bound.token(facts=link) if link.key else sql("pointed_member")
    columns: dict[str, Node] = {
        name: col(name) for name in ("event_at", "event_last", "facts", "amount", "on_placeholder")
    }
    columns |= {name: col(name) if link.key else number(0) for name in ("known", "covering")}
    by_surrogate = ("found", "points_at_member", "in_force", "keys_agree")
    columns |= {name: col(name) if link.surrogate else number(0) for name in by_surrogate}
    columns["has_key"] = indicator(has_key)
    if not link.surrogate:
        return columns | {"has_sk": number(0), "member": own_member, "pointer": string("")}
    pointer = token(bound.engine, [bound.surrogate_join.text(col("sk"), 0, link.surrogate_side)])
    member = sql(
        "CASE WHEN $has_key THEN $own WHEN found = 1 AND on_placeholder = 0 THEN pointed_member ELSE $orphan END",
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
