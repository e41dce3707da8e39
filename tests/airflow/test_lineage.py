"""What the operators hand to OpenLineage. test_live_server.py follows it through the real listener."""

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.locations import StoredFiles
from airflow_provider_integrity.operators import ReconcileOperator, Scd2AuditOperator
from airflow_provider_integrity.operators.lineage import reconciled_datasets
from tests.support.airflow_data import CONVENTIONS, damage_history
from tests.support.airflow_runs import alone
from tests.support.servers_launch import HOST


def inputs(run, operator, **arguments):
    heard = []

    def listen(context):
        heard.extend(context["task"].get_openlineage_facets_on_complete(context["ti"]).inputs)

    run(alone(operator, **arguments, on_failure_callback=listen))
    return heard


def assertions(dataset):
    return {check.assertion: check.success for check in dataset.facets["dataQualityAssertions"].assertions}


def test_a_reconcile_asserts_on_its_target(run, orders, warehouse):
    spec = {"aggregates": [{"name": "total", "expr": "SUM(n)"}]}
    source, target = inputs(run, ReconcileOperator, **orders("damaged"), spec=spec)

    assert (source.namespace, source.name, source.facets) == (f"duckdb://{warehouse}", "orders", {})
    assert (target.name, target.inputFacets["dataQualityMetrics"].rowCount) == ("damaged", 3)
    expected = {"reconcile": False, "reconcile.checksums": False, "reconcile.aggregate.total": True}
    assert expected.items() <= assertions(target).items()


def test_an_audit_asserts_only_the_checks_that_ran(run, warehouse):
    damage_history(warehouse)
    (dimension,) = inputs(run, Scd2AuditOperator, conn_id="warehouse", conventions=CONVENTIONS)

    assert dimension.name == "dim"
    assert (assertions(dimension)["overlapping_windows"], assertions(dimension)["history_gap"]) == (False, True)
    assert "fact_fk_missing" not in assertions(dimension)


@pytest.mark.parametrize(
    ("side", "names"),
    [
        (Side("postgresql://ann:secret@db:5432/shop", "raw.a"), [("postgres://db:5432", "shop.raw.a")]),
        (Side("postgresql://ann:se/cr #t@db:5432/shop", "a"), [("postgres://db:5432", "shop.public.a")]),
        (Side("mysql://db:3306/shop", "a"), [("mysql://db:3306", "shop.a")]),
        (Side("mariadb://db:3306/shop", "a"), [("mariadb://db:3306", "shop.a")]),
        (Side("sc://spark:15002/sales;token=s3cr@t", "a"), [("sc://spark:15002", "sales.a")]),
        (Side("databricks://token:s3cret@dbx/main/sales?http_path=/x", "a"), [("databricks://dbx", "main.sales.a")]),
        (Side("bigquery://my-project/sales", "a"), [("bigquery", "my-project.sales.a")]),
        (Side("sqlite:////data/w.db", "a"), [("sqlite:///data/w.db", "a")]),
        (Side("/data/w.sqlite", "a"), [("sqlite:///data/w.sqlite", "a")]),
        (Side(StoredFiles("s3://lake/orders/*.parquet", None)), [("s3://lake", "orders/*.parquet")]),
        (Side("/data/a.csv"), [("file", "/data/a.csv")]),
        (Side("/data/w.duckdb", query="no parser knows this"), []),
        (Side(object()), []),
    ],
)
def test_datasets_are_named_as_other_producers_name_them(warehouse, side, names):
    assert named(side, warehouse) == names


def test_a_connection_whose_hook_knows_no_lineage_is_named_by_its_host(connect, warehouse):
    hook = IntegrityHook(connect("spark", conn_type="spark_connect", host="spark", password="s3cret"))

    assert named(hook.table("sales.a"), warehouse) == [("spark_connect://spark", "sales.a")]


def test_a_connections_tables_are_named_as_its_own_provider_names_them(postgres, connect, warehouse):
    server = {"host": HOST, "port": postgres.port, "schema": postgres.name, "login": "postgres"}
    hook, namespace = IntegrityHook(connect("pg", conn_type="postgres", **server)), f"postgres://{HOST}:{postgres.port}"

    assert named(hook.table("orders"), warehouse) == [(namespace, f"{postgres.name}.public.orders")]
    assert named(hook.query("SELECT * FROM raw.a"), warehouse) == [(namespace, f"{postgres.name}.raw.a")]


def named(side, warehouse):
    result = reconcile(Side(warehouse, "orders"), Side(warehouse, "copy"))
    return [(dataset.namespace, dataset.name) for dataset in reconciled_datasets(side, Side(object()), result)]
