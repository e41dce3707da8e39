"""The audit on MySQL 9.6, which has no MD5, gives the ids and baselines that it gives everywhere else."""

import json

import pytest
import yaml

from airflow_provider_integrity import audit, explain, infer
from tests.support.repairs import DAMAGED, FACTS, build, day, versions

LONG = [(100 + n, "long", f"v{n}", n, n + 1 + (n == 2), "N") for n in range(40)] + [(140, "long", "z", 40, None, "Y")]
ROWS = [*DAMAGED, *LONG, (10, "é|~", "old", 0, None, "N")]


@pytest.fixture
def warehouses(mysql9, new_database):
    return [build(database, ROWS, FACTS) for database in (mysql9, new_database("duckdb"))]


def findings(result):
    shown = [finding.model_dump(exclude={"repair_sql", "versions"}) for finding in result.findings]
    return shown, [[(version.start, version.end) for version in finding.versions] for finding in result.findings]


def test_findings_and_baselines_are_those_of_duckdb(warehouses, tmp_path):
    paths = [tmp_path / "mysql.json", tmp_path / "duckdb.json"]
    ours, theirs = (
        audit(each.conventions, each.database.url, baseline=path, update_baseline=True)
        for each, path in zip(warehouses, paths, strict=True)
    )
    assert findings(ours) == findings(theirs)
    kept, expected = (json.loads(path.read_text())["groups"] for path in paths)
    assert kept == expected
    assert sum(len(group["entries"]) for group in kept) == len(ours.findings) > 10


def test_an_id_from_another_engine_is_accepted_and_explained(warehouses):
    server, local = warehouses
    found = local.findings()
    server.dimension["accept"] = [{"id": found[0].id, "reason": "known"}]
    assert [finding.id for finding in server.findings() if finding.accepted] == [found[0].id]
    (explained,) = explain(found[1].id, server.conventions, server.database.url).findings
    assert (explained.id, explained.key, explained.windows) == (found[1].id, found[1].key, found[1].windows)


def test_an_incremental_audit_resolves_only_what_it_looked_at(warehouses, tmp_path):
    _, local = warehouses
    path = tmp_path / "baseline.json"
    audit(local.conventions, local.database.url, baseline=path, update_baseline=True)
    for each in warehouses:
        each.database.execute("UPDATE dim SET valid_to = TIMESTAMP '2026-01-04 00:00:00' WHERE sk = 102")
        each.insert("dim", list(versions([(11, "late", "old", 50, None, "N")])))
    ours, theirs = (audit(each.conventions, each.database.url, since=day(30), baseline=path) for each in warehouses)
    assert ours.baseline == theirs.baseline
    assert (ours.baseline.resolved, ours.baseline.new > 0) == (1, True)


def test_inference_guesses_as_on_duckdb(warehouses):
    ours, theirs = (yaml.safe_load(infer(each.database.url, "dim")) for each in warehouses)
    assert ours == theirs
    assert ours["dimensions"]["dim"]["valid_from"] == "valid_from"
