"""Each engine against DuckDB and itself, on every type that it has. The servers' own time zones are not UTC."""

from functools import cache

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import aliased, column
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_database
from tests.support.engines import ENGINES, MIGRATION, against_duckdb_and_itself
from tests.support.servers import make_database
from tests.support.type_samples import cells, create_samples, families_on

PAIRS = [*against_duckdb_and_itself(), MIGRATION]


@pytest.fixture(scope="module")
def samples(request, tmp_path_factory):
    @cache
    def location(engine):
        database = make_database(request, engine, tmp_path_factory.mktemp(engine))
        create_samples(database)
        return database.url

    return location


def hashable(*engines):
    """Snowflake cannot print a float exactly."""
    return [family for family in families_on(*engines) if "snowflake" not in engines or "double" not in family.name]


def texts_of(relation, families):
    columns = [relation.column(name) for name in ("id", *(f"c_{family.name}" for family in families))]
    texts = [aliased(relation.engine.text(column(one.name), one.type), one.name) for one in columns]
    rows = relation.engine.rows(relation.select(texts))
    return {int(row[0]): found for row in rows if (found := [text for text in row[1:] if text is not None])}


def expected_texts(families):
    return {row_id: [family.values[at]] for row_id, family, at in cells(families)}


def spec_for(families):
    rows = ", ".join(str(row_id) for row_id, _, _ in cells(families))
    return {"key": "id", "columns": [f"c_{family.name}" for family in families], "where": f"id IN ({rows})"}


@pytest.mark.parametrize("engine", [engine for engine in ENGINES if engine != "sqlite"])
def test_an_engine_computes_the_canonical_texts(engine, samples):
    with Session() as session:
        relation = open_database(session, samples(engine)).table("original")
        assert texts_of(relation, hashable(engine)) == expected_texts(hashable(engine))


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_values_reach_the_workspace_unchanged(engine, samples):
    with Session() as session:
        relation = pull(open_database(session, samples(engine)).table("original"))
        assert texts_of(relation, families_on(engine)) == expected_texts(families_on(engine))


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_the_same_values_match_and_no_row_moves(source, target, samples):
    sides = Side(samples(source), "original"), Side(samples(target), "original")
    result = reconcile(*sides, spec_for(hashable(source, target)))
    assert result.verdict == "match"
    if "sqlite" not in (source, target):
        assert (result.source.rows_moved, result.target.rows_moved) == (0, 0)


# Only against another server must both sides be fetched because one of them cannot hash.
@pytest.mark.server
@pytest.mark.parametrize("other", ["duckdb", "postgres", "snowflake"])
def test_snowflakes_floats_match_by_the_slower_path(other, samples):
    sides = Side(samples("snowflake"), "original"), Side(samples(other), "original")
    result = reconcile(*sides, spec_for(families_on("snowflake", other)))
    assert (result.verdict, result.source.rows_moved) == ("match", result.source.rows)


@pytest.mark.parametrize(
    ("target", "source"),
    [pytest.param(*pair, marks=[pytest.mark.slow] * (pair == ("trino", "trino"))) for pair in PAIRS],
)
def test_each_value_differs_from_its_neighbour(source, target, samples):
    families = families_on(source, target)
    result = reconcile(Side(samples(source), "original"), Side(samples(target), "shifted"), spec_for(families))
    found = {int(one.key["id" if source != "snowflake" else "ID"]): list(one.columns) for one in result.differences}
    assert {row_id: [name.lower() for name in names] for row_id, names in found.items()} == {
        row_id: [f"c_{family.name}"] for row_id, family, _ in cells(families)
    }


@pytest.mark.server
def test_postgresqls_own_hash_tells_every_value_apart(samples):
    with Session() as session:
        relation = open_database(session, samples("postgres")).table("original")
        engine = relation.engine
        forms = [
            engine.native_form(column(one.name), one.type, one.type)
            or engine.native_text(engine.text(column(one.name), one.type))
            for one in relation.columns[1:]
        ]
        hashes = engine.rows(relation.select([engine.native_hash(forms)]))
    assert len(set(hashes)) == len(cells(families_on("postgres")))
