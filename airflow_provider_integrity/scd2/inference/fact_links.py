"""Weigh each way in which a table may refer to a dimension. A link that fits badly is kept, and marked as in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from ...probe.relation import Relation
from ..binding.join_keys import meet_as_text
from . import name_hints
from .catalog import CatalogTable
from .event_times import GOOD_FIT, choose, fits_well, guess_event_time
from .link_candidates import LinkCandidate, Nominator
from .link_statistics import DimensionSide, Fit
from .proposal import Proposal, counted
from .time_candidates import Calendars, Clock, find_clocks

_FEWEST_WITNESSES = 10


@dataclass(eq=False)
class WeighedLink:
    dimension: CatalogTable
    table: CatalogTable
    reference: LinkCandidate
    objection: str | None = None
    """Why it is left out."""
    proposal: Proposal = field(default_factory=Proposal)
    fit: Fit = field(default_factory=lambda: Fit([]))
    clock: Clock | None = None

    @property
    def finds_most(self) -> bool:
        return 2 * self.fit.found >= self.fit.rows

    @property
    def label(self) -> str:
        return f"{self.table.label} ({', '.join(self.reference.columns)})"


class Linker:
    def __init__(
        self, tables: Sequence[CatalogTable], dimensions: Sequence[CatalogTable], asked_for: Sequence[CatalogTable]
    ) -> None:
        self._dimensions = dimensions
        self._tables = [each for each in tables if _is_in_reach(each, asked_for) and not each.unreadable()]
        calendars = Calendars([each for each in self._tables if each not in dimensions])
        self._clocks = cache(partial(find_clocks, calendars=calendars))

    def links(self, dimension: CatalogTable, target: DimensionSide) -> list[WeighedLink]:
        nominator = Nominator(dimension, target.surrogate, target.key, self._tables)
        links = []
        for table in self._tables:
            holds_versions = table in self._dimensions or _has_validity(table)
            is_dimension = holds_versions or name_hints.is_dimension_table(table.name)
            for reference in nominator.references(table):
                link = WeighedLink(dimension, table, reference, reference.objection)
                is_declared = reference.basis == "catalog"
                if is_dimension and not is_declared:
                    is_own_key = (
                        holds_versions and reference.basis == "name" and reference.surrogate == table.columns[0].name
                    )
                    if table is dimension or is_own_key or reference.basis == "values" or not reference.surrogate:
                        continue
                    link.objection = link.objection or "it is a dimension, and no foreign key declares the reference"
                elif table in self._dimensions:
                    link.objection = link.objection or "it is a Type 2 dimension, whose rows have no one event time"
                link.objection = (
                    link.objection or table.unreadable(rows=True) or self._weigh(link, target, is_dimension)
                )
                links.append(link)
        return links

    def _weigh(self, link: WeighedLink, target: DimensionSide, is_dimension: bool) -> str | None:
        """Fill the link in, or say why it is none."""
        table, reference = link.table, link.reference
        is_timeless = is_dimension or not target.history.axis.has_clock
        facts, clocks = (table.relation, []) if is_timeless else self._clocks(table)
        clocks = [each for each in clocks if each.column.name not in (reference.surrogate, *reference.key)]
        pointer = facts.column(reference.surrogate) if reference.surrogate else None
        key = tuple(map(facts.column, reference.key))
        times = [each.column for each in clocks if not each.is_hunch]
        measure = name_hints.likeliest_measure([each for each in facts.columns if each not in (pointer, *key, *times)])
        if not pointer and not times:
            return "it has the business key, but no time at which to find a version"
        if not pointer and not name_hints.is_fact_table(table.name) and (not measure or _is_copy(link, facts)):
            return "it has the business key, but is neither named nor shaped like a table of facts"
        pairs = [(pointer, target.surrogate)] if pointer and target.surrogate else zip(key, target.key, strict=True)
        if reference.basis == "values" and any(map(meet_as_text, pairs)):
            return "it has neither the name nor the type of the key"
        # Each hunch costs a join, so they are tried only if no other time fits.
        for tried in ([each for each in clocks if not each.is_hunch], clocks):
            link.fit = target.fit(facts, pointer, key, tried)
            link.clock = choose(link.fit, tried)
            if tried == clocks or (link.clock and not link.fit.outside(link.clock)):
                break
        if objection := _objection(link):
            return objection
        _describe(link, tried)
        if measure:
            link.proposal.guess("measure", measure.name)
        return None


def settle_claims(links: Sequence[WeighedLink]) -> None:
    """Where several dimensions claim one column, leave out the weaker claims, and doubt those that tie."""

    def strength(link: WeighedLink) -> tuple[bool, ...]:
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

    claims: dict[tuple[CatalogTable, tuple[str, ...], bool], list[WeighedLink]] = {}
    for link in links:
        if not link.objection:
            claims.setdefault((link.table, link.reference.columns, not link.reference.surrogate), []).append(link)
    for rivals in claims.values():
        best = max(rivals, key=strength)
        for link in rivals:
            tied = [each for each in rivals if each is not link and strength(each) == strength(link)]
            if strength(link) < strength(best):
                link.objection = f"it is likelier to refer to {best.dimension.label}"
            elif tied and link.reference.surrogate:
                link.proposal.doubt("surrogate_key", f"whether it refers to this or to {tied[0].dimension.label}.")


def _objection(link: WeighedLink) -> str | None:
    fit, reference = link.fit, link.reference
    if not fit.rows and not (reference.basis == "catalog" or name_hints.is_fact_table(link.table.name)):
        return "it holds no key"
    if reference.basis == "values":
        telling, clock = fit.where_it_matters(), link.clock
        if not (link.finds_most and clock and fits_well(telling, clock)):
            return "it is not named for this dimension, and its rows do not fit the windows"
        if telling.inside_closed(clock) < _FEWEST_WITNESSES:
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


def _describe(link: WeighedLink, clocks: Sequence[Clock]) -> None:
    fit, reference, proposal = link.fit, link.reference, link.proposal
    evidence = f"{fit.found:,} of its {counted(fit.rows, 'row')} with a key find it in this dimension."
    proposal.guess(*link.table.place(), evidence)
    joined_by = "surrogate_key" if reference.surrogate else "business_key"
    if reference.surrogate:
        proposal.guess("surrogate_key", reference.surrogate, "A foreign key." * (reference.basis == "catalog"))
    if reference.key:
        proposal.guess("business_key", list(reference.key))
    if reference.basis != "catalog" and fit.found < GOOD_FIT * fit.rows:
        proposal.doubt(joined_by, "whether so many facts are orphans, or refer to something else.")
    elif reference.basis == "values":
        proposal.doubt(joined_by, "for sure that it refers to this dimension. Only its values say so.")
    elif reference.basis == "role" and link.clock and not fits_well(fit.where_it_matters(), link.clock):
        proposal.doubt(joined_by, "that it is a role of this dimension. Only its name says so.")
    if (strays := fit.count(lambda group: group.other_member)) > (1 - GOOD_FIT) * fit.found and reference.surrogate:
        proposal.doubt("business_key", f"that both keys mean one member: they disagree on {counted(strays, 'row')}.")
    if (
        link.clock
        and name_hints.is_of_another_moment(reference.role)
        and reference.surrogate
        and fit.outside(link.clock)
    ):
        proposal.doubt("event_time", "as of when it is keyed. Its name says that it is not as of the fact's time.")
    elif link.clock:
        guess_event_time(proposal, fit, link.clock, clocks)
        may_follow = reference.surrogate and name_hints.is_sequel(link.table.name) and fit.only_misses_late(link.clock)
        if may_follow and "event_time" not in proposal.unconfirmed:
            proposal.doubt("event_time", "whether the others are damaged, or carry the key of an earlier event.")


def _is_in_reach(table: CatalogTable, asked_for: Sequence[CatalogTable]) -> bool:
    return (
        not asked_for
        or name_hints.is_fact_table(table.name)
        or name_hints.is_calendar_table(table.name)
        or any(table.schema == other.schema for other in asked_for)
        or any(key.referred_table == other.parts for key in table.declared for other in asked_for if other.parts)
    )


def _has_validity(table: CatalogTable) -> bool:
    return any(name_hints.speaks_of_validity(start) for start, _ in name_hints.named_windows(table.columns))


def _is_copy(link: WeighedLink, facts: Relation) -> bool:
    """A source or staging copy of the dimension has its key too, but also most of its other columns."""
    shared = [each for each in facts.columns if link.dimension.relation.find(each.name)]
    return (
        name_hints.is_staging_table(link.table.name)
        or 2 * (len(shared) - len(link.reference.key)) >= len(facts.columns) - 1
    )
