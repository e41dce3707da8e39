"""Facts that hold their surrogate key as a float, which cannot hold every integer."""

import pytest

from tests.support.repairs import build, day

pytestmark = pytest.mark.heavy

LARGE = 2**60
ITS_DIGITS = 1152921504606847000
"""The shortest decimal of that float, and another integer."""


@pytest.mark.parametrize(
    ("old", "new", "fact"),
    [
        pytest.param(ITS_DIGITS, 2, LARGE, id="an orphan is not taken for a member's"),
        pytest.param(LARGE, 2, LARGE, id="a fact is not left behind by its version"),
        pytest.param(1, ITS_DIGITS, 1, id="a fact gets no key that it would round"),
        pytest.param(1, LARGE + 1, 1, id="nor one that it would round to no member"),
    ],
)
@pytest.mark.slow
def test_a_repair_neither_moves_nor_strands_such_a_fact(new_database, old, new, fact):
    warehouse = build(new_database("duckdb"), [], [], checks={"unreferenced_member": "off"})
    warehouse.database.execute("ALTER TABLE dim ALTER sk TYPE BIGINT; ALTER TABLE sales ALTER sk TYPE DOUBLE")
    warehouse.insert("dim", [(old, "a", "old", day(0), None, "Y"), (new, "a", "new", day(10), None, "Y")])
    warehouse.insert("sales", [(fact, "a", day(12), 20)])
    del warehouse.dimension["facts"][0]["business_key"]
    facts, findings = warehouse.rows("sales"), {finding.id for finding in warehouse.findings()}
    warehouse.repair()
    assert warehouse.rows("sales") == facts
    assert {finding.id for finding in warehouse.findings()} <= findings
