"""Which rows are later than the spec's cutoff."""

from datetime import datetime, timedelta

from ...probe.relation import Relation
from ...probe.sql import Node, sql, string
from ...probe.types import INSTANTS, ColumnType, Kind, NoPortableFormError
from ...probe.workspace.casts import read_text
from ..columns.pairing import SIDES, TARGET
from ..plan import ComparisonPlan

_CLOCKS_AHEAD = timedelta(days=1)  # more than any zone's offset


def is_late(plan: ComparisonPlan, side: int) -> Node:
    """NULL for a cell that cannot be read as a time. A server reads no text as one, and in no zone."""
    name, relation = plan.cutoff[side], plan.relations[side]
    if plan.spec.cutoff is None or name is None:
        return sql("FALSE")
    engine, of = relation.engine, relation.column(name).type
    zone = None if of.zoned else plan.names.rule(plan.cutoff).timezone
    moment = engine.text(relation.cell(name), of)
    if engine.is_local:
        moment = read_text(engine, moment, ColumnType(Kind.TIMESTAMP), zone)
    elif zone or of.kind not in INSTANTS:
        raise NoPortableFormError
    late = _is_after(moment, plan.spec.cutoff.at)
    if side == TARGET:  # a time that has not come yet is no late write but damage, which no later cutoff would reach
        latest = max(plan.session.started_at.replace(tzinfo=None), plan.spec.cutoff.at)
        future = _is_after(moment, min(latest, datetime.max - _CLOCKS_AHEAD) + _CLOCKS_AHEAD)
        late = sql("$late AND NOT $future", late=late, future=future)
    return sql("$cell IS NOT NULL AND $late", cell=relation.cell(name), late=late)


def _is_after(moment: Node, limit: datetime) -> Node:
    at = limit.isoformat(sep=" ", timespec="microseconds").rstrip("0").rstrip(".")
    # Years of four digits sort as text.
    template = "$moment NOT LIKE '%(BC)%' AND ($moment > $at OR $moment LIKE '_____-__-__%')"
    return sql(template, moment=moment, at=string(at))


def warn_if_unreadable(plan: ComparisonPlan, side: int, rows: Relation, is_unreadable: Node) -> None:
    if (name := plan.cutoff[side]) and rows.aggregate(sql("BOOL_OR($condition)", condition=is_unreadable))[0]:
        plan.session.warn(
            f"Some of the {SIDES[side]}'s {name!r} cannot be read as times, so the cutoff misses those rows."
        )
