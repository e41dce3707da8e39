"""`recheck`, on sides that change during each wait."""

import json
import os
import threading
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile, reconcile_database, report

SPEC = {"key": "id", "recheck": {"times": 2, "wait": 0}}
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("sqlite", "trino", "spark")]


def during_waits(*changes, **settings):
    waiting = list(changes)

    def on_progress(stage):
        if stage.startswith("Waiting") and waiting:
            waiting.pop(0)()

    return Settings(on_progress=on_progress, **settings)


@pytest.fixture
def run(tmp_path):
    """Reconcile two files, which hold the next pair of `{id: n}` at each look."""
    paths = tmp_path / "source.parquet", tmp_path / "target.parquet"

    def write(pair):
        for path, rows in zip(paths, pair, strict=True):
            pq.write_table(
                pa.table({"id": list(rows), "n": list(rows.values())}, pa.schema({"id": "int64", "n": "int64"})), path
            )

    def reconciled(first, *later, spec=SPEC, **options):
        write(first)
        return reconcile(*paths, spec, settings=during_waits(*(lambda p=pair: write(p) for pair in later)), **options)

    return reconciled


def differing(result):
    return {one.key["id"]: one.kind for one in result.differences}


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql", *SLOW])
def test_lag_settles_and_a_loss_stays(new_database, engine, tmp_path):
    database = new_database(engine)
    keys = [(number, part) for number in range(150) for part in ("a", "A", None)]
    source = dict.fromkeys(keys, 1)
    first = source | {(3, "a"): 0, (900, "a"): 1, (4, "A"): 0}
    for key in (1, None), (2, "a"), (5, None):
        del first[key]
    # The key 6 starts to lag only later, and so is not looked at.
    second = {key: n for key, n in source.items() if key not in ((5, None), (6, "a"))} | {(4, "A"): 0}

    def load(table, rows):
        values = ", ".join(repr((*key, n)).replace("None", "NULL") for key, n in rows.items())
        database.execute(
            f"DROP TABLE IF EXISTS {table};\nCREATE TABLE {table} (id INT, part VARCHAR(5), n INT);\n"
            f"INSERT INTO {table} VALUES {values}"
        )

    load("live", source), load("replica", first)
    result = reconcile(
        Side(database.url, "live"),
        Side(database.url, "replica"),
        SPEC | {"key": ["id", "part"]},
        differences_out=tmp_path / "keys.parquet",
        settings=during_waits(lambda: load("replica", second)),  # an open snapshot would block the DROP
    )
    at_first = {key for key in {*source, *first} if source.get(key) != first.get(key)}
    still = {key for key in at_first if source.get(key) != second.get(key)}
    assert {tuple(one.key.values()) for one in result.differences} == still == {(5, None), (4, "A")}
    assert {(row["id"], row["part"]) for row in pq.read_table(tmp_path / "keys.parquet").to_pylist()} == still
    assert (result.verdict, result.settled, result.recheck.looks) == ("divergent", len(at_first - still), 2)
    assert (result.source.rows, result.target.rows) == (450, 449)


def test_a_replica_that_catches_up_matches_and_every_report_says_so(run):
    spec = SPEC | {"min_rows": 2, "aggregates": [{"name": "total", "expr": "SUM(n)"}]}
    result = run(({1: 1, 2: 2}, {1: 1}), ({1: 1, 2: 2, 3: 3}, {1: 1, 2: 2}), spec=spec)
    assert (result.verdict, result.settled, result.recheck.looks) == ("match", 1, 1)
    assert not any("empty" in warning for warning in result.warnings)
    assert json.loads(report.render_json(report.disclosed(result, "counts")))["settled"] == 1
    assert all("and 1 key settled" in page(result) for page in (report.render_text, report.render_html))


def test_a_busy_key_settles_once_the_target_reaches_what_the_source_held(run):
    result = run(({1: 2, 2: 2}, {1: 1, 2: 1}), ({1: 3, 2: 3}, {1: 2, 2: 1}), ({1: 4, 2: 4}, {1: 3, 2: 1}))
    assert (differing(result), result.settled, result.recheck.changing) == ({2: "drifted"}, 1, 1)


