"""SQL past a stated limit is refused at once, and SQL within it runs, in a process held to little memory and time."""

import json
import subprocess
import sys

import pytest

from airflow_provider_integrity import Settings, Side, reconcile

pytestmark = pytest.mark.heavy

CAPPED = """
import json, resource, sys
for limit, most in (resource.RLIMIT_DATA, 1200 * 2**20), (resource.RLIMIT_CPU, 40):
    resource.setrlimit(limit, (most, most))
from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile
database, cases = json.load(sys.stdin)
answers = {}
for name, (query, spec) in cases.items():
    side = Side(database, query=query)
    try:
        answers[name] = reconcile(side, side, spec, settings=Settings(threads=1)).source.rows
    except IntegrityError as error:
        answers[name] = error.message
print(json.dumps(answers))
"""
ROWS = "SELECT * FROM t"


def chain(operator, count, term="id = {}"):
    return operator.join(term.format(number) for number in range(count))


def nested(opening, count, closing=")", inner="id"):
    return opening * count + inner + closing * count


def where(text):
    return ROWS, {"where": text}


def aggregate(text, field="expr"):
    return ROWS, {"aggregates": [{"name": "total", "expr": "SUM(id)", field: text}]}


REFUSED = {
    "or": (where(chain(" OR ", 1001)), "limit of 1,000"),
    "and": (where(chain(" AND ", 5000, "id <> {}")), "limit is 10,000"),
    "plus": (where(chain(" + ", 3000, "id") + " > 0"), "limit of 1,000"),
    "plus and minus": (where(chain(" + ", 1500, "id - 1") + " > 0"), "100 levels"),
    "grouped": (where(chain(" OR ", 50, f"({chain(' OR ', 100)})")), "limit is 10,000"),
    "case": (where(f"CASE {chain(' ', 3000, 'WHEN id = {} THEN true')} END"), "limit is 10,000"),
    "parentheses": (where(nested("(", 50_000)), "100 levels"),
    "not": (where(nested("NOT ", 50_000, "")), "100 levels"),
    "casts": (where(nested("", 3000, "::int")), "100 levels"),
    "days": (where(nested("", 900, " + 1", "current_date") + " IS NULL"), "100 levels"),
    "reparsed": (where(nested("date(", 40) + " IS NULL"), "doubles at each level"),
    "replanned": (where(nested("nullif(", 40, ", 1)") + " > 0"), "doubles at each level"),
    "list": (where(f"id IN ({chain(',', 100_001, '1')})"), "limit is 100,000"),
    "words": (where("1+" * 2_000_000 + "1"), "limit is 10,000"),
    "characters": ((f"SELECT '{'a' * 5_000_000}'", {}), "5,000,000 characters"),
    "override": ((ROWS, {"target_where": chain(" OR ", 2000)}), "limit of 1,000"),
    "aggregate": (aggregate(chain(" + ", 2000, "SUM(id)")), "aggregate 'total' chains"),
    "aggregate's override": (aggregate(f"SUM({nested('abs(', 500)})", "source_expr"), "100 levels"),
    "query": ((f"{ROWS} WHERE {chain(' OR ', 5000)}", {}), "query chains"),
    "nested query": ((nested("SELECT * FROM (", 5000, inner=ROWS), {}), "100 levels"),
}
ACCEPTED = {
    "longest chain": (where(chain(" OR ", 1000)), 10),
    "long list": (where(f"id IN ({chain(', ', 20_000, '{}1')})"), 1),
    "long list of days": (where(f"day NOT IN ({chain(', ', 4000, repr('2026-01-02'))})"), 9),
}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not hold a process to RLIMIT_DATA")
@pytest.mark.slow
def test_large_sql_is_refused_or_runs_within_the_caps(new_database):
    database = new_database("duckdb")
    database.execute("CREATE TABLE t AS SELECT range AS id, DATE '2026-01-01' + range::INTEGER AS day FROM range(10)")
    cases = {name: case for name, (case, _) in (REFUSED | ACCEPTED).items()}
    given = json.dumps([database.url, cases])
    done = subprocess.run([sys.executable, "-c", CAPPED], input=given, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    answers = json.loads(done.stdout)
    for name, (_, words) in REFUSED.items():
        assert words in str(answers[name]), name
        assert len(answers[name]) < 300, name
    assert {name: answers[name] for name in ACCEPTED} == {name: rows for name, (_, rows) in ACCEPTED.items()}


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_servers_sql_grows_in_step_with_the_filter(new_database, engine):
    database = new_database(engine)
    database.execute("CREATE TABLE t (id INTEGER, s VARCHAR(9)); INSERT INTO t VALUES (1, 'a')")
    parts = [
        nested("greatest(", 25, ", 1)") + " = 1",
        nested("(", 25, " / id)") + " = 1",
        nested("round(", 25, inner="id / 1") + " = 1",
        nested("lower(", 25, inner="s") + " = 'a'",
        f"({chain(' OR ', 900)})",
        f"id IN ({chain(', ', 3000, '{}')})",
    ]
    side, lengths = Side(database.url, "t"), []
    settings = Settings(on_sql=lambda _, statement: lengths.append(len(statement)))
    assert reconcile(side, side, {"where": " AND ".join(parts)}, settings=settings).source.rows == 1
    assert max(lengths) < 100_000
