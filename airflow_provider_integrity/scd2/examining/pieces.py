"""What a baseline needs of each row of damage, to see that a finding has grown or changed."""

from collections.abc import Callable, Sequence
from functools import partial

from ...probe.engines.base import Engine
from ...probe.sql import Node, number, sql
from ...probe.types import Column
from ..checks import Reads
from ..checks.definition import Cells
from ..checks.selection import Target
from ..dimension import BoundDimension
from ..queries import values
from ..queries.nodes import col, named


def columns(bound: BoundDimension) -> dict[str, Callable[[Target], Node]]:
    """`cells` is a hash of the wrong values, the same on every engine, and `times` how often they are wrong."""
    return {"cells": partial(_cells, bound), "times": _times}


def inputs(bound: BoundDimension, targets: Sequence[Target]) -> list[Node]:
    """What `columns` reads, beside the columns that the rules do."""
    read = {Cells.END: [bound.valid_to], Cells.ATTRIBUTES: [*bound.type1, *bound.type2] or bound.attributes}
    return [
        named(_hash_of_cells(bound, described), cells.name.lower() + "_hash")
        for cells, described in read.items()
        if any(target.check.cells is cells for target in targets)
    ]


def cells_hash(audited: Engine, engine: Engine) -> Node:
    """The column `cells`, on the engine that `QueryRunner.with_md5` gave."""
    if audited.has_md5:
        return col("cells")
    text = sql("CAST(cells AS TEXT)")
    return sql("CASE WHEN $text = '0' THEN 0 ELSE $hashed END", text=text, hashed=engine.digest(text))


def _hash(engine: Engine, texts: Sequence[Node]) -> Node:
    """With no MD5, the text that `cells_hash` will hash."""
    return engine.portable_hash(texts) if engine.has_md5 else engine.exact_text(engine.joined(texts))


def _hash_of_cells(bound: BoundDimension, described: Sequence[Column]) -> Node:
    in_order = sorted(described, key=lambda each: each.name.casefold())
    texts = [values.as_text(bound.engine, values.cell(each), each.type) for each in in_order]
    return _hash(bound.engine, texts) if texts else number(0)


def _cells(bound: BoundDimension, target: Target) -> Node:
    engine, cells = bound.engine, target.check.cells
    if target.check.reads is Reads.FACTS:
        return _hash(engine, [bound.axis.text(col("event_at")), col("measured")])
    if cells is Cells.SURROGATE:
        return _hash(engine, [bound.surrogate_join.text(col("sk"), 0)])
    if cells is Cells.TYPE1:
        n = bound.conventions.type1.index(target.topic.column or "")
        of, both = bound.type1[n].type, [col(f"type1_{n}"), col(f"latest_{n}")]
        return _hash(engine, [v if of.kind in values.HELD_AS_TEXT else values.as_text(engine, v, of) for v in both])
    return col(cells.name.lower() + "_hash") if cells else number(0)


def _times(target: Target) -> Node:
    if target.check.reads is not Reads.FACTS:
        return number(1)
    return sql("facts * $weight", weight=sql(target.check.weight))
