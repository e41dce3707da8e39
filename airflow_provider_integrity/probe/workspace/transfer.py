"""Bring a relation's rows into the workspace, exactly and in bounded memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..engines.base import Engine
from ..engines.generic.readings import UNTYPED
from ..relation import Relation
from ..session import Session
from ..sql import Node, column, name, sql, verbatim
from ..types import NESTED, Column, ColumnType, Kind
from .casts import storage_type
from .python_functions import canonical_json

_HUGEINT = ColumnType(Kind.INTEGER, "HUGEINT", precision=39, scale=0)


def pull(relation: Relation) -> Relation:
    """A copy of the rows in a scratch table, with the same column names and logical types."""
    engine = relation.engine
    if engine.is_local:
        stored = engine.session.workspace.store(relation.select([sql("*")]), relation.label, engine)
        return replace(relation, source=stored.source)
    if not engine.gave_wrong_answers and (arrow := engine.export_arrow(relation)):
        from .arrow import load_batches

        with closing(arrow.batches) as batches:
            stored = load_batches(engine.session.workspace.new_engine(relation.label), arrow.schema, batches)
        return _with_types(stored, list(map(_as_arrived, arrow.columns, stored.columns)))
    return load_texts(engine.session, *engine.export(relation), relation.label)


def _as_arrived(described: Column, stored: Column) -> Column:
    """Where the engine did not know a column's type, Arrow's stands."""
    return replace(described, type=stored.type) if described.type is UNTYPED else described


def load_texts(
    session: Session, columns: Sequence[Column], batches: Iterable[Sequence[Sequence[Any]]], label: str
) -> Relation:
    """A workspace relation from rows of canonical texts.

    A column gets a DuckDB type if that holds every one of its values, and else stays `as_text`.
    """
    import pyarrow

    engine, table = session.workspace.new_engine(label), session.workspace.new_table()
    names = [f"c{index}" for index in range(len(columns))]
    definitions = [engine.native("{name} VARCHAR", name=name(text)) for text in names]
    engine.rows(engine.native("CREATE TABLE {table} ({definitions})", table=table, definitions=definitions))
    for batch in batches:
        if not batch:
            continue
        session.pause(0)
        arrays = [pyarrow.array(cells, pyarrow.large_string()) for cells in zip(*batch, strict=True)]
        engine.connection.register("batch", pyarrow.table(arrays, names=names))
        try:
            engine.fetch_all(engine.render(sql("INSERT INTO $table SELECT * FROM batch", table=table)))
        finally:
            engine.connection.unregister("batch")
    return _with_types(engine.relation(table, label), columns)


def _with_types(stored: Relation, columns: Sequence[Column]) -> Relation:
    """Its texts are read as the columns' types. What has a type already keeps it."""
    pairs = list(zip(stored.columns, columns, strict=True))
    texts = {held: wanted for held, wanted in pairs if held.type.kind is Kind.TEXT}
    read = dict(zip(texts, _read_texts(stored, texts), strict=True))
    values = [read.get(held) or _kept(held, wanted) for held, wanted in pairs]
    return stored.derive(list(_with_unique_aliases(values)))


def _kept(held: Column, wanted: Column) -> tuple[Column, Node]:
    if (wanted.type.kind, held.type.kind) == (Kind.INTEGER, Kind.DECIMAL):  # Arrow has no wider integer than 64 bits
        return Column(wanted.name, _HUGEINT), sql("CAST($cell AS HUGEINT)", cell=column(held.name))
    return Column(wanted.name, held.type), column(held.name)


def _read_texts(stored: Relation, texts: Mapping[Column, Column]) -> Iterator[tuple[Column, Node]]:
    if not texts:
        return
    engine, columns = stored.engine, list(texts.values())
    cells = [column(held.name) for held in texts]
    casts = [_cast(engine, cell, described.type) for cell, described in zip(cells, columns, strict=True)]
    typed = stored.derive(list(zip(texts, casts, strict=True)))
    conversions = list(zip(cells, casts, columns, engine.describe(typed.aliased()), strict=True))
    losses = [_is_lossy(engine, cell, cast, wanted.type, held.type) for cell, cast, wanted, held in conversions]
    for (cell, cast, described, stored_as), lost in zip(conversions, stored.aggregate(*losses), strict=True):
        of = described.type
        if lost or storage_type(of) is None:
            yield Column(described.name, replace(of, as_text=True)), cell
        elif of.kind is Kind.NULL:
            yield described, cell
        elif of.zoned:
            zoned = "TIMESTAMPTZ_NS" if stored_as.type.precision == 9 else "TIMESTAMP WITH TIME ZONE"
            held = replace(stored_as.type, native=zoned, zoned=True)
            yield Column(described.name, held), engine.native("CAST({v} AS {t})", v=cast, t=verbatim(zoned))
        else:
            yield Column(described.name, stored_as.type), cast


def _with_unique_aliases(values: Sequence[tuple[Column, Node]]) -> Iterator[tuple[Column, Node]]:
    taken = set()
    for index, (described, value) in enumerate(values):
        is_taken = described.name.lower() in taken
        taken.add(described.name.lower())
        yield replace(described, alias=f"{described.name} (twin {index})") if is_taken else described, value


def _cast(engine: Engine, cell: Node, of: ColumnType) -> Node:
    stored = storage_type(of) or "VARCHAR"
    if of.kind is Kind.BINARY:
        return engine.native("unhex({v})", v=cell)
    template = "TRY_CAST(TRY_CAST({v} AS JSON) AS {type})" if of.kind in NESTED else "TRY_CAST({v} AS {type})"
    return engine.native(template, v=cell, type=verbatim(stored))


def _is_lossy(engine: Engine, cell: Node, cast: Node, of: ColumnType, stored_as: ColumnType) -> Node:
    """An aggregate that is true if the cast changes any value."""
    if of.kind in (Kind.TEXT, Kind.BINARY, Kind.NULL) or storage_type(of) is None:
        return sql("COUNT(*) < 0")
    if of.kind is Kind.FLOAT:
        return sql("COUNT($cell) <> COUNT($cast)", cell=cell, cast=cast)
    back = engine.text(cast, stored_as)
    if of.kind in NESTED:
        cell, back = canonical_json(engine, cell), canonical_json(engine, back)
    return sql("BOOL_OR($back IS DISTINCT FROM $cell)", back=back, cell=cell)
