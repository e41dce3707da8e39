"""A value goes to the target exactly, or its key is listed."""

import pytest

from tests.support.syncs import WRITTEN_TO, Pair, left

# The source's type in DuckDB, the target's type, values that it holds, and values that it does not.
COMMON = [
    ("DECIMAL(20, 4)", "DECIMAL(5, 2)", ["999.99", "-0.5"], ["1000", "0.001"]),
    ("DOUBLE", "SMALLINT", ["32767"], ["32768", "0.5", "NaN", "1e300"]),
    ("DOUBLE", "FLOAT4", ["0.5"], ["0.1", "1e39", "1e-50"]),
    ("DECIMAL(38, 20)", "FLOAT8", ["0.1"], ["0.10000000000000000001"]),
    ("TEXT", "INTEGER", [" 007", "1e3"], ["x", ""]),
    ("TEXT", "DATE", ["2024-02-29", "2026-01-01T00:00:00Z"], ["2026-01-01 12:00:00", "soon"]),
    ("TIMESTAMP_NS", "TIME_STAMP", ["2026-03-08 01:02:03.000004"], ["2026-03-08 01:02:03.000000004"]),
    ("DECIMAL(9, 2)", "VARCHAR(9)", ["1.50"], []),
    ("TIMESTAMPTZ", "VARCHAR(40)", ["2026-03-08 01:02:03+05"], []),
    ("BOOLEAN", "VARCHAR(9)", ["true", "false"], []),
    ("INTEGER", "BOOLEAN", ["0", "1"], ["200"]),
]
OWN = {
    "duckdb": [
        ("TEXT", "ENUM('a', 'b')", ["a"], ["A", "c"]),
        ("TIMESTAMP", "TIMESTAMP_NS", ["2026-01-01"], ["1500-01-01"]),
        ("TIMESTAMP", "TIMESTAMP_S", ["2026-01-01"], ["2026-01-01 00:00:00.5"]),
        ("BIGINT[]", "SMALLINT[]", ["[1, NULL]", "[]"], ["[40000]"]),
        ("STRUCT(a TEXT, b DOUBLE[])", "STRUCT(b DOUBLE[], a TEXT)", ['{a: "x, y", b: [0.1]}'], []),
        ("MAP(TEXT, DATE)", "MAP(TEXT, DATE)", ["{k=2026-01-01}"], []),
        ("TEXT", "JSON", ['{"a": 1.50}'], ["{a"]),
        ("TEXT", "DATE", [], ["2026-02-30"]),
        ("DOUBLE", "DECIMAL(9, 2)", ["0.25"], ["NaN"]),
    ],
    "postgres": [
        ("TEXT", "varchar(3)", ["äöü", "a\\'"], ["abcd", "abc ", "a\0"]),
        ("TEXT", "char(3)", ["a"], ["abcd"]),
        ("TEXT", "mood", ["ok"], ["OK"]),
        ("TEXT", "inet", ["10.0.0.1"], ["10.0.0.256"]),
        ("TEXT", "jsonb", ['{"b": 1, "a": [1.50]}'], ["{a", '"\\u0000"', '{"a": 1, "a": 2}']),
        ("TEXT[]", "varchar(3)[]", ['["a,b", NULL, "NU"]', "[]"], ["[abcd]"]),
        ("DECIMAL(9, 3)[]", "numeric(9, 2)[]", ["[1.5]"], ["[1.555]"]),
        ("STRUCT(n INTEGER, t TEXT)", "duo", ["{n: 1, t: x}"], []),
        ("TIMESTAMP", "timestamp(0)", ["2026-01-01", "infinity"], ["2026-01-01 00:00:00.5"]),
        ("TEXT", "date", [], ["2026-02-30"]),
        ("DOUBLE", "numeric", ["NaN", "1e100"], []),
        ("DECIMAL(9, 3)", "money", ["1.5"], ["1.555"]),
        ("INTERVAL", "interval(0)", ["1 month 2 days"], ["1 millisecond"]),
    ],
    "mysql": [
        ("TEXT", "VARCHAR(3) CHARACTER SET latin1", ["äö€"], ["abcd", "ł"]),
        ("TEXT", "VARCHAR(3) CHARACTER SET utf8mb3", ["ł"], ["🚲"]),
        ("TEXT", "CHAR(3)", ["a"], ["a "]),
        ("TEXT", "ENUM('a', 'b')", ["a"], ["A", "1"]),
        ("TEXT", "SET('a', 'b')", ["a,b", ""], ["c", "b,a", "a,a"]),
        ("BLOB", "BINARY(2)", ["ab"], ["a", "abc"]),
        ("INTEGER", "TINYINT UNSIGNED", ["255"], ["-1"]),
        ("INTEGER", "YEAR", ["2026"], ["26"]),
        ("DOUBLE", "DOUBLE", ["5e-324"], ["NaN", "-inf"]),
        ("DOUBLE", "DOUBLE(9, 2)", ["0.25"], ["0.125"]),
        ("TIMESTAMP", "DATETIME", ["2026-01-01"], ["2026-01-01 00:00:00.5", "infinity", "12345-01-01"]),
        ("TIMESTAMPTZ", "TIMESTAMP NULL", ["2038-01-19 03:14:07Z"], ["2040-01-01Z", "1970-01-01Z"]),
        ("TEXT", "DATE", [], ["2026-02-30", "2026-13-01"]),
    ],
}
STAMPS = {"mysql": "DATETIME(6)"}


