"""Each pattern where it holds, and where it nearly holds."""

import pytest

ROWS = """
    SELECT range AS id, (range + 0.1234)::DECIMAL(12,4) AS amount, repeat('é', range + 1) AS name, NULL::TEXT AS note,
           TIMESTAMP '2026-03-01 00:00:07.25' + INTERVAL (range % 5) DAY + INTERVAL (range) MINUTE AS seen
    FROM range(100)"""


def patterns(compare, target):
    return {pattern.name: pattern for pattern in compare(ROWS, f"WITH r AS ({ROWS}) {target}").patterns}


@pytest.mark.parametrize(
    ("name", "column", "change", "stray", "sentence", "rule"),
    [
        ("time_shift", "seen", "seen + INTERVAL 2 HOUR", "seen + INTERVAL 121 MINUTE",
         "seen is 2 hours later, in all 100 rows where it differs.", None),
        ("time_precision", "seen", "date_trunc('day', seen)", "seen + INTERVAL 1 HOUR",
         "seen keeps only whole days, in all 100 rows where it differs.", None),
        ("cut", "name", "left(name, 50)", "left(name, 49)",
         "name is cut at 50 characters, in all 50 rows where it differs.", None),
        ("rounded", "amount", "round(amount, 2)", "round(amount, 2) + 0.01",
         "amount is rounded to 2 places, in all 100 rows where it differs.", {"tolerance": "0.005"}),
        ("sign_flipped", "amount", "-amount", "amount + 1",
         "amount has the opposite sign, in all 100 rows where it differs.", None),
        ("scaled", "amount", "amount * 100", "amount * 10",
         "amount is 100 times larger, in all 100 rows where it differs.", None),
        ("offset", "amount", "amount + 3", "amount + 4",
         "amount is higher by one amount, in all 100 rows where it differs.", None),
    ],
)  # fmt: skip
def test_a_pattern_with_a_parameter_must_hold_for_every_row(compare, name, column, change, stray, sentence, rule):
    target = f"WITH r AS ({ROWS}) SELECT * REPLACE ({change} AS {column}) FROM r"
    (pattern,) = compare(ROWS, target).patterns
    assert (pattern.name, pattern.sentence) == (name, sentence)
    assert bool(pattern.rule) == bool(rule)
    if rule:
        assert pattern.rule == f"rules: {{{column}: {{tolerance: {rule['tolerance']}}}}}"
        assert compare(ROWS, target, rules={column: rule}).passed
    assert name not in patterns(compare, f"SELECT * REPLACE (IF(id = 77, {stray}, {change}) AS {column}) FROM r")


@pytest.mark.parametrize(
    ("name", "column", "change", "near_miss"),
    [
        ("null_became_empty", "note", "''", "' '"),
        ("null_spelled_out", "note", "'None'", "'Nones'"),
        ("nulled", "name", "NULL::VARCHAR", "''"),
        ("whitespace", "name", "name || ' '", "name || ' .'"),
        ("letter_case", "name", "upper(name)", "replace(name, 'é', 'E')"),
        ("wrong_encoding", "name", "replace(name, 'é', 'Ã©')", "replace(name, 'é', 'Ã¨')"),
    ],
)
def test_a_pattern_that_one_row_shows_counts_only_those_rows(compare, name, column, change, near_miss):
    mixed = patterns(compare, f"SELECT * REPLACE (IF(id < 99, {change}, {near_miss}) AS {column}) FROM r")[name]
    assert (mixed.count, mixed.column) == (99, column)
    assert "99 of the 100 rows" in mixed.sentence
    assert name not in patterns(compare, f"SELECT * REPLACE ({near_miss} AS {column}) FROM r")


def test_missing_rows_on_one_date(compare):
    pattern = patterns(compare, "FROM r WHERE id % 5 <> 2")["one_date"]
    assert (pattern.count, pattern.column, pattern.detail) == (20, "seen", "It is 2026-03-03 in UTC.")
    assert patterns(compare, "FROM r WHERE id % 5 <> 2 AND id <> 0") == {}


def test_one_date_is_no_pattern_in_a_table_of_one_date(compare):
    rows = "SELECT range AS id, DATE '2026-03-01' AS day FROM range(100)"
    assert compare(rows, f"{rows} WHERE range % 5 > 0").patterns == []


def test_missing_rows_in_one_key_range(compare):
    assert patterns(compare, "FROM r WHERE id NOT BETWEEN 40 AND 59")["key_range"].detail == "It runs from 40 to 59."
    assert patterns(compare, "FROM r WHERE id NOT BETWEEN 40 AND 59 OR id = 50") == {}
    sparse = "SELECT range * 10 AS id FROM range(100)"
    assert [pattern.name for pattern in compare(sparse, f"{sparse} WHERE range < 90").patterns] == ["key_range"]


def test_a_batch_loaded_twice(compare):
    assert patterns(compare, "FROM r UNION ALL FROM r WHERE id >= 90")["loaded_twice"].count == 10
    assert "whole table" in patterns(compare, "FROM r UNION ALL FROM r")["loaded_twice"].sentence
    unlike = "FROM r UNION ALL SELECT * REPLACE (IF(id = 95, 'x', name) AS name) FROM r WHERE id >= 90"
    assert "loaded_twice" not in patterns(compare, unlike)
    assert "loaded_twice" not in patterns(compare, "FROM r UNION ALL FROM r WHERE id % 7 = 0")
