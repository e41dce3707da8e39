"""Apply an approved plan: confirm the rows, save them, change them, verify the result, and only then commit."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..model.errors import RefusedError
from ..probe.engines.base import Engine
from ..probe.sql import Node, column, numbered, sql
from ..probe.types import Column, Kind
from ..probe.writing.edits import NON_CANONICAL_KINDS, Texts, insertion
from .plan import ChangePlan, PlannedEdit, RowChange, TableChange
from .target_table import Images, TargetTable, read_rows, row_hash, row_security
from .transaction import OtherRows, Transaction
from .undo_records import ApplyDetails, BeforeImage, SavedKey, SavedTable, UndoLog

_UNCHANGED = "Nothing was changed."
StoredTexts = dict[Texts, dict[str, str]]
"""The engine's own text of cells, by their row's canonical texts and then by column."""


class _AlreadyApplied(Exception):
    pass


def apply_plan(plan: ChangePlan, log: UndoLog, actor: str) -> bool:
    """False if the digest turns out to be on record already."""
    safeguards = plan.safeguards(log)
    parts = [_on_connection(part, log) for part in plan.parts]
    transaction = Transaction(log, plan.digest)
    for number, part in enumerate(parts, 1):
        for label, (_, edit) in _labelled(number, part).items():
            transaction.prepare(edit, label)
        for lost in _losses(number, part):
            transaction.prepare(lost.edit, lost.label)
    locked = [*(part.target.table for part in parts), *safeguards.locked]
    watched = [*safeguards.watched, *((part.relation, part.target.table) for part in parts)]
    try:
        with transaction.locking(locked, watched, deletes_parents=safeguards.deletes_parents) as other_rows:
            log.engine.session.progress("confirming the rows")
            _confirm_record(plan, log)
            for part in parts:
                if part.target.state(part.read()) != part.state:
                    raise RefusedError(
                        f"Rows of {part.label} changed after they were planned. {_UNCHANGED} Plan again."
                    )
            safeguards.precheck()
            _change(parts, transaction, other_rows, plan.kind)
            other_rows.confirm()
            safeguards.verify()
            saved = sum(len(set(part.keys.values())) for part in plan.parts)
            details = ApplyDetails([_saved_table(part) for part in plan.parts], saved)
            log.add(plan.digest, "apply", actor, plan.rows_changed, details)
    except _AlreadyApplied:
        return False
    return True


def _on_connection(part: TableChange, log: UndoLog) -> TableChange:
    relation, table = log.reopen(part.relation, part.target.table)
    if hidden := row_security(relation):
        raise RefusedError(f"{hidden} {_UNCHANGED}")
    if relation.columns != table.columns:
        raise RefusedError(f"The columns of {part.label} are not those that were planned for. {_UNCHANGED}")
    # The role that writes may see more of the catalog than the one that planned.
    hazard = log.writer.inspect(log.engine, table).delete_hazard
    if hazard and (deleting := [step for step, edit in part.edits if edit.action != "update"]):
        barred = "deleted" + " or added" * bool(part.added_columns)
        raise RefusedError(f"{part.label} {hazard}, so no row is {barred}. {_UNCHANGED} {deleting[-1].opt_out}".strip())
    edits = [PlannedEdit(step, replace(edit, table=table)) for step, edit in part.edits]
    return replace(part, relation=relation, target=replace(part.target, table=table), edits=edits)


def _labelled(number: int, part: TableChange) -> dict[str, PlannedEdit]:
    return {f"part_{number}_step_{index}": planned for index, planned in enumerate(part.edits, 1)}


def _losses(number: int, part: TableChange) -> list["_LostCells"]:
    return [_LostCells(part, one, label) for label, one in _labelled(number, part).items() if one.step.loses_cells]


def _confirm_record(plan: ChangePlan, log: UndoLog) -> None:
    if own := log.last(plan.digest):
        if own.record.action == "apply":
            raise _AlreadyApplied
        raise RefusedError(
            f"The digest {plan.digest} has been used, and a digest is good once. {_UNCHANGED}"
            f" For plans to get new digests, let the role that plans read {log.label}."
        )
    last = log.last_about(plan.follows)
    if plan.previous and last and last.number != plan.previous.number:
        raise RefusedError(f"Another repair or sync was recorded after this one was planned. {_UNCHANGED} Plan again.")


def _change(parts: list[TableChange], transaction: Transaction, other_rows: OtherRows, kind: str) -> None:
    has_triggers = any(part.target.table.has_triggers for part in parts)

    def confirm(part: TableChange, rows: Images, state: str | None) -> None:
        if part.target.state(rows) != state:
            cause = " One of the tables' triggers may have changed them." * has_triggers
            raise RefusedError(f"The rows of {part.label} did not come out as rehearsed.{cause} {_UNCHANGED}")

    last_on_table: dict[tuple[str, ...], tuple[TableChange, str]] = {}
    for number, part in enumerate(parts, 1):
        transaction.engine.session.progress(f"{kind}ing {part.label}")
        # Read afresh: an earlier part may have changed another column of the same rows.
        rows, name = part.read() if last_on_table else part.rows, part.target.table.full_name
        if has_triggers and name not in last_on_table:
            confirm(part, rows, part.state)
        changes, _, added = part.forecast(rows) if last_on_table else part.expected
        texts: StoredTexts = {}
        for lost in _losses(number, part):
            lost.save(transaction, changes, texts)
        with other_rows.leaving_out(part.target, part.keys):
            for label, (_, edit) in _labelled(number, part).items():
                transaction.perform(edit, label)
        written = part.read()
        new = _new_rows(part, written, changes) if added else []
        as_planned = _projected(part, new) == added
        changes = [*changes, *new]
        state = part.target.state(_afterwards(changes))
        confirm(part, written, state if as_planned else None)
        transaction.log.save(transaction.digest, _saved_keys(number, part, changes, texts))
        last_on_table[name] = part, state
    transaction.fire_deferred_triggers()
    if has_triggers:
        for part, state in last_on_table.values():
            confirm(part, part.read(), state)


def _new_rows(part: TableChange, written: Images, changes: list[RowChange]) -> list[RowChange]:
    """Only now are their defaults known."""
    target = part.target
    there = Counter(map(target.without_derived, Images(_afterwards(changes)).elements()))
    new = []
    for image, copies in written.items():
        old = min(copies, there[steady := target.without_derived(image)])
        there[steady] -= old
        new += [RowChange(image, 0, image, copies - old, [part.edits[-1].step])] * (copies > old)
    return new


def _projected(part: TableChange, new: list[RowChange]) -> Images:
    given = part.target.getter(part.added_columns)
    return Images(given(change.after) for change in new for _ in range(change.rows_after))


def _afterwards(changes: list[RowChange]) -> dict[Texts, int]:
    rows: dict[Texts, int] = {}
    for change in changes:
        if change.rows_after:
            rows[change.after] = rows.get(change.after, 0) + change.rows_after
    return rows


def _saved_keys(number: int, part: TableChange, changes: list[RowChange], texts: StoredTexts) -> Iterator[SavedKey]:
    target = part.target
    watched: dict[Texts, list[Texts]] = defaultdict(list)
    for cells, key in part.keys.items():
        watched[key].append(cells)
    for key, own in part.by_key(changes).items():
        before = {change.before: change.rows_before for change in own if change.rows_before}
        # A row that others have come to look like is saved too, so that the undo can tell how many to change back.
        changed = {change.after for change in own if change.steps}
        images = [_image(target, change, texts) for change in own if change.after in changed]
        yield SavedKey(number, key, target.state(before), target.state(_afterwards(own)), watched[key], images)


def _image(target: TargetTable, change: RowChange, texts: StoredTexts) -> BeforeImage:
    return BeforeImage(
        row=dict(zip(target.positions, change.before, strict=False)),
        fingerprint=str(change.before[-1]),
        copies=change.rows_before,
        became={described.name: change.after[target.positions[described.name]] for described in target.changeable},
        copies_kept=change.rows_after,
        claims_unique=any(step.claims_unique for step in change.steps),
        stored_texts=texts.get(change.before[:-1], {}),
    )


def _saved_table(part: TableChange) -> SavedTable:
    target = part.target
    schema, name = target.table.full_name
    roles = (target.table.columns, target.read_by, target.locator, target.changeable)
    columns, read_by, locator, changeable = ([one.name for one in role] for role in roles)
    deletes = any(edit.action == "delete" for _, edit in part.edits)
    id_column = part.id_column.name if deletes and part.id_column else None
    return SavedTable(part.group, part.label, (schema, name), columns, read_by, locator, changeable, id_column)


class _LostCells:
    """What one edit deletes or overwrites. It is written to a work table as an undo would write it, and compared."""

    def __init__(self, part: TableChange, planned: PlannedEdit, label: str) -> None:
        self._part, self._step, self._deletes = part, planned.step, planned.edit.action == "delete"
        table = part.target.table
        lost = {described.name for described in planned.edit.sets or table.stored}
        self._table = replace(table, columns=tuple(described for described in table.stored if described.name in lost))
        self.edit, self.label = insertion(self._table), f"{label}_lost"

    def save(self, transaction: Transaction, changes: list[RowChange], to: StoredTexts) -> None:
        target, relation = self._part.target, self._part.relation
        ambiguous = [described for described in self._table.columns if described.type.kind in NON_CANONICAL_KINDS]
        texts = [_as_stored(relation.engine, described) for described in ambiguous]
        extras = (row_hash(relation, self._table), *texts)
        # An undo writes an overwritten column back in every row that it restores.
        losing = {change.before[:-1] for change in changes if not (self._deletes and change.rows_after)}
        width = len(target.table.columns)
        hashes: dict[Texts, set[str | None]] = defaultdict(set)
        for batch in read_rows(relation, target.table.columns, target.read_by, self._part.keys, *extras):
            for row in (row for row in batch if row[:width] in losing):
                hashes[row[:width]].add(row[width])
                to.setdefault(row[:width], {}).update(
                    (described.name, str(text))
                    for described, text in zip(ambiguous, row[width + 1 :], strict=True)
                    if row[target.positions[described.name]] is not None
                )
        names = [described.name for described in self._table.columns]
        lines = [tuple(to[image].get(name, image[target.positions[name]]) for name in names) for image in hashes]
        work = replace(relation, source=transaction.stage(replace(self.edit, lines=lines), self.label))
        restored = relation.engine.rows(work.select(numbered([row_hash(work, self._table)])))
        if {str(hashed) for (hashed,) in restored} != set().union(*hashes.values()):
            raise RefusedError(
                f"{self._step.name} would lose a cell of {relation.label} that an undo could not put back exactly."
                f" {_UNCHANGED}" + " Take that choice out of the decisions." * self._step.decided
            )


def _as_stored(engine: Engine, described: Column) -> Node:
    value: Node = column(described.name, "t")
    if described.type.kind is Kind.FLOAT:  # some engines print only six digits of a narrow one
        value = engine.widen_float(value)
    return sql("CAST($value AS TEXT)", value=value)
