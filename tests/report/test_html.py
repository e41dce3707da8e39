import re
from base64 import b64encode
from hashlib import sha256
from html import unescape

import pytest
from markupsafe import Markup

from airflow_provider_integrity.cli import main
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.report import render_html, render_template
from tests.report.samples import (
    all_known,
    audit_result,
    drifted,
    error_result,
    finding,
    matching,
    reconcile_result,
    repair_result,
    sync_result,
    version,
)


def text_of(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2])).split())


def words(*results):
    return text_of(render_html(results))


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        ([matching(), audit_result(verdict="match")], "All match 2 of 2 checks passed."),
        ([matching(), repair_result()], "All match 1 of 1 check passed."),
        ([matching(), error_result()], "Not ready to sign 1 of 2 checks passed; 1 ended with no verdict."),
        ([matching(), drifted((1, 2))], "Not ready to sign 1 of 2 checks passed; 1 is divergent."),
        ([repair_result(), repair_result()], "No verdict These reports are repairs only."),
    ],
)
def test_only_matches_can_be_signed_off(results, verdict):
    page = words(*results)
    assert verdict in page
    assert ("Signed off by" in page) == verdict.startswith("All match")


def test_the_sign_off_table_shows_what_a_match_left_out():
    table = words(matching(spec={"exclude": ["amount"]}), matching()).partition("Signed off by")[0]
    assert "Columns left out: amount" in table


@pytest.mark.parametrize(
    ("make", "evidence"),
    [
        (reconcile_result, ["Aggregates not run", "postgres, pushdown", "sheet: Export", "SUM(amount)", "known.json"]),
        (audit_result, ["fact_fanout critical not run No event_time", "touched since 2026-03-07", "unknown_member -1"]),
        (repair_result, ["Digest 5be0c1d2a9f3", "undo of 0123456789ab by etl", "a guess", "BEGIN;"]),
        (error_result, ["counts as unchecked", "Bad cell"]),
    ],
)
def test_a_report_stands_alone_as_evidence(make, evidence):
    page = words(make())
    for expected in [*evidence, "2026-03-08 02:15:00 UTC", "0a1b2c3d4e5f", "airflow-provider-integrity 1.0.0"]:
        assert expected in page


def test_odd_versions_are_drawn_and_named():
    versions = [version("2026-02-01", "2026-01-01"), version("2026-03-01", "2026-03-01"), version(None, None)]
    page = render_html(audit_result(findings=[finding(versions=versions, windows=[{}])]))
    assert all(note in page for note in ("ends before it starts", "zero length", "no start"))
    assert 'width="-' not in page


def test_whatever_a_page_leaves_out_it_says():
    wide = {f"c{number}": {"source": 1, "target": 2} for number in range(1000)}
    assert "and 980 more columns" in words(drifted(differences=[{"key": {}, "kind": "drifted", "columns": wide}]))
    assert "first 2,000 of 2,001" in words(drifted(*[(1, 2)] * 2001))
    page = words(repair_result(sql="SELECT 1;\n" * 200_000))
    assert "too long for this page" in page and "SELECT" not in page


def test_no_results_make_no_page():
    with pytest.raises(InputError, match="no report"):
        render_html([])


def test_a_header_is_markup_only_if_it_says_so():
    assert "<body>\n<nav>Try 2</nav>" in render_html(matching(), header=Markup("<nav>Try 2</nav>"))
    assert "<body>\n&lt;nav&gt;" in render_html(matching(), header="<nav>")


def test_another_package_extends_the_page_and_its_style(tmp_path, monkeypatch):
    (tmp_path / "other_pages/templates").mkdir(parents=True)
    (tmp_path / "other_pages/templates/own.html").write_text(
        '{% extends "base.html" %}{% block main %}{{ parts.badge(name, "good") }}{% endblock %}'
    )
    monkeypatch.syspath_prepend(tmp_path)
    page = render_template("other_pages", "own.html", css="nav > a { color: red }", name="<b>")
    style = re.search("<style>(.*)</style>", page, re.DOTALL)[1]
    assert '<span class="badge good">&lt;b&gt;</span>' in page and style.endswith("nav > a { color: red }")
    assert f"'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'" in page


@pytest.mark.parametrize(
    ("flags", "verdict"), [(["--only-new"], "Match on what is new With what is known"), ([], "Divergent 1 key")]
)
def test_a_page_says_whether_only_new_let_it_through(flags, verdict, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,v\n1,a\n2,b\n")
    (tmp_path / "b.csv").write_text("id,v\n1,a\n")
    command = ["reconcile", "--source", "a.csv", "--target", "b.csv", "--key", "id", "--baseline", "known.json"]
    main([*command, "--update-baseline"])

    assert main([*command, *flags, "--html-out", "page.html"]) == (0 if flags else 1)
    page = text_of((tmp_path / "page.html").read_text())
    assert verdict in page and ("only_new" in page) == bool(flags)


def test_a_report_that_does_not_record_only_new_gives_both_endings():
    assert "with only_new set ended as a match, and any other as divergent" in words(all_known())


def test_a_plan_does_not_show_a_total_as_equal_before_it_is_applied():
    planned, applied = (render_html([sync_result(applied=applied)]) for applied in (False, True))

    assert (">will be equal<" in planned, ">equal<" in planned, ">equal<" in applied) == (True, False, True)
