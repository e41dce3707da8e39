"""What a reconcile's report holds of the rows that are missing, extra or duplicated."""

import json

import duckdb
import pytest

from airflow_provider_integrity import Side, reconcile, report
from tests.report.test_html import words


def compare(folder, source, target, **spec):
    with duckdb.connect(folder / "both.duckdb") as connection:
        connection.execute(f"CREATE TABLE source AS {source}; CREATE TABLE target AS {target}")
    return reconcile(*(Side(folder / "both.duckdb", table=name) for name in ("source", "target")), {"key": "id"} | spec)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    rows = "SELECT id, note, CAST(amount AS DECIMAL(9, 2)) AS amount FROM (VALUES {}) AS t(id, note, amount)"
    source = rows.format("(1, 'Lost ', 1.5), (2, 'twice', NULL), (4, 'old', 4), (5, 'a', 5), (5, 'b', 5)")
    target = rows.format("(2, 'twice', NULL), (2, 'twice', NULL), (3, 'stray', 3), (4, 'new', 4), (5, 'a', 5)")
    return compare(tmp_path_factory.mktemp("rows"), source, target, rules={"note": {"trim": True}})


def test_each_has_the_row_that_the_other_side_lacks_as_it_is_stored(result):
    assert [(each.kind, each.cells) for each in result.differences] == [
        ("missing", {"note": "Lost ", "amount": "1.50"}),
        ("duplicated", {"note": "twice", "amount": None}),
        ("extra", {"note": "stray", "amount": "3.00"}),
        ("drifted", {}),
        ("missing", {"note": "b", "amount": "5.00"}),
    ]


def test_every_form_shows_them(result):
    assert report.parse_report(json.loads(report.render_json(result))).differences == result.differences
    assert "note='Lost ', amount=1.50" in report.render_text(result)
    assert "In the target: note = ' twice ' amount = NULL" in words(result)


def test_they_are_values(result):
    shown = report.disclosed(result, "keys")
    forms = report.render_json(shown) + report.render_text(shown) + words(shown) + str(report.xcom_payload(result))
    assert "stray" not in forms and '"cells"' not in forms


def test_wide_rows_huge_cells_and_many_keys_take_bounded_room(tmp_path):
    columns = ", ".join(f"{number} AS c{number}" for number in range(60))
    rows = f"SELECT range AS id, repeat('é', 5000) AS huge, {columns} FROM range"
    result = compare(tmp_path, f"{rows}(150)", f"{rows}(149, 152)", max_keys=1000)
    held = [each for each in result.differences if each.cells]

    assert [each.kind for each in held] == ["missing"] * 100 + ["extra"] * 2
    assert all((len(each.cells), each.cells["huge"], each.cut_cells) == (40, "é" * 120, ["huge"]) for each in held)
    assert "c38 = 38 and 21 more columns" in words(result)
    assert "and 55 more" in report.render_text(result)


def test_a_run_with_a_baseline_has_them_too(tmp_path):
    (tmp_path / "a.csv").write_text("id,note\n1,kept\n2,lost\n")
    (tmp_path / "b.csv").write_text("id,note\n1,kept\n")
    for update in (True, False):
        options = {"key": "id", "baseline": tmp_path / "known.json", "update_baseline": update}
        (difference,) = reconcile(tmp_path / "a.csv", tmp_path / "b.csv", **options).differences
        assert difference.cells == {"note": "lost"}
    assert difference.status == "known" and "lost" not in (tmp_path / "known.json").read_text()
