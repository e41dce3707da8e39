"""Many small PostgreSQL tables: one run for them all, against a run of the command for each."""

from dataclasses import replace

from tests.support.servers import postgres_database
from tests.support.servers_launch import Server, run_postgres

from .measuring import Bench
from .targets import FEW_TABLES, MANY_TABLES

_ROWS = 100


def database(bench: Bench) -> None:
    many = max(200 // bench.shrink, 10)
    with run_postgres() as server:
        for work, count in ((FEW_TABLES, many // 10), (MANY_TABLES, many)):
            sides = {side: _tables(server, count) for side in ("source", "target")}
            bench.measure(work, "integrity", "ours:whole_database", count, **sides)
        once = replace(bench, runs=1)  # it is 200 runs already
        once.measure(MANY_TABLES, "a command for each", "ours:table_by_table", many, count=many, **sides)


def _tables(server: Server, count: int) -> str:
    made = postgres_database(server)
    for number in range(count):
        made.execute(
            f"CREATE TABLE t{number} (id int PRIMARY KEY, name varchar(20) NOT NULL, amount numeric(9,2), day date);"
            f" INSERT INTO t{number} SELECT n, 'name ' || n, n / 4.0, date '2026-01-01' + n"
            f" FROM generate_series(1, {_ROWS}) AS n"
        )
    return made.url
