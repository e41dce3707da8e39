"""Which moves from one type to another are narrower. Each list is one wide table, with a column for each move."""

from decimal import Decimal

import duckdb
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import Side, reconcile

LATIN, MB3 = " CHARACTER SET latin1", " CHARACTER SET utf8mb3"
PRELUDES = {
    "postgres": "CREATE TYPE rating AS ENUM ('G', 'it''s', 'a(9)'); CREATE TYPE few AS ENUM ('G');"
    " CREATE DOMAIN short AS varchar(5); CREATE DOMAIN shorter AS short;",
}
RATING = "ENUM('G', 'it''s', 'a(9)')"
# For each pair of engines: a source type, the target types that hold it, and those that do not.
MOVES = {
    ("mysql", "postgres"): [
        ("TINYINT(1)", "boolean; smallint", ""),
        ("TINYINT", "smallint; real; numeric(3); varchar(4)", "boolean; numeric(2); varchar(3)"),
        ("SMALLINT UNSIGNED", "integer", "smallint"),
        ("MEDIUMINT", "integer; real", "smallint"),
        ("INT", "integer; bigint; double precision; numeric(12,2)", "smallint; real; numeric(11,2); numeric(12,-1)"),
        ("INT UNSIGNED", "bigint", "integer"),
        ("BIGINT", "bigint; numeric; numeric(19); text", "smallint; integer; numeric(18); double precision"),
        ("BIGINT UNSIGNED", "numeric; numeric(20)", "bigint"),
        ("BIGINT UNSIGNED AUTO_INCREMENT UNIQUE", "bigserial", ""),
        ("YEAR", "smallint; integer; char(4)", "numeric(3)"),
        ("BIT(1)", "boolean; bit(1); bytea", ""),
        ("BIT(20)", "bit(20); varbit; integer; bytea", "bit(8); smallint; boolean"),
        ("DECIMAL(10,2)", "numeric(10,2); numeric(38,9); numeric; money", "real; float8; numeric(10,3); numeric(12,1)"),
        ("DECIMAL(5,0)", "integer; real", "smallint"),
        ("FLOAT", "real; double precision; numeric", "numeric(10,2); bigint"),
        ("DOUBLE", "double precision", "real; numeric(38,9)"),
        ("DOUBLE(8,2)", "double precision; numeric(8,2)", "numeric(7,2)"),
        ("VARCHAR(200)", "varchar(200); char(200); text; varchar; bytea", "varchar(1); shorter; rating; integer; uuid"),
        ("VARCHAR(5)" + LATIN, "shorter", "varchar(4); date"),
        ("TINYTEXT", "varchar(255)", "varchar(254)"),
        ("LONGTEXT", "text", "varchar(10000000)"),
        ("JSON", "json; jsonb; text", "varchar(100)"),
        (RATING, "rating; text; varchar(4)", "few; varchar(3)"),
        ("SET('G', 'a(9)')", "rating; rating[]; text; varchar(6)", "few; varchar(5)"),
        ("CHAR(36)", "uuid; char(36)", "char(35)"),
        ("UUID", "uuid; char(36); bytea", "varchar(20)"),
        ("BINARY(16)", "uuid; bytea", "text"),
        ("LONGBLOB", "bytea", "uuid"),
        ("DATE", "date; timestamp(0); varchar(10)", "varchar(8)"),
        ("DATETIME", "timestamp; timestamptz; timestamp(0)", "date"),
        ("DATETIME(6)", "timestamp; timestamptz(6)", "timestamp(3); timestamptz(0)"),
        ("TIMESTAMP(3) NULL", "timestamptz; timestamp(3)", "timestamp(2); date"),
        ("TIME(3)", "time; interval; text", "time(0)"),
        ("POINT", "bytea", ""),
    ],
    ("postgres", "mysql"): [
        ("boolean", "BOOLEAN; BIT(1); VARCHAR(5); INT UNSIGNED", ""),
        ("smallint", "SMALLINT; MEDIUMINT", "TINYINT; BIGINT UNSIGNED; DECIMAL(10,0) UNSIGNED; YEAR"),
        ("numeric", "DECIMAL(65,30); DECIMAL(38,9); DECIMAL(28,6)", "DECIMAL(10,2); DECIMAL(65,0); DOUBLE; BIGINT"),
        ("money", "DECIMAL(19,4); DECIMAL(19,2)", "DECIMAL(10,2); DOUBLE"),
        ("double precision", "DOUBLE", "FLOAT; DOUBLE(10,2); DOUBLE UNSIGNED"),
        ("text", "LONGTEXT; LONGBLOB; JSON", f"TEXT; VARCHAR(255); LONGTEXT{MB3}; LONGTEXT{LATIN}"),
        ("varchar(63)", "VARCHAR(63); TINYTEXT; VARBINARY(252)", f"VARCHAR(63){MB3}; VARBINARY(63)"),
        ("varchar(64)", "TEXT", "TINYTEXT"),
        ("rating", f"{RATING}; VARCHAR(4){LATIN}", "ENUM('G', 'its', 'a(9)')"),
        ("uuid", f"CHAR(36); CHAR(36){LATIN}; BINARY(16); UUID", "CHAR(30); BINARY(8)"),
        ("jsonb", "JSON; LONGTEXT", "VARCHAR(255)"),
        ("integer[]", "JSON", "TINYTEXT"),
        ("bytea", "LONGBLOB", "BLOB; VARBINARY(9)"),
        ("timestamptz", "DATETIME(6)", "DATETIME; DATE; TIMESTAMP(6) NULL"),
        ("interval", "VARCHAR(99)", "TIME(6)"),
    ],
    ("mysql", "mysql"): [
        ("TEXT" + LATIN, f"TEXT{LATIN}; MEDIUMTEXT; BLOB", "TEXT; TEXT CHARACTER SET cp1251; TEXT CHARACTER SET ascii"),
        ("TEXT" + MB3, "TEXT", "TEXT" + LATIN),
        ("LONGTEXT", "LONGTEXT", "MEDIUMTEXT"),
        ("TINYINT(1)", "TINYINT", "BIT(1)"),
    ],
    ("postgres", "postgres"): [
        ("numeric", "numeric", "numeric(38,9)"),
        ("bigint[]", "numeric[]; jsonb", "integer[]"),
        ("varchar(9)[]", "text[]; varchar(9)[]", "varchar(8)[]"),
        ("numeric(10,2)[]", "numeric[]; numeric(11,3)[]", "numeric(4,1)[]"),
        ("interval", "interval(6); interval day to second", "interval(0); interval day; varchar(2)"),
        ("text", "varchar", 'name; "char"'),
        ("double precision", "varchar(24)", "varchar(9)"),
        ("numeric", "varchar(50)", "varchar(9)"),
        ("timestamp", "varchar(26)", "varchar(19)"),
        ("timestamp(0)", "varchar(19)", ""),
        ("timestamp(3)", "timestamp", "timestamp(2)"),
    ],
    ("mysql", "duckdb"): [
        ("TINYINT(1)", "BOOLEAN", ""),
        ("INT UNSIGNED", "UINTEGER; BIGINT", "INTEGER"),
        ("INT", "INTEGER", "UBIGINT"),
        ("BIGINT UNSIGNED", "UBIGINT; HUGEINT", "BIGINT"),
        (RATING, f"VARCHAR; {RATING}", "ENUM('G')"),
        ("LONGTEXT", "VARCHAR; VARCHAR(1)", ""),
        ("DATETIME(6)", "TIMESTAMP; TIMESTAMPTZ", "TIMESTAMP_MS; DATE"),
    ],
    ("duckdb", "postgres"): [
        ("VARCHAR(200)", "varchar(200); text", "integer"),
        ("TIMESTAMP_NS", "timestamp", "timestamp(3)"),
        ("DECIMAL(10,2)[]", "numeric(10,2)[]", "real[]"),
    ],
    ("postgres", "duckdb"): [("numeric(10,2)[]", "DECIMAL(10,2)[]", ""), ("numeric", "DECIMAL(38,9)", "DOUBLE")],
    ("duckdb", "duckdb"): [
        ("TIMESTAMP_NS", "TIMESTAMP_NS", "TIMESTAMP"),
        ("STRUCT(a INT, b BIGINT)", "STRUCT(B BIGINT, A INT); JSON", "STRUCT(b INT, a BIGINT)"),
        ("MAP(INT, DOUBLE)", "MAP(BIGINT, DOUBLE)", "MAP(INT, FLOAT)"),
        ("BIGNUM", "BIGNUM", "HUGEINT; DOUBLE"),
    ],
    ("sqlite", "postgres"): [("INTEGER", "smallint", ""), ("VARCHAR(9)", "varchar(1)", ""), ("REAL", "real", "")],
    ("postgres", "sqlite"): [("numeric(30,2)", "REAL; TINYINT", ""), ("text", "VARCHAR(1)", "")],
    ("postgres", "snowflake"): [
        ("text", "VARCHAR; VARCHAR(16777216)", "VARCHAR(100)"),
        ("bigint", "INT; NUMBER(19,0)", "NUMBER(10,0); FLOAT"),
        ("bytea", "BINARY", ""),
        ("timestamptz", "TIMESTAMP_TZ", "DATE"),
    ],
    ("snowflake", "postgres"): [
        ("NUMBER(38,0)", "bigint; numeric", "integer"),
        ("VARCHAR", "text", "varchar(9)"),
        ("TIMESTAMP_NTZ", "timestamp", "timestamp(0)"),
    ],
    ("postgres", "spark"): [("varchar(9)", "STRING; VARCHAR(9)", "VARCHAR(8)"), ("bigint", "BIGINT", "INT")],
    ("postgres", "trino"): [
        ("varchar(9)", "varchar; varchar(9)", "varchar(8)"),
        ("timestamp", "timestamp(6)", "timestamp(3)"),
    ],
}


