"""A source and a target on any two engines, and shorthand for syncing them."""

import os
import signal
from collections import Counter
from dataclasses import dataclass, field

import pytest

from airflow_provider_integrity import Side, apply_sync, plan_sync, reconcile, undo_sync
from tests.support.repairs import interrupted, is_write

WRITTEN_TO = ("duckdb", "postgres", "mysql")
COLUMNS = "id INTEGER, name VARCHAR(20), amount DECIMAL(9, 2)"


def quick_on(*engines, among=WRITTEN_TO):
    """For a test that takes `target`. On the other engines it is slow."""
    params = [pytest.param(engine, marks=[pytest.mark.slow] * (engine not in engines)) for engine in among]
    return pytest.mark.parametrize("target", params, indirect=True)


@dataclass
class Pair:
    """The source's table is `src`, and the target's `tgt`."""

    source: object
    target: object
    spec: dict = field(default_factory=dict)

    @property
    def sides(self):
        source = Side(self.source.url, "src") if hasattr(self.source, "url") else self.source
        return source, Side(self.target.url, "tgt")

    def rows(self, columns="*"):
        return Counter(self.target.execute(f"SELECT {columns} FROM tgt"))

    def stored(self):
        """Each cell as the driver gives it, where 1.5 is not 1.50 and NaN is NaN."""
        query = "SELECT * FROM tgt" if self.target.engine == "mysql" else "SELECT CAST(tgt AS TEXT) FROM tgt"
        return Counter(map(repr, self.target.execute(query)))

    def reconcile(self):
        return reconcile(*self.sides, self.spec)

    def plan(self, **options):
        return plan_sync(*self.sides, self.spec, **options)

    def apply(self, approval, **options):
        return apply_sync(*self.sides, self.spec, approval=approval, **options)

    def sync(self, **options):
        return self.apply(self.plan(**options).digest, **options)

    def undo(self, digest, **options):
        return undo_sync(digest, self.sides[1], approval=f"undo:{digest}", **options)

    def sync_and_undo(self, columns="*", **options):
        """The result, and the rows in between. The undo must restore all."""
        before, result = self.stored(), self.sync(**options)
        between = self.rows(columns)
        if result.applied:
            assert self.undo(result.digest).rows_changed == result.rows_changed
        assert self.stored() == before
        return result, between


def build(source, target, wanted, held, columns=COLUMNS, target_columns=None, **spec):
    """`wanted` and `held` are VALUES lists."""
    for database, table, declared, rows in ((source, "src", columns, wanted), (target, "tgt", target_columns, held)):
        database.execute(f"CREATE TABLE {table} ({declared or columns})")
        if rows:
            database.execute(f"INSERT INTO {table} VALUES {rows}")
    return Pair(source, target, {"key": "id"} | spec)


def counts(result):
    return result.inserted, result.updated, result.deleted


def left(result):
    """The first cell of each key that is left, by the reason's name."""
    found = {}
    for group in result.left:
        found.setdefault(group.reason, []).extend(next(iter(key.values())) for key in group.keys)
    return {reason: sorted(keys) for reason, keys in found.items()}


def apply_until_killed(sides, spec, digest, before_write):
    """For a process of its own."""

    def is_step(statement):  # MySQL names a work table in a DELETE's first line, which `is_write` passes over
        return is_write(statement) or statement.startswith("DELETE")

    settings = interrupted(before_write, lambda: os.kill(os.getpid(), signal.SIGKILL), is_step)
    apply_sync(*sides, spec, approval=digest, delete_extra=True, settings=settings)
