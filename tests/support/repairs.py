"""A small dimension and its facts on any engine, and shorthand for repairing them."""

import os
import signal
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from airflow_provider_integrity import Settings, apply_repair, audit, plan_repair, undo_repair

TIMESTAMPS = {"mysql": "DATETIME(6)", "trino": "TIMESTAMP(6)"}
HIGH = datetime(9999, 12, 31)
WINDOW = {"table": "dim", "business_key": "id", "valid_from": "valid_from", "valid_to": "valid_to"}
"""The least that declares a dimension."""


def day(number):
    """Tests give times as days of 2026."""
    return datetime(2026, 1, 1) + timedelta(days=number) if isinstance(number, int | float) else number


# Each row: surrogate key, business key, segment, start, end, flag.
DAMAGED = [
    (1, "a", "old", 0, None, "Y"),  # never closed
    (2, "a", "new", 10, None, "Y"),
    (3, "A", "old", 0, None, "Y"),  # healthy, and the same key to a collation that ignores case
    (4, "twin", "old", 0, 5, "N"),
    (4, "twin", "old", 0, 5, "N"),
    (4, "twin", "old", 0, 5, "N"),
    (5, "twin", "new", 5, None, "Y"),
    (6, "high", "old", 0, HIGH, "Y"),
    (7, "unflagged", "old", 0, None, "N"),
    (8, "nested", "old", 0, None, "Y"),  # for a person
    (9, "nested", "new", 3, 4, "N"),
]
UNCLOSED = DAMAGED[:2]
REPAIRED = [
    (1, "a", "old", 0, 10, "N"),
    *DAMAGED[1:4],
    DAMAGED[6],
    (6, "high", "old", 0, None, "Y"),
    (7, "unflagged", "old", 0, None, "Y"),
    *DAMAGED[9:],
]
# Each fact: surrogate key, business key, time, amount. Once repointed, two of them look like a third.
FACTS = [(1, "a", 3, 1), (1, "a", 12, 20), (1, "a", 12, 20), (2, "a", 12, 20), (3, "A", 12, 20), (99, "twin", 6, 300)]
REPOINTED = [FACTS[0], *[(2, "a", 12, 20)] * 3, FACTS[4], (5, "twin", 6, 300)]


@dataclass
class Warehouse:
    database: object
    dimension: dict = field(default_factory=dict)

    @property
    def conventions(self):
        return {"dimensions": {"dim": self.dimension}}

    def rows(self, table="dim"):
        return Counter(self.database.execute(f"SELECT * FROM {table}"))

    def state(self):
        return [self.rows(part["table"]) for part in (self.dimension, *self.dimension.get("facts", ()))]

    def findings(self):
        return audit(self.conventions, self.database.url, max_findings=100_000).findings

    def plan(self, **options):
        return plan_repair(self.conventions, self.database.url, **options)

    def apply(self, approval, **options):
        return apply_repair(self.conventions, self.database.url, approval=approval, **options)

    def repair(self, **options):
        return self.apply(self.plan(**options).digest, **options)

    def undo(self, digest, **options):
        return undo_repair(digest, self.conventions, self.database.url, approval=f"undo:{digest}", **options)

    def insert(self, table, rows):
        if rows:
            lines = (f"({', '.join(map(self._literal, row))})" for row in rows)
            self.database.execute(f"INSERT INTO {table} VALUES {', '.join(lines)}")

    def _literal(self, value):
        if isinstance(value, datetime):
            return f"'{value}'" if self.database.engine == "sqlite" else f"TIMESTAMP '{value}'"
        if isinstance(value, str):
            escaped = value.replace("\\", "\\\\") if self.database.engine in ("mysql", "snowflake") else value
            return "'" + escaped.replace("'", "''") + "'"
        return "NULL" if value is None else str(value)


def versions(rows):
    return Counter((sk, key, segment, day(start), day(end), flag) for sk, key, segment, start, end, flag in rows)


def sales(rows):
    return Counter((sk, key, day(time), amount) for sk, key, time, amount in rows)


def build(database, rows=DAMAGED, facts=None, *, text="VARCHAR(60)", flag="VARCHAR(9)", options="", **conventions):
    time = TIMESTAMPS.get(database.engine, "TIMESTAMP")
    database.execute(
        f"CREATE TABLE dim (sk INTEGER, id {text}, segment VARCHAR(20), valid_from {time}, valid_to {time},"
        f" is_current {flag}) {options}"
    )
    declared = {"table": "dim", "business_key": "id", "surrogate_key": "sk", "type2": ["segment"]}
    declared |= {"valid_from": "valid_from", "valid_to": "valid_to", "current_flag": "is_current"}
    warehouse = Warehouse(database, declared | conventions)
    warehouse.insert("dim", list(versions(rows).elements()))
    if facts is not None:
        database.execute(f"CREATE TABLE sales (sk INTEGER, id {text}, sold_at {time}, amount DECIMAL(12, 2))")
        warehouse.insert("sales", list(sales(facts).elements()))
        link = {"table": "sales", "surrogate_key": "sk", "business_key": "id", "event_time": "sold_at"}
        warehouse.dimension["facts"] = [link | {"measure": "amount"}]
    return warehouse


def reasons(result, check):
    return " ".join(finding.reason for finding in result.left if finding.check == check)


def is_write(statement):
    """Whether it is a step of the transaction that changes a user's table or the record, or that ends it."""
    head = statement.split("\n")[0].split("(")[0]
    changes = head.startswith(("INSERT", "UPDATE", "DELETE", "COMMIT", "CREATE TABLE IF"))
    return changes and not any(work in head for work in ("_part_", "_undo_", "_rehearsal", "scratch_"))


def interrupted(before_write, fault, is_step=is_write):
    """Settings under which `fault` is called just before that write, counted from 0."""
    seen = []

    def on_sql(_, statement):
        if is_step(statement):
            seen.append(statement)
            if len(seen) == before_write + 1:
                fault()

    return Settings(on_sql=on_sql)


def apply_until_killed(conventions, url, digest, before_write):
    """For a process of its own."""
    settings = interrupted(before_write, lambda: os.kill(os.getpid(), signal.SIGKILL))
    apply_repair(conventions, url, approval=digest, settings=settings)
