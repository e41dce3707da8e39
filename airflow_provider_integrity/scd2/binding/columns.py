"""Find the columns that a dimension's conventions name, and refuse those that do not fit their role."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from pathlib import PurePath

from ...model.conventions import Dimension, FactLink, TimeFormat
from ...model.errors import InputError
from ...model.spec import Spec
from ...probe.relation import Relation
from ...probe.types import Column, Kind
from ..sql import values
from ..sql.time_axis import SequenceAxis, TimeAxis
from ..sql.time_formats import NUMBERED_KINDS
from .dimension import BoundDimension, BoundFacts
from .join_keys import JoinKey, KeyColumns
from .time_columns import EventTimes, Lookup, TimeColumn

_ANY = frozenset(Kind)


def bind(
    name: str,
    conventions: Dimension,
    relation: Relation,
    facts: Sequence[Relation],
    calendars: Sequence[Relation | None],
    text_files: Sequence[bool] = (),
) -> BoundDimension:
    """Find and check every declared column, without a scan. All of the audit's SQL runs on `relation.engine`.

    `calendars` has the date dimension of each fact link, or None.
    `text_files` says, of the dimension and then of each fact table, whether its types were inferred from text.
    """
    from_text_file, *facts_from_text = text_files or [False] * (1 + len(facts))
    key = [relation.column(part, "business_key") for part in conventions.business_key]
    surrogate = _optional(relation, conventions.surrogate_key, "surrogate_key")
    starts, ends = (
        _time_column(relation, getattr(conventions, role), role, conventions.time_format, conventions.timezone)
        for role in ("valid_from", "valid_to")
    )
    loads = _load_times(relation, conventions)
    is_sequence = conventions.time_format == "sequence"
    zone = next((edge.zone for edge in (starts, ends) if edge.zone and edge.column.type.kind is not Kind.NULL), None)
    axis = SequenceAxis(relation.engine) if is_sequence else TimeAxis(relation.engine, zone)
    in_days = all(edge.holds_days or edge.column.type.kind is Kind.NULL for edge in (starts, ends))
    times = [
        _event_times(link, table, calendar, axis, in_days, conventions.timezone)
        for link, table, calendar in zip(conventions.facts, facts, calendars, strict=True)
    ]
    links = list(map(_bind_facts, _fact_names(conventions.facts), conventions.facts, facts, facts_from_text, times))
    by_key = [link.key_side for link in links if link.key]
    by_surrogate = [link.surrogate_side for link in links if link.surrogate and surrogate]
    bound = BoundDimension(
        name=name,
        conventions=conventions,
        relation=relation,
        key=key,
        surrogate=surrogate,
        valid_from=starts.column,
        valid_to=ends.column,
        current_flag=_optional(relation, conventions.current_flag, "current_flag", values.FLAG_KINDS),
        deleted_flag=_optional(relation, conventions.deleted_flag, "deleted_flag", values.FLAG_KINDS),
        loaded_at=loads.column if loads else None,
        type1=[relation.column(part, "type1 column") for part in conventions.type1],
        type2=[relation.column(part, "type2 column") for part in conventions.type2],
        facts=links,
        key_join=JoinKey(relation, KeyColumns(key, from_text_file), by_key),
        surrogate_join=JoinKey(relation, KeyColumns([surrogate] if surrogate else [], from_text_file), by_surrogate),
        axis=axis,
        starts=starts,
        ends=ends,
        loads=loads,
    )
    _refuse_contradictions(bound)
    return bound


def _bind_facts(
    name: str, link: FactLink, relation: Relation, from_text_file: bool, times: EventTimes | None
) -> BoundFacts:
    return BoundFacts(
        name=name,
        link=link,
        relation=relation,
        key=[relation.column(part, "business_key") for part in link.business_key],
        surrogate=_optional(relation, link.surrogate_key, "surrogate_key"),
        event_time=times.own.column if times else None,
        measure=_optional(relation, link.measure, "measure", values.MEASURE_KINDS),
        from_text_file=from_text_file,
        times=times,
    )


def _event_times(
    link: FactLink, facts: Relation, calendar: Relation | None, axis: TimeAxis, in_days: bool, zone: str | None
) -> EventTimes | None:
    if (time := link.time) is None:
        return None
    held_as = time.format or (None if axis.has_clock else "sequence")
    if (held_as == "sequence") == axis.has_clock:
        raise InputError(
            f"The event_time of {facts.label} and its dimension's windows must both be times, or both be a sequence."
            " Correct the format, or leave event_time out."
        )
    if time.lookup is None:
        return EventTimes(
            _time_column(facts, time.column, "event_time", held_as, link.timezone), None, axis, in_days, zone
        )
    assert calendar and time.key and time.value
    value = _time_column(calendar, time.value, "lookup value", held_as, link.timezone)
    lookup = Lookup(calendar.column(time.key, "lookup key"), value)
    return EventTimes(TimeColumn(facts, facts.column(time.column, "event_time")), lookup, axis, in_days, zone)


def _load_times(relation: Relation, conventions: Dimension) -> TimeColumn | None:
    """A number there is in the windows' format."""
    if conventions.loaded_at is None:
        return None
    is_time = relation.column(conventions.loaded_at, "loaded_at").type.kind in values.TIME_KINDS
    held_as = None if is_time or conventions.time_format == "sequence" else conventions.time_format
    return _time_column(relation, conventions.loaded_at, "loaded_at", held_as, conventions.timezone)


