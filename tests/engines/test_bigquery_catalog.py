"""BigQuery's catalog, through the real client, over canned replies."""

import pytest

from airflow_provider_integrity.model.spec import Spec
from airflow_provider_integrity.probe.catalog import declared_table, list_schema
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.reconciliation.plan import make_plan
from airflow_provider_integrity.reconciliation.schema_differences import find_schema_differences
from airflow_provider_integrity.sources.locations import open_database
from tests.support.bigquery_server import DATASET, PROJECT, URL, Canned, serving

FIELDS = [
    {"name": "id", "type": "INTEGER", "mode": "REQUIRED"},
    {"name": "code", "type": "STRING", "maxLength": "5"},
    {"name": "price", "type": "NUMERIC", "precision": "5", "scale": "2"},
    {"name": "note", "type": "STRING"},
]


@pytest.fixture
def service():
    with serving(Canned()) as canned:
        keyed = {"schema": {"fields": FIELDS}, "tableConstraints": {"primaryKey": {"columns": ["id"]}}}
        canned.tables = {"orders": keyed, "recent": {"type": "VIEW", "schema": {"fields": FIELDS[:1]}}}
        yield canned


def test_a_dataset_is_listed_with_no_job(service):
    with Session(None) as session:
        engine = open_database(session, URL)
        listed = list_schema(engine, None)
        assert [(table.parts[-1], table.is_view) for table in listed.tables] == [("orders", False), ("recent", True)]
        assert list_schema(engine, DATASET) == list_schema(engine, f"{PROJECT}.{DATASET}") == listed
        assert [key.columns for key in declared_table(engine.table("orders")).row_keys] == [("id",)]
        assert declared_table(engine.table("recent")) is None
    assert not service.jobs


def test_its_sizes_count_and_it_has_no_unique_key_to_lose(service, postgres):
    postgres.execute(
        "CREATE TABLE t (id bigint PRIMARY KEY, code varchar(6) UNIQUE, price numeric(6,2), note text NOT NULL)"
    )
    with Session(None) as session:
        sides = open_database(session, postgres.url).table("t"), open_database(session, URL).table("orders")
        found = find_schema_differences(make_plan(session, sides, Spec()), sides)
    assert [(one.kind, one.column, one.target) for one in found] == [
        ("narrower_type", "code", "STRING(5)"),
        ("narrower_type", "price", "NUMERIC(5,2)"),
        ("lost_not_null", "note", None),
    ]
    assert not service.jobs
