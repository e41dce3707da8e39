"""Facts whose keys have another type than their dimension's."""

from datetime import date, datetime

import pytest

from airflow_provider_integrity import audit
from tests.support.scd2_tables import DATES, FEB, JAN, MAR, WINDOW, create, dimension, subjects

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
SLOW_ENGINES = ["trino", "spark", "snowflake"]
# A type, its values, the texts that spell them, and texts that spell none of them.
SPELLINGS = {
    "BIGINT": ([7, -30, 0], ["007", " +7.00 ", "7.", "-030", "-0", ".0"], ["7.1", "70", "-7", "7-", "-+30", "", "x"]),
    "DECIMAL(9,2)": ([0.5, -0.25], [".5", "00.500", "-.250"], [".", "5", "0.501", "0.5.0", "0.25"]),
    "UUID": ([UUID], [UUID.upper(), f"{{{UUID}}}", UUID.replace("-", "")], [UUID[:-1], UUID[:-1] + "g"]),
    "DATE": ([JAN], ["2025-01-01", "2025-01-01T00:00:00.000Z"], ["2025-01-01 00:00:00.5", "2025-01-10"]),
    "TIMESTAMP": ([datetime(2025, 1, 1), "2025-01-01 00:00:10"], ["2025-01-01", "2025-01-01T00:00:10.0"], ["1"]),
    "BOOLEAN": ([True], ["TRUE", "01"], ["no", "2"]),
}


def link(**keys):
    return [{"table": "sales", "event_time": "sold_at", **keys}]


@pytest.mark.parametrize(
    ("engine", "of"),
    [
        *((engine, of) for engine in ("duckdb", "postgres") for of in SPELLINGS),
        *(("mysql", of) for of in ("BIGINT", "DECIMAL(9,2)", "UUID", "DATE")),
        *(pytest.param(engine, of, marks=pytest.mark.slow) for engine in SLOW_ENGINES for of in ("BIGINT", "DATE")),
    ],
)
def test_a_facts_text_key_is_read_as_the_dimensions_type(new_database, engine, of):
    database, (members, sound, orphans) = new_database(engine), SPELLINGS[of]
    create(database, "dim", {"id": of, **WINDOW}, [(member, JAN, None) for member in members])
    create(database, "sales", {"id": "VARCHAR", "sold_at": "DATE"}, [(text, FEB) for text in sound + orphans])
    result = audit(dimension(facts=link(business_key="id")), database.url, max_findings=0)
    assert result.totals == {"fact_no_version": len(orphans)}
    assert result.dimensions[0].impact[0].rows == len(orphans)
    assert "joined by value" in result.warnings[0]


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_a_dimensions_text_key_keeps_its_spelling_and_meets_typed_facts(new_database, engine):
    database = new_database(engine)
    members = [("a", "007", JAN, MAR, "01"), ("a", "007", FEB, None, "02"), ("b", "7", JAN, None, "03")]
    members += [("c", "07", JAN, None, "04"), ("c", "007", JAN, None, "05")]
    create(database, "dim", {"shop": "VARCHAR", "id": "VARCHAR", **WINDOW, "sk": "VARCHAR"}, members)
    sales = [("a", 7, 2, FEB), ("b", 7, 3, FEB), ("c", 7, 4, FEB), ("c", 7, 5, FEB)]
    create(database, "sales", {"shop": "VARCHAR", "id": "INTEGER", "sk": "INTEGER", "sold_at": "DATE"}, sales)
    keys = {"business_key": ["shop", "id"], "surrogate_key": "sk"}
    result = audit(dimension(**keys, facts=link(**keys)), database.url)
    assert subjects(result) == {
        ("overlapping_windows", ("a", "007")),
        ("fact_fanout", ("a", "007")),
        ("fact_fanout", ("c", "7")),  # it finds two members
    }
    assert [finding.impact[0].rows for finding in result.findings] == [2, 1, 1]


@pytest.mark.parametrize("since", [None, MAR])
@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_a_fact_finds_every_member_that_spells_its_key(new_database, engine, since):
    database = new_database(engine)
    members = [("7", JAN, None, JAN), ("007", JAN, None, MAR), ("08", JAN, None, JAN), ("008", MAR, None, MAR)]
    create(database, "dim", {"id": "VARCHAR", **WINDOW, "loaded": "DATE"}, members)
    create(database, "sales", {"id": "INTEGER", "sold_at": "DATE"}, [(7, FEB), (8, FEB)])
    settings = {"loaded_at": "loaded", "checks": {"unreferenced_member": "off"}}
    result = audit(dimension(**settings, facts=link(business_key="id")), database.url, since=since)
    assert subjects(result) == {("fact_fanout", ("7",))}


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_two_spellings_of_one_surrogate_key_are_a_duplicate(new_database, engine):
    database = new_database(engine)
    create(database, "dim", DATES | {"sk": "VARCHAR"}, [(1, JAN, FEB, "007"), (1, FEB, None, "7")])
    create(database, "sales", {"sk": "INTEGER", "sold_at": "DATE"}, [(7, FEB)])
    result = audit(dimension(surrogate_key="sk", facts=link(surrogate_key="sk")), database.url)
    assert subjects(result) == {("duplicate_surrogate_key", None)}


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
@pytest.mark.parametrize(("placeholder_from", "totals"), [(JAN, {"fact_fanout": 1}), (None, {})])
def test_a_member_with_the_placeholders_key_doubles_its_facts(new_database, engine, placeholder_from, totals):
    database = new_database(engine)
    create(database, "dim", DATES | {"sk": "INTEGER"}, [(0, JAN, None, 7), (0, placeholder_from, None, -1)])
    create(database, "sales", {"id": "INTEGER", "sold_at": "DATE"}, [(0, FEB)])
    conventions = dimension(surrogate_key="sk", unknown_member=-1, facts=link(business_key="id"))
    assert audit(conventions, database.url).totals == totals


