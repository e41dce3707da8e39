"""What a plan does, what it says, and what it refuses."""

from collections import Counter
from decimal import Decimal

import pytest

from airflow_provider_integrity import Settings, Side, plan_sync
from airflow_provider_integrity.model.errors import InputError, RefusedError
from tests.support.roles import as_role
from tests.support.syncs import COLUMNS, Pair, build, counts, left, quick_on

WANTED = "(1, 'same', 1), (2, 'missing', 2), (3, 'name', 3), (4, 'amount', 4), (5, 'twice', 5), (6, 'stale', 6)"
HELD = (
    "(1, 'same', 1, 'a'), (3, 'NAME', 3, 'b'), (4, 'amount', NULL, 'c'), (5, 'twice', 5, 'd'), (5, 'twice', 5, 'd'),"
    " (6, 'stale', 6, 'e'), (6, 'older', 0, 'f'), (7, 'extra', 70, 'g')"
)
NOTED = f"{COLUMNS}, note VARCHAR(9) DEFAULT 'new'"
MENDED = [
    (1, "same", 1, "a"),
    (2, "missing", 2, "new"),
    (3, "name", 3, "b"),
    (4, "amount", 4, "c"),
    (5, "twice", 5, "d"),
    (6, "stale", 6, "e"),
]
AGGREGATES = [
    {"name": "sum", "expr": "SUM(amount)"},
    {"name": "names", "expr": "COUNT(DISTINCT name)"},
    {"name": "most", "expr": "MAX(amount)", "group_by": "name"},
]


def damaged(source, target, **spec):
    return build(source, target, WANTED, HELD, target_columns=NOTED, exclude="note", **spec)


@quick_on("mysql")
def test_it_inserts_updates_and_removes_copies_and_lists_the_extra_key(duck, target):
    pair = damaged(duck, target, aggregates=AGGREGATES)
    before, plan = pair.stored(), pair.plan()
    assert pair.stored() == before
    assert (counts(plan), plan.rows_changed, left(plan)) == ((1, 2, 2), 5, {"extra": [7]})
    assert plan.column_counts == {"name": 1, "amount": 1}
    total, names, most = plan.aggregates
    assert [*map(Decimal, (total.before, total.after, total.change, total.source))] == [90, 91, 1, 21]
    assert (names.before, names.after, names.source) == (7, 7, 6)
    assert [(one.group["name"], *(v and Decimal(v) for v in (one.before, one.after))) for one in most.groups] == [
        ("NAME", 3, None),
        ("amount", None, 4),
        ("missing", None, 2),
        ("name", None, 3),
        ("older", 0, None),
    ]
    (renamed,) = next(sample.rows for sample in plan.samples if sample.key == {"id": 3})
    assert (renamed.before["name"], renamed.after["name"]) == ("NAME", "name")
    applied, rows = pair.sync_and_undo()
    assert (applied.digest, rows) == (plan.digest, Counter([*MENDED, (7, "extra", 70, "g")]))


@quick_on("postgres")
def test_with_delete_extra_it_matches_and_a_second_plan_is_empty(duck, target):
    pair = damaged(duck, target, aggregates=AGGREGATES[:1])
    result = pair.sync(delete_extra=True)
    assert (counts(result), Decimal(result.aggregates[0].after), pair.rows()) == ((1, 2, 3), 21, Counter(MENDED))
    assert pair.reconcile().passed
    again = pair.apply(None, delete_extra=True)
    assert (again.steps, again.rows_changed, again.applied) == ([], 0, False)


