"""Which column of the source goes with which of the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from ...model.errors import InputError, nearest
from ...model.listing import listed
from ...model.quantities import is_duration
from ...model.spec import Rule, SideName, Spec
from ...probe.equality import TypePair, common_type
from ...probe.hash_inputs import Operand
from ...probe.relation import Relation, name_key
from ...probe.types import INSTANTS, NUMBERS, ColumnType, Kind

SOURCE, TARGET = 0, 1
SIDES: tuple[SideName, SideName] = ("source", "target")
Relations = tuple[Relation, Relation]
Names = tuple[str | None, str | None]
"""A column's name on each side, or None where that side lacks it."""


@dataclass(frozen=True)
class ColumnPair:
    names: tuple[str, str]
    rule: Rule
    is_key: bool = False

    @property
    def name(self) -> str:
        return self.names[SOURCE]

    def types(self, relations: Relations) -> tuple[ColumnType, ColumnType]:
        return relations[SOURCE].column(self.names[SOURCE]).type, relations[TARGET].column(self.names[TARGET]).type

    def compared_as(self, relations: Relations) -> ColumnType:
        source, target = self.types(relations)
        if common := common_type(source, target):
            return common
        raise InputError(
            f"Column {self.name!r} is {source} in the source and {target} in the target, and no rule compares those."
            " Cast one in a query, or exclude the column."
        )

    def operands(self, relations: Relations) -> list[Operand]:
        types = self.types(relations)
        return [
            Operand(
                relation.engine, relation.cell(name), TypePair(types[side], types[1 - side], side == SOURCE, self.rule)
            )
            for side, (relation, name) in enumerate(zip(relations, self.names, strict=True))
        ]

    def check_rule(self, relations: Relations) -> None:
        of, rule = self.compared_as(relations), self.rule
        is_time = of.kind in INSTANTS or of.kind is Kind.TIME
        if of.kind is Kind.NULL:
            return
        if rule.timezone and of.kind not in INSTANTS:
            raise InputError(f"The timezone rule needs dates or timestamps, but {self.name!r} is {of}.")
        if not rule.tolerates:
            return
        if not is_time and of.kind not in NUMBERS:
            raise InputError(f"A tolerance needs numbers or times, but {self.name!r} is {of}.")
        if is_time and (rule.relative or not is_duration(rule.tolerance)):
            raise InputError(f"{self.name!r} is {of}, so its tolerance must be a duration such as '1 second'.")
        if not is_time and is_duration(rule.tolerance):
            raise InputError(f"{self.name!r} is {of}, so its tolerance must be a number, not a duration.")


