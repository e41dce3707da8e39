"""A rule that a pattern offers gives a match, and real damage is then still found."""

import re

import duckdb
import pytest
import yaml

from airflow_provider_integrity import Side, reconcile, report

YEAR = "TIMESTAMPTZ '2026-01-01 12:00:00+00' + INTERVAL (range * 3) DAY"
WINTER = "TIMESTAMPTZ '2026-01-01 12:00:00+00' + INTERVAL (range) HOUR"
FINE = "TIMESTAMP '2026-01-01 12:00:00' + INTERVAL (range * 1009) MILLISECOND"
AMOUNTS = "(range * 1.0137)::DECIMAL(12,4)"


def rows(values, change="v", key="range"):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        query = f"SELECT id, {change} AS v FROM (SELECT {key} AS id, {values} AS v FROM range(100))"
        return connection.sql(query).to_arrow_table()


def pattern_of(source, target):
    (pattern,) = reconcile(source, target, key="id").patterns
    return pattern


def local(zone):
    return f"timezone('{zone}', v)"


@pytest.mark.parametrize(
    ("values", "change", "rule", "step"),
    [
        (WINTER, local("America/New_York"), "timezone: America/New_York", "INTERVAL 1 SECOND"),
        (YEAR, local("America/New_York"), "timezone: America/New_York", "INTERVAL 1 HOUR"),
        (YEAR, local("Etc/GMT+5"), "timezone: America/Bogota", "INTERVAL 1 HOUR"),
        (YEAR, local("Europe/London"), "timezone: Europe/London", "INTERVAL 1 HOUR"),
        (YEAR, local("Australia/Adelaide"), "timezone: Australia/Adelaide", "INTERVAL 30 MINUTE"),
        (AMOUNTS, "v::DECIMAL(12,2)", "tolerance: 0.005", "0.01"),
    ],
)
def test_following_the_advice_matches_and_hides_no_damage(values, change, rule, step):
    source, target = rows(values), rows(values, change)
    pattern = pattern_of(source, target)
    assert pattern.rule == f"rules: {{v: {{{rule}}}}}"
    spec = {"key": "id", **yaml.safe_load(pattern.rule)}
    assert reconcile(source, target, spec).passed
    damaged = rows(values, f"CASE id WHEN 7 THEN {change} + {step} WHEN 8 THEN {change} - {step} ELSE {change} END")
    assert reconcile(source, damaged, spec).totals["drifted"] == 2


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (local("Asia/Tokyo"), "v"),
        ("v", f"{local('Asia/Tokyo')}::VARCHAR"),
        ("strftime(v, '%Y-%m-%dT%H:%M:%SZ')", local("Asia/Tokyo")),
    ],
)
def test_the_zone_is_found_on_either_side_and_in_text(source, target):
    sides = rows(YEAR, source), rows(YEAR, target)
    rule = pattern_of(*sides).rule
    assert "Asia/Tokyo" in rule
    assert reconcile(*sides, {"key": "id", **yaml.safe_load(rule)}).passed


def test_the_zone_is_found_on_a_server_that_cannot_convert_it(mysql):
    mysql.execute("CREATE TABLE t (id INT, v DATETIME)")
    in_london = rows(YEAR, local("Europe/London")).to_pylist()
    mysql.execute("INSERT INTO t VALUES (%(id)s, %(v)s)", in_london)
    sides = rows(YEAR), Side(mysql.url, "t")
    rule = pattern_of(*sides).rule
    assert "Europe/London" in rule
    assert reconcile(*sides, {"key": "id", **yaml.safe_load(rule)}).passed


@pytest.mark.parametrize(
    ("values", "source", "target", "advice"),
    [
        (YEAR, local("UTC"), local("America/New_York"), "America/New_York.*Neither side stores a zone"),
        (WINTER, "v", "v - INTERVAL 5 HOUR", "Both sides store a zone"),
        (WINTER, "v", f"{local('UTC')} + INTERVAL 7 MINUTE", "No rule"),
        (WINTER, "v", f"IF(id < 50, {local('Asia/Tokyo')}, {local('UTC')})", "No rule"),
        (FINE, "v", "date_trunc('second', v)::TIMESTAMP_S", "truncate the source"),
        (FINE, "v", "v::TIMESTAMP_S::TIMESTAMP", "round the source"),
        (AMOUNTS, "v", "trunc(v, 2)", "cut the source"),
        (AMOUNTS, "v", "round(v, 2)::DOUBLE", "round the source"),
        (AMOUNTS, "v", "IF(id IN (1, 2), round(v), v)", "round the source"),
    ],
)
def test_no_rule_is_offered_that_would_not_work_or_would_accept_more(values, source, target, advice):
    result = reconcile(rows(values, source), rows(values, target), key="id")
    (pattern,) = result.patterns
    assert pattern.rule is None
    for page in (report.render_text(result, disclose="counts"), report.render_html(result)):
        assert re.search(advice, " ".join(page.split()))


def test_where_neither_side_stores_a_zone_both_ways_out_work():
    source, target = rows(YEAR, local("UTC")), rows(YEAR, local("Europe/Berlin"))
    spec = {"key": "id", "rules": {"v": {"timezone": "Europe/Berlin"}}}
    assert "would have no effect" in reconcile(source, target, spec).patterns[0].advice
    assert reconcile(rows(YEAR, f"timezone('UTC', {local('UTC')})"), target, spec).passed
    in_utc = f"timezone('UTC', timezone('Europe/Berlin', {local('Europe/Berlin')}))"
    assert reconcile(source, rows(YEAR, in_utc), key="id").passed


def test_a_tolerance_is_not_offered_for_a_repeated_key():
    twice = AMOUNTS.replace("range", "(range // 2)")
    assert pattern_of(rows(twice, key="range // 2"), rows(twice, "v::DECIMAL(12,2)", "range // 2")).rule is None


def test_the_advice_owns_up_to_the_hour_that_the_clocks_repeat():
    autumn = "TIMESTAMPTZ '2026-10-30 00:30:00+00' + INTERVAL (range) HOUR"
    sides = rows(autumn), rows(autumn, local("America/New_York"))
    pattern = pattern_of(*sides)
    assert pattern.sentence == "v is between 4 hours earlier and 5 hours earlier, in all 100 rows where it differs."
    assert pattern.advice.endswith("so 1 will still differ.")
    assert reconcile(*sides, {"key": "id", **yaml.safe_load(pattern.rule)}).totals["drifted"] == 1
