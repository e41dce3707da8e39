"""Decisions as edits of the dimension: deletes, versions that close, those that open, then type 1 values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from ...changes.plan import PlannedEdit, Step
from ...model.decisions import MEANINGS, Choice
from ...probe.types import Column
from ...probe.writing.edits import Edit, Texts
from ..rules.history import Histories, HistoryVersion, VersionReader
from ..tables import DimensionTables
from .validation import MemberDecision, can_name_rows

_EDGES = ("valid_from", "valid_to")
EMPTY = Step(
    "empty_versions",
    "End the versions that are to go where they start. DuckDB's foreign keys let only a later plan delete them.",
    decided=True,
)


def decided_edits(
    tables: DimensionTables, histories: Histories, decisions: Mapping[Texts, MemberDecision]
) -> list[PlannedEdit]:
    bound, table, reader = tables.bound, tables.target.table, VersionReader(tables.bound)
    named = (key for key, one in decisions.items() if one.history.removed or one.history.moved or one.emptied)
    where = _naming_columns(tables, reader, [histories[key] for key in named])
    deletes: dict[Step, list[Texts]] = defaultdict(list)
    moves: dict[Step, list[tuple[HistoryVersion, HistoryVersion]]] = defaultdict(list)
    values: dict[tuple[Step, Column], list[Texts]] = defaultdict(list)
    for key, decision in decisions.items():
        decided, was = decision.history, {version.image: version for version in histories[key]}
        for gone in decided.removed:
            deletes[_deleting(gone.choice)].append(reader.cells(gone.version, where))
        for new in (one for one in decision.emptied if one.end != was[one.image].end):
            moves[EMPTY].append((was[new.image], new))
        for new in (one for one in decided.versions if one.image in decided.moved):
            old = was[new.image]
            moves[_moving(decided.moved[new.image], new.is_open and not old.is_open)].append((old, new))
        now = {version.image: version for version in decided.versions}
        for (image, column), (choice, value) in decided.overwritten.items():
            values[_overwriting(choice, column.name), column].append(
                (*key, now[image].valid_from, now[image].valid_to, value)
            )
    edits = [PlannedEdit(step, Edit("delete", table, where, (), lines)) for step, lines in deletes.items()]
    for step in sorted(moves, key=lambda step: step.claims_unique):  # a unique index may allow one open version
        pairs = moves[step]
        edges = [name for name in _EDGES if any(getattr(old, name) != getattr(new, name) for old, new in pairs)]
        lines = [(*reader.cells(old, where), *(getattr(new, name) for name in edges)) for old, new in pairs]
        sets = tuple(getattr(bound, name) for name in edges)
        edits.append(PlannedEdit(step, Edit("update", table, where, sets, lines)))
    window = (*bound.key, bound.valid_from, bound.valid_to)
    for (step, column), lines in values.items():
        edit = Edit("update", table, window, (column,), list(dict.fromkeys(lines)))
        edits.append(PlannedEdit(step, edit))
    return edits


def _naming_columns(
    tables: DimensionTables, reader: VersionReader, histories: Sequence[list[HistoryVersion]]
) -> tuple[Column, ...]:
    """The keys and the window, and as many more as it takes to tell the versions apart."""
    bound = tables.bound
    surrogate = [bound.surrogate] if bound.surrogate and can_name_rows(bound.surrogate) else []
    columns = [*bound.key, *surrogate, bound.valid_from, bound.valid_to]

    def told_apart(names: Sequence[Column]) -> int:
        return sum(len({reader.cells(version, names) for version in history}) for history in histories)

    # Without a surrogate key, a row that has been given its new window may look like one that is still to be named.
    if not surrogate:
        columns += [described for described in bound.type2 if can_name_rows(described) and described not in columns]
    told, total = told_apart(columns), sum(map(len, histories))
    for described in filter(can_name_rows, tables.target.table.stored):
        if told < total and (more := told_apart([*columns, described])) > told:
            told = more
            columns.append(described)
    return tuple(columns)


@cache
def _deleting(choice: Choice) -> Step:
    what = {"drop_empty": "cover no time", "drop": "were named", "merge": "are merged into an earlier one"}
    description = f"Delete the versions that {what.get(choice, 'start together with one that is kept')}."
    return Step(choice, description, decided=True, loses_cells=True, opt_out="Choose none that removes one.")


@cache
def _moving(choice: Choice, opens: bool) -> Step:
    inherits = choice in ("keep", "keep_first", "keep_last", "drop", "merge")
    description = "Give the version that stays the time of those that go." if inherits else MEANINGS[choice]
    opening = " These versions become the open ones." * (opens and choice != "reopen")
    return Step(choice, description + opening, decided=True, claims_unique=opens)


@cache
def _overwriting(choice: Choice, column: str) -> Step:
    whose = "the merged version the latest" if choice == "merge" else "every version the current"
    return Step(choice, f"Give {whose} value of {column}.", decided=True, loses_cells=True)
