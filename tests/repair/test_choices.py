"""What each choice does, and when it is not taken."""

from collections import Counter

import pytest

from airflow_provider_integrity import Settings
from airflow_provider_integrity.model.errors import RefusedError
from tests.support.decisions import by_hand, choosing, repair_and_undo, written
from tests.support.repairs import TIMESTAMPS, WINDOW, Warehouse, build, day, reasons, sales, versions

RIVALS = [(1, "a", "old", 0, 10, "N"), (2, "a", "noon", 10, None, "Y"), (3, "a", "dusk", 10, None, "Y")]
RIVALS_FACTS = [(1, "a", 3, 1), (2, "a", 11, 20), (3, "a", 11, 20), (3, "a", 12, 300)]
UNCHANGED = [(1, "a", "same", 0, 10, "N"), (2, "a", "same", 10, 20, "N"), (3, "a", "same", 20, None, "Y")]
SINCE_1900 = -46021


@pytest.mark.slow
def test_the_rival_that_is_kept_takes_the_facts(duck, tmp_path):
    warehouse = build(duck, RIVALS, RIVALS_FACTS)
    _, (dim, facts) = repair_and_undo(warehouse, choosing(warehouse, tmp_path, rival_versions="keep_first"))
    assert dim == versions(RIVALS[:2])
    assert facts == sales([(1, "a", 3, 1), (2, "a", 11, 20), (2, "a", 11, 20), (2, "a", 12, 300)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "choices", "expected"),
    [
        (  # the loader inserted the lost version a day later
            [(1, "a", "x", 0, 10, "N"), (2, "a", "y", 11, None, "Y")],
            {"gap": "extend_later"},
            [(1, "a", "x", 0, 10, "N"), (2, "a", "y", 10, None, "Y")],
        ),
        (  # ends that are a day early leave nothing of a version that lasted a day
            [(1, "a", "x", 0, 9, "N"), (2, "a", "y", 10, 10, "N"), (3, "a", "z", 11, None, "Y")],
            {"gap": "extend_earlier"},
            [(1, "a", "x", 0, 10, "N"), (2, "a", "y", 10, 11, "N"), (3, "a", "z", 11, None, "Y")],
        ),
        (  # a real delete stays one
            [(1, "a", "x", 0, 9, "N"), (2, "a", "y", 3, 4, "N"), (3, "a", "z", 20, None, "Y")],
            {"overlap": "fit"},
            [(1, "a", "x", 0, 3, "N"), (2, "a", "y", 3, 9, "N"), (3, "a", "z", 20, None, "Y")],
        ),
        (  # the retry closed the first copy on its own start
            [(1, "a", "x", 0, 0, "N"), (2, "a", "x", 0, None, "Y")],
            {"repeated_version": "keep_first"},
            [(1, "a", "x", 0, None, "Y")],
        ),
        (  # the next load closed only one of the copies
            [(1, "a", "x", 0, 5, "N"), (2, "a", "x", 0, None, "Y"), (3, "a", "y", 5, None, "Y")],
            {"repeated_version": "keep_first"},
            [(1, "a", "x", 0, 5, "N"), (3, "a", "y", 5, None, "Y")],
        ),
        (  # both rivals were merged twice
            [(1, "a", "x", 0, None, "Y"), (2, "a", "y", 0, None, "Y")] * 2,
            {"rival_versions": "keep_last"},
            [(2, "a", "y", 0, None, "Y")],
        ),
        (  # closed in time, but inserted as a new member
            [(1, "a", "x", 0, 10, "N"), (2, "a", "y", SINCE_1900, None, "Y")],
            {"missed_lookup": "start_at_load"},
            [(1, "a", "x", 0, 10, "N"), (2, "a", "y", 10, None, "Y")],
        ),
    ],
)
def test_a_choice_for_a_group(duck, tmp_path, rows, choices, expected):
    warehouse = build(duck, rows)
    assert repair_and_undo(warehouse, choosing(warehouse, tmp_path, **choices))[1] == [versions(expected)]