def test_a_key_that_left_the_source_is_counted_apart(run):
    result = run(({1: 1, 2: 2}, {1: 1, 3: 3}), ({1: 1}, {1: 1}))
    assert (result.verdict, result.settled, result.recheck.vanished) == ("match", 2, 1)


def test_with_no_key_an_update_does_not_hide_a_lost_row(run):
    spec = SPEC | {"key": []}
    assert run(({1: 1, 2: 2}, {1: 1}), ({1: 1, 2: 9}, {1: 1}), spec=spec).totals["missing"] == 1
    assert run(({1: 1, 2: 2}, {1: 1}), ({1: 1, 2: 2, 3: 3}, {1: 1, 2: 2}), spec=spec).verdict == "match"


@pytest.mark.parametrize(("arrived", "verdict"), [(2, "match"), (5, "divergent")])
def test_an_aggregate_of_a_column_that_is_not_compared_still_decides(run, arrived, verdict):
    spec = SPEC | {"exclude": "n", "aggregates": [{"name": "total", "expr": "SUM(n)"}]}
    assert run(({1: 1, 2: 2}, {1: 1}), ({1: 1, 2: 2}, {1: 1, 2: arrived}), spec=spec).verdict == verdict


def test_shares_patterns_and_baselines_are_of_the_whole_table(run, tmp_path):
    source = dict.fromkeys(range(100), 1)
    looks = [(source, dict.fromkeys(range(rows), 1)) for rows in (90, 96)]
    result = run(
        *looks, spec=SPEC | {"allow": {"missing": "5%"}}, baseline=tmp_path / "known.json", update_baseline=True
    )
    assert (result.verdict, result.totals["missing"], result.baseline.new) == ("match", 4, 4)
    plain = run(looks[1], spec={"key": "id"}, baseline=tmp_path / "known.json")
    assert (plain.patterns, plain.baseline.known) == (result.patterns, 4)


def test_a_key_in_flight_stays_apart_from_those_that_settle(tmp_path):
    source = pa.table({"id": [1, 2, 3], "at": [date(2026, 1, day) for day in (1, 1, 9)]})
    pq.write_table(source.slice(0, 1), path := tmp_path / "replica.parquet")
    settings = during_waits(lambda: pq.write_table(source.slice(0, 2), path))
    result = reconcile(source, path, SPEC | {"cutoff": {"column": "at", "at": "2026-01-05"}}, settings=settings)
    assert (result.verdict, result.settled, result.in_flight, result.target.rows) == ("match", 1, 1, 2)


def test_a_key_whose_type_changes_is_not_taken_to_have_vanished(tmp_path):
    source, target = tmp_path / "a.csv", tmp_path / "b.csv"
    source.write_text("id\n1.0\n2.50\n"), target.write_text("id\n1.0\n")
    grow = during_waits(lambda: [path.write_text(f"{path.read_text()}x\n") for path in (source, target)])
    assert reconcile(source, target, SPEC, settings=grow).totals["missing"] == 1


def test_a_stream_is_kept_for_the_next_look_and_a_pipe_is_refused(tmp_path):
    rows = pa.table({"id": [1, 2]})
    assert reconcile(rows.to_reader(), rows.slice(1).to_reader(), SPEC).totals["missing"] == 1
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(IntegrityError, match="is a pipe"):
        reconcile(tmp_path / "pipe.csv", rows, SPEC)


def test_the_wait_ends_on_a_cancel_or_a_time_out():
    sides, spec, cancel = (
        (pa.table({"id": [1]}), pa.table({"id": [2]})),
        SPEC | {"recheck": {"wait": "1 hour"}},
        threading.Event(),
    )
    with pytest.raises(IntegrityError, match="cancelled"):
        reconcile(*sides, spec, settings=during_waits(cancel.set, cancel=cancel))
    with pytest.raises(IntegrityError, match="time-out"):
        reconcile(*sides, spec, settings=Settings(timeout=1))


