"""Files that release 1.0.0 wrote. Never regenerate them: later releases must open them as they are."""

import json
from pathlib import Path

import pytest

from airflow_provider_integrity import Side, audit, reconcile, report

FORMAT_1 = Path(__file__).parent / "format_1"


def holds(later, stored):
    """Whether every stored field is still there with its value. Fields may have been added."""
    if isinstance(stored, dict):
        return all(name in later and holds(later[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return len(later) == len(stored) and all(map(holds, later, stored))
    return later == stored


@pytest.mark.parametrize(
    ("kind", "word"),
    [
        ("reconcile", "Divergent"),
        ("scd2_audit", "Divergent"),
        ("repair", "Planned"),
        ("error", "No verdict"),
        ("summary", "Divergent"),
    ],
)
def test_format_1_reports_still_open(kind, word):
    result = report.load_report(FORMAT_1 / f"{kind}.json")
    assert holds(result.to_dict(), json.loads((FORMAT_1 / f"{kind}.json").read_text()))
    assert report.render_text(result).startswith(word.upper())
    assert f"<h1>{word}</h1>" in report.render_html(result)


def reconciled(database, **options):
    aggregates = [{"name": "total", "expr": "SUM(amount)"}, {"name": "n", "expr": "COUNT(*)", "group_by": "region"}]
    spec = {"key": "id", "where": "id > 0", "rules": {"region": {"trim": True}}, "aggregates": aggregates}
    return reconcile(Side(database, table="a"), Side(database, table="b"), spec, **options)


def audited(database, **options):
    keys = {"business_key": "id", "surrogate_key": "sk"}
    window = {"valid_from": "valid_from", "valid_to": "valid_to", "current_flag": "is_current"}
    link = {"table": "sales", "event_time": "sold_at", "measure": "amount", **keys}
    dimension = {"table": "dim", "type1": ["name"], "facts": [link], **keys, **window}
    return audit({"dimensions": {"dim": dimension}}, database, **options)


@pytest.mark.parametrize(("gate", "name"), [(reconciled, "reconcile"), (audited, "audit")])
def test_a_format_1_baseline_still_knows_its_damage_and_sees_it_go(new_database, gate, name):
    database, baseline = new_database("duckdb"), FORMAT_1 / f"{name}_baseline.json"
    recorded = sum(len(group["entries"]) for group in json.loads(baseline.read_text())["groups"])
    database.execute((FORMAT_1 / "tables.sql").read_text(encoding="utf-8"))
    standing = gate(database.url, baseline=baseline).baseline
    assert (standing.new, standing.known, standing.verdict) == (0, recorded, "match")

    database.execute("DELETE FROM a; DELETE FROM b; DELETE FROM sales; DELETE FROM dim WHERE sk <> 1")
    assert gate(database.url, baseline=baseline).baseline.resolved == recorded
