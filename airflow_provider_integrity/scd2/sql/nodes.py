"""Small SQL nodes: columns, aliases, CASE and UNION.

They share the nodes that they are given: `sql` copies them later, and copying is most of the cost of a small audit.
"""

from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp

from ...probe.sql import Node, all_of, number, sql


def col(text: str, table: str | None = None) -> exp.Column:
    return exp.Column(this=_bare(text), table=_bare(table) if table else None)


def cols(names: Iterable[str], table: str | None = None) -> list[Node]:
    return [col(name, table) for name in names]


def named(node: Node, alias: str) -> exp.Alias:
    return exp.Alias(this=node, alias=_bare(alias))


def named_all(columns: Mapping[str, Node]) -> list[Node]:
    return [named(node, alias) for alias, node in columns.items()]


def at(rows: Node, alias: str) -> Node:
    """A table or a query, ready to follow FROM or JOIN."""
    source = rows.copy() if isinstance(rows, exp.Table) else exp.Subquery(this=rows)
    source.set("alias", exp.TableAlias(this=_bare(alias)))
    return source


def indicator(condition: Node) -> Node:
    """1 or 0, never NULL."""
    return exp.Case(ifs=[exp.If(this=condition, true=number(1))], default=number(0))


def switch(value: Node, outcomes: Iterable[tuple[int, Node]], default: Node | None = None) -> Node:
    branches = [exp.If(this=number(case), true=outcome) for case, outcome in outcomes]
    return exp.Case(this=value, ifs=branches, default=default)


def equal(left: Sequence[Node], right: Sequence[Node]) -> Node:
    return all_of(sql("$a = $b", a=a, b=b) for a, b in zip(left, right, strict=True))


def present(values: Iterable[Node]) -> Node:
    return all_of(sql("$value IS NOT NULL", value=value) for value in values)


def union_all(queries: Sequence[Node]) -> Node:
    if len(queries) == 1:
        return queries[0]
    half = len(queries) // 2
    return exp.Union(this=union_all(queries[:half]), expression=union_all(queries[half:]), distinct=False)


def numbers(alias: str, values: Iterable[int]) -> Node:
    """A table of one column, ready to follow JOIN."""
    return at(union_all([exp.Select(expressions=[named(number(n), alias)]) for n in values]), f"{alias}s")


def _bare(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=False)
