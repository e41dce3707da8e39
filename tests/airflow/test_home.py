"""What the overview makes of Airflow's database, and what the operators leave there for it."""

import json
from uuid import uuid4

import pytest
from airflow.utils.session import create_session

from airflow_provider_integrity.operators import (
    ReconcileDatabaseOperator,
    ReconcileOperator,
    RepairPlanOperator,
    Scd2AuditOperator,
    SyncPlanOperator,
)
from airflow_provider_integrity.plugin import history, metadata
from tests.support import airflow_data
from tests.support.airflow_history import instance, outcome, seed
from tests.support.airflow_runs import alone, new_dag

MATCH, DIVERGENT = outcome("match"), outcome("divergent", differences=3)
ERROR = {"verdict": None, "headline": "NO VERDICT: The server is down.", "subject": "", "role": "gate"}


def tables_of(dag_id):
    with create_session() as session:
        return history.overview(session, metadata.find_tasks(session, [dag_id]))


@pytest.fixture
def overview(airflow_home):
    def of(*runs):
        seed(airflow_home, dag_id := f"home_{uuid4().hex[:8]}", runs)
        return tables_of(dag_id)

    return of


def groups(tables):
    """Each table's runs, oldest first."""
    return {table.title: [check.standing.group for check in reversed(table.checks)] for table in tables}


def mapped(*values, state="success"):
    return [instance(value, state if value else "failed", map_index=index) for index, value in enumerate(values)]


@pytest.mark.parametrize(
    ("newest", "group", "words"),
    [
        (instance(MATCH, None, cleared=True), "no_verdict", "Not run since it was cleared."),
        (
            instance(MATCH, "upstream_failed", cleared=True),
            "no_verdict",
            "since it was cleared. A task upstream failed",
        ),
        (instance(MATCH, "skipped", cleared=True), "no_verdict", "since it was cleared. The task was skipped"),
        (instance(MATCH, "success", cleared=True), "no_verdict", "then marked success, with no new try"),
        (instance(None, "upstream_failed", try_number=0), "no_verdict", "A task upstream failed"),
        (instance(None, "success", try_number=0), "no_verdict", "marked success, and never ran"),
        (instance(None, "failed"), "no_verdict", "killed before it wrote"),
        (instance(None, "success"), "no_verdict", "marked success before it wrote"),
        (instance(MATCH | {"try_number": 1}, "failed", try_number=2), "no_verdict", "Try 2 failed or was killed"),
        (instance(MATCH | {"report_path": "/r/attempt=1.json"}, try_number=2), "no_verdict", "Try 2 was marked"),
        (instance(MATCH, "failed"), "no_verdict", "found a match, but the task then failed"),
        (instance(ERROR, "up_for_retry", cleared=True), "no_verdict", "Try 1 failed. NO VERDICT: The server is down"),
        (instance(ERROR, "failed"), "no_verdict", "The server is down"),
        (instance(MATCH, "queued", try_number=2), "pending", "about to run"),
        (instance(None, "running"), "pending", "is running"),
        (instance(None, None, try_number=0), "pending", "has not started"),
        (instance(DIVERGENT, "success"), "divergent", "3 keys differ"),
        (instance(MATCH | {"verdict": "divergent", "headline": "DIVERGENT: So."}), "divergent", "So."),
    ],
)
def test_only_a_match_by_the_current_try_looks_green(overview, newest, group, words):
    (table,) = overview([instance(MATCH)], [newest])

    assert (table.title, table.now.standing.group, table.last_match.run.run_id) == ("orders", group, "r0")
    assert words in table.now.standing.sentence


def test_a_run_under_way_does_not_hide_a_failure(overview):
    (table,) = overview([instance(MATCH)], [instance(DIVERGENT)], [instance(DIVERGENT)], [instance(None, "running")])

    assert (table.now.run.run_id, table.now.standing.group, table.streak[-1].run.run_id) == ("r2", "divergent", "r1")


def test_a_gate_that_has_never_run_is_listed(overview):
    assert groups(overview([instance(None, "upstream_failed", try_number=0)])) == {"gate": ["no_verdict"]}


def test_a_table_that_has_long_been_failing_is_followed_back_to_its_last_match(overview):
    (table,) = overview([instance(MATCH)], *[[instance(DIVERGENT)]] * 30)

    assert (table.last_match.run.run_id, len(table.streak), table.streak_is_cut) == ("r0", 30, False)


def test_a_mapped_table_is_followed_back_without_the_others(overview):
    bad, other = outcome("divergent", "b (1)", name="dim"), outcome("match", "a")
    runs = [mapped(other, outcome("match", "b (1)", name="dim")), mapped(None, other), *[mapped(bad, other)] * 25]

    assert groups(overview(*runs)) == {"dim (b (1))": ["match", "no_verdict", *["divergent"] * 25], "a": ["match"] * 20}


def test_a_file_with_a_new_name_each_day_is_one_table(overview):
    tables = overview([instance(outcome("match", "01.csv"))], [instance(outcome("divergent", "02.csv"))])

    assert groups(tables) == {"02.csv": ["match", "divergent"]}


def test_mapped_tables_go_by_name_and_are_listed_worst_first(overview):
    a, b, c = outcome("match", "a"), outcome("divergent", "b", differences=1), outcome("match", "c")
    tables = overview(mapped(a, b, c), mapped(b, outcome("divergent", "d", differences=9), a))

    assert list(groups(tables).items()) == [
        ("d", ["divergent"]),
        ("b", ["divergent", "divergent"]),
        ("a", ["match", "match"]),
        ("c", ["match", "dropped"]),
    ]


