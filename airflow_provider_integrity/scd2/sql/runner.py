"""Run queries in named steps: scratch tables in the workspace, and CTEs where the audit may only SELECT."""

import itertools
import re
from collections.abc import Generator, Iterator
from decimal import Decimal
from typing import Any

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.sql import Node, sql, verbatim
from ...probe.workspace.transfer import pull
from ..finding_ids import IdNumbers
from .nodes import at, named

_STEP_NAME = re.compile(r"integrity_[a-z_]+_\d+")


class QueryRunner:
    def __init__(self, engine: Engine, *, scratch: bool) -> None:
        self.engine = engine
        self.scratch = scratch
        self.ids = IdNumbers()
        self._definitions: dict[str, str] = {}
        self._serial = itertools.count(1)

    def define(self, role: str, query: Node) -> Node:
        """A table that stands for the query, which runs wherever it is read."""
        name = f"integrity_{role}_{next(self._serial)}"
        self._definitions[name] = self.engine.render(query)
        return exp.Table(this=exp.Identifier(this=name, quoted=False))

    def keep(self, role: str, query: Node) -> Node:
        """As `define`, but run just once where there is scratch space."""
        if not self.scratch:
            return self.define(role, query)
        return self.engine.session.workspace.store(self.complete(query), self.engine.label, self.engine).source

    def with_md5(self, rows: Node) -> tuple["QueryRunner", Node]:
        """A table, and a runner whose hashes of it may be stored. An engine with no MD5 hands the rows over."""
        if self.engine.has_md5:
            return self, rows
        query = self.engine.render(self.complete(sql("SELECT * FROM $rows", rows=at(rows, "r"))))
        copy = pull(self.engine.relation(exp.Table(this=verbatim(f"({query})")), self.engine.label))
        return QueryRunner(copy.engine, scratch=True), copy.select([sql("*")])

    def complete(self, query: Node) -> Node:
        """The query, after the definitions that it needs."""
        statement = self.engine.render(query)
        wanted = set(_STEP_NAME.findall(statement))
        needed: list[str] = []
        for name, definition in reversed(self._definitions.items()):
            if name in wanted:
                wanted.update(_STEP_NAME.findall(definition))
                needed.append(f"{name} AS ({definition})")
        return verbatim(f"WITH {', '.join(reversed(needed))} {statement}" if needed else statement)

    def rows(self, query: Node) -> list[tuple[Any, ...]]:
        return list(self.stream(query))

    def stream(self, query: Node) -> Iterator[tuple[Any, ...]]:
        for batch in self.batches(query):
            yield from batch

    def batches(self, query: Node) -> Generator[list[tuple[Any, ...]]]:
        """The rows of a SELECT. Its results are renamed, so it may not order or group by their aliases."""
        # Some drivers merge result columns that have one name.
        query = query.copy()
        results = enumerate(each.unalias() for each in query.expressions)
        query.set(
            "expressions", [each if isinstance(each, exp.Column) else named(each, f"r{n}") for n, each in results]
        )
        yield from self.engine.batches(self.complete(query))

    def counts(self, query: Node) -> list[int]:
        """The one row of a query of counts and sums."""
        return [whole(value) for value in self.rows(query)[0]]

    def has_rows(self, rows: Node) -> bool:
        return bool(self.rows(sql("SELECT 1 FROM $rows LIMIT 1", rows=at(rows, "r"))))


def whole(total: object) -> int:
    """A sum of integers, however the driver gives it. The sum of no rows is 0."""
    return int(Decimal(str(total or 0)))
