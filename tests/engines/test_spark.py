"""What is particular to Spark's SQL, on a server whose own defaults are the wrong ones. Databricks shares most."""

import logging
import math
import random
import socket
import struct
import subprocess
import sys
import warnings
from contextlib import closing
from decimal import Decimal

import numpy
import pyarrow.parquet
import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile
from airflow_provider_integrity.model.errors import EngineError, InputError, RefusedError, TransientError
from airflow_provider_integrity.model.passwords import passwords_in, without_secrets
from airflow_provider_integrity.model.settings import Settings
from airflow_provider_integrity.probe.engines.spark.engine import _SETTINGS
from airflow_provider_integrity.probe.engines.spark.types import logical_type
from airflow_provider_integrity.probe.engines.urls import parse_url
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column, numbered, sql, string, verbatim
from airflow_provider_integrity.probe.types import Kind
from airflow_provider_integrity.probe.user_sql import checked_expression, checked_query
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_database
from tests.support.cases import nonzero_totals
from tests.support.servers_launch import HOST
from tests.support.type_samples import cells, create_samples, families_on

BOTH = ["spark", "databricks"]
ENDLESS = "SELECT max(hash(id)) AS id FROM range(0, 1000000000000000, 1, 2)"
OWN = [
    ("CAST(0 AS DECIMAL(38, 20))", Kind.DECIMAL, "0"),
    ("-0.0D", Kind.FLOAT, "0"),
    ("-128Y", Kind.INTEGER, "-128"),
    ("'a ' COLLATE UTF8_LCASE_RTRIM", Kind.TEXT, "a "),
    ("TIMESTAMP'2026-03-08 02:30:00.5+01:00'", Kind.TIMESTAMP, "2026-03-08 01:30:00.5"),
    ("TIMESTAMP'-0043-03-15 01:00:00Z'", Kind.TIMESTAMP, "0044-03-15 (BC) 01:00:00"),
    ("INTERVAL '-1-2' YEAR TO MONTH", Kind.INTERVAL, "-14 months 0 microseconds"),
    ("INTERVAL '3' YEAR", Kind.INTERVAL, "36 months 0 microseconds"),
    ("INTERVAL '-1 00:00:00.000001' DAY TO SECOND", Kind.INTERVAL, "0 months -86400000001 microseconds"),
    ("INTERVAL '100' HOUR", Kind.INTERVAL, "0 months 360000000000 microseconds"),
    ("make_interval(1, 2, 0, -1, 100, 0, 0.5)", Kind.INTERVAL, "14 months 273600500000 microseconds"),
    ("""parse_json('{"b": null, "a": 1.5}')""", Kind.JSON, '{"a":1.5,"b":null}'),
    (r"""array('a, b', 'null', NULL, '', '"\\\n')""", Kind.LIST, r'["a, b","null",null,"","\"\\\n"]'),
    ("array(2e23, double('NaN'))", Kind.LIST, "[200000000000000000000000,NaN]"),
    ("array(TIMESTAMP_NTZ'2026-03-08 01:02:03.000001')", Kind.LIST, '["2026-03-08 01:02:03.000001"]'),
    ("map(2, array(true), 1, NULL)", Kind.MAP, '{"1":null,"2":[true]}'),
    ("map(struct(1 AS a), 2)", Kind.MAP, r'{"{\"a\":1}":2}'),
    ("map(TIMESTAMP'2026-03-08 01:00:00Z', 2)", Kind.MAP, '{"2026-03-08 01:00:00":2}'),
    ("named_struct('ns:a, b', int(NULL), 'c`>', struct(1 AS d))", Kind.STRUCT, '{"ns:a, b":null,"c`>":{"d":1}}'),
    (f"struct({'0, ' * 29}1)", Kind.STRUCT, "{" + "".join(f'"col{n}":0,' for n in range(1, 30)) + '"col30":1}'),
    ("array(X'00ff', NULL)", Kind.OTHER, '["00ff",null]'),
    ("NULL", Kind.NULL, None),
]


def texts_of(relation):
    texts = [relation.engine.text(column(one.name), one.type) for one in relation.columns]
    return relation.engine.rows(relation.select(numbered(texts)))