def test_the_looks_together_keep_to_max_rows_moved(postgres):
    postgres.execute("CREATE TABLE live AS SELECT generate_series(1, 60) AS id; CREATE TABLE replica (id int)")
    result = reconcile(Side(postgres.url, "live"), Side(postgres.url, "replica"), SPEC, max_rows_moved=100)
    assert (result.totals["missing"], result.source.rows_moved, result.recheck.looks) == (60, 60, 0)
    assert any("max_rows_moved" in warning for warning in result.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("key", ["n", "md5(n::text)"])
def test_many_keys_keep_the_sql_short(postgres, key):
    postgres.execute(
        f"CREATE TABLE live AS SELECT {key} AS id FROM generate_series(1, 60000) n; CREATE TABLE replica (LIKE live)"
    )
    sizes = []
    settings = during_waits(
        lambda: postgres.execute("INSERT INTO replica SELECT * FROM live OFFSET 1"),
        on_sql=lambda _, text: sizes.append(len(text)),
    )
    result = reconcile(Side(postgres.url, "live"), Side(postgres.url, "replica"), SPEC, settings=settings)
    assert (result.settled, result.totals["missing"]) == (59_999, 1)
    assert max(sizes) < 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "rule"),
    [
        ("md5(n::text)::uuid", {}),
        ("n / 4.0", {}),
        ("date '2026-01-01' + n", {}),
        ("timestamptz '2026-01-01' + n * interval '1.5 s'", {}),
        ("decode(md5(n::text), 'hex')", {}),
        ("' é ' || n || ' '", {"trim": True}),
        ("'É' || n", {"ignore_case": True}),
        ("repeat('x', n - 1)", {"empty_is_null": True}),
        ("n::float8 / 10", {}),
    ],
)
def test_a_server_finds_a_lost_key_of_any_type_again(postgres, key, rule):
    postgres.execute(
        f"CREATE TABLE live AS SELECT {key} AS id FROM generate_series(1, 5) n; CREATE TABLE replica (LIKE live)"
    )
    result = reconcile(Side(postgres.url, "live"), Side(postgres.url, "replica"), SPEC | {"rules": {"id": rule}})
    assert (result.totals["missing"], result.settled, result.recheck.looks) == (5, 0, 2)


@pytest.mark.slow
@pytest.mark.parametrize(("read", "verdict"), [({}, "match"), ({"version": 0}, "divergent")])
def test_a_lake_table_is_read_at_its_newest_version_unless_pinned(tmp_path, read, verdict):
    from deltalake import write_deltalake

    rows = pa.table({"id": [1, 2]})
    write_deltalake(tmp_path, rows.slice(1))
    settings = during_waits(lambda: write_deltalake(tmp_path, rows.slice(0, 1), mode="append"))
    assert reconcile(rows, tmp_path, SPEC | {"target_read": read}, settings=settings).verdict == verdict


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_a_whole_database_leaves_its_snapshot_to_look_again(new_database, engine):
    source, target = new_database(engine), new_database(engine)
    for name in ("late", "lost", "same"):
        for database in source, target:
            database.execute(f"CREATE TABLE {name} (id INT PRIMARY KEY)")
        source.execute(f"INSERT INTO {name} VALUES (1)")
    target.execute("INSERT INTO same VALUES (1)")
    settings = during_waits(lambda: target.execute("INSERT INTO late VALUES (1)"))
    spec = {"defaults": {"recheck": SPEC["recheck"]}, "parallel": 1}
    result = reconcile_database(source.url, target.url, spec, settings=settings)
    assert [table.verdict for table in result.tables] == ["match", "divergent", "match"]
    assert result.tables[0].report.settled == 1
    assert all("1 settled" in page(result) for page in (report.render_text, report.render_html))


def test_only_the_partitions_that_still_differ_are_listed(run):
    source = {1: 10, 2: 20, 3: 30}
    result = run((source, {3: 30}), (source, {1: 10}), spec=SPEC | {"partition_by": "n"})
    assert (result.divergent_partitions, result.partitions.total) == (["20"], 3)
