"""Where the data may live, what it may hold, and what is refused."""

import pytest

from airflow_provider_integrity import IntegrityError, Settings, audit
from benchmark.audit_data import LAST_LOAD, lead_window, write_warehouse
from tests.support.scd2_tables import DATES, FEB, JAN, MAR, create, dimension, subjects

OVERLAP = [(1, JAN, MAR), (1, FEB, None)]
LINK = {"business_key": "id", "event_time": "sold_at", "measure": "amount"}
ENGINES = ["duckdb", "postgres", "mysql", "trino", "spark", "snowflake"]


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"valid_to": "valid_too"}, {}, "Did you mean 'valid_to'"),
        ({"table": "dims"}, {}, "Did you mean 'dim'"),
        ({"checks": {"history_gaps": "off"}}, {}, "Did you mean 'history_gap'"),
        ({"valid_from": "id"}, {}, "must be date or timestamp"),
        ({"current_flag": "valid_to"}, {}, "current_flag 'valid_to'"),
        ({"current_flag": "id", "current_value": "Current"}, {}, "no whole number"),
        ({"interval": "closed_closed", "step": "1 second"}, {}, "step: 1 day"),
        ({"unknown_member": -1}, {}, "declare surrogate_key"),
        ({"facts": [{"table": "dim", "surrogate_key": "id"}]}, {}, "declares none"),
        ({"facts": [{"table": "dim", "business_key": "id", "measure": "valid_to"}]}, {}, "measure 'valid_to'"),
        ({"source": {"table": "dim", "columns": ["nope"]}}, {}, "'nope' is not in"),
        ({}, {"fail_on": "critcal"}, "Did you mean 'critical'"),
        ({}, {"since": "yesterday"}, "not a date or time"),
        ({}, {"max_findings": -1}, "zero or more"),
        ({}, {"update_baseline": True}, "needs a baseline"),
    ],
)
def test_bad_input_stops_the_run_before_any_scan(new_database, settings, options, message):
    database, statements = new_database("duckdb"), []
    create(database, "dim", DATES, OVERLAP)
    conventions = {"dimensions": {"good": dimension()["dimensions"]["dim"], **dimension(**settings)["dimensions"]}}
    with pytest.raises(IntegrityError, match=message):
        audit(conventions, database.url, settings=Settings(on_sql=lambda _, text: statements.append(text)), **options)
    assert [text for text in statements if "information_schema" not in text] == []


def test_a_table_needs_a_database():
    with pytest.raises(IntegrityError, match="give the database"):
        audit(dimension())


def test_an_unreadable_date_is_never_taken_for_an_open_end(tmp_path, new_database):
    (tmp_path / "dim.csv").write_text("id,valid_from,valid_to\n1,2025-01-01,2025-02-01\n1,2025-02-01,soon\n")
    with pytest.raises(IntegrityError, match="valid_to"):
        audit(dimension(file=str(tmp_path / "dim.csv")))
    database = new_database("sqlite")
    create(database, "dim", DATES, [(1, JAN, "soon")])
    with pytest.raises(IntegrityError, match="valid_to"):
        audit(dimension(), database.url)


def test_keys_in_a_text_file_keep_their_spelling(tmp_path):
    keys = ["1.1", "1.10", "007", "7"]
    (tmp_path / "dim.csv").write_text("id,valid_from,valid_to\n" + "".join(f"{key},2025-01-01,\n" for key in keys))
    assert audit(dimension(file=str(tmp_path / "dim.csv"))).totals == {}


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_table_meets_a_file_either_way_round(new_database, tmp_path, engine):
    database = new_database(engine)
    create(database, "dim", DATES, OVERLAP)
    create(database, "sales", {"id": "VARCHAR", "sold_at": "DATE", "amount": "DECIMAL(9,2)"}, [("1", FEB, 2.5)])
    (tmp_path / "dim.csv").write_text("id,valid_from,valid_to\n1,2025-01-01,2025-03-01\n1,2025-02-01,\n")
    (tmp_path / "sales.csv").write_text("id,sold_at,amount\n1.0,2025-02-01,2.50\n")
    for conventions in (
        dimension(facts=[{"file": str(tmp_path / "sales.csv"), **LINK}]),
        dimension(file=str(tmp_path / "dim.csv"), facts=[{"table": "sales", **LINK}]),
    ):
        result = audit(conventions, database.url)
        assert result.totals == {"overlapping_windows": 1, "fact_fanout": 1}
        assert float(result.findings[0].impact[0].measure) == 2.5
        assert bool(result.warnings) == (engine == "postgres")