@pytest.mark.slow
def test_a_member_left_on_evidence_is_finished_by_its_load_time_or_by_hand(duck, tmp_path):
    rows = [(1, "a", "x", 0, None, "Y"), (2, "a", "y", SINCE_1900, None, "Y")]
    warehouse = build(duck, rows, [(1, "a", 5, 1), (2, "a", 40, 20)])
    assert warehouse.plan().steps == []
    undated = warehouse.plan(decisions=choosing(warehouse, tmp_path, missed_lookup="start_at_load"))
    assert "Use set_window" in reasons(undated, "overlapping_windows")

    line = {"choice": "set_window", "version": 2, "valid_from": "2026-01-31"}
    _, (dim, facts) = repair_and_undo(warehouse, by_hand(warehouse, tmp_path, line))
    assert dim == versions([(1, "a", "x", 0, 30, "N"), (2, "a", "y", 30, None, "Y")])
    assert facts == warehouse.rows("sales")

    duck.execute("ALTER TABLE dim ADD loaded_at TIMESTAMP")
    duck.execute(f"UPDATE dim SET loaded_at = CASE sk WHEN 1 THEN '{day(0)}' ELSE '{day(30)}' END::TIMESTAMP")
    warehouse.dimension["loaded_at"] = "loaded_at"
    _, (dated, _) = repair_and_undo(warehouse, choosing(warehouse, tmp_path, missed_lookup="start_at_load"))
    assert Counter(row[:-1] for row in dated) == dim


@pytest.mark.slow
def test_windows_that_are_numbers_are_set_as_the_table_writes_them(duck, tmp_path):
    duck.execute("CREATE TABLE dim (id INT, segment TEXT, valid_from INT, valid_to INT)")
    duck.execute("INSERT INTO dim VALUES (1, 'x', 20260101, 20260120), (1, 'y', 20260205, NULL)")
    warehouse = Warehouse(duck, WINDOW | {"time_format": "yyyymmdd", "interval": "closed_closed", "step": "1 day"})
    lines = [
        {"choice": "set_window", "version": "no1", "valid_to": 20260131},
        {"choice": "set_window", "version": "no2", "valid_from": 20260201, "valid_to": "open"},
    ]
    _, (dim,) = repair_and_undo(warehouse, by_hand(warehouse, tmp_path, *lines))
    assert set(dim) == {(1, "x", 20260101, 20260131), (1, "y", 20260201, None)}


@pytest.mark.slow
def test_rivals_without_a_surrogate_key_are_named_by_number(duck, tmp_path):
    warehouse = build(duck, RIVALS, surrogate_key=None, type2=[])
    unknown = warehouse.plan(decisions=choosing(warehouse, tmp_path, rival_versions="keep_last"))
    assert "Name one with keep" in reasons(unknown, "duplicate_valid_from")
    decisions = by_hand(warehouse, tmp_path, {"choice": "keep", "version": "no3"})
    assert repair_and_undo(warehouse, decisions)[1] == [versions([RIVALS[0], RIVALS[2]])]


@pytest.mark.slow
def test_a_merge_keeps_the_latest_type1_value_and_takes_facts_that_have_no_time(duck, tmp_path):
    warehouse = build(duck, UNCHANGED, [(2, "a", 11, 20), (3, "a", 21, 300)], type1=["email"])
    duck.execute("ALTER TABLE dim ADD email TEXT; UPDATE dim SET email = 'mail' || sk")
    warehouse.dimension["facts"] = [{"table": "sales", "surrogate_key": "sk"}]
    _, (dim, facts) = repair_and_undo(warehouse, choosing(warehouse, tmp_path, unchanged_version="merge"))
    assert list(dim) == [(1, "a", "same", day(0), None, "Y", "mail3")]
    assert facts == sales([(1, "a", 11, 20), (1, "a", 21, 300)])


