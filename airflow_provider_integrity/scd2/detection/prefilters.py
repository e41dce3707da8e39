"""Find, without sorting, the keys and facts on which a check could fire. Only those get the window queries.

A screen may nominate a healthy key, but never clears a damaged one. So a weak hash, which is quick, serves where
equal hashes nominate, and a sound one where equal hashes clear. Screens run only in the workspace.
"""

from collections.abc import Mapping, Sequence

from ...probe.sql import Node, any_of, number, sql
from ...probe.types import ColumnType, Kind
from ..binding.dimension import BoundFacts
from ..checks import Screen
from ..checks.selection import SelectedCheck
from ..sql import values
from ..sql.runner import QueryRunner
from ..sql.values import at, col, equal, named, union_all
from .key_subsets import Subset, distinct_keys, with_keys, without_keys

_BLOCKS = """
SELECT $value >> 5 AS block, COUNT($value) AS holders,
    BIT_COUNT(BIT_OR(CAST(1 AS BIGINT) << CAST($value & 31 AS BIGINT))) AS keys
FROM $rows GROUP BY block
"""
# The versions are an unbroken chain exactly when each covers some time, and the bag of starts less the earliest is
# the bag of ends less the latest. Both bags are as large, so an instant whose hash is 0 is no special case.
_PER_KEY = """
SELECT $key, COUNT(*) AS versions, MIN(start_at) AS start_at, MAX(end_at) AS end_at,
    COALESCE(SUM($start - $end) = $first_start - $last_end, FALSE) AS chained,
    BOOL_OR($odd_row) OR MAX(end_at) < $forever OR $varies AS odd
FROM $members GROUP BY $key
"""
_ODD_ROW = "start_at IS NULL OR start_at >= end_at OR flagged <> is_open OR deleted = 1"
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


def in_blocks(rows: Node, column: str, chosen: Node) -> Node:
    query = "SELECT * FROM $rows WHERE $value >> 5 IN (SELECT block FROM $chosen)"
    return sql(query, rows=at(rows, "r"), value=col(column), chosen=at(chosen, "b"))


