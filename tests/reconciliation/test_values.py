"""When two values are the same. Each pair is tried as a value and as a key, in both directions."""

import duckdb
import numpy
import pyarrow
import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile
from tests.support.cases import nonzero_totals

SAME = [
    ("1.50::DECIMAL(9,2)", "1.5::DECIMAL(38,20)"),
    ("0.5::DECIMAL(1,1)", "0.5::DECIMAL(30,2)"),
    ("-1::TINYINT", "-1::HUGEINT"),
    ("100::INTEGER", "100.00::DECIMAL(9,2)"),
    ("18446744073709551615::UBIGINT", "18446744073709551615::DECIMAL(20,0)"),
    ("'1e40'::DOUBLE", "'10000000000000000303786028427003666890752'::BIGNUM"),
    ("'-0.0'::DOUBLE", "0::DOUBLE"),
    ("'nan'::DOUBLE", "'-nan'::FLOAT"),
    ("0.1::DOUBLE", "0.1::DECIMAL(5,3)"),
    ("0.1::FLOAT", "0.1::DECIMAL(5,3)"),
    ("1e-7::DOUBLE", "'0.0000001'"),
    ("1e300::DOUBLE", "'1E+300'"),
    ("'-inf'::DOUBLE", "'-Infinity'"),
    ("9223372036854775808::DOUBLE", "9223372036854775808::HUGEINT"),
    ("1073741824::FLOAT", "1073741824"),
    ("true", "1"),
    ("false", "'f'"),
    ("7", "' +007.0 '"),
    ("DATE '2026-03-01'", "TIMESTAMP '2026-03-01 00:00:00'"),
    ("DATE '2026-03-01'", "TIMESTAMP_NS '2026-03-01 00:00:00'"),
    ("DATE '2026-03-01'", "'2026-03-01'"),
    ("DATE 'infinity'", "TIMESTAMP_NS 'infinity'"),
    ("TIMESTAMPTZ '2026-03-01 09:00:00+08'", "TIMESTAMP_S '2026-03-01 01:00:00'"),
    ("TIMESTAMP_NS '2026-03-01 01:00:00.1234567'", "'2026-03-01T03:00:00.123456700+02:00'"),
    ("TIME '01:02:00'", "'1:02'"),
    ("INTERVAL 1 DAY", "INTERVAL 24 HOUR"),
    ("INTERVAL 14 MONTH", "'1 year 2 months'"),
    ("'0b6f3c1e-7a52-4d09-9c3e-5fa1d2e4b870'::UUID", "'0B6F3C1E-7A52-4D09-9C3E-5FA1D2E4B870'"),
    ("'0b6f3c1e-7a52-4d09-9c3e-5fa1d2e4b870'::UUID", "unhex('0b6f3c1e7a524d099c3e5fa1d2e4b870')"),
    ("""'{"a": 1.0, "b": [1e2]}'::JSON""", """'{"b":[100],"a":1}'"""),
    ("""'{"a": 1, "b": "\\u00e9"}'::JSON""", """'{"b":"é","a":1}'::JSON"""),
    ("[1, NULL]", "[1.00, NULL]"),
    ("[1, 2]", "'[1, 2]'"),
    ("[0.1, NULL, 1e-7, 'nan', 1234.5678]::FLOAT[5]", "'[0.1, null, 1e-7, NaN, 1234.5677]'"),
    (
        "[{'a': [0.1::FLOAT], 'it''s': MAP {0.2::FLOAT: 0.3::FLOAT}}, NULL, {'a': NULL, 'it''s': NULL}]",
        """'[{"a": [0.1], "it''s": {"0.2": 0.3}}, null, {"a": null, "it''s": null}]'::JSON""",
    ),
    ("{'a': 1, 'b': [DATE '2026-01-01']}", "{'B': [TIMESTAMP '2026-01-01'], 'a': 1.0}"),
    ("MAP {'a': 1, 'b': 2}", "MAP {'b': 2, 'a': 1}"),
    ("'abc'::BLOB", "'abc'"),
    ("'a'::ENUM('b', 'a')", "'a'"),
    ("NULL::DATE", "NULL::VARCHAR"),
]
DIFFERENT = [
    ("41.37", "41"),
    ("0.1::DOUBLE", "0.10000000000000001::DECIMAL(20,17)"),
    ("9007199254740992::DOUBLE", "9007199254740993"),
    ("9223372036854775808::DOUBLE", "9223372036854776000::HUGEINT"),
    ("1e300::DOUBLE", "'inf'::FLOAT"),
    ("'nan'::DOUBLE", "NULL::DOUBLE"),
    ("true", "2"),
    ("10", "'10.4'"),
    ("10", "'1_0'"),
    ("16", "'0x10'"),
    ("1.23::DECIMAL(9,2)", "'1.234'"),
    ("NULL::INTEGER", "'junk'"),
    ("NULL::INTEGER", "''"),
    ("NULL::VARCHAR", "''"),
    ("'é'", "'e' || chr(769)"),
    ("'a'", "'a '"),
    ("'a' || chr(0) || 'b'", "'a' || chr(0) || 'c'"),
    ("DATE '2026-03-01'", "TIMESTAMP '2026-03-01 00:00:00.000001'"),
    ("DATE '2026-03-01'", "'2026-03-01 08:00'"),
    ("DATE '2026-03-01'", "'2026-03-01 and more'"),
    ("TIMESTAMP '2026-03-01 01:00:00'", "'2026-03-01 01:00:00+02'"),
    ("TIMESTAMP '2026-03-01 01:00:00.123456'", "TIMESTAMP_NS '2026-03-01 01:00:00.123456001'"),
    ("TIMESTAMP '2026-03-01 01:00:00.123456'", "'2026-03-01 01:00:00.1234561'"),
    ("TIMESTAMPTZ '2026-03-01 01:00:00.123456'", "'2026-03-01 01:00:00.123456001'::TIMESTAMPTZ_NS"),
    ("INTERVAL 1 MONTH", "INTERVAL 30 DAY"),
    ("'null'::JSON", "NULL::JSON"),
    ("'[9007199254740993]'::JSON", "'[9007199254740992]'"),
    ("""'{"a": 1}'::JSON""", """'{"a": "1"}'::JSON"""),
    ("""'{"a": 1, "a": 2}'::JSON""", """'{"a": 2}'::JSON"""),
    ("['a,b']", "['a', 'b']"),
    ("['null']", "[NULL::VARCHAR]"),
    ("[[1], []]", "[[1], NULL]"),
    ("[1, 2]", "[2, 1]"),
    ("[0.1::FLOAT]", "'[0.10000001]'"),
    ("[16777216::FLOAT]", "'[16777217]'"),
    ("MAP {'a': NULL::INTEGER}", "MAP([]::VARCHAR[], []::INTEGER[])"),
    ("'a'::BLOB", "'61'"),
    ("union_value(a := 1)::UNION(a INT, b INT)", "union_value(b := 1)::UNION(a INT, b INT)"),
    ("'01'::BIT", "'001'::BIT"),
]


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("values") / "empty.duckdb"
    duckdb.connect(path).close()
    return path


