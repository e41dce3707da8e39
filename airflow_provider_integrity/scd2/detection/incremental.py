"""An incremental audit's scope: the keys touched since a given time, those with a new fact at fault, and orphans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time

from ...probe.engines.base import Engine
from ...probe.sql import Node, any_of, number, sql
from ..binding.dimension import BoundDimension, BoundFacts
from ..binding.time_columns import TimeColumn
from ..checks.selection import SelectedCheck, Selection
from ..finding_ids import in_hex
from ..sql.key_tokens import token
from ..sql.nodes import at, col, equal, named, present, union_all
from ..sql.runner import QueryRunner, whole
from ..sql.time_formats import EPOCH_UNITS, REAL_EPOCHS_FROM
from ..sql.time_zones import Conversion
from ..sql.values import has_time_of_day
from .fact_joins import FactJoiner, orphan_token, same_key
from .key_subsets import Subset, distinct_keys, with_keys, without_keys

MOST_FAULTY_MEMBERS = 1000
"""They are listed in the SQL. With more, all of the link's facts are checked."""
_SURROGATES = "SELECT v.sk, COUNT(s.k0) AS touched FROM $versions LEFT JOIN $touched ON $same_key GROUP BY v.sk"
# The last load may have given an old fact's surrogate key to another member, and not touched the fact's own.
_NEW_OR_TAKEN_OVER = "SELECT f.* FROM $facts LEFT JOIN $versions ON f.sk = v.sk WHERE $new OR NOT $same"


@dataclass(frozen=True)
class IncrementalScope:
    touched: Node
    """A table of keys, partial ones too. Every check looks at these."""
    rows: BoundDimension
    """Their histories."""
    with_partners: BoundDimension
    """Those, and those of keys that share a surrogate key with them or differ only in case or spaces."""
    new_faults: Mapping[str, Sequence[int]]
    """By fact link: the member_no of each member with a new fact that fails a check.

    All of such a member's facts are checked, so that a finding is the same as in a full audit.
    """

    def subset(self, bound: BoundDimension) -> Subset:
        return Subset(self.with_partners, [self._facts(bound, link) for link in bound.facts])

    def stored_members(self, runner: QueryRunner) -> set[str]:
        """The hash of each touched key, as a baseline keeps it."""
        tokens = sql("SELECT $token AS member FROM $touched", token=self.rows.token(), touched=at(self.touched, "r"))
        runner, tokens = runner.with_md5(tokens)
        query = sql("SELECT $hashed FROM $tokens", hashed=runner.engine.digest(col("member")), tokens=at(tokens, "r"))
        return {in_hex(hashed) for (hashed,) in runner.stream(query)}

    def holds(self, targets: Sequence[SelectedCheck], engine: Engine, touched: Node, member: Node) -> Node:
        """Whether a violation is in scope, on an engine where `touched` has the keys and `member` is their token."""
        hashed = named(engine.digest(member), "member_no")
        tests = [sql("member_no IN (SELECT $hashed FROM $touched)", hashed=hashed, touched=at(touched, "r"))]
        if any(link.surrogate for link in self.rows.facts):
            # Nothing says whose an orphan was, and the last load may have taken its key away.
            orphan = orphan_token(self.rows, col("pointer"), engine)
            tests.append(sql("pointer <> '' AND member = $orphan", orphan=orphan))
        as_listed = col("member_no") if self.rows.engine.has_md5 else engine.sha256_digest(col("member"))
        for link, members in self.new_faults.items():
            own = [number(target.number) for target in targets if target.finding_type.fact_table == link]
            if own and members:
                faulty = _among(engine, as_listed, members)
                tests.append(sql("target IN ($own) AND $faulty", own=own, faulty=faulty))
        return any_of(tests)

    def _facts(self, bound: BoundDimension, link: BoundFacts) -> Node:
        """At least the facts of the members in scope, the orphans, and those that lack a key or a time."""
        if link.key:
            known, found = self.touched, equal(bound.keys("f"), bound.keys("s"))
            wanted = [sql("s.k0 IS NOT NULL OR NOT $has_key", has_key=present(bound.keys("f")))]
        else:
            known = sql(
                _SURROGATES,
                versions=at(bound.versions(), "v"),
                touched=at(self.touched, "s"),
                same_key=equal(bound.keys("v"), bound.keys("s")),
            )
            found, wanted = sql("f.sk = s.sk"), [sql("s.touched > 0 OR s.sk IS NULL")]
        if link.event_time:
            wanted.append(sql("f.event_at IS NULL"))
        if members := self.new_faults[link.name]:
            wanted.append(_belongs_to(bound, link, members))
        return sql(
            "SELECT f.* FROM $facts LEFT JOIN $known ON $found WHERE $wanted",
            facts=at(bound.fact_rows(link), "f"),
            known=at(known, "s"),
            found=found,
            wanted=any_of(wanted),
        )


