"""The hash between two PostgreSQL databases behaves as a random one does, on data as regular as can be."""

import pytest

from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column
from airflow_provider_integrity.sources.locations import open_database

GRID = "FROM generate_series(-250, 249) AS a, generate_series(-250, 249) AS b"


@pytest.mark.parametrize(
    "cells",
    [
        "a AS x, b AS y",
        "a * 4294967296 + b AS x",
        "(a * 10000)::numeric(20, 2) AS x, (b / 100.0)::numeric(9, 2) AS y",
        "DATE '2000-01-01' + a AS x, NULLIF(b, 0) AS y",
        "'ORD-' || a AS x, 'LN-' || b AS y",
    ],
)
def test_rows_and_swaps_collide_no_more_than_chance(postgres, cells):
    postgres.execute(f"CREATE TABLE t AS SELECT a, b, {cells} {GRID}")
    with Session() as session:
        engine = open_database(session, postgres.url)
        forms = [engine.native_form(column(one.name), one.type, one.type) for one in engine.table("t").columns[2:]]
        hashed = engine.render(engine.native_hash(forms))
    hashes = {(a, b): value for a, b, value in postgres.execute(f"SELECT a, b, {hashed} FROM t")}
    swaps = [
        hashes[a, b] + hashes[a + 1, b + 1] - hashes[a, b + 1] - hashes[a + 1, b] for a, b in hashes if max(a, b) < 249
    ]

    assert len(set(hashes.values())) == len(hashes)
    assert 0 not in swaps
    # By chance, 250,000 values share 32 bits about 7 times, and about 4 sums have 16 bits of zeros.
    for shift in (0, 32):
        assert len(hashes) - len({value >> shift & 0xFFFFFFFF for value in hashes.values()}) < 25
    assert sum(swap & 0xFFFF == 0 for swap in swaps) < 16
