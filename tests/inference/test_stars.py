"""Inference finds a star's keys, links and times, keeps the reading that reports damage, and marks what is unsure."""

import duckdb
import pytest

from airflow_provider_integrity import audit, infer, plan_repair
from tests.support.duckdb_files import open_duckdb
from tests.support.stars import inferred, literal

# Forty members m with three versions v, numbered n, from s to e. Each sale g is of the version that held on its day d.
STAR = """
CREATE TEMP TABLE h AS
SELECT m, v, m * 10 + v AS n, DATE '2025-01-01' + (m + v * 60)::INT AS s, if(v < 2, s + 60, NULL) AS e,
       'tier ' || (m + v) % 4 AS tier, 'name ' || m AS label
FROM range(1, 41) a(m), range(3) b(v);
CREATE TEMP TABLE f AS
SELECT g, d, m, h.n, other.n AS other, g % 9 + 0.5 AS amount
FROM (SELECT g, 1 + g % 40 AS m, DATE '2025-02-15' + (g * 7 % 173)::INT AS d FROM range(600) r(g)) AS sales
JOIN h USING (m) JOIN h AS other ON other.m = 1 + g % 37
WHERE d >= h.s AND (d < h.e OR h.e IS NULL) AND d >= other.s AND (d < other.e OR other.e IS NULL);
CREATE TEMP MACRO ymd(day) AS strftime(day, '%Y%m%d')::INT;
CREATE TEMP MACRO serial(day) AS day - DATE '2024-12-01';
"""
CUSTOMERS = "n AS customer_key, m AS customer_id, label, tier, s AS valid_from, e AS valid_to"
ORDERS = "n AS customer_key, d AS order_date, amount"
CALENDAR = "SELECT n::INT AS {}, DATE '2024-12-01' + n::INT AS {} FROM range(400) r(n)"


@pytest.fixture
def star(tmp_path):
    def star(*statements, dim=CUSTOMERS, facts=None, names=("dim_customer", "fact_orders")):
        with open_duckdb(tmp_path / "w.duckdb") as connection:
            connection.execute(STAR)
            for name, rows, select in zip(names, "hf", (dim, facts), strict=True):
                if select:
                    connection.execute(f"CREATE TABLE {name} AS FROM {rows} SELECT {select}")
            connection.execute(";".join(statements) or "SELECT 1")
        return tmp_path / "w.duckdb"

    return star


def only(conventions):
    (dimension,) = conventions["dimensions"].values()
    return dimension


def unconfirmed(dimension):
    """But for type1, which history can never settle."""
    parts = [dimension, *dimension.get("facts", ())]
    return {field for part in parts for field in part.get("unconfirmed", ())} - {"type1"}


def links(dimension):
    return [
        (each.get("surrogate_key"), each.get("business_key"), each.get("event_time")) for each in dimension["facts"]
    ]


def lookup(column, table, key, value):
    return {"column": column, "lookup": table, "key": key, "value": value}


HEALTHY = {
    "roles": (
        {"facts": "n AS bill_to_customer_key, other AS customer_key_ship_to, m AS bill_to_customer_id, d AS sold_on"},
        [("bill_to_customer_key", ["bill_to_customer_id"], "sold_on"), ("customer_key_ship_to", None, "sold_on")],
    ),
    "prefixes": (
        {
            "names": ("item", "store_sales"),
            "dim": "n AS i_item_sk, m AS i_item_id, s AS i_rec_start_date, e - 1 AS i_rec_end_date, tier AS i_class",
            "facts": "serial(d) AS ss_sold_date_sk, g * 99 AS ss_sold_time_sk, n AS ss_item_sk, amount AS ss_net_paid",
            "more": f"CREATE TABLE date_dim AS {CALENDAR.format('d_date_sk', 'd_date')}",
        },
        [("ss_item_sk", None, lookup("ss_sold_date_sk", "date_dim", "d_date_sk", "d_date"))],
    ),
    "names in one case": (
        {
            "names": ("dimproduct", "factsales"),
            "dim": "n AS productkey, m AS productalternatekey, tier, s AS startdate, e AS enddate",
            "facts": "n AS productkey, other AS bundledproductkey, ymd(d + 7) AS duedatekey, ymd(d) AS orderdatekey",
        },
        [
            (name, None, {"column": "orderdatekey", "format": "yyyymmdd"})
            for name in ("productkey", "bundledproductkey")
        ],
    ),
    "epoch numbers": (
        {
            "dim": "n AS customer_key, m AS customer_id, epoch_ms(s) AS valid_from, epoch_ms(e) AS valid_to",
            "facts": "n AS customer_key, epoch(d)::BIGINT AS event_ts",
        },
        [("customer_key", None, {"column": "event_ts", "format": "epoch_seconds"})],
    ),
    "only the catalog tells": (
        {
            "dim": None,
            "more": "CREATE TABLE kunden (a TEXT, b INT, c INT PRIMARY KEY, valid_from DATE, valid_to DATE,"
            " UNIQUE (b, valid_from)); INSERT INTO kunden SELECT label, m, n, s, e FROM h;"
            "CREATE TABLE tage (x INT PRIMARY KEY, y DATE);"
            f"INSERT INTO tage {CALENDAR.format('x', 'y')};"
            "CREATE TABLE umsatz (wer INT REFERENCES kunden, wann INT REFERENCES tage);"
            "INSERT INTO umsatz SELECT n, serial(d) FROM f",
        },
        [("wer", None, lookup("wann", "tage", "x", "y"))],
    ),
}


