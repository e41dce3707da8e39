"""The audit against a plain-Python oracle, on random tables."""

import itertools
import random
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_integrity import audit
from airflow_provider_integrity.model.conventions import SEVERITIES, load_conventions
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.scd2.detection.detect import detect
from airflow_provider_integrity.scd2.open_tables import open_dimensions
from airflow_provider_integrity.sources.locations import open_database
from tests.support import scd2_oracle as oracle
from tests.support.scd2_tables import Shape, random_tables
from tests.support.servers import file_database

KEYS = [("BIGINT",), ("VARCHAR",), ("VARCHAR", "INTEGER"), ("INTEGER", "INTEGER"), ("INTEGER", "VARCHAR")]
FLAGS = [("BOOLEAN", True, False), None, ("INTEGER", 1, 0), ("VARCHAR", "Y", "N"), ("VARCHAR", "True", None)]
LINKS = [(True, True), (True, False), (False, True), (True, True), (False, True), (True, False), (True, True)]
CONVENTIONS = itertools.product(
    ["closed_open", "closed_closed"],
    [None, date(9999, 12, 31)],
    ["ignored", "closes_window", "tombstone"],
    ["TIMESTAMP", "DATE"],
)
SHAPES = [Shape(*each, KEYS[n % 5], FLAGS[n // 2 % 5], *LINKS[n % 7]) for n, each in enumerate(CONVENTIONS)]
NO_ORACLE_FOR_THE_WINDOW = {"type1_column_varies", "mass_expiry", "type2_column_never_changes", "empty_table"}


def subject(finding):
    key = finding.key
    return finding.check, key and (("surrogate", key["sk"]) if "sk" in key else tuple(key.values()))


def assert_agrees(result, rows, facts, shape):
    expected = oracle.findings(rows, facts, shape)
    assert {subject(finding) for finding in result.findings} == set(expected)
    assert sum(result.totals.values()) == len(result.findings) == len(expected)
    for finding in result.findings:
        if finding.check not in NO_ORACLE_FOR_THE_WINDOW:
            at_risk = oracle.facts_at_risk(*subject(finding), expected[subject(finding)], rows, facts, shape)
            (impact,) = finding.impact
            assert (impact.rows, Decimal(impact.measure)) == tally(facts, at_risk), subject(finding)
    ranks = [
        (SEVERITIES.index(finding.severity), -sum(abs(Decimal(impact.measure)) for impact in finding.impact))
        for finding in result.findings
    ]
    assert ranks == sorted(ranks)


def _differ(key, other):
    return any(theirs not in (None, ours) for ours, theirs in zip(key, other, strict=True))


def tally(facts, positions):
    return len(positions), sum(facts[n].amount for n in positions)


@pytest.mark.parametrize("seed", range(len(SHAPES)))
@pytest.mark.slow
def test_findings_and_impact_under_every_convention(new_database, seed):
    shape, database = SHAPES[seed], new_database("duckdb")
    rows, facts = random_tables(shape, random.Random(seed), members=60)
    assert_agrees(audit(shape.write(database, rows, facts), database.url), rows, facts, shape)


@pytest.mark.parametrize("seed", [2, 16, 21])
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_findings_and_impact_on_servers(new_database, engine, seed):
    shape, database = SHAPES[seed], new_database(engine)
    rows, facts = random_tables(shape, random.Random(seed), members=60)
    assert_agrees(audit(shape.write(database, rows, facts), database.url), rows, facts, shape)


@pytest.mark.parametrize(
    "engine",
    [
        "postgres",
        "mysql",
        "sqlite",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("trino", "spark", "snowflake")),
    ],
)
def test_an_incremental_report_is_the_same_on_every_engine(new_database, engine):
    shape = Shape("closed_closed", date(9999, 12, 31), "tombstone", "DATE", ("VARCHAR", "INTEGER"), FLAGS[3])
    rows, facts = random_tables(shape, random.Random(1), members=60)

    def report(database):
        result = audit(shape.write(database, rows, facts), database.url, since=shape.time(3))
        findings = [finding.model_dump(exclude={"repair_sql", "versions"}) for finding in result.findings]
        return result.totals, findings, result.incidents, result.dimensions[0].impact

    expected = report(new_database("duckdb"))
    assert len(expected[0]) > 15
    assert report(new_database(engine)) == expected


@pytest.mark.parametrize("seed", [0, 9, 14])
def test_joint_impact_counts_each_fact_once(new_database, seed):
    shape, database = SHAPES[seed], new_database("duckdb")
    rows, facts = random_tables(shape, random.Random(seed), members=60)
    conventions = shape.write(database, rows, facts)
    conventions["dimensions"]["dim"]["checks"] = dict.fromkeys(NO_ORACLE_FOR_THE_WINDOW, "off")
    result, expected = audit(conventions, database.url), oracle.findings(rows, facts, shape)

    def jointly(findings):
        each = [oracle.facts_at_risk(*subject(f), expected[subject(f)], rows, facts, shape) for f in findings]
        return tally(facts, set().union(*each))

    assert result.incidents
    for incident in result.incidents:
        members = [finding for finding in result.findings if finding.incident == incident.id]
        assert len(members) == sum(incident.checks.values())
        assert (incident.impact[0].rows, Decimal(incident.impact[0].measure)) == jointly(members)
    (impact,) = result.dimensions[0].impact
    assert (impact.rows, Decimal(impact.measure)) == jointly(result.findings)


@pytest.mark.parametrize(
    ("engine", "seed"), [*(("duckdb", seed) for seed in (0, 2, 8, 13)), ("postgres", 8), ("mysql", 1)]
)
def test_since_gives_the_full_audits_findings_on_touched_keys_and_new_facts(new_database, engine, seed):
    shape, database = SHAPES[seed], new_database(engine)
    rows, facts = random_tables(shape, random.Random(seed), members=80)
    everything = oracle.findings(rows, facts, shape)
    of_facts = {each: at_fault for each, at_fault in everything.items() if each[0].startswith("fact_")}
    new = {n for n, fact in enumerate(facts) if fact.at is None or fact.at >= 10}
    touched = {row.key for row in rows if row.loaded >= 10}
    if shape.by_key and shape.by_surrogate:  # a touched member may have taken an old fact's surrogate key
        held = [row for row in rows if row.key in touched and None not in row.key and row.sk not in (None, -1)]
        new |= {n for n, fact in enumerate(facts) for row in held if row.sk == fact.sk and _differ(row.key, fact.key)}
    untouched = {key for (_, key), at_fault in of_facts.items() if at_fault & new} - touched
    assert untouched & {row.key for row in rows}
    untouched |= {key for _, key in of_facts if key[0] == "surrogate"}  # an orphan is in scope at any age

    result = audit(shape.write(database, rows, facts), database.url, since=shape.time(10))
    expected = {each for each in everything if each[1] in touched or (each in of_facts and each[1] in untouched)}
    assert set(map(subject, result.findings)) == expected < set(everything)
    for finding in result.findings:
        if at_fault := of_facts.get(subject(finding)):
            assert (finding.impact[0].rows, Decimal(finding.impact[0].measure)) == tally(facts, at_fault)
    assert result.dimensions[0].keys_in_scope == sum(None not in key for key in touched)


@settings(max_examples=30)
@given(st.sampled_from(SHAPES), st.integers(0, 2**32), st.integers(0, 9), st.sampled_from([0, 0.2, 0.6]))
@pytest.mark.heavy
def test_prefilters_hide_nothing(tmp_path_factory, shape, seed, members, damage):
    database = file_database("duckdb", tmp_path_factory.mktemp("prefilters"))
    rows, facts = random_tables(shape, random.Random(seed), members, damage)
    conventions = load_conventions(shape.write(database, rows, facts))
    with Session() as session:
        (bound,) = open_dimensions(session, conventions, open_database(session, database.url))
        # Without scratch tables, a server's screens run.
        ways = {"scratch": seed % 3 > 0}, {"scratch": False, "prefiltered": False}
        prefiltered, unfiltered = (sorted(detect(bound, **way).findings(), key=lambda found: found.id) for way in ways)
    assert prefiltered == unfiltered
    assert set(map(subject, prefiltered)) == set(oracle.findings(rows, facts, shape))
