"""The rows that the conditions are applied to: where they are, or fetched once from a server into the workspace.

The server still reads every cell: it sends a row in standard form, in which keys and attributes are texts or hashes.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...probe.engines.base import Engine
from ...probe.sql import Node, any_of, number, sql
from ...probe.types import NUMBERS, TEXT, Column, ColumnType
from ..binding.dimension import BoundDimension, BoundFacts
from ..checks import Reads
from ..checks.base import ComparedCells
from ..checks.selection import SelectedCheck
from ..sql.fetching import AMOUNT, WHOLE, DoesNotFitError, fetch, workspace_runner
from ..sql.key_tokens import token
from ..sql.nodes import at, col, cols, indicator, named_all
from ..sql.runner import QueryRunner
from ..sql.time_formats import POSITION
from ..sql.values import HELD_AS_TEXT, INSTANT, as_text, cell_text, exact, filled, fingerprint
from .fact_joins import OUTCOMES, FactJoiner
from .incremental import IncrementalScope

_MOST_TYPE1_COLUMNS = 1000
_TIE_BREAKING_COLUMNS = 8
_MARKS = ("is_open", "flagged", "deleted", "misspelled")


@dataclass(frozen=True)
class CheckInputs:
    """What the checks must look at. What is None is known to hold no violation."""

    bound: BoundDimension
    runner: QueryRunner
    joiner: FactJoiner
    scope: IncrementalScope | None
    history: BoundDimension | None
    has_keyless_rows: bool
    facts: Mapping[str, Node]
    """By link, for those that can be joined."""
    unreferenced: Node | None
    accepted: Collection[str]
    is_narrowed: bool
    """Whether `history` and `facts` are only the suspects."""


class CheckedRows:
    """On the engine that holds the dimension.

    If `itemised`, facts that differ in measure are rows of their own, and versions have the hashes of their cells.
    """

    def __init__(self, inputs: CheckInputs, *, itemised: bool = False) -> None:
        self.inputs, self.itemised = inputs, itemised
        self.runner, self.axis = inputs.runner, inputs.bound.axis
        self.key, self.member = inputs.bound.keys(), inputs.bound.token()
        self.point = INSTANT if self.axis.has_clock else POSITION
        self.unreferenced = inputs.unreferenced
        self.touched = inputs.scope.touched if inputs.scope else None

    @cached_property
    def joined(self) -> dict[str, Node]:
        """By fact link: see `FactJoiner.join`."""
        bound, facts = self.inputs.bound, self.inputs.facts
        return {
            link.name: self.inputs.joiner.join(bound, link, facts[link.name], itemised=self.itemised)
            for link in bound.facts
            if link.name in facts
        }

    @property
    def slots(self) -> dict[str, Node]:
        return {"forever": self.axis.forever, "now": self.axis.at(self.runner.engine.session.started_at)}

    def move_to_workspace(self) -> None:
        """There the key is one column, its token."""
        self.runner = workspace_runner(self.runner)
        self.axis = replace(self.axis, engine=self.runner.engine)
        self.key, self.member = [col("member")], col("member")

    def versions(self, targets: Sequence[SelectedCheck]) -> Node | None:
        """The members' versions, with the columns that these checks read."""
        history = self.inputs.history
        return history.members(*named_all(self._compared(targets) | self._more(targets))) if history else None

    def keyless(self, targets: Sequence[SelectedCheck]) -> Node | None:
        """The rows with a NULL in their key. The placeholder member may have one."""
        bound = self.inputs.bound
        if not self.inputs.has_keyless_rows:
            return None
        placeholder = indicator(bound.is_placeholder())
        keyless = sql("(NOT $has_key) AND $placeholder = 0", has_key=filled(bound.key), placeholder=placeholder)
        return bound.versions(*named_all(self._more(targets))).where(keyless, copy=False)

    def in_order(self) -> list[Node]:
        """Rows with one window must still come in one order, or findings would differ between runs and engines."""
        bound = self.inputs.bound
        ties = [tie for n, each in enumerate(bound.type1[:_TIE_BREAKING_COLUMNS]) for tie in self._sorted_by(n, each)]
        return [*cols(["start_at", "end_at", "deleted", *["loaded"] * bool(bound.loaded_at)]), *ties, col("tracked")]

    def surrogate_text(self) -> Node:
        return self.inputs.bound.surrogate_join.text(col("sk"), 0)

    def type1_text(self, value: Node, described: Column) -> Node:
        of = described.type
        return value if of.kind in HELD_AS_TEXT else as_text(self.runner.engine, value, of)

    def cells_hash(self, name: str) -> Node:
        return col(name)

    def _sorted_by(self, n: int, described: Column) -> list[Node]:
        return [col(f"type1_{n}")]

    def _compared(
        self, targets: Sequence[SelectedCheck], type1: Callable[[Engine, Column], Node] = exact
    ) -> dict[str, Node]:
        bound, engine = self.inputs.bound, self.inputs.bound.engine
        using = [template for target in targets for each in target.conditions for template in each.using.values()]
        words = {*re.findall(r"\w+", " ".join(using)), *(f"type1_{n}" for n in range(_TIE_BREAKING_COLUMNS))}
        columns = {f"type1_{n}": type1(engine, each) for n, each in enumerate(bound.type1) if f"type1_{n}" in words}
        columns["tracked"] = fingerprint(engine, bound.type2 or bound.attributes or [bound.valid_from])
        if "whole_row" in words:
            columns["whole_row"] = fingerprint(engine, bound.relation.columns)
        if "folded_key" in words:
            columns["folded_key"] = token(engine, bound.folded_key())
        return columns

    def _more(self, targets: Sequence[SelectedCheck]) -> dict[str, Node]:
        bound = self.inputs.bound
        columns = {"loaded": bound.loads.on(bound.axis)} if bound.loads else {}
        read = {
            ComparedCells.END: [bound.valid_to],
            ComparedCells.ATTRIBUTES: [*bound.type1, *bound.type2] or bound.attributes,
        }
        for cells, described in read.items():
            if self.itemised and any(target.check.cells is cells for target in targets):
                texts = [cell_text(bound.engine, one) for one in sorted(described, key=lambda c: c.name.casefold())]
                columns[f"{cells.name.lower()}_hash"] = stored_hash(bound.engine, texts) if texts else number(0)
        return columns