def _time_column(table: Relation, wanted: str, role: str, held_as: TimeFormat | None, zone: str | None) -> TimeColumn:
    described = table.column(wanted, role)
    kind, is_window = described.type.kind, role.startswith("valid")
    setting = "time_format" if is_window else "event_time" if held_as == "sequence" else "format"
    if held_as and kind not in NUMBERED_KINDS:
        raise InputError(
            f"The {role} {wanted!r} of {table.label} has the type {described.type}, but {held_as} is for numbers."
            f" Name another column, or leave {setting} out."
        )
    if held_as is None and kind not in values.TIME_KINDS:
        example = "time_format: yyyymmdd" if is_window else "event_time: {column: NAME, format: yyyymmdd}"
        hint = f" If it holds times as numbers, say how, as in '{example}'." * (role != "loaded_at")
        raise InputError(
            f"The {role} {wanted!r} of {table.label} has the type {described.type}, but must be date or timestamp."
            f" Name another column, or audit a view that casts it.{hint}"
        )
    return TimeColumn(table, described, held_as, zone)


def _fact_names(links: Sequence[FactLink]) -> list[str]:
    """A name for each link. One table may be linked in several roles, as buyer and as payer."""
    tables = [link.table or PurePath(link.file or "").name for link in links]
    names: list[str] = []
    for table, link in zip(tables, links, strict=True):
        role = ", ".join(filter(None, [link.surrogate_key, *link.business_key, link.time_column, link.measure]))
        name = table if tables.count(table) == 1 else f"{table} ({role})"
        names.append(f"{name} #{len(names) + 1}" if name in names else name)
    return names


def _optional(relation: Relation, wanted: str | None, role: str, kinds: Collection[Kind] = _ANY) -> Column | None:
    if wanted is None:
        return None
    described = relation.column(wanted, role)
    if described.type.kind not in kinds:
        needed = " or ".join(sorted(kind.value for kind in kinds if kind is not Kind.NULL))
        raise InputError(
            f"The {role} {wanted!r} of {relation.label} has the type {described.type}, but must be {needed}. "
            "Name another column, or audit a view that casts it."
        )
    return described


def _refuse_contradictions(bound: BoundDimension) -> None:
    if bound.surrogate is None:
        if bound.conventions.placeholders:
            raise InputError(f"The unknown_member of {bound.name} is a surrogate key, so declare surrogate_key too.")
        for facts in bound.facts:
            if facts.surrogate:
                raise InputError(f"{facts.name} is linked by surrogate_key, but {bound.name} declares none.")
    if bound.ends.holds_days and bound.step % timedelta(days=1):
        raise InputError(
            f"The step of {bound.name} is {bound.conventions.step}, but {bound.valid_to.name!r} holds dates. "
            "Did you mean 'step: 1 day'?"
        )
    # These refuse a current_value or an unknown_member that does not fit its column.
    if not bound.engine.is_streamed:
        for side in (None, *bound.facts):
            bound.is_placeholder(side)
        if bound.current_flag:
            values.is_set(bound.engine, bound.current_flag, bound.conventions.current_value)


def source_spec(bound: BoundDimension, source: Relation) -> Spec:
    """What is compared, in the source's names. Raises if a name is wrong."""
    declared = bound.conventions.source
    assert declared is not None
    renamed = {
        source.column(theirs, "renamed column").name: bound.relation.column(ours, "renamed column")
        for theirs, ours in declared.rename.items()
    }
    partners = {described.name: bound.relation.find(described.name) for described in source.columns} | renamed
    theirs_for = {ours: theirs for theirs, ours in partners.items() if ours} | {ours: t for t, ours in renamed.items()}
    key = [theirs_for.get(part) or source.column(part.name, "business_key").name for part in bound.key]
    if declared.columns is not None:
        columns = [source.column(name, "source column").name for name in declared.columns]
    else:
        wanted = [*bound.type1, *bound.type2] or bound.attributes
        columns = [theirs_for[described] for described in wanted if described in theirs_for]
        if absent := [described.name for described in (*bound.type1, *bound.type2) if described not in theirs_for]:
            warning = (
                f"The source of {bound.name} has no {', '.join(absent)}, so source_mismatch does not compare that."
            )
            bound.engine.session.warn(warning)
    compared = list(dict.fromkeys([*key, *columns]))
    rename = {name: (partners[name] or bound.relation.column(name, "source column")).name for name in compared}
    if len(set(rename.values())) < len(rename):
        raise InputError(f"Two columns of the source of {bound.name} stand for one column of the dimension.")
    return Spec(key=key, columns=compared, rename=rename, max_keys=0)
