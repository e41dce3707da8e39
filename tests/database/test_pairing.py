"""Which tables and columns pair, which spec each gets, and what a run leaves out."""

import gzip
import json

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, StoredFiles, reconcile_database, report
from airflow_provider_integrity.cli import main
from airflow_provider_integrity.reconciliation.database.pairing import pair_names


@pytest.fixture
def databases(tmp_path):
    def make(*scripts):
        paths = [str(tmp_path / name) for name in ("old.duckdb", "new.duckdb")]
        for path, script in zip(paths, scripts, strict=True):
            with duckdb.connect(path) as connection:
                connection.execute(script)
        return paths

    return make


def tables(*names, row="1 AS id"):
    return ";".join(f"CREATE TABLE {name} AS SELECT {row}" for name in names)


def outcomes(result):
    return {table.name: table.verdict for table in result.tables}


@pytest.mark.parametrize(
    ("sources", "targets", "naming", "paired"),
    [
        (["Film"], ["FILM"], "ignore_case", {"Film": "FILM"}),
        (["FilmActor"], ["film_actor"], "ignore_case", {}),
        (
            ["CustomerID", "Line 1"],
            ["customer_id", "line1"],
            "snake_case",
            {"CustomerID": "customer_id", "Line 1": "line1"},
        ),
        (["film", "Film"], ["film"], "ignore_case", {"film": "film"}),
        (["FILM", "Film"], ["film"], "ignore_case", {}),
        (["a_b", "AB"], ["ab"], "snake_case", {"AB": "ab"}),
        (["id"], ["_id"], "snake_case", {}),
    ],
)
def test_names_pair_by_the_closest_spelling_and_never_in_two_ways(sources, targets, naming, paired):
    assert pair_names(sources, targets, naming) == paired


def test_snake_case_pairs_tables_and_columns(databases):
    sides = databases(
        "CREATE TABLE OrderLine (LineId INT PRIMARY KEY, UnitPrice INT); INSERT INTO OrderLine VALUES (1, 5)",
        tables("order_line", row="1 AS line_id, 6 AS unit_price"),
    )
    assert outcomes(reconcile_database(*sides)) == {"OrderLine": "missing", "order_line": "extra"}

    (table,) = reconcile_database(*sides, {"names": "snake_case"}).tables
    assert (table.target, table.key, table.report.column_counts) == ("order_line", ["LineId"], {"UnitPrice": 1})


def test_defaults_hold_where_they_apply_and_a_tables_own_fields_add_to_them(databases):
    sides = databases(
        f"{tables('film', row='1 AS id, 1 AS seen, 1 AS note')}; {tables('plain', '_dlt_loads', row='1 AS n')}",
        f"{tables('films', row='1 AS id, 2 AS seen, 2 AS note, 0 AS _load')}; {tables('plain', row='1 AS n')}",
    )
    defaults = {"exclude": ["_*", "seen"], "key": "id", "rules": {"id": {"trim": True}}}
    spec = {"exclude_tables": "_dlt_*", "defaults": defaults, "tables": {"FILM": {"target": "films"}}}
    assert outcomes(reconcile_database(*sides, spec)) == {"film": "divergent", "plain": "match"}

    spec["tables"]["FILM"]["exclude"] = "note"
    result = reconcile_database(*sides, spec)

    assert (result.verdict, result.excluded) == ("match", ["_dlt_loads"])
    assert [(table.key, table.key_from) for table in result.tables] == [(["id"], "spec"), ([], "whole_rows")]
    assert "Columns left out: _*, seen, note" in report.render_text(result)


def test_a_key_that_is_not_compared_gives_way_to_the_next(databases):
    rows = "; INSERT INTO t VALUES ({}, 'a')"
    sides = databases(
        "CREATE TABLE t (id INT PRIMARY KEY, code TEXT)" + rows.format(1),
        "CREATE TABLE t (id INT, code TEXT PRIMARY KEY)" + rows.format(2),
    )
    (table,) = reconcile_database(*sides, {"defaults": {"exclude": "id"}}).tables
    assert (table.verdict, table.key, table.key_from) == ("match", ["code"], "target_primary")


def test_a_view_is_compared_only_with_a_table(databases):
    view = "CREATE VIEW {} AS SELECT 2 AS id".format
    sides = databases(f"{tables('t')}; {view('both_')}; {view('own')}", f"{view('t')}; {view('both_')}")

    result = reconcile_database(*sides)

    assert (outcomes(result), result.views) == ({"t": "divergent"}, ["both_", "own"])


def test_schemas_of_one_database_are_compared(databases):
    path, _ = databases(f"CREATE SCHEMA a; CREATE SCHEMA b; {tables('a.t', 'a.u', 'b.t', 'main.u')}", "")
    result = reconcile_database(path, path, {"source_schema": "a", "target_schema": "b"})
    assert outcomes(result) == {"t": "match", "u": "missing"}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"tables": {"flim": {}}}, "has no table 'flim'. Did you mean 'film'"),
        ({"only_tables": ["film", "actr"]}, "has no table 'actr'"),
        ({"exclude_tables": "*"}, "The spec leaves no table"),
        ({"tables": {"film": {"target": "x"}, "actor": {"target": "x"}}}, "already the target of 'film'"),
        ({"source_schema": "shop"}, "no schema 'shop'"),
        ({"key": "id"}, "unknown field 'key'"),
    ],
)
def test_a_spec_that_would_leave_a_table_unchecked_is_refused(databases, spec, words):
    with pytest.raises(IntegrityError, match=words):
        reconcile_database(*databases(tables("film", "actor"), tables("film", "actor")), spec)


