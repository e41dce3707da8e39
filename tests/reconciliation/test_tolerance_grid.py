"""Values that hash alike under a tolerance are within it, and noise moves no rows."""

import math
import random
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.spec import Rule
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import numbered
from airflow_provider_integrity.reconciliation.checksums import Fingerprints
from airflow_provider_integrity.reconciliation.columns.pairing import ColumnPair
from airflow_provider_integrity.reconciliation.diff.tolerance import clearly_within, is_within, quantity
from airflow_provider_integrity.sources.locations import open_database
from tests.support.cases import nonzero_totals

ENGINES = ["duckdb", "postgres", "mysql", pytest.param("trino", marks=pytest.mark.slow), "spark"]
TYPES = {
    "postgres": {"DOUBLE": "FLOAT8"},
    "mysql": {"REAL": "FLOAT", "TIMESTAMP": "DATETIME(6)"},
    "trino": {"TIMESTAMP": "TIMESTAMP(6)"},
    "spark": {"TIMESTAMP": "TIMESTAMP_NTZ"},
}
NUMBER_RULES = [
    *(Rule(tolerance=size) for size in ("0.01", "0.3", "1", "1e-9")),
    *(Rule(relative_tolerance=share) for share in ("1%", "1e-9")),
    Rule(tolerance="0.01", relative_tolerance="0.1%"),
]
TIME_RULES = [Rule(tolerance=span) for span in ("999 microseconds", "1 millisecond", "1 second", "90 seconds", "1 day")]


def near_edges(rule):
    """At every size, the last digits on both sides of some neighbouring edges."""
    draw, absolute, relative = random.Random(7), float(rule.absolute), float(rule.relative)
    for power in range(0, 54, 4):
        cell = draw.choice([1, -1]) * draw.randrange(2**power)
        edges = [(cell + step - 0.5007) * absolute for step in range(3) if absolute]
        if relative:
            width = math.log1p(relative)
            edges += [math.exp((round((power - 20) / 2 / width) + step - 0.5007) * width) for step in range(3)]
        for edge in (edge for edge in edges if abs(edge) < 1e17):
            yield from (edge * (1 + nudge) for size in (2e-16, 4e-15, 1e-12, 2e-7) for nudge in (size, -size))


def near_whole_times():
    for start in ("1970-01-01", "1969-12-31 23:59:59", "2026-03-08 01:20:00", "1000-01-02", "9000-01-01", "9999-12-30"):
        for step in (0, 10**3, 10**6, 60 * 10**6, 86400 * 10**6):
            yield from (datetime.fromisoformat(start) + timedelta(microseconds=step + off) for off in (-1, 0, 1, 500))


def stored(database, name, of, texts):
    of = TYPES.get(database.engine, {}).get(of, of)
    rows = ", ".join(f"(CAST('{text}' AS {of.replace('BIGINT', 'DECIMAL(19,0)')}))" for text in texts)
    database.execute(f"CREATE TABLE {name} (v {of});\nINSERT INTO {name} VALUES {rows}")


def assert_cells_are_within(session, database, name, rules):
    rows = open_database(session, database.url).table(name)
    of, cell = rows.columns[0].type, rows.cell("v")
    hashes = [Fingerprints.of((rows, rows), [ColumnPair(("v", "v"), rule)], on_grid=True).row(0) for rule in rules]
    found = rows.engine.rows(rows.select(numbered([rows.engine.text(cell, of), *hashes])))
    shared = 0
    for index, rule in enumerate(rules, 1):
        cells = defaultdict(set)
        for row in found:
            cells[row[index]].add(row[0])
        for texts in (sorted(texts, key=quantity) for texts in cells.values() if len(texts) > 1):
            shared += 1
            for ends in ((texts[0], texts[-1]), (texts[-1], texts[0])):
                assert is_within(*ends, Fraction(rule.absolute), Fraction(rule.relative)), (name, rule, ends)
    assert shared > len(rules)


@pytest.mark.parametrize("engine", ENGINES)
def test_no_cell_is_wider_than_its_tolerance(new_database, engine):
    database, numbers = new_database(engine), [value for rule in NUMBER_RULES for value in near_edges(rule)]
    stored(database, "doubles", "DOUBLE", map(repr, [*numbers, 0.0, 5e-324, -1e-40, 1.7e308]))
    stored(database, "floats", "REAL", map(repr, numbers))
    stored(database, "decimals", "DECIMAL(38,20)", (f"{Decimal(value):.20f}" for value in numbers))
    stored(database, "integers", "BIGINT", [*map(round, numbers), -(2**63), 2**63 - 1, 2**63 - 3])
    stored(database, "times", "TIMESTAMP", near_whole_times())
    with Session() as session:
        for name in ("doubles", "floats", "decimals", "integers"):
            assert_cells_are_within(session, database, name, NUMBER_RULES)
        assert_cells_are_within(session, database, "times", TIME_RULES)