def test_a_row_that_the_source_backs_is_closed_only_by_a_choice_also_with_no_flag(duck, tmp_path):
    rows = [(1, "a", "x", 0, None, "Y"), (2, "a", "y", 5, None, "Y")]
    warehouse = build(duck, rows, current_flag=None, source={"query": "SELECT 'a' AS id, 'x' AS segment"})
    assert "source agrees with the row that would be closed" in reasons(warehouse.plan(), "overlapping_windows")
    warehouse.repair(decisions=choosing(warehouse, tmp_path, overlap="fit"))
    assert warehouse.rows() == versions([(1, "a", "x", 0, 5, "Y"), rows[1]])


def test_a_choice_that_makes_a_new_finding_is_not_taken(duck, tmp_path):
    warehouse = build(duck, [(1, "a", "x", 0, None, "Y"), (2, "a", "y", 3, 4, "N")])
    line = {"choice": "set_window", "version": 1, "valid_to": "2026-01-02"}
    plan = warehouse.plan(decisions=by_hand(warehouse, tmp_path, line))
    assert plan.steps == []
    assert "not taken, because it would make a new finding (history_gap" in reasons(plan, "overlapping_windows")
    assert "left in spite of a choice" in plan.warnings[0]


@pytest.mark.slow
def test_like_versions_that_a_choice_brings_together_are_the_next_round(duck, tmp_path):
    warehouse = build(duck, [(1, "a", "x", 0, 5, "N"), (2, "a", "y", 5, None, "Y"), (3, "a", "x", 5, 9, "N")])
    first = choosing(warehouse, tmp_path, rival_versions="keep_last")
    second = written(warehouse, tmp_path, decisions=first)
    assert [group["cause"] for group in second["groups"]] == ["unchanged_version"]
    second["groups"][0]["choice"] = "merge"
    assert warehouse.repair(decisions=first).left_totals == {"redundant_version": 1}
    warehouse.repair(decisions=second)
    assert warehouse.rows() == versions([(1, "a", "x", 0, None, "Y")])


@pytest.mark.parametrize(
    ("field", "choices"),
    [("business_key", {"rival_versions": "keep_last"}), ("type2", {"unchanged_version": "merge"})],
)
def test_an_unconfirmed_field_bars_a_choice(duck, tmp_path, field, choices):
    warehouse = build(duck, [*RIVALS, *((sk + 5, "b", *rest) for sk, _, *rest in UNCHANGED)], unconfirmed=[field])
    plan = warehouse.plan(decisions=choosing(warehouse, tmp_path, **choices))
    assert plan.steps == []
    assert any("not taken" in one.reason and f"unconfirmed: {field}" in one.reason for one in plan.left)


@pytest.mark.parametrize(
    ("setup", "table", "reason"),
    [
        ("CREATE VIEW seen AS FROM sales", "seen", "is a view"),
        ("CREATE TABLE padded AS SELECT * REPLACE ('0' || sk AS sk) FROM sales", "padded", "in their own way"),
        ("INSERT INTO dim VALUES (2, 'b', 'x', '2026-01-01', NULL, 'Y')", "sales", "another member has"),
    ],
)
def test_a_version_stays_if_its_facts_cannot_follow(duck, tmp_path, setup, table, reason):
    warehouse = build(duck, RIVALS, RIVALS_FACTS, checks={"fact_fk_missing": "off", "fact_outside_window": "off"})
    duck.execute(setup)
    warehouse.dimension["facts"][0]["table"] = table
    plan = warehouse.plan(decisions=choosing(warehouse, tmp_path, rival_versions="keep_last"))
    assert plan.steps == []
    assert reason in reasons(plan, "duplicate_valid_from")


