"""Put the guesses about each table together into a conventions file."""

from collections.abc import Sequence
from datetime import datetime

from ...model.conventions import PRESETS, Preset
from ...model.errors import InputError
from ...probe.session import Session
from ...probe.sql import sql
from ...probe.types import Column, Kind
from ..sql.values import is_set
from . import name_hints, windows
from .attributes import guess_attributes
from .catalog import CatalogTable
from .dbt_manifest import Snapshot
from .dimensions import Shape, is_surely_a_dimension, recognise
from .fact_links import Linker, WeighedLink, settle_claims
from .link_statistics import DimensionSide
from .proposal import Proposal, conventions_text, counted
from .window_statistics import count_if, names, totals

_NO_WINDOW = "it has no two columns that look like the start and the end of a version"


def infer_conventions(
    session: Session, tables: Sequence[CatalogTable], asked_for: Sequence[CatalogTable], snapshots: Sequence[Snapshot]
) -> str:
    """Describe the tables asked for, or with none, each one that is a dimension. The others may be their facts."""
    snapshot_of = _locate(snapshots, tables)
    shapes: dict[CatalogTable, Shape] = {}
    notes = []
    for table in asked_for or tables:
        session.progress(f"Looking at {table.name}")
        found = recognise(table, snapshot_of.get(table), asked_for=bool(asked_for))
        if isinstance(found, Shape):
            shapes[table] = found
        elif asked_for:
            raise InputError(f"{table.label} does not look like a Type 2 dimension: {found or _NO_WINDOW}.")
        elif found:
            notes.append(f"Left out {table.label}: {found.rstrip('.')}.")
    if not asked_for:
        lost = [snapshot for snapshot in snapshots if snapshot not in snapshot_of.values()]
        notes += [f"The manifest's snapshot {each.schema}.{each.table} is not here." for each in lost]
    if not shapes:
        summary = f"Found no Type 2 dimension among {counted(len(tables), 'table')}. To insist on one, name it."
        raise InputError(" ".join([summary, *notes[:5]]))
    linker = Linker(tables, list(shapes), asked_for)
    proposals, links = {}, list[WeighedLink]()
    for table, shape in shapes.items():
        session.progress(f"Working out the conventions of {table.name}")
        proposals[table], weighed = _propose(table, shape, snapshot_of.get(table), linker)
        links += weighed
        if not (asked_for or "preset" in proposals[table].fields or is_surely_a_dimension(shape, table)):
            proposals[table].doubt(table.place()[0], "from its name or its history that it is a dimension.")
    settle_claims(links)
    for table, proposal in proposals.items():
        _list_facts([link for link in links if link.dimension is table], proposal)
    repeated = [table.name for table in shapes]
    named = {table.name if repeated.count(table.name) == 1 else table.label: each for table, each in proposals.items()}
    return conventions_text(named, notes)


def _locate(snapshots: Sequence[Snapshot], tables: Sequence[CatalogTable]) -> dict[CatalogTable, Snapshot]:
    """A manifest made for another target has other schemas, so a table's name is enough where only one has it."""
    located = {}
    for snapshot in snapshots:
        alike = [table for table in tables if table.name.casefold() == snapshot.table.casefold()]
        in_schema = [table for table in alike if table.schema.casefold() == snapshot.schema.casefold()]
        if len(matches := in_schema or alike) == 1:
            located[matches[0]] = snapshot
    return located


def _propose(
    table: CatalogTable, shape: Shape, snapshot: Snapshot | None, linker: Linker
) -> tuple[Proposal, list[WeighedLink]]:
    proposal = Proposal()
    proposal.guess(*table.place(), f"{counted(shape.keys.rows, 'row')}.")
    if preset := "dbt" if snapshot else _preset(shape):
        proposal.guess("preset", preset, "The manifest lists it." if snapshot else "Its columns are that tool's.")
    _guess_business_key(table, shape, bool(snapshot and snapshot.key(table.relation)), proposal)
    surrogate = _guess_surrogate_key(table, shape, snapshot, proposal)
    _guess_window(shape, proposal)
    if preset is None:  # in a tool's table, a flag is one of the source's columns
        windows.guess_current_flag(shape, proposal)
    step = windows.guess_interval(shape, proposal)
    windows.guess_open_end(shape, snapshot, proposal)
    links = linker.links(table, DimensionSide(shape.history, shape.chain.key, surrogate, step))
    windows.guess_deletes(shape, step, snapshot, links, proposal)
    windows.guess_loaded_at(shape, proposal)
    if (found := shape.placeholders) and surrogate in shape.surrogates[:1]:
        evidence = f"The usual {'keys of placeholder members' if found[1:] else 'key of a placeholder member'}."
        proposal.guess("unknown_member", found if found[1:] else found[0], evidence)
    _guess_tracking(shape, snapshot, proposal)
    return proposal, links


def _list_facts(links: Sequence[WeighedLink], proposal: Proposal) -> None:
    if kept := [link.proposal for link in links if not link.objection]:
        proposal.guess("facts", kept)
    for link in links:
        if link.objection:
            proposal.note("left out", f"Left out {link.label}: {link.objection.rstrip('.')}.")


