"""The drifted cells of one column, and the patterns that are claimed of them."""

import json
import re
from dataclasses import dataclass
from typing import Any

from ...model.reconcile_result import Pattern
from ...probe.relation import Relation
from ...probe.sql import aliased, column, sql
from ...probe.types import ColumnType
from ..columns.pairing import SOURCE, TARGET, ColumnPair
from ..diff.differences import Differences, changed_column


@dataclass(frozen=True)
class DriftedCells:
    differences: Differences
    name: str
    index: int

    @property
    def count(self) -> int:
        return self.differences.tally.column_counts[self.name]

    @property
    def pair(self) -> ColumnPair:
        return self.differences.plan.pairs[self.index]

    @property
    def types(self) -> tuple[ColumnType, ColumnType]:
        return self.pair.types(self.differences.plan.relations)

    @property
    def keys(self) -> Relation:
        return self.differences.settled.where(column(changed_column(self.index)))

    def query(self, template: str, **slots: Any) -> list[tuple[Any, ...]]:
        """`$cells` is a query for the source's cell `s` and the target's `t`."""
        cells = self.keys.select(
            [aliased(self.differences.shown(self.index, side), name) for side, name in ((SOURCE, "s"), (TARGET, "t"))]
        )
        return self.keys.engine.rows(sql(template, cells=cells, **slots))

    def pattern(self, name: str, claim: str, count: int, rule: str | None = None, advice: str | None = None) -> Pattern:
        rows = f"all {count:,}" if count == self.count else f"{count:,} of the {self.count:,}"
        where = "the one row" if self.count == 1 else f"{rows} rows"
        key = self.name if re.fullmatch(r"\w+", self.name) else json.dumps(self.name)
        return Pattern(
            name=name,
            sentence=f"{claim.replace('{column}', self.name)}, in {where} where it differs.",
            kind="drifted",
            column=self.name,
            count=count,
            rule=rule and f"rules: {{{key}: {{{rule}}}}}",
            advice=advice,
        )

    def lossy_pattern(self, name: str, claim: str, count: int, verb: str, tolerance: str | None = None) -> Pattern:
        """Of lost digits. `tolerance` is one that passes these and nothing else, if there is one."""
        # The rows of a repeated key are compared exactly.
        if tolerance and not self.keys.where(sql("source_rows > 1 OR target_rows > 1")).count_rows():
            return self.pattern(name, claim, count, f"tolerance: {tolerance}")
        advice = f"No tolerance accepts just this. If it is intended, {verb} the source's values too, in a query."
        return self.pattern(name, claim, count, advice=advice)
