"""Tables as they are found: with checks, old rows that break them, collations, windows and hundreds of columns."""

from collections import Counter
from dataclasses import replace

import pytest

from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.probe.engines.base import Engine
from tests.support.syncs import Pair, build, counts, left, quick_on

TWO = "id INTEGER, v INTEGER"


@quick_on("duckdb", "mysql")
def test_a_row_that_would_break_a_check_is_left(duck, target):
    columns = "id INTEGER, v VARCHAR(9) CHECK (v IN ('a''%', 'b')), w INTEGER, CONSTRAINT positive CHECK (w > 0)"
    wanted = "(1, 'a''%', 1), (2, 'c', 1), (3, 'b', -1), (4, NULL, NULL), (5, 'b', 0)"
    pair = build(duck, target, wanted, "(5, 'b', 1)", "id INTEGER, v TEXT, w INTEGER", columns)
    result, rows = pair.sync_and_undo()
    assert left(result) == {"breaks_check": [2, 3, 5]}
    assert rows == Counter([(1, "a'%", 1), (4, None, None), (5, "b", 1)])


def test_domains_and_partitions_are_checks(duck, postgres):
    postgres.execute(
        "CREATE DOMAIN given AS int NOT NULL; CREATE DOMAIN positive AS given CHECK (VALUE > 0);"
        "CREATE TABLE tgt (id int, v positive, day int) PARTITION BY LIST (day);"
        "CREATE TABLE one PARTITION OF tgt FOR VALUES IN (1); CREATE TABLE two PARTITION OF tgt FOR VALUES IN (2);"
        "INSERT INTO tgt VALUES (1, 1, 1), (2, 1, 1)"
    )
    rows = "(1, 1, 2), (2, 1, 3), (3, -1, 1), (4, NULL, 1), (5, 1, NULL), (6, 1, 2)"
    duck.execute(f"CREATE TABLE src AS FROM (VALUES {rows}) AS given (id, v, day)")
    result, rows = Pair(duck, postgres, {"key": "id"}).sync_and_undo()
    assert (left(result), rows) == ({"breaks_check": [2, 3, 4, 5]}, Counter([(1, 1, 2), (2, 1, 1), (6, 1, 2)]))


@pytest.mark.parametrize(
    ("engine", "column", "loading"),
    [
        ("postgres", "v int", "{}; ALTER TABLE tgt ADD CHECK (v < 5) NOT VALID"),
        ("mysql", "v INTEGER, FOREIGN KEY (v) REFERENCES parent (v)", "SET foreign_key_checks = 0; {}"),
        ("mysql", "v ENUM('1', '2')", "SET sql_mode = ''; {}"),
    ],
)
def test_a_row_that_no_undo_could_write_back_is_left(duck, new_database, engine, column, loading):
    target = new_database(engine)
    target.execute("CREATE TABLE parent (v INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1), (2)")
    pair = build(duck, target, "(1, 1), (3, 1)", "", TWO, f"id INTEGER, {column}")
    target.execute(loading.format("INSERT INTO tgt VALUES (1, 7), (2, 8), (3, 2), (4, 2)"))
    result, _ = pair.sync_and_undo(delete_extra=True)
    assert (left(result), counts(result)) == ({"cannot_undo": [1, 2]}, (0, 1, 1))


def test_a_parent_that_the_plan_deletes_is_not_there(duck, postgres):
    pair = build(duck, postgres, "(1, 9), (2, NULL)", "(9, NULL)", TWO, "id int PRIMARY KEY, v int REFERENCES tgt")
    assert counts(pair.plan()) == (2, 0, 0)
    result, rows = pair.sync_and_undo(delete_extra=True)
    assert (left(result), rows) == ({"no_parent": [1]}, Counter([(2, None)]))


