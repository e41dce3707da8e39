"""Put the guesses about each table together into a conventions file."""

from collections.abc import Sequence
from datetime import datetime

from ...model.conventions import PRESETS, Preset
from ...model.errors import InputError
from ...probe.session import Session
from ...probe.sql import sql
from ...probe.types import Column
from . import name_hints, window_conventions
from .catalog import CatalogTable
from .conventions_file import Proposal, conventions_text, counted
from .dbt_manifest import Snapshot
from .dimension_candidates import DimensionCandidate, is_surely_a_dimension, recognise
from .event_times import DimensionSide
from .fact_links import FoundLink, Linker, resolve_conflicts
from .tracked_columns import guess_attributes
from .window_statistics import count_if, names, totals

_NO_WINDOW = "it has no two columns that look like the start and the end of a version"


def infer_conventions(
    session: Session,
    tables: Sequence[CatalogTable],
    asked_for: Sequence[CatalogTable],
    snapshots: Sequence[Snapshot],
    stream: bool = False,
) -> str:
    """Describe the tables asked for, or with none, each one that is a dimension. The others may be their facts."""
    snapshot_of = _locate(snapshots, tables)
    candidates: dict[CatalogTable, DimensionCandidate] = {}
    notes = []
    for table in asked_for or tables:
        session.progress(f"Looking at {table.name}")
        found = recognise(table, snapshot_of.get(table), asked_for=bool(asked_for))
        if isinstance(found, DimensionCandidate):
            candidates[table] = found
        elif asked_for:
            raise InputError(f"{table.label} does not look like a Type 2 dimension: {found or _NO_WINDOW}.")
        elif found:
            notes.append(f"Left out {table.label}: {found.rstrip('.')}.")
    if not asked_for:
        lost = [snapshot for snapshot in snapshots if snapshot not in snapshot_of.values()]
        notes += [f"The manifest's snapshot {each.schema}.{each.table} is not here." for each in lost]
    if not candidates:
        summary = f"Found no Type 2 dimension among {counted(len(tables), 'table')}. To insist on one, name it."
        raise InputError(" ".join([summary, *notes[:5]]))
    in_reach = [each for each in tables if _is_in_reach(each, asked_for) and not each.unreadable()]
    linker = Linker(in_reach, list(candidates))
    proposals, links = {}, list[FoundLink]()
    for table, dim in candidates.items():
        session.progress(f"Working out the conventions of {table.name}")
        proposals[table], found_links = _propose(table, dim, snapshot_of.get(table), linker)
        links += found_links
        if not (asked_for or "preset" in proposals[table].fields or is_surely_a_dimension(dim, table)):
            proposals[table].unsure(table.location()[0], "from its name or its history that it is a dimension.")
    resolve_conflicts(links)
    for table, proposal in proposals.items():
        _list_facts([link for link in links if link.dimension is table], proposal)
    repeated = [table.name for table in candidates]
    named = {table.name if repeated.count(table.name) == 1 else table.label: each for table, each in proposals.items()}
    return conventions_text(named, notes, stream)


def _locate(snapshots: Sequence[Snapshot], tables: Sequence[CatalogTable]) -> dict[CatalogTable, Snapshot]:
    """A manifest made for another target has other schemas, so a table's name is enough where only one has it."""
    located = {}
    for snapshot in snapshots:
        alike = [table for table in tables if table.name.casefold() == snapshot.table.casefold()]
        in_schema = [table for table in alike if table.schema.casefold() == snapshot.schema.casefold()]
        if len(matches := in_schema or alike) == 1:
            located[matches[0]] = snapshot
    return located


def _is_in_reach(table: CatalogTable, asked_for: Sequence[CatalogTable]) -> bool:
    return (
        not asked_for
        or name_hints.is_fact_table(table.name)
        or name_hints.is_calendar_table(table.name)
        or any(table.schema == other.schema for other in asked_for)
        or any(key.referred_table == other.parts for key in table.declared for other in asked_for if other.parts)
    )