def wide_table(database, types, name="t"):
    columns = ", ".join(f"c{place} {declared}" for place, declared in enumerate(types))
    options = " CHARACTER SET utf8mb4" * (database.engine == "mysql")
    database.execute(f"{PRELUDES.get(database.engine, '')} CREATE TABLE {name} ({columns}){options}")
    return Side(database.url, name)


def narrowed(source, target):
    found = reconcile(source, target).schema_differences
    return [one.column.lower() for one in found if one.kind == "narrower_type"]


@pytest.mark.parametrize(
    ("source", "target"),
    [pytest.param(*pair, marks=[pytest.mark.slow] * (pair[1] in ("trino", "spark"))) for pair in MOVES],
)
def test_only_a_type_that_holds_less_is_narrower(new_database, source, target):
    moves = [
        (declared, other, is_narrower)
        for declared, *lists in MOVES[source, target]
        for is_narrower, others in enumerate(lists)
        for other in filter(None, others.split("; "))
    ]
    sides = [wide_table(new_database(one), [move[side] for move in moves]) for side, one in enumerate((source, target))]
    assert [moves[int(name[1:])] for name in narrowed(*sides)] == [move for move in moves if move[2]]


@pytest.mark.parametrize("engine", ["mysql", "postgres", "duckdb"])
def test_no_type_is_narrower_than_itself(new_database, engine):
    types = sorted({move[0] for (source, _), moves in MOVES.items() if source == engine for move in moves})
    assert narrowed(wide_table(new_database(engine), types), wide_table(new_database(engine), types)) == []