class _FetchedRows(CheckedRows):
    """In the workspace, where the surrogate key and the type 1 columns are texts."""

    def __init__(self, there: CheckedRows, targets: Sequence[SelectedCheck]) -> None:
        super().__init__(there.inputs, itemised=there.itemised)
        inputs, bound = self.inputs, self.inputs.bound
        reading = {reads: [target for target in targets if target.check.reads is reads] for reads in Reads}
        self._versions = self._keyless = None
        if inputs.history and (chosen := reading[Reads.HISTORY]):
            more = self._compared(chosen, cell_text) | self._more(chosen)
            self._versions = self._fetch_versions(inputs.history.members(*named_all(more)), more)
        if (chosen := reading[Reads.KEYLESS]) and (keyless := there.keyless(chosen)):
            self._keyless = self._fetch_versions(keyless, self._more(chosen))
        member = {"member": (there.member, TEXT)}
        wanted = there.unreferenced if reading[Reads.UNREFERENCED] else None
        self.unreferenced = wanted and self._fetch(wanted, member)
        fetched = {link.name: self._fetch_facts(there, link, targets) for link in bound.facts}
        self.joined = {name: rows for name, rows in fetched.items() if rows}
        if self._versions or self._keyless or self.unreferenced or self.joined:
            self.touched = there.touched and (self._fetch(there.touched, member) or sql("SELECT '' AS member"))
            self.move_to_workspace()

    def versions(self, targets: Sequence[SelectedCheck]) -> Node | None:
        return self._versions

    def keyless(self, targets: Sequence[SelectedCheck]) -> Node | None:
        return self._keyless

    def surrogate_text(self) -> Node:
        return col("sk")

    def type1_text(self, value: Node, described: Column) -> Node:
        return value

    def cells_hash(self, name: str) -> Node:
        if self.inputs.bound.engine.has_md5:
            return sql("CAST($hashed AS BIGINT)", hashed=col(name))
        return finish_hash(self.runner.engine, col(name))

    def _sorted_by(self, n: int, described: Column) -> list[Node]:
        text = col(f"type1_{n}")
        return [sql("TRY_CAST($text AS DOUBLE)", text=text), text] if described.type.kind in NUMBERS else [text]

    def _fetch_versions(self, rows: Node, more: Iterable[str]) -> Node | None:
        bound = self.inputs.bound
        hashed = WHOLE if bound.engine.has_md5 else TEXT
        types = {"loaded": INSTANT, "tracked": WHOLE, "whole_row": WHOLE, "end_hash": hashed}
        types |= {"attributes_hash": hashed, "start_at": self.point, "end_at": self.point}
        types |= dict.fromkeys(_MARKS, WHOLE)
        columns = {name: (col(name), types.get(name, TEXT)) for name in ("start_at", "end_at", *_MARKS, *more)}
        surrogate = {"sk": (super().surrogate_text(), TEXT)} if bound.surrogate else {}
        return self._fetch(rows, {"member": (bound.token(), TEXT), **columns, **surrogate})

    def _fetch_facts(self, there: CheckedRows, link: BoundFacts, targets: Sequence[SelectedCheck]) -> Node | None:
        fails = [sql(each.fires, **there.slots) for t in targets if t.facts is link for each in t.conditions]
        in_windows = not self.itemised and (self._versions or self._keyless)
        if link.name not in there.joined or not (fails or in_windows):
            return None
        rows = there.joined[link.name]
        if not in_windows:
            rows = sql("SELECT * FROM $rows WHERE $fails", rows=at(rows, "p"), fails=any_of(fails))
        return _fetch_joined(there, rows)

    def _fetch(self, rows: Node, columns: Mapping[str, tuple[Node, ColumnType]]) -> Node | None:
        return fetch(self.inputs.runner, rows, columns)


