"""The file of all differing keys, and baselines."""

import csv

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile

ROWS = "SELECT range AS id, range AS v FROM range(100)"


def test_every_key_is_exported_in_its_own_type(table, tmp_path):
    out = tmp_path / "keys.parquet"
    target = table("SELECT range AS id, -range AS v FROM range(50)")
    reconcile(table(ROWS), target, {"key": "id", "max_keys": 1}, differences_out=out)
    rows = duckdb.read_parquet(str(out)).order("id").fetchall()
    assert (len(rows), rows[0], rows[-1]) == (99, (1, "drifted", ["v"], 1, 1), (99, "missing", [], 1, 0))
    reconcile(table(ROWS), table(ROWS), key="id", differences_out=out)
    assert duckdb.read_parquet(str(out)).fetchall() == []


def test_in_csv_a_formula_stays_text(table, tmp_path):
    keys = """SELECT unnest(['=1+1', ' @x', '+a', '-2+3', '-5', 'plain']) AS "=id" """
    reconcile(table(keys), table(f"{keys} WHERE false"), differences_out=tmp_path / "keys.csv")
    header, *rows = csv.reader((tmp_path / "keys.csv").read_text().splitlines())
    assert header[0] == "'=id"
    assert {row[0] for row in rows} == {"'=1+1", "' @x", "'+a", "'-2+3", "-5", "plain"}


def test_an_export_is_refused_over_an_input_or_in_another_format(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("id\n1\n")
    for out, message in ((path, "input"), (tmp_path / "keys.xlsx", ".parquet or .csv")):
        with pytest.raises(IntegrityError, match=message):
            reconcile(path, path, differences_out=out)
    assert path.read_text() == "id\n1\n"


@pytest.fixture
def run(table, tmp_path):
    def against(target, source=ROWS, *, update=False, **spec):
        spec = {"key": "id", "max_keys": 2, "aggregates": [{"name": "sum", "expr": "SUM(v)"}], **spec}
        return reconcile(table(source), table(target), spec, baseline=tmp_path / "known.json", update_baseline=update)

    return against


def standing(result):
    return result.baseline.new, result.baseline.known, result.baseline.resolved, result.baseline.verdict


DAMAGED = "SELECT range AS id, IF(range = 50, -1, range) AS v FROM range(10, 100)"


def test_known_damage_passes_past_the_cap_even_as_the_sides_grow(run):
    assert standing(run(DAMAGED)) == (12, 0, 0, "divergent")
    assert standing(run(DAMAGED, update=True)) == (12, 0, 0, "divergent")
    grown = run(DAMAGED.replace("100", "200"), ROWS.replace("100", "200"))
    assert (standing(grown), grown.verdict) == ((0, 12, 0, "match"), "divergent")


def test_a_known_key_that_goes_wrong_in_a_new_way_is_new_and_listed_first(run):
    run(DAMAGED, update=True, aggregates=[])
    result = run(DAMAGED.replace("-1", "-2"), aggregates=[])
    assert standing(result) == (1, 10, 0, "divergent")
    assert [(one.key["id"], one.status) for one in result.differences] == [(50, "new"), (0, "known")]


def test_only_what_was_looked_at_is_called_resolved(run):
    run(DAMAGED, update=True)
    assert standing(run(ROWS)) == (0, 0, 12, "match")
    narrowed = run(ROWS, where="id > 60")
    assert (narrowed.baseline.resolved, narrowed.baseline.unchecked) == (0, 12)
    assert run(ROWS, aggregates=[]).baseline.unchecked == 1


def test_no_baseline_excuses_too_few_rows(run):
    run(DAMAGED, update=True, min_rows=95)
    assert run(DAMAGED, min_rows=95).baseline.verdict == "divergent"


def test_a_key_that_parquet_cannot_hold_is_exported_as_text(postgres, tmp_path):
    source, target = (Side(postgres.url, query=f"SELECT CAST('{key}' AS numeric(5,2)) AS id") for key in ("NaN", 1))
    reconcile(source, target, differences_out=tmp_path / "keys.parquet")
    assert {row[0] for row in duckdb.read_parquet(str(tmp_path / "keys.parquet")).fetchall()} == {"NaN", "1"}
