"""A rental shop of 16 tables in MariaDB, and the copy that a careful migration makes of it in PostgreSQL."""

import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

# Each kind of column: its type in MariaDB, its type in PostgreSQL, and its value in row n.
KINDS = {
    "tiny": ("TINYINT UNSIGNED", "smallint", lambda n: n),
    "small": ("SMALLINT UNSIGNED", "integer", lambda n: n),
    "medium": ("MEDIUMINT", "integer", lambda n: -n),
    "int": ("INT", "integer", lambda n: n),
    "big": ("BIGINT", "bigint", lambda n: 2**62 + n),
    "huge": ("BIGINT UNSIGNED", "numeric(20)", lambda n: 2**64 - n),
    "flag": ("BOOLEAN", "boolean", lambda n: n % 2 == 0),
    "money": ("DECIMAL(9,2)", "numeric(9,2)", lambda n: Decimal(n) + Decimal("0.99")),
    "float": ("FLOAT", "real", lambda n: n / 8),
    "double": ("DOUBLE", "double precision", lambda n: n / 3),
    "code": ("CHAR(6)", "char(6)", lambda n: f"c{n}"),
    "name": ("VARCHAR(200)", "varchar(200)", lambda n: f"Zoë 🚲 {n} "),
    "prose": ("MEDIUMTEXT", "text", lambda n: None if n % 3 == 0 else f"a|b\\\n{n}"),
    "rating": ("ENUM('G','PG','NC-17')", "text", lambda n: ["G", "PG", "NC-17"][n % 3]),
    "features": ("SET('Trailers','Extras')", "text", lambda n: ["", "Trailers", "Trailers,Extras"][n % 3]),
    "year": ("YEAR", "smallint", lambda n: 1990 + n),
    "day": ("DATE", "date", lambda n: date(2024, 2, 20) + timedelta(n)),
    "clock": ("TIME(3)", "time(3)", lambda n: time(n, 30, 0, 5000)),
    "moment": ("DATETIME(6)", "timestamp", lambda n: datetime(2026, 3, 8, 2, 30, 0, n)),
    "stamp": ("TIMESTAMP", "timestamptz", lambda n: datetime(2026, 10, 25, 0, 30) + timedelta(hours=n)),
    "blob": ("BLOB", "bytea", lambda n: bytes([0, 255, n])),
    "uuid": ("UUID", "uuid", lambda n: str(uuid.UUID(int=n * 2**100 + 7, version=4))),
    "json": ("JSON", "jsonb", lambda n: f'{{"z": {n},"a":[1.5, null]}}'),
}
# A column is `name:kind`, with ! for NOT NULL and >table for a foreign key. Then come the table's keys.
TABLES = {
    "language": ("language_id:tiny! name:code!", "PRIMARY KEY (language_id)"),
    "country": ("country_id:small! country:name! last_update:stamp!", "PRIMARY KEY (country_id)"),
    "city": ("city_id:small! city:name country_id:small!>country", "PRIMARY KEY (city_id)"),
    "address": ("address_id:int! address:prose city_id:small!>city lat:double", "PRIMARY KEY (address_id)"),
    "actor": ("actor_id:small! name:name! born:day", "PRIMARY KEY (actor_id)"),
    "category": ("category_id:tiny! name:name!", "PRIMARY KEY (category_id), UNIQUE (name)"),
    "film": (
        "film_id:small! title:name! released:year language_id:tiny!>language rate:money! rating:rating "
        "features:features score:float details:json",
        "PRIMARY KEY (film_id)",
    ),
    "film_actor": ("actor_id:small!>actor film_id:small!>film", "PRIMARY KEY (actor_id, film_id)"),
    "store": ("store_id:tiny! address_id:int!>address opens:clock", "PRIMARY KEY (store_id)"),
    "staff": ("staff_id:tiny! picture:blob active:flag! store_id:tiny!>store", "PRIMARY KEY (staff_id)"),
    "customer": ("customer_id:small! token:uuid! balance:medium email:name", "PRIMARY KEY (customer_id)"),
    "inventory": ("inventory_id:huge! film_id:small!>film", "PRIMARY KEY (inventory_id)"),
    "rental": ("rental_id:big! rented:moment! inventory_id:huge!>inventory", "PRIMARY KEY (rental_id)"),
    "payment": ("payment_id:int! rental_id:big>rental amount:money! receipt:big", "PRIMARY KEY (payment_id)"),
    "voucher": ("serial:int code:code! worth:money", "UNIQUE (serial), UNIQUE (code)"),
    "event_log": ("happened:moment what:prose", ""),
}
ROWS = 12


def create_shop(database):
    """In either engine, by its own types."""
    for table, (columns, keys) in TABLES.items():
        definitions, links, makers = [], [], []
        for column in columns.split():
            declared, _, parent = column.partition(">")
            name, kind = declared.removesuffix("!").split(":")
            *types, value = KINDS[kind]
            nullability = "NOT NULL" if declared.endswith("!") else "NULL"
            definitions.append(f"{name} {types[database.engine == 'postgres']} {nullability}")
            links += [f"FOREIGN KEY ({name}) REFERENCES {parent} ({name})"] * bool(parent)
            makers.append(value)
        database.execute(f"CREATE TABLE {table} ({', '.join(filter(None, [*definitions, keys, *links]))})")
        rows = [[value(n) for value in makers] for n in range(1, ROWS + 1)]
        database.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(makers))})", rows)
