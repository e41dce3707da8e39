"""The decisions file: what it lists, what a choice reaches, and how it is guarded."""

from pathlib import Path

import pytest
import yaml

from airflow_provider_integrity import plan_repair
from airflow_provider_integrity.model.decisions import load_decisions
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.model.repair_result import LeftFinding, LeftGroup
from airflow_provider_integrity.repair import plan_summary
from airflow_provider_integrity.report.decisions_file import render_decisions
from tests.support.decisions import choosing, written
from tests.support.repairs import DAMAGED, build, reasons, versions
from tests.support.servers import file_database


def rivals(key, sk):
    return [(sk, key, "noon", 0, None, "Y"), (sk + 1, key, "dusk", 0, None, "Y")]


def test_an_unedited_file_changes_nothing_and_lists_every_finding(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(plan_summary, "MAX_LEFT_LISTED", 2)
    warehouse = build(duck, [*DAMAGED, *rivals("b", 20)], [(1, "a", 3, 1)])
    plain = warehouse.plan(decisions_out=tmp_path / "left.yml")
    decided = warehouse.plan(decisions=tmp_path / "left.yml")
    assert (decided.digest, decided.sql, decided.warnings) == (plain.digest, plain.sql, [])

    groups = load_decisions(tmp_path / "left.yml").groups
    assert [group.cause for group in groups] == ["rival_versions", "overlap", "business_key_variant"]
    assert plain.info_totals
    assert sum(len(group.findings) for group in groups) == sum(plain.left_totals.values()) > len(plain.left)
    assert list(groups[0].choices) == ["keep_last", "keep_first", "start_at_load", "leave"]
    assert groups[0].sample.splitlines()[2].split()[:2] == ["21", "'b'"]


def test_a_groups_choice_reaches_no_finding_that_came_later(duck, tmp_path):
    warehouse = build(duck, [*rivals("seen", 1), *rivals("grown", 3)])
    decisions = choosing(warehouse, tmp_path, rival_versions="keep_last")
    later = [*rivals("new", 5), (7, "grown", "night", 0, None, "Y")]
    warehouse.insert("dim", list(versions(later)))

    result = warehouse.repair(decisions=decisions)

    assert warehouse.rows() == versions([rivals("seen", 1)[1], *rivals("grown", 3), *later])
    assert "have changed since the decisions were written" in reasons(result, "duplicate_valid_from")
    assert "3 finding(s) of dim are not in the decisions" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_findings_own_choice_holds_for_its_member(duck, tmp_path):
    warehouse = build(duck, [*rivals("a", 1), *rivals("b", 3), *rivals("c", 5)])
    decisions = choosing(warehouse, tmp_path, rival_versions="keep_last")
    lines = {line["key"]: line for line in decisions["groups"][0]["findings"]}
    lines["id='a'"]["choice"], lines["id='b'"]["choice"] = "leave", "keep_first"
    warehouse.repair(decisions=decisions)
    assert sorted(row[0] for row in warehouse.rows()) == [1, 2, 3, 6]


def test_users_text_stays_text(duck, tmp_path):
    keys = ['x"}\n    choice: keep_first\n#', "\\", "\u2028: &a *b", "{{ 1 }}\t\x85\U0001f600\xa0"]
    warehouse = build(duck, [row for n, key in enumerate(keys) for row in rivals(key, 2 * n)])
    duck.execute("ALTER TABLE dim ADD \" \n  - x\" TEXT DEFAULT '\n```'")
    name = 'a "b": \\ #\n\u2028\U0001f600'
    path, conventions = tmp_path / "left.yml", {"dimensions": {name: warehouse.dimension}}
    plan_repair(conventions, duck.url, decisions_out=path)

    (group,) = load_decisions(path).groups
    assert (group.dimension, group.choice, len(group.findings)) == (name, "leave", 3 * len(keys))
    assert yaml.safe_load(path.read_text())["groups"][0]["dimension"] == name
    path.write_text(path.read_text().replace("\n    choice: leave", "\n    choice: keep_last"))
    assert plan_repair(conventions, duck.url, decisions=path).rows_changed == len(keys)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    choice: leave", "    choice: keep_lst", "Did you mean 'keep_last'"),
        ("    choice: leave", "    choice: merge", "Choose keep_last or keep_first"),
        ("    choice: leave", "    choice: keep", "add it to a finding's line"),
        ("    choice: leave", "    choise: keep_last", "Did you mean 'choice'"),
        ('dimension: "dim"', "dimension: dims", "no dimension 'dims'"),
        ("format: 1", "format: 2", "Upgrade"),
        ('"}\n', '", choice: keep}\n', "keep needs a version"),
        ('"}\n', '", valid_to: open}\n', "it goes with choice: set_window"),
        ('"}\n', '", choice: set_window, version: 1, valid_to: soon}\n', "as the sample shows that column"),
    ],
)
def test_a_mistake_gets_its_line_and_a_hint(unedited, tmp_path, old, new, message):
    warehouse, text = unedited
    at = text.index(old, text.index("\nformat"))
    (tmp_path / "mine.yml").write_text(text[:at] + text[at:].replace(old, new, 1))
    with pytest.raises(InputError, match=f"line {text.count(chr(10), 0, at) + 1}: .*{message}"):
        warehouse.plan(decisions=tmp_path / "mine.yml")


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unedited")
    warehouse = build(file_database("duckdb", folder), rivals("a", 1))
    warehouse.plan(decisions_out=folder / "left.yml")
    return warehouse, (folder / "left.yml").read_text()


def test_only_an_unedited_file_is_written_over(duck, tmp_path):
    warehouse, path = build(duck, rivals("a", 1)), tmp_path / "left.yml"
    assert written(warehouse, tmp_path) == written(warehouse, tmp_path)
    with pytest.raises(RefusedError, match="is the input"):
        warehouse.plan(decisions=path, decisions_out=path)
    edits = [path.read_text().replace("    choice: leave", "    choice: keep_last"), "groups: []\n", "my notes\n"]
    for text in edits:
        path.write_text(text)
        with pytest.raises(RefusedError, match="Choose another output path"):
            warehouse.plan(decisions_out=path)
        assert path.read_text() == text


@pytest.mark.slow
def test_a_file_of_many_findings_loads(tmp_path):
    left = (
        LeftFinding(id=f"{n:015x}", check="history_gap", dimension="d", key={"id": n}, reason="") for n in range(60_000)
    )
    group = LeftGroup("d", "gap", "", findings=[(finding, "0123abcd") for finding in left])
    Path(tmp_path, "left.yml").write_text(render_decisions([group]))
    assert len(load_decisions(tmp_path / "left.yml").groups[0].findings) == 60_000