@pytest.mark.parametrize("engine", [pytest.param("duckdb", marks=pytest.mark.slow), "postgres", "mysql", "trino"])
def test_the_script_does_the_same_by_hand_and_nothing_the_second_time(duck, new_database, request, engine):
    target = request.getfixturevalue("iceberg") if engine == "trino" else new_database(engine)
    wanted = f"{WANTED}, (8, 'a', 8), (8, 'a', 8), (NULL, 'none', 9)"
    held = f"{HELD}, (8, 'a', 8, NULL), (NULL, 'none', 0, NULL)"
    pair = build(duck, target, wanted, held, target_columns=f"{COLUMNS}, note VARCHAR(9)", exclude="note")
    plan = pair.plan(delete_extra=True)
    assert bool(plan.cannot_apply) == (engine == "trino")
    more = [(2, "missing", 2, None), (8, "a", 8, None), (8, "a", 8, None), (None, "none", 9, None)]
    for _ in range(1 if engine == "trino" else 2):
        target.execute(plan.sql)
        assert pair.rows() == Counter([MENDED[0], *MENDED[2:], *more])


def test_a_script_leaves_a_cell_that_has_changed_since(duck):
    pair = build(duck, duck, "(1, 'new', 1)", "(1, 'old', 1)")
    script = pair.plan().sql
    duck.execute("UPDATE tgt SET name = 'newer'")
    duck.execute(script)
    assert pair.rows("name") == Counter([("newer",)])


@quick_on("mysql")
def test_cells_within_a_rule_and_rows_in_flight_are_not_touched(duck, target):
    columns = f"{COLUMNS}, seen DATE"
    wanted = "(1, 'a', 1, '2026-01-01'), (2, 'b', 2, '2026-01-01'), (3, 'late', 3, '2026-02-02'), (4, 'd', 4, NULL)"
    held = "(1, ' A', 1.01, '2026-01-01'), (2, 'B', 9, '2026-01-01'), (4, 'D', 4.01, NULL), (4, 'D', 4.01, NULL)"
    rules = {"name": {"trim": True, "ignore_case": True}, "amount": {"tolerance": 0.01}}
    pair = build(duck, target, wanted, held, columns, rules=rules, cutoff={"column": "seen", "at": "2026-02-01"})
    result, rows = pair.sync_and_undo("id, name, amount", delete_extra=True)
    assert (counts(result), result.in_flight) == ((0, 1, 1), 1)
    assert rows == Counter([(1, " A", Decimal("1.01")), (2, "B", 2), (4, "D", Decimal("4.01"))])


@quick_on("postgres")
def test_rows_outside_the_filter_stay_even_with_the_same_key(duck, target):
    wanted = "(1, 'in', 1), (2, 'in', 2), (3, 'in', 3), (9, 'out', 9)"
    held = "(1, 'in', 0), (1, 'out', 0), (2, 'out', 2), (4, 'in', 4), (4, 'out', 4), (8, 'out', 8)"
    pair = build(duck, target, wanted, held, where="name = 'in'", aggregates=AGGREGATES[:1])
    result, rows = pair.sync_and_undo(delete_extra=True)
    assert (left(result), Decimal(result.aggregates[0].after)) == ({"outside_filter": [2]}, 4)
    assert rows == Counter([(1, "in", 1), (1, "out", 0), (2, "out", 2), (3, "in", 3), (4, "out", 4), (8, "out", 8)])


@quick_on("mysql")
def test_a_row_that_would_leave_the_targets_filter_is_left(duck, target):
    pair = build(duck, target, "(1, 'a', -1), (2, 'b', -2), (3, 'c', 3)", "(1, 'a', 1)", target_where="amount > 0")
    result, rows = pair.sync_and_undo()
    assert (left(result), rows) == ({"leaves_filter": [1, 2]}, Counter([(1, "a", 1), (3, "c", 3)]))


def test_a_default_that_puts_new_rows_outside_the_filter_rolls_back(duck):
    pair = damaged(duck, duck, target_where="note <> 'new'", aggregates=AGGREGATES[:1])
    before, plan = pair.stored(), pair.plan()
    assert "from its default" in plan.warnings[0] and "'note'" in plan.aggregates[0].unknown
    with pytest.raises(RefusedError, match=r"1 key\(s\) of tgt still differed"):
        pair.apply(plan.digest)
    assert pair.stored() == before


