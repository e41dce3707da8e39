"""Hand the facts of a version that goes to one that stays. If a single one cannot follow, the version stays."""

from collections import Counter, defaultdict
from functools import cached_property

from ...probe.sql import sql
from ...probe.writing.edits import Texts
from ...scd2.sql import key_casts
from ...scd2.sql.values import as_text, at, cell, named
from ..rehearsal.local_copy import LocalCopy
from .choices import CannotDecideError, Decided, Removal

Handover = dict[int, dict[Texts, str]]
"""By link, each fact's new surrogate key."""


class Heirs:
    def __init__(self, local: LocalCopy) -> None:
        self._local, self._tables = local, local.tables

    def retired(self, decided: Decided) -> list[Removal]:
        """The removals that take a surrogate key out of the member's history."""
        staying = {version.surrogate for version in decided.versions} | {None}
        return [gone for gone in decided.removed if gone.version.surrogate not in staying]

    def hand_over(self, key: Texts, decided: Decided) -> Handover:
        """Raises CannotDecideError."""
        handover: Handover = {}
        for gone in self.retired(decided):
            if self._members[gone.version.surrogate] != {key}:
                raise CannotDecideError("another member has the surrogate key of a version that would go")
            for link, by_pointer in self.facts.items():
                if facts := by_pointer.get(gone.version.surrogate):
                    heir = self._heir(key, decided, gone, link)
                    if any(fact[0] != gone.version.surrogate for fact in facts):
                        raise CannotDecideError("facts spell a surrogate key in their own way, and cannot be repointed")
                    handover.setdefault(link, {}).update(dict.fromkeys(facts, heir))
        for link, moves in handover.items():
            self._refuse_collisions(link, moves)
        return handover

    @cached_property
    def facts(self) -> dict[int, dict[str | None, set[Texts]]]:
        """By link, and by the surrogate key that they join to, the facts as a script names them."""
        copy, found = self._local.bound, {}
        for link, facts in enumerate(copy.facts):
            if target := self._tables.pointer_target(link):
                columns = (facts.relation.column(described.name) for described in target.locator)
                texts = (named(as_text(copy.engine, cell(c), c.type), f"text{n}") for n, c in enumerate(columns))
                query = sql(
                    "SELECT DISTINCT $pointer, COLUMNS('^text') FROM $facts WHERE sk IS NOT NULL",
                    pointer=copy.surrogate_join.text(sql("sk"), 0, facts.surrogate_side),
                    facts=at(copy.fact_rows(facts).select(*texts), "f"),
                )
                found[link] = defaultdict[str | None, set[Texts]](set)
                for row in copy.engine.rows(query):
                    found[link][row[0]].add(row[1:])
        return {link: dict(by_pointer) for link, by_pointer in found.items()}

    @cached_property
    def _members(self) -> dict[str | None, set[Texts]]:
        """By surrogate key, the members with a row that has it."""
        bound, target = self._tables.bound, self._tables.target
        members = defaultdict(set)
        if bound.surrogate:
            key_of, place = target.getter(bound.key), target.places[bound.surrogate.name]
            for image in self._local.images + self._local.others:
                members[image[place]].add(key_of(image))
        return members

    def _heir(self, key: Texts, decided: Decided, gone: Removal, link: int) -> str:
        bound, heir = self._tables.bound, gone.heir
        if obstacle := self._tables.pointer_obstacle(link):
            raise CannotDecideError(f"facts point at a version that would go. {obstacle.removesuffix('.')}")
        if heir is None or (heir.deleted and not gone.version.deleted):
            raise CannotDecideError("facts point at a version that would go, and no live version takes its place")
        ours, theirs, surrogate = bound.surrogate, bound.facts[link].surrogate, heir.surrogate
        is_shared = sum(one.surrogate == surrogate for one in decided.versions) > 1 or self._members[surrogate] != {key}
        if surrogate is None or is_shared:
            raise CannotDecideError("the version that would take over facts has no surrogate key of its own")
        if ours and theirs and not key_casts.is_spelled_alike(surrogate, ours.type, theirs.type):
            raise CannotDecideError("the facts' column cannot hold the surrogate key of the version that stays")
        return surrogate

    def _refuse_collisions(self, link: int, moves: dict[Texts, str]) -> None:
        """A fact that comes to look like another may break a unique index, and undoing it takes a delete."""
        table, facts = self._tables.fact_tables[link], self._tables.bound.facts[link]
        if table.delete_hazard or (facts.surrogate and facts.surrogate.name in table.unique):
            landings = Counter((heir, *fact[1:]) for fact, heir in moves.items())
            if any(n > 1 or fact in self.facts[link].get(fact[0], ()) for fact, n in landings.items()):
                raise CannotDecideError(f"two facts of {facts.name} would come to have the same keys and time")