@pytest.mark.parametrize(
    "engine", [pytest.param(name, marks=[pytest.mark.slow] * (name in ("trino", "spark"))) for name in ENGINES]
)
def test_awkward_names_keys_and_measures(new_database, engine):
    database, quote = new_database(engine), "`" if engine in ("mysql", "spark") else '"'
    names = {"order": "VARCHAR", "start_at": "DATE", "k0": "DATE", "my sk": "VARCHAR"}
    rows = [("a", JAN, MAR, "x"), ("a", FEB, None, "X"), ("A", JAN, None, "x"), ("a ", JAN, None, "x")]
    rows += [("é';--", JAN, FEB, "x")]
    create(database, "dim", {f"{quote}{name}{quote}": of for name, of in names.items()}, rows)
    sales = [("a", FEB, 0.1, 2**63 - 1), ("a", FEB, 0.2, 2**63 - 1), ("a", FEB, 12345678.91, 2), ("A", FEB, 5, 5)]
    create(database, "sales", {"id": "VARCHAR", "sold_at": "DATE", "amount": "DOUBLE", "units": "BIGINT"}, sales)
    facts = [{"table": "sales", **LINK}, {"table": "sales", **LINK, "measure": "units"}]
    conventions = dimension(business_key="order", valid_from="start_at", valid_to="k0", type1="my sk", facts=facts)

    result = audit(conventions, database.url)
    assert subjects(result) == {
        *((check, ("a",)) for check in ("overlapping_windows", "fact_fanout", "type1_column_varies")),
        *(("business_key_variant", (key,)) for key in ("a", "A", "a ")),
        *(("unreferenced_member", (key,)) for key in ("a ", "é';--")),
        ("no_current_row", ("é';--",)),
    }
    overlap = next(finding for finding in result.findings if finding.check == "overlapping_windows")
    assert [(impact.rows, impact.measure) for impact in overlap.impact] == [(3, "12345679.21"), (3, str(2**64))]
    assert all(finding.versions for finding in result.findings)


def test_texts_whose_native_hashes_collide_are_told_apart(new_database):
    database, texts = new_database("duckdb"), ["ORD-0000-LN-0002", "ORD-0009-LN-0009"]
    rows = [(1, JAN, FEB, *[texts[0]] * 3), (1, FEB, None, *[texts[1]] * 3)]
    create(database, "dim", DATES | dict.fromkeys(["sk", "email", "segment"], "VARCHAR"), rows)
    result = audit(dimension(surrogate_key="sk", type1="email", type2="segment"), database.url)
    assert result.totals == {"type1_column_varies": 1}


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
@pytest.mark.slow
def test_a_thousand_columns(new_database, engine):
    database, names = new_database(engine), [f"a{n}" for n in range(1000)]
    rows = [(1, JAN, FEB, *[0] * 1000), (1, FEB, None, *[0] * 599, *[1] * 401), *[(2, JAN, None, *[0] * 1000)] * 2]
    create(database, "dim", DATES | dict.fromkeys(names, "SMALLINT"), rows)
    result = audit(dimension(type1=names[:600], type2=names[600:]), database.url)
    assert [finding.column for finding in result.findings if finding.key == {"id": 1}] == ["a599"]
    assert result.totals["exact_duplicate_row"] == 1


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "sqlite"])
@pytest.mark.parametrize("deletes", ["ignored", "closes_window"])
def test_source_mismatch_names_each_differing_key(new_database, engine, deletes):
    database = new_database(engine)
    rows = [(1, JAN, FEB, "old"), (1, FEB, None, "same"), (2, JAN, None, "stale"), (3, JAN, None, "left")]
    create(database, "dim", DATES | {"segment": "VARCHAR"}, rows)
    create(database, "people", {"nr": "INTEGER", "kind": "VARCHAR"}, [(1, "same"), (2, "fresh"), (4, "new")])
    source = {"query": "SELECT * FROM people", "rename": {"nr": "id", "kind": "segment"}}
    result = audit(dimension(deletes=deletes, type2="segment", source=source), database.url)
    found = {finding.key["id"]: finding for finding in result.findings}
    assert set(found) == ({2, 4} if deletes == "ignored" else {2, 3, 4})
    assert result.totals == {"source_mismatch": len(found)}
    assert found[2].versions[0].cells["segment"] == "stale"