def keyed(database, on_delete=""):
    """With a primary key, and facts that refer to it."""
    time = TIMESTAMPS.get(database.engine, "TIMESTAMP")
    warehouse = build(database, [], [])
    database.execute("DROP TABLE sales")
    database.execute("ALTER TABLE dim ADD PRIMARY KEY (sk)")
    database.execute(
        f"CREATE TABLE sales (sk INTEGER, id VARCHAR(60), sold_at {time}, amount DECIMAL(12, 2),"
        f" FOREIGN KEY (sk) REFERENCES dim (sk) {on_delete})"
    )
    warehouse.insert("dim", list(versions(UNCHANGED)))
    warehouse.insert("sales", list(sales([(2, "a", 11, 20), (3, "a", 21, 300)])))
    return warehouse


def test_a_version_stays_under_a_foreign_key_that_is_not_declared(database, tmp_path):
    warehouse = keyed(database, "ON DELETE CASCADE" * (database.engine != "duckdb"))
    del warehouse.dimension["facts"]
    plan = warehouse.plan(decisions=choosing(warehouse, tmp_path, unchanged_version="merge"))
    assert plan.steps == []
    assert "sales (sk) may refer to the version" in reasons(plan, "redundant_version")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_facts_leave_a_version_before_it_goes_and_one_row_is_current_throughout(new_database, tmp_path, engine):
    warehouse = keyed(new_database(engine), "ON DELETE CASCADE")
    if engine == "postgres":
        warehouse.database.execute("CREATE UNIQUE INDEX ON dim (id) WHERE is_current = 'Y'")
        warehouse.database.execute("CREATE UNIQUE INDEX ON dim (id) WHERE valid_to IS NULL")
    _, after = repair_and_undo(warehouse, choosing(warehouse, tmp_path, unchanged_version="merge"))
    assert after == [versions([(1, "a", "same", 0, None, "Y")]), sales([(1, "a", 11, 20), (1, "a", 21, 300)])]


@pytest.mark.slow
def test_under_duckdbs_foreign_keys_a_version_goes_in_two_plans(duck, tmp_path):
    warehouse = keyed(duck)
    before = warehouse.state()
    first = warehouse.repair(decisions=choosing(warehouse, tmp_path, unchanged_version="merge"))
    second = warehouse.repair(decisions=choosing(warehouse, tmp_path, empty_version="drop_empty"))
    merged = [versions([(1, "a", "same", 0, None, "Y")]), sales([(1, "a", 11, 20), (1, "a", 21, 300)])]
    assert warehouse.state() == merged
    warehouse.undo(second.digest)
    warehouse.undo(first.digest)
    assert warehouse.state() == before


def test_a_fact_that_lands_on_the_version_after_planning_stops_the_repair(postgres, tmp_path):
    warehouse = build(postgres, RIVALS, [])
    decisions = choosing(warehouse, tmp_path, rival_versions="keep_last")
    digest, late = warehouse.plan(decisions=decisions).digest, [(2, None, day(11), 5)]

    def on_sql(_, statement):
        if statement.startswith("BEGIN ISOLATION LEVEL READ COMMITTED") and late:
            warehouse.insert("sales", [late.pop()])

    with pytest.raises(RefusedError, match="New facts of sales point at a version that the plan removes"):
        warehouse.apply(digest, decisions=decisions, settings=Settings(on_sql=on_sql))
    assert warehouse.rows() == versions(RIVALS)


def test_a_version_does_not_come_back_under_a_key_that_has_been_given_out_again(duck, tmp_path):
    warehouse = build(duck, RIVALS, RIVALS_FACTS)
    result = warehouse.repair(decisions=choosing(warehouse, tmp_path, rival_versions="keep_first"))
    warehouse.insert("dim", list(versions([(3, "b", "new", 30, None, "Y")])))
    with pytest.raises(RefusedError, match="have changed since"):
        warehouse.undo(result.digest)


