import json

import pytest

from airflow_provider_integrity import report
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.model.reconcile_result import SideSummary
from airflow_provider_integrity.report import disclosure
from tests.report import samples

MARKERS = {"name": "_aname", "key": "_akey", "value": "_avalue"}
SHOWN = {"counts": {"_aname"}, "keys": {"_aname", "_akey"}, "values": {"_aname", "_akey", "_avalue"}}
OUTPUTS = {
    "xcom": lambda result, level: json.dumps(report.xcom_payload(result, level)),
    "text": lambda result, level: report.render_text(result, disclose=level),
    "json": lambda result, level: report.render_json(report.disclosed(result, level)),
    "html": lambda result, level: report.render_html([report.disclosed(result, level)]),
    "sign-off": lambda result, level: report.render_html([report.disclosed(result, level)] * 2),
    "object": lambda result, level: repr(report.disclosed(result, level)),
}


def markers_in(text):
    return {marker for marker in MARKERS.values() if marker in text}


@pytest.mark.parametrize("level", report.LEVELS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_each_level_shows_what_it_adds_and_no_more(level, output):
    text = "".join(OUTPUTS[output](make(**MARKERS), level) for make in samples.EVERY_KIND)
    assert markers_in(text) == SHOWN[level]
    assert ("2031-02-01" in text) == (level == "values")


@pytest.mark.parametrize("level", report.LEVELS)
def test_an_explanation_keeps_to_its_level(level):
    assert markers_in(report.render_explanation(samples.audit_result(**MARKERS), disclose=level)) == SHOWN[level]


@pytest.mark.parametrize("make", samples.EVERY_KIND)
def test_a_headline_is_one_line_of_names_and_counts(make):
    headline = report.headline(make(**MARKERS | {"name": "\n"}))
    assert headline.isprintable() and not markers_in(headline)


def test_whole_rows_are_values():
    keyless = samples.drifted(key=[], differences=[{"key": {"v": "_avalue"}, "kind": "missing"}])
    assert [bool(markers_in(OUTPUTS["xcom"](keyless, level))) for level in report.LEVELS] == [False, False, True]


def test_keys_name_a_drifted_column_without_passing_its_cells_off_as_null():
    result = report.disclosed(samples.drifted((1, 2)), "keys")
    stored = json.loads(report.render_json(result))
    assert (stored["disclosure"], stored["differences"][0]["columns"]) == ("keys", {"v": {}})
    for again in (result, report.parse_report(stored)):
        assert "NULL" not in report.render_html([again]) + report.render_text(again, disclose="values")


def test_counts_do_not_pass_a_withheld_key_off_as_the_whole_table():
    results = [report.disclosed(make(), "counts") for make in samples.EVERY_KIND]
    page = report.render_html(results) + "".join(map(report.render_text, results))
    assert "whole table" not in page and "NULL" not in page


def test_a_field_or_a_part_that_is_not_allowed_by_name_is_withheld(monkeypatch):
    class Sampled(SideSummary):
        sample: str = ""

    result = samples.reconcile_result(**MARKERS)
    result.target = Sampled(rows=1, sample="_avalue")
    monkeypatch.setitem(disclosure._FIELDS["keys"], SideSummary, {"rows"})
    shown = report.disclosed(result, "keys")
    assert (shown.source.model_fields_set, shown.target.model_fields_set) == ({"rows"}, set())
    assert "_avalue" not in repr(shown) and "postgres" not in repr(shown)


def test_the_allow_list_names_only_fields_that_exist():
    for model, names in disclosure._FIELDS["keys"].items():
        assert names <= set(model.model_fields), model


@pytest.mark.parametrize("make", samples.EVERY_KIND)
def test_withholding_leaves_the_result_itself_whole(make):
    result = make(**MARKERS)
    report.xcom_payload(result, "counts", 600)
    assert result == make(**MARKERS)


def test_an_unknown_level_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'counts'"):
        report.render_text(samples.matching(), disclose="count")