@pytest.mark.server
def test_a_server_gets_only_selects_and_no_more_of_them_for_more_findings(new_database):
    def statements(keys):
        database, seen = new_database("postgres"), []
        create(database, "dim", DATES, [(key, *row[1:]) for key in range(keys) for row in OVERLAP])
        settings = Settings(on_sql=lambda label, text: label == "the workspace" or seen.append(text))
        assert audit(dimension(), database.url, max_findings=3, settings=settings).totals == {
            "overlapping_windows": keys
        }
        return seen

    few, many = statements(5), statements(3000)
    assert len(few) == len(many)
    assert all(text.startswith(("SELECT", "WITH")) for text in many)


@pytest.mark.parametrize("damaged", [False, True])
def test_the_benchmarks_truth_is_found(tmp_path, damaged):
    warehouse = write_warehouse(tmp_path / "warehouse.duckdb", keys=4000, versions=3, facts=3900, damaged=damaged)
    assert audit(warehouse.conventions, warehouse.database).totals == warehouse.totals
    assert lead_window(warehouse.database) == ((10, 10) if damaged else (0, 0))
    summary = audit(warehouse.conventions, warehouse.database, since=LAST_LOAD).dimensions[0]
    assert (summary.keys, summary.keys_in_scope) == (4000, 40)


def test_a_source_key_that_is_no_number_is_a_finding(new_database):
    database = new_database("duckdb")
    create(database, "dim", DATES, [(1, JAN, None)])
    create(database, "src", {"id": "VARCHAR"}, [("1",), ("n/a",)])
    assert subjects(audit(dimension(source={"table": "src"}), database.url)) == {("source_mismatch", ("n/a",))}


def test_a_text_file_may_have_float_flags_and_a_bare_high_date_among_zoned_times(tmp_path):
    path = tmp_path / "dim.csv"
    path.write_text(
        "id,valid_from,valid_to,flag\n1,2025-01-01,2025-02-01T01:00:00+01:00,0.0\n1,2025-02-01,9999-12-31,1.0\n"
    )
    assert audit(dimension(file=str(path), current_flag="flag", open_end="9999-12-31")).totals == {}


@pytest.mark.server
def test_columns_that_differ_only_in_case_stay_apart_when_a_table_is_copied(new_database, tmp_path):
    database = new_database("postgres")
    create(database, "dim", DATES | {"a": "INTEGER", '"A"': "INTEGER"}, [(1, JAN, FEB, 0, 1), (1, FEB, None, 0, 2)])
    (tmp_path / "sales.csv").write_text("id\n1\n")
    facts = [{"file": str(tmp_path / "sales.csv"), "business_key": "id"}]
    (finding,) = audit(dimension(type1=["a", "A"], facts=facts), database.url).findings
    assert (finding.check, finding.column) == ("type1_column_varies", "A")

    create(database, "crm", {"id": "INTEGER", "low": "INTEGER", "high": "INTEGER"}, [(1, 0, 2)])
    source = {"table": "crm", "columns": ["low", "high"], "rename": {"low": "a", "high": "A"}}
    assert audit(dimension(source=source, facts=facts), database.url).totals == {}
