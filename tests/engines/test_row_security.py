"""PostgreSQL's row-level security may hide the very rows that are damaged."""

import re

import pytest

from airflow_provider_integrity import Side, audit, reconcile
from airflow_provider_integrity.model.errors import RefusedError
from tests.support.repairs import UNCLOSED, Warehouse, build
from tests.support.roles import as_role

READS = "GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}"
ORDERS = """
CREATE TABLE good AS SELECT 1 AS id;
CREATE TABLE orders (id int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF orders DEFAULT;
CREATE TABLE lines (id int); INSERT INTO orders VALUES (1), (2); INSERT INTO lines VALUES (1), (2);
CREATE VIEW as_invoker WITH (security_invoker) AS TABLE orders;
CREATE VIEW as_superuser AS TABLE orders;
CREATE VIEW as_role AS TABLE orders;
CREATE FUNCTION all_orders() RETURNS SETOF orders LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY TABLE orders; END $$;"""


def secure(postgres, table, visible):
    postgres.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; CREATE POLICY some_ ON {table} USING ({visible})")


def warned_of(result):
    return sorted(re.findall(r"Row-level security applies to (\S+) in", " ".join(result.warnings)))


@pytest.fixture
def orders(postgres):
    postgres.execute(ORDERS)
    secure(postgres, "orders", "id = 1")
    secure(postgres, "lines", "id = 1")
    return postgres


def test_a_reconcile_names_the_table_however_it_is_reached(orders):
    url = as_role(orders, READS + "; ALTER VIEW as_role OWNER TO {role}").url
    for side, tables in [
        (Side(url, "orders"), ["orders"]),
        (Side(url, "as_invoker"), ["orders"]),
        (Side(orders.url, "as_role"), ["orders"]),  # the view's owner counts, even for a superuser
        (Side(url, query="SELECT id FROM orders JOIN lines USING (id)"), ["lines", "orders"]),
        (Side(url, query="SELECT id FROM all_orders()"), ["orders"]),
        (Side(url, "as_superuser"), []),
        (Side(url, "part"), []),
    ]:
        result = reconcile(Side(url, "good"), side, key="id")
        assert (result.verdict, warned_of(result)) == ("match" if tables else "divergent", tables), side
    filtered = reconcile(Side(url, "good"), Side(url, "part"), {"target_where": "id IN (SELECT id FROM lines)"})
    assert (filtered.verdict, warned_of(filtered)) == ("match", ["lines"])


@pytest.mark.parametrize(
    ("attributes", "grants", "applies"),
    [
        ("SUPERUSER", READS, False),
        ("BYPASSRLS", READS, False),
        ("", READS + "; ALTER TABLE orders OWNER TO {role}", False),
        ("", READS + "; ALTER TABLE orders OWNER TO {role}, FORCE ROW LEVEL SECURITY", True),
    ],
    ids=["superuser", "bypass", "owner", "forced"],
)
def test_there_is_a_warning_only_for_a_role_that_it_applies_to(orders, attributes, grants, applies):
    url = as_role(orders, grants, attributes).url
    result = reconcile(Side(url, "good"), Side(url, "orders"), key="id")
    assert (result.verdict, warned_of(result)) == (("match", ["orders"]) if applies else ("divergent", []))


def test_an_audit_names_the_dimension_the_facts_and_the_source(postgres):
    warehouse = build(postgres, UNCLOSED, [(99, "b", 3, 1)], source={"table": "crm"})
    postgres.execute("CREATE TABLE crm AS SELECT 'a' AS id, 'new' AS segment UNION SELECT 'z', 'new'")
    for table, visible in (("dim", "sk = 2"), ("sales", "false"), ("crm", "id = 'a'")):
        secure(postgres, table, visible)
    assert warned_of(audit(warehouse.conventions, as_role(postgres, READS).url)) == ["crm", "dim", "sales"]
    assert warned_of(audit(warehouse.conventions, postgres.url)) == []


@pytest.mark.parametrize("rows", ["TABLE sales", "SELECT * FROM all_sales()"])
def test_no_version_is_shortened_from_under_facts_that_a_view_hides(postgres, rows):
    warehouse = build(postgres, UNCLOSED, [(1, "a", 3, 1), (1, "a", 12, 500)])
    postgres.execute(
        "CREATE FUNCTION all_sales() RETURNS SETOF sales LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY TABLE sales; END $$;"
        f"CREATE VIEW my_sales WITH (security_invoker) AS {rows}"
    )
    secure(postgres, "sales", "amount < 100")
    limited = as_role(postgres, "GRANT ALL ON dim, sales, my_sales TO {role}; GRANT ALL ON SCHEMA public TO {role}")
    warehouse.dimension["facts"][0]["table"] = "my_sales"
    before = warehouse.state()
    with pytest.raises(RefusedError, match="my_sales has row-level security"):
        Warehouse(limited, warehouse.dimension).repair()
    assert warehouse.state() == before
