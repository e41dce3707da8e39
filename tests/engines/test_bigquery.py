"""BigQuery's jobs, bills and errors, through the real client and the real hook, over canned replies."""

import re
import threading

import pytest

from airflow_provider_integrity import Settings, Side, reconcile
from airflow_provider_integrity.cli import main
from airflow_provider_integrity.model.errors import EngineError, InputError, RefusedError, TransientError
from airflow_provider_integrity.model.quantities import parse_bytes, size
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column
from airflow_provider_integrity.report import render_html, render_text
from airflow_provider_integrity.sources.locations import open_database
from tests.support.bigquery_server import AS_OF, PER_TABLE, PROJECT, URL, Failure


@pytest.fixture
def service(canned_bigquery):
    return canned_bigquery


def run(source="orders", target="copy", url=URL, **settings):
    return reconcile(Side(url, source), Side(url, target), key="id", settings=Settings(**settings))


def queries(jobs):
    return [job["configuration"]["query"] for job in jobs]


def failing(reason, message):
    def fail(statement):
        if "COUNT" in statement:
            raise Failure(reason, message)

    return fail


def test_a_clean_reconcile_is_one_billed_job_a_side_and_reports_its_bytes(service):
    result = run()
    assert (result.verdict, len(service.billed)) == ("match", 2)
    assert [result.to_dict()[side]["bytes_billed"] for side in ("source", "target")] == [PER_TABLE, PER_TABLE]
    assert render_text(result).count("10.49 MB billed") == render_html(result).count("10.49 MB billed") == 2