def _propose(
    table: CatalogTable, dim: DimensionCandidate, snapshot: Snapshot | None, linker: Linker
) -> tuple[Proposal, list[FoundLink]]:
    proposal = Proposal()
    proposal.guess(*table.location(), f"{counted(dim.keys.rows, 'row')}.")
    if preset := "dbt" if snapshot else _preset(dim):
        proposal.guess("preset", preset, "The manifest lists it." if snapshot else "Its columns are that tool's.")
    _guess_business_key(table, dim, bool(snapshot and snapshot.key(table.relation)), proposal)
    surrogate = _guess_surrogate_key(table, dim, snapshot, proposal)
    window_conventions.guess_window(dim, proposal)
    if preset is None:  # in a tool's table, a flag is one of the source's columns
        window_conventions.guess_current_flag(dim, proposal)
    step = window_conventions.guess_interval(dim, proposal)
    window_conventions.guess_open_end(dim, snapshot, proposal)
    links = linker.links(table, DimensionSide(dim.history, dim.stats.key, surrogate, step))
    window_conventions.guess_deletes(dim, step, snapshot, links, proposal)
    window_conventions.guess_loaded_at(dim, proposal)
    if (found := dim.placeholders) and surrogate in dim.surrogates[:1]:
        evidence = f"The usual {'keys of placeholder members' if found[1:] else 'key of a placeholder member'}."
        proposal.guess("unknown_member", found if found[1:] else found[0], evidence)
    guess_attributes(dim, snapshot, proposal)
    return proposal, links


def _list_facts(links: Sequence[FoundLink], proposal: Proposal) -> None:
    if kept := [link.proposal for link in links if not link.rejection]:
        proposal.guess("facts", kept)
    for link in links:
        if link.rejection:
            proposal.note("left out", f"Left out {link.label}: {link.rejection.rstrip('.')}.")


def _preset(dim: DimensionCandidate) -> Preset | None:
    history = dim.history
    window = history.valid_from.name.casefold(), history.valid_to.name.casefold()
    preset = next((name for name, its in PRESETS.items() if (its["valid_from"], its["valid_to"]) == window), None)
    if history.time_format:
        return None
    if preset != "sqlmesh":
        return preset
    # Anyone may use SQLMesh's names. Its mark is that first versions start in 1970, with no flag and no step.
    at_epoch = sql("$start = $epoch", start=history.start, epoch=history.engine.instant_literal(datetime(1970, 1, 1)))
    is_bare = not any(map(name_hints.says_current, history.relation.columns))
    is_half_open = dim.stats.touching[None] >= 0.9 * dim.stats.touches
    (firsts,) = totals(history.relation, [count_if(at_epoch)])
    return preset if is_bare and is_half_open and 2 * firsts > dim.stats.members else None


def _guess_business_key(table: CatalogTable, dim: DimensionCandidate, from_manifest: bool, proposal: Proposal) -> None:
    stats = dim.stats
    told = "From unique_key in the manifest. " if from_manifest else "From the catalog. " * bool(dim.keys.declared)
    evidence = (
        f"{told}{counted(stats.members, 'member')}; under this key, "
        f"{counted(stats.touches, 'version')} hand over to the next and {stats.overlaps:,} overlap it."
    )
    proposal.guess("business_key", names(stats.key), evidence)
    if told:
        return
    # Each member has one open version and some have more; or the versions that were closed at all hand over.
    is_tidy = not stats.overlaps and stats.versions > stats.members == dim.history.open_rows
    is_own = all(name_hints.is_own_key(part, table.name) for part in stats.key)
    is_borne_out = stats.touches >= max(1 if is_own else 5, 0.8 * stats.closed) and any(
        map(name_hints.is_key, stats.key)
    )
    if not (stats.touches > stats.overlaps or is_tidy or is_borne_out):
        proposal.unsure("business_key", "from the history that this is the key. It was chosen by its name and place.")
    elif dim.keys.is_widened(stats):
        proposal.unsure("business_key", "whether all these parts are needed. With fewer, more versions would overlap.")
    if rival := dim.keys.rival(stats):
        proposal.unsure("business_key", f"whether the overlaps are damage, or the key is {', '.join(names(rival))}.")


def _guess_surrogate_key(
    table: CatalogTable, dim: DimensionCandidate, snapshot: Snapshot | None, proposal: Proposal
) -> Column | None:
    if proposal.fields.get("preset") == "dbt":
        name = snapshot.column("surrogate_key") if snapshot else PRESETS["dbt"]["surrogate_key"]
        found = dim.history.relation.find(name)
        proposal.guess("surrogate_key", found.name if found else None)
        return found
    if not dim.surrogates:
        return None
    keys, guessed = dim.keys, dim.surrogates[0]
    evidence = f"{counted(keys.distinct(guessed), 'distinct value')} in {counted(keys.rows, 'row')}."
    proposal.guess("surrogate_key", guessed.name, "From the catalog. " * keys.is_declared(guessed) + evidence)
    if keys.is_declared(guessed):
        return guessed
    if not keys.tells_versions_apart(guessed, dim.stats):
        proposal.unsure("surrogate_key", "whether it is damaged, or is not meant to differ between versions.")
    elif not (name_hints.is_own_key(guessed, table.name) or guessed == dim.history.relation.columns[0]):
        proposal.unsure("surrogate_key", "whether it is this table's own key, or refers to another table.")
    return guessed
