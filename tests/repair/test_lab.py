"""The lab's corrupted warehouse, and the runbook's table of what is closed there."""

from collections import Counter
from pathlib import Path

import pytest

from airflow_provider_integrity import apply_repair, audit, plan_repair
from airflow_provider_integrity.lab import corrupt, seed

pytestmark = pytest.mark.heavy

RUNBOOK = Path(__file__).parents[2] / "docs" / "repair.md"


@pytest.mark.slow
def test_each_finding_is_closed_or_listed_and_the_runbook_gives_the_shares(tmp_path):
    lab = corrupt(seed(tmp_path / "warehouse.duckdb").database)

    def findings():
        return {found.id: found.check for found in audit(lab.conventions, lab.database, max_findings=10**5).findings}

    before = findings()
    default = plan_repair(lab.conventions, lab.database)
    guessing = plan_repair(lab.conventions, lab.database, close_gaps=True)
    for plan in (default, guessing):
        assert Counter(plan.closed) + Counter(left.check for left in plan.left) == Counter(before.values())
        assert all(left.reason for left in plan.left)

    apply_repair(lab.conventions, lab.database, approval=guessing.digest, close_gaps=True)
    after = findings()
    assert after.items() <= before.items()
    listed = {left.id: left.check for left in guessing.left}
    assert after.items() <= listed.items()
    assert {listed[id_] for id_ in listed.keys() - after.keys()} <= {"source_mismatch"}  # which is not rehearsed

    totals = Counter(before.values())
    table = []
    for check in guessing.closed:
        shares = (f"{plan.closed.get(check, 0) / totals[check]:.0%}" for plan in (default, guessing))
        table.append(f"| `{check}` | {totals[check]} | {' | '.join(shares)} |")
    others = totals.total() - sum(totals[check] for check in guessing.closed)
    table.append(f"| the other {len(totals) - len(guessing.closed)} checks | {others} | 0% | 0% |")
    assert "\n".join(table) in RUNBOOK.read_text(), "\n".join(table)
