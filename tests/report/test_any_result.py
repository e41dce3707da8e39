"""A report that cannot be drawn would fail a gate that has its verdict, so any valid result must render."""

import json
import types
import typing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from airflow_provider_integrity import report
from airflow_provider_integrity.model.audit_result import AuditResult
from airflow_provider_integrity.model.reconcile_result import ReconcileResult
from airflow_provider_integrity.model.repair_result import RepairResult
from airflow_provider_integrity.model.result import ErrorResult
from airflow_provider_integrity.model.sync_result import SyncResult
from tests.report import samples

TEXT = st.sampled_from(["", " ", "a", "<b>\x1b", "x" * 90, "-1234.5", "2026-01-01", "2026-02-01T00:00:01Z", "\udce9"])
SCALARS = {str: TEXT, int: st.integers(0, 3), float: st.floats(0, 1e4), bool: st.booleans(), types.NoneType: st.none()}
ANY_JSON = st.recursive(
    st.one_of(*SCALARS.values()),
    lambda inner: st.lists(inner) | st.dictionaries(TEXT.filter(str.isascii), inner),
    max_leaves=3,
)
WHOLE_SPEC = {
    "key": ["id"],
    "columns": ["v"],
    "exclude": ["w"],
    "rename": {"v": "value"},
    "source_where": "a > 1",
    "target_where": "a > 2",
    "aggregates": [{"name": "n", "expr": "COUNT(*)", "group_by": ["v"], "relative_tolerance": "1%"}],
    "rules": {"v": {"tolerance": "1 second", "timezone": "Europe/Berlin"}},
    "min_rows": 1,
    "allow": {"drifted": "0.01%"},
    "cutoff": {"column": "at", "at": "2026-03-08T00:00:00Z"},
    "max_keys": 0,
    "source_read": {"header": False, "null_values": ["", "NULL"]},
}


def values_of(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return st.sampled_from(arguments)
    if origin in (typing.Union, types.UnionType):
        return st.one_of(*map(values_of, arguments))
    if origin is list:
        return st.lists(values_of(arguments[0]), max_size=2)
    if origin is dict:
        names = TEXT.filter(str.isascii) if arguments[0] is str else values_of(arguments[0])
        return st.dictionaries(names, values_of(arguments[1]), max_size=2)
    if annotation is typing.Any:
        return ANY_JSON
    if issubclass(annotation, BaseModel):
        fields = {name: values_of(field.annotation) for name, field in annotation.model_fields.items()}
        return st.builds(annotation, **fields)
    return SCALARS[annotation]


@pytest.mark.parametrize("model", [ReconcileResult, AuditResult, RepairResult, SyncResult, ErrorResult])
@settings(max_examples=60)
@given(data=st.data())
def test_any_valid_result_renders_in_every_form(model, data):
    result = data.draw(values_of(model)).model_copy(update={"disclosure": "values", "format": 1})
    result = report.disclosed(result, data.draw(st.sampled_from(report.LEVELS)))
    text = report.render_text(result) + (report.render_explanation(result) if model is AuditResult else "")
    assert text.replace("\n", "").isprintable()
    for page in (report.render_html([result]), report.render_html([result, result])):
        assert b"\x1b" not in page.encode() and "<b>\\u001b" not in page
    assert report.parse_report(json.loads(report.render_json(result))).kind == result.kind
    assert len(json.dumps(report.xcom_payload(result, "values", 2048))) <= 2048


def test_every_part_of_a_spec_is_in_the_evidence():
    result = samples.matching(spec=WHOLE_SPEC)
    page, text = report.render_html(result), report.render_text(result)
    assert all(f"<dt>{name}</dt>" in page for name in WHOLE_SPEC)
    for leniency in ("a > 2", "left out: w", "these columns: v", "drifted: 0.01%", "Europe/Berlin", "tolerance: 1%"):
        assert leniency in text
