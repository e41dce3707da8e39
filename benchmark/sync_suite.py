"""Planning and applying a sync between PostgreSQL tables, beside the reconcile that finds the same defects."""

from airflow_provider_integrity.lab import simulate
from tests.support.servers_launch import run_postgres

from .files_suite import planted_keys
from .measuring import Bench
from .postgres_suite import key_only, load
from .targets import LARGE_SYNC, SYNC

_KINDS_OF_DEFECT = 5


def sync(bench: Bench) -> None:
    rows = max(1_000_000 // bench.shrink, 4000)
    with run_postgres() as server:
        for work, rate in ((SYNC, 0.0025), (LARGE_SYNC, 0.025)):
            pair = simulate(bench.folder / work, rows, rate=rate)
            sides = {"source": load(server, pair.source), "target": load(server, pair.target), "spec": key_only(bench)}
            bench.measure(work, "integrity, reconcile", "ours:reconcile", planted_keys(pair), **sides)
            truth = {"rows_changed": round(rows * rate) * _KINDS_OF_DEFECT, "matches": True}
            bench.measure(work, "integrity", "ours:sync", truth, **sides)