def planted(source, target, cases):
    """A row for each value, with its own column. Odd rows are missing from the target, and the others are NULL."""
    source.execute(f"CREATE TABLE src (id INTEGER, {', '.join(f'c{n} {case[0]}' for n, case in enumerate(cases))})")
    types = (case[1].replace("TIME_STAMP", STAMPS.get(target.engine, "TIMESTAMP")) for case in cases)
    target.execute(f"CREATE TABLE tgt (id INTEGER, {', '.join(f'c{n} {of}' for n, of in enumerate(types))})")
    values = [(n, text, text in case[2]) for n, case in enumerate(cases) for text in case[2] + case[3] for _ in "ab"]
    with source.connect() as connection:
        for key, (n, text, _) in enumerate(values):
            connection.execute(
                f"INSERT INTO src (id, c{n}) VALUES (?, ?)", [key, text.replace("Z", " 00:00:00Z", len(text) == 11)]
            )
    target.execute(f"INSERT INTO tgt (id) VALUES {', '.join(f'({key})' for key in range(0, len(values), 2))}")
    return values


def test_each_value_is_written_exactly_or_listed(duck, target):
    if target.engine == "postgres":
        target.execute("CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE duo AS (t text, n integer)")
    cases = COMMON + OWN[target.engine]
    values, pair = planted(duck, target, cases), Pair(duck, target, {"key": "id"})
    before, result = pair.stored(), pair.sync(max_change="100%")
    unfit = [key for key, (_, _, fits) in enumerate(values) if not fits]
    (listed,) = left(result).values()
    assert [(cases[values[key][0]][1], values[key][1]) for key in sorted({*listed} ^ {*unfit})] == []
    assert {(group.reason, group.column) for group in result.left} == {
        ("does_not_fit", f"c{values[k][0]}") for k in unfit
    }
    assert [difference.key["id"] for difference in pair.reconcile().differences] == unfit
    pair.undo(result.digest)
    assert pair.stored() == before


def test_a_time_is_written_in_the_targets_own_zone(duck, postgres):
    duck.execute(
        "CREATE TABLE src AS FROM (VALUES (1, TIMESTAMPTZ '2026-07-01 12:00:00.5Z'), (2, '2026-10-25 00:30:00Z'),"
        " (3, '2026-10-25 01:30:00Z')) AS v (id, seen)"
    )
    postgres.execute("CREATE TABLE tgt (id integer, seen timestamp)")
    pair = Pair(duck, postgres, {"key": "id", "rules": {"seen": {"timezone": "Europe/Berlin"}}})
    result, rows = pair.sync_and_undo("CAST(seen AS text)")
    # The repeated hour has two instants for one local time, and only one reads back.
    assert (sorted(rows), result.keys_left) == ([("2026-07-01 14:00:00.5",), ("2026-10-25 02:30:00",)], 1)


QUICK = [("duckdb", 2500), ("postgres", 30)]


@pytest.mark.parametrize(
    ("target", "rows"),
    [
        pytest.param(engine, rows, marks=[pytest.mark.slow] * ((engine, rows) not in QUICK))
        for engine in WRITTEN_TO
        for rows in (3, 30, 2500)
    ],
    indirect=["target"],
)
def test_a_csv_source_and_hostile_names(tmp_path, target, rows):
    """DuckDB loads many lines another way, and PostgreSQL matches their NULLs another way."""
    quote = "`" if target.engine == "mysql" else '"'
    odd = f"{quote}a b'; --{quote}"
    target.execute(f"CREATE TABLE tgt (id INTEGER, {odd} VARCHAR(40), integrity_line INTEGER, paid BOOLEAN)")
    target.execute(f"INSERT INTO tgt (id) VALUES {', '.join(f'({key})' for key in range(rows))}, (NULL)")
    lines = [f"{key},x'); DROP TABLE tgt; -- \\ %s,{key or ''},1" for key in range(2 * rows)]
    (file := tmp_path / "source.csv").write_text("\n".join(["id,a b'; --,integrity_line,paid", *lines, ",none,,0"]))
    result, held = Pair(str(file), target, {"key": "id"}).sync_and_undo(f"{odd}, paid", max_change="100%")
    assert (result.inserted, result.updated) == (rows, rows + 1)
    assert held == {("x'); DROP TABLE tgt; -- \\ %s", True): 2 * rows, ("none", False): 1}
