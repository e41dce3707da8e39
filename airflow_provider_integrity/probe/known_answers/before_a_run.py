"""On an engine that has not been tried on a real server, a run first checks what its verdict will rest on.

After one wrong answer nothing that the engine computes is trusted: its rows are streamed, and compared in the
workspace. That still needs each value to arrive unchanged, so a column whose type does not is refused.
"""

from collections.abc import Iterable

from ...model.errors import RefusedError
from ..engines.base import Engine
from ..relation import Relation
from ..types import Column, ColumnType, Kind
from .examination import examine
from .questions import Topic
from .samples import samples

_ADVICE = "Run `integrity doctor` on that database to see what is wrong."


def needs_checking(engine: Engine) -> bool:
    """One that was streamed because of a wrong answer still does, and so does one that is told to stream."""
    return not (engine.tried_on_a_real_server or engine.is_local) and (
        not engine.is_streamed or engine.is_told_to_stream or bool(engine.marks)
    )


def check_engine(
    engine: Engine, types: Iterable[ColumnType], extras: Iterable[str] = (), pairs: Iterable[Topic] = ()
) -> None:
    """Ask about those that are new to this engine, in one query, and stream it if an answer is wrong."""
    if not needs_checking(engine):
        return
    wanted = frozenset(extras)
    is_known = any(topic.of is None and wanted <= topic.extras for topic in engine.marks)
    topics = [*[Topic(extras=wanted)] * (not is_known), *map(Topic, types), *pairs]
    if engine.is_told_to_stream:  # only the types that its SQL makes text of are at stake
        from ..engines.arrow_rows import stored_type

        topics = [topic for topic in topics if topic.of and stored_type(engine, topic.of) is None]
    if not (new := [topic for topic in dict.fromkeys(topics) if topic not in engine.marks]):
        return
    engine.session.progress(f"Checking the types on {engine.label}")
    marks = examine(engine, new)
    engine.marks |= marks
    if engine.is_told_to_stream:
        return
    if wrong := [f"{topic} ({own.misses[0].check})" for topic, own in marks.items() if own.misses]:
        engine.session.warn(
            f"{engine.label} gave wrong answers about {', '.join(dict.fromkeys(wrong))}, so its rows were fetched and"
            f" compared here, which is exact but slow. {_ADVICE}"
        )
        engine.path = "streamed"


def require_transport(relation: Relation, columns: Iterable[Column]) -> None:
    """Refuse a column whose type was checked, and does not reach the workspace unchanged."""
    engine = relation.engine
    for described in columns:
        marks = engine.marks.get(Topic(described.type))
        if marks is None:
            continue
        where = f"column {described.name!r} of {relation.label} has the type {described.type}"
        if samples(described.type) and not marks.travels:
            raise RefusedError(
                f"The {where}, whose values {engine.name} could not be shown to give exactly."
                f" Cast it in a query or a view, or exclude it. {_ADVICE}"
            )
        if _is_unknown(described.type):
            engine.session.warn(
                f"The {where}, for which there are no known answers. It is compared as {engine.name} prints it."
            )


def _is_unknown(of: ColumnType) -> bool:
    return any(_is_unknown(inner) for _, inner in of.fields) or not (of.kind is Kind.NULL or samples(of))
