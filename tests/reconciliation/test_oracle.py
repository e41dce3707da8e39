"""Random small tables, compared again in plain Python."""

from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.reconciliation.diff import local_hashdiff, value_diff

NAMES = ["shop", "code", "amount", "note", "day"]
ROWS = st.tuples(
    st.sampled_from([None, -1, 0, 2]),
    st.sampled_from([None, "", "a", "A", "a "]),
    st.sampled_from([None, *map(Decimal, ["0", "-0.01", "0.01", "0.02", "1.5"])]),
    st.sampled_from([None, "", "~N", "x|", "NULL"]),
    st.sampled_from([None, date(2026, 1, 1), date(2026, 1, 3)]),
)


@st.composite
def sides(draw):
    source = draw(st.lists(ROWS, max_size=8))
    target = []
    for row in source:
        column, other = draw(st.integers(0, 4)), draw(ROWS)
        changed = (*row[:column], other[column], *row[column + 1 :])
        target += draw(st.sampled_from([[row], [row], [row], [], [row, row], [changed], [changed], [row, changed]]))
    return source, draw(st.permutations(target))


def arrow(rows, integer, decimal):
    types = [integer, pyarrow.string(), decimal, pyarrow.string(), pyarrow.date32()]
    return pyarrow.table([pyarrow.array([row[i] for row in rows], of) for i, of in enumerate(types)], names=NAMES)


def oracle(source, target, width, lenient, cutoff):
    bags = defaultdict(lambda: (Counter(), Counter()))
    for side, rows in enumerate((source, target)):
        for row in rows:
            if lenient:
                row = (row[0], (row[1] or "").strip().lower() or None, *row[2:])
            bags[row[:width]][side][row] += 1
    found, in_flight = {}, 0
    for key, (expected, actual) in bags.items():
        lost, gained = expected - actual, actual - expected
        if lenient and width < 5 and lost and gained and expected.total() == actual.total() == 1:
            (old,), (new,) = lost, gained
            if old[3:] == new[3:] and old[:2] == new[:2] and None not in (old[2], new[2]):  # noqa: SIM102
                if abs(old[2] - new[2]) <= Decimal("0.01"):
                    continue
        if not lost and not gained:
            continue
        if cutoff and any(row[4] and row[4] > date(2026, 1, 2) for row in expected + actual):
            in_flight += 1
        else:
            found[key] = "extra" if not expected else "missing" if not gained else "drifted" if lost else "duplicated"
    return found, in_flight


@pytest.mark.parametrize("narrowing", [False, True], ids=["direct", "buckets_and_joins"])
@settings(max_examples=60)
@given(sides(), st.sampled_from([1, 2, 5]), st.booleans(), st.booleans())
def test_reconcile_agrees_with_plain_python(narrowing, pair, width, lenient, cutoff):
    spec = {"key": NAMES[:width] if width < 5 else []}
    if lenient:
        spec["rules"] = {"code": {"trim": True, "ignore_case": True, "empty_is_null": True}}
        if width < 5:
            spec["rules"]["amount"] = {"tolerance": 0.01}
    if cutoff:
        spec["cutoff"] = {"column": "day", "at": "2026-01-02"}
    source = arrow(pair[0], pyarrow.int32(), pyarrow.decimal128(9, 2))
    target = arrow(pair[1], pyarrow.int64(), pyarrow.decimal128(38, 4))
    with pytest.MonkeyPatch.context() as patch:
        if narrowing:
            patch.setattr(local_hashdiff, "_ROWS_PER_BUCKET", 0.5)
            for limit, value in {"BUCKETS_PAY_FROM": 4, "DENSE": 0.5, "_JOIN_PAYS_FROM": 2, "_FEW_CELLS": 40}.items():
                patch.setattr(value_diff, limit, value)
        result = reconcile(source, target, spec)

    found, in_flight = oracle(*pair, width, lenient, cutoff)
    assert +Counter(result.totals) == Counter(found.values())
    assert (result.passed, result.in_flight) == (not found, in_flight)
    if not lenient and width < 5:
        assert {tuple(one.key.values()): one.kind for one in result.differences} == found
