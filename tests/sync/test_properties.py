"""Random pairs, over the engines and every type of the samples."""

import random
from collections import Counter

import pytest

from tests.support.engines import ENGINES
from tests.support.syncs import WRITTEN_TO, Pair, left
from tests.support.type_samples import families_on

QUICK = [("duckdb", "postgres"), ("postgres", "mysql")]
PAIRS = [
    pytest.param(source, target, seed, marks=[] if (source, target) in QUICK and not seed else [pytest.mark.slow])
    for target in WRITTEN_TO
    for source in ENGINES
    for seed in range(3 if source in WRITTEN_TO else 1)
]
KEYS = 40


def random_pair(chance, source, target):
    families = families_on(source.engine, target.engine)
    key_family = chance.choice([family for family in families if family.name in ("text", "date", "money", "big")])

    def new_row(key):
        return (key, [chance.choice([None, *family.values]) for family in families])

    keys = [(number, chance.choice([None, *key_family.values])) for number in range(KEYS)]
    wanted, held = [], []
    for key in keys:
        row, fate = new_row(key), chance.choice(["same", "missing", "extra", "drifted", "twice", "stale", "repeats"])
        drifted = (key, [chance.choice([old, old, new]) for old, new in zip(row[1], new_row(key)[1], strict=True)])
        wanted += {"extra": [], "repeats": [row, chance.choice([row, drifted])]}.get(fate, [row])
        others = {"missing": [], "drifted": [drifted] * chance.randint(1, 2), "twice": [row] * chance.randint(2, 3)}
        held += (others | {"stale": [row, drifted], "repeats": [row] * chance.choice([1, 3])}).get(fate, [row])
    for database, table, rows in ((source, "src", wanted), (target, "tgt", held)):
        engine, own = database.engine, table == "tgt"
        columns = ", ".join(f"c_{family.name} {family.type_on(engine)}" for family in families)
        note = ", note INTEGER DEFAULT -1" * own
        database.execute(f"CREATE TABLE {table} (id INTEGER, part {key_family.type_on(engine)}, {columns}{note})")
        lines = []
        for (number, part), cells in rows:
            typed = zip([key_family, *families], [part, *cells], strict=True)
            literals = ["NULL" if text is None else family.literal(engine, text) for family, text in typed]
            lines.append(f"({', '.join([str(number), *literals, *[str(number)] * own])})")
        database.execute(f"INSERT INTO {table} VALUES {', '.join(lines)}")
    return Pair(source, target, {"key": ["id", "part"], "exclude": "note"})


@pytest.mark.parametrize(("source", "target", "seed"), PAIRS)
def test_random_pairs(new_database, source, target, seed):
    pair = random_pair(random.Random(f"{source} {target} {seed}"), new_database(source), new_database(target))
    options = {"delete_extra": True, "max_change": "100%"}
    before, notes = pair.stored(), dict(pair.rows("id, note").keys())
    differing = _differing_ids(pair)

    result = pair.sync(**options)

    assert min(result.inserted, result.updated, result.deleted) > 0
    listed = {key for keys in left(result).values() for key in keys}
    assert _differing_ids(pair) == listed
    repeating = pair.source.execute("SELECT id FROM src GROUP BY id HAVING COUNT(*) > 1")
    assert listed <= {key for (key,) in repeating} and set(left(result)) <= {"cannot_tell_apart"}
    untouched = Counter({row: copies for row, copies in before.items() if _id(row) not in differing - listed})
    assert untouched and untouched <= pair.stored()
    assert all(note in (-1, notes.get(key)) for key, note in pair.rows("id, note"))
    assert {(key, note) for key, note in notes.items() if (key,) in pair.rows("id")} <= set(pair.rows("id, note"))
    assert pair.plan(**options).steps == []
    pair.undo(result.digest)
    assert pair.stored() == before


def _differing_ids(pair):
    result = pair.reconcile()
    return {difference.key[result.key[0]] for difference in result.differences}  # Snowflake spells it ID


def _id(stored):
    return int("".join(char if char.isdigit() else " " for char in stored).split()[0])
