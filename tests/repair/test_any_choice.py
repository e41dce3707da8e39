"""Whatever is chosen for whatever history, no fact loses its version, no new damage is done, and the undo is exact."""

import random
from itertools import count

import pytest

from airflow_provider_integrity.model.decisions import BY_HAND, MEANINGS
from tests.support.decisions import written
from tests.support.repairs import build, day

MEMBERS = 120


def tangled(chance):
    rows, facts, keys = [], [], count(1)
    for member in map("m{}".format, range(MEMBERS)):
        for _ in range(chance.randint(1, 4)):
            start, end = chance.randrange(6), chance.choice([None, None, *range(7)])
            flag = "YN"[(end is not None) != (chance.random() < 0.1)]
            rows += [(key := next(keys), member, chance.choice("xy"), start, end, flag)] * chance.choice([1] * 9 + [2])
            facts += [(key, member, start + chance.random() // 0.5, 1)] * chance.choice([0, 0, 1, 2])
    return rows, facts


def any_choice(chance, line, rows):
    choice = chance.choice(list(MEANINGS))
    if choice not in BY_HAND:
        return {"choice": choice}
    own = [row[0] for row in rows if line["key"] == f"id='{row[1]}'"]
    window = {"valid_from": str(day(chance.randrange(6))), "valid_to": "open"} if choice == "set_window" else {}
    return {"choice": choice, "version": chance.choice([*own, "no1", "no2"]), **window}


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "keyed"), [(0, True), (1, True), (2, False)])
def test_any_choices_are_safe(duck, tmp_path, seed, keyed):
    chance = random.Random(seed)
    rows, facts = tangled(chance)
    warehouse = build(duck, rows, facts, type1=["email"], checks={"convention_mismatch": "off"})
    duck.execute("ALTER TABLE dim ADD email TEXT; UPDATE dim SET email = 'mail' || (sk % 5 = 0)")
    if not keyed:
        duck.execute("ALTER TABLE dim DROP sk")
        del warehouse.dimension["surrogate_key"], warehouse.dimension["facts"][0]["surrogate_key"]
    decisions = written(warehouse, tmp_path)
    for group in decisions["groups"]:
        group["choice"] = next(iter(group["choices"]))
        for line in group["findings"]:
            line |= any_choice(chance, line, rows) if chance.random() < 0.15 else {}
    before, known = warehouse.state(), {finding.id for finding in warehouse.findings()}

    result = warehouse.repair(decisions=decisions)

    assert len({step.name for step in result.steps if step.decided}) > 5
    found = warehouse.findings()
    assert {finding.id for finding in found} == {finding.id for finding in result.left}
    assert {finding.check for finding in found if finding.id not in known} <= {"redundant_version"}
    assert not keyed or duck.execute("FROM sales ANTI JOIN dim USING (sk, id)") == []
    assert duck.execute("SELECT COUNT(DISTINCT id) FROM dim") == [(MEMBERS,)]
    warehouse.undo(result.digest)
    assert warehouse.state() == before
