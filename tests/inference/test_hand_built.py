"""Inference on dimensions as people name and build them, and on tables that only look like one."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

import duckdb
import pytest
import yaml

from airflow_provider_integrity import Settings, audit, infer
from airflow_provider_integrity.model.conventions import load_conventions
from airflow_provider_integrity.model.errors import InputError
from tests.support.duckdb_files import open_duckdb
from tests.support.stars import literal

# Sixty members m with one to four versions v, each from s to e (NULL while open), and numbered n.
HISTORY = """
CREATE TEMP TABLE h AS
SELECT *, lead(s) OVER (PARTITION BY m ORDER BY v) AS e, row_number() OVER (ORDER BY s, m) AS n,
       'name ' || m AS label, ['a', 'b', 'c'][1 + (m + v) % 3] AS tier
FROM (SELECT m, v, TIMESTAMP '2024-01-01' + to_days(CAST(v * 30 + m % 7 AS INT)) AS s
      FROM range(60) AS a(m), range(4) AS b(v) WHERE v <= m % 4)
"""
PLAIN = "m AS customer_id, label, tier, s AS valid_from, e AS valid_to"
DAYS = (
    "n AS cust_key, m AS cust_no, label, tier, s::DATE AS eff_dt, coalesce(e::DATE - 1, DATE '2099-12-31') AS exp_dt,"
    " if(e IS NULL, 'Y', 'N') AS curr_ind"
)
DAYS_MEANS = {
    "business_key": ["cust_no"],
    "surrogate_key": "cust_key",
    "valid_from": "eff_dt",
    "valid_to": "exp_dt",
    "current_flag": "curr_ind",
    "interval": "closed_closed",
    "step": "1 day",
    "open_end": datetime(2099, 12, 31),
    "type1": ["label"],
    "type2": ["tier"],
}


@pytest.fixture
def build(tmp_path):
    def build(*statements, **tables):
        with open_duckdb(tmp_path / "w.duckdb") as connection:
            connection.execute(HISTORY)
            for name, select in tables.items():
                connection.execute(f"CREATE TABLE {name} AS FROM h SELECT {select}")
            for statement in statements:
                connection.execute(statement)
        return tmp_path / "w.duckdb"

    return build


def inferred(*arguments, **options):
    return load_conventions(yaml.safe_load(infer(*arguments, **options)))


def assert_means(conventions, name, expected):
    assert conventions.dimensions[name].model_dump(include=set(expected)) == expected


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        pytest.param(DAYS, {**DAYS_MEANS, "current_value": "Y"}, id="days"),
        pytest.param(
            'n AS "Id", m AS "ClientID", tier, s AS "StartDate", (e IS NULL)::INT AS "RowIsCurrent",'
            " coalesce(e - INTERVAL 1 SECOND, '9999-12-31 23:59:59') AS \"EndDate\"",
            {
                "business_key": ["ClientID"],
                "surrogate_key": "Id",
                "current_flag": "RowIsCurrent",
                "step": "1 second",
                "open_end": datetime(9999, 12, 31, 23, 59, 59),
            },
            id="seconds",
        ),
        pytest.param(
            "m % 3 AS company, m // 3 % 4 AS plant, m // 12 AS item_no, label, tier, s AS begin_ts, e AS thru_ts",
            {"business_key": ["company", "plant", "item_no"], "valid_to": "thru_ts"},
            id="three-part key",
        ),
        pytest.param(
            "m // 2 AS store_no, m % 2 AS country, label, s AS effective_from, e AS effective_to",
            {"business_key": ["store_no", "country"], "surrogate_key": None},
            id="key part after the number",
        ),
        pytest.param(
            "m % 5 AS region_id, label AS username, n AS address_id, s AS date_from, e AS date_to",
            {"business_key": ["username"], "surrogate_key": None, "type1": ["region_id"], "type2": ["address_id"]},
            id="key with no key's name",
        ),
        pytest.param(
            "m AS emp_id, DATE '2020-01-01' AS contract_start, DATE '2027-01-01' AS contract_end, v AS version,"
            " v * 10 AS current_salary, m % 2 = 0 AS is_active, s AS row_eff_ts, e AS row_exp_ts,"
            " md5(tier) AS row_hash, if(e IS NULL, 'Live', 'Old') AS row_status, s AS etl_inserted_at",
            {
                "valid_from": "row_eff_ts",
                "current_flag": "row_status",
                "current_value": "Live",
                "loaded_at": None,
                "type2": ["current_salary"],
            },
            id="decoys",
        ),
        pytest.param(
            "m AS kunde, tier, e AS abgeloest, s AS angelegt",
            {"business_key": ["kunde"], "valid_from": "angelegt", "valid_to": "abgeloest"},
            id="names in no known language",
        ),
        pytest.param(
            "m AS id, [v] AS tags, {'a': m} AS extra, s::TIMESTAMPTZ AS validfrom,"
            " coalesce(e, 'infinity')::TIMESTAMPTZ AS validto",
            {"business_key": ["id"], "open_end": datetime.max, "type1": ["extra"], "type2": ["tags"]},
            id="infinity",
        ),
        pytest.param(
            "m % 5 AS region_id, m AS sku, TIMESTAMP '2024-01-01' AS valid_from, e AS valid_to WHERE e IS NULL",
            {"business_key": ["sku"], "interval": "closed_open", "type1": []},
            id="first load",
        ),
        pytest.param(
            "m % 3 AS tenant, m // 3 AS user_id, tier, s AS valid_from, e AS valid_to WHERE e IS NULL",
            {"business_key": ["tenant", "user_id"]},
            id="first load of a composite key",
        ),
        pytest.param(
            "m AS id, m % 5 AS region_id, tier, s AS valid_from, e AS valid_to WHERE e IS NULL",
            {"business_key": ["id"], "surrogate_key": None},
            id="first load, keyed by id",
        ),
        pytest.param(
            "m AS customer_key, tier, m // 2 AS account_id, s AS valid_from, e AS valid_to WHERE e IS NULL OR m = 1",
            {"business_key": ["customer_key"], "surrogate_key": None},
            id="hardly any history",
        ),
        pytest.param(
            "tier, label, m % 4 AS region_code, s AS valid_from, e AS valid_to, m::DOUBLE AS person_id",
            {"business_key": ["person_id"]},
            id="a float key that comes last",
        ),
        pytest.param(
            "n AS job_sk, m AS job_id, tier, s AS valid_from, e AS valid_to",
            {"business_key": ["job_id"], "surrogate_key": "job_sk"},
            id="a key named like a loader's",
        ),
        pytest.param(
            "m % 6 AS shop_id, DATE '2020-01-01' + (m // 6)::INT AS opened_on, tier, s AS valid_from, e AS valid_to",
            {"business_key": ["shop_id", "opened_on"]},
            id="a date in the key",
        ),
        pytest.param(
            f"{PLAIN}, e IS NOT NULL AND m % 4 = 3 AS is_deleted WHERE v < 3",
            {"deletes": "closes_window", "deleted_flag": None},
            id="a flag on closed windows",
        ),
    ],
)
def test_a_healthy_dimension_is_understood_and_audits_clean(build, select, expected):
    database = build(members=select)
    conventions = inferred(database)
    assert_means(conventions, "members", expected)
    assert audit(conventions, database, fail_on="medium").passed


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        ("UPDATE d SET exp_dt = '2099-12-31' WHERE cust_no % 5 < 3", "overlapping_windows"),
        ("INSERT INTO d FROM d", "duplicate_surrogate_key"),
        (
            "INSERT INTO d SELECT * REPLACE (-cust_key - 1 AS cust_key, 'new ' || label AS label) FROM d"
            " WHERE cust_no < 20 AND curr_ind = 'Y'",
            "multiple_current_rows",
        ),
        ("UPDATE d SET curr_ind = 'Y'", "current_flag_mismatch"),
        ("DELETE FROM d WHERE cust_no IN (3, 7) AND curr_ind = 'Y'", "no_current_row"),
        ("UPDATE d SET cust_no = NULL WHERE cust_key % 9 = 0", "null_business_key"),
    ],
)
def test_damage_is_not_explained_away(build, damage, check):
    database = build(damage, d=DAYS)
    conventions = inferred(database)
    assert_means(conventions, "d", {field: value for field, value in DAYS_MEANS.items() if "type" not in field})
    assert audit(conventions, database).totals[check]


def test_a_table_that_was_never_closed_is_not_keyed_by_what_changes(build):
    database = build(dim_customer="m AS customer_id, n AS address_id, s AS valid_from, NULL::TIMESTAMP AS valid_to")
    assert_means(inferred(database), "dim_customer", {"business_key": ["customer_id"]})


def test_tables_that_only_have_two_times_are_left_out(build):
    database = build(
        "CREATE SCHEMA integrity_lab; CREATE TABLE integrity_lab.copy AS FROM customers",
        "CREATE TABLE gone (a INT); CREATE VIEW broken AS FROM gone; DROP TABLE gone",
        customers=PLAIN,
        integrity_undo=PLAIN,
        fact_balance=PLAIN,
        trips="n AS trip_id, m AS driver_id, s AS started_at, if(n > 3, s + INTERVAL 1 HOUR, NULL) AS ended_at",
        sessions="n AS id, m AS user_id, s AS start_time, coalesce(e, s + INTERVAL 1 HOUR) AS end_time",
        coupons="n AS code, s AS valid_from, s + INTERVAL 9 DAY AS valid_to",
        orders="n AS order_id, m AS buyer_id, s AS created_at, if(v > 0, s + INTERVAL 2 DAY, NULL) AS shipped_at",
        numbered="m AS id, 20240101 AS valid_from, e AS valid_to",
        price_bands="m AS product_id, v * 10 AS from_qty, if(e IS NULL, NULL, v * 10 + 10) AS to_qty",
    )
    text = infer(database)
    assert list(yaml.safe_load(text)["dimensions"]) == ["customers"]
    assert all(f"# Left out main.{name}: " in text for name in ("trips", "coupons", "numbered", "broken"))
    assert list(inferred(database, ["coupons"]).dimensions) == ["coupons"]
    with pytest.raises(InputError, match="orders does not look like a Type 2 dimension"):
        infer(database, ["orders"])


def test_fact_links_are_confirmed_by_the_data(build):
    database = build(
        dim_customer="n AS id, m AS customer_id, tier, s AS valid_from, e AS valid_to",
        orders="m AS customer_id, s - INTERVAL 99 DAY AS quoted_at, s AS ordered_at, 2 AS qty, 9.5 AS net_amount",
        fct_visits="n AS customer_sk, (s - INTERVAL 1 DAY)::DATE AS visited_on",
        fct_strangers="m + 1000 AS customer_id, s AS seen_at",
        stg_customers="m AS customer_id, tier, s AS signed_up_at, 1.5 AS score",
    )
    facts = inferred(database, "dim_customer").dimensions["dim_customer"].facts
    assert [fact.model_dump(exclude_defaults=True) for fact in facts] == [
        {
            "table": "fct_strangers",
            "business_key": ["customer_id"],
            "event_time": "seen_at",
            "unconfirmed": ["business_key"],
        },
        {
            "table": "fct_visits",
            "surrogate_key": "customer_sk",
            "event_time": "visited_on",
            "unconfirmed": ["event_time", "timezone"],
        },
        {"table": "orders", "business_key": ["customer_id"], "event_time": "ordered_at", "measure": "net_amount"},
    ]


def test_names_stay_text_in_values_and_comments(build, tmp_path):
    names = ["no", "007", "a: [b, #c", "x\nformat: 2\x1b[0m", "größe 😀\u2028"]
    columns = ", ".join(f'v AS "{name}"' for name in names)
    database = build(
        "CREATE SCHEMA other",
        f'CREATE TABLE other."Dim. ""x""\n: y" AS FROM h SELECT {PLAIN}, {columns}',
        f"CREATE TABLE other.twin AS FROM h SELECT {PLAIN}",
        twin=PLAIN,
    )
    text = infer(database)
    (path := tmp_path / "conventions.yml").write_text(text)
    conventions = load_conventions(path)
    assert conventions == load_conventions(yaml.safe_load(text))
    assert list(conventions.dimensions) == ["main.twin", 'Dim. "x"\n: y', "other.twin"]
    assert conventions.dimensions['Dim. "x"\n: y'].type2 == ["tier", *names]
    assert text.replace("\n", "").isprintable()
    assert audit(path, database).passed


def test_text_files_and_partitioned_folders(build, tmp_path):
    build(
        f"COPY (FROM d SELECT *, '01/02/1990' AS born) TO '{tmp_path}/d.csv.gz' (DELIMITER ';')",
        f"COPY d TO '{tmp_path}/parts' (FORMAT parquet, PARTITION_BY tier)",
        d=DAYS,
    )
    for location, name in [("d.csv.gz", "d"), ("parts", "parts"), ("parts/*/*.parquet", "parts")]:
        conventions = inferred(tmp_path / location)
        assert_means(conventions, name, DAYS_MEANS | ({"type1": ["label", "born"]} if name == "d" else {}))
        assert audit(conventions, fail_on="medium").passed


@pytest.mark.parametrize(
    "engine", ["postgres", "mysql", pytest.param("trino", marks=pytest.mark.slow), "snowflake", "sqlite"]
)
def test_every_engine_gives_the_same_conventions(build, new_database, engine):
    source = build(d=f"{DAYS}, coalesce(e, s) AS loaded_at, false AS is_deleted", f="n AS cust_key, s AS sold_at")
    server = new_database(engine)
    with duckdb.connect(source) as connection:
        for table, name in (("d", "dim_cust"), ("f", "fact_sales")):
            rows = connection.table(table)
            types = [str(each).replace("VARCHAR", "VARCHAR(20)") for each in rows.types]
            server.execute(f"CREATE TABLE {name} ({', '.join(map(' '.join, zip(rows.columns, types, strict=True)))})")
            values = (", ".join(literal(cell, engine) for cell in row) for row in rows.fetchall())
            server.execute(f"INSERT INTO {name} VALUES ({'), ('.join(values)})")
    statements = []
    text = infer(server.url, settings=Settings(on_sql=lambda _, statement: statements.append(statement)))
    conventions = load_conventions(yaml.safe_load(text.lower().replace('"y"', '"Y"')))
    assert_means(conventions, "dim_cust", {**DAYS_MEANS, "loaded_at": "loaded_at", "deleted_flag": "is_deleted"})
    assert conventions.dimensions["dim_cust"].facts[0].event_time == "sold_at"
    assert audit(yaml.safe_load(text), server.url, fail_on="medium").passed
    if engine == "snowflake":
        assert "UNION ALL" in statements.pop(0)  # the check of its types, over inline rows
    assert engine == "sqlite" or all("COUNT(" in statement for statement in statements)


def test_sqlites_dates_may_be_text(tmp_path):
    with closing(sqlite3.connect(tmp_path / "w.sqlite")) as connection:
        connection.executescript(
            "CREATE TABLE dim (id INT, valid_from TEXT, valid_to TEXT); CREATE TABLE junk AS SELECT * FROM dim;"
            "INSERT INTO dim VALUES (1, '2024-01-01', '2024-01-31'), (1, '2024-02-01', '9999-12-31');"
            "INSERT INTO junk VALUES (1, 'soon', NULL); CREATE TABLE moves AS SELECT 'a' AS from_city, 'b' AS to_city"
        )
    assert_means(inferred(tmp_path / "w.sqlite"), "dim", {"step": "1 day", "open_end": datetime(9999, 12, 31)})
    assert "Left out main.junk: Some cells of 'valid_from'" in infer(tmp_path / "w.sqlite")


def manifest(folder, **config):
    nodes = {
        "model.p.m": {"resource_type": "model"},
        "snapshot.p.s": {"resource_type": "snapshot", "schema": "prod", "name": "s", "alias": "snap", "config": config},
        "snapshot.p.t": {"resource_type": "snapshot", "schema": "prod", "name": "unbuilt", "config": {}},
    }
    (folder / "target").mkdir()
    (folder / "target/manifest.json").write_text(json.dumps({"nodes": nodes}))
    return folder


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            {"unique_key": "label", "strategy": "check", "check_cols": ["tier"], "invalidate_hard_deletes": True},
            {"business_key": ["label"], "type1": [], "type2": ["tier"], "deletes": "closes_window", "open_end": None},
        ),
        (
            {
                "unique_key": "concat(id, '-tier-', \"label\")",
                "hard_deletes": "new_record",
                "dbt_valid_to_current": "to_date('9999-12-31')",
            },
            {"business_key": ["id", "label"], "deleted_flag": "gone", "open_end": datetime(9999, 12, 31)},
        ),
        (
            {"unique_key": ["id"], "check_cols": "all", "dbt_valid_to_current": "high_date()"},
            {"preset": "dbt", "surrogate_key": "uid", "valid_to": "b", "deletes": "ignored", "open_end": None},
        ),
    ],
)
def test_a_dbt_manifest_settles_what_it_states(build, tmp_path, config, expected):
    database = build(snap="m AS id, label, tier, n AS uid, s AS a, e AS b, 'False' AS gone")
    renamed = {"dbt_valid_from": "a", "dbt_valid_to": "b", "dbt_scd_id": "uid", "dbt_is_deleted": "gone"}
    project = manifest(tmp_path, snapshot_meta_column_names=renamed, **config)
    text = infer(database, dbt_manifest=project)
    assert_means(load_conventions(yaml.safe_load(text)), "snap", expected)
    assert "snapshot prod.unbuilt is not here" in text


def test_bad_input_is_named(build, tmp_path):
    database = build(events="n AS id, s AS seen_at")
    (tmp_path / "list.json").write_text("[]")
    (tmp_path / "people.csv").write_text("id\n1\n")
    for arguments, options, words in [
        ([database], {}, "Found no Type 2 dimension among 1 table"),
        ([database, ["evnts"]], {}, "Did you mean 'events'?"),
        ([tmp_path, ["peple"]], {}, "Did you mean 'people'?"),
        ([tmp_path / "nothing.csv"], {}, "There is no file"),
        ([42], {}, "not int"),
        ([database], {"dbt_manifest": tmp_path / "list.json"}, "is not a dbt manifest"),
        ([database], {"dbt_manifest": tmp_path / "none.json"}, "Cannot read the dbt manifest"),
    ]:
        with pytest.raises(InputError) as refusal:
            infer(*arguments, **options)
        assert words in str(refusal.value)


def test_no_merge_rests_on_leaving_a_timestamp_out_of_the_tracked_columns(build):
    database = build(dim_customer=f"{PLAIN}, s + INTERVAL 400 DAY AS licence_renewal")
    assert "type2" in inferred(database).dimensions["dim_customer"].unconfirmed


def test_returns_that_carry_the_key_of_their_sale_are_not_taken_for_damage_for_sure(build):
    returns = "n AS cust_key, s::DATE + if(n % 9 = 0, 45, 3) AS return_date, 1.5 AS amount"
    (link,) = inferred(build(dim_cust=DAYS, fact_returns=returns)).dimensions["dim_cust"].facts
    assert link.unconfirmed == ["event_time"]