def test_a_mapped_instance_that_died_counts_against_the_tables_that_are_missing(overview):
    a, b, gone = (outcome("match", name) for name in ("a", "b", "gone"))

    assert groups(overview(mapped(a, b, gone), mapped(a, b), mapped(None, a))) == {
        "b": ["match", "match", "no_verdict"],
        "a": ["match", "match", "match"],
        "gone": ["match", "dropped", "dropped"],
    }
    assert groups(overview(mapped(a), mapped(a, None))) == {"gate": ["no_verdict"], "a": ["match", "match"]}


@pytest.mark.parametrize("other", [DIVERGENT, ERROR | {"subject": "orders"}])
def test_of_several_instances_on_one_table_the_worst_counts(overview, other):
    assert groups(overview(mapped(MATCH, other, MATCH))) == {"orders": [other["verdict"] or "no_verdict"]}


def test_outcomes_of_version_1_0_still_show(overview):
    old = {"verdict": "divergent", "headline": "DIVERGENT: 2 keys differ.", "subject": "orders", "map_index": -1}
    old |= {"report_path": "/r/attempt=1.json", "report_url": "/integrity/reports/d"}
    summary = instance(old | {"subject": ""}, task_id="sum", operator="IntegritySummaryOperator")

    (table,) = overview([instance(old), summary], [instance(MATCH)])

    assert [check.standing.sentence for check in table.checks] == ["The sides agree.", "2 keys differ."]


@pytest.mark.parametrize(
    "value",
    [
        *("text", 7, [MATCH], {}, {"verdict": "fine"}, {"verdict": "match", "tables": 3}),
        *(outcome("match", seconds=-1), outcome("match", differences=10**400), outcome("match", "\ud800")),
    ],
    ids=range(9),
)
def test_an_outcome_that_was_edited_is_no_verdict(overview, value):
    assert groups(overview([instance(MATCH)], [instance(value)])) == {"orders": ["match", "no_verdict"]}


def test_a_repair_by_another_dag_is_on_the_page_of_the_dimension_that_it_changes(run, warehouse):
    airflow_data.execute(warehouse, "CREATE TABLE healthy AS FROM dim")
    airflow_data.damage_history(warehouse)
    dim = airflow_data.CONVENTIONS["dimensions"]["dim"]
    tables = {"conn_id": "warehouse", "conventions": {"dimensions": {"dim": dim, "ok": dim | {"table": "healthy"}}}}
    audit, repair = run(alone(Scd2AuditOperator, **tables)), run(alone(RepairPlanOperator, **tables))

    damaged, healthy = tables_of(audit.dag_id)
    with create_session() as session:
        entries = metadata.changes(session, [repair.dag_id])

    assert groups([damaged, healthy]) == {"dim": ["divergent"], "ok": ["match"]}
    assert [(one.change.action, one.change.digest) for one in history.changes_of(damaged, entries)] == [
        ("planned", repair.xcom()["digest"])
    ]
    assert history.changes_of(healthy, entries) == tables_of(repair.dag_id) == []


def test_real_mapped_instances_are_named_by_their_template_or_their_target(run, orders):
    with new_dag() as dag:
        common = {name: value for name, value in orders("").items() if name != "target_table"}
        for task_id, template in {"plain": None, "named": "the {{ task.target_table }}"}.items():
            gates = ReconcileOperator.partial(task_id=task_id, map_index_template=template, **common)
            gates.expand(target_table=["damaged"])

    assert groups(tables_of(run(dag).dag_id)) == {"damaged": ["divergent"], "the damaged": ["divergent"]}


def test_a_sync_is_on_the_page_of_its_target(run, orders):
    gate, sync = (run(alone(operator, **orders("damaged"))) for operator in (ReconcileOperator, SyncPlanOperator))

    (table,) = tables_of(gate.dag_id)
    with create_session() as session:
        (entry,) = history.changes_of(table, metadata.changes(session, [sync.dag_id]))

    assert (entry.change.kind, entry.change.rows, entry.change.digest) == ("sync", 1, sync.xcom()["digest"])


def test_each_table_of_a_database_is_listed_and_no_data_reaches_the_outcome(run, warehouse, tmp_path):
    source = tmp_path / "source.duckdb"
    copies = "".join(f"CREATE TABLE {name} AS FROM w.orders;" for name in ("copy", "damaged", "lost"))
    airflow_data.execute(source, f"ATTACH '{warehouse}' AS w (READ_ONLY); {copies}")

    done = run(alone(ReconcileDatabaseOperator, source=source, target=warehouse, disclose="values"))

    assert groups(tables_of(done.dag_id)) == {"damaged": ["divergent"], "lost": ["divergent"], "copy": ["match"]}
    assert airflow_data.SECRET_KEY not in json.dumps(done.outcome())


def test_known_differences_do_not_pass_for_a_plain_match(run, orders, tmp_path):
    with new_dag() as dag:
        common = {**orders("damaged"), "baseline": str(tmp_path / "known.json"), "fail_on_divergence": False}
        ReconcileOperator(task_id="first", update_baseline=True, **common) >> ReconcileOperator(
            task_id="gate", only_new=True, **common
        )
    done = run(dag)

    first, gate = (table.now.standing for table in tables_of(done.dag_id))

    assert (first.word, gate.word, gate.table.detail) == ("Divergent", "Nothing new", "Differs in note.")
    assert done.xcom()["baseline"]["only_new"] is True
