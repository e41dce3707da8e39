"""The steps that must stay off each member, since its keys, its source or its load order speak against them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from ...changes.rows import read_rows
from ...model.spec import Spec
from ...probe.relation import Relation
from ...probe.report_values import report_cell
from ...probe.types import Column, Kind
from ...probe.workspace.transfer import load_texts
from ...probe.writing.edits import Texts
from ...scd2.binding.columns import source_spec
from ...scd2.binding.dimension import BoundDimension
from ..rehearsal.local_copy import LocalCopy
from ..rules import reasons
from ..rules.history import Histories
from ..rules.loader_style import LoaderStyle
from ..rules.steps import CLEAR_FLAGS, CLOSE_GAPS, REOPEN, REPOINT, SET_FLAGS, SHORTEN, Step
from .closings import Closing, Endings, VersionRow, find_endings
from .load_order import LoadOrder
from .loader_statistics import ENOUGH, Habits
from .references import through_unconfirmed_links, through_undeclared_keys

_MOST_COLUMNS = 200
_TRUST_THE_ORDER = (SHORTEN, CLOSE_GAPS, REOPEN, CLEAR_FLAGS, SET_FLAGS, REPOINT)
"""These take a key's rows for one member's versions, in the order of their starts."""


def strangers(bound: BoundDimension, habits: Habits, endings: Endings) -> set[Texts]:
    """The members with two open rows that differ in several columns which otherwise stay as they are."""
    columns = [described for described in bound.attributes if described not in bound.type2][:_MOST_COLUMNS]
    pairs = [
        (key, differing)
        for key, ending in endings.items()
        for closing in ending.closings
        if closing.old.version.is_open and len(differing := _differing(closing, columns)) > 1
    ]
    if not pairs:
        return set()
    changes = dict(zip(columns, habits.changes(columns), strict=True))
    shown = changes[columns[0]].of >= ENOUGH
    # With no history to learn from, numbers and timestamps may be the loader's own.
    steady = {
        described.name
        for described, changed in changes.items()
        if changed.some * 20 <= changed.of and (shown or described.type.kind in (Kind.TEXT, Kind.DATE))
    }
    overwritten = {described.name for described in bound.type1}
    sure = steady | overwritten if shown else overwritten
    steady |= overwritten
    return {
        key
        for key, differing in pairs
        if (len(differing & sure) > 1 or len(differing & steady) > 3) and len(differing & steady) * 3 >= len(steady)
    }


def _differing(closing: Closing, columns: list[Column]) -> set[str]:
    """A value that is filled in, or blanked as in a tombstone, is no sign of another member."""
    old, new = closing.old.cells, closing.successor.cells
    names = (described.name for described in columns)
    return {name for name in names if old[name] != new[name] and old[name] and new[name]}


def backed_by_source(bound: BoundDimension, source: Relation, endings: Endings) -> set[Texts]:
    retired = {key: ending.retired for key, ending in endings.items() if ending.retired}
    if not retired:
        return set()
    warnings = bound.engine.session.warnings
    said = len(warnings)
    spec = source_spec(bound, source)
    source = _narrowed(bound, source, spec, retired)
    backed = _in_source(bound, source, spec, retired)
    backed -= _in_source(bound, source, spec, {key: endings[key].staying for key in backed})
    del warnings[said:]  # the audit has said what there is to say of the source
    return backed


def _narrowed(bound: BoundDimension, source: Relation, spec: Spec, keys: Collection[Texts]) -> Relation:
    """Only these members' rows, where both sides spell a key alike."""
    key, columns = ([source.column(name) for name in names] for names in (spec.key, spec.rename))
    if source.untyped or any(
        ours.type.kind is not theirs.type.kind for ours, theirs in zip(bound.key, key, strict=True)
    ):
        return source
    return load_texts(bound.engine.session, columns, read_rows(source, columns, key, keys), source.label)


def _in_source(
    bound: BoundDimension, source: Relation, spec: Spec, rows: Mapping[Texts, list[VersionRow]]
) -> set[Texts]:
    """The members with a row that the source has too."""
    from ...reconciliation.compare import compare

    columns = [bound.relation.column(name) for name in spec.rename.values()]
    cells = [[row.cells[described.name] for described in columns] for own in rows.values() for row in own]
    if not cells:
        return set()
    ours = load_texts(bound.engine.session, columns, [cells], bound.relation.label)
    differences = compare(bound.engine.session, source, ours, spec.model_copy(update={"key": []})).differences
    absent = Counter[tuple[object, ...]]()
    for difference in (record.difference for record in differences.records()) if differences else ():
        if not difference.source_rows:
            absent[tuple(difference.key[name] for name in spec.key)] += difference.target_rows
    types = [part.type for part in bound.key]
    return {key for key, own in rows.items() if absent[tuple(map(report_cell, key, types))] < len(own)}


def objections(
    local: LocalCopy,
    histories: Histories,
    spelling: LoaderStyle,
    allowed: Mapping[Texts, Collection[Step]],
    settled: Collection[Texts] = (),
) -> dict[Texts, dict[Step, str]]:
    """By member and step, the reason. A person has said in which order the `settled` members' versions stand."""
    endings = find_endings(local, histories, spelling, allowed)
    found: dict[Texts, dict[Step, str]] = {}
    for key, reason in _against_the_order(local, {key: endings[key] for key in endings if key not in settled}):
        found.setdefault(key, dict.fromkeys(_TRUST_THE_ORDER, reason))
    for key, reason in (*through_unconfirmed_links(local, endings), *through_undeclared_keys(local.tables, endings)):
        found.setdefault(key, {SHORTEN: reason})
    return found


def _against_the_order(local: LocalCopy, endings: Endings) -> Iterator[tuple[Texts, str]]:
    bound, source = local.tables.bound, local.tables.source
    habits = Habits(bound)
    order = LoadOrder(bound, habits, local.bound)
    for key, ending in endings.items():
        if reason := next(filter(None, map(order.objection, ending.closings)), None):
            yield key, reason
    if source:
        yield from ((key, reasons.SOURCE_BACKS_THE_OLD) for key in backed_by_source(bound, source, endings))
    yield from ((key, reasons.TWO_MEMBERS) for key in strangers(bound, habits, endings))
