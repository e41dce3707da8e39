import pytest

from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.operators import ReconcileOperator, RepairPlanOperator, Scd2AuditOperator
from airflow_provider_integrity.operators.arguments import as_flag, as_names, find_document
from tests.support.airflow_runs import BRANCHES, alone, new_dag

FILES = {"source": "a.csv", "target": "b.csv"}


@pytest.mark.parametrize(
    ("operator", "arguments", "message"),
    [
        (ReconcileOperator, FILES | {"follow_task_ids_if_match": "publish"}, "or neither"),
        (Scd2AuditOperator, {"conventions": "c.yml", "follow_task_ids_if_divergent": []}, "or neither"),
        (ReconcileOperator, FILES | BRANCHES | {"follow_task_ids_if_divergent": ""}, "a task's id, or a list"),
        (ReconcileOperator, FILES | BRANCHES | {"follow_task_ids_if_match": [print]}, "a task's id, or a list"),
        (ReconcileOperator, FILES | {"on_divergence_callback": "#data-alerts"}, "a callable or a notifier"),
        (ReconcileOperator, FILES | {"fail_on_divergence": None}, "fail_on_divergence must be True or False"),
        (ReconcileOperator, FILES | {"outlets_on_match_only": "{{ params.strict }}"}, "must be True or False"),
        (ReconcileOperator, {"source": "a.csv"}, "either target or target_conn_id"),
        (ReconcileOperator, FILES | {"source_conn_id": "w"}, "either source or source_conn_id"),
        (ReconcileOperator, FILES | {"source_table": "t", "source_query": "SELECT 1"}, "not both"),
        (ReconcileOperator, FILES | {"source": IntegrityHook("w").table("t"), "source_table": "u"}, "already names"),
        (ReconcileOperator, FILES | {"disclose": "value"}, "Did you mean 'values'"),
        (Scd2AuditOperator, {"conventions": "c.yml", "conn_id": "w", "database": "w.duckdb"}, "not both"),
        (RepairPlanOperator, {"conventions": "c.yml"}, "either conn_id or database"),
    ],
)
def test_contradictory_arguments_are_refused_when_the_dag_is_parsed(operator, arguments, message):
    with pytest.raises(ValueError, match=message):
        operator(task_id="gate", **arguments)


def test_a_rendered_flag_means_what_it_says():
    assert [as_flag("apply", value) for value in ("False", "", "None", 0, "True", True)] == [False] * 4 + [True] * 2
    with pytest.raises(InputError, match="apply must be true or false"):
        as_flag("apply", "maybe")


def test_names_come_as_a_list_or_as_text():
    assert as_names("a, b") == as_names(["a", "b"]) == ["a", "b"]
    assert as_names("") == as_names(None) == []


def test_a_document_is_sought_beside_the_dag_then_on_its_search_path_then_here(tmp_path, monkeypatch):
    folders = [tmp_path / name for name in ("dags", "include", "cwd")]
    for folder in folders:
        folder.mkdir()
        (folder / "spec.yml").touch()
    dag = new_dag(template_searchpath=[str(folders[1])])
    dag.fileloc = str(folders[0] / "dag.py")
    monkeypatch.chdir(folders[2])

    for folder in folders:
        assert find_document("spec.yml", dag) == folder / "spec.yml"
        (folder / "spec.yml").unlink()
    assert find_document("spec.yml", dag) == folders[0] / "spec.yml"


@pytest.mark.parametrize(
    ("url", "password"),
    [
        ("postgresql://ann:{{ 'hunter' ~ 22 }}@127.0.0.1:PORT/db", "hunter22"),
        ("postgresql://ann:q7!@127.0.0.1:PORT/db", "q7!"),
        ("postgresql://ann:correct horse@127.0.0.1:PORT/db", "horse"),
        ("postgresql://127.0.0.1:PORT/db?password=open-sesame", "open-sesame"),
        ("postgresql://127.0.0.1:PORT/db?sslpassword=key-phrase", "key-phrase"),
        ("postgresql://127.0.0.1:PORT/db?password=battery staple", "staple"),
        ("postgresql:/ann:one-slash@127.0.0.1:PORT/db", "one-slash"),
    ],
)
def test_a_password_in_a_url_reaches_no_log_field_or_xcom(run, closed_port, url, password):
    url = url.replace("PORT", str(closed_port))
    done = run(alone(ReconcileOperator, source=url, source_query="SELECT 1", target=url, target_query="SELECT 1"))

    assert done.xcom()["kind"] == "error"
    assert f"127.0.0.1:{closed_port}" in done.rendered()["source"]
    assert password not in f"{done.rendered()} {done.xcom()} {done.outcome()} {done.log}"
