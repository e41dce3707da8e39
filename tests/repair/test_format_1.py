"""Records that release 1.0.0 left in a database. Never regenerate them: later releases must undo them as they are."""

import json
from pathlib import Path

import pytest

from airflow_provider_integrity.model.errors import RefusedError
from tests.support.decisions import choosing
from tests.support.repairs import WINDOW, Warehouse, build


def repaired_by_release_1(database):
    script = (Path(__file__).parent / "format_1" / f"{database.engine}.sql").read_text(encoding="utf-8")
    database.execute(script.replace("DATABASE_NAME", database.name))
    ((digest,),) = database.execute("SELECT digest FROM integrity_repairs")
    return Warehouse(database, WINDOW), digest


def rows(database, suffix=""):
    return [sorted(map(repr, database.execute(f"SELECT * FROM {table}{suffix}"))) for table in ("dim", "sales")]


def test_a_format_1_record_still_undoes(database):
    warehouse, digest = repaired_by_release_1(database)
    assert rows(database) != rows(database, "_before")
    assert warehouse.undo(digest).rows_changed == 3
    assert rows(database) == rows(database, "_before")


def test_a_format_1_undo_that_left_a_member_out_is_taken_up(duck):
    warehouse, digest = repaired_by_release_1(duck)
    duck.execute(
        f"""INSERT INTO integrity_repairs VALUES
        (1, 2, '{digest}', 'undo', 'bo', 'duckdb', '', '2026-12-26T08:00:00Z', 2,
        '{{"left_out": [["dim", "twin"]]}}')"""
    )
    assert warehouse.undo(digest).rows_changed == 1
    assert duck.execute("SELECT COUNT(*) FROM dim WHERE id = 'twin'") == [(2,)]


def test_a_new_record_has_the_fields_that_release_1_reads(duck, tmp_path):
    warehouse = build(duck, [(1, "a", "noon", 0, None, "Y"), (2, "a", "dusk", 0, None, "Y")])
    duck.execute("ALTER TABLE dim ADD price DECIMAL(5, 2) DEFAULT 1.5")
    warehouse.repair(decisions=choosing(warehouse, tmp_path, rival_versions="keep_first"))
    ((details, images),) = duck.execute("SELECT details, before_images FROM integrity_repairs, integrity_repair_images")
    (table,), (image,) = json.loads(details)["parts"], json.loads(images)
    assert list(table) == ["dimension", "label", "home", "columns", "picks", "locator", "changeable", "surrogate"]
    assert list(image) == ["row", "fingerprint", "copies", "became", "copies_kept", "made_current", "spelled"]
    assert (table["surrogate"], image["spelled"]) == ("sk", {"price": "1.50"})


def test_a_newer_format_is_refused_whatever_its_columns(duck):
    warehouse, digest = repaired_by_release_1(duck)
    duck.execute("UPDATE integrity_repairs SET format = 2; ALTER TABLE integrity_repairs DROP COLUMN details")
    for run in (warehouse.plan, lambda: warehouse.apply(digest), lambda: warehouse.undo(digest)):
        with pytest.raises(RefusedError, match=r"format 2.*Upgrade"):
            run()


@pytest.mark.parametrize(
    ("table", "edit", "message"),
    [
        ("integrity_repairs", "details = '{}'", "not as it was written"),
        ("integrity_repairs", "action = 'applied'", "not as it was written"),
        ("integrity_repair_images", "before_images = left(before_images, 50)", "not as it was written"),
        ("integrity_repair_images", "before_images = replace(before_images, '\"id\"', '\"di\"')", "not as it was"),
        ("integrity_repair_images", "part = 3", "not as it was written"),
        (
            "integrity_repair_images",
            "before_images = replace(before_images, '\"copies\": 2', '\"copies\": 3')",
            "exactly",
        ),
    ],
)
def test_an_edited_record_is_refused(duck, table, edit, message):
    warehouse, digest = repaired_by_release_1(duck)
    repaired = rows(duck)
    duck.execute(f"UPDATE {table} SET {edit}")
    with pytest.raises(RefusedError, match=message):
        warehouse.undo(digest)
    assert rows(duck) == repaired