@pytest.mark.slow
def test_ends_that_are_all_a_day_early_are_mended_once_the_conventions_are_insisted_on(duck, tmp_path):
    def rows(end):
        return [
            row for n in range(30) for row in [(n, f"m{n}", "x", 0, end, "N"), (n + 50, f"m{n}", "y", 9, None, "Y")]
        ]

    warehouse = build(duck, rows(8))
    assert "switch the check convention_mismatch off" in written(warehouse, tmp_path)["groups"][0]["left_because"][0]
    warehouse.dimension["checks"] = {"convention_mismatch": "off"}
    warehouse.repair(decisions=choosing(warehouse, tmp_path, gap="extend_earlier"))
    assert warehouse.rows() == versions(rows(9))


ODD_CELLS = {
    "duckdb": {
        "DOUBLE": "'-0.0'::DOUBLE",
        "FLOAT": "0.1",
        "JSON": """'{"b":  1.50}'""",
        "VARCHAR[]": "['a, b', 'NULL', NULL, 'it''s']",
        "STRUCT(a INT, b TEXT)": "{'a': 1, 'b': ' x'}",
        "INTERVAL": "INTERVAL '1 day 25 hours'",
        "BLOB": "'\\x00\\xFF'::BLOB",
        "TIMESTAMPTZ": "'2026-03-08 01:02:03.5+05'",
        "TIME": "'01:02:03.5'",
    },
    "postgres": {
        "NUMERIC": "1.50",
        "FLOAT8": "'-0'",
        "REAL": "0.1",
        "JSON": """'{"b":  1.50}'""",
        "TEXT[]": "ARRAY['a, b', 'NULL', NULL, E'\\\\']",
        "INTERVAL": "'1 day 25 hours'",
        "BYTEA": "'\\x00ff'",
        "CHAR(4)": "'a'",
        "INET": "'10.0.0.0/8'",
        "TIMESTAMPTZ": "'2026-03-08 01:02:03.5+05'",
    },
    "mysql": {
        "DECIMAL(9, 3)": "1.5",
        "FLOAT": "0.123456789",
        "DOUBLE": "1e300",
        "JSON": """'{"b":  1.50}'""",
        "BLOB": "X'00FF'",
        "ENUM('x', 'y')": "'y'",
        "BIT(8)": "5",
        "TIME(3)": "'-30:02:03.5'",
        "TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP": "'2026-03-08 01:02:03'",
    },
}


@pytest.mark.slow
def test_deleted_and_overwritten_cells_come_back_as_they_were_stored(database, tmp_path):
    cells = ODD_CELLS[database.engine]
    warehouse = build(database, RIVALS, type1=["c0", "c1", "c2"])
    for number, kind in enumerate(cells):
        database.execute(f"ALTER TABLE dim ADD c{number} {kind}")
    database.execute(f"UPDATE dim SET {', '.join(f'c{n} = {cell}' for n, cell in enumerate(cells.values()))}")
    database.execute("UPDATE dim SET c0 = 7, c1 = 0.3, c2 = NULL WHERE sk = 3")
    text = "HEX(CONCAT(c{}))" if database.engine == "mysql" else "CAST(c{} AS TEXT)"
    query = f"SELECT sk, {', '.join(map(text.format, range(len(cells))))} FROM dim ORDER BY sk"
    before = database.execute(query)

    decisions = choosing(warehouse, tmp_path, rival_versions="keep_last", stale_type1="take_current")
    result = warehouse.repair(decisions=decisions)
    assert [row[:4] for row in database.execute(query)] == [(sk, *before[2][1:4]) for sk in (1, 3)]
    warehouse.undo(result.digest)
    assert database.execute(query) == before


def test_a_row_that_could_not_come_back_exactly_is_not_deleted(duck, tmp_path):
    warehouse = build(duck, RIVALS)
    duck.execute("ALTER TABLE dim ADD odd UNION(n INT, t TEXT)[]; UPDATE dim SET odd = [union_value(n := 1)]")
    with pytest.raises(RefusedError, match="could not put back exactly"):
        warehouse.repair(decisions=choosing(warehouse, tmp_path, rival_versions="keep_last"))
    assert duck.execute("SELECT COUNT(*) FROM dim") == [(3,)]
