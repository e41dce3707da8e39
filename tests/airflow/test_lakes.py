"""Lake tables through Airflow's connections, and their names in lineage."""

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.operators import ReconcileOperator, Scd2AuditOperator
from airflow_provider_integrity.operators.lineage import reconciled_datasets
from tests.lakes.test_gates import SOUND
from tests.support.airflow_runs import alone
from tests.support.lakes import catalog_in, iceberg_table, overheard, stored_table
from tests.support.scd2_tables import dimension


def test_both_gates_read_with_their_connections_logins(run, connect, s3, tmp_path, monkeypatch):
    delta = stored_table("delta", s3, tmp_path, SOUND).replace("://", "://store@")
    stored_table("iceberg", s3, tmp_path, SOUND)
    connect("store", conn_type="aws", login="store", password="store-secret", extra={"endpoint_url": s3.endpoint})
    connect(
        "lake", conn_type="iceberg", host=f"sqlite:///{tmp_path}/catalog.db", extra={"type": "sql", **catalog_in(s3)}
    )
    heard, named = overheard(monkeypatch), set()

    def listen(context):
        inputs = context["task"].get_openlineage_facets_on_complete(context["ti"]).inputs
        named.update((one.namespace, one.name) for one in inputs)

    conventions = dimension(file=delta)
    conventions["dimensions"]["other"] = dimension(table="db.t")["dimensions"]["dim"]
    gates = [
        alone(ReconcileOperator, source=delta, target_conn_id="lake", target_table="db.t", on_success_callback=listen),
        alone(Scd2AuditOperator, conn_id="lake", conventions=conventions, on_success_callback=listen),
    ]
    for dag in gates:
        named.clear()
        done = run(dag)
        assert done.xcom()["verdict"] in ("match", "pass")
        assert named == {(s3.url, "a lake/t"), (s3.url, "db/t")}
        assert "-secret" not in done.log
    assert set(heard) == {("store", None), ("catalog", None)}


def test_a_catalog_that_cannot_be_opened_keeps_its_secrets(connect):
    connect("lake", conn_type="iceberg", extra={"type": "sql", "uri": "nothing://hunter2", "token": "hunter2"})
    with pytest.raises(InputError, match="conn:lake") as refusal:
        reconcile(IntegrityHook("lake").table("db.t"), SOUND)
    assert "hunter2" not in str(refusal.value)


def test_an_iceberg_table_has_one_name_in_lineage_whatever_its_version(tmp_path):
    table = iceberg_table(tmp_path, SOUND)
    sides = Side(table), Side(table.metadata_location)
    assert [(one.namespace, one.name) for one in reconciled_datasets(*sides, reconcile(*sides))] == [
        ("file", f"{tmp_path}/db/t")
    ] * 2