@pytest.mark.parametrize(
    ("options", "notes"), [({}, "abc"), ({"keep_first": "note"}, "a"), ({"keep_last": "note"}, "c")]
)
@quick_on("mysql")
def test_copies_that_differ_outside_the_compared_columns_need_an_order(duck, target, options, notes):
    held = "(1, 'x', 1, 'b'), (1, 'x', 1, 'c'), (1, 'x', 1, 'a')"
    pair = build(duck, target, "(1, 'x', 1)", held, target_columns=NOTED, exclude="note")
    result, rows = pair.sync_and_undo("note", **options)
    assert rows == Counter((note,) for note in notes)
    assert left(result) == ({} if options else {"cannot_tell_apart": [1]})


def test_a_tie_in_that_order_decides_nothing(duck):
    held = "(1, 'x', 1, 'a'), (1, 'x', 1, 'b')"
    pair = build(duck, duck, "(1, 'x', 1)", held, target_columns=NOTED, exclude="note")
    assert left(pair.plan(keep_first="amount")) == {"cannot_tell_apart": [1]}


def test_a_key_that_repeats_in_the_source(duck):
    wanted, held = "(1, 'a', 1), (1, 'b', 2)", "(1, 'a', 8, 'mine'), (1, 'b', 9, 'yours')"
    pair = build(duck, duck, wanted, held, target_columns=NOTED, exclude="note")
    assert left(pair.plan()) == {"cannot_tell_apart": [1]}
    duck.execute("ALTER TABLE tgt DROP COLUMN note")
    assert Pair(duck, duck, {"key": "id"}).sync_and_undo()[1] == Counter([(1, "a", 1), (1, "b", 2)])


def test_copies_that_only_look_alike_are_left(duck, postgres):
    pair = build(duck, postgres, "(1, 'a', 1.5), (2, 'b', 2)", "(1, 'a', 1.5), (1, 'a', 1.50), (2, 'b', 1.000)",
                 target_columns="id integer, name text, amount numeric")  # fmt: skip
    result, _ = pair.sync_and_undo()
    assert (left(result), counts(result)) == ({"cannot_tell_apart": [1]}, (0, 1, 0))


@quick_on("mysql")
def test_with_no_key_whole_rows_are_added_and_removed(duck, target):
    wanted, held = "(1, 'a', 1), (1, 'a', 1), (NULL, NULL, NULL)", "(1, 'a', 1), (1, 'A', 1), (NULL, 'b', NULL)"
    result, rows = build(duck, target, wanted, held, key=[]).sync_and_undo(delete_extra=True)
    assert (counts(result), rows) == ((2, 0, 2), Counter([(1, "a", 1), (1, "a", 1), (None, None, None)]))


def test_renamed_columns_a_transformed_source_and_a_source_that_is_a_log(duck):
    wanted = "(1, 'old', 1, 1, false), (1, 'new', 1, 2, false), (2, 'gone', 2, 3, true)"
    spec = {"rename": {"id": "code"}, "transform": {"name": {"source": "upper(name)"}}}
    spec["source_latest"] = {"by": "lsn", "deleted": "gone"}
    columns = f"{COLUMNS}, lsn INTEGER, gone BOOLEAN"
    pair = build(duck, duck, wanted, "(1, 'OLD', 1), (2, 'GONE', 2)", columns, COLUMNS.replace("id", "code"), **spec)
    assert pair.sync_and_undo(delete_extra=True)[1] == Counter([(1, "NEW", 1)])


def test_under_recheck_a_key_that_catches_up_is_not_planned(duck, postgres):
    pair = build(duck, postgres, "(1, 'a', 1), (2, 'b', 2)", "(1, 'x', 1)", recheck={"times": 1, "wait": 0})

    def on_progress(stage):
        if stage.startswith("Waiting"):
            postgres.execute("INSERT INTO tgt VALUES (2, 'b', 2)")
            duck.execute("INSERT INTO src VALUES (3, 'on its way', 3)")

    plan = pair.plan(settings=Settings(on_progress=on_progress))
    assert (counts(plan), plan.in_flight) == ((0, 1, 0), 1)