@pytest.mark.parametrize("form", ["parquet", "arrow", "delta"])
def test_a_files_strings_doubles_and_times_say_nothing_of_their_size(postgres, tmp_path, form):
    moves = [
        (pa.string(), "varchar(50)"),
        (pa.string(), "date"),
        (pa.float64(), "numeric(10,2)"),
        (pa.float64(), "integer"),
        (pa.timestamp("us"), "timestamp(0)"),
        (pa.int32(), "integer"),
        (pa.int64(), "integer"),
        (pa.float64(), "real"),
        (pa.decimal128(12, 2), "numeric(10,2)"),
        (pa.timestamp("us"), "date"),
    ]
    source = pa.schema([(f"c{place}", of) for place, (of, _) in enumerate(moves)]).empty_table()
    if form == "parquet":
        pq.write_table(source, source := tmp_path / "t.parquet")
    if form == "delta":
        import deltalake

        deltalake.DeltaTable.create(tmp_path / "t", source.schema)
        source = tmp_path / "t"
    assert narrowed(source, wide_table(postgres, [declared for _, declared in moves])) == ["c6", "c7", "c8", "c9"]


def test_a_frame_as_the_target_can_be_narrower():
    source = pa.table({"id": [1], "price": [Decimal("1.50")]})
    assert narrowed(source, pandas.DataFrame({"id": [1], "price": [1.5]})) == ["price"]


def test_types_that_nobody_declared_are_not_compared(postgres, tmp_path):
    postgres.execute(
        "CREATE TABLE t (id smallint, part smallint); INSERT INTO t VALUES (1, 2);"
        " CREATE VIEW v AS SELECT sum(id) AS id, sum(part) AS part FROM t"
    )
    (tmp_path / "t.csv").write_text("id,part\n1,2\n")
    (tmp_path / "t.jsonl").write_text('{"id": 1, "part": 2}\n')
    duckdb.sql(f"COPY (SELECT 1::SMALLINT AS id, 2 AS part) TO '{tmp_path}/hive' (FORMAT parquet, PARTITION_BY part)")
    files = [tmp_path / name for name in ("t.csv", "t.jsonl", "hive")]
    for source in (*files, Side(postgres.url, "v"), Side(postgres.url, query="SELECT * FROM v")):
        assert reconcile(source, Side(postgres.url, "t"), {"schema": "fail"}).passed