def totals(database, source, target, key="id", **spec):
    """The second row differs, so that the first is compared by its values as well as by its hash."""
    queries = [f"SELECT 1 AS id, {value} AS v" for value in (source, target)]
    alone = reconcile(*(Side(database, query=query) for query in queries), {"key": key, **spec})
    queries[0] += " UNION ALL SELECT 2, NULL"
    beside = reconcile(*(Side(database, query=query) for query in queries), {"key": key, **spec})
    beside.totals["missing"] -= 1
    assert alone.totals == beside.totals
    return nonzero_totals(alone)


@pytest.mark.parametrize(("one", "other"), SAME)
def test_same(database, one, other):
    assert totals(database, one, other) == {}
    assert totals(database, other, one, key=["id", "v"]) == {}


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different(database, one, other):
    assert totals(database, one, other) == {"drifted": 1}
    assert totals(database, other, one, key=["id", "v"]) == {"missing": 1, "extra": 1}


def test_floats_of_two_widths_are_compared_at_the_sources(database):
    assert totals(database, "0.1::FLOAT", "0.1::DOUBLE") == {}
    assert totals(database, "0.1::FLOAT", "0.1::FLOAT::DOUBLE") == {}
    assert totals(database, "0.1::DOUBLE", "0.1::FLOAT") == {"drifted": 1}
    assert totals(database, "'inf'::FLOAT", "1e300::DOUBLE") == {"drifted": 1}