def test_duckdb_cannot_change_an_indexed_cell_of_a_parent(duck):
    wanted, held = "(1, 1, 1), (2, 2, 2), (3, 3, 3)", "(1, 1, 0), (2, 9, 2), (3, 8, 3)"
    pair = build(duck, duck, wanted, held, f"{TWO}, w INTEGER", "id INTEGER PRIMARY KEY, v INTEGER UNIQUE, w INTEGER")
    duck.execute("CREATE TABLE child (id INTEGER REFERENCES tgt (id)); INSERT INTO child VALUES (1), (3)")
    assert [left(pair.sync()) for _ in range(2)] == [{"would_cascade": [1, 3]}, {"would_cascade": [3]}]
    assert pair.rows() == Counter([(1, 1, 1), (2, 2, 2), (3, 8, 3)])


def test_a_key_that_has_moved_out_of_the_sources_window_is_not_deleted(duck, postgres):
    pair = build(postgres, duck, "(1, 1), (2, 9)", "(1, 1), (2, 1), (3, 1)", TWO, where="v < 5")
    result, rows = pair.sync_and_undo(delete_extra=True)
    assert (left(result), rows) == ({"outside_filter": [2]}, Counter([(1, 1), (2, 1)]))
    a_subset = replace(pair, spec={"key": "id", "source_where": "v < 5"})
    assert counts(a_subset.plan(delete_extra=True)) == (0, 0, 2)


@pytest.mark.parametrize(
    ("declared", "wanted", "held", "rules"),
    [("TEXT", "'abc'", "'ABC'", {"id": {"ignore_case": True}}), ("INTEGER", "7", "'007'", {})],
)
def test_a_key_outside_the_targets_filter_counts_however_it_is_spelled(duck, declared, wanted, held, rules):
    columns = f"id {declared}, v INTEGER", "id TEXT, v INTEGER"
    plan = build(duck, duck, f"({wanted}, 1)", f"({held}, 0)", *columns, where="v = 1", rules=rules).plan()
    assert (plan.steps, [*left(plan)]) == ([], ["outside_filter"])


@pytest.mark.parametrize(
    ("engine", "declared", "inside"),
    [
        ("duckdb", "TEXT COLLATE NOCASE", 2),
        ("postgres", "letter", 1),
        ("mysql", "VARCHAR(9) COLLATE utf8mb4_bin", 1),
    ],
)
def test_new_values_are_tried_in_the_columns_own_collation_and_type(duck, new_database, engine, declared, inside):
    target = new_database(engine)
    if engine == "postgres":
        target.execute("CREATE TYPE letter AS ENUM ('a', 'A', 'c')")
    spec = {"target_where": "v = 'a'", "aggregates": [{"name": "values", "expr": "COUNT(v)"}]}
    plan = build(
        duck, target, "(1, 'a'), (2, 'A'), (3, 'c')", "", "id INT, v TEXT", f"id INT, v {declared}", **spec
    ).plan()
    assert (plan.inserted, plan.aggregates[0].after, plan.keys_left) == (inside, inside, 3 - inside)


def test_a_key_of_several_columns_fetches_only_its_own_rows(duck, monkeypatch):
    duck.execute(
        "CREATE TABLE src AS SELECT a, b::TEXT AS b, 0 AS v FROM range(40) AS x (a), range(40) AS y (b);"
        "CREATE TABLE tgt AS SELECT a, b, (a::TEXT = b)::INTEGER AS v FROM src"
    )
    sizes, batches = [], Engine.batches
    monkeypatch.setattr(Engine, "batches", lambda *given: (sizes.append(len(one)) or one for one in batches(*given)))
    assert Pair(duck, duck, {"key": ["a", "b"]}).plan().updated == 40
    assert 40 <= max(sizes) < 400


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_every_cell_of_600_drifts(duck, new_database, engine):
    def row(key, *cells):
        return f"({key}, {', '.join(str(cells[place % len(cells)]) for place in range(599))})"

    columns = ", ".join(["id INTEGER", *(f"c{place} INTEGER" for place in range(599))])
    wanted, held = f"{row(1, 1)}, {row(2, 2)}, {row(3, 3)}", f"{row(1, 0)}, {row(2, 2, 0)}, {row(4, 4)}"
    pair = build(duck, new_database(engine), wanted, held, columns)
    result, rows = pair.sync_and_undo(delete_extra=True)
    assert (counts(result), rows) == ((1, 2, 1), Counter((key,) * 600 for key in (1, 2, 3)))


