"""On a server, each part of a shared expression has the value that it has in DuckDB, or is warned of by name."""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from airflow_provider_integrity.model.spec import Spec
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import numbered
from airflow_provider_integrity.reconciliation.columns.pairing import ColumnMap
from airflow_provider_integrity.reconciliation.expressions.binding import parse
from airflow_provider_integrity.sources.locations import open_database
from tests.support.engines import PUSHDOWN
from tests.support.servers import make_database
from tests.support.shared_expressions import AGGREGATES, VALUES, listed, load

SERVERS = [*PUSHDOWN, "mysql9", "databricks"]
PER_QUERY = 40


@pytest.fixture(scope="module", params=SERVERS)
def databases(request, tmp_path_factory):
    made = [make_database(request, engine, tmp_path_factory.mktemp("shared")) for engine in ("duckdb", request.param)]
    for database in made:
        load(database, like=made[1].engine)
    return made


@pytest.fixture
def relations(databases):
    with Session() as session:
        yield tuple(open_database(session, database.url).table("t") for database in databases)


def bound(relations, side, text):
    """The expression for that side, and its warnings."""
    warnings = relations[side].engine.session.warnings
    warnings.clear()
    node = parse(text, None, side, relations[side], ColumnMap(relations, Spec()), "filter").bind(relations)
    return node, list(warnings)


def plain(value, digits):
    if isinstance(value, str) and re.fullmatch(
        r"-?\d+\.\d+|.*\de[+-]\d+|nan", value
    ):  # Snowflake's floats come as text
        value = float(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, float | Decimal) and math.isnan(value):
        return "NaN"
    if isinstance(value, float | Decimal | int) and digits:
        return float(f"{float(value):.{digits}g}")
    return Decimal(repr(value)) if isinstance(value, float) else value


def answers(relations, side, texts, by_row):
    found = {}
    for at in range(0, len(texts), PER_QUERY):
        batch = texts[at : at + PER_QUERY]
        nodes = [bound(relations, side, text)[0] for text in ["id" if by_row else "COUNT(*)", *batch]]
        rows = sorted(relations[side].engine.rows(relations[side].select(numbered(nodes))))
        for index, text in enumerate(batch, start=1):  # the last digits of a float sum follow the order of its rows
            found[text] = [plain(row[index], None if by_row else 13) for row in rows]
    return found


@pytest.mark.parametrize("expressions", [VALUES, AGGREGATES], ids=["values", "aggregates"])
def test_an_expression_warns_or_has_duckdbs_value(relations, expressions):
    engine, cases = relations[1].engine.name, listed(expressions)
    warned = {text for text in cases if bound(relations, 1, text)[1]}
    assert warned == {text for text, engines in cases.items() if engine in engines}
    texts = [text for text in cases if text not in warned and f"{engine}!" not in cases[text]]
    expected, found = (answers(relations, side, texts, expressions is VALUES) for side in (0, 1))
    assert found == expected


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("regexp_matches(s, '^a$')", "regexp_matches"),
        ("i > 0 AND NOT (md5(s) = 'a' OR b)", "md5"),
        ("lower(reverse(s)) = 'a'", "lower"),
        ("s = 1", "s = 1"),
        ("i = '6.6'", "i = '6.6'"),
        ("d > '03/01/2026'", "03/01/2026"),
        ("CAST(s AS DATE) IS NULL", "CAST(s AS DATE)"),
        ("TRY_CAST(s AS INTEGER) IS NULL", "TRY_CAST"),
        ("CAST(m AS VARCHAR) = '7'", "CAST(m AS TEXT)"),
        ("substring(s, 0, 2) = 'a'", "substring"),
        ("substring(s, i) = 'a'", "substring"),
        ("replace(s, '', 'x') = s", "replace"),
        ("x % 2 = 0", "x % 2"),
        ("m // 2 = 0", "m // 2"),
        ("i & 1 = 1", "i & 1"),
        ("power(i, 2) > 1", "power"),
        ("ts - ts > INTERVAL 1 DAY", "ts - ts"),
        ("d + i > d", "d + i"),
        ("ts > DATE '2026-01-01' + INTERVAL '1 day 2 hours'", "1 day 2 hours"),
        ("EXTRACT(epoch FROM ts) > 0", "EPOCH"),
        ("s COLLATE nocase = 'a'", "COLLATE"),
        ("s IN (SELECT t FROM t)", "subquery"),
        ("i = j IS NULL", "i = j IS NULL"),
        ("my_function(i)", "my_function"),
    ],
)
def test_any_other_part_is_named_with_the_engine_and_the_remedy(relations, text, named):
    assert bound(relations, 0, text)[1] == []
    (warning,) = bound(relations, 1, text)[1]
    assert all(words in warning for words in (named, f"on {relations[1].engine.name} ", "target_where"))