def _preset(shape: Shape) -> Preset | None:
    history = shape.history
    window = history.valid_from.name.casefold(), history.valid_to.name.casefold()
    preset = next((name for name, its in PRESETS.items() if (its["valid_from"], its["valid_to"]) == window), None)
    if history.time_format:
        return None
    if preset != "sqlmesh":
        return preset
    # Anyone may use SQLMesh's names. Its mark is that first versions start in 1970, with no flag and no step.
    at_epoch = sql("$start = $epoch", start=history.start, epoch=history.engine.instant_literal(datetime(1970, 1, 1)))
    is_bare = not any(map(name_hints.says_current, history.relation.columns))
    is_half_open = shape.chain.touching[None] >= 0.9 * shape.chain.touches
    (firsts,) = totals(history.relation, [count_if(at_epoch)])
    return preset if is_bare and is_half_open and 2 * firsts > shape.chain.members else None


def _guess_business_key(table: CatalogTable, shape: Shape, from_manifest: bool, proposal: Proposal) -> None:
    chain = shape.chain
    told = "From unique_key in the manifest. " if from_manifest else "From the catalog. " * bool(shape.keys.declared)
    evidence = (
        f"{told}{counted(chain.members, 'member')}; under this key, "
        f"{counted(chain.touches, 'version')} hand over to the next and {chain.overlaps:,} overlap it."
    )
    proposal.guess("business_key", names(chain.key), evidence)
    if told:
        return
    # Each member has one open version and some have more; or the versions that were closed at all hand over.
    is_tidy = not chain.overlaps and chain.versions > chain.members == shape.history.open_rows
    is_own = all(name_hints.is_own_key(part, table.name) for part in chain.key)
    is_borne_out = chain.touches >= max(1 if is_own else 5, 0.8 * chain.closed) and any(
        map(name_hints.is_key, chain.key)
    )
    if not (chain.touches > chain.overlaps or is_tidy or is_borne_out):
        proposal.doubt("business_key", "from the history that this is the key. It was chosen by its name and place.")
    elif shape.keys.is_widened(chain):
        proposal.doubt("business_key", "whether all these parts are needed. With fewer, more versions would overlap.")
    if rival := shape.keys.rival(chain):
        proposal.doubt("business_key", f"whether the overlaps are damage, or the key is {', '.join(names(rival))}.")


def _guess_surrogate_key(
    table: CatalogTable, shape: Shape, snapshot: Snapshot | None, proposal: Proposal
) -> Column | None:
    if proposal.fields.get("preset") == "dbt":
        name = snapshot.column("surrogate_key") if snapshot else PRESETS["dbt"]["surrogate_key"]
        found = shape.history.relation.find(name)
        proposal.guess("surrogate_key", found.name if found else None)
        return found
    if not shape.surrogates:
        return None
    keys, guessed = shape.keys, shape.surrogates[0]
    evidence = f"{counted(keys.distinct(guessed), 'distinct value')} in {counted(keys.rows, 'row')}."
    proposal.guess("surrogate_key", guessed.name, "From the catalog. " * keys.is_declared(guessed) + evidence)
    if keys.is_declared(guessed):
        return guessed
    if not keys.tells_versions_apart(guessed, shape.chain):
        proposal.doubt("surrogate_key", "whether it is damaged, or is not meant to differ between versions.")
    elif not (name_hints.is_own_key(guessed, table.name) or guessed == shape.history.relation.columns[0]):
        proposal.doubt("surrogate_key", "whether it is this table's own key, or refers to another table.")
    return guessed


def _guess_window(shape: Shape, proposal: Proposal) -> None:
    history, chain = shape.history, shape.chain
    proposal.guess("valid_from", history.valid_from.name)
    proposal.guess("valid_to", history.valid_to.name)
    if history.time_format:
        proposal.guess("time_format", history.time_format, "By the size and shape of the numbers.")
    is_named = (history.valid_from, history.valid_to) in name_hints.named_windows(history.relation.columns)
    is_weak = (not chain.touches) if is_named else 4 * chain.overlaps > chain.touches
    for edge in ("valid_from", "valid_to"):
        if other := shape.other_window:
            proposal.doubt(edge, f"it from {getattr(other, edge).name}. With two time lines, overlaps may be meant.")
        elif chain.overlaps and is_weak and not name_hints.speaks_of_validity(history.valid_from):
            proposal.doubt(edge, "that it bounds a version: neither its name nor the history says so clearly.")


def _guess_tracking(shape: Shape, snapshot: Snapshot | None, proposal: Proposal) -> None:
    relation = shape.history.relation
    if snapshot and (tracked := snapshot.tracked(relation)):
        proposal.guess("type2", names(tracked), "From check_cols in the manifest.")
        return
    roles = ("surrogate_key", "valid_from", "valid_to", "current_flag", "deleted_flag", "loaded_at")
    taken = {proposal.fields.get(role) for role in roles}
    attributes = [
        each
        for each in relation.columns
        if each.name not in taken
        and each not in shape.chain.key
        and each.type.kind is not Kind.NULL
        and not name_hints.is_bookkeeping(each)
    ]
    flag = relation.find(proposal.fields.get("deleted_flag", ""))
    live = sql("NOT COALESCE($deleted, FALSE)", deleted=is_set(relation.engine, flag)) if flag else sql("TRUE")
    guess_attributes(shape, attributes, live, proposal)