@pytest.mark.parametrize("engine", BOTH)
def test_each_type_has_its_exact_text_and_null_has_none(engine, new_database):
    values = ", ".join(f"if(id = 0, {value}, NULL) AS c{at}" for at, (value, *_) in enumerate(OWN))
    with Session() as session:
        relation = open_database(session, new_database(engine).url).query(f"SELECT {values} FROM range(2)")
        assert [one.type.kind for one in relation.columns] == [kind for _, kind, _ in OWN]
        assert set(texts_of(relation)) == {tuple(text for *_, text in OWN), (None,) * len(OWN)}


def test_a_literal_reads_back_as_the_text_that_it_was_made_from(spark):
    values = ", ".join(f"{value} AS c{at}" for at, (value, *_) in enumerate(OWN[:-1]))
    with Session() as session:
        engine = open_database(session, spark.url)
        types = [one.type for one in engine.query(f"SELECT {values}").columns]
        texts = [engine.text(engine.literal(text, of), of) for (*_, text), of in zip(OWN, types, strict=False)]
        assert engine.rows(sql("SELECT $texts", texts=numbered(texts))) == [tuple(text for *_, text in OWN[:-1])]


@pytest.mark.parametrize("native", ["struct<a:int,a:int>", "struct<a:novel>", "array<", "geometry(4326)", "udt"])
def test_a_type_that_is_not_understood_is_not_guessed_at(native):
    assert (logical_type(native).kind, logical_type(native).fields) == (Kind.OTHER, ())


def test_a_type_with_no_exact_text_is_refused_by_name(spark):
    side = Side(spark.url, query="SELECT st_geomfromwkb(X'0101000000000000000000f03f0000000000000040') AS place")
    with pytest.raises(EngineError, match=r"geometry.*Exclude it"):
        reconcile(side, side)


