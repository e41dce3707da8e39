"""The file of differing keys is whole and of this run, or is not there."""

from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile
from airflow_provider_integrity.model.locations import StoredFiles

ROWS = "SELECT range AS id FROM range(1000)"
NOON = "SELECT TIMESTAMPTZ '2026-03-08 12:00:00+00' AS id"


@pytest.mark.parametrize("name", ["keys.csv", "keys.parquet"])
def test_a_run_that_finds_only_some_keys_leaves_no_file(postgres, table, tmp_path, name):
    sides = Side(postgres.url, query="SELECT generate_series(0, 999) AS id"), table(f"{ROWS} WHERE range < 5")
    (out := tmp_path / name).write_text("an earlier file")
    result = reconcile(*sides, key="id", max_rows_moved=50, differences_out=out)
    assert (result.verdict, out.exists()) == ("divergent", False)
    assert f"{name} was not written" in result.warnings[-1]


@pytest.mark.parametrize("name", ["keys.csv", "keys.parquet"])
def test_a_run_that_fails_removes_earlier_keys_and_nothing_else(table, tmp_path, name):
    sides, out = (table(ROWS), table(f"{ROWS} LIMIT 1")), tmp_path / name
    reconcile(*sides, differences_out=out)
    with pytest.raises(IntegrityError, match="kee"):
        reconcile(*sides, {"kee": "id"}, differences_out=out)
    assert not out.exists()
    out.write_text("id\n1\n")
    with pytest.raises(IntegrityError, match="kee"):
        reconcile(*sides, {"kee": "id"}, differences_out=out)
    assert out.read_text() == "id\n1\n"


def test_earlier_keys_are_removed_from_an_object_store(table, s3):
    sides, out = (table(ROWS), table(f"{ROWS} LIMIT 1")), StoredFiles(f"{s3.url}/keys.parquet", s3.filesystem)
    reconcile(*sides, differences_out=out)
    assert s3.filesystem.exists(out.url)
    with pytest.raises(IntegrityError, match="absent"):
        reconcile(*sides, key="absent", differences_out=out)
    assert not s3.filesystem.exists(out.url)


@pytest.mark.parametrize(
    ("target", "spec"),
    [
        ("SELECT TIMESTAMPTZ '2026-03-08 15:00:00+02' AS id", {}),
        ("SELECT TIMESTAMP '2026-03-08 22:00:00' AS id", {"rules": {"id": {"timezone": "Asia/Tokyo"}}}),
    ],
)
def test_a_key_keeps_its_time_zone(table, tmp_path, target, spec):
    sides = table(NOON), table(target)
    for name in ("keys.parquet", "keys.csv"):
        reconcile(*sides, {"key": "id", **spec}, differences_out=tmp_path / name)
    instants = [datetime(2026, 3, 8, hour, tzinfo=UTC) for hour in (12, 13)]
    assert sorted(pq.read_table(tmp_path / "keys.parquet")["id"].to_pylist()) == instants
    lines = (tmp_path / "keys.csv").read_text().splitlines()[1:]
    assert sorted(datetime.fromisoformat(line.split(",")[0]) for line in lines) == instants


def test_a_text_key_keeps_its_spelling_beside_an_instant(table, tmp_path):
    out = tmp_path / "keys.parquet"
    reconcile(table(NOON), table("SELECT '2026-03-08 13:00:00' AS id"), key="id", differences_out=out)
    assert sorted(pq.read_table(out)["id"].to_pylist()) == ["2026-03-08 12:00:00+00:00", "2026-03-08 13:00:00"]