class ColumnMap:
    """Resolves the names that a spec uses, which are the source's."""

    def __init__(self, relations: Relations, spec: Spec) -> None:
        loose = any(relation.loose_names for relation in relations)
        self._source, self._target = (replace(relation, loose_names=loose) for relation in relations)
        self._spec = spec
        self._grants_hint = "".join(relation.grants_hint for relation in relations)
        if spec.columns is None and all(relation.has_unseen_columns for relation in relations):
            raise InputError(
                "The role may not read some columns on either side, and is not told which, so a difference there would"
                " go unseen. Grant it SELECT on a whole table, or list what to compare under columns, with no exclude."
            )
        self._targets = self._counterparts()
        self._rules = {self.resolve(name, "column with a rule"): rule for name, rule in spec.rules.items()}
        if len(self._rules) < len(spec.rules):
            raise InputError("Two entries under rules name the same column.")

    def resolve(self, name: str, role: str) -> Names:
        if found := self._source.find(name):
            return found.name, self._targets.get(found.name)
        if found := self._target.find(name):
            return next((source for source, target in self._targets.items() if target == found.name), None), found.name
        choices = [described.name for described in (*self._source.columns, *self._target.columns)]
        raise InputError(
            f"The {role} {name!r} is in neither the source nor the target. {nearest(name, choices)}{self._grants_hint}"
        )

    def on_side(self, name: str, side: int, role: str) -> str:
        if (found := self.resolve(name, role)[side]) is not None:
            return found
        relation = (self._source, self._target)[side]
        hint = nearest(name, (described.name for described in relation.columns))
        raise InputError(
            f"The {role} {name!r} is not in the {SIDES[side]}, {relation.label}. {hint}{relation.grants_hint}"
        )

    def pair(self, name: str, role: str, *, is_key: bool = False) -> ColumnPair:
        names = self.on_side(name, SOURCE, role), self.on_side(name, TARGET, role)
        return ColumnPair(names, self.rule(names), is_key)

    def rule(self, names: Names) -> Rule:
        return self._rules.get(names) or Rule()

    def compared(self) -> list[ColumnPair]:
        """The key's columns, then the others. With no key, every column is part of it."""
        spec = self._spec
        excluded = self._left_out
        keys = {pair.names: pair for pair in (self.pair(name, "key column", is_key=True) for name in spec.key)}
        if clash := next((pair for names, pair in keys.items() if names in excluded), None):
            raise InputError(f"Column {clash.name!r} is part of the key, so it cannot be excluded.")
        if spec.columns is None and not self._reports_unpaired:
            self._refuse_unpaired()
        lost = self.unpaired()[SOURCE] if self._reports_unpaired else []
        excluded = excluded | {(name, None) for name in lost}
        wanted = list(self._targets) if spec.columns is None else spec.columns
        kept = [name for name in wanted if self.resolve(name, "column") not in excluded]
        others = {pair.names: pair for pair in (self.pair(name, "column", is_key=not keys) for name in kept)}
        pairs = [*keys.values(), *(pair for names, pair in others.items() if names not in keys)]
        if not pairs:
            self._refuse_unpaired()
            raise InputError("The spec leaves no column to compare.")
        if tolerant := next((pair for pair in pairs if pair.is_key and pair.rule.tolerates), None):
            reason = "cannot apply to a key column" if keys else "needs a key, to know which two rows to compare"
            raise InputError(f"The tolerance on {tolerant.name!r} {reason}.")
        return pairs

    def shared(self) -> list[tuple[str, str]]:
        """The columns that both sides have, and that the spec does not leave out."""
        return [names for names in self._targets.items() if self._is_wanted(names)]

    def unpaired(self) -> list[list[str]]:
        """Each side's columns that are to be compared, but that the other side lacks. The key's are not among them."""
        paired = (set(self._targets), set(self._targets.values()))
        return [
            [
                described.name
                for described in relation.columns
                if described.name not in paired[side]
                and described.name not in relation.reading.get("range_index", ())  # most loaders do not see it
                and (names := (None, described.name) if side else (described.name, None)) not in self._keys
                and self._is_wanted(names)
            ]
            for side, relation in enumerate((self._source, self._target))
        ]

    def unpaired_indexes(self) -> list[str]:
        """The indexes from a Parquet footer that are left out only because the other side lacks them."""
        if self._spec.columns is not None:
            return []
        excluded = self._left_out
        indexes = [name for rows in (self._source, self._target) for name in rows.reading.get("range_index", ())]
        return [name for name in indexes if not all(names := self.resolve(name, "index")) and names not in excluded]

    @property
    def _reports_unpaired(self) -> bool:
        """Where a role is not told of every column, one that seems to be on a single side may be on both."""
        return self._spec.schema_check is not None and not self._grants_hint

    @cached_property
    def _keys(self) -> set[Names]:
        return {self.resolve(name, "key column") for name in self._spec.key}

    @cached_property
    def _listed(self) -> set[Names]:
        return {self.resolve(name, "column") for name in self._spec.columns or ()}

    def _is_wanted(self, names: Names) -> bool:
        return names not in self._left_out and (self._spec.columns is None or names in self._listed)

    @cached_property
    def _left_out(self) -> set[Names]:
        """By `exclude`, or as a change log's own. Only an exact exclusion takes one that `key` or `columns` names."""
        texts = self._spec.exclude
        patterns = [one for one in texts if is_pattern(one) and not (self._source.find(one) or self._target.find(one))]
        paired = set(self._targets.values())
        every: list[Names] = [(one.name, self._targets.get(one.name)) for one in self._source.columns]
        every += [(None, one.name) for one in self._target.columns if one.name not in paired]
        matched = {names for names in every for one in patterns if self._matches(names[SOURCE] or names[TARGET], one)}
        logs = filter(None, map(self._spec.latest, SIDES))
        of_logs = {self.resolve(name, "change log's column") for log in logs for name in (log.by, log.deleted) if name}
        named = {self._excluded(one) for one in texts if one not in patterns}
        return named | (of_logs - self._listed) | (matched - self._keys - self._listed)

    def _matches(self, name: str | None, pattern: str) -> bool:
        loose = self._source.loose_names
        return fnmatchcase(name_key(name or "", loose), name_key(pattern, loose).replace("[", "[[]"))

    def _excluded(self, name: str) -> Names:
        """Where a rename leaves the target's column of this name unpaired, no other name could reach that one."""
        names = self.resolve(name, "excluded column")
        namesake = self._target.find(name)
        is_shadowed = all(names) and namesake and namesake.name not in self._targets.values()
        return (None, namesake.name) if namesake and is_shadowed else names

    def _counterparts(self) -> dict[str, str]:
        renamed = {
            self._source.column(old, "renamed column").name: self._target.column(new, "new name").name
            for old, new in self._spec.rename.items()
        }
        targets: dict[str, str] = {}
        sources: dict[str, str] = {}
        for described in self._source.columns:
            target = renamed.get(described.name)
            if target is None:
                found = self._target.find(described.name)
                if found is None or found.name in renamed.values() or self._source.find(found.name) != described:
                    continue
                target = found.name
            if target in sources:
                raise InputError(f"Both {sources[target]!r} and {described.name!r} are renamed to {target!r}.")
            targets[described.name], sources[target] = target, described.name
        return targets

    def _refuse_unpaired(self) -> None:
        alone = self.unpaired()
        sentences = [
            f"Only the {side} has {some_names(names)}." for side, names in zip(SIDES, alone, strict=True) if names
        ]
        if sentences:
            advice = "Pair them under rename, or list them" if all(alone) else "To leave that out, list it"
            raise InputError(
                f"The two sides have different columns. {' '.join(sentences)} {advice} under exclude."
                + self._grants_hint
            )


def is_pattern(text: str) -> bool:
    """Whether an entry of `exclude` may stand for any number of columns."""
    return "*" in text or "?" in text


def some_names(names: Sequence[str]) -> str:
    return listed(list(map(repr, names)))