def usable_since(bound: BoundDimension, since: datetime | None) -> datetime | None:
    if since and not bound.axis.has_clock and bound.loaded_at is None:
        warning = f"The windows of {bound.name} are a sequence and it declares no loaded_at, so all of it was checked."
        bound.engine.session.warn(warning)
        return None
    return since


def find_scope(
    bound: BoundDimension, since: datetime, selection: Selection, runner: QueryRunner, joiner: FactJoiner
) -> IncrementalScope:
    touched = runner.keep("touched", _touched_keys(bound, since, runner))
    _warn_about_unseen_changes(bound, since, touched, runner)
    with_partners = rows = with_keys(bound, touched, runner)
    if partners := _partners(bound, rows, selection):
        keys = runner.keep("with_partners", distinct_keys(bound, union_all([distinct_keys(bound, touched), *partners])))
        if not runner.scratch or _holds_more(keys, touched, runner):
            with_partners = with_keys(bound, keys, runner)
    faults = {
        link.name: _new_faults(bound, link, since, touched, rows, selection, runner, joiner) for link in bound.facts
    }
    return IncrementalScope(touched, rows, with_partners, faults)


def _warn_about_unseen_changes(bound: BoundDimension, since: datetime, touched: Node, runner: QueryRunner) -> None:
    warn = bound.engine.session.warn
    if bound.loaded_at is None:
        warn(
            f"{bound.name} declares no loaded_at, so since was read from the windows' ends."
            " Backdated changes go unseen."
        )
        return
    if not bound.axis.has_clock:
        return
    closed = sql(  # by the end as it is written, which an index or a file's statistics can serve
        "SELECT $key FROM $members WHERE written >= $since AND written <= $now",
        key=bound.keys(),
        members=at(bound.members(named(bound.ends.on(bound.axis), "written")), "v"),
        since=bound.engine.shift(bound.axis.at(since), -bound.step),
        now=bound.time_slots["now"],
    )
    if runner.has_rows(without_keys(bound, closed, touched, runner)):
        warn(
            f"Some keys of {bound.name} were not checked, though a window closed after since: their"
            f" {bound.loaded_at.name} is older. If the loader does not set it when it closes a row, run a full audit."
        )


def _new_faults(
    bound: BoundDimension,
    link: BoundFacts,
    since: datetime,
    touched: Node,
    histories: BoundDimension,
    selection: Selection,
    runner: QueryRunner,
    joiner: FactJoiner,
) -> list[int]:
    conditions = [each for t in selection.targets if t.finding_type.fact_table == link.name for each in t.conditions]
    if not conditions:
        return []
    facts: Node = bound.fact_rows(link)
    if link.times and bound.axis.has_clock:  # or else any fact may be new
        is_new = _is_since(facts, col("event_last"), since, bound.axis.zone, runner)
        is_new = _or_misread(is_new, col("event_last"), link.times.held)
        if bound.key_join.reads_members(link.key_side):
            is_new = any_of([is_new, _finds_one_of(bound, link, touched)])
        slots = {"facts": at(facts, "f"), "new": is_new}
        if link.key and link.surrogate and selection.runs("fact_wrong_member"):
            held = sql("SELECT DISTINCT sk, $key FROM $rows", key=bound.keys(), rows=at(histories.members(), "v"))
            new = sql(_NEW_OR_TAKEN_OVER, versions=at(held, "v"), same=same_key(bound, link), **slots)
        else:
            new = sql("SELECT * FROM $facts WHERE $new", **slots)
        facts = runner.keep("new_facts", new)
        if runner.scratch and not runner.has_rows(facts):
            return []
    query = sql(
        "SELECT DISTINCT $member_no FROM $joined WHERE $fails LIMIT $limit",
        limit=number(MOST_FAULTY_MEMBERS + 1),
        member_no=bound.engine.digest(col("member")),
        joined=at(joiner.join(bound, link, facts), "p"),
        fails=any_of(sql(condition.fires, **bound.time_slots) for condition in conditions),
    )
    return sorted(whole(member_no) for (member_no,) in runner.rows(query))


