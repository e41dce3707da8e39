"""What each of a person's choices does to one member's history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from ...model.decisions import Choice
from ...probe.types import Column
from ...probe.writing.edits import Texts
from ..rules.history import HistoryVersion, VersionReader, start_of
from ..rules.loader_style import LoaderStyle
from ..rules.stored_times import FOREVER

_IN_ORDER: tuple[Choice, ...] = (
    *("set_window", "drop", "keep", "keep_first", "keep_last", "drop_empty", "start_at_load", "fit"),
    *("extend_earlier", "extend_later", "reopen", "merge", "take_current"),
)
LOSE_CURRENT_VALUE = "overwrite a value while it is in doubt which version is current. Decide its windows as well"


class Chosen(NamedTuple):
    choice: Choice
    column: Column | None = None
    """The type 1 column of its finding."""
    version: str | None = None
    start: int | None = None
    end: int | None = None
    deleted: bool | None = None
    """Whether a merge is only of tombstones or only of live versions, as its finding is."""


class CannotDecideError(Exception):
    """Says why, in words that follow "because" and hold no cell."""


class Removal(NamedTuple):
    choice: Choice
    version: HistoryVersion
    survivor: HistoryVersion | None
    """It takes the facts."""


@dataclass
class DecidedHistory:
    """A member after the choices. A version is known by its `image`."""

    versions: list[HistoryVersion]
    removed: list[Removal] = field(default_factory=list)
    moved: dict[Texts, Choice] = field(default_factory=dict)
    """The versions with another window, and the last choice that changed it."""
    overwritten: dict[tuple[Texts, Column], tuple[Choice, str | None]] = field(default_factory=dict)
    placed: set[Texts] = field(default_factory=set)
    """The versions whose place in the order a person has given."""

    @property
    def settles_order(self) -> bool:
        """Whether every overlap that is left is with such a version, so the evidence on the order no longer counts."""
        pairs = pairwise(version for version in self.versions if version.has_length)
        overlaps = ({one.image, later.image} for one, later in pairs if start_of(later) < one.end)
        return bool(self.placed) and all(pair & self.placed for pair in overlaps)

    def loses_current_value(self, afterwards: Sequence[HistoryVersion]) -> bool:
        """Whether `take_current` overwrites a live version that is still current once the usual steps have run."""
        taken = {image for (image, _), (choice, _) in self.overwritten.items() if choice == "take_current"}
        return any(one.image in taken and one.is_current and not one.deleted for one in afterwards)


class Decider:
    def __init__(
        self, history: list[HistoryVersion], style: LoaderStyle, reader: VersionReader, type1: Sequence[Column]
    ) -> None:
        self._history, self._style, self._reader, self._type1 = history, style, reader, type1
        self._decided = DecidedHistory(sorted((version.clone() for version in history), key=start_of))
        self._choice: Choice = "leave"

    def decide(self, choices: Sequence[Chosen]) -> DecidedHistory:
        """Raises CannotDecideError."""
        if {"keep_first", "keep_last"} <= {chosen.choice for chosen in choices}:
            raise CannotDecideError("both keep_first and keep_last are chosen for this member")
        for chosen in sorted(dict.fromkeys(choices), key=lambda chosen: _IN_ORDER.index(chosen.choice)):
            self._choice = chosen.choice
            self._take(chosen)
        decided, was = self._decided, {version.image: version for version in self._history}
        staying = {version.image: version for version in decided.versions}
        decided.moved = {
            image: choice
            for image, choice in decided.moved.items()
            if image in staying and (staying[image].start, staying[image].end) != (was[image].start, was[image].end)
        }
        decided.overwritten = {cell: new for cell, new in decided.overwritten.items() if cell[0] in staying}
        survivors: dict[Texts, HistoryVersion | None] = {}
        for _, version, survivor in reversed(decided.removed):  # a survivor may have gone in its turn
            survivors[version.image] = survivors.get(survivor.image, survivor) if survivor else None
        decided.removed = [Removal(choice, was[one.image], survivors[one.image]) for choice, one, _ in decided.removed]
        return decided

    def _take(self, chosen: Chosen) -> None:
        match chosen.choice:
            case "set_window":
                self._set_window(self._named(chosen), chosen)
            case "drop":
                self._drop(self._named(chosen))
            case "keep":
                kept = self._named(chosen)
                self._keep(kept, [version for version in self._versions if version.start == kept.start])
            case "keep_first" | "keep_last":
                for rivals in [rivals for rivals in self._by_start() if rivals[1:]]:
                    self._keep(self._by_arrival(rivals, last=chosen.choice == "keep_last"), rivals)
            case "drop_empty":
                for version in [version for version in self._versions if version.start == version.end]:
                    self._drop(version)
            case "start_at_load":
                self._start_at_load()
            case "fit":
                self._fit()
            case "extend_earlier":
                for earlier, _, later in list(self._gaps()):
                    self._move(earlier, end=later.start)
            case "extend_later":
                for _, reach, later in list(self._gaps()):
                    self._move(later, start=reach)
            case "reopen":
                self._reopen()
            case "merge":
                self._merge(deleted=chosen.deleted)
            case "take_current":
                for column in [chosen.column] if chosen.column else self._type1:
                    self._take_current(column)

    @property
    def _versions(self) -> list[HistoryVersion]:
        return self._decided.versions

    def _named(self, chosen: Chosen) -> HistoryVersion:
        image = next((one.image for name, one in self._reader.named(self._history) if name == chosen.version), None)
        if found := next((version for version in self._versions if version.image == image), None):
            return found
        raise CannotDecideError("the member has no such version. Name it as the sample's first column does")

    def _by_start(self) -> list[list[HistoryVersion]]:
        return [list(rivals) for start, rivals in groupby(self._versions, lambda one: one.start) if start is not None]

    def _in_sequence(self) -> list[HistoryVersion]:
        """Without the empty versions that share a start, which are in nobody's way."""
        if any(version.start is None for version in self._versions):
            raise CannotDecideError("a version has no start. Give it one with set_window")
        groups = [[one for one in rivals if one.start != one.end] or rivals for rivals in self._by_start()]
        if any(rivals[1:] for rivals in groups):
            raise CannotDecideError("two versions start together. Keep one of them as well")
        return [version for (version,) in groups]

    def _next_start(self, version: HistoryVersion) -> int:
        later = (start_of(one) for one in self._versions if one.has_length and start_of(one) > start_of(version))
        return min(later, default=FOREVER)

    def _by_arrival(self, rivals: list[HistoryVersion], *, last: bool) -> HistoryVersion:
        def before(one: HistoryVersion, other: HistoryVersion) -> bool:
            # A version that covers no time was ended by the one that does.
            return other.has_length if one.has_length != other.has_length else self._reader.came_before(one, other)

        for one in rivals:
            if all(before(other, one) if last else before(one, other) for other in rivals if other is not one):
                return one
        raise CannotDecideError("no loaded_at or surrogate key tells which version came first. Name one with keep")

    def _set_window(self, version: HistoryVersion, chosen: Chosen) -> None:
        self._move(version, chosen.start, chosen.end)
        self._decided.placed.add(version.image)
        if not version.has_length:
            raise CannotDecideError("the version would not end after it starts")

    def _keep(self, kept: HistoryVersion, rivals: list[HistoryVersion]) -> None:
        self._move(kept, end=max(kept.end, min(max(rival.end for rival in rivals), self._next_start(kept))))
        for rival in (rival for rival in rivals if rival is not kept):
            self._remove(rival, kept)

    def _drop(self, version: HistoryVersion) -> None:
        others, start = [one for one in self._versions if one is not version], start_of(version)
        # One that ends late counts, since the sample shows it as the usual steps would shorten it.
        earlier = [one for one in others if one.has_length and start_of(one) <= start <= one.end]
        if version.has_length and len(earlier) == 1 and start_of(earlier[0]) < start:
            self._move(earlier[0], end=max(earlier[0].end, min(version.end, self._next_start(version))))
        survivors = [one for one in others if one.covers(start)]
        # A version that starts before all others, as one of 1900 does, leaves its facts to the first that it overlaps.
        survivor = survivors[-1] if survivors else next((one for one in others if version.covers(start_of(one))), None)
        self._remove(version, survivor)

    def _start_at_load(self) -> None:
        reader, starts = self._reader, []
        for version in self._versions:
            older = [one for one in self._versions if one.has_length and reader.came_before(one, version)]
            if any(start_of(version) <= start_of(one) < version.end for one in older):
                start, loaded = max(one.end for one in older), reader.loaded(version)
                if start >= version.end and loaded is not None and reader.loads_date_windows:
                    start = loaded - self._style.starts.on_own_clock(loaded) % self._style.starts.resolution
                if not max(map(start_of, older)) < start < version.end:
                    raise CannotDecideError("no loaded_at tells when the version should start. Use set_window")
                starts.append((version, start))
        for version, start in starts:
            self._move(version, start=start)
        if starts:
            self._fit()
        elif any(
            one.has_length and start_of(later) < one.end and not reader.came_before(one, later)
            for one, later in pairwise(self._versions)
        ):
            raise CannotDecideError("no loaded_at or surrogate key tells which version came first. Use set_window")

    def _fit(self) -> None:
        """Time that no version covers stays uncovered, unless a version that has lost its window starts in it."""
        versions, reach = self._in_sequence(), -FOREVER
        self._decided.placed.update(version.image for version in versions)
        for version, next_start in zip(versions, [*map(start_of, versions[1:]), FOREVER], strict=True):
            reach = max(reach, version.end)
            if reach > start_of(version):
                self._move(version, end=min(reach, next_start))
            elif version.end < start_of(version) and next_start != FOREVER:
                self._move(version, end=next_start)

    def _gaps(self) -> Iterator[tuple[HistoryVersion, int, HistoryVersion]]:
        """The version before each gap, where the gap starts, and the version after it."""
        versions = self._in_sequence()
        furthest = versions[0]
        for version, later in pairwise(versions):
            furthest = max(version, furthest, key=_reach)
            if _reach(furthest) < start_of(later):
                yield furthest, _reach(furthest), later

    def _reopen(self) -> None:
        last = self._in_sequence()[-1]
        if not any(version.is_open for version in self._versions):
            self._move(last, end=FOREVER)

    def _merge(self, *, deleted: bool | None) -> None:
        kept, *others = [version for version in self._in_sequence() if version.has_length] or self._versions[:1]
        for version in others:
            alike = self._reader.tracked(kept) == self._reader.tracked(version) or (kept.deleted and version.deleted)
            if not alike or kept.end != version.start or deleted not in (None, version.deleted):
                kept = version
                continue
            self._move(kept, end=version.end)
            self._remove(version, kept)
            for column in self._type1 if not version.deleted else ():
                self._overwrite(kept, column, self._value(version, column))

    def _take_current(self, column: Column) -> None:
        # A tombstone may have been written without its values.
        live = [version for version in self._versions if not version.deleted] or self._versions
        latest = max((one.is_open, one.has_length, start_of(one)) for one in live)
        value, *others = {self._value(v, column) for v in live if (v.is_open, v.has_length, start_of(v)) == latest}
        if others:
            raise CannotDecideError("its current versions disagree. Keep one of them as well")
        if any(start_of(one) > latest[-1] and self._value(one, column) != value for one in live):
            raise CannotDecideError(f"it would {LOSE_CURRENT_VALUE}")
        for version in self._versions:
            self._overwrite(version, column, value)

    def _value(self, version: HistoryVersion, column: Column) -> str | None:
        new = self._decided.overwritten.get((version.image, column))
        return new[1] if new else self._reader.cells(version, [column])[0]

    def _overwrite(self, version: HistoryVersion, column: Column, value: str | None) -> None:
        self._decided.overwritten.pop((version.image, column), None)
        if value != self._value(version, column):
            self._decided.overwritten[version.image, column] = self._choice, value

    def _move(self, version: HistoryVersion, start: int | None = None, end: int | None = None) -> None:
        style = self._style
        if start is not None and start != version.start:
            if not style.starts.can_hold(start):
                raise CannotDecideError("the column cannot hold the new start")
            version.start, version.valid_from = start, style.starts.write(start)
            self._decided.moved[version.image] = self._choice
            self._versions.sort(key=start_of)
        if end is not None and end != version.end:
            if not style.can_end_at(end):
                raise CannotDecideError("the column cannot hold the new end")
            version.end, version.valid_to, version.odd_open_end = end, style.write_end(end), False
            self._decided.moved[version.image] = self._choice

    def _remove(self, version: HistoryVersion, survivor: HistoryVersion | None) -> None:
        decided = self._decided
        decided.versions = [other for other in decided.versions if other is not version]
        if not decided.versions:
            raise CannotDecideError("the member would have no version left")
        decided.removed.append(Removal(self._choice, version, survivor))


def _reach(version: HistoryVersion) -> int:
    return max(version.end, start_of(version))