@pytest.mark.parametrize(
    ("source", "target", "rule", "same"),
    [
        ("' a' || chr(9)", "'a'", {"trim": True}, True),
        ("'a b'", "'ab'", {"trim": True}, False),
        ("'ΟΔΟΣ'", "'οδος'", {"ignore_case": True}, True),
        ("'é'", "'e'", {"ignore_case": True}, False),
        ("''", "NULL::VARCHAR", {"empty_is_null": True}, True),
        ("' '", "NULL::VARCHAR", {"empty_is_null": True}, False),
        ("' '", "NULL::INTEGER", {"empty_is_null": True, "trim": True}, True),
        ("10.00", "10.01", {"tolerance": 0.01}, True),
        ("10.00", "10.010000000000000000000001", {"tolerance": 0.01}, False),
        ("1.1::DOUBLE", "1.11::DOUBLE", {"tolerance": 0.01}, True),
        ("1e30::HUGEINT", "1e30::HUGEINT + 2", {"tolerance": 1}, False),
        ("'nan'::DOUBLE", "1::DOUBLE", {"tolerance": 1e300}, False),
        ("'inf'::DOUBLE", "1::DOUBLE", {"relative_tolerance": 1}, False),
        ("NULL::INTEGER", "0", {"tolerance": 1}, False),
        ("1000", "'1_000'", {"tolerance": 1}, False),
        ("100", "101", {"relative_tolerance": "1%"}, True),
        ("99", "100", {"relative_tolerance": 0.01}, False),
        ("99", "100", {"relative_tolerance": 0.01, "tolerance": 1}, True),
        ("TIMESTAMP '2026-01-01 00:00:00'", "TIMESTAMP '2026-01-01 00:00:01'", {"tolerance": "1 second"}, True),
        ("TIMESTAMP '2026-01-01'", "TIMESTAMP_NS '2026-01-01 00:00:01.000000001'", {"tolerance": "1 second"}, False),
        ("DATE '2026-01-01'", "DATE '2026-01-02'", {"tolerance": "1 day"}, True),
        ("TIME '01:00:00'", "TIME '01:00:02'", {"tolerance": "1 second"}, False),
        ("TIMESTAMP '2026-07-01 12:00'", "TIMESTAMPTZ '2026-07-01 10:00:00Z'", {"timezone": "Europe/Berlin"}, True),
        ("TIMESTAMP '2026-07-01 12:00'", "TIMESTAMPTZ '2026-07-01 12:00:00Z'", {"timezone": "Europe/Berlin"}, False),
        ("'2026-01-01 12:00'", "TIMESTAMPTZ '2026-01-01 11:00:00Z'", {"timezone": "Europe/Berlin"}, True),
        ("TIMESTAMP '2026-03-29 02:30'", "TIMESTAMP '2026-03-29 03:30'", {"timezone": "Europe/Berlin"}, False),
    ],
)
def test_rules(database, source, target, rule, same):
    assert totals(database, source, target, rules={"v": rule}) == ({} if same else {"drifted": 1})


@pytest.mark.parametrize(
    ("source", "target"), [("1", "DATE '2026-01-01'"), ("{'a': 1}", "{'b': 1}"), ("[1]", "[TIME '01:00:00']")]
)
def test_types_that_no_rule_relates_are_refused_by_name(database, source, target):
    with pytest.raises(IntegrityError, match=r"Column 'v' is .* no rule compares"):
        totals(database, source, target)


def test_every_32_bit_float_equals_its_shortest_decimal():
    random = numpy.random.default_rng(7)
    any_bits = random.integers(0, 2**32, 3000, dtype=numpy.uint32).view(numpy.float32)
    floats = numpy.concatenate([any_bits, (random.integers(0, 10**7, 3000) / 32).astype(numpy.float32)])
    ids = range(len(floats))
    source, target = pyarrow.table({"id": ids, "v": floats}), pyarrow.table({"id": ids, "v": list(map(str, floats))})
    assert reconcile(source, target, key="id").differences == []
    lists = pyarrow.table(
        {"id": ids, "v": pyarrow.array([[value] for value in floats], pyarrow.list_(pyarrow.float32()))}
    )
    texts = pyarrow.table({"id": ids, "v": [f"[{value!s}]".replace("nan", "NaN") for value in floats]})
    assert reconcile(lists, texts, key="id").differences == []
