"""The steps that must stay off each member, since its load order, its source or foreign keys speak against them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from ...changes.target_table import read_rows, row_security
from ...model.errors import EngineError, InputError
from ...model.spec import Spec
from ...probe.declared_keys import DeclaredKey
from ...probe.relation import Relation
from ...probe.report_values import report_cell
from ...probe.sql import column, sql
from ...probe.types import Column, Kind
from ...probe.workspace.transfer import load_texts
from ...probe.writing.edits import Texts
from ...scd2.binding.columns import source_spec
from ...scd2.binding.dimension import BoundDimension
from ...scd2.sql.nodes import at, col, equal
from ..local_copy import LocalCopy
from ..rules import reasons
from ..rules.history import Histories, HistoryVersion, VersionReader
from ..rules.loader_style import LoaderStyle
from ..rules.steps import CLEAR_FLAGS, CLOSE_GAPS, REOPEN, REPOINT, SET_FLAGS, SHORTEN, RuleStep, Steps
from ..rules.stored_times import now_of
from ..rules.unconfirmed import EditKind
from ..tables import DimensionTables
from .load_order import MIN_SAMPLE, Closing, Endings, LoaderStatistics, LoadOrder, find_endings

_MOST_COLUMNS = 200
_NEED_THE_ORDER = (SHORTEN, CLOSE_GAPS, REOPEN, CLEAR_FLAGS, SET_FLAGS, REPOINT)
"""These take a key's rows for one member's versions, in the order of their starts."""


def mixed_members(bound: BoundDimension, stats: LoaderStatistics, endings: Endings) -> set[Texts]:
    """The members with two open rows that differ in several columns which otherwise stay as they are."""
    columns = [described for described in bound.attributes if described not in bound.type2][:_MOST_COLUMNS]
    reader = VersionReader(bound)
    pairs = [
        (key, differing)
        for key, ending in endings.items()
        for closing in ending.closings
        if closing.old.is_open and len(differing := _differing(reader, closing, columns)) > 1
    ]
    if not pairs:
        return set()
    changes = dict(zip(columns, stats.changes(columns), strict=True))
    shown = changes[columns[0]].of >= MIN_SAMPLE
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


def _differing(reader: VersionReader, closing: Closing, columns: list[Column]) -> set[str]:
    """A value that is filled in, or blanked as in a tombstone, is no sign of another member."""
    cells = zip(columns, reader.cells(closing.old, columns), reader.cells(closing.successor, columns), strict=True)
    return {described.name for described, old, new in cells if old and new and old != new}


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
    """Only these members' rows, where both sides write a key alike."""
    key, columns = ([source.column(name) for name in names] for names in (spec.key, spec.rename))
    if source.untyped or any(
        ours.type.kind is not theirs.type.kind for ours, theirs in zip(bound.key, key, strict=True)
    ):
        return source
    return load_texts(bound.engine.session, columns, read_rows(source, columns, key, keys), source.label)


def _in_source(
    bound: BoundDimension, source: Relation, spec: Spec, rows: Mapping[Texts, list[HistoryVersion]]
) -> set[Texts]:
    """The members with a row that the source has too."""
    from ...reconciliation.compare import compare  # slow to import, and few dimensions declare a source

    columns = [bound.relation.column(name) for name in spec.rename.values()]
    reader = VersionReader(bound)
    cells = [reader.cells(version, columns) for own in rows.values() for version in own]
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
    style: LoaderStyle,
    allowed: Mapping[Texts, Steps],
    settled: Collection[Texts] = (),
) -> dict[Texts, dict[RuleStep, str]]:
    """By member and step, the reason. A person has said in which order the `settled` members' versions stand."""
    endings = find_endings(histories, style, allowed, now_of(local.bound))
    found: dict[Texts, dict[RuleStep, str]] = {}
    for key, reason in _against_the_order(local, {key: endings[key] for key in endings if key not in settled}):
        found.setdefault(key, dict.fromkeys(_NEED_THE_ORDER, reason))
    for key, reason in _through_unconfirmed_links(local, endings):
        found.setdefault(key, {SHORTEN: reason})
    shortened = {key: [closing.old for closing in one.closings] for key, one in endings.items() if one.closings}
    for key, table, columns, readable in undeclared_references(local.tables, shortened):
        found.setdefault(key, {SHORTEN: reasons.undeclared_key(table, columns, readable=readable)})
    return found


