"""Each family of types, its extreme values as canonical texts, and how each engine declares and writes them."""

from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from tests.support.engines import ENGINES


@dataclass(frozen=True)
class Family:
    name: str
    types: str
    """One for each of ENGINES, between bars; a dash where the engine has none."""
    values: list[str]
    """Neighbours are as alike as two different values can be."""

    def type_on(self, engine):
        declared = self.types.split("|")[ENGINES.index(engine)].strip()
        return None if declared == "-" else declared

    def literal(self, engine, text):
        declared = self.type_on(engine)
        if self.name == "binary":
            forms = {"duckdb": "unhex('{}')", "postgres": "decode('{}', 'hex')", "snowflake": "TO_BINARY('{}', 'HEX')"}
            return forms.get(engine, "X'{}'").format(text)
        if self.name == "boolean":
            return "TRUE" if text == "1" else "FALSE"
        if self.name.startswith(("double", "float")) and text[-1].isdigit():
            text = f"{Decimal(text).normalize():e}"
        if self.name.startswith("zoned"):
            text += "" if engine == "mysql" else "+00:00"
        if "(BC)" in text and engine != "duckdb":
            year, rest = text.replace(" (BC)", "").split("-", 1)
            text = f"{year}-{rest} BC" if engine == "postgres" else f"{1 - int(year):05d}-{rest}"
        quoted = exp.Literal.string(text).sql(engine)
        if self.name == "json" and engine in ("trino", "snowflake", "spark"):
            return f"JSON_PARSE({quoted})" if engine == "trino" else f"PARSE_JSON({quoted})"
        if self.name == "float" and engine == "mysql":
            return f"LEAST({text}, 3.4028234663852886e38)"  # its shortest decimal is a hair too large for MySQL
        if self.name.startswith("double") and engine == "sqlite":
            return {"Infinity": "9e999", "-Infinity": "-9e999"}.get(text, quoted)
        is_bare = engine in ("mysql", "sqlite", "postgres") or "COLLATE" in declared
        return quoted if is_bare else f"CAST({quoted} AS {declared})"


def plain(*numbers):
    return [f"{Decimal(number):f}" for number in numbers]


