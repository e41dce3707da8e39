"""The repair SQL that a finding carries."""

import sqlglot

from airflow_provider_integrity import explain
from tests.support.repairs import DAMAGED, FACTS, REPAIRED, build, sales, versions


def test_previews_are_labelled_and_do_what_the_plan_does(duck):
    warehouse = build(duck, DAMAGED, [*FACTS[:1], (4, "twin", 6, 1)])
    findings = warehouse.findings()
    assert all(finding.repair_sql.startswith("-- Preview") for finding in findings)
    by_subject = {(finding.check, finding.key["id"]): finding.repair_sql for finding in findings if finding.key}
    assert "Left for a person" in by_subject["overlapping_windows", "nested"]
    for finding in findings:
        duck.execute(finding.repair_sql)
    assert warehouse.rows() == versions([*REPAIRED, *DAMAGED[3:5]])  # twins are only shown
    assert warehouse.rows("sales") == sales([*FACTS[:1], (5, "twin", 6, 1)])


def test_explain_previews_in_any_dialect(duck):
    warehouse = build(duck, [(sk, "it's\n; --", *rest) for sk, _, *rest in DAMAGED[:2]])
    overlap = next(finding for finding in warehouse.findings() if finding.check == "overlapping_windows")
    for dialect in ("mysql", "snowflake"):
        (finding,) = explain(overlap.id, warehouse.conventions, duck.url, dialect=dialect).findings
        assert [statement.key for statement in sqlglot.parse(finding.repair_sql, read=dialect)] == ["update"] * 2
