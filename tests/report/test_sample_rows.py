"""A plan's rows before and after, in each form of its report."""

import json

import pytest

from airflow_provider_integrity.report import disclosed, render_html, render_json, render_text, xcom_payload
from airflow_provider_integrity.report.json import parse_report
from tests.support.decisions import choosing
from tests.support.repairs import DAMAGED, FACTS, build
from tests.support.servers import file_database

RIVALS = [(20, "b", "<i>secret", 0, None, "Y"), (21, "b", "dusk", 0, None, "Y")]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    warehouse = build(file_database("duckdb", folder), DAMAGED + RIVALS, FACTS)
    return warehouse.plan(decisions=choosing(warehouse, folder, rival_versions="keep_last"))


def test_every_step_has_a_sample_of_what_it_does(plan):
    assert {step.name for step in plan.steps} == {name for sample in plan.samples for name in sample.steps}
    samples = {(sample.table, sample.key["id"]): sample.rows for sample in plan.samples}
    closed, current = samples["dim", "a"]
    assert (closed.before["valid_to"], closed.after["valid_to"][:10]) == (None, "2026-01-11")
    assert current.before == current.after
    assert [(row.before["sk"], row.after is None) for row in samples["dim", "b"]] == [(20, True), (21, False)]
    assert (samples["dim", "twin"][0].rows_before, samples["dim", "twin"][0].rows_after) == (3, 1)
    assert [(row.before["sk"], row.after["sk"], row.rows_before) for row in samples["sales", "a"]] == [(1, 2, 2)]
    assert parse_report(json.loads(render_json(plan))).samples == plan.samples


def test_the_text_and_the_page_show_them(plan):
    assert any(line.split()[:3] == ["-", "deleted", "20"] for line in render_text(plan).splitlines())
    page = render_html([plan])
    assert "<ins" in page
    assert "&lt;i&gt;secret" in page


@pytest.mark.parametrize("level", ["keys", "counts"])
def test_they_are_values(plan, level):
    shown = disclosed(plan, level)
    forms = [
        render_json(shown),
        render_html([shown]),
        render_text(plan, disclose=level),
        str(xcom_payload(plan, level)),
    ]
    assert not any("secret" in form or "Sample rows" in form for form in forms)