def test_a_text_surrogate_key_finds_its_version_and_the_placeholder(new_database):
    database = new_database("duckdb")
    create(database, "dim", {"id": "INTEGER", **WINDOW, "sk": "INTEGER"}, [(1, JAN, None, 7), (0, JAN, None, -1)])
    create(
        database, "sales", {"id": "INTEGER", "sk": "VARCHAR", "sold_at": "DATE"}, [(1, "007", FEB), (1, "-1.0", FEB)]
    )
    facts = link(business_key="id", surrogate_key="sk")
    result = audit(dimension(surrogate_key="sk", unknown_member=-1, facts=facts), database.url)
    assert result.totals == {"fact_on_unknown_member": 1}


@pytest.mark.parametrize(("member", "fact"), [("7", "007"), ("007", "7")])
def test_two_text_files_join_by_spelling(tmp_path, member, fact):
    (tmp_path / "dim.csv").write_text(f"id,valid_from,valid_to\n{member},2025-01-01,\n")
    (tmp_path / "sales.csv").write_text(f"id,sold_at\n{fact},2025-02-01\n")
    facts = [{"file": str(tmp_path / "sales.csv"), "business_key": "id", "event_time": "sold_at"}]
    result = audit(dimension(file=str(tmp_path / "dim.csv"), facts=facts))
    assert result.totals == {"fact_no_version": 1, "unreferenced_member": 1}


@pytest.mark.parametrize(
    ("ours", "theirs", "member", "orphan"),
    [
        ("DECIMAL(38,0)", "DECIMAL(10,2)", 10**38 - 1, "7.01"),
        ("DECIMAL(10,2)", "DECIMAL(38,0)", "7.01", 10**38 - 1),
        ("HUGEINT", "DECIMAL(38,0)", 2**127 - 1, 8),
        ("BIGINT", "DECIMAL(38,30)", 2**63 - 1, 8),
        ("UHUGEINT", "HUGEINT", 2**100, 2**100 + 1),
        ("BIGNUM", "DECIMAL(38,0)", 10**30, 10**30 + 1),
    ],
)
def test_numbers_with_no_common_type_join_by_exact_value(new_database, ours, theirs, member, orphan):
    database = new_database("duckdb")
    members = [(key, key, JAN, None) for key in ("7", str(member))]
    create(database, "dim", {"id": ours, "sk": ours, **WINDOW}, members)
    sales = [(key, key, FEB) for key in ("7", str(orphan))]
    create(database, "sales", {"id": theirs, "sk": theirs, "sold_at": "DATE"}, sales)
    result = audit(dimension(surrogate_key="sk", facts=link(business_key="id", surrogate_key="sk")), database.url)
    assert result.totals == {"fact_fk_missing": 1, "fact_no_version": 1, "unreferenced_member": 1}


def test_a_date_key_meets_nanoseconds_and_text_at_once(new_database):
    database = new_database("duckdb")
    create(database, "dim", {"id": "DATE", **WINDOW}, [(JAN, JAN, None), (date(9999, 12, 31), JAN, None)])
    columns = {"fine": "TIMESTAMP_NS", "text": "VARCHAR", "sold_at": "DATE"}
    create(database, "sales", columns, [(JAN, "9999-12-31", FEB)])
    assert audit(dimension(facts=link(business_key="fine") + link(business_key="text")), database.url).totals == {}
    assert audit(dimension(facts=link(business_key="fine")), database.url).totals == {"unreferenced_member": 1}


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
@pytest.mark.parametrize(("ours", "theirs"), [("DATE", "TIMESTAMP"), ("TIMESTAMP", "DATE")])
def test_a_date_key_and_a_timestamp_key_name_one_member(new_database, engine, ours, theirs):
    database = new_database(engine)
    create(database, "dim", DATES | {"id": ours}, [(JAN, JAN, MAR), (JAN, FEB, None)])
    create(database, "sales", {"id": theirs, "sold_at": "DATE", "amount": "INTEGER"}, [(JAN, FEB, 5)])
    overlap, fanout = audit(dimension(facts=link(business_key="id", measure="amount")), database.url).findings
    assert overlap.key == fanout.key
    assert overlap.impact[0].measure == fanout.impact[0].measure == "5"


def test_a_uuid_placeholder_may_be_declared_in_upper_case(new_database):
    database = new_database("duckdb")
    create(database, "dim", DATES | {"sk": "UUID"}, [(1, JAN, None, "0" * 32), (0, None, None, UUID)])
    assert audit(dimension(surrogate_key="sk", unknown_member=UUID.upper()), database.url).totals == {}