class Screening:
    """Making one runs the screens that look at one key at a time. `suspects` runs the others."""

    def __init__(
        self, subset: Subset, targets: Sequence[SelectedCheck], slots: Mapping[str, Node], runner: QueryRunner
    ) -> None:
        self._subset, self._bound, self._runner = subset, subset.dimension, runner
        self._screens = {target.check.screen for target in targets}
        if any(link.surrogate for link in self._bound.facts):  # or `_doubtful` could return a fact twice
            self._screens.add(Screen.SHARED_SURROGATE)
        self.found_nothing: set[Screen] = set()
        """After `suspects`: the screens whose checks cannot fire on any key."""
        own = [rule for target in targets if target.check.screen is Screen.OWN_RULE for rule in target.rules]
        self.keys = runner.keep("keys", self._per_key([sql(rule.fires, **slots) for rule in own], slots["forever"]))
        """A table with a row for each member."""
        counts = sql(
            "SELECT COUNT(*), SUM(versions - 1), SUM(CASE WHEN chained THEN versions - 1 END),"
            " COUNT(CASE WHEN odd OR NOT chained THEN 1 END) FROM $keys",
            keys=at(self.keys, "r"),
        )
        self.members, self.handovers, self.clean_handovers, self._odd_keys = runner.counts(counts)

    def suspects(self) -> Subset | None:
        """The rows that no screen cleared, if there are any."""
        bound, runner = self._bound, self._runner
        odd = sql("SELECT $key FROM $keys WHERE odd OR NOT chained", key=bound.keys(), keys=at(self.keys, "r"))
        nominated = {
            Screen.SHARED_SURROGATE: self._shared_surrogate(),
            Screen.SIMILAR_KEY: self._similar_key(),
            Screen.UNCHANGED_NEIGHBOUR: self._unchanged_neighbour(),
        }
        self.found_nothing = {screen for screen, query in nominated.items() if query is None}
        across_rows = list(filter(None, [*nominated.values(), self._placeholders_key()]))
        keys = runner.keep("suspects", distinct_keys(bound, union_all([odd, *across_rows])))
        any_keys = bool(self._odd_keys or across_rows)
        facts = [
            runner.keep("doubtful", self._doubtful(link, rows, keys if any_keys else None))
            for link, rows in zip(bound.facts, self._subset.facts, strict=True)
        ]
        return Subset(with_keys(bound, keys, runner), facts) if any_keys or any(map(runner.has_rows, facts)) else None

    def sample(self, size: int) -> Node:
        """A query for some keys that have several versions."""
        query = "SELECT $key FROM $keys WHERE versions > 1 LIMIT $size"
        return sql(query, key=self._bound.keys(), keys=at(self.keys, "r"), size=number(size))

    def _per_key(self, own_rules: list[Node], forever: Node) -> Node:
        bound, engine = self._bound, self._bound.engine

        def hashed(template: str) -> Node:
            return engine.low_bits(engine.native_hash([bound.axis.hashable(sql(template))]), 62)

        type1 = {f"type1_{n}": value for n, value in enumerate(self._type1_values())}
        extra = [named(value, name) for name, value in type1.items()]
        varies = any_of(sql(_VARIES, value=col(name)) for name in type1)
        return sql(
            _PER_KEY,
            key=bound.keys(),
            members=at(bound.members(*extra), "v"),
            start=hashed("start_at"),
            end=hashed("end_at"),
            first_start=hashed("MIN(v.start_at)"),
            last_end=hashed("MAX(v.end_at)"),
            odd_row=any_of([sql(_ODD_ROW), *own_rules]),
            forever=forever,
            varies=varies,
        )

    def _type1_values(self) -> list[Node]:
        """Texts as they are, since comparing them is quicker than a sound hash, and one hash for the rest."""
        engine = self._bound.engine
        columns = self._bound.type1 if Screen.TYPE1_DIFFERS in self._screens else []
        texts = [values.exact(engine, described) for described in columns if described.type.kind is Kind.TEXT]
        others = [described for described in columns if described.type.kind is not Kind.TEXT]
        return [*texts, values.fingerprint(engine, others)] if others else texts

    def _shared_surrogate(self) -> Node | None:
        bound = self._bound
        if bound.surrogate is None or Screen.SHARED_SURROGATE not in self._screens:
            return None
        if fits_in_blocks(bound.surrogate.type):
            rows = bound.members(named(values.cell(bound.surrogate), "hashed"))
            crowded = sql("SELECT block FROM $blocks WHERE holders > keys", blocks=at(blocks(rows, "hashed"), "b"))
            crowded = self._runner.keep("blocks", crowded)
            if not self._runner.has_rows(crowded):
                return None
            rows = in_blocks(rows, "hashed", crowded)
        else:
            rows = bound.members(named(bound.engine.native_hash([bound.surrogate_cell()]), "hashed"))
        return self._keys_with(rows, sql(_REPEATED, rows=at(rows, "r")))

    def _similar_key(self) -> Node | None:
        if Screen.SIMILAR_KEY not in self._screens:
            return None
        bound, engine = self._bound, self._bound.engine
        folded = [
            engine.native_text(values.folded(engine, key)) if described.type.kind is Kind.TEXT else key
            for key, described in zip(bound.keys(), bound.key, strict=True)
        ]
        hashed = named(engine.native_hash(folded), "hashed")
        rows = sql("SELECT $key, $hashed FROM $keys", key=bound.keys(), hashed=hashed, keys=at(self.keys, "r"))
        return self._keys_with(rows, sql(_REPEATED, rows=at(rows, "r")))

    def _unchanged_neighbour(self) -> Node | None:
        if Screen.UNCHANGED_NEIGHBOUR not in self._screens:
            return None
        bound, engine = self._bound, self._bound.engine
        tracked = [named(values.cell(described), f"type2_{n}") for n, described in enumerate(bound.type2)]
        same = [*bound.keys(), *(col(each.alias) for each in tracked)]
        touching = sql(
            "SELECT $key FROM $later WHERE $starting IN (SELECT $ending FROM $earlier WHERE is_open = 0)",
            key=bound.keys(),
            starting=engine.native_hash([*same, col("start_at")]),
            ending=engine.native_hash([*same, col("end_at")]),
            later=at(bound.members(*tracked), "later"),
            earlier=at(bound.members(*tracked), "earlier"),
        )
        found = self._runner.keep("touching", touching)
        return distinct_keys(bound, found) if self._runner.has_rows(found) else None

    def _placeholders_key(self) -> Node | None:
        """A member that shares it may have a sound history, and its facts still find two rows."""
        bound = self._bound
        if not bound.conventions.placeholders or not any(link.key for link in bound.facts):
            return None
        shared = sql(
            "SELECT $key FROM $keys SEMI JOIN $placeholders ON $same_key",
            key=bound.keys("r"),
            keys=at(self.keys, "r"),
            placeholders=at(bound.versions().where(bound.is_placeholder()), "p"),
            same_key=equal(bound.keys("r"), bound.keys("p")),
        )
        return shared if self._runner.has_rows(shared) else None

    def _keys_with(self, rows: Node, hashes: Node) -> Node | None:
        """A query for the keys of the rows that have one of the hashes, unless there are none."""
        found = self._runner.keep("hashes", hashes)
        if not self._runner.has_rows(found):
            return None
        return sql(
            "SELECT $key FROM $rows WHERE hashed IN (SELECT hashed FROM $found)",
            key=self._bound.keys(),
            rows=at(rows, "r"),
            found=at(found, "h"),
        )

    def _doubtful(self, link: BoundFacts, facts: Node, suspects: Node | None) -> Node:
        """All facts but those that fall squarely on a version of a cleared key."""
        bound = self._bound
        if bound.key_join.reads_members(link.key_side):  # a fact may find two members, each of them sound
            return facts
        # A cleared key's versions are a chain, so one row from its first start to its last end stands for them all.
        cleared = bound.members() if link.surrogate else self.keys
        same_key = equal(bound.keys("f"), bound.keys("v")) if link.key else sql("TRUE")
        in_force = link.in_force() if link.event_time else sql("v.k0 IS NOT NULL")
        slots = {
            "facts": at(facts, "f"),
            "found": sql("f.sk = v.sk") if link.surrogate else same_key,
            "sound": sql("COALESCE($same_key AND $in_force, FALSE)", same_key=same_key, in_force=in_force),
        }
        if suspects and link.surrogate and Screen.SHARED_SURROGATE in self.found_nothing:
            # No fact finds two rows, so the suspects can be told after the join, which is quicker.
            slots |= {"suspects": at(suspects, "s"), "is_suspect": equal(bound.keys("v"), bound.keys("s"))}
            return sql(_UNSOUND_OR_SUSPECT, versions=at(cleared, "v"), **slots)
        if suspects:
            cleared = without_keys(bound, cleared, suspects, self._runner)
        return sql(_UNSOUND, cleared=at(cleared, "v"), **slots)
