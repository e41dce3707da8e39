"""`transform`: a column's values, as one side's own SQL gives them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace

from sqlglot import exp

from ...model.errors import InputError
from ...model.spec import Spec
from ...probe.relation import Relation, UntypedCells
from ...probe.sql import Node, numbered, sql
from ...probe.types import Column, ColumnType
from ..expressions.binding import Expression, parse
from ..expressions.rewrites import own_nodes
from .pairing import SIDES, ColumnMap

Transforms = dict[str, Expression]
"""One side's, by its own name for the column."""
_NOT_FOR_EACH_ROW = (exp.AggFunc, exp.Explode, exp.Unnest)


def parse_transforms(spec: Spec, side: int, relation: Relation, names: ColumnMap) -> Transforms:
    parsed: Transforms = {}
    for written, transform in spec.transform.items():
        what = f"transform of {written!r}"
        if expression := parse(None, transform.of(SIDES[side]), side, relation, names, what):
            if any(isinstance(node, _NOT_FOR_EACH_ROW) for node in own_nodes(expression.tree)):
                raise _changes_rows(what)
            if parsed.setdefault(names.on_side(written, side, "transformed column"), expression) is not expression:
                raise InputError("Two entries under transform name the same column.")
    return parsed


def transformed(rows: Relation, transforms: Transforms) -> Relation:
    """A text file's column that is transformed gets the type of its own cells, since the other side's is the result's."""
    if not transforms or not (cells := rows.untyped):
        return _applied(rows, transforms)

    def read_as(types: Mapping[str, ColumnType]) -> Relation:
        typed = cells.read_as({**types, **cells.infer(list(transforms))})
        return _applied(replace(typed, untyped=None), transforms)

    def infer(asked: Sequence[str]) -> dict[str, ColumnType]:
        types = cells.infer([name for name in asked if name not in transforms])
        if results := [name for name in asked if name in transforms]:
            read = {names[one.side] for one in transforms.values() for names in one.columns.values()}
            typed = read_as(cells.infer(sorted(filter(None, read))))
            types |= {name: typed.column(name).type for name in results}
        return types

    return replace(rows, untyped=UntypedCells(infer, read_as))


def _applied(rows: Relation, transforms: Transforms) -> Relation:
    if not transforms:
        return rows
    # As a plain relation, since a reader's own kind could go back to the stored values.
    rows = Relation(**{field.name: getattr(rows, field.name) for field in fields(Relation)}).readable()
    values = {name: _bound(expression, rows) for name, expression in transforms.items()}
    results = rows.engine.relation(exp.Subquery(this=rows.select(numbered(values.values()))), rows.label).columns
    changed = {
        name: (Column(name, result.type, alias=rows.column(name).alias), value)
        for (name, value), result in zip(values.items(), results, strict=True)
    }
    derived = rows.derive([changed.get(one.name) or (one, rows.cell(one.name)) for one in rows.columns])
    _check_row_count(rows, derived, transforms.values())
    return derived


def _bound(expression: Expression, rows: Relation) -> Node:
    root = exp.Paren(this=expression.tree.copy())
    for reference in [node for node in own_nodes(root) if isinstance(node, exp.Column)]:
        reference.replace(rows.cell(expression.columns[reference.name][expression.side] or reference.name))
    return root


def _check_row_count(before: Relation, after: Relation, expressions: Collection[Expression]) -> None:
    """No parser knows every function that sums rows up or returns several."""
    calls = [
        one.what
        for one in expressions
        if any(
            not isinstance(node, exp.Cast | exp.Case | exp.If | exp.Connector) for node in one.tree.find_all(exp.Func)
        )
    ]
    template = "SELECT COUNT(*) AS n FROM $before UNION ALL SELECT COUNT(*) AS n FROM $after"
    if calls and len(set(before.engine.rows(sql(template, before=before.aliased(), after=after.aliased())))) > 1:
        raise _changes_rows(" or the ".join(calls))


def _changes_rows(what: str) -> InputError:
    return InputError(f"The {what} must give one value for each row, so it cannot sum rows up or return several.")