@pytest.mark.parametrize("width", [numpy.float64, numpy.float32])
@pytest.mark.parametrize("count", [150, 5000])
def test_a_float_prints_as_its_shortest_decimal(width, count, spark, tmp_path):
    choose, limits = random.Random(1), numpy.finfo(width)
    values = [5.767793640020724e17, 5.503962724604521e18, 2e23, 2.0**-24, 2.0**-12, 2.0**87, 2.0**89, 1e7, 1e16, 1e28]
    values += [limits.smallest_subnormal, limits.smallest_normal, -limits.max, 9.999999999999999e22]
    values += [choose.uniform(-1, 1) * 10.0 ** choose.randint(-20, 30) for _ in range(count)]
    values += [struct.unpack(limits.dtype.char, choose.randbytes(limits.bits // 8))[0] for _ in range(count)]
    values += [2.0**power for power in range(limits.minexp - limits.nmant, limits.maxexp, 1 + 3000 // count)]
    values = [width(value) for value in values if math.isfinite(value)]
    pyarrow.parquet.write_table(pyarrow.table({"v": numpy.array(values)}), tmp_path / "v.parquet")
    with Session() as session:
        found = texts_of(open_database(session, spark.url).query(f"SELECT v FROM parquet.`{tmp_path}/v.parquet`"))
    assert [text for (text,) in found] == [f"{Decimal(str(value)).normalize():f}" for value in values]


@pytest.mark.parametrize("engine", BOTH)
def test_a_text_in_our_sql_stays_that_text(engine, new_database):
    texts = ["${spark.app.name}", "\\${env:HOME}", "\a\b\f\v\0\x1a\r\n", "\\u0041\\101\\%", "'';--", "%(x)s :x ?"]
    with Session() as session:
        opened = open_database(session, new_database(engine).url)
        assert opened.rows(sql("SELECT $texts", texts=numbered(map(string, texts)))) == [tuple(texts)]


@pytest.mark.parametrize("value", ["CAST(X'c3{}' AS STRING)", "array(CAST(X'c3{}' AS STRING))"])
def test_bytes_that_are_not_utf8_never_pass_for_each_other(value, spark):
    source, target = (Side(spark.url, query=f"SELECT {value.format(last)} AS v FROM range(1)") for last in ("c3", "c4"))
    with pytest.raises(EngineError, match="not UTF-8"):
        reconcile(source, target, {"rules": {"v": {"ignore_case": True}}} if value.startswith("CAST") else {})


@pytest.mark.parametrize("engine", BOTH)
def test_char_padding_is_not_data_and_other_spaces_are(engine, new_database):
    database = new_database(engine)
    database.execute(
        "CREATE TABLE t (padded CHAR(4), plain STRING, inner STRUCT<c: CHAR(3)>) PARTITIONED BY (padded);\n"
        "INSERT INTO t (padded, plain, inner) VALUES ('a', 'a ', struct('b'))"
    )
    with Session() as session:
        assert texts_of(open_database(session, database.url).table("t")) == [("a ", '{"c":"b"}', "a")]


@pytest.mark.parametrize("engine", BOTH)
def test_spaces_count_in_a_union_of_char_and_other_text(engine, new_database):
    database = new_database(engine)
    database.execute(
        "CREATE TABLE t (code CHAR(3), codes ARRAY<CHAR(3)>);\nINSERT INTO t VALUES ('abc', NULL);\n"
        "CREATE VIEW v AS SELECT * FROM t UNION ALL SELECT 'b  ', array('c ')"
    )
    with Session() as session:
        assert set(texts_of(open_database(session, database.url).table("v"))) == {("abc", None), ("b  ", '["c "]')}
        assert "spaces at the end count in code" in session.warnings[0]


def test_a_struct_that_is_named_as_an_alias_is_not_taken_for_the_table(spark):
    source, target = (Side(spark.url, query=f"SELECT 1 AS id, struct({n} AS id) AS t") for n in (5, 6))
    assert nonzero_totals(reconcile(source, target, key="id")) == {"drifted": 1}


@pytest.mark.parametrize(
    ("where", "rows"),
    [("x > 5", 1), ("x <> 1", 1), ("z >= 0", 2), (f"z IN {tuple(range(20))}", 2), ("f = CAST(0.1 AS REAL)", 2)],
)
def test_a_filter_keeps_the_nan_and_the_negative_zero_of_a_parquet_file(where, rows, spark, tmp_path):
    path = tmp_path / "floats.parquet"
    floats = {"x": [1.0, math.nan], "z": [-0.0, -0.0], "f": numpy.array([0.1, 0.1], numpy.float32)}
    pyarrow.parquet.write_table(pyarrow.table(floats), path)
    result = reconcile(path, Side(spark.url, query=f"SELECT * FROM parquet.`{path}`"), {"where": where})
    assert (result.verdict, result.source.rows, result.target.rows) == ("match", rows, rows)


@pytest.mark.parametrize("engine", BOTH)
@pytest.mark.parametrize(
    ("setup", "warning"),
    [
        ("USING parquet OPTIONS (ignoreCorruptFiles true)", "ignoreCorruptFiles=true"),
        ("USING csv OPTIONS (mode 'DropMalformed')", "mode=DropMalformed"),
        ("USING parquet;\nCACHE LAZY TABLE t", "from a cache"),
        ("USING parquet OPTIONS (ignoreCorruptFiles false)", None),
    ],
)
def test_a_scan_that_may_not_give_what_the_files_hold_warns_through_a_view(setup, warning, engine, new_database):
    database = new_database(engine)
    database.execute(f"CREATE TABLE t (id INT) {setup};\nCREATE VIEW v AS SELECT * FROM t")
    with Session() as session:
        open_database(session, database.url).table("v")
        assert [warning in said for said in session.warnings] == ([True] if warning else [])


def test_a_local_time_that_comes_twice_or_never_is_read_as_duckdb_reads_it(spark, new_database):
    times = ["2026-10-25 02:30:00", "2026-03-29 02:30:00", "2026-10-24 12:00:00", "2026-03-28 12:00:00"]
    rows = ", ".join(f"('{time}')" for time in times)
    local = Side(
        new_database("duckdb").url, query=f"SELECT timezone('CET', t::TIMESTAMP) AS t FROM (VALUES {rows}) v(t)"
    )
    side = Side(spark.url, query=f"SELECT CAST(t AS TIMESTAMP_NTZ) AS t FROM VALUES {rows} AS v(t)")
    result = reconcile(side, local, {"rules": {"t": {"timezone": "CET"}}})
    assert (result.verdict, result.source.rows_moved) == ("match", 0)


def test_wide_decimals_keep_their_places_in_a_filter(spark):
    side = Side(spark.url, query="SELECT CAST(1e-10 AS DECIMAL(38, 10)) AS tiny, CAST(0 AS DECIMAL(38, 0)) AS whole")
    result = reconcile(side, side, {"where": "tiny + whole > 0 AND tiny > whole AND tiny * tiny > 0"})
    assert (result.source.rows, result.warnings) == (1, ["The source and the target are the same table."])


def test_a_sum_may_pass_the_range_of_its_integers(spark):
    side = Side(spark.url, query="SELECT 9223372036854775807L AS n FROM range(2)")
    (total,) = reconcile(side, side, {"aggregates": [{"name": "total", "expr": "SUM(n)"}]}).aggregates
    assert int(total.source) == 2**64 - 2


@pytest.mark.parametrize("engine", BOTH)
def test_an_overflow_fails_and_its_cell_is_in_no_message_or_log(engine, new_database, capfd, caplog):
    side = Side(new_database(engine).url, query="SELECT CAST(id + 98765432100 AS INT) AS n FROM range(1)")
    # The connector's record of its requests goes to no log, but pytest attaches itself to it.
    logging.getLogger("databricks.sql.unsafe").removeHandler(caplog.handler)
    with pytest.raises(IntegrityError) as failure:
        reconcile(side, side)
    error = failure.value
    assert ("98765432100" in error.message, "98765432100" in error.detail, error.retryable) == (False, True, False)
    assert "98765432100" not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("dialect", BOTH)
@pytest.mark.parametrize(
    "query",
    [
        "SELECT reflect('java.lang.Math', 'abs', 1)",
        "SELECT system.builtin.`Java_Method`('java.lang.Math', 'abs', 1)",
        "SELECT try_reflect('java.lang.Math', 'abs', 1)",
        "SELECT IDENTIFIER('reflect')('java.lang.Math', 'abs', 1)",
        "SELECT TRANSFORM(id) USING 'cat' AS id FROM t",
        "WITH rows AS (SELECT 1) INSERT INTO t SELECT * FROM rows",
        "CACHE TABLE t",
    ],
)
def test_a_query_that_could_act_is_refused(query, dialect):
    with pytest.raises((RefusedError, InputError), match=r"read-only|not valid SQL"):
        checked_query(query, dialect)
    assert checked_expression("reflectance(id) > 1", dialect, "filter")


@pytest.mark.parametrize("dialect", BOTH)
def test_a_query_keeps_its_own_spelling(dialect):
    query = r"SELECT 1L, -0.5D, 2BD, 1e3F, 'it\'s', X'00', `a``b` FROM t"
    assert checked_query(query, dialect) == query


@pytest.mark.parametrize("engine", BOTH)
def test_a_time_out_stops_the_job_on_the_server(engine, new_database):
    database = new_database(engine)
    endless = Side(database.url, query=ENDLESS)
    with pytest.raises(TransientError, match="time-out"):
        reconcile(endless, endless, settings=Settings(timeout=2))
    assert database.execute("SELECT count(*) FROM range(5)") == [(5,)]  # the job had taken every core


def test_a_job_has_its_runs_tag_and_one_that_is_stopped_by_it_is_retryable(spark):
    def stop_by_tag():
        while not engine.connection.client.interrupt_tag("airflow-provider-integrity run=r1 dag_id=a_b"):
            session.pause(0.2)

    with Session(Settings(tags={"dag_id": "a,b"}, run_id="r1", timeout=60)) as session:
        engine = open_database(session, spark.url)
        with pytest.raises(TransientError, match="did not finish"):
            session.together(lambda: engine.rows(verbatim(ENDLESS)), stop_by_tag)


def test_rows_come_in_batches_and_a_result_can_be_left_unread(spark):
    with Session() as session:
        engine = open_database(session, spark.url)
        with closing(
            engine.batches(verbatim("SELECT repeat('x', 1000) FROM range(0, 100000000, 1, 20000)"))
        ) as batches:
            assert [len(next(batches)) for _ in range(2)] == [100, 1000]
        assert len(texts_of(pull(engine.query("SELECT id FROM range(12345)")))) == 12345


def test_a_broken_view_in_another_database_is_not_called_missing(spark):
    spark.execute("CREATE TABLE t (id INT);\nCREATE VIEW v AS SELECT id FROM t;\nDROP TABLE t;\nCREATE TABLE t (n INT)")
    with Session() as session, pytest.raises(InputError, match=r"cannot be read.*UNRESOLVED_COLUMN"):
        open_database(session, f"sc://{HOST}:{spark.port}").table(f"{spark.name}.v")


def test_a_later_check_sees_what_was_loaded_since(spark):
    spark.execute("CREATE TABLE t AS SELECT 1 AS id")
    with Session() as session:
        for expected in (1, 2):
            with session.new_check() as check:
                assert len(texts_of(open_database(check, spark.url).table("t"))) == expected
            spark.execute("INSERT INTO t VALUES (2)")


def test_a_host_that_is_down_fails_without_retries_and_its_token_is_in_no_message():
    with socket.socket() as held, warnings.catch_warnings(record=True) as warned:
        held.bind((HOST, 0))
        address = f"sc://{HOST}:{held.getsockname()[1]}"
        side = Side(f"{address}/;user_id=me@example.com;token=hush%3D", "t")
        with pytest.raises(TransientError, match=f"^Cannot connect to {address}: UNAVAILABLE") as failure:
            reconcile(side, side)
    assert "hush" not in str(failure.value)
    assert not [warning for warning in warned if "RETRIES" in str(warning.message)]


def test_the_options_of_a_url_follow_semicolons():
    text = "sc://host:15002/lake/sales;user_id=me@example.com;token=hush=;x-api-key=quiet;use_ssl=true"
    url = parse_url(text)
    assert (url.label, url.user, url.password) == ("sc://host:15002/lake/sales", None, "hush=")
    assert url.options == {"user_id": "me@example.com", "token": "hush=", "x-api-key": "quiet", "use_ssl": "true"}
    assert without_secrets("bad hush= or quiet", passwords_in(text)) == "bad *** or ***"


@pytest.mark.parametrize("rest", ["me:hush@127.0.0.1", "127.0.0.1/a/b/c", "127.0.0.1/;session_id=hush", "/;token=hush"])
def test_a_url_that_cannot_work_is_refused_before_connecting(rest):
    with Session() as session, pytest.raises(InputError, match="Spark URL") as refusal:
        open_database(session, f"sc://{rest}")
    assert "hush" not in str(refusal.value)


def test_the_tasks_of_these_tests_run_on_a_separate_worker(spark):
    program = "java_method('java.lang.System', 'getProperty', if(id = 0, 'sun.java.command', ''))"
    assert "CoarseGrainedExecutorBackend" in spark.execute(f"SELECT {program} FROM range(1)")[0][0]


def test_every_type_on_spark_with_compiled_queries(spark, new_database, monkeypatch):
    """As users run it. The tests' server interprets queries, which is quicker for a few rows."""
    compiled = {"codegen.wholeStage": "true", "codegen.factoryMode": "FALLBACK", "adaptive.enabled": "true"}
    for setting, value in compiled.items():
        monkeypatch.setitem(_SETTINGS, setting, value)
    local = new_database("duckdb")
    families = families_on("spark")
    spec = {"key": "id", "columns": [f"c_{family.name}" for family in families]}
    spec["where"] = f"id IN ({', '.join(str(row) for row, _, _ in cells(families))})"
    create_samples(local)
    create_samples(spark)
    same, other = (reconcile(Side(local.url, "original"), Side(spark.url, t), spec) for t in ("original", "shifted"))
    assert (same.verdict, same.target.rows_moved) == ("match", 0)
    assert nonzero_totals(other) == {"drifted": len(cells(families))}


def test_the_client_loads_in_a_process_that_has_no_script():
    module = "airflow_provider_integrity.probe.engines.spark.connection"
    assert subprocess.check_output([sys.executable, "-c", f"import {module}; print('loaded')"]) == b"loaded\n"
