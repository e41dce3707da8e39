"""A float key meets an integer or a decimal by its exact value, not by its shortest decimal."""

from decimal import Decimal

import pytest

from airflow_provider_integrity import audit
from tests.support.scd2_tables import FEB, JAN, WINDOW, create, dimension

KEYS = {"business_key": "id", "surrogate_key": "sk"}
CONVENTIONS = dimension(
    surrogate_key="sk", facts=[{"table": "sales", "event_time": "sold_at", "measure": "amount", **KEYS}]
)
REAL = {"mysql": "FLOAT"}


def shortest(number):
    return int(Decimal(repr(float(number))))


class Number:
    """Written into SQL as a literal of its type, with no quotes."""

    def __init__(self, number, of):
        exact = f"CAST('{number}' AS {of})" if of.startswith("DECIMAL") else str(number)
        self.text = f"{float(number):.17e}" if of in ("DOUBLE", "REAL", "FLOAT") else exact

    def __str__(self):
        return self.text


def audited(database, ours, members, theirs, facts):
    create(database, "dim", {"id": ours, "sk": ours, **WINDOW}, [(*[Number(n, ours)] * 2, JAN, None) for n in members])
    sales = [(*[Number(n, theirs)] * 2, FEB, amount) for n, amount in facts.items()]
    create(database, "sales", {"id": theirs, "sk": theirs, "sold_at": "DATE", "amount": "INTEGER"}, sales)
    result = audit(CONVENTIONS, database.url, max_findings=0)
    return result.totals, result.dimensions[0].impact[0].measure


ENGINES = [
    "duckdb",
    "postgres",
    "mysql",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("trino", "spark", "snowflake")),
]
ONE_ORPHAN = {"fact_fk_missing": 1, "fact_no_version": 1, "unreferenced_member": 1}, "100"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_double_fact_finds_only_the_integer_that_it_is(new_database, engine):
    sound = [7, 2**53 + 2, -(2**61), 2**62 + 2**10]
    facts = {**dict.fromkeys(sound, 1), 2**60: 100}
    assert audited(new_database(engine), "BIGINT", [*sound, shortest(2**60)], "DOUBLE", facts) == ONE_ORPHAN


@pytest.mark.parametrize("engine", ENGINES[:-1])  # Snowflake's emulator casts no float past 2^63 to a number
def test_a_decimal_fact_finds_only_the_double_that_it_is(new_database, engine):
    sound = [Decimal("0.1"), -(2**61), 2**100 + 2**48]
    facts = {**dict.fromkeys(sound, 1), shortest(2**70): 100}
    assert audited(new_database(engine), "DOUBLE", [*sound, 2**70], "DECIMAL(36,2)", facts) == ONE_ORPHAN


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_a_32_bit_float_is_exact_too(new_database, engine):
    of, facts = REAL.get(engine, "REAL"), {7: 1, 2**29: 1, 2**30: 100}
    assert audited(new_database(engine), "INTEGER", [7, 2**29, 1073741800], of, facts) == ONE_ORPHAN


def test_a_source_mismatch_names_the_integer_that_a_float_is(new_database):
    database = new_database("duckdb")
    create(database, "dim", {"id": "BIGINT", **WINDOW}, [(shortest(2**60), JAN, None)])
    create(database, "source", {"id": "DOUBLE"}, [(2**60,)])
    result = audit(dimension(source={"table": "source"}, deletes="closes_window"), database.url)
    assert {finding.key["id"] for finding in result.findings} == {str(2**60), str(shortest(2**60))}
