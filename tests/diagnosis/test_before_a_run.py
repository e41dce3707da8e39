"""The check before a run: what it costs, what it covers, and what it does when its query fails."""

import duckdb
import pytest

from airflow_provider_integrity import Settings, Side, apply_repair, audit, infer, plan_repair, reconcile
from airflow_provider_integrity.model.errors import IntegrityError, RefusedError, TransientError
from airflow_provider_integrity.probe.engines import NoPortableFormError
from airflow_provider_integrity.probe.engines.duckdb.engine import DuckDBEngine
from airflow_provider_integrity.probe.engines.snowflake.engine import SnowflakeEngine
from airflow_provider_integrity.probe.sql import string
from airflow_provider_integrity.probe.types import Kind
from tests.support.wrong_engines import FAULTS, Acme, On, acme_with, changed_text, template

DIMENSION = {"table": "dim", "business_key": "id", "valid_from": "valid_from", "valid_to": "valid_to"}
ROUNDS = FAULTS["rounds decimals"].members
CONSTANT_DIGEST = FAULTS["has a constant digest"].members
VERSIONS = (
    "SELECT 1 AS id, 'a' AS tier, DATE '2020-01-01' AS valid_from, DATE '2021-06-01' AS valid_to"
    " UNION ALL SELECT 1, 'b', DATE '2021-01-01', NULL"
    " UNION ALL SELECT 2, 'a', DATE '2020-01-01', DATE '2021-01-01' UNION ALL SELECT 2, 'b', DATE '2021-01-01', NULL"
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("acme") / "acme.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(
            "CREATE TABLE orders AS SELECT 1 AS id, 'ann' AS name, CAST(1.25 AS DECIMAL(9,2)) AS amount,"
            f" DATE '2026-03-08' AS placed, 'x'::BLOB AS photo; CREATE TABLE dim AS {VERSIONS}"
        )
        connection.execute(f"COPY (SELECT * EXCLUDE photo FROM orders) TO '{path.with_name('orders.parquet')}'")
    return path


def against_its_copy(file, engine, settings=None, **spec):
    spec = {"key": "id", **spec, "exclude": ["photo", *spec.get("exclude", ())]}
    return reconcile(file.with_name("orders.parquet"), Side(On(engine, file), "orders"), spec, settings=settings)


def announced():
    sent = []
    return sent, Settings(on_sql=lambda label, statement: sent.append(statement) if label == "acme" else None)


def test_a_reconcile_asks_once_before_it_scans_and_counts_that_query(file):
    sent, settings = announced()
    aggregates = [{"name": "total", "expr": "SUM(amount)"}]
    result = against_its_copy(file, Acme, settings, aggregates=aggregates)

    assert (result.passed, result.warnings, result.target.queries, result.target.path) == (True, [], 2, "pushdown")
    check, scan = sent
    assert "DECIMAL(38,2)" in check  # the type of the total
    assert '"orders"' in scan
    assert duckdb.sql(check).fetchall()  # on a database with no tables


@pytest.mark.parametrize(
    ("native_hash", "source", "target"),
    [
        ("xor(hash({a}), hash({b}))", "'x', 'y'", "'y', 'x'"),
        ("hash(concat({a}, {b}), {a} IS NULL OR {b} IS NULL)", "'x', 'yz'", "'xy', 'z'"),
        ("hash(list_filter([{a}, {b}], lambda v: v IS NOT NULL))", "'x', NULL", "NULL, 'x'"),
        ("md5_number_lower({a} || '|' || {b})", "'x', NULL", "'y', NULL"),
        ("(3 * (hash({a}) >> 3) + (hash({b}) >> 3))", "'v', 'w'), ('x', 'y'", "'v', 'y'), ('x', 'w'"),
    ],
)
def test_a_native_hash_that_mixes_up_fields_gives_no_match(file, native_hash, source, target):
    def hashed(self, forms):
        return self.native(native_hash, a=forms[0], b=forms[-1] if forms[1:] else string("alone"))

    wrong = On(acme_with(hash_family="acme", native_hash=hashed), file)
    query = "SELECT a::TEXT AS a, b::TEXT AS b FROM (VALUES ({})) v(a, b)"
    result = reconcile(Side(wrong, query=query.format(source)), Side(wrong, query=query.format(target)))
    assert (result.verdict, result.target.path) == ("divergent", "streamed")


def test_an_engine_that_was_tried_is_not_asked(file):
    assert against_its_copy(file, acme_with(tried_on_a_real_server=True)).target.queries == 1


def test_a_third_partys_subclass_has_not_been_tried():
    assert DuckDBEngine.tried_on_a_real_server
    assert not type("Theirs", (DuckDBEngine,), {}).tried_on_a_real_server


@pytest.mark.parametrize("gate", [audit, plan_repair, infer])
def test_the_other_runs_ask_once_too(file, gate):
    sent, settings = announced()
    sourced = {**DIMENSION, "source": {"query": "SELECT id, tier FROM dim WHERE valid_to IS NULL"}}
    conventions = [{"dimensions": {"one": DIMENSION, "other": sourced}}] * (gate is not infer)
    gate(*conventions, On(Acme, file), settings=settings)
    assert [at for at, statement in enumerate(sent) if '"v0"' in statement] == [0]


