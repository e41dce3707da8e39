"""Repairs on MySQL 9.6: no MD5, and no table, not even a temporary one, without a primary key."""

from pathlib import Path

import pytest

from tests.support.repairs import DAMAGED, FACTS, REPAIRED, REPOINTED, WINDOW, Warehouse, build, sales, versions


def as_a_user_would(database, script):
    database.execute(f"SET SESSION sql_require_primary_key = DEFAULT;\n{script}")


def test_apply_undo_and_the_script(mysql9):
    with pytest.raises(Exception, match="without a primary key"):
        as_a_user_would(mysql9, "CREATE TEMPORARY TABLE keyless (n INT)")
    warehouse = build(mysql9, DAMAGED, FACTS)

    applied = warehouse.repair()
    assert warehouse.state() == [versions(REPAIRED), sales(REPOINTED)]

    assert warehouse.undo(applied.digest).rows_changed == 8
    assert warehouse.state() == [versions(DAMAGED), sales(FACTS)]

    as_a_user_would(mysql9, applied.sql)
    assert warehouse.state() == [versions(REPAIRED), sales(REPOINTED)]


def test_a_record_that_release_1_left_before_the_server_was_upgraded_still_undoes(mysql9):
    script = (Path(__file__).parent / "format_1" / "mysql.sql").read_text(encoding="utf-8")
    mysql9.execute(script.replace("DATABASE_NAME", mysql9.name))
    ((digest,),) = mysql9.execute("SELECT digest FROM integrity_repairs")
    warehouse = Warehouse(mysql9, WINDOW)

    assert warehouse.undo(digest).rows_changed == 3
    assert [warehouse.rows("dim"), warehouse.rows("sales")] == [*map(warehouse.rows, ("dim_before", "sales_before"))]