def _against_the_order(local: LocalCopy, endings: Endings) -> Iterator[tuple[Texts, str]]:
    bound, source = local.tables.bound, local.tables.source
    stats = LoaderStatistics(bound)
    order = LoadOrder(bound, stats, local.bound)
    for key, ending in endings.items():
        if reason := next(filter(None, map(order.objection, ending.closings)), None):
            yield key, reason
    if source:
        yield from ((key, reasons.SOURCE_BACKS_THE_OLD) for key in backed_by_source(bound, source, endings))
    yield from ((key, reasons.TWO_MEMBERS) for key in mixed_members(bound, stats, endings))


def _through_unconfirmed_links(local: LocalCopy, endings: Endings) -> Iterator[tuple[Texts, str]]:
    """Each member that would have a version shortened whose facts cannot be repointed until their link is checked."""
    copy = local.bound
    for position, link in enumerate(copy.facts):
        if endings and link.surrogate and (reason := local.tables.barred(EditKind.REPOINT, position)):
            pointer = copy.surrogate_join.text(col("sk"), 0, link.surrogate_side)
            query = sql("SELECT DISTINCT $sk FROM $facts", sk=pointer, facts=at(copy.fact_rows(link), "f"))
            used = {surrogate for (surrogate,) in copy.engine.rows(query)} - {None}
            for key, ending in endings.items():
                if any(closing.old.surrogate in used for closing in ending.closings):
                    yield key, reason


def undeclared_references(
    tables: DimensionTables, versions: Mapping[Texts, list[HistoryVersion]]
) -> Iterator[tuple[Texts, str, Sequence[str], bool]]:
    """Each member whose `versions` a foreign key may refer to, its table and columns, and whether that is sure."""
    reader = VersionReader(tables.bound)
    for foreign in _undeclared_keys(tables) if versions else ():
        columns = [tables.bound.relation.column(part) for part in foreign.referred_columns]
        referred = _referred_to(tables.bound, foreign, columns, versions)
        for key, own in versions.items():
            if referred is None or any(reader.cells(version, columns) in referred for version in own):
                yield key, ".".join(foreign.table[-2:]), foreign.columns, referred is not None


def _undeclared_keys(tables: DimensionTables) -> list[DeclaredKey]:
    """The catalog's foreign keys to single versions of the dimension, less those that are its fact links."""
    bound, full_name = tables.bound, tables.target.table.full_name
    pointers = zip(tables.fact_tables, (link.surrogate for link in bound.facts), strict=True)
    links = {(table.full_name, own.name, bound.surrogate.name) for table, own in pointers if own and bound.surrogate}
    member = {part.name for part in bound.key}
    return [
        key
        for key in (bound.engine.declared_keys() if full_name else ())
        if _folded(key.referred_table[-2:]) == _folded(full_name)
        and not {bound.relation.column(part).name for part in key.referred_columns} <= member
        and not any(
            (_folded(key.table[-2:]), _folded(pair)) == (_folded(table), _folded(columns))
            for pair in zip(key.columns, key.referred_columns, strict=True)
            for table, *columns in links
        )
    ]


def _referred_to(
    bound: BoundDimension, foreign: DeclaredKey, ours: list[Column], members: Collection[Texts]
) -> set[Texts] | None:
    """The values that are referred to among these members' rows. None if this role cannot see all that refer."""
    engine = bound.engine
    if (writer := engine.writer) is None or foreign.table[-2:] not in {parts[-2:] for parts in engine.tables()}:
        return None
    try:
        child = engine.relation(writer.table(foreign.table), ".".join(foreign.table[-2:]))
        theirs = [column(child.readable().column(part).name, "child") for part in foreign.columns]
    except (EngineError, InputError):
        return None
    if row_security(child):
        return None
    # Joined in the database, whose collation decides what a foreign key refers to.
    same = equal(theirs, [column(part.name, "t") for part in ours])
    referred = bound.relation.where(
        sql("EXISTS (SELECT 1 FROM $child WHERE $same)", child=child.aliased("child"), same=same)
    )
    batches = read_rows(referred, [*ours, *bound.key], bound.key, members)
    return {row[: len(ours)] for batch in batches for row in batch}


def _folded(names: Sequence[str]) -> tuple[str, ...]:
    """DuckDB's catalog writes a reference as it was typed."""
    return tuple(part.casefold() for part in names)