def _finds_one_of(bound: BoundDimension, link: BoundFacts, keys: Node) -> Node:
    """Whether the fact `f` joins to one of the keys by value, though it may be named after another text."""
    of_fact, of_member = (
        token(bound.engine, bound.key_join.by_value(texts, link.key_side))
        for texts in (bound.key_texts("f", link), bound.key_texts("s"))
    )
    return sql("$of_fact IN (SELECT $of_member FROM $keys)", of_fact=of_fact, of_member=of_member, keys=at(keys, "s"))


def _belongs_to(bound: BoundDimension, link: BoundFacts, members: Sequence[int]) -> Node:
    """Whether the fact `f` may be one of these members'."""
    digest = bound.engine.digest
    if link.key:
        return _among(bound.engine, digest(bound.token("f", link)), members)
    return sql(
        "f.sk IN (SELECT v.sk FROM $versions WHERE $faulty)",
        versions=at(bound.versions(), "v"),
        faulty=_among(bound.engine, digest(bound.token("v")), members),
    )


def _among(engine: Engine, member_no: Node, members: Sequence[int]) -> Node:
    return sql("1 = 1") if len(members) > MOST_FAULTY_MEMBERS else engine.among(member_no, members)


def _touched_keys(bound: BoundDimension, since: datetime, runner: QueryRunner) -> Node:
    if bound.loads:
        rows = bound.versions(named(bound.loads.read(), "loaded"))
        touched = _is_since(rows, col("loaded"), since, bound.loads.zone, runner)
        touched = _or_misread(touched, col("loaded"), bound.loads)
    else:
        rows = bound.versions()
        closed = sql("SELECT end_at FROM $rows WHERE is_open = 0", rows=at(rows, "v"))
        touched = sql(
            "$started OR (is_open = 0 AND $ended)",
            started=_is_since(rows, col("start_at"), since, bound.axis.zone, runner),
            ended=_is_since(closed, col("end_at"), since, bound.axis.zone, runner),
        )
    return sql("SELECT DISTINCT $key FROM $rows WHERE $touched", key=bound.keys(), rows=at(rows, "v"), touched=touched)


def _is_since(rows: Node, instant: Node, since: datetime, zone: str | None, runner: QueryRunner) -> Node:
    """A row with no time may be new, and so may one whose time was cut to the second or the day of `since`."""
    since = Conversion(None, zone).earliest(since).replace(microsecond=0)
    if since.time() != time.min and _holds_only_days(rows, instant, runner):
        since = datetime.combine(since, time.min)
    return sql("$at IS NULL OR $at >= $since", at=instant, since=runner.engine.instant_literal(since))


def _or_misread(is_new: Node, instant: Node, held: TimeColumn) -> Node:
    """An epoch number in another unit than declared looks old, however new its row is."""
    if held.format not in EPOCH_UNITS:
        return is_new
    return any_of([is_new, sql("$at < $real", at=instant, real=held.table.engine.instant_literal(REAL_EPOCHS_FROM))])


def _holds_only_days(rows: Node, instant: Node, runner: QueryRunner) -> bool:
    """The type does not tell: dates from a text file, SQLite or pandas come as timestamps."""
    timed = has_time_of_day(runner.engine, instant)
    return not runner.has_rows(sql("SELECT $at FROM $rows WHERE $timed", at=instant, rows=at(rows, "r"), timed=timed))


def _partners(bound: BoundDimension, touched: BoundDimension, selection: Selection) -> list[Node]:
    """Queries for the keys, touched or not, that a check must see beside the touched ones."""
    shared = []
    if selection.runs("duplicate_surrogate_key"):
        shared.append(bound.surrogate_cell())
    if selection.runs("business_key_variant"):
        folded = bound.folded_key()
        shared.append(token(bound.engine, folded) if folded[1:] else folded[0])
    return [
        sql(
            "SELECT $key FROM $everything WHERE shared IN (SELECT shared FROM $touched)",
            key=bound.keys(),
            everything=at(bound.members(named(value, "shared")), "v"),
            touched=at(touched.members(named(value, "shared")), "w"),
        )
        for value in shared
    ]


def _holds_more(keys: Node, touched: Node, runner: QueryRunner) -> bool:
    query = sql("SELECT (SELECT COUNT(*) FROM $a) - (SELECT COUNT(*) FROM $b)", a=at(keys, "a"), b=at(touched, "b"))
    return runner.counts(query)[0] > 0