@pytest.mark.parametrize("engine", [engine for engine in ENGINES if engine != "mysql"])
@pytest.mark.parametrize(
    ("of", "texts", "rules"),
    [
        *(
            (of, ["0", "0.01", "0.02", "-0.01", "0.3", "0.1", "0.4", "100", "101", "101.01", "1e9"], NUMBER_RULES)
            for of in ("REAL", "DECIMAL(12,2)", "DECIMAL(38,2)")
        ),
        ("DOUBLE", ["0", "5e-324", "0.01", "0.1", "0.4", "100", "101", "1e300", "-1.7e308", "NaN"], NUMBER_RULES),
        ("TIMESTAMP", list(near_whole_times())[::7], TIME_RULES),
    ],
    ids=["real", "decimal", "wide_decimal", "double", "timestamp"],
)
def test_a_clear_case_is_never_wrong(new_database, engine, of, texts, rules):
    stored(database := new_database(engine), "t", of, texts)
    with Session() as session:
        opened = open_database(session, database.url)
        rows = opened.query("SELECT a.v AS a, b.v AS b FROM t AS a CROSS JOIN t AS b")
        values, of = [rows.cell("a"), rows.cell("b")], rows.columns[0].type
        outputs = [opened.text(value, of) for value in values]
        outputs += [clearly_within(opened, *values, rule, of) for rule in rules]
        found = opened.rows(rows.select(numbered(outputs)))
    for source, target, *answers in (row for row in found if row[0] != row[1]):
        for rule, answer in zip(rules, answers, strict=True):
            assert answer in (None, is_within(source, target, Fraction(rule.absolute), Fraction(rule.relative)))
    assert {answer for row in found for answer in row[2:]} >= {True, False}


NOISE = {
    "float_noise": ("i * 0.01::float8", "i * 0.01::float8 * (1 + 1e-13)", {"tolerance": "1e-6"}),
    "relative": ("i * 0.01::float8", "i * 0.01::float8 * (1 + 1e-13)", {"relative_tolerance": "1e-6"}),
    "rounded_to_cents": ("i * 1.0003::float8", "round(i * 1.0003, 2)::numeric(9,2)", {"tolerance": "0.01"}),
    "cut_to_milliseconds": (
        "timestamp '2026-01-01' + i * interval '1000123 microseconds'",
        "date_trunc('milliseconds', timestamp '2026-01-01' + i * interval '1000123 microseconds')",
        {"tolerance": "1 millisecond"},
    ),
}


@pytest.mark.parametrize(("source", "target", "rule"), NOISE.values(), ids=NOISE)
@pytest.mark.parametrize("is_local", [True, False])
def test_noise_moves_no_rows_and_hides_no_damage(postgres, table, source, target, rule, is_local):
    rows = "SELECT i AS id, {} AS v FROM generate_series(1, 5000) AS r(i)".format
    ours = table(rows(source)) if is_local else Side(postgres.url, query=rows(source))
    spec = {"key": "id", "rules": {"v": rule}}
    result = reconcile(ours, Side(postgres.url, query=rows(target)), spec)
    assert (result.verdict, result.target.rows_moved) == ("match", 0)
    damaged = rows(target.replace("i *", "(i + (i = 77)::int) *"))
    result = reconcile(ours, Side(postgres.url, query=damaged), spec)
    assert ([one.key for one in result.differences], result.target.rows_moved < 50) == ([{"id": 77}], True)


@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.parametrize(
    ("keys", "rules"),
    [("1, 1", {}), ("NULL::int, NULL", {}), ("'a', 'A '", {"id": {"trim": True, "ignore_case": True}})],
)
def test_the_rows_of_a_repeated_key_are_compared_exactly(postgres, table, keys, rules, is_local):
    queries = [f"SELECT unnest(ARRAY[{keys}]) AS id, {value} AS v" for value in ("1.000", "1.001")]
    sides = [table(query) if is_local else Side(postgres.url, query=query) for query in queries]
    result = reconcile(*sides, {"key": "id", "rules": {"v": {"tolerance": 0.01}, **rules}})
    assert nonzero_totals(result) == {"drifted": 1}


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("'NaN'::float8", "'Infinity'::float8"),
        ("NULL::float8", "0::float8"),
        ("NULL::bigint", "5871781006564002453"),
        ("1e300::float8", "2e300::float8"),
        ("1e30::numeric(38,2)", "1e30::numeric(38,2) + 2"),
    ],
)
@pytest.mark.parametrize("sides", ["files", "servers", "mixed"])
def test_a_value_off_the_grid_is_hashed_itself(postgres, table, source, target, sides):
    one, other = (f"SELECT 1 AS id, {value} AS v" for value in (source, target))
    one = Side(postgres.url, query=one) if sides == "servers" else table(one)
    other = table(other) if sides == "files" else Side(postgres.url, query=other)
    assert nonzero_totals(reconcile(one, other, {"key": "id", "rules": {"v": {"tolerance": 1}}})) == {"drifted": 1}


@pytest.mark.parametrize("of", ["TIMESTAMP_NS", "TIMESTAMPTZ", "TIMESTAMP_MS"])
def test_times_of_any_unit_share_a_grid(compare, of):
    source = "SELECT i AS id, make_timestamp_ns(i * 1000000 + 999999) AS v FROM range(-3, 3) r(i)"
    rules = {"v": {"tolerance": "1 millisecond"}}
    cut, earlier = (
        f"SELECT i AS id, make_timestamp((i - {less}) * 1000)::{of} AS v FROM range(-3, 3) r(i)" for less in (0, 1)
    )
    assert compare(source, cut, rules=rules).tiers[1].outcome == "passed"
    assert nonzero_totals(compare(source, earlier, rules=rules)) == {"drifted": 6}


def test_two_times_on_a_day_that_no_calendar_has_may_be_within_a_tolerance():
    assert is_within("2026-00-00 01:00:00.1", "2026-00-00 01:00:00.2", Fraction(1), Fraction(0))
    assert not is_within("2026-00-00 01:00:00", "2026-00-01 01:00:00", Fraction(10**6), Fraction(0))


def test_an_integer_past_the_range_of_doubles_may_have_a_tolerance(compare):
    source, target = (f"SELECT i AS id, ('{'9' * 400}' || i * {n})::BIGNUM AS v FROM range(3) r(i)" for n in (1, 2))
    assert nonzero_totals(compare(source, target, rules={"v": {"tolerance": 1}})) == {"drifted": 1}