def test_another_engine_reports_no_bytes(tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    result = reconcile(tmp_path / "a.csv", tmp_path / "a.csv")
    assert result.source.bytes_billed is None
    assert "billed" not in render_text(result) + render_html(result)


def test_describing_starts_no_job(service):
    with Session() as session:
        engine = open_database(session, URL)
        described = engine.table("orders"), engine.table("orders_*"), engine.query("SELECT id FROM orders")
        assert [[each.name for each in relation.columns] for relation in described] == [["id"]] * 3
        assert engine.tables() == [(PROJECT, "sales", "copy"), (PROJECT, "sales", "orders")]
    assert (service.jobs, len(service.dry_runs)) == ({}, 2)


def test_a_job_is_in_googlesql_and_utc_and_has_the_runs_labels(service):
    run(url=f"{URL}?location=EU&billing_project=payer", run_id="R1", tags={"dag_id": "Load.Orders", "9": "é" * 99})
    job = service.billed[0]
    assert (job["jobReference"]["projectId"], job["jobReference"]["location"]) == ("payer", "EU")
    assert job["configuration"]["labels"] == {
        **{"application": "airflow-provider-integrity", "run": "r1", "dag_id": "load_orders", "tag_9": "_" * 63}
    }
    query = job["configuration"]["query"]
    assert (query["useLegacySql"], query["connectionProperties"]) == (False, [{"key": "time_zone", "value": "UTC"}])
    assert query["defaultDataset"] == {"projectId": PROJECT, "datasetId": "sales"}
    assert "maximumBytesBilled" not in query


def test_each_job_may_bill_only_what_the_run_has_left(service):
    assert run(max_bytes_billed="20MiB").passed
    assert [int(query["maximumBytesBilled"]) for query in queries(service.billed)] == [2 * PER_TABLE, PER_TABLE]


@pytest.mark.parametrize(("limit", "jobs"), [(2 * PER_TABLE - 1, 1), (PER_TABLE, 1), (0, 0)])
def test_past_the_limit_there_is_no_verdict(service, limit, jobs):
    with pytest.raises(RefusedError, match=rf"needs 10.49 MB .* billed for {size(jobs * PER_TABLE)}.*max_bytes_billed"):
        run(max_bytes_billed=limit)
    assert len(service.billed) == jobs


def test_the_checks_of_one_run_share_its_limit(service):
    with Session(Settings(max_bytes_billed="15MB")) as session:
        with session.new_check() as check:
            open_database(check, URL).table("orders").count_rows()
        with session.new_check() as check, pytest.raises(RefusedError, match="max_bytes_billed"):
            open_database(check, URL).table("orders").count_rows()


def test_a_bill_that_is_withheld_is_warned_of_and_cannot_be_limited(service):
    service.statistics = {"query": {}, "rowLevelSecurityStatistics": {"rowLevelSecurityApplied": True}}
    warnings = " ".join(run().warnings)
    assert "bytes_billed leaves them out" in warnings and "only this role's rows" in warnings
    with pytest.raises(RefusedError, match="cost of an earlier query is not known"):
        run(max_bytes_billed="1TB")


def test_masked_data_gives_no_verdict(service):
    service.statistics = {"dataMaskingStatistics": {"dataMaskingApplied": True}}
    with pytest.raises(RefusedError, match="masked a column"):
        run()


@pytest.mark.parametrize(
    ("text", "amount"), [("10GB", 10**10), ("1.5 tib", 3 * 2**39), ("500", 500), (7, 7), ("2 kB", 2000), ("0B", 0)]
)
def test_a_size_is_read(text, amount):
    assert parse_bytes(text) == amount


@pytest.mark.parametrize("text", ["", "-1", "10 GiG", "lots", "1e9", True])
def test_a_limit_that_is_no_size_is_refused(text):
    with pytest.raises(InputError, match=r"max_bytes_billed: .* is not a size"):
        run(max_bytes_billed=text)


def test_the_command_takes_the_limit(service, capsys):
    words = ["reconcile", "--source", URL, "--source-table", "orders", "--target", URL, "--target-table", "copy"]
    assert main([*words, "--max-bytes-billed", "21MB"]) == 0
    assert main([*words, "--max-bytes-billed", "20MB"]) > 1
    assert "max_bytes_billed (20 MB)" in capsys.readouterr().err


def test_a_table_is_read_as_of_one_time_by_the_servers_clock(service):
    with Session() as session:
        table = open_database(session, URL).table("orders")
        table.count_rows(), table.count_rows()
    times = [AS_OF.findall(query["query"]) for query in queries(service.billed)]
    assert times == [[" FOR SYSTEM_TIME AS OF TIMESTAMP '2026-01-01 00:00:00.000001+00'"]] * 2


@pytest.mark.parametrize("kind", [{"type": "VIEW"}, {"type": "EXTERNAL"}, {"streamingBuffer": {"estimatedRows": "1"}}])
def test_only_a_settled_table_is_read_from_the_past(service, kind):
    service.tables["orders"] |= kind
    assert run(target="orders").passed
    assert [query for query in queries(service.jobs.values()) if "SYSTEM_TIME" in query["query"]] == []


def test_a_table_that_refuses_time_travel_is_read_as_it_is(service):
    def refuse(statement):
        if "SYSTEM_TIME" in statement:
            raise Failure("accessDenied", "Time travel on table orders is forbidden as it has row access policies.")

    service.before_job = refuse
    result = run()
    assert (result.verdict, len(service.billed)) == ("match", 2)
    assert "refused time travel" in result.warnings[0]


def test_a_cancelled_run_cancels_its_jobs(service):
    cancel = threading.Event()
    service.before_job = lambda statement: "COUNT" in statement and not cancel.set()
    with pytest.raises(TransientError, match="cancelled"):
        run(cancel=cancel, timeout=60)
    scans = [job for job in service.jobs.values() if "COUNT" in job["configuration"]["query"]["query"]]
    assert {(job["status"]["errorResult"]["reason"], job["configuration"]["jobTimeoutMs"]) for job in scans} == {
        ("stopped", "60000")
    }


@pytest.mark.parametrize(
    ("reason", "words", "kind", "is_shown"),
    [
        ("jobBackendError", "An error occurred.", TransientError, True),
        ("rateLimitExceeded", "Exceeded rate limits.", TransientError, True),
        ("accessDenied", "Access Denied: Table orders.", EngineError, True),
        ("invalidQuery", "Bad int64 value: a secret", EngineError, False),
        ("invalidQuery", "Cannot query over table 'orders' without a filter over column(s) 'day'", InputError, True),
    ],
)
def test_an_error_has_its_class_and_quotes_no_cell(service, reason, words, kind, is_shown):
    service.before_job = failing(reason, words)
    with Session() as session, pytest.raises(kind) as raised:
        open_database(session, URL).query("SELECT id FROM orders").count_rows()
    assert (type(raised.value), words in raised.value.message) == (kind, is_shown)
    assert len(service.jobs) == 1


def test_rows_come_a_page_at_a_time(service):
    service.rows, service.page_rows = [[str(n)] for n in range(1000)], 150
    with Session() as session:
        engine = open_database(session, URL)
        batches = engine.batches(engine.query("SELECT id FROM orders").select([column("id")]))
        first = next(batches)
        assert len(service.pages) == 1
        assert [*first, *(row for batch in batches for row in batch)] == [(n,) for n in range(1000)]


@pytest.mark.parametrize("query", ["DELETE FROM orders WHERE TRUE", "SELECT 1; DROP TABLE orders", "CALL tidy()"])
def test_a_query_that_writes_is_never_sent(service, query):
    with pytest.raises(RefusedError, match="read-only"):
        reconcile(Side(URL, query=query), Side(URL, "copy"))
    assert (service.billed, service.dry_runs) == ([], [])


@pytest.mark.parametrize(
    ("text", "project"),
    [
        ("ORDERS", PROJECT),
        ("sales.orders", PROJECT),
        ("`other-7.sales.orders`", "other-7"),
        ("`other-7`.sales.`orders`", "other-7"),
        ("other-7:sales.orders", "other-7"),
        ("example.com:other-7.sales.orders", "example.com:other-7"),
    ],
)
def test_a_tables_name_may_be_written_as_google_does(service, text, project):
    with Session() as session:
        open_database(session, URL).table(text).count_rows()
    assert f"`{project}`.`sales`.`orders`" in queries(service.billed)[0]["query"]


def test_letter_case_tells_two_tables_apart(service):
    service.tables["Orders"] = service.tables["orders"]
    assert run("Orders", "orders").passed
    assert {re.search(r"`(.rders)`", query["query"])[1] for query in queries(service.billed)} == {"Orders", "orders"}
    with pytest.raises(InputError, match="no table 'ORDERS'"):
        run("ORDERS")


@pytest.mark.parametrize(
    ("url", "table", "words"),
    [
        (URL, "order", "Did you mean 'orders'"),
        (URL, "orders/../copy", "not a table name"),
        (f"bigquery://{PROJECT}", "orders", "as dataset.table"),
        (f"{URL}/orders", "orders", "bigquery://PROJECT/DATASET"),
        (f"{URL}?region=EU", "orders", "no option 'region'"),
    ],
)
def test_a_wrong_name_is_explained(service, url, table, words):
    with pytest.raises(InputError, match=words):
        run(table, table, url)


@pytest.mark.parametrize("field", [{"type": "GEOGRAPHY"}, {"type": "TIMESTAMP", "timestampPrecision": "12"}])
def test_a_type_with_no_exact_text_is_refused_before_anything_is_billed(service, field):
    for table in service.tables.values():
        table["schema"]["fields"].append({"name": "place", **field})
    with pytest.raises(InputError, match=rf"'place' .* {field['type']}.* Exclude it"):
        run()
    assert service.billed == []


def test_a_query_past_the_length_that_bigquery_takes_is_refused(service):
    with Session() as session, pytest.raises(RefusedError, match="BigQuery takes 1,024,000"):
        open_database(session, URL).query(f"SELECT '{'a' * 1_024_000}' AS id")
