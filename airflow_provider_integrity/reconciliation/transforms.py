"""`transform`: a column's values, as one side's own SQL gives them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields, replace

from sqlglot import exp

from ..model.errors import EngineError, InputError
from ..model.spec import Spec
from ..probe.relation import Relation, UntypedCells
from ..probe.sql import Node, numbered, sql
from ..probe.types import TEXT, Column, ColumnType
from .columns.pairing import SIDES, ColumnMap
from .expressions.binding import Expression, parse
from .expressions.rewrites import own_nodes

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
    """A text file's transforms wait until its columns are given types."""
    if not transforms or not (cells := rows.untyped):
        return _applied(rows, transforms)

    read = {names[one.side] for one in transforms.values() for names in one.columns.values()}
    own = _own_types(cells, sorted(filter(None, {*read, *transforms})), transforms)

    def read_as(types: Mapping[str, ColumnType]) -> Relation:
        typed = cells.read_as({**types, **{name: own[name] for name in transforms}})
        return _applied(replace(typed, untyped=None), transforms)

    def infer(asked: Sequence[str]) -> dict[str, ColumnType]:
        types = cells.infer([name for name in asked if name not in transforms])
        if results := [name for name in asked if name in transforms]:
            typed = read_as(own)
            types |= {name: typed.column(name).type for name in results}
        return types

    return replace(rows, untyped=UntypedCells(infer, read_as))


def _own_types(cells: UntypedCells, names: Sequence[str], transforms: Transforms) -> dict[str, ColumnType]:
    """Those of the cells, since the other side's are the results'. SQL that does not take one gets the text."""
    types = {name: TEXT if of.as_text else of for name, of in cells.infer(names).items()}
    typed = cells.read_as(types)
    for name, expression in transforms.items():
        try:
            _result_columns(typed, [_bound(expression, typed)])
        except EngineError as error:
            if error.retryable:
                raise
            types[name] = TEXT
    return types


def _result_columns(rows: Relation, values: Iterable[Node]) -> Sequence[Column]:
    return rows.engine.relation(exp.Subquery(this=rows.select(numbered(values))), rows.label).columns


def _applied(rows: Relation, transforms: Transforms) -> Relation:
    if not transforms:
        return rows
    rows = rows.to_compare(None)
    # As a plain relation, since a reader's own kind could go back to the stored values.
    rows = Relation(**{field.name: getattr(rows, field.name) for field in fields(Relation)}).readable()
    values = {name: _bound(expression, rows) for name, expression in transforms.items()}
    results = _result_columns(rows, values.values())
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
