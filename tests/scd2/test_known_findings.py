"""A baseline knows a finding only while its damage is the same, or is a part of what it was."""

import json

import pytest

from airflow_provider_integrity import audit
from airflow_provider_integrity.scd2.findings import baseline_entries as extents
from tests.support.scd2_tables import FEB, JAN, MAR, WINDOW, create, dimension

LINK = {"table": "sales", "surrogate_key": "sk", "business_key": "id", "event_time": "sold_at", "measure": "amount"}
CONVENTIONS = dimension(
    surrogate_key="sk",
    unknown_member=-1,
    type1=["name"],
    facts=[LINK],
    source={"table": "source"},
    checks={"unreferenced_member": "off", "overlapping_windows": "off"},
)
MEMBERS = [
    *[(-1, 0, "?", None, None)] * 2,
    (1, 1, "a", JAN, None),
    *[(2, 2, "old", JAN, FEB), (3, 2, "new", FEB, None)],
    (4, None, "nobody", JAN, None),
    *[(5, 5, "e", JAN, MAR), (6, 5, "e", FEB, None)],
    *[(7, 7, "g", None, JAN), (8, 7, "g", FEB, None)],
    *[(9, 9, "i", JAN, FEB), (9, 9, "i", FEB, None)],
]
SOURCE = [(1, "other"), (2, "new"), (5, "e"), (7, "g"), (9, "i"), (10, "lost")]
SALES = [(99, 1, FEB, 5), (99, 1, FEB, 5), (99, 1, FEB, 6), (99, 1, MAR, 7), (6, 5, FEB, 1)]
ANOTHER_FACT = "INSERT INTO sales VALUES (99, 1, DATE '2025-02-01', 5)"
# Each change of a round worsens one finding that the round before recorded.
ROUNDS = [
    {
        ANOTHER_FACT: "fact_fk_missing",
        "UPDATE source SET name = 'again' WHERE id = 1": "source_mismatch",
        "UPDATE dim SET name = 'older' WHERE sk = 2": "type1_column_varies",
        "UPDATE dim SET name = 'someone else' WHERE sk = 4": "null_business_key",
        "UPDATE dim SET valid_to = DATE '2024-01-01' WHERE sk = 7": "null_valid_from",
        "UPDATE dim SET sk = 19 WHERE sk = 9": "duplicate_surrogate_key",
    },
    {
        "UPDATE sales SET sold_at = DATE '2025-04-01' WHERE amount = 7": "fact_fk_missing",
        "UPDATE source SET name = 'still lost' WHERE id = 10": "source_mismatch",
        "INSERT INTO dim VALUES (-1, 0, '?', NULL, NULL)": "duplicate_surrogate_key",
    },
    {
        "UPDATE sales SET amount = 1000 WHERE amount = 6": "fact_fk_missing",
        "INSERT INTO dim VALUES (20, 5, 'e', DATE '2025-01-15', DATE '2025-02-15')": "fact_fanout",
    },
]


@pytest.fixture
def gate(new_database, tmp_path):
    """Makes the damaged tables on an engine, and records them. What it returns changes them, and audits again."""

    def make(engine):
        database, known = new_database(engine), tmp_path / "known.json"
        create(database, "dim", {"sk": "INTEGER", "id": "INTEGER", "name": "VARCHAR", **WINDOW}, MEMBERS)
        create(database, "source", {"id": "INTEGER", "name": "VARCHAR"}, SOURCE)
        create(database, "sales", {"sk": "INTEGER", "id": "INTEGER", "sold_at": "DATE", "amount": "INTEGER"}, SALES)

        def after(change, **options):
            if change:
                database.execute(change)
            return audit(CONVENTIONS, database.url, baseline=known, **options)

        after(None, update_baseline=True)
        return after

    return make


def new(result):
    return {finding.check for finding in result.findings if finding.status == "new"}


def test_damage_that_grew_or_changed_is_new(gate):
    after = gate("duckdb")
    for changes in ROUNDS:
        assert new(after("; ".join(changes), update_baseline=True)) == set(changes.values())


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_server_tells_more_facts_from_fewer(gate, engine):
    after = gate(engine)
    assert new(after(f"DELETE FROM sales WHERE amount = 6; INSERT INTO sales VALUES (6, 5, '{FEB}', 1)")) == {
        "fact_fanout"
    }


def test_damage_that_is_the_same_or_shrank_is_known(gate):
    after = gate("duckdb")
    sound = "INSERT INTO sales VALUES (1, 1, DATE '2025-02-01', 5)"
    result = after(f"DELETE FROM sales WHERE amount = 6 OR rowid = 0; {sound}")
    assert (new(result), result.baseline.resolved, result.baseline.verdict) == (set(), 0, "match")
    assert not any("1.0" in warning for warning in result.warnings)


def test_an_incremental_audit_sees_all_of_a_members_damage(gate):
    after = gate("duckdb")
    assert new(after(None, since=MAR, update_baseline=True)) == set()
    assert new(after(None)) == set()


def test_a_finding_too_large_to_list_is_known_only_while_it_is_the_same(gate, monkeypatch):
    after = gate("duckdb")
    monkeypatch.setattr(extents, "_MOST_HASHES", 2)
    assert new(after(None, update_baseline=True)) == set()
    assert new(after("DELETE FROM sales WHERE amount = 6")) == {"fact_fk_missing"}


def test_entries_that_release_1_recorded_are_known_with_a_warning(gate, tmp_path):
    after, known = gate("duckdb"), tmp_path / "known.json"
    document = json.loads(known.read_text())
    for group in document["groups"]:
        del group["extents"]
    known.write_text(json.dumps(document))
    result = after(None)
    assert (new(result), "run once with update_baseline" in result.warnings[-1]) == (set(), True)