@pytest.mark.parametrize(("parts", "expected"), HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_star_is_found_whole_and_confirmed(star, parts, expected):
    database = star(parts.get("more", ""), **{name: part for name, part in parts.items() if name != "more"})
    conventions = inferred(database)
    assert (links(only(conventions)), unconfirmed(only(conventions))) == (expected, set())
    assert audit(conventions, database).verdict == "match"


@pytest.mark.parametrize(
    "engine",
    ["csv", *(pytest.param(name, marks=pytest.mark.slow) for name in ("sqlite", "mysql", "snowflake"))],
)
def test_lookups_placeholders_and_clashes_are_read_on_every_engine(star, new_database, tmp_path, engine):
    source = star(
        f"CREATE TABLE dim_date AS {CALENDAR.format('date_key', 'full_date')}",
        "UPDATE dim_customer SET valid_to = NULL WHERE customer_key = 70",
        "INSERT INTO dim_customer SELECT -k, 0, 'none', 'none', 19000101, NULL FROM range(1, 3) r(k)",
        dim="n AS customer_key, m AS customer_id, label, tier, ymd(s) AS valid_from, ymd(e) AS valid_to",
        facts="n AS buying_customer_key, serial(d) AS order_date_key, ymd(d + 5) AS ship_date_key WHERE g % 3 = 0",
    )
    server = None if engine == "csv" else new_database(engine)
    (folder := tmp_path / "files").mkdir()
    with duckdb.connect(source) as connection:
        for name in ("dim_date", "dim_customer", "fact_orders"):
            rows = connection.table(name)
            if server is None:
                rows.write_csv(str(folder / f"{name}.csv"))
                continue
            types = [str(each).replace("VARCHAR", "VARCHAR(20)") for each in rows.types]
            server.execute(f"CREATE TABLE {name} ({', '.join(map(' '.join, zip(rows.columns, types, strict=True)))})")
            lines = (
                ", ".join("NULL" if cell is None else literal(cell, engine) for cell in row) for row in rows.fetchall()
            )
            server.execute(f"INSERT INTO {name} VALUES ({'), ('.join(lines)})")
    conventions = inferred(server.url if server else folder)
    dimension = only(conventions)
    assert (dimension["time_format"], dimension["unknown_member"], unconfirmed(dimension)) == (
        "yyyymmdd",
        [-1, -2],
        set(),
    )
    assert dimension["facts"][0]["event_time"]["value"].lower() == "full_date"
    totals = audit(conventions, server and server.url).totals
    assert (totals["multiple_current_rows"], totals.get("fact_outside_window")) == (1, None)


def test_the_links_that_were_left_out_are_listed_with_the_reason(star):
    database = star(
        "CREATE TABLE dim_top_customer AS SELECT 1 AS top_customer_key",
        "CREATE TABLE stg_customers AS FROM h SELECT m AS customer_id, tier, s AS seen_at",
        "CREATE TABLE dim_account AS FROM h SELECT n AS customer_key",
        facts=f"{ORDERS}, other AS buyer_sk, 10 + g % 3 AS promo_sk, 1 AS top_customer_key",
    )
    dimension, text = only(inferred(database)), " ".join(infer(database).replace("#", "").split())
    assert [(each["surrogate_key"], each.get("unconfirmed")) for each in dimension["facts"]] == [
        ("customer_key", None),
        ("buyer_sk", ["surrogate_key"]),
    ]
    for words in (
        "fact_orders (promo_sk): it is not named for this dimension, and its rows do not fit",
        "fact_orders (top_customer_key): it is named for dim_top_customer",
        "stg_customers (customer_id): it has the business key, but is neither",
        "dim_account (customer_key): it is a dimension",
    ):
        assert f"Left out main.{words}" in text


def test_a_fact_goes_to_the_dimension_in_its_own_schema(star):
    database = star("CREATE SCHEMA old; CREATE TABLE old.dim_customer AS FROM dim_customer", facts=ORDERS)
    dimensions = inferred(database)["dimensions"]
    assert {name: "facts" in each for name, each in dimensions.items()} == {
        "main.dim_customer": True,
        "old.dim_customer": False,
    }


@pytest.mark.parametrize(
    ("dim", "expected"),
    [
        (
            "m AS id, tier, ymd(s) AS start_date_key, coalesce(ymd(e - 1), 99991231) AS end_date_key",
            {"time_format": "yyyymmdd", "step": "1 day", "open_end": 99991231},
        ),
        (
            "m AS id, tier, epoch(s)::INT AS valid_from, coalesce(epoch(e)::INT, 2147483647) AS valid_to",
            {"time_format": "epoch_seconds", "interval": "closed_open", "open_end": 2147483647},
        ),
        (
            "m AS id, tier, m + v * 50 AS start_lsn, if(v < 2, start_lsn + 49, -1) AS end_lsn",
            {"time_format": "sequence", "step": "1", "open_end": -1},
        ),
        (
            "n AS EmployeeKey, m % 5 AS ParentEmployeeKey, 'first ' || m % 38 AS FirstName, label AS Login,"
            " s AS StartDate, e AS EndDate WHERE v = 2 OR m < 3",
            {"business_key": ["Login"], "surrogate_key": "EmployeeKey"},
        ),
        (
            "n AS row_key, m AS staff_key, tier, s AS valid_from, e AS valid_to WHERE v = 2 OR m = 1",
            {"business_key": ["staff_key"], "surrogate_key": "row_key"},
        ),
        (
            f"{CUSTOMERS} UNION ALL SELECT -k, 0, 'N/A', NULL, DATE '1900-01-01', NULL FROM range(4) r(k)",
            {"business_key": ["customer_id"], "unknown_member": [0, -1, -2, -3]},
        ),
        ("n - 10 AS customer_key, m - 1 AS customer_id, s AS valid_from, e AS valid_to", {"unknown_member": None}),
    ],
    ids=["yyyymmdd", "epoch", "sequence", "first name", "two keys", "placeholders", "a real member 0"],
)
def test_a_healthy_dimension_is_understood_and_confirmed(star, dim, expected):
    database = star(dim=dim)
    conventions = inferred(database)
    assert ({field: only(conventions).get(field) for field in expected}, unconfirmed(only(conventions))) == (
        expected,
        set(),
    )
    assert audit(conventions, database).verdict == "match"


@pytest.mark.parametrize("table", ["account_customer", "holders"])
def test_a_bridge_is_keyed_by_the_pair(star, table):
    pairs = "m AS account_id, m + v // 2 + k * 50 AS customer_id, s AS valid_from, e AS valid_to"
    database = star(f"CREATE TABLE {table} AS SELECT {pairs} FROM h, range(2) r(k)", dim=None)
    conventions = inferred(database)
    assert only(conventions)["business_key"] == ["account_id", "customer_id"]
    assert audit(conventions, database).verdict == "match"


def test_a_key_that_is_mostly_lost_is_still_the_key(star):
    database = star(dim=CUSTOMERS.replace("m AS", "if(m % 4 = 0, m, NULL) AS"))
    assert audit(inferred(database), database).totals["null_business_key"]


def test_rides_are_no_bridge(star):
    rides = "m // 9 AS driver_id, n AS rider_id, s - m::INT AS started_at, s + 1 AS ended_at"
    assert list(inferred(star(f"CREATE TABLE rides AS FROM h SELECT {rides}"))["dimensions"]) == ["dim_customer"]


def test_promotions_have_a_window_but_no_history(star):
    promotions = "n AS PromotionKey, n AS PromotionAlternateKey, tier, s AS StartDate, s + 9 AS EndDate"
    assert list(inferred(star(f"CREATE TABLE DimPromotion AS FROM h SELECT {promotions}"))["dimensions"]) == [
        "dim_customer"
    ]


HEAVY = {
    "most facts are orphans": (
        {"facts": ORDERS.replace("n AS", "if(g % 5 = 0, n, n + 5) AS")},
        ("fact_fk_missing", "surrogate_key"),
    ),
    "every fact is an orphan": ({"facts": ORDERS.replace("n AS", "n + 5 AS")}, ("fact_fk_missing", "surrogate_key")),
    "a late date excuses the current key": (
        {"facts": "m * 10 + 2 AS customer_key, d + 300 AS warranty_date, d AS booking_date, d AS sold_on"},
        ("fact_outside_window", "event_time"),
    ),
    "a load time excuses the current key": (
        {"facts": "if(g % 9 = 0, m * 10 + 2, n) AS customer_key, d AS sold_on, d + if(g % 9 = 0, 300, 0) AS loaded_at"},
        ("fact_outside_window", "event_time"),
    ),
    "the only date is not the event's": (
        {"facts": "n AS customer_key, d + 5 AS ship_date"},
        ("fact_outside_window", "event_time"),
    ),
    "facts in another zone": (
        {"facts": "n AS customer_key, d - INTERVAL 5 HOUR AS sold_at"},
        ("fact_outside_window", "timezone"),
    ),
    "a third lost their current version": (
        {"dim": f"{CUSTOMERS} WHERE v < 2 OR m % 3 > 0"},
        ("no_current_row", "deletes"),
    ),
    "nothing was ever closed": (
        {
            "names": ("customers", ""),
            "dim": "n AS customer_key, m AS customer_id, s AS start_date, NULL::DATE AS end_date",
        },
        ("multiple_current_rows", "business_key"),
    ),
    "every end is early": (
        {"names": ("customers", ""), "dim": "n AS customer_key, m AS customer_id, s AS start_date, e - 9 AS end_date"},
        ("history_gap", "interval"),
    ),
    "a history is named for two keys": (
        {
            "names": ("customer_segment_history", ""),
            "dim": "m AS customer_id, v AS segment_id, s AS valid_from, NULL::DATE AS valid_to",
        },
        ("multiple_current_rows", "business_key"),
    ),
    "a few accounts gained a second holder": (
        {
            "names": ("holders", ""),
            "dim": "m AS account_id, n AS customer_id, s AS valid_from, if(m < 4, NULL, e) AS valid_to",
        },
        ("multiple_current_rows", "business_key"),
    ),
    "tickets were sold twice": (
        {"names": ("tickets", ""), "dim": "m AS seat_no, DATE '2025-01-01' AS valid_from, NULL::DATE AS valid_to"},
        ("exact_duplicate_row", "table"),
    ),
    "another key explains the clashes": (
        {
            "dim": "m AS customer_id, m % 7 AS region_id, tier, s AS valid_from, e AS valid_to"
            " UNION ALL FROM h SELECT m, 9, tier, s + 1, e WHERE v = 2 AND m < 20"
        },
        ("multiple_current_rows", "business_key"),
    ),
    "the flag is set on half of the old rows": (
        {"dim": f"{CUSTOMERS}, v > 0 AS is_current"},
        ("current_flag_mismatch", "current_flag"),
    ),
    "most surrogate keys repeat": (
        {"dim": CUSTOMERS.replace("n AS", "n % 23 AS")},
        ("duplicate_surrogate_key", "surrogate_key"),
    ),
    "overwrites reached only current rows": (
        {"dim": CUSTOMERS.replace("label", "if(v = 2 AND m % 2 = 0, upper(label), label) AS label")},
        ("type1_column_varies", "type1"),
    ),
}


@pytest.mark.parametrize(("parts", "expected"), HEAVY.values(), ids=HEAVY)
def test_what_may_be_damage_is_reported_and_not_repaired(star, parts, expected):
    database, (check, field) = star(**parts), expected
    conventions = inferred(database)
    assert field in unconfirmed(only(conventions)) | set(only(conventions).get("unconfirmed", ()))
    assert audit(conventions, database).totals[check]
    assert plan_repair(conventions, database).rows_changed == 0


@pytest.mark.parametrize("share", [20, 2])
def test_damage_that_the_data_settles_is_repaired(star, share):
    database = star(
        f"UPDATE dim_customer SET valid_to = NULL, is_current = true WHERE customer_id % {share} = 0",
        "UPDATE fact_orders SET customer_key = customer_key // 10 * 10 + 2 WHERE amount = 0.5",
        dim=f"{CUSTOMERS}, e IS NULL AS is_current",
        facts=f"{ORDERS}, d + 5 AS ship_date",
    )
    conventions = inferred(database)
    assert unconfirmed(only(conventions)) == set()
    plan = plan_repair(conventions, database)
    assert plan.rows_changed
    assert not plan.left
