"""Whatever its columns are called, a healthy star comes through inference and the default repair unchanged."""

from datetime import date, timedelta
from random import Random

import pytest

from airflow_provider_integrity import plan_repair
from airflow_provider_integrity.model.errors import InputError
from tests.support.accepted import assert_accepted
from tests.support.stars import inferred

pytestmark = pytest.mark.heavy

USUAL = {
    "sk": "customer_key customer_sk c_customer_sk CustomerKey id",
    "id": "customer_id customer_no CustomerAlternateKey code",
    "start": "valid_from start_date eff_dt RowStartDate",
    "end": "valid_to end_date exp_dt RowEndDate",
    "flag": "is_current current_flag status",
    "pointer": "customer_key customer_sk bill_to_customer_key",
    "role": "ship_to_customer_key buyer_sk current_customer_key",
    "time": "order_date sold_at order_date_key",
    "other time": "ship_date due_date created_at",
}
MISLEADING = [
    *" ".join(USUAL.values()).split(),
    *("first_name", "parent_id", "region_id", "manager_key", "is_active", "is_deleted", "loaded_at", "updated_at"),
    *("hire_date", "contract_start", "contract_end", "amount", "version", "tenant_id", "email"),
]
FIRST = date(2023, 1, 1)


def named(random, rows, misleading):
    """For each column, its usual name, a name that means nothing, or one that means something else."""
    names = {}
    for column in rows[0]:
        pool = USUAL.get(column, "").split() if random.random() > misleading else MISLEADING
        free = [name for name in pool if name.casefold() not in map(str.casefold, names.values())]
        nonsense = "".join(random.choices("bcdfghjklmnpqrstvwxz", k=7))
        names[column] = random.choice(free) if free and random.random() > misleading / 3 else nonsense
    return names


def versions(random):
    """Each with its true window, and its row."""
    members, changing = random.choice([12, 40, 90]), random.choice([0, 0.05, 0.3, 1])
    step, high = timedelta(random.randrange(2)), random.choice([None, date(9999, 12, 31)])
    parts, grain, deleted = random.choice([1, 1, 3]), random.choice([1, 30]), random.choice([0, 0, 0.2])
    made = []
    for member in range(members):
        count = random.randint(2, 4) if random.random() < changing else 1
        starts = [FIRST + timedelta(day * grain) for day in sorted(random.sample(range(360 // grain), count))]
        last = starts[-1] + timedelta(20) if random.random() < deleted else None
        steady = {
            "name": f"name {random.randrange(members * 3)}",
            "parent": random.randrange(members // 3),
            "hired": starts[0] - timedelta(random.randrange(400)),
            "leaves": random.choice([None, FIRST + timedelta(random.randrange(900))]),
            "liked": random.random() < 0.92,
        }
        for start, end in zip(starts, [*starts[1:], last], strict=True):
            row = {"sk": len(made) + 1, "part": member % parts, "id": 100 + member // parts, **steady}
            row |= {"tier": random.choice("abc"), "start": start, "end": end - step if end else high, "flag": not end}
            made.append((start, end or FIRST + timedelta(500), row))
    return made


def star(random):
    made, lags = versions(random), [random.randint(-9, 9), random.choice([1, 5, 200])]
    spell = random.choice([lambda day: day, lambda day: int(f"{day:%Y%m%d}"), lambda day: (day - FIRST).days + 1])
    facts = []
    for start, end, row in random.choices(made, k=150):
        day = start + timedelta(random.randrange((end - start).days))
        other = random.choice([other for since, until, other in made if since <= day < until])
        fact = {"pointer": row["sk"], "role": other["sk"], "time": spell(day), "quantity": random.randint(1, 9)}
        facts.append(fact | {"other time": day + timedelta(lags[0]), "third time": day + timedelta(lags[1])})
    return {
        random.choice(["dim_customer", "customers", "DimCustomer"]): [row for _, _, row in made],
        random.choice(["fact_orders", "orders"]): facts,
        random.choice(["dim_date", "kalender"]): [{"n": n + 1, "day": FIRST + timedelta(n)} for n in range(520)],
    }


def literal(cell):
    return "NULL::DATE" if cell is None else f"DATE '{cell}'" if isinstance(cell, date) else repr(cell)


def create(database, seed):
    random = Random(seed)
    misleading = random.choice([0.1, 0.3, 0.8])
    statements = []
    for table, rows in star(random).items():
        names = named(random, rows, misleading)
        order = random.sample(list(names), len(names)) if "day" not in names and random.random() < 0.4 else list(names)
        lines = ", ".join(f"({', '.join(literal(row[column]) for column in order)})" for row in rows)
        columns = ", ".join(f'"{names[column]}"' for column in order)
        statements.append(f"CREATE TABLE {table} AS FROM (VALUES {lines}) AS v({columns})")
        print(table, {column: names[column] for column in order})
    database.execute("; ".join(statements))


def is_inferred_and_left_alone(database, seed):
    create(database, seed)
    try:
        conventions = inferred(database.url)
    except InputError as refusal:
        assert "Found no Type 2 dimension" in str(refusal)
        return False
    assert plan_repair(conventions, database.url).rows_changed == 0, f"seed {seed}"
    return True


@pytest.mark.parametrize(
    "seeds", [range(4), *(pytest.param(range(n, n + 14), marks=pytest.mark.slow) for n in range(4, 60, 14))], ids=str
)
def test_infer_and_the_default_repair_change_no_row_of_a_healthy_star(new_database, seeds):
    assert_accepted([is_inferred_and_left_alone(new_database("duckdb"), seed) for seed in seeds], at_least=0.5)
