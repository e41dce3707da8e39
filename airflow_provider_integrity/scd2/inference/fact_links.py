"""Find and evaluate the ways in which tables refer to a dimension. A link that fits badly is kept, as unconfirmed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal

from ...probe.relation import Relation
from ...probe.types import Column
from ..binding.join_keys import meet_as_text
from . import name_hints
from .catalog import CatalogTable
from .conventions_file import Proposal, counted
from .event_times import GOOD_FIT, DimensionSide, LinkFit, choose_event_time, fits_well, guess_event_time
from .time_candidates import Calendars, TimeCandidate, find_times
from .window_statistics import Key

_GENERIC = ("id", "key", "sk", "code")
_MOST_UNMATCHED = 6
_FEWEST_PAST_FACTS = 10


@dataclass(frozen=True)
class LinkCandidate:
    basis: Literal["catalog", "name", "role", "values"]
    """A foreign key; the key's own name; that name with more words; or only an ending such as `_sk`."""
    surrogate: str | None
    key: tuple[str, ...] = ()
    role: str = ""
    rejection: str | None = None
    """Why it is no link, whatever it holds."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.surrogate,) if self.surrogate else self.key


class LinkFinder:
    def __init__(
        self, dimension: CatalogTable, surrogate: Column | None, key: Key, tables: Sequence[CatalogTable]
    ) -> None:
        self._dimension, self._surrogate, self._key = dimension, surrogate, key
        self._about = name_hints.subject(dimension.name)
        self._subjects = {name_hints.subject(each.name): each for each in tables}
        self._key_names = [self._name_variants(part) for part in key]
        self._surrogate_names = set[str]()
        if surrogate:
            usual = {self._about + ending for ending in name_hints.SURROGATE_ENDINGS if self._about}
            self._surrogate_names = (self._name_variants(surrogate) | usual).difference(*self._key_names)

    def references(self, table: CatalogTable) -> list[LinkCandidate]:
        """Only the names of the table's columns are read."""
        by_key = self._by_key(table)
        found = list(self._by_surrogate(table, by_key))
        paired = {each.key for each in found if not each.rejection}
        pointers = {each.surrogate for each in found}
        return found + [
            LinkCandidate("role" if role else "name", None, key, role, self._other_owner(table, key[-1], role))
            for role, key in by_key.items()
            if key not in paired and pointers.isdisjoint(key)
        ]

    def _by_surrogate(self, table: CatalogTable, by_key: dict[str, tuple[str, ...]]) -> Iterator[LinkCandidate]:
        declared = set()
        for key in table.declared:
            if key.kind == "foreign" and key.referred_table == self._dimension.parts:
                if self._dimension.find(key.referred_columns) == (self._surrogate,):
                    declared.add(key.columns[0].casefold())
                elif len(key.columns) > 1 or self._dimension.find(key.referred_columns) != self._key:
                    rejection = "its foreign key refers to other columns than the surrogate key"
                    yield LinkCandidate("catalog", None, key.columns, rejection=rejection)
        unmatched = []
        for each in table.columns:
            role = _role(each, self._surrogate_names, table)
            if each.name.casefold() in declared:
                role = "_".join(name_hints.words(each.name)) if role is None else role
                paired = by_key.get(role, ())
                yield LinkCandidate("catalog", each.name, () if each.name in paired else paired, role)
            elif role is not None:
                owner = self._other_owner(table, each.name, role)
                yield LinkCandidate("role" if role else "name", each.name, by_key.get(role, ()), role, owner)
            elif self._is_unmatched(table, each) and not any(each.name in key for key in by_key.values()):
                unmatched.append(LinkCandidate("values", each.name, role=each.name))
        yield from unmatched[:_MOST_UNMATCHED]

    def _by_key(self, table: CatalogTable) -> dict[str, tuple[str, ...]]:
        """For each role, the columns for the whole business key. Roles may share a part, such as a tenant."""
        parts = [
            {role: each.name for each in table.columns if (role := _role(each, names, table)) is not None}
            for names in self._key_names
        ]
        roles = dict.fromkeys(role for part in parts for role in part)
        keys = {role: tuple(part.get(role) or part.get("", "") for part in parts) for role in roles}
        return {role: key for role, key in keys.items() if all(key) and len(set(key)) == len(key)}

    def _name_variants(self, column: Column) -> set[str]:
        """What a fact may call a column. A dimension's `id` is its `customer_id`, and `i_item_sk` its `item_sk`."""
        own = name_hints.words(column.name)
        prefixed = len(own) > 1 and (own[0] == _prefix(self._dimension) or (len(own) > 2 and len(own[0]) == 1))
        variants = {"".join(own), "".join(own[prefixed:])}
        return {self._about + name for name in variants} | {name for name in variants if name not in _GENERIC}

    def _other_owner(self, table: CatalogTable, name: str, role: str) -> str | None:
        for key in table.declared:
            if key.kind == "foreign" and key.columns == (name,) and key.referred_table != self._dimension.parts:
                return f"its foreign key refers to {key.referred_table[-1]}"
        of = name_hints.stem(table.described.column(name))
        longer = (
            each for about, each in self._subjects.items() if len(about) > len(self._about) and of.endswith(about)
        )
        owner = next(longer, None) if role else None
        return f"it is named for {owner.name}" if owner else None

    def _is_unmatched(self, table: CatalogTable, column: Column) -> bool:
        """Named as a surrogate key, but of nothing that is here."""
        last, of = name_hints.words(column.name)[-1:], name_hints.stem(column)
        if not self._surrogate or set(last).isdisjoint(name_hints.SURROGATE_ENDINGS) or name_hints.says_time(column):
            return False
        is_declared = any(key.columns == (column.name,) for key in table.declared)
        is_owned = any(about and of.endswith(about) for about in self._subjects)
        return not (is_declared or is_owned or name_hints.is_own_key(column, table.name))


