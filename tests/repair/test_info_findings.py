"""Findings of severity info need no person."""

from airflow_provider_integrity.report import headline, render_html, render_text, xcom_payload
from tests.support.repairs import DAMAGED, UNCLOSED, build


def test_a_member_without_facts_needs_no_person(duck):
    plan = build(duck, [*UNCLOSED, (3, "b", "old", 0, None, "Y")], [(1, "a", 3, 1)]).plan()
    assert (plan.left_totals, plan.info_totals) == ({}, {"unreferenced_member": 1})
    assert [(left.check, left.severity) for left in plan.left] == [("unreferenced_member", "info")]
    for shown in (headline(plan), render_text(plan), plan.sql):
        assert "a person" not in shown
    assert "<h2>Left for a person" not in render_html(plan)
    assert "For information only: 1 unreferenced_member" in render_text(plan)
    assert "For information only: 1 unreferenced_member" in render_html(plan)
    payload = xcom_payload(plan, "counts")
    assert (payload["left_totals"], payload["info_totals"]) == ({}, {"unreferenced_member": 1})


def test_the_declared_severity_decides(duck):
    checks = {"unreferenced_member": "low", "overlapping_windows": "info"}
    plan = build(duck, DAMAGED[-2:], [], checks=checks).plan()
    assert plan.left_totals == {"current_not_latest": 1, "unreferenced_member": 1}
    assert plan.info_totals == {"overlapping_windows": 1}
    assert "2 findings need a person" in headline(plan)
