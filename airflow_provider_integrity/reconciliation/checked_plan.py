"""A plan on which each engine has shown that it computes the types in use rightly."""

from collections.abc import Collection

from ..model.spec import Spec
from ..probe.known_answers.before_a_run import check_engine, needs_checking, require_transport
from ..probe.known_answers.questions import Topic
from ..probe.session import Session
from ..probe.types import Column
from .checksums import types_of
from .columns.pairing import SOURCE, TARGET, Relations
from .plan import ComparisonPlan, make_plan


def checked_plan(session: Session, relations: Relations, spec: Spec, whole: Collection[int] = ()) -> ComparisonPlan:
    """Only a plan tells which types are used. If an engine fails on them, it is made again, to stream that side."""
    plan = make_plan(session, relations, spec, whole)
    paths = [relation.engine.path for relation in relations]
    for side in (SOURCE, TARGET):
        if needs_checking(relations[side].engine):
            _check(plan, relations, side)
    is_as_planned = paths == [relation.engine.path for relation in relations]
    return plan if is_as_planned else make_plan(session, relations, spec, whole)


def _check(plan: ComparisonPlan, given: Relations, side: int) -> None:
    engine, other = given[side].engine, plan.relations[1 - side].engine
    columns = _used_columns(plan, given, side)
    types = [described.type for described in columns]
    if not engine.is_streamed:
        types += types_of(plan.relations[side], [one.expressions[side].bind(plan.relations) for one in plan.aggregates])
    pairs = [pair.types(plan.relations) for pair in plan.pairs]
    is_native = engine.hash_family is not None and engine.hash_family == other.hash_family
    unlike = [Topic(both[side], both[1 - side]) for both in pairs if is_native and both[SOURCE] != both[TARGET]]
    extras = {"sha256": not other.has_md5, "from_zone": any(rule.timezone for rule in plan.spec.rules.values())}
    extras["grid"] = any(pair.rule.tolerates for pair in plan.pairs)
    check_engine(engine, types, [name for name, is_used in extras.items() if is_used], unlike)
    require_transport(given[side], columns)


def _used_columns(plan: ComparisonPlan, given: Relations, side: int) -> list[Column]:
    """As they are stored, and as a transform gives them."""
    stored = [given[side].column(name) for name in dict.fromkeys(both[side] for both in plan.used) if name is not None]
    is_remote = plan.relations[side].engine is given[side].engine
    return stored + [
        plan.relations[side].column(name) for both in plan.transformed if is_remote and (name := both[side])
    ]