def test_planning_needs_only_select(duck, postgres):
    pair = damaged(duck, postgres, aggregates=AGGREGATES)
    grants = "REVOKE TEMPORARY ON DATABASE " + postgres.name + " FROM PUBLIC; GRANT SELECT ON tgt TO {role}"
    reader = Pair(duck, as_role(postgres, grants), pair.spec)
    plan = reader.plan(delete_extra=True)
    assert reader.apply(plan.digest, delete_extra=True, write_database=postgres.url).applied
    assert pair.rows() == Counter(MENDED)


@pytest.mark.parametrize(
    ("spec", "options", "error", "message"),
    [
        ({"target_latest": {"by": "amount"}}, {}, RefusedError, "change log"),
        ({"transform": {"name": {"target": "lower(name)"}}}, {}, RefusedError, "transforms the target's 'name'"),
        ({"source_where": "id < 0"}, {}, RefusedError, "source has no rows"),
        ({"source_where": "id < 0"}, {"max_change": 1}, RefusedError, "source has no rows"),
        ({"min_rows": 7}, {}, RefusedError, "fewer than min_rows"),
        ({}, {"max_change": 4}, RefusedError, r"5 rows of a target that has 8.*max_change \(4\)"),
        ({}, {"max_change": "50%"}, RefusedError, "max_change"),
        ({}, {"max_change": "lots"}, InputError, "count of rows or a share"),
        ({}, {"delete_extra": "false"}, InputError, "true or false"),
        ({}, {"keep_first": "nope"}, InputError, "'nope' is not in"),
        ({}, {"dialect": "sybase"}, InputError, "dialect"),
    ],
)
def test_refusals(duck, spec, options, error, message):
    with pytest.raises(error, match=message):
        damaged(duck, duck, **spec).plan(**options)


def test_the_limit_is_a_quarter_of_the_target_unless_it_is_raised(duck):
    duck.execute("CREATE TABLE src AS SELECT range AS id FROM range(125); CREATE TABLE tgt AS FROM src WHERE id < 100")
    pair = Pair(duck, duck, {"key": "id"})
    assert pair.plan().inserted == 25
    duck.execute("INSERT INTO src VALUES (125)")
    with pytest.raises(RefusedError, match=r"26 rows of a target that has 100.*\(25%\)"):
        pair.plan()
    assert pair.plan(max_change="26%").inserted == 26
    duck.execute("DELETE FROM src")
    assert pair.plan(max_change="100%", delete_extra=True).deleted == 100


def test_incomplete_totals_are_refused(duck, postgres):
    with pytest.raises(RefusedError, match="max_rows_moved"):
        damaged(duck, postgres).plan(max_rows_moved=2)


def test_a_view_a_query_and_a_table_that_is_its_own_source_are_refused(target):
    source, table = build(target, target, "(1, 'a', 1)", "(1, 'b', 1)").sides
    target.execute("CREATE VIEW seen AS SELECT * FROM tgt; CREATE VIEW again AS SELECT * FROM seen")
    query = Side(target.url, query="WITH mine AS (SELECT * FROM again) SELECT * FROM mine")
    elsewhere = target.url + "?connect_timeout=9" if "://" in target.url else f"file://{target.url}"
    for sides, message in [
        ((source, Side(target.url, "seen")), "is a view"),
        ((source, query), "is a query"),
        *(((own, table), "itself, or reads it") for own in (table, Side(elsewhere, "tgt"), Side(target.url, "again"))),
        ((query, table), "itself, or reads it"),
    ]:
        with pytest.raises(RefusedError, match=message):
            plan_sync(*sides, key="id")


def test_a_partition_of_the_target_is_the_target(postgres):
    postgres.execute(
        "CREATE TABLE tgt (id int) PARTITION BY LIST (id); CREATE TABLE src PARTITION OF tgt FOR VALUES IN (1)"
    )
    with pytest.raises(RefusedError, match="itself"):
        Pair(postgres, postgres, {"key": "id"}).plan()
