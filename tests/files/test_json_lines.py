import gzip

import pyarrow
import pytest

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.sources.text import json_lines
from tests.support.files import read

LINES = (
    '{"id": 1, "v": 0.12345678901234567890123, "s": ""}\r\n\n{"s": "\\\\N", "id": 18446744073709551617, "late": true}'
)
ROWS = [("1", "0.12345678901234567890123", "", None), ("18446744073709551617", None, "\\N", "1")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("no_suffix", LINES.encode("utf-8-sig")),
        ("a.ndjson.gz", gzip.compress(LINES.encode("utf-16"))),
        ("array.json", "[\n" + LINES.replace("\r", ",") + "\n]"),
    ],
)
def test_numbers_keep_their_digits_and_late_keys_are_columns(write, name, content):
    contents = read(write(content, name), "infer")
    assert (list(contents.columns), contents.rows) == (["id", "v", "s", "late"], ROWS)


def test_nested_values_are_compared_as_json(write):
    source = write('{"id": 1, "v": {"a": [1.0, null], "b": "é"}}\n{"id": 2, "v": [0.1]}\n{"id": 3}\n', "a.jsonl")
    target = write(
        '{"id":1,"v":{"b":"\\u00e9","a":[1,null]}}\n{"id":2,"v":[0.10000000000000001]}\n{"id":3,"v":null}', "b.jsonl"
    )
    assert [difference.key for difference in reconcile(source, target, key="id").differences] == [{"id": 2}]


@pytest.mark.parametrize("as_file", [True, False])
def test_nested_values_are_compared_as_json_against_text(write, as_file):
    source = write('{"id": 1, "v": {"a": 1, "b": 2}}\n{"id": 2, "v": [1]}\n{"id": 3, "v": []}\n{"id": 4}', "a.jsonl")
    texts = ['{"b": 2.0, "a": 1}', '["1"]', "[", None]
    lines = "id\tv\n" + "".join(f"{place}\t{text or ''}\n" for place, text in enumerate(texts, 1))
    target = write(lines, "b.tsv") if as_file else pyarrow.table({"id": [1, 2, 3, 4], "v": texts})
    assert [difference.key for difference in reconcile(source, target, key="id").differences] == [{"id": 2}, {"id": 3}]
    as_written = reconcile(source, target, {"key": "id", "source_read": {"infer_types": False}, "where": "id = '1'"})
    assert as_written.totals["drifted"] == 1


def test_a_part_with_only_nulls_leaves_a_column_json(write):
    write('{"id": 1, "v": {"a": 1, "b": 2}}', "parts/a.jsonl")
    source = write('{"id": 2, "V": null}', "parts/b.jsonl").parent
    assert read(source, "infer").types["v"] == "JSON"


def test_a_row_of_nulls_is_a_row(write):
    assert read(write('{"a": null}\n{}\n', "a.jsonl")).rows == [(None,), (None,)]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ('{"v": "cut', "not valid JSON .* cut off"),
        ('{"v": 1}{"v": 2}', "not valid JSON"),
        ("[1]", "each row must be a JSON object"),
        ('{"v": 1, "v": 2}', "one key twice"),
        ('{"v": "\\ud800"}', "surrogate"),
        ('{"\\ud800": 1}', "surrogate"),
        ('{"v": ' + "[" * 100_000, "nested too deeply"),
        ('{"v": 1.234}\n{"v": "12,5"}', "Set decimal"),
    ],
    ids=range(8),
)
def test_a_bad_line_is_named(write, last, words):
    with pytest.raises(InputError, match=f"a.jsonl, line 3: .*{words}"):
        read(write('{"v": 1}\n\n' + last, "a.jsonl"), {"v": "DECIMAL"})


@pytest.mark.parametrize(
    ("limit", "text"),
    [("MAX_COLUMNS", '{"a": 1, "b": 2}'), ("MAX_ROW_BYTES", '{"a": 1}'), ("MAX_ARRAY_BYTES", '[{"a": 1}]')],
)
def test_limits(write, monkeypatch, limit, text):
    monkeypatch.setattr(json_lines, limit, 1)
    with pytest.raises(RefusedError, match=r"limit|one JSON array"):
        read(write(text, "a.jsonl"))


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [('"null"', "null", "divergent"), ('""', "null", "divergent"), ("1e5", "100000", "match")],
)
def test_json_has_its_own_null_and_numbers(write, one, other, verdict):
    lines = '{"id": 1, "v": 5}\n{"id": 2, "v": %s}\n'
    assert reconcile(write(lines % one, "a.jsonl"), write(lines % other, "b.jsonl"), key="id").verdict == verdict


@pytest.mark.parametrize(
    ("one", "other", "verdict", "warns"),
    [
        ('"1.10"', '"1.1"', "divergent", False),
        ('"1"', '"1.0"', "divergent", False),
        ('"TRUE"', '"true"', "divergent", False),
        ('"1.10"', "1.1", "divergent", False),
        ('"7"', "7", "divergent", False),
        ("1.10", "1.1", "match", False),
        ('"2026-03-08T01:00:00Z"', '"2026-03-08 02:00:00+01"', "match", False),
    ],
)
def test_two_strings_are_text_where_json_has_a_type_of_its_own(write, one, other, verdict, warns):
    lines = '{"id": 1, "v": %s}\n{"id": 2, "v": "NaN"}\n' if "." in one else '{"id": 1, "v": %s}\n'
    result = reconcile(write(lines % one, "a.jsonl"), write(lines % other, "b.jsonl"), key="id")
    assert (result.verdict, any("'v' is compared by value" in said for said in result.warnings)) == (verdict, warns)


def test_strings_are_numbers_where_an_option_says_so(write):
    source, target = write('{"id": 1, "v": "1.10"}', "a.jsonl"), write('{"id": 1, "v": "1.1"}', "b.jsonl")
    options = {"columns": {"v": {"infer_types": True}}}
    result = reconcile(source, target, {"key": "id", "source_read": options, "target_read": options})
    assert (result.verdict, result.warnings) == ("match", [])


def test_strings_are_compared_as_written_and_summed_as_numbers(write):
    source, target = write('{"id": 1, "v": "1.10"}', "a.jsonl"), write('{"id": 1, "v": "1.1"}', "b.jsonl")
    result = reconcile(source, target, {"key": "id", "aggregates": [{"name": "sum", "expr": "SUM(v)"}]})
    assert (result.totals["drifted"], float(result.aggregates[0].source)) == (1, 1.1)