def test_a_wrong_type_that_the_run_does_not_use_costs_nothing(file):
    result = against_its_copy(file, acme_with(**ROUNDS), exclude=["amount"])
    assert (result.passed, result.warnings, result.target.rows_moved) == (True, [], 0)


@pytest.mark.parametrize("use", [{"where": "amount > 0"}, {"aggregates": [{"name": "n", "expr": "COUNT(amount)"}]}])
def test_a_column_is_used_by_a_filter_or_an_aggregate_too(file, use):
    with pytest.raises(RefusedError, match=r"'amount'.*DECIMAL\(9,2\)"):
        against_its_copy(file, acme_with(**ROUNDS), exclude=["amount"], **use)


def test_an_aggregate_whose_type_is_wrong_is_computed_here(file):
    def text(self, value, of):
        return Acme.text(self, self.native("round({v}, 1)", v=value) if of.precision == 38 else value, of)

    result = against_its_copy(file, acme_with(text=text), aggregates=[{"name": "total", "expr": "SUM(amount)"}])
    assert (result.passed, result.target.path, result.aggregates[0].target) == (True, "streamed", "1.25")
    assert "DECIMAL(38,2)" in result.warnings[0]


def test_the_slow_path_keeps_to_max_rows_moved(file):
    with pytest.raises(RefusedError, match="max_rows_moved"):
        against_its_copy(file, acme_with(**CONSTANT_DIGEST), max_rows_moved=0)


def test_a_sum_that_wraps_at_64_bits_is_not_trusted(file):
    result = against_its_copy(file, acme_with(**template("hash_sum", "(SUM({v}) % 18446744073709551616)")))
    assert (result.passed, result.target.path) == (True, "streamed")
    assert "sum of hashes" in result.warnings[0]


def test_a_collation_that_exact_text_leaves_on_is_found(file):
    engine = acme_with(collated="({text} COLLATE NOCASE)", **template("exact_text", "CAST({v} AS VARCHAR)"))
    assert "collated text" in against_its_copy(file, engine).warnings[0]


def test_a_failed_query_is_traced_to_its_type(file):
    result = against_its_copy(file, acme_with(**changed_text(Kind.DATE, "no_such_function({v})", travels=True)))
    assert (result.passed, result.target.path) == (True, "streamed")
    assert "wrong answers about DATE (canonical text), so" in result.warnings[0]


@pytest.mark.parametrize("way", ["fails", "declines"])
def test_a_type_that_cannot_be_asked_about_is_refused(file, way):
    def literal(self, text, of):
        if of.kind is Kind.DATE and way == "declines":
            raise NoPortableFormError
        return Acme.literal(self, "no date" if of.kind is Kind.DATE else text, of)

    with pytest.raises(RefusedError, match=r"'placed'.*DATE"):
        against_its_copy(file, acme_with(literal=literal))


@pytest.mark.parametrize("instead", ["no date", "1970-01-01"])
def test_a_rare_value_that_the_server_rejects_or_changes_is_no_fault(file, instead):
    engine = acme_with(literal=lambda self, text, of: Acme.literal(self, text.replace("0001-01-01", instead), of))
    result = against_its_copy(file, engine)
    assert (result.passed, result.warnings, result.target.path) == (True, [], "pushdown")


def test_a_lost_connection_is_no_wrong_answer(file):
    def fetch(self, statement):
        raise duckdb.IOException("lost")

    with pytest.raises(TransientError):
        against_its_copy(file, acme_with(fetch=fetch))


def test_a_type_with_no_known_answers_is_named(file):
    side = Side(On(Acme, file), "orders")
    (warning,) = (said for said in reconcile(side, side, key="id").warnings if "no known answers" in said)
    assert "'photo'" in warning


def test_an_engine_that_is_told_to_stream_is_checked_on_what_it_makes_text(file):
    told = {"target_read": {"stream": True}}
    with pytest.raises(RefusedError, match=r"'placed'.*DATE"):
        against_its_copy(file, acme_with(**changed_text(Kind.DATE, "date_trunc('month', {v})")), **told)
    assert against_its_copy(file, acme_with(**ROUNDS), **told).passed  # the driver gives decimals as they are


def test_infer_streams_a_wrong_engine_and_gives_the_same_conventions(file):
    assert infer(On(acme_with(**CONSTANT_DIGEST), file), "dim") == infer(On(Acme, file), "dim")


def test_infer_refuses_a_table_whose_values_do_not_arrive(file):
    with pytest.raises(IntegrityError, match=r"'tier'.*integrity doctor"):
        infer(On(acme_with(**FAULTS["trims"].members), file), "dim")


def test_a_wrong_engine_is_planned_for_but_never_written_to(snowflake, monkeypatch):
    snowflake.execute(f"CREATE TABLE dim AS {VERSIONS}")
    before, where = snowflake.execute("SELECT * FROM dim"), ({"dimensions": {"dim": DIMENSION}}, snowflake.url)
    monkeypatch.setattr(SnowflakeEngine, "digest", CONSTANT_DIGEST["digest"])

    plan = plan_repair(*where)
    assert plan.closed == {"overlapping_windows": 1}
    assert any("gave wrong answers" in warning for warning in plan.warnings)
    with pytest.raises(RefusedError, match="cannot be applied"):
        apply_repair(*where, approval=plan.digest, allow_untested_engine=True)
    assert snowflake.execute("SELECT * FROM dim") == before
