"""Each checked table, followed through the runs of its DAG.

A table belongs to one task. A task that checks one table is that table, whatever its templates call it in a run. A
mapped task's tables go by name, never by map index, and so do the dimensions of an audit and the tables of a database.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy.orm import Session

from . import metadata
from .metadata import ChangeEntry, Instance, Run, Task
from .standing import GROUPS, RANKS, Standing, standings

RECENT_RUNS, MOST_RUNS = 20, 100
TableId = tuple[str, str, str]
"""Its DAG, its task and its name."""
_Name = tuple[str, str]
"""The label of a mapped instance, and the name of one of its several tables. Either may be empty."""
_DROPPED = Standing("dropped", GROUPS["dropped"][0], "This run did not check it.")


class Check(NamedTuple):
    """A table in one run."""

    run: Run
    standing: Standing
    ti: Instance | None = None


@dataclass
class Table:
    dag_id: str
    task_id: str
    name: str
    """Within its task. Empty if it is the only one."""
    checks: list[Check]
    """Newest first, back to the first that was read."""
    is_cut: bool
    """There may be earlier checks."""

    @property
    def id(self) -> TableId:
        return self.dag_id, self.task_id, self.name

    @cached_property
    def now(self) -> Check:
        """A run that is under way takes away a match, but not a failure."""
        ended = next((check for check in self.checks if check.standing.group != "pending"), self.checks[0])
        return ended if RANKS[ended.standing.group] < RANKS["pending"] else self.checks[0]

    @cached_property
    def streak(self) -> list[Check]:
        """The checks that have ended as the current one did, with no other end between."""
        group = self.now.standing.group
        ended = (check for check in self.checks if check.standing.group != "pending" or group == "pending")
        return list(takewhile(lambda check: check.standing.group == group, ended))

    @property
    def streak_is_cut(self) -> bool:
        return self.is_cut and self.streak[-1] is self.checks[-1]

    @cached_property
    def last_match(self) -> Check | None:
        return next((check for check in self.checks if check.standing.group == "match"), None)

    @cached_property
    def last_verdict(self) -> Check | None:
        return next((check for check in self.checks if check.standing.table.verdict), None)

    @cached_property
    def title(self) -> str:
        subjects = (check.ti.outcome.subject for check in self.checks if check.ti and check.ti.outcome)
        return self.name or next(filter(None, subjects), self.task_id)

    @property
    def short_title(self) -> str:
        return short(self.title)

    @cached_property
    def places(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (check.standing.table.place for check in self.checks))))

    def mentions(self, words: str) -> bool:
        said = self.now.standing
        text = " ".join([self.title, self.dag_id, self.task_id, *self.places[:1], said.sentence, said.table.detail])
        return all(word in text.casefold() for word in words.casefold().split())


def overview(session: Session, tasks: Collection[Task]) -> list[Table]:
    """Worst first. Only a table that has long been failing is read further back."""
    tables = _read_tables(session, tasks, RECENT_RUNS)
    failing = (table for table in tables if RANKS[table.now.standing.group] < RANKS["pending"])
    longer = read_in_full(session, {table.id for table in failing if table.is_cut and not table.last_match})
    return sorted((longer.get(table.id, table) for table in tables), key=_worst_first)


def read_in_full(session: Session, wanted: Collection[TableId]) -> dict[TableId, Table]:
    if not wanted:
        return {}
    # The label of a mapped instance is the whole name, or what `joined` put in brackets.
    names = {name for _, _, name in wanted}
    labels = names | {name[found.end() : -1] for name in names for found in re.finditer(r" \(", name)}
    tables = _read_tables(session, {each[:2] for each in wanted}, MOST_RUNS, labels)
    return {table.id: table for table in tables if table.id in wanted}


def _worst_first(table: Table) -> tuple[int, float, str, str]:
    standing = table.now.standing
    size = standing.table.differences or 0 if standing.group == "divergent" else 0
    return RANKS[standing.group], -size, table.dag_id, table.title


def _read_tables(session: Session, tasks: Collection[Task], depth: int, labels: Collection[str] = ()) -> list[Table]:
    all_runs, instances = metadata.recent(session, tasks, depth, labels)
    runs: dict[str, list[Run]] = defaultdict(list)
    for run in all_runs:
        runs[run.dag_id].append(run)
    by_task: dict[Task, dict[str, list[Instance]]] = defaultdict(lambda: defaultdict(list))
    for ti in instances:
        if ti.state != "removed":
            by_task[ti.dag_id, ti.task_id][ti.run_id].append(ti)
    others = {(ti.dag_id, ti.task_id) for ti in instances if ti.role in ("summary", "change")}
    return [
        Table(dag_id, task_id, name, checks, is_cut=len(checks) == depth)
        for (dag_id, task_id), by_run in by_task.items()
        if (dag_id, task_id) not in others
        for name, checks in _follow(runs[dag_id], by_run).items()
    ]


def _follow(runs: list[Run], by_run: dict[str, list[Instance]]) -> dict[str, list[Check]]:
    read = [(run, *_in_run(run, by_run.get(run.run_id, []))) for run in reversed(runs)]
    names = {name for _, reported, _ in read for name in reported}
    followed = {joined(*name): _trail(name, read) for name in names}
    # An instance with no verdict that counts against no table is listed itself.
    counted = {id(checks[0]) for checks in followed.values()}
    for label, check in read[-1][2].items() if read else ():
        if id(check) not in counted:
            followed[label] = [check, *_trail((label, ""), read[:-1])]
    return followed


def _trail(name: _Name, read: list[tuple[Run, dict[_Name, Check], dict[str, Check]]]) -> list[Check]:
    """An instance that does not say what it checks may have been about to check any table that is still checked."""
    checks: list[Check] = []
    for run, reported, silent in read:
        own, same_label = reported.get(name), silent.get(name[0])
        was_dropped = bool(checks) and checks[-1].ti is None
        if own:
            checks.append(_worse(own, same_label or own))
        elif (check := same_label or silent.get("")) and not was_dropped:
            checks.append(check)
        elif checks:
            checks.append(Check(run, _DROPPED))
    return checks[::-1]


def _in_run(run: Run, instances: list[Instance]) -> tuple[dict[_Name, Check], dict[str, Check]]:
    """The worst check of each table that was reported on, and by label, the worst of the other instances."""
    reported: dict[_Name, Check] = {}
    silent: dict[str, Check] = {}
    for ti in instances:
        label = label_of(ti)
        for standing in standings(ti):
            check, name = Check(run, standing, ti), (label, standing.table.name)
            if standing.table.name or standing.table.verdict:
                reported[name] = _worse(reported.get(name, check), check)
            else:
                silent[label] = _worse(silent.get(label, check), check)
    return reported, silent


def _worse(one: Check, other: Check) -> Check:
    return other if RANKS[other.standing.group] < RANKS[one.standing.group] else one


def label_of(ti: Instance) -> str:
    """What tells a mapped instance from the others, in any run."""
    return "" if ti.map_index < 0 else ti.label or (ti.outcome.subject if ti.outcome else "")


def joined(label: str, part: str) -> str:
    return f"{part} ({label})" if part and label else part or label


def short(name: str) -> str:
    """A path without the folders that lead to it."""
    return re.sub(r"(?<![^ (])(?:\w+:/)?/[^ ]*/(?=[^/ ]+/[^/ ])", "…/", name[:1000])


def changes_of(table: Table, entries: list[ChangeEntry]) -> list[ChangeEntry]:
    places = set(table.places)
    digests = {entry.change.digest for entry in entries if places.intersection(entry.change.places)}
    return [
        entry
        for entry in entries
        if places.intersection(entry.change.places) or (not entry.change.places and entry.change.digest in digests)
    ]
