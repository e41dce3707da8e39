"""Type pairs and formats that migrations and exports make: each equals its own value, and not its neighbour."""

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import InputError


def table(new_database, engine, declared, *values):
    database = new_database(engine)
    rows = ", ".join(f"({place}, {value})" for place, value in enumerate(values))
    mode = "SET sql_mode = ''; " * (engine == "mysql")
    database.execute(f"{mode}CREATE TABLE t (id int, v {declared}); INSERT INTO t VALUES {rows}")
    return Side(database.url, "t")


def differing(source, target, **spec):
    return [found.key["id"] for found in reconcile(source, target, {"key": "id", **spec}).differences]


@pytest.mark.parametrize(
    ("engine", "declared", "value", "same", "others"),
    [
        ("duckdb", "INTERVAL", "'1 hour'", "-1 days +25:00:00", ["01:00:00 junk", "01:00:00 1 day", "-01:00:00"]),
        ("duckdb", "INTERVAL", "'-1 hour'", '"-1 day, 23:00:00"', ["-1 days -23:00:00", "1 hour"]),
        ("duckdb", "INTERVAL", "'1 microsecond'", "0 days 00:00:00.000001000", ["0.0005 ms", "00:00:00.0000011"]),
        ("duckdb", "INTERVAL", "'90 minutes'", "1.5 hours", ["1.5 hours ago", "1:30:01"]),
        ("duckdb", "INTERVAL", "'0 seconds'", "0", ["ago", "@", "99999999999999999999:00:00"]),
        ("duckdb", "DATE", "'0044-03-15 (BC)'", "0044-03-15 BC", ["0044-03-15", "0043-03-15 BC"]),
        ("postgres", "timestamptz", "'0044-03-15 10:00 BC'", "0044-03-15 15:41:16+05:41:16 BC", ["0044-03-15 10:00"]),
        ("duckdb", "DOUBLE", "'1e23'", "9.999999999999999e+22", ["9.999999999999998e+22", "99999999999999990000000"]),
        ("duckdb", "FLOAT", "'33554450'", "3.3554448e+07", ["3.3554449e+07"]),
        ("postgres", "char(4)", "'a'", "a   ", [" a", "a\t"]),
        ("mysql", "datetime(6)", "'0000-00-00'", "0000-00-00 00:00:00.000000", ["", "0000-00-00 00:00:00.1"]),
        ("mysql", "date", "'2026-00-00'", "2026-00-00", ["0000-00-00", "2026-01-01"]),
    ],
)
def test_a_cell_against_a_type(new_database, tmp_path, engine, declared, value, same, others):
    path = tmp_path / "cells.csv"
    path.write_text("id,v\n" + "".join(f"{place},{cell}\n" for place, cell in enumerate([same, *others])))
    target = table(new_database, engine, declared, *[value] * (1 + len(others)))
    assert differing(path, target) == list(range(1, 1 + len(others)))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("mysql", "time(6)", "'-00:00:00.5'", "'00:00:00.5'"), ("duckdb", "INTERVAL", "'-0.5 seconds'")),
        (("postgres", "time", "'24:00'", "'00:00'"), ("postgres", "interval", "'1 day'")),
        (("postgres", "varbit", "B'1010'", "B'10'"), ("duckdb", "INTEGER", "10")),
        (("duckdb", "BIT", f"'{'1' * 64}'", f"'{'1' * 65}'"), ("mysql", "bit(64)", str(2**64 - 1))),
        (("postgres", "timestamptz[]", "'{infinity}'", "'{-infinity}'"), ("duckdb", "TIMESTAMPTZ[]", "['infinity']")),
        (("postgres", "bit(1)", "B'1'", "B'0'"), ("duckdb", "BOOLEAN", "true")),
        (("postgres", "timetz", "'07:30+00'", "'07:30+00:30'"), ("mysql", "time", "'07:30'")),
    ],
)
def test_a_type_against_the_one_that_it_was_moved_to(new_database, one, other):
    sides = table(new_database, *one), table(new_database, *other, other[-1])
    assert differing(*sides) == differing(*sides[::-1]) == [1]


def test_a_fraction_of_nine_digits_is_not_rounded(new_database, tmp_path):
    path = tmp_path / "cells.csv"
    path.write_text("id,v\n0,31-DEC-9999 00.00.01.500000000\n1,01-NOV-2022 00.00.01.000000001\n")
    target = table(new_database, "duckdb", "TIMESTAMP", "'9999-12-31 00:00:01.5'", "'2022-11-01 00:00:01'")
    assert differing(path, target, source_read={"date_format": "%d-%b-%Y %H.%M.%S.%f"}) == [1]


def test_a_year_before_our_era_is_not_later_than_a_cutoff(new_database):
    source = table(new_database, "duckdb", "DATE", "NULL", "'3000-01-01 (BC)'")
    target = table(new_database, "duckdb", "DATE", "NULL")
    assert differing(source, target, cutoff={"column": "v", "at": "2026-03-08"}) == [1]


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_column_with_no_values_has_no_type(new_database, engine):
    dates = table(new_database, "duckdb", "DATE", "NULL", "'2026-03-08'")
    assert differing(table(new_database, engine, "double precision", "NULL", "NULL"), dates) == [1]
    with pytest.raises(InputError, match="no rule compares those"):
        differing(table(new_database, engine, "double precision", "NULL", "1"), dates)
