"""Lost keys, NOT NULLs and columns; what the spec's `schema` makes of them; and patterns in `exclude`."""

import json
from dataclasses import replace

import pyarrow as pa
import pytest

from airflow_provider_integrity import Side, reconcile, report
from airflow_provider_integrity.cli import main
from airflow_provider_integrity.model.errors import InputError


def table(database, columns, *more, name="t"):
    for statement in (f"CREATE TABLE {name} ({columns})", *more):
        database.execute(statement)
    return Side(database.url, name)


def frame(*names, **values):
    return pa.table({name: [1, 2] for name in names} | values)


def found(result):
    return [(one.kind, one.column) for one in result.schema_differences]


SOURCE = "a INT, b INT, code INT UNIQUE, n INT NOT NULL, PRIMARY KEY (a, b)"


@pytest.mark.parametrize(("source", "target"), [("mysql", "postgres"), ("postgres", "mysql"), ("sqlite", "duckdb")])
def test_a_key_is_kept_by_one_as_strict(new_database, source, target):
    source, target = table(new_database(source), SOURCE), new_database(target)
    kept = "code INT UNIQUE, n INT NOT NULL"
    cases = {
        SOURCE: [],
        f"a INT NOT NULL, b INT NOT NULL, {kept}, UNIQUE (b, a)": [],
        f"a INT PRIMARY KEY, b INT NOT NULL, {kept}": [],
        f"a INT, b INT, {kept}, PRIMARY KEY (a, b, n)": [("lost_key", "a, b")],
        f"a INT NOT NULL, b INT, {kept}, UNIQUE (a, b)": [("lost_key", "a, b"), ("lost_not_null", "b")],
        "a INT, b INT, code INT, n INT, PRIMARY KEY (a, b)": [("lost_key", "code"), ("lost_not_null", "n")],
    }
    for place, (columns, expected) in enumerate(cases.items()):
        assert found(reconcile(source, table(target, columns, name=f"t{place}"))) == expected, columns


def test_keys_follow_renames_and_leave_excluded_columns_alone(postgres):
    source = table(postgres, "id INT PRIMARY KEY, code INT NOT NULL UNIQUE, other INT")
    target = table(postgres, "id INT, sku INT NOT NULL UNIQUE, code INT", name="copy")
    assert found(reconcile(source, target, {"rename": {"code": "sku", "other": "code"}, "exclude": "id"})) == []
    crossed = {"rename": {"other": "sku"}, "exclude": "id", "where": "code > 0"}
    assert found(reconcile(source, target, crossed)) == [("lost_key", "code"), ("lost_not_null", "code")]


def test_an_index_on_some_rows_keeps_no_key(postgres):
    source = table(postgres, "id INT PRIMARY KEY")
    target = table(postgres, "id INT NOT NULL", "CREATE UNIQUE INDEX ON copy (id) WHERE id > 0", name="copy")
    assert found(reconcile(source, target)) == [("lost_key", "id")]


def test_a_system_versioned_table_keeps_its_key(mysql):
    source = table(mysql, "id INT PRIMARY KEY")
    mysql.execute("CREATE TABLE copy (id INT PRIMARY KEY) WITH SYSTEM VERSIONING")
    assert found(reconcile(source, Side(mysql.url, "copy"))) == []


def test_a_side_that_can_declare_no_key_has_lost_none(postgres):
    source = table(postgres, "id BIGINT PRIMARY KEY", "INSERT INTO t VALUES (1), (2)", "CREATE VIEW v AS TABLE t")
    for target in (frame("id"), Side(postgres.url, "v"), Side(postgres.url, query="SELECT * FROM t")):
        assert reconcile(source, target, {"schema": "fail"}).passed


@pytest.fixture
def weaker(new_database):
    source, target = new_database("duckdb"), new_database("duckdb")
    fill = "INSERT INTO t VALUES (1, 'secret')"
    return (
        table(source, "id BIGINT PRIMARY KEY, \"<i>\" ENUM('secret', 'private')", fill),
        table(target, "id SMALLINT, \"<i>\" ENUM('secret')", fill),
    )


@pytest.mark.parametrize(
    ("setting", "verdict", "listed"),
    [(None, "match", 4), ("warn", "match", 4), ("fail", "divergent", 4), ("ignore", "match", 0)],
)
def test_the_spec_says_what_a_weaker_schema_means(weaker, setting, verdict, listed):
    result = reconcile(*weaker, {"schema": setting}, key="id")
    assert (result.verdict, len(result.schema_differences), result.spec.get("schema")) == (verdict, listed, setting)


def test_every_form_of_the_report_names_the_differences_and_no_label(weaker):
    result = reconcile(*weaker, {"schema": "fail"})
    listed = [
        {"column": "id", "kind": "narrower_type", "source": "BIGINT", "target": "SMALLINT"},
        {"column": "<i>", "kind": "narrower_type", "source": "ENUM of 2 labels", "target": "ENUM of 1 label"},
        {"column": "id", "kind": "lost_key", "source": "PRIMARY KEY", "target": None},
        {"column": "id", "kind": "lost_not_null", "source": "NOT NULL", "target": None},
    ]
    assert (
        result.to_dict()["schema_differences"] == report.xcom_payload(result, "counts")["schema_differences"] == listed
    )
    assert report.headline(result) == (
        "DIVERGENT: The target's schema is weaker than the source's, and the spec has schema: fail."
        " Schema: 2 narrower types, 1 lost key, 1 lost NOT NULL."
    )
    text, page = report.render_text(result), report.render_html(result)
    for shown in (text, page):
        assert "Narrower type: id is BIGINT in the source, and SMALLINT in the target." in shown
        assert "Lost key: only the source has PRIMARY KEY (id)." in shown
        assert "secret" not in shown
    assert "&lt;i&gt; is ENUM" in page