def test_an_update_in_several_statements_changes_what_names_its_rows_last(duck, monkeypatch):
    monkeypatch.setattr("airflow_provider_integrity.sync.edits._MOST_SET", 1)
    wanted, held = "(1, 1, 1, 1), (1, 2, 2, 2), (2, 2, 2, 2)", "(1, 1, 1, 1), (1, 0, 1, 1), (2, 2, 0, 0)"
    result, rows = build(duck, duck, wanted, held, f"{TWO}, w INTEGER, x INTEGER").sync_and_undo()
    assert (counts(result), rows) == ((0, 2, 0), Counter([(1, 1, 1, 1), (1, 2, 2, 2), (2, 2, 2, 2)]))


@pytest.mark.slow
def test_long_values_are_tried_a_few_at_a_time(duck, mysql):
    duck.execute("CREATE TABLE src AS SELECT range AS id, repeat('é', 10000) || range AS v FROM range(1000)")
    mysql.execute("CREATE TABLE tgt (id INTEGER, v TEXT CHARACTER SET latin1 CHECK (v NOT LIKE '%999'))")
    spec = {"key": "id", "aggregates": [{"name": "values", "expr": "COUNT(v)"}]}
    plan = Pair(duck, mysql, spec).plan(max_change="100%")
    assert (plan.inserted, left(plan)) == (999, {"breaks_check": [999]})
    assert "too long" in plan.aggregates[0].unknown


def test_a_streamed_target_says_why_it_is_not_written_to(duck, postgres):
    plan = build(duck, postgres, "(1, 1)", "(1, 0)", TWO, target_read={"stream": True}).plan()
    assert "stream: true" in plan.cannot_apply[0]


@pytest.mark.slow
def test_a_trigger_that_mysql_hides_cannot_write_to_the_source(mysql9):
    pair = build(mysql9, mysql9, "(1, 1)", "(1, 0)", TWO)
    user = mysql9.name
    mysql9.execute(
        "CREATE TRIGGER fires BEFORE UPDATE ON tgt FOR EACH ROW UPDATE src SET v = 5;"
        f"CREATE USER {user}; GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE TEMPORARY TABLES ON * TO {user}"
    )
    limited = replace(mysql9, url=mysql9.url.replace("//root@", f"//{user}@"))
    with pytest.raises(RefusedError, match=r"changed other rows of .*src"):
        replace(pair, source=limited, target=limited).sync()
    assert mysql9.execute("SELECT v FROM src") == [(1,)]


@pytest.mark.slow
def test_mysql_9_with_a_check_zero_dates_and_a_key_of_two_columns(duck, mysql9):
    columns = "id INTEGER, part VARCHAR(9), day DATE, v VARCHAR(9)"
    checks = f"{columns}, CHECK (v <> 'n''o'), CHECK (id < 0) NOT ENFORCED"
    wanted = "(1, 'a|', '2026-01-01', 'x'), (2, NULL, NULL, 'y'), (3, 'c', NULL, 'n''o')"
    pair = build(duck, mysql9, wanted, "", columns, checks, key=["id", "part"])
    mysql9.execute("SET sql_mode = ''; INSERT INTO tgt VALUES (1, 'a|', 0, 'x'), (1, 'a|', 0, 'x'), (4, 'd', 0, 'z')")
    result, _ = pair.sync_and_undo(delete_extra=True)
    assert (counts(result), left(result)) == ((1, 1, 2), {"breaks_check": [3]})
