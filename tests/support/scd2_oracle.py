"""The audit's checks in plain Python, by brute force. Time is counted in whole ticks, and a window is a set of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import combinations, permutations

OPEN = 200
"""The tick at which open windows end."""
NOW = 100
"""Later ticks are in the future."""
UNKNOWN_MEMBER = -1


@dataclass(frozen=True)
class Row:
    key: tuple
    sk: int | None
    start: int | None
    end: int
    flagged: bool
    deleted: bool = False
    misspelled: bool = False
    email: str | None = "a"
    segment: str | None = "a"
    loaded: int = 0

    @property
    def ticks(self):
        return set() if self.start is None else set(range(self.start, self.end))

    @property
    def current(self):
        return self.end == OPEN or self.flagged


@dataclass(frozen=True)
class Fact:
    key: tuple
    sk: int | None
    at: int | None
    amount: Decimal
    lasts: int = 1
    """A fact with only a date may have happened at any tick of its day."""

    @property
    def ticks(self):
        return set() if self.at is None else set(range(self.at, self.at + self.lasts))


def findings(rows, facts, shape):
    """{(check, key): ticks}, where the ticks are the damaged window or, for a fact check, the facts at fault."""
    rows = [shape.as_stored(row) for row in rows]
    histories, found = defaultdict(list), {}
    for row in rows:
        if row.sk == UNKNOWN_MEMBER:
            continue
        if None in row.key:
            found.setdefault(("null_business_key", row.key), set()).update(row.ticks)
        else:
            histories[row.key].append(row)
    holders = Counter(row.sk for history in histories.values() for row in history if row.sk is not None)
    spellings = Counter(map(_folded, histories))
    for key, history in histories.items():
        hits = {
            **_window_checks(history, shape),
            **_row_checks(history),
            "duplicate_surrogate_key": [row.ticks for row in history if holders[row.sk] > 1],
            "null_surrogate_key": [row.ticks for row in history if row.sk is None],
            "business_key_variant": [row.ticks for row in history if spellings[_folded(key)] > 1],
        }
        found |= {(check, key): set().union(*windows) for check, windows in hits.items() if windows}
    for index, fact in enumerate(facts):
        for check in _fact_checks(fact, rows, histories, shape):
            found.setdefault((check, member_of(fact, rows, shape)), set()).add(index)
    for key, history in histories.items():
        own = {row.sk for row in history} - {None}
        if not any((shape.by_key and f.key == key) or (shape.by_surrogate and f.sk in own) for f in facts):
            found["unreferenced_member", key] = set()
    if any(row.sk != UNKNOWN_MEMBER for row in rows):
        if all(len({row.segment for row in history}) == 1 for history in histories.values()):
            found["type2_column_never_changes", None] = set()
    else:
        found["empty_table", None] = set()
    if _has_mass_expiry(histories):
        found["mass_expiry", None] = set()
    return found


def _window_checks(history, shape):
    covered = set().union(*(row.ticks for row in history))
    current = [row for row in history if row.current]
    dated = [row for row in history if row.start is not None]
    latest_current = max((row.start for row in current if row.start is not None), default=OPEN)
    doubly_open = [a.ticks & b.ticks for a, b in combinations(current, 2) if a.end == b.end == OPEN]
    checks = {
        "overlapping_windows": [a.ticks & b.ticks for a, b in combinations(history, 2) if a.ticks & b.ticks],
        "multiple_current_rows": doubly_open + [row.ticks for row in current if row.end != OPEN and current[1:]],
        "current_flag_mismatch": [row.ticks for row in history if row.flagged != (row.end == OPEN)],
        "current_not_latest": [row.ticks for row in dated if row.start > latest_current],
        "inverted_interval": [set(range(row.end, row.start)) for row in dated if row.end < row.start],
        "zero_length_interval": [set() for row in dated if row.end == row.start],
        "duplicate_valid_from": [a.ticks & b.ticks for a, b in combinations(dated, 2) if a.start == b.start],
        "future_valid_from": [row.ticks for row in dated if row.start > NOW],
    }
    if shape.deletes != "closes_window":
        holes = set(range(min(covered), max(covered))) - covered if covered else set()
        checks["history_gap"] = [holes] if holes else []
        checks["no_current_row"] = [] if current else [set(range(max(row.end for row in history), OPEN))]
    return checks


def _row_checks(history):
    def order(row):
        return -1 if row.start is None else row.start, row.end, row.deleted

    ordered = sorted(history, key=order)
    live = [row for row in ordered if row.ticks and not row.deleted]
    return {
        "sentinel_inconsistent": [row.ticks for row in history if row.misspelled],
        "null_valid_from": [set() for row in history if row.start is None],
        "exact_duplicate_row": [row.ticks for row in history if history.count(row) > 1],
        "type1_column_varies": [set()] if len({row.email for row in history}) > 1 else [],
        "redundant_version": [
            b.ticks
            for a, b in permutations(live, 2)
            if a.segment == b.segment
            and a.end == b.start
            and not any(c.segment == a.segment and order(a) < order(c) < order(b) for c in live)
        ],
        "repeated_tombstone": [
            b.ticks
            for a, b in zip(ordered, ordered[1:], strict=False)  # noqa: RUF007
            if a.deleted and b.deleted and (a.end < b.end or (a.start is not None and a.start < b.start))
        ],
    }


def _fact_checks(fact, rows, histories, shape):
    has_key = shape.by_key and None not in fact.key
    on_placeholder = shape.by_surrogate and fact.sk == UNKNOWN_MEMBER
    if shape.by_surrogate:
        pointed = [row for row in rows if row.sk == fact.sk and fact.sk is not None]
        members = [row for row in pointed if None not in row.key and not on_placeholder]
        if not pointed and (fact.sk is not None or has_key):
            yield "fact_fk_missing"
        if members and has_key and all(row.key != fact.key for row in members):
            yield "fact_wrong_member"
        if members and fact.at is not None and not any(fact.ticks & row.ticks for row in members):
            yield "fact_outside_window"
    if has_key and on_placeholder and fact.key in histories:
        yield "fact_on_unknown_member"
    if has_key and not on_placeholder:
        covering = max((sum(at in row.ticks for row in histories.get(fact.key, [])) for at in fact.ticks), default=0)
        if covering != 1:
            yield "fact_fanout" if covering else "fact_no_version"


def member_of(fact, rows, shape):
    if not shape.by_surrogate or (shape.by_key and None not in fact.key):
        return fact.key
    pointed = [row for row in rows if row.sk == fact.sk and fact.sk not in (None, UNKNOWN_MEMBER)]
    if not pointed:
        return ("surrogate", fact.sk)

    def preference(row):
        return None in row.key, not fact.ticks & row.ticks, [(part is not None, part) for part in row.key]

    return min(pointed, key=preference).key


def facts_at_risk(check, key, damage, rows, facts, shape):
    """The positions of the facts that count as a finding's impact."""
    if check.startswith("fact_"):
        return damage
    return {n for n, fact in enumerate(facts) if fact.ticks & damage and member_of(fact, rows, shape) == key}