def test_a_wrong_setting_is_named():
    with pytest.raises(InputError, match=r"schema: unknown value 'fial'\. Did you mean 'fail'"):
        reconcile(frame("id"), frame("id"), {"schema": "fial"})
    with pytest.raises(InputError, match="unknown field 'schema_check'"):
        reconcile(frame("id"), frame("id"), {"schema_check": "fail"})


def test_without_schema_a_column_on_one_side_is_refused():
    with pytest.raises(InputError, match="Only the source has 'note'"):
        reconcile(frame("id", "note"), frame("id"))


@pytest.mark.parametrize("setting", ["warn", "fail", "ignore"])
@pytest.mark.parametrize("more", [{}, {"key": "id", "allow": {"drifted": "100%"}}, {"columns": ["id", "note"]}])
def test_a_missing_column_is_divergent_under_any_setting(setting, more):
    result = reconcile(frame("id", "note"), frame("id"), {"schema": setting, **more})
    assert (result.verdict, found(result), result.columns) == ("divergent", [("missing_column", "note")], ["id"])
    assert result.reasons == ["The target lacks the column 'note'."]


def test_the_shared_columns_are_still_compared():
    result = reconcile(frame("id", "n", "lost"), frame("id", "added", n=[1, 3]), {"schema": "warn"}, key="id")
    assert found(result) == [("missing_column", "lost"), ("extra_column", "added")]
    assert (result.totals["drifted"], result.column_counts) == (1, {"n": 1})


def test_an_extra_or_excluded_column_fails_nothing():
    result = reconcile(frame("id", "lost"), frame("id", "added"), {"schema": "fail", "exclude": "lost"})
    assert (result.verdict, found(result)) == ("match", [("extra_column", "added")])


@pytest.mark.parametrize(
    ("spec", "words"),
    [({}, "Only the source has 'a'. Only the target has 'b'"), ({"key": "a"}, "key column 'a' is not in the target")],
)
def test_sides_with_nothing_to_compare_by_have_no_verdict(spec, words):
    with pytest.raises(InputError, match=words):
        reconcile(frame("a"), frame("b"), {"schema": "warn", **spec})


def test_a_column_that_the_role_is_not_told_of_is_no_extra_column(mysql):
    user = f"'{mysql.name}'@'127.0.0.1'"
    table(
        mysql, "id INT, pay INT", f"CREATE USER {user}", f"GRANT SELECT (id) ON t TO {user}", "INSERT t VALUES (1, 1)"
    )
    source = Side(replace(mysql, url=mysql.url.replace("//root@", f"//{mysql.name}@")).url, "t")
    with pytest.raises(InputError, match="check its grants"):
        reconcile(source, pa.table({"id": [1], "pay": [2]}), {"schema": "warn"})
    (warning,) = reconcile(source, pa.table({"id": [1]}), {"schema": "warn"}).warnings
    assert "so the target may lack them" in warning


def test_a_baseline_excuses_no_lost_column(tmp_path):
    for name, text in {"a.csv": "id,note\n1,x\n", "b.csv": "id\n1\n", "spec.yml": "schema: ignore"}.items():
        (tmp_path / name).write_text(text)
    files = {"source": "a.csv", "target": "b.csv", "spec": "spec.yml", "baseline": "known.json", "json-out": "out.json"}
    command = ["reconcile", *(f"--{flag}={tmp_path / name}" for flag, name in files.items()), "--only-new"]
    assert (main([*command, "--update-baseline"]), main(command)) == (1, 1)
    assert json.loads((tmp_path / "out.json").read_text())["baseline"]["verdict"] == "divergent"


def test_a_baseline_excuses_no_weaker_schema(weaker, tmp_path):
    for _ in range(2):
        result = reconcile(*weaker, {"schema": "fail"}, baseline=tmp_path / "known.json", update_baseline=True)
        assert result.baseline.verdict == "divergent"


@pytest.mark.parametrize(
    ("spec", "compared"),
    [
        ({"exclude": ["_DLT_*", "nothing*"]}, ["id", "_id", "n*", "n1", "a[1]"]),
        ({"exclude": "_*", "key": "_id"}, ["_id", "id", "n*", "n1", "a[1]"]),
        ({"exclude": ["_*", "n*"]}, ["id", "n1", "a[1]"]),
        ({"exclude": ["_*", "n?", "a[*"]}, ["id"]),
        ({"exclude": "*", "columns": ["n1"]}, ["n1"]),
    ],
)
def test_a_pattern_in_exclude(spec, compared):
    shared = "id", "_id", "n*", "n1", "a[1]"
    assert reconcile(frame(*shared, "_dlt_old"), frame(*shared, "_dlt_id"), spec).columns == compared


def test_a_pattern_that_leaves_nothing_is_refused():
    with pytest.raises(InputError, match="no column to compare"):
        reconcile(frame("id"), frame("id"), {"exclude": "*"})
