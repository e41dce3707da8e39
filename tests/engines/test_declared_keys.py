"""Each catalog's primary, unique and foreign keys."""

import pytest

from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.sources.locations import open_database


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql", "sqlite"])
def test_the_catalogs_keys_are_listed(new_database, engine):
    database = new_database(engine)
    primary = "dim (sk)" if engine == "mysql" else "dim"
    database.execute("CREATE TABLE dim (sk INT PRIMARY KEY, id INT, since INT, UNIQUE (since, id))")
    database.execute(
        f"CREATE TABLE sales (buyer INT, a INT, b INT, FOREIGN KEY (buyer) REFERENCES {primary},"
        " FOREIGN KEY (b, a) REFERENCES dim (since, id))"
    )
    if engine in ("postgres", "sqlite"):
        database.execute("CREATE UNIQUE INDEX only_some ON dim (id) WHERE since IS NULL")
        database.execute("CREATE UNIQUE INDEX computed ON dim (id, (since + 1))")
    with Session(None) as session:
        opened = open_database(session, database.url)
        named = {parts[-1]: parts for parts in opened.tables()}
        keys = opened.declared_keys()
    assert sorted((key.kind, key.table, key.columns, key.referred_table, key.referred_columns) for key in keys) == [
        ("foreign", named["sales"], ("b", "a"), named["dim"], ("since", "id")),
        ("foreign", named["sales"], ("buyer",), named["dim"], ("sk",)),
        ("primary", named["dim"], ("sk",), (), ()),
        ("unique", named["dim"], ("since", "id"), (), ()),
    ]
