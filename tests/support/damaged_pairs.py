"""Seeded pairs of tables in which each key has a fate of its own, to hold one way of comparing against another."""

import random

from airflow_provider_integrity import Side

_HOURS = ("0:00:00", "0:00:00.0004", "0:00:00.001", "2:00:00")
# A column's types on the two sides, and its values, of which neighbours are near each other.
COLUMNS = {
    "amount": (("DECIMAL(9,2)", "DECIMAL(38,4)"), ["-1.50", "-0.01", "0", "0.01", "0.02", "0.04", "1.50", "150"]),
    "ratio": (("DOUBLE", "DOUBLE"), ["-Infinity", "-0.0", "0", "1e-300", "0.1", "0.1000001", "0.3", "1e300", "NaN"]),
    "note": (("VARCHAR", "VARCHAR"), ["", "a", "A", "a ", "~N", "x|", "é", "null"]),
    "seen": (
        ("TIMESTAMP", "TIMESTAMP"),
        ["2026-01-01 23:59:59.9995", *(f"2026-01-02 0{hour}" for hour in _HOURS)],
    ),
    "due": (("DATE", "TIMESTAMP"), ["2026-01-01", "2026-01-02", "2026-02-01"]),
    "paid": (("BOOLEAN", "BOOLEAN"), ["true", "false"]),
}  # fmt: skip
_KEYS = {"id": ("INTEGER", "BIGINT"), "shop": ("VARCHAR", "VARCHAR")}
_NATIVE = {
    "postgres": {"DOUBLE": "DOUBLE PRECISION"},
    "trino": {"TIMESTAMP": "TIMESTAMP(6)"},
    "spark": {"VARCHAR": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ"},
}
UNIQUE = ("same", "changed", "changed", "lost", "extra")
REPEATED = (*UNIQUE, "twice", "twice_on_both", "one_copy_lost", "changed_copy", "extra_twice", "changed_on_both")


def damaged_rows(seed, fates, keys=120, *, null_keys=True):
    """A drifted key has one row on each side that the other lacks, so every way must show the same cells."""
    draw, source, target = random.Random(seed), [], []
    values = [[*listed, None] for _, listed in COLUMNS.values()]
    for number in range(keys):
        key = [str(number // 2 - 20), "aA"[number % 2]]
        if null_keys and number < 2:
            key[number] = None
        places = [draw.randrange(len(listed)) for listed in values]
        row = [*key, *(listed[place] for listed, place in zip(values, places, strict=True))]
        changed = list(row)
        # The first keys differ in one column, so a sample of them tells nothing of the others.
        for index in draw.sample(range(len(values)), draw.choice([1, 1, 2])) if number > 20 else [0]:
            changed[len(key) + index] = values[index][places[index] - draw.choice([1, 1, 2])]
        ours, theirs = {
            "same": ([row], [row]),
            "changed": ([row], [changed]),
            "lost": ([row], []),
            "extra": ([], [row]),
            "twice": ([row], [row, row]),
            "twice_on_both": ([row, row], [row, row]),
            "one_copy_lost": ([row, row], [row]),
            "changed_copy": ([row], [row, changed]),
            "extra_twice": ([], [row, row]),
            "changed_on_both": ([row, row], [changed, changed]),
        }[draw.choice(fates)]
        source += ours
        target += theirs
    return source, target


def create_pair(database, rows, name="t"):
    sides, native = [], _NATIVE.get(database.engine, {})
    declared = {**_KEYS, **{column: types for column, (types, _) in COLUMNS.items()}}
    for side, own in enumerate(rows):
        types = {column: native.get(both[side], both[side]) for column, both in declared.items()}
        casts = ", ".join(f"CAST({column} AS {of}) AS {column}" for column, of in types.items())
        listed = ", ".join(f"({', '.join('NULL' if cell is None else repr(cell) for cell in row)})" for row in own)
        database.execute(f"CREATE TABLE {name}{side} AS SELECT {casts} FROM (VALUES {listed}) AS v({', '.join(types)})")
        sides.append(Side(database.url, f"{name}{side}"))
    return sides


def findings(result, *left_out):
    """All of a report that must not depend on the way."""
    fields = {
        *("verdict", "reasons", "totals", "totals_complete", "in_flight", "column_counts", "differing_columns"),
        *("differences", "truncated", "patterns", "divergent_partitions"),
    }
    return result.model_dump(mode="json", include=fields - set(left_out))


KEY = {"key": ["id", "shop"]}
TOLERANT = {"amount": {"tolerance": 0.01}, "ratio": {"tolerance": 1e-6}, "seen": {"tolerance": "1 millisecond"}}
SPECS = {
    "strict": KEY,
    "tolerant": {**KEY, "rules": TOLERANT},
    "relative": {**KEY, "rules": {"amount": {"relative_tolerance": "60%"}, "ratio": {"relative_tolerance": "0.1%"}}},
    "cutoff": {**KEY, "cutoff": {"column": "seen", "at": "2026-01-02 00:00:00.0004", "max_in_flight": 999}},
    "partitions": {**KEY, "partition_by": "due"},
    "lenient_text": {**KEY, "rules": {"note": {"trim": True, "ignore_case": True, "empty_is_null": True}}},
    "few_listed": {**KEY, "max_keys": 5},
    "no_key": {"key": []},
}
