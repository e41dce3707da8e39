"""Put the guesses about each table together into a conventions file."""

from collections.abc import Sequence
from datetime import datetime

from ...model.errors import InputError
from ...model.presets import PRESETS, Preset
from ...probe.session import Session
from ...probe.sql import sql
from ...probe.types import Column, Kind
from ..queries.values import holds, is_set
from . import naming, windows
from .attributes import guess_attributes
from .catalog import Table
from .dbt_manifest import Snapshot
from .history import count_if, totals
from .keys import names
from .links import Linker
from .proposal import Proposal, conventions_text, counted
from .recognising import Shape, recognise

_PLACEHOLDER = -1
_NO_WINDOW = "it has no two date or timestamp columns that look like the start and the end of a version"


def infer_conventions(
    session: Session, tables: Sequence[Table], asked_for: Sequence[Table], snapshots: Sequence[Snapshot]
) -> str:
    """Describe the tables asked for, or with none, each one that is a dimension. The others may be their facts."""
    snapshot_of = _locate(snapshots, tables)
    shapes: dict[Table, Shape] = {}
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
    others = [table for table in tables if table not in shapes and _may_hold_facts(table, asked_for)]
    repeated = [table.name for table in shapes]
    dimensions = {}
    for table, shape in shapes.items():
        session.progress(f"Working out the conventions of {table.name}")
        name = table.name if repeated.count(table.name) == 1 else table.label
        dimensions[name] = _propose(table, shape, snapshot_of.get(table), others)
    return conventions_text(dimensions, notes)


def _locate(snapshots: Sequence[Snapshot], tables: Sequence[Table]) -> dict[Table, Snapshot]:
    """A manifest made for another target has other schemas, so a table's name is enough where only one has it."""
    located = {}
    for snapshot in snapshots:
        alike = [table for table in tables if table.name.casefold() == snapshot.table.casefold()]
        in_schema = [table for table in alike if table.schema.casefold() == snapshot.schema.casefold()]
        if len(matches := in_schema or alike) == 1:
            located[matches[0]] = snapshot
    return located


def _may_hold_facts(table: Table, asked_for: Sequence[Table]) -> bool:
    is_near = not asked_for or any(table.schema == other.schema for other in asked_for)
    if not (is_near or naming.is_fact_table(table.name)) or naming.is_dimension_table(table.name):
        return False
    return not table.unreadable() and not any(
        naming.speaks_of_validity(start) for start, _ in naming.named_windows(table.columns)
    )


def _propose(table: Table, shape: Shape, snapshot: Snapshot | None, others: Sequence[Table]) -> Proposal:
    proposal = Proposal()
    proposal.guess(*table.place(), f"{counted(shape.keys.rows, 'row')}.")
    if preset := "dbt" if snapshot else _preset(shape):
        proposal.guess("preset", preset, "The manifest lists it." if snapshot else "Its columns are that tool's.")
    _guess_business_key(shape, bool(snapshot and snapshot.key(table.relation)), proposal)
    surrogate = _guess_surrogate_key(shape, snapshot, proposal)
    proposal.guess("valid_from", shape.history.valid_from.name)
    proposal.guess("valid_to", shape.history.valid_to.name)
    if preset is None:  # in a tool's table, a flag is one of the source's columns
        windows.guess_current_flag(shape, proposal)
    step = windows.guess_interval(shape, proposal)
    windows.guess_open_end(shape, snapshot, proposal)
    windows.guess_deletes(shape, step, snapshot, proposal)
    windows.guess_loaded_at(shape, proposal)
    if surrogate and _has_placeholder(shape, surrogate):
        proposal.guess("unknown_member", _PLACEHOLDER, "The usual key of a placeholder member.")
    _guess_tracking(shape, snapshot, proposal)
    linker = Linker(table, shape, surrogate, step)
    if links := [link for other in others if (link := linker.link(other))]:
        proposal.guess("facts", links)
    return proposal


def _preset(shape: Shape) -> Preset | None:
    history = shape.history
    window = history.valid_from.name.casefold(), history.valid_to.name.casefold()
    preset = next((name for name, its in PRESETS.items() if (its["valid_from"], its["valid_to"]) == window), None)
    if preset != "sqlmesh":
        return preset
    # Anyone may use SQLMesh's names. Its mark is that first versions start in 1970, with no flag and no step.
    at_epoch = sql("$start = $epoch", start=history.start, epoch=history.engine.instant_literal(datetime(1970, 1, 1)))
    is_bare = not any(map(naming.says_current, history.relation.columns))
    is_half_open = shape.chain.touching[None] >= 0.9 * shape.chain.touches
    (firsts,) = totals(history.relation, [count_if(at_epoch)])
    return preset if is_bare and is_half_open and 2 * firsts > shape.chain.members else None


def _guess_business_key(shape: Shape, from_manifest: bool, proposal: Proposal) -> None:
    chain = shape.chain
    evidence = (
        f"{'From unique_key in the manifest. ' * from_manifest}{counted(chain.members, 'member')}; under this key, "
        f"{counted(chain.touches, 'version')} hand over to the next and {chain.overlaps:,} overlap it."
    )
    proposal.guess("business_key", names(chain.key), evidence)
    if not from_manifest and chain.touches <= chain.overlaps:
        proposal.doubt("business_key", "from the history that this is the key. It was chosen by its name and place.")


def _guess_surrogate_key(shape: Shape, snapshot: Snapshot | None, proposal: Proposal) -> Column | None:
    if proposal.fields.get("preset") == "dbt":
        name = snapshot.column("surrogate_key") if snapshot else PRESETS["dbt"]["surrogate_key"]
        found = shape.history.relation.find(name)
        proposal.guess("surrogate_key", found.name if found else None)
        return found
    if guessed := shape.keys.surrogate_key(shape.chain):
        evidence = f"{counted(guessed[1], 'distinct value')} in {counted(shape.keys.rows, 'row')}."
        proposal.guess("surrogate_key", guessed[0].name, evidence)
    return guessed[0] if guessed else None


def _has_placeholder(shape: Shape, surrogate: Column) -> bool:
    is_placeholder = holds(shape.history.engine, surrogate, _PLACEHOLDER, "unknown_member")
    return totals(shape.history.relation, [count_if(is_placeholder)])[0] > 0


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
        and not naming.is_bookkeeping(each)
    ]
    flag = relation.find(proposal.fields.get("deleted_flag", ""))
    live = sql("NOT COALESCE($deleted, FALSE)", deleted=is_set(relation.engine, flag)) if flag else sql("TRUE")
    guess_attributes(shape, attributes, live, proposal)
