"""Which table of the source goes with which of the target, and which of them a run checks."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ...model.database_spec import DatabaseSpec, Naming, TableSpec
from ...model.errors import InputError, nearest
from ...sources.table_sets import Table, TableSet

# People split AddressLine1 and CustomerID in several ways, so the breaks between words do not count at all.
_LOOSER: dict[Naming, list[Callable[[str], str]]] = {
    "ignore_case": [str, str.casefold],
    "snake_case": [str, str.casefold, lambda name: re.sub(r"(?<=[^\W_])[ _-]+(?=[^\W_])", "", name.casefold())],
}


@dataclass(frozen=True)
class TablePair:
    source: Table | None
    target: Table | None
    own: TableSpec = field(default_factory=TableSpec)

    @property
    def name(self) -> str:
        return next(table.name for table in (self.source, self.target) if table)


@dataclass
class Pairing:
    pairs: list[TablePair] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)


def pair_names(sources: Iterable[str], targets: Iterable[str], naming: Naming) -> dict[str, str]:
    """The closest spelling wins. Names that could pair in two ways stay unpaired."""
    paired: dict[str, str] = {}
    left = [list(sources), list(targets)]
    for spelling in _LOOSER[naming]:
        ours, theirs = (_by(spelling, names) for names in left)
        paired |= {one[0]: theirs[key][0] for key, one in ours.items() if len(one) == len(theirs.get(key, ())) == 1}
        taken = set(paired.values())
        left = [[name for name in left[0] if name not in paired], [name for name in left[1] if name not in taken]]
    return paired


def pair_tables(source: TableSet, target: TableSet, spec: DatabaseSpec) -> Pairing:
    own = _own_specs(source, spec)
    wanted = {name: table.target for name, table in own.items() if table.target}
    found = pair_names(wanted.values(), target.tables, "ignore_case")
    targets = {name: found[given] for name, given in wanted.items() if given in found}
    free = target.tables.keys() - targets.values()
    targets |= pair_names(source.tables.keys() - wanted.keys(), free, spec.names)
    pairs = [
        TablePair(table, target.tables[targets[name]] if name in targets else None, own.get(name) or TableSpec())
        for name, table in source.tables.items()
    ]
    pairs += [TablePair(None, target.tables[name]) for name in sorted(target.tables.keys() - targets.values())]
    _refuse_idle_patterns(pairs, source, spec)

    pairing = Pairing()
    for pair in pairs:
        is_wanted = spec.only_tables is None or _fits(pair.name, spec.only_tables)
        if not is_wanted or _fits(pair.name, spec.exclude_tables):
            pairing.excluded.append(pair.name)
        elif all(table.is_view for table in (pair.source, pair.target) if table) and pair.name not in own:
            pairing.views.append(pair.name)
        else:
            pairing.pairs.append(pair)
    if not any(pair.source for pair in pairing.pairs):
        cause = "The spec leaves no table" if pairing.excluded else "There is no table"
        raise InputError(f"{cause} to compare in {source.label}.")
    return pairing


def _by(spelling: Callable[[str], str], names: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(spelling(name), []).append(name)
    return groups


def _own_specs(source: TableSet, spec: DatabaseSpec) -> dict[str, TableSpec]:
    found = pair_names(spec.tables, source.tables, "ignore_case")
    if unknown := next((name for name in spec.tables if name not in found), None):
        place = spec.place("tables", unknown)
        raise InputError(f"In {place}: {source.label} has no table {unknown!r}. {nearest(unknown, source.tables)}")
    return {found[name]: own for name, own in spec.tables.items()}


def _refuse_idle_patterns(pairs: list[TablePair], source: TableSet, spec: DatabaseSpec) -> None:
    """A misspelt name under `only_tables` would leave its table unchecked."""
    for pattern in spec.only_tables or ():
        if not any(_fits(pair.name, [pattern]) for pair in pairs if pair.source):
            hint = nearest(pattern, source.tables)
            raise InputError(f"In {spec.place('only_tables')}: {source.label} has no table {pattern!r}. {hint}")


def _fits(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)
