"""Tables that dbt, dlt and SQLMesh really wrote."""

import json
from functools import cache

import pytest
import yaml

from airflow_provider_integrity import audit
from tests.support.scd2_tables import CASES, load_case

EXPECTED = json.loads((CASES / "expected.json").read_text())["tables"]
STRUCTURAL = {
    "overlapping_windows", "multiple_current_rows", "inverted_interval", "zero_length_interval", "duplicate_valid_from",
    "duplicate_surrogate_key", "null_business_key", "null_valid_from", "sentinel_inconsistent", "history_gap",
    "no_current_row",
}  # fmt: skip
# Between them: each producer, zoned times, text keys, NULL keys, tombstones, facts and both open ends.
HARD_CASES = [
    "dbt191_sentinel_never_closed",
    "dbt191_repeated_tombstones",
    "dbt_empty_source",
    "dbt_key_case",
    "dlt_backdated_boundary",
    "sqlmesh_by_column_null_key",
]


@cache
def from_files(name):
    return audit(CASES / f"{name}.yml")


def comparable(result):
    """A fact table's name is part of an id, and differs between a file and a table."""
    findings = [
        (
            finding.fact_table is None and finding.id,
            finding.model_dump(include={"check", "key", "column", "windows", "incident", "versions_total"}),
            [(impact.rows, impact.measure) for impact in finding.impact],
            [(version.start, version.end, version.current, version.deleted) for version in finding.versions],
        )
        for finding in result.findings
    ]
    return result.totals, findings, [incident.model_dump(exclude={"impact"}) for incident in result.incidents]


@pytest.mark.parametrize("name", EXPECTED)
def test_broken_keys_are_found_and_healthy_tables_raise_no_alarm(name):
    result, expected = from_files(name), EXPECTED[name]
    for check in STRUCTURAL:
        found = [finding.key for finding in result.findings if finding.check == check]
        assert sorted(found, key=str) == sorted(expected["broken_keys"].get(check, []), key=str), check
    if expected["healthy"]:
        assert {finding.check for finding in result.findings if finding.severity != "info"} == {
            *expected.get("also", [])
        }
    assert "convention_mismatch" not in result.totals


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        *((engine, name) for engine in ("postgres", "mysql") for name in EXPECTED),
        *(("sqlite", name) for name in HARD_CASES),
        # These two take seconds to plan each query, so they share the hard cases.
        *(("trino", name) for name in HARD_CASES[2:3]),
        *(("snowflake", name) for name in HARD_CASES[3:]),
        *(("spark", name) for name in EXPECTED),
        *(pytest.param("trino", name, marks=pytest.mark.slow) for name in (*HARD_CASES[:2], *HARD_CASES[3:])),
        *(pytest.param("snowflake", name, marks=pytest.mark.slow) for name in HARD_CASES[:3]),
    ],
)
def test_every_engine_gives_the_same_report(new_database, engine, name):
    database = new_database(engine)
    result = audit(load_case(database, name), database.url)
    assert comparable(result) == comparable(from_files(name))
    assert result.dimensions[0].path == ("streamed" if engine == "sqlite" else "pushdown")


@pytest.mark.parametrize(
    ("name", "cause", "keys", "setting"),
    [
        ("dbt191_sentinel_never_closed", "versions_not_closed", 69, "dbt_valid_to_current"),
        ("dbt_duplicate_source_rows", "duplicate_source_rows", 17, "unique_key"),
        ("dbt_empty_source", "empty_load", 99, "hard_deletes"),
        ("dbt_local_time_deletes", "time_zone_shift", 2, "UTC"),
        ("dbt_sentinel_switched_on", "changed_open_end", 59, "dbt_valid_to_current"),
        ("dbt_volatile_check_column", "volatile_column", 109, "check_cols"),
        ("dlt_backdated_boundary", "backdated_change", 8, None),
        ("dlt_constant_boundary", "reused_timestamp", 32, None),
    ],
)
def test_one_bad_load_is_one_incident_with_its_real_cause(name, cause, keys, setting):
    (incident,) = from_files(name).incidents
    assert (incident.cause, incident.keys) == (cause, keys)
    assert setting in incident.prevention if setting else incident.prevention is None


@pytest.mark.parametrize("name", ["dbt_timestamp", "dbt_sentinel", "dbt_check_invalidate", "dlt_a_b_a"])
@pytest.mark.parametrize("flip", ["interval", "open_end"])
def test_a_flipped_declaration_is_one_finding(name, flip):
    conventions = yaml.safe_load((CASES / f"{name}.yml").read_text())
    dimension = conventions["dimensions"][name]
    dimension.update(file=str(CASES / dimension["file"]), facts=[], type2=[])
    right = f"{flip}: {dimension[flip] or 'null'}"
    if flip == "interval":
        dimension.update(interval="closed_closed", step="1 second")
    else:
        dimension.update(open_end=None if dimension["open_end"] else "9999-12-31")
    (finding,) = audit(conventions).findings
    assert (finding.check, finding.key) == ("convention_mismatch", None)
    assert right in finding.message
