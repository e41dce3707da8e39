"""Small tables with known damage, for the operators' tests."""

from tests.support.duckdb_files import open_duckdb

SECRET_KEY = "key-8c1f"
SECRET_CELL = "cell-77d2"
CONVENTIONS = {
    "dimensions": {
        "dim": {
            "table": "dim",
            "business_key": "id",
            "valid_from": "valid_from",
            "valid_to": "valid_to",
            "loaded_at": "loaded_at",
        }
    }
}


def execute(database, sql):
    with open_duckdb(database) as connection:
        return connection.execute(sql).fetchall()


def warehouse(folder):
    """`orders` equals `copy`, and `damaged` differs in one cell. `dim` is healthy until `damage_history`."""
    path = folder / "warehouse.duckdb"
    execute(
        path,
        f"""
        CREATE TABLE orders AS FROM (VALUES ('a', 'x', 1), ('b', 'y', 2), ('{SECRET_KEY}', 'z', 3)) AS t(id, note, n);
        CREATE TABLE copy AS FROM orders;
        CREATE TABLE damaged AS SELECT id, if(n = 3, '{SECRET_CELL}', note) AS note, n FROM orders;
        CREATE TABLE dim (id TEXT, tier TEXT, valid_from DATE, valid_to DATE, loaded_at DATE);
        INSERT INTO dim SELECT id, 'old', '2020-01-01', '2021-01-01', '2021-01-01' FROM orders;
        INSERT INTO dim SELECT id, 'new', '2021-01-01', NULL, '2021-01-01' FROM orders;
        """,
    )
    return path


def damage_history(path, key=SECRET_KEY):
    execute(path, f"UPDATE dim SET valid_to = '2022-01-01' WHERE id = '{key}' AND tier = 'old'")
