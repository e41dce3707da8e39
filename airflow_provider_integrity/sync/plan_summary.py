"""A plan as users see it: its counts, a few keys' rows before and after, what it leaves, and its script."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from .. import __version__
from ..changes.plan import ChangePlan
from ..changes.script import print_script
from ..model.change_result import SampleRow
from ..model.listing import listed
from ..model.result import Row
from ..model.sync_result import LeftKeys, SyncResult, SyncSample, SyncStep
from ..probe.report_values import report_cell
from ..probe.writing.edits import Texts
from ..probe.writing.writer import Writer
from ..reconciliation.columns.pairing import SOURCE, TARGET
from ..reconciliation.compare import Comparison
from .edits import DELETE_EXTRA, INSERT, REMOVE_COPIES, UPDATE
from .mending import Mend, as_written
from .reasons import Reason
from .target import SyncTarget

_STEPS = (DELETE_EXTRA, REMOVE_COPIES, UPDATE, INSERT)
_KEYS_PER_STEP = 3
_MOST_ROWS, _MOST_CHARACTERS = 8, 200


def as_result(
    plan: ChangePlan, comparison: Comparison, target: SyncTarget, mends: Sequence[Mend], max_keys: int, printer: Writer
) -> SyncResult:
    found, engine = comparison.result, target.opened.engine
    planned = [(mend, _rows_by_step(mend)) for mend in mends if not mend.left]
    steps = [
        SyncStep(name=step.name, description=step.description, rows=sum(counts), keys=len(counts))
        for step in _STEPS
        if (counts := [rows[step.name] for _, rows in planned if rows[step.name]])
    ]
    rows, columns = Counter({step.name: step.rows for step in steps}), Counter[str]()
    for mend, _ in planned:
        for write in (write for write in mend.writes if write.row):
            for place in write.cells:
                columns[target.compared[place].name] += mend.copies_written(write)
    taking = (islice((one for one in planned if one[1][step.name]), _KEYS_PER_STEP) for step in _STEPS)
    sampled = {id(mend): (mend, counts) for some in taking for mend, counts in some}
    result = SyncResult(
        digest=plan.digest,
        rows_changed=plan.rows_changed,
        previous=plan.previous.record if plan.previous else None,
        database=engine.label,
        dialect=printer.dialect,
        source=found.source.name,
        target=found.target.name,
        key=found.key,
        inserted=rows["insert"],
        updated=rows["update"],
        deleted=rows["delete_extra"] + rows["remove_copies"],
        target_rows=found.target.rows,
        totals=found.totals,
        column_counts=dict(columns.most_common()),
        cannot_apply=plan.obstacles,
        steps=steps,
        samples=[_sample(target, *one) for one in sampled.values()],
        keys_left=len(mends) - len(planned),
        left=_left(target, mends, max_keys),
    )
    _warn(target, result, printer)
    titles = [
        f"Step {number}: {step.name} in {part.label}, {count:,} row(s)."
        for part in plan.parts
        for number, ((step, _), count) in enumerate(zip(part.edits, part.expected.rows, strict=True), 1)
    ]
    result.sql = print_script(plan, printer, _summary(result, titles), titles)
    return result


def _rows_by_step(mend: Mend) -> dict[str, int]:
    rows = {step.name: 0 for step in _STEPS}
    rows[(DELETE_EXTRA if mend.is_extra else REMOVE_COPIES).name] = sum(row.copies - n for row, n in mend.kept.items())
    for write in mend.writes:
        rows[(UPDATE if write.row else INSERT).name] += mend.copies_written(write)
    return rows


def _key(target: SyncTarget, mend: Mend) -> Row:
    side, cells = (TARGET, mend.rows.target[0].cells) if mend.is_extra else (SOURCE, mend.rows.source[0])
    plan, texts = target.plan, cells.stored
    return {p.name: report_cell(t, p.types(plan.relations)[side]) for p, t in zip(plan.keys, texts, strict=False)}


def _sample(target: SyncTarget, mend: Mend, counts: dict[str, int]) -> SyncSample:
    """The columns that tell the key's rows apart come first, even those that are not compared."""
    places, rows = target.whole.positions, mend.rows.target
    telling = [one for one in target.table.stored if len({row.image[places[one.name]] for row in rows}) > 1]

    def shown(image: Texts) -> Row:
        cells = {one.name: report_cell(image[places[one.name]], one.type) for one in (*telling, *target.compared)}
        return {name: _shortened(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}

    updated = {write.row: as_written(target, write) for write in mend.writes if write.row}
    changes = [
        SampleRow(
            before=shown(row.image),
            after=shown(updated.get(row, row.image)) if (kept := mend.kept.get(row, row.copies)) else None,
            rows_before=row.copies,
            rows_after=kept,
        )
        for row in sorted(rows, key=lambda row: row not in mend.kept and row not in updated)[:_MOST_ROWS]
    ]
    for image, copies in islice(Counter(as_written(target, write) for write in mend.inserts).items(), _MOST_ROWS):
        after = {name: cell for name, cell in shown(image).items() if target.rows.column(name) in target.written}
        changes.append(SampleRow(before={}, after=after, rows_before=0, rows_after=copies))
    return SyncSample(key=_key(target, mend), steps=[step.name for step in _STEPS if counts[step.name]], rows=changes)


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}… ({len(text):,} characters)"


def _left(target: SyncTarget, mends: Sequence[Mend], max_keys: int) -> list[LeftKeys]:
    groups = defaultdict[Reason, list[Mend]](list)
    for mend in mends:
        if mend.left:
            groups[mend.left].append(mend)
    return [
        LeftKeys(
            reason=name,
            sentence=sentence,
            column=column,
            count=len(own),
            keys=[_key(target, m) for m in own[:max_keys]],
        )
        for (name, sentence, column), own in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]


def _warn(target: SyncTarget, result: SyncResult, printer: Writer) -> None:
    table, engine, warn = target.table, target.opened.engine, target.plan.session.warn
    if table.has_triggers and result.steps:
        warn(
            f"{target.label} has a trigger or rule. If it changes any cell or row of that table, the apply is rolled"
            " back. What it does to other tables is not undone."
        )
    if result.inserted and (counters := [repr(one.name) for one in target.written if one.name in table.counters]):
        warn(
            f"New rows take {listed(counters, 3)} from the source, and its sequence is not moved on."
            " If anything else inserts there, set the sequence past the greatest value."
        )
    if result.steps and printer.dialect != engine.dialect:
        warn(f"The script is in the {printer.dialect} dialect, which is not that of {engine.name}.")


def _summary(result: SyncResult, titles: list[str]) -> Iterator[str]:
    yield f"Sync plan {result.digest}, in the {result.dialect} dialect, by airflow-provider-integrity {__version__}."
    yield f"It mends {result.target} from {result.source}."
    yield ""
    yield from titles or ["There is nothing to change."]
    for left in result.left:
        yield f"It leaves {left.count:,} key(s). {left.sentence}"
