"""No table, column or row is left out of a match in silence."""

from uuid import uuid4

import duckdb
import pytest

from airflow_provider_integrity import Side, pair_tables, reconcile, reconcile_database, report
from airflow_provider_integrity.cli import main

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, day VARCHAR(10)); INSERT INTO t VALUES (1, '2026-01-01');"
SCHEMAS = "CREATE SCHEMA sales; CREATE TABLE sales.orders (id INT); CREATE SCHEMA bi; CREATE VIEW bi.v AS SELECT 1 AS a"


@pytest.fixture
def made(new_database):
    def make(script=TABLE, engine="duckdb"):
        database = new_database(engine)
        database.execute(script)
        return database.url

    return make


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_a_source_with_tables_in_several_schemas_says_which_were_not_checked(made, engine):
    old, new = made(TABLE + SCHEMAS, engine), made()
    own = {"postgres": "public", "duckdb": "main"}[engine]

    result = reconcile_database(old, new)

    assert report.headline(result).endswith("The source's other schemas were not checked: sales.")
    assert "Signed off by" not in report.render_html(result)
    for sides_and_spec in ((old, new, {"source_schema": own}), (old, new, {"only_tables": ["t"]}), (new, old)):
        chosen = reconcile_database(*sides_and_spec)
        assert (chosen.verdict, chosen.other_schemas) == ("match", [])
        assert "Signed off by" in report.render_html(chosen)


@pytest.mark.parametrize(
    ("column", "verdict", "kinds"),
    [
        ("", "divergent", ["missing_column"]),
        (", note INT INVISIBLE DEFAULT 8", "divergent", []),
        (", note SMALLINT INVISIBLE DEFAULT 7", "match", ["narrower_type"]),
    ],
)
def test_an_invisible_column_is_compared(made, column, verdict, kinds):
    script = "CREATE TABLE t (id INT PRIMARY KEY{}); INSERT INTO t VALUES (1)"
    old = made(script.format(", note INT INVISIBLE DEFAULT 7, twice INT AS (id * 2) VIRTUAL INVISIBLE"), "mysql")
    new = made(script.format(column), "mysql")

    alone = reconcile(Side(old, "t"), Side(new, "t"), {"key": "id", "schema": "warn", "where": "id > 0"})
    for found in (alone, reconcile_database(old, new).tables[0]):
        assert (found.verdict, found.key, [one.kind for one in found.schema_differences]) == (verdict, ["id"], kinds)


def test_an_invisible_column_of_the_targets_own_is_no_alarm(made):
    new = made(TABLE + "ALTER TABLE t ADD loaded INT INVISIBLE", "mysql")
    assert reconcile(Side(made(), "t"), Side(new, "t")).passed


def test_a_subfolder_is_a_table_though_a_file_of_its_name_is_none(made, tmp_path):
    for name in ("license/1.csv", "_metadata/1.csv", "_temporary/1.csv", ".git/HEAD", "README", "u.zstd.parquet"):
        (path := tmp_path / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("id\n1\n")

    result = reconcile_database(tmp_path / "export", made())

    assert [table.source for table in result.tables if table.source] == ["_metadata", "license", "u"]


def test_a_template_that_nobody_rendered_is_no_match(made):
    result = reconcile_database(made(), made(), {"defaults": {"where": "day = '{{ ds }}'"}})

    assert result.verdict is None
    assert "which only the operators render" in result.tables[0].error.message


def test_default_columns_hold_only_where_a_table_has_them(made):
    sides = [made(f"{TABLE} CREATE TABLE u AS SELECT {cell} AS cell") for cell in (1, 2)]
    result = reconcile_database(*sides, {"defaults": {"columns": ["id"]}})
    assert [table.verdict for table in result.tables] == ["match", "divergent"]


def test_a_table_that_is_not_there_yet_keeps_its_spec(made):
    spec = {"defaults": {"schema": "fail"}, "tables": {"t": {"min_rows": 5}}}
    (arguments,) = pair_tables(made(), made("CREATE TABLE other (id INT)"), spec)
    assert arguments["spec"] == {"schema": "fail", "min_rows": 5, "max_keys": 20}


def test_the_headline_counts_and_the_page_names_all_that_the_spec_leaves_out(made, tmp_path, capsys):
    old = made(TABLE + "".join(f"CREATE TABLE log_{number:02} (id INT);" for number in range(20)))
    (spec := tmp_path / "spec.yml").write_text("exclude_tables: ['log_*']")
    page = tmp_path / "page.html"

    main(["reconcile", "--source", old, "--target", made(), "--all-tables", f"--spec={spec}", f"--html-out={page}"])

    assert "1 of 1 table matches. The spec leaves out 20 tables." in capsys.readouterr().out
    assert "log_19" in page.read_text()


def test_the_headline_tells_of_rows_that_the_role_may_not_see_but_not_of_empty_tables(made):
    role, empty = f"reader_{uuid4().hex[:8]}", "CREATE TABLE a (id INT);"
    secured = f"ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE ROLE {role} LOGIN; GRANT SELECT ON a, t TO {role}"
    old = made(empty + TABLE + secured, "postgres").replace("postgres@", f"{role}@")

    result = reconcile_database(old, made(empty + TABLE + "DELETE FROM t"))

    assert report.headline(result).endswith("2 of 2 tables match. 1 match comes with a warning.")


def test_a_rerun_among_several_reports_is_not_ready_to_sign(made, tmp_path, capsys):
    other = "CREATE TABLE u (id INT)"
    sides = ["reconcile", "--all-tables", "--source", made(TABLE + other), "--target", new := made()]
    first, again, alone = (str(tmp_path / f"{name}.json") for name in ("first", "again", "alone"))
    main([*sides, "--json-out", first])
    with duckdb.connect(new) as connection:
        connection.execute(other)
    main([*sides, "--json-out", again, "--rerun", first])
    main(["reconcile", "--all-tables", "--source", new, "--target", new, "--json-out", alone])

    main(["report", again, alone])

    assert "NOT READY TO SIGN: 2 of 2 checks passed. A rerun" in capsys.readouterr().out
