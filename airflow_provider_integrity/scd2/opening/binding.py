"""Find the columns that a dimension's conventions name, and refuse those that do not fit their role."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from pathlib import PurePath

from ...model.conventions import Dimension, FactLink
from ...model.errors import InputError
from ...probe.relation import Relation
from ...probe.types import Column, Kind
from ..dimension import BoundDimension, BoundFacts
from ..join_keys import JoinKey, KeyColumns
from ..queries import values

_ANY = frozenset(Kind)


def bind(
    name: str, conventions: Dimension, relation: Relation, facts: Sequence[Relation], text_files: Sequence[bool] = ()
) -> BoundDimension:
    """Find and check every declared column, without a scan. All of the audit's SQL runs on `relation.engine`.

    `text_files` says, of the dimension and then of each fact table, whether its types were inferred from text.
    """
    from_text_file, *facts_from_text = text_files or [False] * (1 + len(facts))
    key = [relation.column(part, "business_key") for part in conventions.business_key]
    surrogate = _optional(relation, conventions.surrogate_key, "surrogate_key")
    links = list(map(_bind_facts, _fact_names(conventions.facts), conventions.facts, facts, facts_from_text))
    by_key = [link.key_side for link in links if link.key]
    by_surrogate = [link.surrogate_side for link in links if link.surrogate and surrogate]
    bound = BoundDimension(
        name=name,
        conventions=conventions,
        relation=relation,
        key=key,
        surrogate=surrogate,
        valid_from=_typed(relation, conventions.valid_from, "valid_from", values.TIME_KINDS),
        valid_to=_typed(relation, conventions.valid_to, "valid_to", values.TIME_KINDS),
        current_flag=_optional(relation, conventions.current_flag, "current_flag", values.FLAG_KINDS),
        deleted_flag=_optional(relation, conventions.deleted_flag, "deleted_flag", values.FLAG_KINDS),
        loaded_at=_optional(relation, conventions.loaded_at, "loaded_at", values.TIME_KINDS),
        type1=[relation.column(part, "type1 column") for part in conventions.type1],
        type2=[relation.column(part, "type2 column") for part in conventions.type2],
        facts=links,
        key_join=JoinKey(relation, KeyColumns(key, from_text_file), by_key),
        surrogate_join=JoinKey(relation, KeyColumns([surrogate] if surrogate else [], from_text_file), by_surrogate),
    )
    _refuse_contradictions(bound)
    return bound


def _bind_facts(name: str, link: FactLink, relation: Relation, from_text_file: bool) -> BoundFacts:
    return BoundFacts(
        name=name,
        link=link,
        relation=relation,
        key=[relation.column(part, "business_key") for part in link.business_key],
        surrogate=_optional(relation, link.surrogate_key, "surrogate_key"),
        event_time=_optional(relation, link.time_column, "event_time", values.TIME_KINDS),
        measure=_optional(relation, link.measure, "measure", values.MEASURE_KINDS),
        from_text_file=from_text_file,
    )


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
    return None if wanted is None else _typed(relation, wanted, role, kinds)


def _typed(relation: Relation, wanted: str, role: str, kinds: Collection[Kind]) -> Column:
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
        if bound.conventions.unknown_member is not None:
            raise InputError(f"The unknown_member of {bound.name} is a surrogate key, so declare surrogate_key too.")
        for facts in bound.facts:
            if facts.surrogate:
                raise InputError(f"{facts.name} is linked by surrogate_key, but {bound.name} declares none.")
    if bound.valid_to.type.kind is Kind.DATE and bound.step % timedelta(days=1):
        raise InputError(
            f"The step of {bound.name} is {bound.conventions.step}, but {bound.valid_to.name!r} holds dates. "
            "Did you mean 'step: 1 day'?"
        )
    # These refuse a current_value or an unknown_member that does not fit its column.
    if bound.engine.path != "streamed":
        for side in (None, *bound.facts):
            bound.is_placeholder(side)
        if bound.current_flag:
            values.is_set(bound.engine, bound.current_flag, bound.conventions.current_value)
