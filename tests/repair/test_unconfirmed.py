"""The audit says what rests on an unconfirmed field, and no repair depends on one."""

import pytest
import yaml

from airflow_provider_integrity import audit, explain, plan_repair
from airflow_provider_integrity.report import headline, render_explanation, render_html, render_text, xcom_payload
from tests.support.repairs import DAMAGED, FACTS, build, reasons

UNUSED = [(10, "unused", "old", 0, None, "Y"), (11, "unused", "new", 10, None, "Y")]
TWINS, RESPELL = {"remove_twins": 1}, {"respell_open_ends": 1}
KEYLESS = TWINS | RESPELL
FLAGS = KEYLESS | {"set_flags": 1}
UNUSED_ONLY = FLAGS | {"shorten_overlaps": 1, "clear_flags": 1}
EVERYTHING = FLAGS | {"shorten_overlaps": 2, "clear_flags": 2, "repoint_facts": 2}


def written(duck, tmp_path, rows, of_dimension=(), of_link=()):
    warehouse = build(duck, rows, FACTS, unconfirmed=list(of_dimension))
    warehouse.dimension["facts"][0]["unconfirmed"] = list(of_link)
    path = tmp_path / "conventions.yml"
    path.write_text(yaml.safe_dump(warehouse.conventions, sort_keys=False))
    return path


def line_of(path, field, *, last=False):
    lines = [n for n, text in enumerate(path.read_text().splitlines(), 1) if text.lstrip(" -").startswith(f"{field}:")]
    return f"{path}, line {lines[-1 if last else 0]}"


@pytest.mark.parametrize(
    ("of_dimension", "of_link", "members"),
    [
        (["type2"], ["measure"], EVERYTHING),
        (["business_key"], [], KEYLESS),
        (["valid_to"], [], TWINS),
        (["surrogate_key"], [], FLAGS),
        ([], ["surrogate_key"], FLAGS),
        ([], ["event_time"], UNUSED_ONLY),
    ],
)
def test_only_steps_that_do_not_depend_on_it_are_planned(duck, tmp_path, of_dimension, of_link, members):
    path = written(duck, tmp_path, DAMAGED + UNUSED, of_dimension, of_link)
    plan = plan_repair(path, duck.url)
    assert {step.name: step.keys for step in plan.steps} == members
    if members is not EVERYTHING:
        line = line_of(path, *of_dimension, *of_link, last=bool(of_link))
        assert f"{line}." in reasons(plan, "multiple_current_rows")
        assert f"{line}." in reasons(plan, "fact_fk_missing")


def test_a_field_that_is_not_declared_can_be_unconfirmed(duck):
    warehouse = build(duck, DAMAGED[:2], FACTS[:3])
    warehouse.dimension["facts"] = [{"table": "sales", "surrogate_key": "sk", "unconfirmed": "event_time"}]
    plan = warehouse.plan()
    assert not plan.steps
    assert "event_time of sales" in reasons(plan, "overlapping_windows")


def test_every_report_says_which_findings_rest_on_it(duck, tmp_path):
    path = written(duck, tmp_path, DAMAGED, ["business_key"], ["event_time", "measure"])
    result = audit(path, duck.url)
    found = {finding.check: finding for finding in result.findings}
    assert found["overlapping_windows"].unconfirmed == ["business_key"]
    assert found["fact_fanout"].unconfirmed == ["business_key", "event_time of sales"]
    for check in ("exact_duplicate_row", "sentinel_inconsistent", "current_flag_mismatch", "fact_fk_missing"):
        assert found[check].unconfirmed == []
    assert "Rests on unconfirmed: business_key, event_time of sales" in render_text(result, disclose="counts")
    assert "Rests on unconfirmed:</b> business_key, event_time of sales" in render_html(result)
    assert ["business_key"] in [each["unconfirmed"] for each in xcom_payload(result, "counts")["findings"]]
    explained = explain(found["overlapping_windows"].id, path, duck.url)
    assert "Rests on unconfirmed: business_key" in render_explanation(explained)


def test_a_match_says_what_it_rests_on(duck, tmp_path):
    path = tmp_path / "conventions.yml"
    path.write_text(yaml.safe_dump(build(duck, DAMAGED[1:3], unconfirmed=["business_key"]).conventions))
    result = audit(path, duck.url)
    assert (result.verdict, result.dimensions[0].unconfirmed) == ("match", ["business_key"])
    assert "1 unconfirmed field" in headline(result)
    assert any(line_of(path, "business_key") in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("of_dimension", "of_link", "previewed"),
    [
        (["business_key"], [], {"sentinel_inconsistent"}),
        ([], ["event_time"], {"sentinel_inconsistent", "current_flag_mismatch"}),
    ],
)
def test_no_preview_depends_on_it(duck, tmp_path, of_dimension, of_link, previewed):
    findings = audit(written(duck, tmp_path, [*DAMAGED[:4], *DAMAGED[6:]], of_dimension, of_link), duck.url).findings
    assert {finding.check for finding in findings if "UPDATE" in finding.repair_sql} == previewed
    (missing,) = (finding for finding in findings if finding.check == "fact_fk_missing")
    assert f"unconfirmed: {[*of_dimension, *of_link][0]}" in missing.repair_sql