def _role(column: Column, names: set[str], table: CatalogTable) -> str | None:
    """The words that a column has besides one of the names; or None if it has none of them."""
    own = name_hints.words(column.name)
    for start in range(len(own)):
        for end in range(len(own), start, -1):
            if "".join(own[start:end]) in names:
                before = [] if own[:start] == [_prefix(table)] else own[:start]
                return "_".join(before + own[end:])
    is_glued = column.name.isalnum() and (column.name.islower() or column.name.isupper())
    endings = sorted(name for name in names if is_glued and len(name) > 5 and "".join(own).endswith(name))
    return "".join(own).removesuffix(endings[0]) if endings else None


def _prefix(table: CatalogTable) -> str | None:
    """The few letters with which most of a table's columns begin, as `ss_` in TPC-DS."""
    firsts = [word for each in table.columns for word in name_hints.words(each.name)[:1] if len(word) <= 3]
    commonest = max(firsts, key=firsts.count, default="")
    return commonest if 2 * firsts.count(commonest) > len(table.columns) else None


@dataclass(eq=False)
class FoundLink:
    dimension: CatalogTable
    table: CatalogTable
    reference: LinkCandidate
    rejection: str | None = None
    """Why it is left out."""
    proposal: Proposal = field(default_factory=Proposal)
    fit: LinkFit = field(default_factory=lambda: LinkFit([]))
    time: TimeCandidate | None = None

    @property
    def finds_most(self) -> bool:
        return 2 * self.fit.found >= self.fit.rows

    @property
    def label(self) -> str:
        return f"{self.table.label} ({', '.join(self.reference.columns)})"


class Linker:
    def __init__(self, tables: Sequence[CatalogTable], dimensions: Sequence[CatalogTable]) -> None:
        self._tables, self._dimensions = tables, dimensions
        calendars = Calendars([each for each in tables if each not in dimensions])
        self._times = cache(partial(find_times, calendars=calendars))

    def links(self, dimension: CatalogTable, target: DimensionSide) -> list[FoundLink]:
        finder = LinkFinder(dimension, target.surrogate, target.key, self._tables)
        links = []
        for table in self._tables:
            holds_versions = table in self._dimensions or _has_validity(table)
            is_dimension = holds_versions or name_hints.is_dimension_table(table.name)
            for reference in finder.references(table):
                link = FoundLink(dimension, table, reference, reference.rejection)
                is_declared = reference.basis == "catalog"
                if is_dimension and not is_declared:
                    is_own_key = (
                        holds_versions and reference.basis == "name" and reference.surrogate == table.columns[0].name
                    )
                    if table is dimension or is_own_key or reference.basis == "values" or not reference.surrogate:
                        continue
                    link.rejection = link.rejection or "it is a dimension, and no foreign key declares the reference"
                elif table in self._dimensions:
                    link.rejection = link.rejection or "it is a Type 2 dimension, whose rows have no one event time"
                link.rejection = (
                    link.rejection or table.unreadable(rows=True) or self._evaluate(link, target, is_dimension)
                )
                links.append(link)
        return links

    def _evaluate(self, link: FoundLink, target: DimensionSide, is_dimension: bool) -> str | None:
        """Fill the link in, or say why it is none."""
        table, reference = link.table, link.reference
        is_timeless = is_dimension or not target.history.axis.has_clock
        facts, times = (table.relation, []) if is_timeless else self._times(table)
        times = [each for each in times if each.column.name not in (reference.surrogate, *reference.key)]
        pointer = facts.column(reference.surrogate) if reference.surrogate else None
        key = tuple(map(facts.column, reference.key))
        sure = [each for each in times if not each.is_tentative]
        taken = (pointer, *key, *(each.column for each in sure))
        measure = name_hints.likeliest_measure([each for each in facts.columns if each not in taken])
        if not pointer and not sure:
            return "it has the business key, but no time at which to find a version"
        if not pointer and not name_hints.is_fact_table(table.name) and (not measure or _is_copy(link, facts)):
            return "it has the business key, but is neither named nor shaped like a table of facts"
        pairs = [(pointer, target.surrogate)] if pointer and target.surrogate else zip(key, target.key, strict=True)
        if reference.basis == "values" and any(map(meet_as_text, pairs)):
            return "it has neither the name nor the type of the key"
        # Each tentative time costs a join, so they are tried only if no other time fits.
        for tried in (sure, times):
            link.fit = target.fit(facts, pointer, key, tried)
            link.time = choose_event_time(link.fit, tried)
            if tried == times or (link.time and not link.fit.outside(link.time)):
                break
        if rejection := _rejection(link):
            return rejection
        _describe(link, tried)
        if measure:
            link.proposal.guess("measure", measure.name)
        return None


