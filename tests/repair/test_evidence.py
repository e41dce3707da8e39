"""Where the evidence speaks against a rule, the member is left for a person. Elsewhere it is still repaired."""

from datetime import datetime

import pytest

from tests.support.repairs import UNCLOSED, WINDOW, Warehouse, build, day, reasons, versions
from tests.support.roles import as_role
from tests.support.scd2_tables import create

FLOOR = datetime(1900, 1, 1)
LOADED, KEYED, FLOORED, USED = "loaded later", "later surrogate key", "floor date", "Facts point at the version"
TIMES = dict.fromkeys(["valid_from", "valid_to", "loaded_at"], "TIMESTAMP")


def sound(first=0, keys=(0, 1)):
    """Members with a hand-over each."""
    windows = [(first, 5), (5, None)]
    return [(1000 + n * 2 + k, f"sound {n}", *w, 5) for n in range(6) for k, w in zip(keys, windows, strict=True)]


def star(database, rows, facts=(), **declared):
    """Each row: surrogate key, member, start, end, load time."""
    create(database, "dim", {"sk": "INTEGER", "id": "VARCHAR"} | TIMES, [(*r[:2], *map(day, r[2:])) for r in rows])
    create(database, "sales", {"sk": "INTEGER", "sold_at": "TIMESTAMP"}, [(sk, day(time)) for sk, time in facts])
    link = {"table": "sales", "surrogate_key": "sk", "event_time": "sold_at"}
    return Warehouse(database, WINDOW | {"surrogate_key": "sk", "facts": [link]} | declared)


def members(**histories):
    """Each history: rows without their member. Surrogate keys are made distinct, and keep their order."""
    return [(n * 10 + sk, name, *rest) for n, (name, rows) in enumerate(histories.items()) for sk, *rest in rows]


def assert_left(warehouse, **expected):
    """Just these members keep their overlap, each for its reason, and none of them is shortened."""
    result = warehouse.plan()
    left = {found.key["id"]: found.reason for found in result.left if found.check == "overlapping_windows"}
    assert left.keys() == expected.keys()
    assert all(words in left[member] for member, words in expected.items()), left
    shortened = sum(step.keys for step in result.steps if step.name == "shorten_overlaps")
    assert shortened == result.closed.get("overlapping_windows", 0)
    return result


