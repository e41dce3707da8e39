"""Small, crowded tables under random rules, filters and constraints, against what plain Python says of them."""

import random
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest

from tests.support.syncs import WRITTEN_TO, build

COLUMNS = "id VARCHAR(9), name VARCHAR(9), amount INTEGER, zone INTEGER"
AGGREGATES = [
    {"name": "sum", "expr": "SUM(amount)"},
    {"name": "names", "expr": "COUNT(DISTINCT name)"},
    {"name": "rows", "expr": "COUNT(*)"},
]
QUICK = [("duckdb", 8)]
CASES = [
    pytest.param(engine, seed, marks=[pytest.mark.slow] * ((engine, seed) not in QUICK))
    for seed in range(25)
    for engine in WRITTEN_TO
]


class Row(NamedTuple):
    id: str | None
    name: str | None
    amount: int | None
    zone: int | None
    note: int | None = None


class Case:
    def __init__(self, chance):
        self.chance = chance
        features = ("folds", "tolerates", "filters", "keyless", "unique", "checked", "deletes", "orders", "noted")
        for feature, odds in zip(features, (0.5, 0.4, 0.5, 0.12, 0.3, 0.3, 0.7, 0.5, 0.7), strict=True):
            setattr(self, feature, chance.random() < odds)
        self.tolerates &= not self.keyless
        self.wanted, self.held = [], []
        for number in range(30):
            rows = [self._row(number) for _ in range(chance.choice([0, 1, 1, 1, 1, 2, 3]))]
            self.wanted += rows + rows[:1] * (chance.random() < 0.1)
            for row in rows or [self._row(number)]:
                self.held += [self._drifted(row, number) for _ in range(chance.choice([0, 1, 1, 1, 2, 3]))]
        if self.unique:
            self.held = list({row.name or object(): row for row in self.held}.values())
        self.held = [row for row in self.held if not (self.checked and row.amount == 0)]

    def _row(self, number):
        pick = self.chance.choice
        key = pick([f"k{number}"] * 4 + [f"K{number}", f" k{number}"]) if number else None
        name = pick([None, f"n{self.chance.randrange(60 if self.unique else 2)}"] + [f"own{number}"] * 2)
        return Row(key, name, pick([None, 0, 1, 2, 3, 5]), pick([1, 1, 1, 1, 2, 0, None]))

    def _drifted(self, row, number):
        cells = (new if self.chance.random() < 0.25 else old for old, new in zip(row, self._row(number), strict=True))
        return Row(*cells)._replace(note=self.chance.choice([1, 1, 2, 3, None]) if self.noted else None)

    def pair(self, source, target):
        def values(rows, width):
            return ", ".join(repr(row[:width]).replace("None", "NULL") for row in rows)

        rules = {"id": {"trim": True, "ignore_case": True}} if self.folds else {}
        spec = {"rules": rules | ({"amount": {"tolerance": 1}} if self.tolerates else {}), "aggregates": AGGREGATES}
        spec |= {"key": [] if self.keyless else "id"} | ({"where": "zone > 0"} if self.filters else {})
        spec |= {"exclude": "note"} if self.noted else {}
        columns = COLUMNS + ", note INTEGER DEFAULT 9" * self.noted
        columns += ", UNIQUE (name)" * self.unique + ", CHECK (amount <> 0)" * self.checked
        wanted, held = values(self.wanted, 4), values(self.held, 4 + self.noted)
        return build(source, target, wanted, held, COLUMNS, columns, **spec)

    def key(self, row):
        own = row.id.strip().lower() if self.folds and row.id else row.id
        return (own, *row[1:4]) if self.keyless else own

    def is_inside(self, row):
        return not self.filters or bool(row.zone)

    def by_key(self, rows):
        groups = defaultdict(list)
        for row in filter(self.is_inside, rows):
            groups[self.key(row)].append(row)
        return groups

    def agree(self, wanted, held):
        if self.tolerates and len(wanted) == len(held) == 1 and None not in (wanted[0].amount, held[0].amount):
            return wanted[0][1:4:2] == held[0][1:4:2] and abs(wanted[0].amount - held[0].amount) <= 1
        return Counter(row[1:4] for row in wanted) == Counter(row[1:4] for row in held)

    def aggregates(self, rows):
        rows = [*filter(self.is_inside, rows)]
        return [sum(row.amount or 0 for row in rows), len({row.name for row in rows} - {None}), len(rows)]


@pytest.mark.parametrize(("engine", "seed"), CASES)
def test_a_sync_does_what_the_oracle_says(duck, new_database, engine, seed):
    case = Case(random.Random(f"{engine} {seed}"))
    pair = case.pair(duck, new_database(engine))
    options = {"delete_extra": case.deletes, "max_change": "100%"}
    options |= {"keep_last": "note"} if case.orders and case.noted else {}
    stored, result = pair.rows(), pair.sync(**options)
    synced = pair.rows()
    now = [Row(*row) for row in synced.elements()]
    wanted, before, after = map(case.by_key, (case.wanted, case.held, now))
    outside = [row for row in case.held if not case.is_inside(row)]
    reasons = {case.key(Row(**dict.fromkeys(Row._fields) | key)): one.reason for one in result.left for key in one.keys}

    assert Counter(row for row in now if not case.is_inside(row)) == Counter(outside)
    sides = (wanted, case.wanted), (before, case.held)
    for key in {*wanted, *before, *after}:
        differed = not case.agree(wanted[key], before[key])
        assert differed or key not in reasons
        if key in reasons or not differed:
            assert Counter(after[key]) == Counter(before[key]), key
        else:
            assert case.agree(wanted[key], after[key]) and (wanted[key] or case.deletes), key
            assert (
                not Counter(row.note for row in after[key] if row.note != 9) - Counter(r.note for r in before[key])
                or not case.noted
            )
        if differed and any(not inside[key] and key in map(case.key, rows) for inside, rows in sides):
            assert key in reasons, key  # it is only outside the filter, and not missing or extra
    possible = {"extra": not case.deletes, "outside_filter": case.filters, "not_unique": case.unique}
    possible |= {"breaks_check": case.checked, "cannot_tell_apart": case.noted}
    assert all(possible[reason] for reason in reasons.values()) and len(reasons) == result.keys_left
    assert len(now) - len(case.held) == result.inserted - result.deleted
    assert not case.noted or result.inserted == sum(row.note == 9 for row in now)
    assert [[int(getattr(move, when)) for move in result.aggregates] for when in ("before", "after", "source")] == [
        *map(case.aggregates, (case.held, now, case.wanted))
    ]

    assert pair.undo(result.digest).rows_changed == result.rows_changed
    assert pair.rows() == stored
    for _ in range(2):
        pair.target.execute(result.sql)
        assert pair.rows() == synced
