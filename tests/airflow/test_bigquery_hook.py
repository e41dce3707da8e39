"""Google Cloud connections, through the real BigQueryHook, over canned replies."""

import pytest

from airflow_provider_integrity import Settings, reconcile
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.errors import EngineError, InputError
from airflow_provider_integrity.operators import ReconcileOperator
from tests.support.airflow_runs import RETRIES, alone
from tests.support.bigquery_server import PROJECT


@pytest.fixture
def service(canned_bigquery):
    return canned_bigquery


@pytest.fixture
def google(service, connect):
    def define(conn_type="gcpbigquery", **extra):
        usual = {"is_anonymous": True, "project": PROJECT, "use_legacy_sql": True}
        return connect("google", conn_type=conn_type, extra=usual | extra)

    return define


def compare(hook, **options):
    return reconcile(hook.table("sales.orders"), hook.table("sales.copy"), key="id", **options)


@pytest.mark.parametrize("conn_type", ["gcpbigquery", "google_cloud_platform"])
def test_a_job_has_the_connections_settings_but_neither_legacy_sql_nor_a_destination(conn_type, google, service):
    configs = {"query": {"useLegacySql": True, "destinationTable": {"tableId": "copy"}}}
    conn_id = google(conn_type, location="EU", labels={"team": "finance"}, api_resource_configs=configs)
    result = compare(IntegrityHook(conn_id, {"priority": "BATCH"}))
    assert (result.verdict, result.target.engine, result.target.path) == ("match", "bigquery", "pushdown")
    job = service.billed[0]
    query = job["configuration"]["query"]
    assert (job["jobReference"]["projectId"], job["jobReference"]["location"]) == (PROJECT, "EU")
    assert (job["configuration"]["labels"]["team"], query["priority"]) == ("finance", "BATCH")
    assert (query["useLegacySql"], "destinationTable" in query) == (False, False)


def test_the_connections_own_limit_on_a_job_holds_too(google):
    hook = IntegrityHook(google(api_resource_configs={"query": {"maximumBytesBilled": "1000"}}))
    with pytest.raises(EngineError, match="limit for bytes billed: 1000"):
        compare(hook, settings=Settings(max_bytes_billed="1TB"))


def test_a_connection_needs_a_project(google):
    with pytest.raises(InputError, match="Set its Project Id"):
        compare(IntegrityHook(google(project="")))


def test_an_operator_labels_its_jobs_and_keeps_to_its_limit(google, service, run):
    sides = {f"{side}_conn_id": google() for side in ("source", "target")}
    sides |= {"source_table": "sales.orders", "target_table": "sales.copy"}
    done = run(alone(ReconcileOperator, **sides, **RETRIES, key="id", max_bytes_billed="15MB"))
    assert (done.states, done.tries) == ({"gate": "failed"}, {"gate": 1})
    assert "max_bytes_billed (15 MB)" in done.log
    (job,) = service.billed
    assert job["configuration"]["query"]["maximumBytesBilled"] == "15000000"
    assert {"dag_id", "task_id", "run_id"} <= set(job["configuration"]["labels"])