FAMILIES = [
    Family("boolean", "BOOLEAN | boolean | BOOLEAN | boolean | BOOLEAN | BOOLEAN | BOOLEAN", ["0", "1"]),
    Family(
        "small", "SMALLINT | smallint | SMALLINT | smallint | SMALLINT | INT | SMALLINT", ["-32768", "-1", "0", "32767"]
    ),
    Family(
        "big",
        "BIGINT | bigint | BIGINT | bigint | BIGINT | INTEGER | BIGINT",
        [str(n) for n in (-(2**63), 0, 4294967297, 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1)],
    ),
    Family(
        "unsigned",
        "UBIGINT | numeric(20) | BIGINT UNSIGNED | decimal(20,0) | NUMBER(20,0) | - | DECIMAL(20,0)",
        ["0", "10", str(2**63), str(2**64 - 1)],
    ),
    Family(
        "money",
        "DECIMAL(9,2) | numeric(9,2) | DECIMAL(9,2) | decimal(9,2) | NUMBER(9,2) | DECIMAL(9,2) | DECIMAL(9,2)",
        ["-0.01", "0", "0.1", "1", "10", "100", "5", "-5", "9999999.99"],
    ),
    Family(
        "share",
        "DECIMAL(4,4) | numeric(4,4) | DECIMAL(4,4) | decimal(4,4) | NUMBER(4,4) | - | DECIMAL(4,4)",
        ["0", "0.5", "-0.0001"],
    ),
    Family(
        "wide",
        "DECIMAL(38,10) | numeric | DECIMAL(65,30) | decimal(38,10) | NUMBER(38,10) | - | DECIMAL(38,10)",
        ["9" * 28 + "." + "9" * 10, "9" * 28 + "." + "9" * 9 + "8", "-0.0000000001", "0", "1" + "0" * 27],
    ),
    Family(
        "double",
        "DOUBLE | float8 | DOUBLE | double | FLOAT | REAL | DOUBLE",
        plain("0", "0.1", "0.3", "0.30000000000000004", "100", "1e-7", "-1.5e-5", "123456789.125", "1e15", "1e22"),
    ),
    Family(
        "double_far",
        "DOUBLE | float8 | DOUBLE | double | FLOAT | - | DOUBLE",
        plain("5e-324", "2.2250738585072014e-308", "-1.7976931348623157e308", "1e23", "2e23", "2.82879384806159e17"),
    ),
    Family("double_infinite", "DOUBLE | float8 | - | double | FLOAT | REAL | DOUBLE", ["Infinity", "-Infinity"]),
    Family("double_nan", "DOUBLE | float8 | - | double | FLOAT | - | DOUBLE", ["NaN", "0"]),
    Family(
        "float",
        "FLOAT | real | FLOAT | real | - | - | FLOAT",
        plain("0", "0.1", "1", "1.0000001", "16777216", "16777215", "-1234.5677", "1e10", "1e-45", "3.4028235e38"),
    ),
    Family(
        "text",
        "VARCHAR | text | TEXT | varchar | VARCHAR | TEXT | STRING COLLATE UNICODE_CI_AI",
        [
            "",
            " ",
            "a",
            "A",
            "a ",
            "á",
            "a\u0301",
            "~N",
            "~",
            "~~",
            "|",
            "~!",
            "\\",
            "'",
            '"',
            "%s",
            "a\nb",
            "🚲",
            "🚳",
            "ÿ",
        ],
    ),
    Family(
        "padded", "VARCHAR | char(5) | CHAR(5) | char(5) | VARCHAR | TEXT | CHAR(5)", ["", "a", " a", "abcde", "a\t"]
    ),
    Family(
        "binary",
        "BLOB | bytea | BLOB | varbinary | BINARY | BLOB | BINARY",
        ["", "00", "0000", "20", "ff", "c328", "5c"],
    ),
    Family(
        "date",
        "DATE | date | DATE | date | DATE | DATE | DATE",
        ["0001-01-01", "1582-10-10", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"],
    ),
    Family(
        "date_far",
        "DATE | date | - | date | - | - | DATE",
        ["0044-03-15 (BC)", "0044-03-15", "0001-12-31 (BC)", "12345-01-01"],
    ),
    Family("date_infinite", "DATE | date | - | - | - | - | -", ["infinity", "-infinity"]),
    Family(
        "timestamp",
        "TIMESTAMP | timestamp | DATETIME(6) | timestamp(6) | TIMESTAMP_NTZ | TIMESTAMP | TIMESTAMP_NTZ",
        [
            "0001-01-01 00:00:00",
            "1969-12-31 23:59:59.999999",
            "1970-01-01 00:00:00",
            "2026-03-08 02:30:00",
            "2026-03-08 02:30:00.000001",
            "2026-03-08 02:30:10.1",
            "9999-12-31 23:59:59.999999",
        ],
    ),
    Family(
        "timestamp_far",
        "TIMESTAMP | timestamp | - | timestamp(6) | - | - | TIMESTAMP_NTZ",
        ["0044-03-15 (BC) 01:02:03.5", "0044-03-15 01:02:03.5", "12345-01-01 00:00:00"],
    ),
    Family(
        "nanoseconds",
        "TIMESTAMP_NS | - | - | timestamp(12) | - | - | -",
        ["2026-03-08 02:30:00.000000001", "2026-03-08 02:30:00.000000002", "2026-03-08 02:30:00"],
    ),
    Family(
        "zoned",
        "TIMESTAMPTZ | timestamptz | TIMESTAMP(6) NULL | timestamp(6) with time zone | TIMESTAMP_TZ"
        " | TIMESTAMP | TIMESTAMP",
        ["1970-01-01 00:00:01", "2026-10-25 00:30:00", "2026-10-25 01:30:00", "2038-01-19 03:14:07.999999"],
    ),
    Family(
        "time",
        "TIME | time | TIME(6) | time(6) | TIME | - | TIME(6)",
        ["00:00:00", "00:00:00.000001", "10:20:30.5", "23:59:59.999999"],
    ),
    Family(
        "interval",
        "INTERVAL | interval | - | - | - | - | -",
        ["1 months 0 microseconds", "0 months 2592000000000 microseconds", "-14 months 1 microseconds"],
    ),
    Family(
        "uuid",
        "UUID | uuid | UUID | uuid | - | - | -",
        [
            "11111111-2222-3333-9444-555555555555",
            "14445555-5555-5555-9111-111122223333",
            "0b6f3c1e-7a52-4d09-9c3e-5fa1d2e4b870",
        ],
    ),
    Family(
        "json",
        "JSON | json | - | json | VARIANT | - | VARIANT",
        ["null", '"null"', "[]", "[null]", '{"a":1}', '{"a":"1"}'],
    ),
]


def families_on(*engines):
    return [family for family in FAMILIES if all(family.type_on(engine) for engine in engines)]


def cells(families):
    """(id, family, its index there). A row has one value, so that no other column can give a difference away."""
    return [(FAMILIES.index(family) * 100 + at, family, at) for family in families for at in range(len(family.values))]


def create_samples(database):
    """Table `original` has every value. In table `shifted`, each has given way to its neighbour."""
    engine, families = database.engine, families_on(database.engine)
    columns = ", ".join(f"c_{family.name} {family.type_on(engine)}" for family in families)
    for table, shift in (("original", 0), ("shifted", 1)):
        rows = []
        for row_id, own, at in cells(families):
            literal = own.literal(engine, own.values[(at + shift) % len(own.values)])
            rows.append(f"({row_id}, {', '.join(literal if family is own else 'NULL' for family in families)})")
        database.execute(f"CREATE TABLE {table} (id INTEGER, {columns})")
        database.execute(f"INSERT INTO {table} VALUES {', '.join(rows)}")