def resolve_conflicts(links: Sequence[FoundLink]) -> None:
    """Where several dimensions claim one column, leave out the weaker claims, and mark a tie as unconfirmed."""

    def strength(link: FoundLink) -> tuple[bool, ...]:
        basis, columns = link.reference.basis, link.table.relation.columns
        is_named = any(
            name_hints.is_named_for(each, link.dimension.name)
            for each in columns
            if each.name in link.reference.columns
        )
        if not link.reference.surrogate:  # several histories of one thing share its business key
            return (is_named or link.finds_most,)
        # How many rows find it comes last, or a backup would take a damaged dimension's facts.
        is_near = link.table.schema == link.dimension.schema
        return basis == "catalog", basis != "values", basis == "name", is_named, is_near, link.finds_most

    claims: dict[tuple[CatalogTable, tuple[str, ...], bool], list[FoundLink]] = {}
    for link in links:
        if not link.rejection:
            claims.setdefault((link.table, link.reference.columns, not link.reference.surrogate), []).append(link)
    for rivals in claims.values():
        best = max(rivals, key=strength)
        for link in rivals:
            tied = [each for each in rivals if each is not link and strength(each) == strength(link)]
            if strength(link) < strength(best):
                link.rejection = f"it is likelier to refer to {best.dimension.label}"
            elif tied and link.reference.surrogate:
                link.proposal.unsure("surrogate_key", f"whether it refers to this or to {tied[0].dimension.label}.")


def _rejection(link: FoundLink) -> str | None:
    fit, reference = link.fit, link.reference
    if not fit.rows and not (reference.basis == "catalog" or name_hints.is_fact_table(link.table.name)):
        return "it holds no key"
    if reference.basis == "values":
        telling, time = fit.multi_version(), link.time
        if not (link.finds_most and time and fits_well(telling, time)):
            return "it is not named for this dimension, and its rows do not fit the windows"
        if telling.inside_closed(time) < _FEWEST_PAST_FACTS:
            return "it is not named for this dimension, and too few of its rows point at past versions to tell"
    is_vague = reference.basis == "role" or not (reference.surrogate or name_hints.is_fact_table(link.table.name))
    if (
        is_vague
        and fit.rows
        and not fit.found
        and not name_hints.is_key(link.table.relation.column(reference.columns[0]))
    ):
        return "none of its rows finds a member"
    return None


def _describe(link: FoundLink, times: Sequence[TimeCandidate]) -> None:
    fit, reference, proposal = link.fit, link.reference, link.proposal
    evidence = f"{fit.found:,} of its {counted(fit.rows, 'row')} with a key find it in this dimension."
    proposal.guess(*link.table.location(), evidence)
    joined_by = "surrogate_key" if reference.surrogate else "business_key"
    if reference.surrogate:
        proposal.guess("surrogate_key", reference.surrogate, "A foreign key." * (reference.basis == "catalog"))
    if reference.key:
        proposal.guess("business_key", list(reference.key))
    if reference.basis != "catalog" and fit.found < GOOD_FIT * fit.rows:
        proposal.unsure(joined_by, "whether so many facts are orphans, or refer to something else.")
    elif reference.basis == "values":
        proposal.unsure(joined_by, "for sure that it refers to this dimension. Only its values say so.")
    elif reference.basis == "role" and link.time and not fits_well(fit.multi_version(), link.time):
        proposal.unsure(joined_by, "that it is a role of this dimension. Only its name says so.")
    if (misfits := fit.count(lambda group: group.other_member)) > (1 - GOOD_FIT) * fit.found and reference.surrogate:
        proposal.unsure("business_key", f"that both keys mean one member: they disagree on {counted(misfits, 'row')}.")
    if link.time and name_hints.is_of_another_moment(reference.role) and reference.surrogate and fit.outside(link.time):
        proposal.unsure("event_time", "as of when it is keyed. Its name says that it is not as of the fact's time.")
    elif link.time:
        guess_event_time(proposal, fit, link.time, times)
        may_follow = (
            reference.surrogate and name_hints.is_follow_up(link.table.name) and fit.only_misses_late(link.time)
        )
        if may_follow and "event_time" not in proposal.unconfirmed:
            proposal.unsure("event_time", "whether the others are damaged, or carry the key of an earlier event.")


def _has_validity(table: CatalogTable) -> bool:
    return any(name_hints.says_validity(start) for start, _ in name_hints.named_windows(table.columns))


def _is_copy(link: FoundLink, facts: Relation) -> bool:
    """A source or staging copy of the dimension has its key too, but also most of its other columns."""
    shared = [each for each in facts.columns if link.dimension.relation.find(each.name)]
    return (
        name_hints.is_staging_table(link.table.name)
        or 2 * (len(shared) - len(link.reference.key)) >= len(facts.columns) - 1
    )