def _has_mass_expiry(histories):
    lives = [set().union(*(row.ticks for row in history if not row.deleted)) for history in histories.values()]
    for tick in range(1, OPEN):
        alive = [life for life in lives if tick - 1 in life]
        left = sum(tick not in life for life in alive)
        if left >= 5 and left * 2 > len(alive):
            return True
    return False


def _folded(key):
    return tuple(part.strip(" ").lower() if isinstance(part, str) else part for part in key)


def damaged(history, choose):
    """A history with one random fault, or with a change that may turn out harmless."""
    at = choose.randrange(len(history))
    row, tick = history[at], choose.randrange(1, 14)
    changes = [
        [],
        [row, row],
        [row, replace(row, sk=row.sk and row.sk + 5000, loaded=row.loaded + 1)],
        [replace(row, start=tick)],
        [replace(row, start=None)],
        [replace(row, start=NOW + tick)],
        [replace(row, end=tick, flagged=False, misspelled=False)],
        [replace(row, end=OPEN, flagged=True)],
        [replace(row, flagged=not row.flagged)],
        [replace(row, misspelled=row.end == OPEN)],
        [replace(row, deleted=True)],
        [replace(row, email=choose.choice([None, "A", "a "]))],
        [replace(row, segment=history[at - 1].segment)],
        [replace(row, sk=choose.choice([None, 11, 21]))],
        [replace(row, key=(*row.key[:-1], None))],
        [replace(row, key=tuple(part.lower() + " " if isinstance(part, str) else part for part in row.key))],
    ]
    return [*history[:at], *choose.choice(changes), *history[at + 1 :]] or history
