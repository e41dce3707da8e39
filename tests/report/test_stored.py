import json
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest

from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.report import (
    load_report,
    parse_report,
    render_html,
    render_json,
    render_text,
    xcom_payload,
)
from tests.report import samples
from tests.support.accepted import assert_accepted


@pytest.mark.parametrize("make", samples.EVERY_KIND)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_report_reads_back_the_same(tmp_path, make, encoding):
    result = make("é", "\x1b", "\u202e")
    text = render_json(result)
    (tmp_path / "r.json").write_text(text, encoding=encoding)
    assert load_report(tmp_path / "r.json") == result
    assert text.isascii() and json.loads(text) == result.to_dict()


def test_cells_keep_their_types(tmp_path):
    pairs = [("1", 1), (True, 1.0), (None, "")]
    again = parse_report(json.loads(render_json(samples.drifted(*pairs))))
    assert repr([(each.columns["v"].source, each.columns["v"].target) for each in again.differences]) == repr(pairs)


@pytest.mark.parametrize(
    "document",
    [
        {"kind": "reconcile", "verdict": "divergent", "source": {"rows": 2}, "target": {"rows": 1}, "totals": {}},
        {"kind": "scd2_audit", "verdict": "divergent", "totals": {"overlapping_windows": 3}},
        {"kind": "repair", "digest": "5be0c1d2a9f3", "applied": False, "rows_changed": 573},
        {"kind": "error", "message": "No such table.", "a_later_field": 1},
    ],
)
def test_a_report_with_few_fields_opens_and_is_given_no_date(document):
    result = parse_report({"format": 1} | document)
    assert "time not recorded" in render_html([result])
    assert render_text(result).startswith(("DIVERGENT", "PLANNED", "NO VERDICT"))
    assert (result.started_at, result.version) == ("", "")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON"),
        (b'{"kind": "reconcile",\n"verd', r"cut off \(line 2\)"),
        (b"PAR1\xff\xfe\xfd", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        (b"[1]", "has no 'kind'"),
        (b'{"kind": "reconcil"}', "Did you mean 'reconcile'"),
        (b'{"kind": "reconcile", "format": "1"}', "not a whole number"),
        (b'{"kind": "new_kind", "format": 2}', "format 2.*Upgrade"),
        (b'{"kind": "reconcile", "verdict": "fine"}', "damaged report. At verdict"),
        (None, "There is no file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_junk_gets_one_clear_message(tmp_path, content, message):
    if content is not None:
        (tmp_path / "r.json").write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        load_report(tmp_path / "r.json")
    assert "r.json" in str(caught.value)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"spec": {"rules": ["trim"]}}, "spec.rules: Input should be a valid dict"),
        ({"spec": {"rules": {"name": "trim"}}}, "spec.rules.name: Input should be a valid dict"),
        ({"spec": {"aggregates": ["SUM(a)"]}}, "spec.aggregates.0: Input should be a valid dict"),
        ({"spec": {"where": json.loads("[" * 400 + "]" * 400)}}, "spec.where: It is nested too deeply"),
        ({"tiers": [{"name": "rows", "outcome": "failed", "seconds": "nan"}]}, "tiers.0.seconds: .* finite"),
        ({"column_counts": {"a": 1, "b": -(10**400)}}, "column_counts.b: The number is too large"),
    ],
)
def test_an_edit_that_could_not_be_drawn_is_named(edit, message):
    with pytest.raises(InputError, match=f"damaged report. At {message}"):
        parse_report(samples.matching().to_dict() | edit)


def places(value, path=()):
    """The path of every field, and of the first item of every list."""
    steps = list(value) if isinstance(value, dict) else [0] if isinstance(value, list) and value else []
    for step in steps:
        yield (*path, step)
        yield from places(value[step], (*path, step))


@pytest.mark.parametrize("make", samples.EVERY_KIND)
def test_whatever_is_typed_into_a_field_the_report_is_drawn_or_refused(make):
    whole, drawn = make().to_dict(), []
    for *parents, last in places(whole):
        for junk in (None, -1, float("inf"), "\udce9", [1], {"\udce9": 1}):
            document = deepcopy(whole)
            reduce(getitem, parents, document)[last] = junk
            try:
                result = parse_report(document)
            except InputError as refusal:
                assert refusal.message.isprintable()
                drawn.append(False)
                continue
            texts = render_text(result) + render_html(result) + render_json(result) + json.dumps(xcom_payload(result))
            assert "\udce9" not in texts
            drawn.append(True)
    assert set(drawn) == {True, False}
    assert_accepted(drawn, at_least=0.05)
