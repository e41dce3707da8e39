"""On random damaged histories: what must hold whatever the plan turns out to be."""

import random
from collections import Counter, defaultdict
from datetime import timedelta

import pytest

from tests.support.repairs import HIGH, build, day

MEMBERS = 120
DAYS = range(-1, 16)
CONVENTIONS = [
    ("duckdb", {}, False),
    ("duckdb", {"open_end": "9999-12-31", "deletes": "closes_window"}, False),
    ("duckdb", {"interval": "closed_closed", "step": "1 day", "open_end": "9999-12-31"}, True),
    ("postgres", {"deletes": "tombstone", "deleted_flag": "segment", "type2": []}, False),
    ("mysql", {"interval": "closed_closed", "step": "1 second"}, False),
]


def step_of(conventions):
    return {"1 day": timedelta(days=1), "1 second": timedelta(seconds=1)}.get(conventions.get("step"), timedelta())


def random_warehouse(dice, conventions):
    rows, facts, step = [], [], step_of(conventions)
    open_end, other_end = (HIGH, None) if "open_end" in conventions else (None, HIGH)
    for member in range(MEMBERS):
        key = dice.choice(["k", "K"]) + str(member)
        starts = sorted(dice.sample(range(14), dice.randint(1, 4)))
        ends = [day(start) - step for start in starts[1:]] + [open_end]
        history = [
            [len(rows) + n, key, dice.choice("YNNabcdef"), day(start), end, "Y" if end == open_end else "N"]
            for n, (start, end) in enumerate(zip(starts, ends, strict=True))
        ]
        for _ in range(dice.choice([0, 0, 1, 1, 2, 3])):
            row = dice.choice(history)
            match dice.randrange(8):
                case 0:
                    history.append(list(row))
                case 1 | 2:
                    row[4:] = [open_end, "Y"]
                case 3 | 4:
                    row[4] = day(dice.randrange(15)) - step
                case 5:
                    row[4] = other_end
                case 6:
                    row[5] = dice.choice(["Y", "N", None])
                case 7:
                    row[3] = dice.choice([None, day(dice.randrange(14))])
        rows += history
        for _ in range(dice.randrange(4)):
            pointer = dice.choice([*(row[0] for row in history), 9999, dice.choice(rows)[0]][: dice.choice([2, 9])])
            facts += [(pointer, key, dice.choice(DAYS), 1)] * dice.choice([1, 1, 2])
    return rows, facts


def in_force(rows, step):
    """For each member and instant, the surrogate keys of the versions that cover it."""
    covering = defaultdict(set)
    for sk, key, _, start, end, _ in rows:
        for instant in (day(number + part) for number in DAYS for part in (0, 0.5)):
            if start and start <= instant and (end in (None, HIGH) or instant < end + step):
                covering[key, instant].add(sk)
    return covering


def living(rows):
    return {key for _, key, segment, _, end, _ in rows if end in (None, HIGH) and segment != "Y"}


@pytest.mark.parametrize(("engine", "conventions", "close_gaps"), CONVENTIONS)
def test_random_histories(new_database, engine, conventions, close_gaps):
    seed = CONVENTIONS.index((engine, conventions, close_gaps))
    warehouse = build(new_database(engine), *random_warehouse(random.Random(seed), conventions), **conventions)
    (rows, facts), findings = warehouse.state(), {finding.id: finding for finding in warehouse.findings()}

    applied = warehouse.repair(close_gaps=close_gaps)
    (new_rows, new_facts), remaining = warehouse.state(), {finding.id for finding in warehouse.findings()}
    assert len({step.name for step in applied.steps}) >= 6

    assert remaining <= set(findings), "no finding is new"
    assert remaining == {finding.id for finding in applied.left}
    assert applied.closed == Counter(findings[id_].check for id_ in findings.keys() - remaining)

    was, now = in_force(rows, step_of(conventions)), in_force(new_rows, step_of(conventions))
    assert was.keys() <= now.keys(), "no instant loses its version"
    assert all(now[place] <= was[place] for place in was), "nor gains another"
    assert close_gaps or (now.keys() == was.keys() and living(new_rows) <= living(rows)), "nobody comes back to life"

    damaged = {finding.key.get("id") for finding in findings.values() if finding.key and finding.severity != "info"}
    assert len(damaged) < MEMBERS
    assert {row[1] for row in (rows - new_rows) + (facts - new_facts)} <= damaged, "healthy keys are untouched"
    assert {row[:4] for row in rows} == {row[:4] for row in new_rows}, "no version is lost"
    assert Counter(fact[1:] for fact in facts.elements()) == Counter(fact[1:] for fact in new_facts.elements())
    assert all(now[key, time] == {sk} for sk, key, time, _ in new_facts - facts), "a moved fact is in place"

    assert warehouse.plan(close_gaps=close_gaps).steps == [], "a second run changes nothing"
    warehouse.undo(applied.digest)
    assert warehouse.state() == [rows, facts]
