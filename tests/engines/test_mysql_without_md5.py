"""MySQL 9.6, which has no MD5, against every other engine.

The pairs are direct because an engine hashes by SHA-256 only when it meets this server, and never against DuckDB.
"""

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.probe.engines.base import Engine, text_digest
from airflow_provider_integrity.probe.engines.postgres import PostgresEngine
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import sql, string
from airflow_provider_integrity.sources.locations import open_database
from tests.support import type_samples
from tests.support.cases import nonzero_totals
from tests.support.engines import PUSHDOWN

OTHERS = ["duckdb", *PUSHDOWN, "mysql9"]
ROWS = 400


def orders(database, table="orders", changed=None):
    database.execute(f"CREATE TABLE {table} (id VARCHAR(20), note VARCHAR(20), amount DECIMAL(9, 2))")
    notes = ["'é|~☃'", "NULL", "''", "'~N'"]
    lines = (f"('key {n}', {notes[n % 4]}, {n + (n == changed)}.50)" for n in range(ROWS))
    database.execute(f"INSERT INTO {table} VALUES {', '.join(lines)}")
    return Side(database.url, table)


def test_the_server_lacks_md5(mysql9):
    with pytest.raises(Exception, match="MD5 does not exist"):
        mysql9.execute("SELECT MD5('a')")


@pytest.mark.parametrize("engine", OTHERS)
def test_each_engine_gives_the_known_sha256(engine, new_database):
    with Session() as session:
        server = open_database(session, new_database(engine).url)
        row = server.joined([string("é|"), sql("CAST(NULL AS TEXT)")])
        hashes = [server.sha256_digest(string("abc")), server.sha256_digest(row)]
        (found,) = server.rows(sql("SELECT $hashes", hashes=hashes))
    assert list(map(int, found)) == [0xBA7816BF8F01CFE, text_digest("é~!|~N|", "sha256")]


@pytest.mark.parametrize("engine", OTHERS)
@pytest.mark.slow
def test_the_work_stays_on_the_servers(engine, mysql9, new_database):
    other = new_database(engine)
    source, same, damaged = orders(mysql9), orders(other), orders(other, "damaged", changed=7)

    clean, divergent = reconcile(source, same, key="id"), reconcile(damaged, source, key="id")

    assert (clean.verdict, clean.source.rows_moved, clean.target.rows_moved) == ("match", 0, 0)
    assert [(*one.key.values(), one.kind) for one in divergent.differences] == [("key 7", "drifted")]
    assert 0 < divergent.target.rows_moved < 10


def test_every_type_hashes_as_it_does_in_duckdb_and_differs_from_its_neighbour(mysql9, new_database, monkeypatch):
    families = [family for family in type_samples.families_on("mysql", "duckdb") if family.name != "uuid"]  # MariaDB's
    monkeypatch.setattr(type_samples, "FAMILIES", families)
    local = new_database("duckdb")
    for database in (mysql9, local):
        type_samples.create_samples(database)

    same, shifted = (
        reconcile(Side(local.url, "original"), Side(mysql9.url, table), key="id") for table in ("original", "shifted")
    )

    assert (same.verdict, same.target.rows_moved) == ("match", 0)
    assert {one.key["id"]: list(one.columns) for one in shifted.differences} == {
        row_id: [f"c_{family.name}"] for row_id, family, _ in type_samples.cells(families)
    }


def test_aggregates_take_no_scan_of_their_own(mysql9, postgres):
    def rows_read():
        return int(mysql9.execute("SHOW GLOBAL STATUS LIKE 'Handler_read_rnd_next'")[0][1])

    sides, spec = (orders(mysql9), orders(postgres)), {"aggregates": [{"name": "last", "expr": "MAX(id)"}]}
    idle, before = -rows_read() + rows_read(), rows_read()
    assert reconcile(*sides, spec).verdict == "match"
    assert ROWS <= rows_read() - before - idle < 2 * ROWS


def test_an_engine_with_no_sha256_is_compared_row_by_row_with_it_alone(mysql9, postgres, mysql, monkeypatch):
    monkeypatch.setattr(PostgresEngine, "sha256_digest", Engine.sha256_digest)
    source, same, damaged = orders(mysql9), orders(postgres), orders(postgres, "damaged", changed=7)

    clean = reconcile(source, same, key="id")

    assert (clean.verdict, clean.source.rows_moved) == ("match", ROWS)
    assert nonzero_totals(reconcile(source, damaged, key="id")) == {"drifted": 1}
    assert reconcile(orders(mysql), same, key="id").source.rows_moved == 0
