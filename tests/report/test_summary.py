import json
from pathlib import Path

import pytest

from airflow_provider_integrity import report
from airflow_provider_integrity.cli import main
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.model.summary_result import SummaryResult, TableVerdict
from tests.report import samples

STORED = Path(__file__).parent / "format_1" / "summary.json"
XCOM = json.loads(STORED.with_name("summary_xcom.json").read_text())
GREEN_PAGE, GREEN_TEXT = 'class="verdict good"', "\x1b[1;32mMATCH"


def summary(*verdicts, name="t"):
    return SummaryResult.of([TableVerdict(name=name, verdict=verdict, headline=name) for verdict in verdicts])


def test_the_stored_form_and_the_xcom_value_are_those_of_format_1():
    stored = report.load_report(STORED)
    for result in (stored, SummaryResult.of(stored.tables).model_copy(update={"version": stored.version})):
        assert report.render_json(result).strip() == STORED.read_text().strip()
        assert report.headline(result) == "DIVERGENT: 1 of 3 match, 1 divergent, 1 with no verdict"
        for level in report.LEVELS:
            assert report.xcom_payload(result, level) == XCOM


@pytest.mark.parametrize("level", report.LEVELS)
def test_every_level_names_each_table_worst_first(level):
    result = report.parse_report(json.loads(report.render_json(report.disclosed(report.load_report(STORED), level))))
    for shown in (report.render_text(result), report.render_html(result), report.render_html([result, result])):
        assert shown.index("lost (gate[2])") < shown.index("damaged (gate[1])") < shown.index("copy (gate[0])")


def test_an_xcom_value_says_how_many_tables_it_leaves_out():
    result = report.parse_report(XCOM)
    assert "... and 1 more" in report.render_text(result)
    assert "first 2 of 3" in report.render_html(result)
    assert report.xcom_payload(result) == XCOM
    assert report.xcom_payload(report.parse_report(XCOM | {"problems": []}))["truncated"]


@pytest.mark.parametrize("verdicts", [("match", "match"), ("match", "divergent"), ("match", None), (None,), ()])
def test_it_is_green_only_if_every_table_matched(verdicts):
    whole, is_match = summary(*verdicts), set(verdicts) == {"match"}
    for result in (whole, report.parse_report(report.xcom_payload(whole, max_bytes=0))):
        assert (GREEN_TEXT in report.render_text(result, colour=True)) == is_match
        assert (GREEN_PAGE in report.render_html(result)) == is_match
        assert (GREEN_PAGE in report.render_html([samples.matching(), result])) == is_match


@pytest.mark.parametrize(
    "change",
    [
        {"totals": {"match": 3, "divergent": 0, "no_verdict": 0}},
        {"tables": []},
        {"tables": [], "totals": {"match": 0, "divergent": 0, "no_verdict": 0}},
    ],
)
def test_a_match_that_its_tables_or_totals_contradict_is_damaged(change):
    with pytest.raises(InputError, match="damaged report"):
        report.parse_report(json.loads(STORED.read_text()) | {"verdict": "match"} | change)


def test_names_stay_inert():
    result = summary(None, name="<b id=x>\x1b\x00\udce9")
    assert report.render_text(result).replace("\n", "").isprintable()
    assert b"<b id" not in report.render_html(result).encode()
    assert "\x00" not in report.xcom_payload(result)["problems"][0]["name"]


@pytest.mark.parametrize("others", [[], [str(STORED.with_name("reconcile.json"))]])
def test_the_command_reads_it_alone_and_among_others(others, tmp_path, capsys):
    page = tmp_path / "page.html"
    assert main(["report", str(STORED), *others, "--html-out", str(page)]) == 0
    assert capsys.readouterr().out.startswith("DIVERGENT: 1 of 3 match")
    assert "lost (gate[2])" in page.read_text() and GREEN_PAGE not in page.read_text()
