"""JSON tells a string from the value that it spells, and leaves a NULL out."""

import json

import pyarrow
import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import InputError
from tests.support.cases import nonzero_totals

VALUES = ["true", "7", "1.5", '{"a":1}', "[1]", '"x"']


def lines(*values):
    return "".join(f'{{"id": {place}, "v": {value}}}\n' for place, value in enumerate(values))


def json_table(new_database, values, declared="JSON"):
    database = new_database("duckdb")
    database.execute(f"CREATE TABLE t (id int, v {declared})")
    database.execute("INSERT INTO t VALUES (?, ?)", list(enumerate(values)))
    return Side(database.url, "t")


@pytest.mark.parametrize("beside", [[], ['"word"'], ["false", "{}"]], ids=len)
@pytest.mark.parametrize("value", VALUES)
def test_a_string_differs_from_what_it_spells(write, new_database, value, beside):
    string = write(lines(json.dumps(value), *beside), "string.jsonl")
    for other in (write(lines(value, *beside), "value.jsonl"), json_table(new_database, [value, *beside])):
        for sides in ((string, other), (other, string)):
            assert [found.key for found in reconcile(*sides, key="id").differences] == [{"id": 0}]


def test_a_column_of_every_kind_matches_by_value(write, new_database):
    written = [*VALUES, '"true"', '"null"', '""', '{"b": [1.0], "a": "é"}']
    reformatted = [*written[:-1], '{"a": "\\u00e9", "b": [1]}']
    source = write(lines(*written), "a.jsonl")
    for target in (write(lines(*reformatted), "b.jsonl"), json_table(new_database, reformatted)):
        assert reconcile(source, target, key="id").verdict == "match"


def test_the_string_null_is_not_json_null(write, new_database):
    assert reconcile(write(lines('"null"'), "a.jsonl"), json_table(new_database, ["null"]), key="id").totals["drifted"]


def test_a_string_is_not_the_list_that_it_spells(write):
    target = pyarrow.table({"id": [0], "v": [[1]]})
    assert reconcile(write(lines('"[1]"'), "a.jsonl"), target, key="id").totals["drifted"] == 1


def test_each_part_keeps_its_own_kinds(write):
    write('{"id": 0, "v": "true"}', "parts/a.jsonl")
    source = write('{"id": 1, "V": true}', "parts/b.jsonl").parent
    assert [
        found.key for found in reconcile(source, write(lines("true", "true"), "b.jsonl"), key="id").differences
    ] == [{"id": 0}]


@pytest.mark.parametrize("value", VALUES[:-1])
def test_the_warning_names_the_option_that_reads_strings_as_values(write, new_database, value):
    source = write(lines(json.dumps(value)), "a.jsonl")
    for target in (write(lines(value), "b.jsonl"), json_table(new_database, [value])):
        assert "set infer_types to true" in " ".join(reconcile(source, target, key="id").warnings)
        spec = {"key": "id", "source_read": {"columns": {"v": {"infer_types": True}}}}
        assert reconcile(source, target, spec).verdict == "match"


def test_a_filter_cannot_tell_strings_from_numbers(write):
    with pytest.raises(InputError, match="JSON strings beside numbers"):
        reconcile(write(lines('"7"'), "a.jsonl"), write(lines("7"), "b.jsonl"), {"key": "id", "where": "v > 0"})


@pytest.mark.parametrize("is_source", [True, False])
@pytest.mark.parametrize(("closed", "totals"), [([None, None], {}), ([None, 5], {"drifted": 1})])
def test_a_key_that_no_line_has_is_null(write, is_source, closed, totals):
    sides = (
        write(lines(1, 2), "a.jsonl"),
        pyarrow.table({"id": [0, 1], "v": [1, 2], "n": pyarrow.array(closed, "int8")}),
    )
    result = reconcile(*sides[:: 1 if is_source else -1], {"key": "id", "where": "n IS NULL OR n > 0"})
    assert (nonzero_totals(result), "has 'n', which is read as NULL" in result.warnings[0]) == (totals, True)


@pytest.mark.parametrize(
    ("target", "words"),
    [({"id": [0], "value": [1]}, "Pair them under rename"), ({"id": [0], "v": [1], "k": [None]}, "key column 'k'")],
)
def test_a_renamed_column_or_a_key_is_not_taken_for_null(write, target, words):
    with pytest.raises(InputError, match=words):
        reconcile(write(lines(1), "a.jsonl"), pyarrow.table(target), key=["id", "k"] if "k" in target else "id")
