"""Lists, structs and maps in the cells of text files."""

import json

import duckdb
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.probe.engines.duckdb.types import logical_type
from airflow_provider_integrity.sources.values.nested import _shape, read_nested_as

AWKWARD = st.none() | st.sampled_from(["NULL", "null", "1", "true"]) | st.text(" \t\n\\'\",:=[]{}()aé", max_size=4)
NESTED = st.lists(st.none() | st.fixed_dictionaries({"s": AWKWARD, "tags": st.lists(AWKWARD, max_size=3)}), max_size=3)
DECLARED = "STRUCT(s VARCHAR, tags VARCHAR[])[]"
SHAPE = json.dumps(_shape(logical_type(duckdb.sqltype(DECLARED))))


@settings(max_examples=300)
@given(NESTED)
def test_duckdbs_text_is_read_back(value):
    [(text,)] = duckdb.execute(f"SELECT CAST(CAST(? AS JSON) AS {DECLARED})::VARCHAR", [json.dumps(value)]).fetchall()
    assert json.loads(read_nested_as(text, SHAPE)) == value


def test_postgresqls_text_is_read_back(postgres):
    postgres.execute("CREATE TYPE pair AS (s text, tags text[])")
    with postgres.connect() as connection:

        @settings(max_examples=300)
        @given(NESTED)
        def check(value):
            query = "SELECT v::text FROM json_to_record(%s) AS r(v pair[])"
            [(text,)] = connection.execute(query, [json.dumps({"v": value})]).fetchall()
            assert json.loads(read_nested_as(text, SHAPE)) == value

        check()


@pytest.mark.parametrize(
    ("declared", "value", "same", "other"),
    [
        ("INTEGER[]", "[1, NULL]", "[0:1]={1,NULL}", "{1,0}"),
        ("INTEGER[]", "[7]", '["7"]', '["007"]'),
        ("INTEGER[][]", "[[1], [2]]", "{{1},{2}}", "{1,2}"),
        ("VARCHAR[]", "['NULL']", '{"NULL"}', "{NULL}"),
        ("VARCHAR[]", "['a', 'b']", "['a', 'b']", "['a, b']"),
        ("VARCHAR[]", "['']", '{""}', "{}"),
        ("BOOLEAN[]", "[true]", "{t}", '["true"]'),
        ("DOUBLE[]", "['-inf', '0.1']", "{-Infinity,0.1}", "{-Infinity,0.10000000000000001}"),
        ("TIMESTAMPTZ[]", "['2026-03-08 14:05:00+00']", '{"2026-03-08 19:50:00+05:45"}', '["2026-03-08T14:05:00-01"]'),
        ("TIMESTAMP[]", "['2026-03-08 14:05:00']", '["2026-03-08T14:05:00.000"]', '["2026-03-08T14:05:00.0000001"]'),
        ("STRUCT(a INT, b INT)", "{a: 1, b: NULL}", '{"A": 1}', '{"a": 1, "c": 2}'),
        ("STRUCT(a INT, b INT)", "{a: 1, b: NULL}", "(1,)", '{"a": 2, "a": 1}'),
        ("STRUCT(a INT, b INT)", "{a: NULL, b: NULL}", "{}", "(,,)"),
        ("MAP(VARCHAR, INT)", "MAP {'k': NULL}", "{k=NULL}", "{}"),
    ],
)
def test_a_cell_equals_only_the_value_that_it_spells(write, new_database, declared, value, same, other):
    database = new_database("duckdb")
    database.execute(f"CREATE TABLE t (id int, v {declared}); INSERT INTO t VALUES (1, {value}), (2, {value})")
    source = write(f"id\tv\n1\t{same}\n2\t{other}\n", "a.tsv")
    result = reconcile(source, Side(database.url, "t"), {"key": "id", "source_read": {"quote": "none"}})
    assert [found.key for found in result.differences] == [{"id": 2}]


@pytest.mark.parametrize(("written", "value"), [("{}", []), ("[1]", ["1"])])
def test_json_lines_hold_only_json(write, written, value):
    target = pyarrow.table({"id": [1], "v": pyarrow.array([value], pyarrow.list_(pyarrow.string()))})
    assert reconcile(write(f'{{"id": 1, "v": {written}}}', "a.jsonl"), target, key="id").totals["drifted"] == 1


@settings(max_examples=200)
@given(NESTED)
def test_the_text_that_pandas_writes_is_read_back(value):
    value = [{"s": "plain", "tags": [None, "None", "\x01\u2028"]}, *value]
    assert json.loads(read_nested_as(str(value), SHAPE)) == value


@pytest.mark.parametrize(
    ("text", "declared", "value"),
    [
        ("[1, None, -inf]", "DOUBLE[]", "[1,null,-Infinity]"),
        ("{'a': True}", "STRUCT(a BOOLEAN)", '{"a":true}'),
        ("[None, 'a,b']", "VARCHAR[]", '["None","a,b"]'),
        ("[1, Nonesuch]", "DOUBLE[]", None),
    ],
)
def test_pythons_words_are_read_where_duckdb_would_not_write_them(text, declared, value):
    assert read_nested_as(text, json.dumps(_shape(logical_type(duckdb.sqltype(declared))))) == value