def _fetch_joined(there: CheckedRows, rows: Node) -> Node | None:
    types = dict.fromkeys(["member", "pointer", *["measured"] * there.itemised], TEXT)
    types |= dict.fromkeys(("event_at", "event_last"), there.point) | dict.fromkeys((*OUTCOMES, "facts"), WHOLE)
    types |= {} if there.itemised else {"amount": AMOUNT}
    return fetch(there.runner, rows, {name: (col(name), of) for name, of in types.items()})


def fetch_violations(
    there: CheckedRows, violations: Node, of_targets: Callable[[set[int]], Node | None]
) -> tuple[CheckedRows, Node | None]:
    """Where the suspects stayed on a server, their violations may still fit, with the facts of those members.

    `of_targets` gives the violations again, of only some checks.
    """
    types = dict.fromkeys(("id", "target", "cause", "accepted"), WHOLE) | {"happened_at": INSTANT}
    types |= dict.fromkeys(("member", "pointer", "subject"), TEXT) | dict.fromkeys(("from_at", "to_at"), there.point)
    here = CheckedRows(there.inputs)
    try:
        if not (copy := fetch(there.runner, violations, {name: (col(name), of) for name, of in types.items()})):
            return there, None
        here.move_to_workspace()
        runner, here.joined = here.runner, {}
        runner.ids = there.runner.ids
        query = "SELECT d.*, $member_no AS member_no FROM $copy"
        kept = runner.keep("violations", sql(query, member_no=runner.engine.digest(col("member")), copy=at(copy, "d")))
        fired = of_targets({n for (n,) in runner.rows(sql("SELECT DISTINCT target FROM $kept", kept=at(kept, "d")))})
        assert fired
        for name, joined in there.joined.items():
            query = "SELECT * FROM $joined WHERE member IN (SELECT member FROM $fired)"
            if facts := _fetch_joined(there, sql(query, joined=at(joined, "p"), fired=at(fired, "d"))):
                here.joined[name] = facts
    except DoesNotFitError:
        return there, violations
    return here, kept


def checked_rows(inputs: CheckInputs, targets: Sequence[SelectedCheck], *, itemised: bool = False) -> CheckedRows:
    """A server's suspects are fetched if they fit, so that it works nothing out twice."""
    rows = CheckedRows(inputs, itemised=itemised)
    if inputs.runner.scratch or not inputs.is_narrowed or len(inputs.bound.type1) > _MOST_TYPE1_COLUMNS:
        return rows
    try:
        return _FetchedRows(rows, targets)
    except DoesNotFitError:
        return rows


def stored_hash(engine: Engine, texts: Sequence[Node]) -> Node:
    """A hash that is the same on every engine. With no MD5, the text that `finish_hash` will hash."""
    return engine.portable_hash(texts) if engine.has_md5 else engine.exact_text(engine.joined(texts))


def finish_hash(engine: Engine, unhashed: Node) -> Node:
    text = sql("CAST($unhashed AS TEXT)", unhashed=unhashed)
    return sql("CASE WHEN $text = '0' THEN 0 ELSE $hashed END", text=text, hashed=engine.digest(text))