@pytest.mark.parametrize("engine", ["duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def test_a_version_that_was_loaded_later_is_not_closed(new_database, engine):
    database = new_database(engine)
    rows = members(
        missed_lookup=[(1, 0, None, 0), (2, FLOOR, None, 50)],
        backdated=[(2, 20, None, 20), (1, 10, None, 50)],
        closed_together=[(1, 0, 60, 60), (2, FLOOR, 60, 60), (3, 60, None, 60)],
        closed_alone=[(1, 0, None, 0), (2, FLOOR, 60, 60), (3, 60, None, 60)],
        late_with_its_window=[(1, 20, None, 20), (2, 10, 30, 50)],
        unclosed=[(1, 0, None, 0), (2, 10, None, 10)],
        unclosed_floor=[(1, FLOOR, None, 0), (2, 10, None, 10)],
        one_batch=[(2, 9, None, 10), (1, 10, None, 10)],
        stamped_at_closing=[(1, 0, 11, 10.001), (2, 10, None, 10)],
        stamped_long_after=[(1, 0, 11, 40), (2, 10, None, 10)],
        late_without_cutting=[(1, 0, 20, 20), (3, 10, 20, 50), (2, 20, None, 20)],
    )
    warehouse = star(database, rows + sound(), [(1, 3), (2, 55), (51, 12)], loaded_at="loaded_at")
    later = dict.fromkeys(["missed_lookup", "backdated", "closed_alone", "late_with_its_window"], LOADED)
    warehouse.apply(assert_left(warehouse, **later, closed_together=KEYED).digest)
    assert sorted(warehouse.rows("sales")) == [(1, day(3)), (2, day(55)), (52, day(12))]


@pytest.mark.parametrize("engine", ["postgres", pytest.param("mysql", marks=pytest.mark.slow)])
def test_without_load_times_a_sequence_of_keys_tells(new_database, engine):
    database = new_database(engine)
    rows = members(
        missed_lookup=[(1, 0, None, None), (2, FLOOR, None, None)],
        backdated=[(1, 20, None, None), (2, 10, None, None)],
        unclosed_floor=[(1, FLOOR, None, None), (2, 10, None, None)],
        a_day_over=[(2, 0, 11, None), (1, 10, None, None)],
    )
    assert_left(star(database, rows + sound()), missed_lookup=KEYED, backdated=KEYED)


@pytest.mark.parametrize(("first", "left"), [(0, {"floor": FLOORED}), (FLOOR, {})])
def test_where_keys_are_hashes_an_unusual_start_or_the_facts_tell(duck, first, left):
    pair = [(2, 0, None, None), (1, 10, None, None)]
    rows = members(floor=[(1, FLOOR, None, None), (2, 10, None, None)], used_later=pair, used_all_along=pair)
    facts = [(11, 15), (12, 30), (21, 15), (22, 3), (22, 30)]
    assert_left(star(duck, rows + sound(first, keys=(1, 0)), facts), used_later=USED, **left)


def test_the_flags_say_which_open_version_is_over(duck):
    rows = [(1, "earlier", "x", 0, None, "Y"), (2, "earlier", "y", 10, None, "N")]
    rows += [(4, "later", "x", FLOOR, None, "N"), (3, "later", "y", 10, None, "Y")]
    warehouse = build(duck, [(*row[:3], row[3] if row[3] is FLOOR else row[3] - 9999, *row[4:]) for row in rows])
    assert_left(warehouse, earlier="only the earlier is flagged")


@pytest.mark.parametrize(("engine", "kept_in"), [("postgres", "table"), ("duckdb", "file")])
def test_a_row_that_the_source_agrees_with_is_not_closed(new_database, tmp_path, engine, kept_in):
    database = new_database(engine)
    source = [("old", "x"), ("new", "z"), ("neither", "w"), ("middle", "y"), ("returned", "x"), ("blank", None)]
    values = {"returned": "xyx", "blank": [None, "y", "z"]}
    names = [name for name, _ in source]
    rows = [
        (n * 10 + k, name, value, k, None, "Y")
        for n, name in enumerate(names)
        for k, value in enumerate(values.get(name, "xyz"))
    ]
    create(database, "customers", {"id": "VARCHAR", "segment": "VARCHAR"}, source)
    (tmp_path / "customers.csv").write_text("id,segment\n" + "".join(f"{a},{b or ''}\n" for a, b in source))
    place = "customers" if kept_in == "table" else str(tmp_path / "customers.csv")
    warehouse = build(database, rows, source={kept_in: place})
    assert_left(warehouse, **dict.fromkeys(["old", "middle", "blank"], "source agrees with the row that would be"))


def test_no_row_behind_an_undeclared_foreign_key_is_stranded(database):
    columns = {"sk": "INTEGER PRIMARY KEY", "id": "VARCHAR", "segment": "VARCHAR"}
    columns |= {"valid_from": "TIMESTAMP", "valid_to": "TIMESTAMP", "is_current": "VARCHAR"}
    others = [(sk + n, name, *rest) for n, name in ((2, "b"), (4, "c")) for sk, _, *rest in UNCLOSED]
    create(database, "dim", columns, list(versions(UNCLOSED + others)))
    keys = "FOREIGN KEY (sk) REFERENCES dim (sk), FOREIGN KEY (bill_to) REFERENCES dim (sk)"
    database.execute(f"CREATE TABLE sales (sk INTEGER, bill_to INTEGER, sold_at DATE, {keys})")
    database.execute("INSERT INTO sales VALUES (3, 1, '2026-03-01'), (3, 6, '2026-03-01')")
    link = {"table": "sales", "surrogate_key": "sk", "event_time": "sold_at"}
    warehouse = Warehouse(database, WINDOW | {"surrogate_key": "sk", "facts": [link]})
    assert_left(warehouse, a="sales refers to the version by a foreign key on bill_to")
    warehouse.dimension["facts"].append(link | {"surrogate_key": "bill_to"})
    warehouse.apply(assert_left(warehouse).digest)
    assert database.execute("SELECT sk, bill_to FROM sales ORDER BY 2") == [(4, 2), (4, 6)]


@pytest.mark.parametrize(("handovers", "type1"), [(6, []), (0, []), (0, ["surname", "email"])])
def test_two_open_rows_that_look_like_different_members_stay_open(duck, handovers, type1):
    texts = dict.fromkeys(["surname", "email", "phone", "badge", "title"], "VARCHAR")
    rows = [
        (n, f"sound {n}", *"aaaa", title, *w)
        for n in range(handovers)
        for title, w in (("x", (0, 5)), ("y", (5, None)))
    ]
    for name, later in {"namesakes": "bbbby", "promoted": "aaaay", "married": "baaay"}.items():
        rows += [(0, name, *"aaaax", 0, None), (0, name, *later, 10, None)]
    columns = {"n": "INTEGER", "id": "VARCHAR"} | texts | {"valid_from": "TIMESTAMP", "valid_to": "TIMESTAMP"}
    create(duck, "dim", columns, [(*row[:-2], *map(day, row[-2:])) for row in rows])
    result = assert_left(Warehouse(duck, WINDOW | {"type1": type1}), namesakes="different members")
    assert "Check the business_key" in reasons(result, "multiple_current_rows")


@pytest.mark.parametrize("declared", [{"loaded_at": "loaded_at"}, {}])
def test_no_preview_closes_the_newer_version(duck, declared):
    rows = members(missed=[(1, 0, None, 0), (2, FLOOR, None, 50)], unclosed=[(1, FLOOR, None, 0), (2, 9, None, 9)])
    findings = star(duck, rows, **declared).findings()
    assert {finding.key["id"] for finding in findings if "UPDATE" in finding.repair_sql} == {"unclosed"}


def test_no_preview_moves_a_fact_of_the_wrong_member(duck):
    rows = [(1, "a", "x", 0, 10, "N"), (2, "a", "y", 10, None, "Y"), (3, "b", "x", 0, None, "Y")]
    facts = [(sk, "a", 12, 1) for sk in (3, 1, 99, -1)]
    warehouse = build(duck, [*rows, (-1, "?", "x", 0, None, "Y")], facts, unknown_member=-1)
    for finding in warehouse.findings():
        duck.execute(finding.repair_sql)
    assert duck.execute("SELECT sk FROM sales ORDER BY 1") == [(2,), (2,), (2,), (3,)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "grants",
    [
        "",
        "GRANT USAGE ON SCHEMA mart TO {role}; GRANT SELECT (n) ON mart.visits TO {role}",
        "GRANT USAGE ON SCHEMA mart TO {role}; GRANT SELECT ON mart.visits TO {role};"
        " ALTER TABLE mart.visits ENABLE ROW LEVEL SECURITY",
    ],
    ids=["no rights", "another column", "hidden rows"],
)
@pytest.mark.server
def test_a_foreign_key_that_cannot_be_followed_counts_as_used(new_database, grants):
    postgres = new_database("postgres")
    warehouse = build(postgres, UNCLOSED)
    postgres.execute(
        "ALTER TABLE dim ADD UNIQUE (id, valid_from); CREATE SCHEMA mart; CREATE TABLE mart.visits"
        " (n INTEGER, id TEXT, since TIMESTAMP, FOREIGN KEY (id, since) REFERENCES dim (id, valid_from))"
    )
    limited = as_role(postgres, "GRANT SELECT ON dim TO {role};" + grants)
    plan = Warehouse(limited, warehouse.dimension).plan()
    assert not plan.steps
    assert "mart.visits has rows that this role cannot read" in reasons(plan, "overlapping_windows")