def test_an_empty_source_is_no_match(databases):
    with pytest.raises(IntegrityError, match="There is no table to compare"):
        reconcile_database(*databases("", tables("t")))


@pytest.mark.parametrize("stored", [False, True])
def test_a_folder_has_a_file_or_subfolder_for_each_table(databases, tmp_path, stored):
    folder = tmp_path / "export"
    (folder / "b").mkdir(parents=True)
    (folder / "A.csv.gz").write_bytes(gzip.compress(b"id\n1\n"))
    duckdb.sql("SELECT 2 AS id").write_parquet(str(folder / "b/part-0.parquet"))
    for name in ("_audit.csv", "twice.csv", "twice.tsv", "old.avro", "_SUCCESS", "README.md", "a.sql", ".DS_Store"):
        (folder / name).write_text("id\n1\n")
    _, database = databases(
        "", f"{tables('a', 'twice')}; CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO b VALUES (1)"
    )
    if stored:
        import fsspec

        fsspec.filesystem("memory").put(str(folder), f"/{tmp_path.name}", recursive=True)
        folder = StoredFiles(f"memory://{tmp_path.name}", fsspec.filesystem("memory"))

    result = reconcile_database(folder, database)

    expected = {"A": "match", "_audit": "missing", "b": "divergent", "old": "missing", "twice": "no_verdict"}
    assert outcomes(result) == expected
    assert result.tables[2].key_from == "target_primary"
    assert "twice.csv and twice.tsv" in result.tables[-1].error.message


def test_a_folder_that_is_one_table_is_refused(tmp_path):
    (tmp_path / "day=1").mkdir()
    with pytest.raises(IntegrityError, match="is one table"):
        reconcile_database(tmp_path, tmp_path)


def test_a_rerun_reads_only_what_did_not_match_and_says_so(databases, tmp_path, capsys):
    old, new = databases(tables("a", "b", "c"), f"{tables('a')}; {tables('b', row='2 AS id')}")

    def command(number):
        again = ["--rerun", str(tmp_path / f"{number - 1}.json")] * (number > 0)
        output = tmp_path / f"{number}.json"
        code = main(["reconcile", "--source", old, "--target", new, "--all-tables", "--json-out", str(output), *again])
        return code, report.load_report(output)

    assert command(0)[0] == 1
    databases(tables("d"), "UPDATE b SET id = 1")
    code, second = command(1)
    assert (code, outcomes(second)) == (1, {"b": "match", "c": "missing", "d": "missing"})
    databases("", tables("c", "d"))
    code, third = command(2)
    assert (code, outcomes(third)) == (0, {"c": "match", "d": "match"})
    assert "This rerun did not read the 2 tables that matched before." in report.headline(third)
    assert "none to check again" in command(3)[1].message
    with pytest.raises(IntegrityError, match="Give the same sides"):
        reconcile_database(new, old, rerun=second)


@pytest.mark.parametrize(("target", "code"), [("1 AS id", 0), ("2 AS id", 1), ("[1] AS id", 3)])
def test_the_exit_code_passes_over_extra_tables(databases, target, code):
    old, new = databases(tables("a", "b"), f"{tables('a', 'more')}; {tables('b', row=target)}")
    assert main(["reconcile", "--source", old, "--target", new, "--all-tables"]) == code


@pytest.mark.parametrize("flag", ["--key id", "--source-table t", "--max-keys 0", "--baseline known.json"])
def test_a_flag_for_one_table_is_refused(flag, capsys):
    assert main(["reconcile", "--source", "a", "--target", "b", "--all-tables", *flag.split()]) == 2
    assert "is for one table" in capsys.readouterr().err


@pytest.mark.parametrize(("level", "shown"), [("counts", set()), ("keys", {"key-1"}), ("values", {"key-1", "cell-2"})])
def test_each_form_of_the_report_keeps_to_its_level(databases, level, shown):
    row = "'key-1' AS id, '{}' AS \"<b>\"".format
    sides = databases(tables("t", row=row("cell-1")), tables("t", row=row("cell-2")))
    result = report.disclosed(reconcile_database(*sides, {"defaults": {"key": "id"}}), level)

    stored = report.parse_report(json.loads(report.render_json(result)))
    page = report.render_html(stored).replace("<mark>", "").replace("</mark>", "")
    for text in (report.render_text(stored), report.render_json(stored), page):
        assert {secret for secret in ("key-1", "cell-2") if secret in text} == shown
    assert "&lt;b&gt;" in page


def test_a_stored_match_that_hides_a_failed_table_is_refused(databases):
    stored = reconcile_database(*databases(tables("a", "b"), tables("a"))).to_dict()
    with pytest.raises(IntegrityError, match="damaged report"):
        report.parse_report({**stored, "verdict": "match"})
