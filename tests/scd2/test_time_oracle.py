"""Dated facts and numbered windows against the oracle, and zone conversions in SQL against Python's."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_provider_integrity import audit
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column
from airflow_provider_integrity.scd2.sql.time_zones import Conversion, years_of
from airflow_provider_integrity.sources.locations import open_database
from tests.scd2.test_oracle import assert_agrees
from tests.support.scd2_tables import create, random_tables
from tests.support.time_stars import HeldShape

SHAPES = [
    HeldShape(facts="yyyymmdd"),
    HeldShape("closed_closed", windows="epoch_seconds", facts="yyyymmdd", by_surrogate=False),
    HeldShape(windows="sequence", facts="sequence"),
]


@pytest.mark.parametrize(
    "engine", ["duckdb", *(pytest.param(e, marks=pytest.mark.slow) for e in ("postgres", "mysql"))]
)
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_findings_and_impact(new_database, engine, seed):
    shape, database = SHAPES[seed], new_database(engine)
    rows, facts = random_tables(shape, random.Random(seed), members=60)
    if shape.windows == "sequence":  # which has no future
        rows = [row for row in rows if (row.start or 0) < 100]
    facts = list(map(shape.as_happened, facts))
    assert_agrees(audit(shape.write(database, rows, facts), database.url), rows, facts, shape)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("America/Sao_Paulo", "Europe/London"),
        pytest.param("America/New_York", None, marks=pytest.mark.slow),
        pytest.param("Pacific/Apia", "Australia/Lord_Howe", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_sql_converts_every_quarter_hour_as_zoneinfo_does(new_database, source, target):
    database, conversion = new_database("duckdb"), Conversion(source, target)
    create(database, "moments", {"moment": "TIMESTAMP"}, [(datetime(9999, 12, 31),), (datetime(1, 1, 1),)])
    database.execute(
        "INSERT INTO moments FROM range(TIMESTAMP '2011-01-01', TIMESTAMP '2012-01-03', INTERVAL 15 MINUTE)"
    )
    readings = (conversion.earliest, conversion.plain, conversion.latest)
    with Session() as session:
        table, moment = open_database(session, database.url).table("moments"), column("moment")
        converted = [conversion.in_sql(table.engine, moment, years_of(table, moment), read) for read in readings]
        rows = table.engine.rows(table.select([moment, *converted]))
    for local, earliest, plain, latest in rows:
        assert [earliest, plain, latest] == [read(local) for read in readings]
        assert earliest <= plain <= latest
        assert latest - earliest <= timedelta(hours=2)
        if local.year == 2011:
            utc = local.replace(tzinfo=ZoneInfo(source)).astimezone(UTC)
            assert plain == utc.astimezone(ZoneInfo(target or "UTC")).replace(tzinfo=None)
