from pathlib import Path

import duckdb
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.model.locations import Side, StoredFiles
from airflow_provider_integrity.storage.overwrite_guard import refuse_overwrite


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b[1].csv", "lake/day=1/part.parquet", "far.csv", "w.duckdb"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("soft.json").symlink_to("a.csv")
    Path("hard.json").hardlink_to("a.csv")
    Path("door").symlink_to("lake")
    Path("lake/linked.csv").symlink_to("../far.csv")


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("a.csv", "a.csv"),
        ("lake/../a.csv", Side(Path("a.csv"))),
        ("soft.json", "a.csv"),
        ("a.csv", "soft.json"),
        ("hard.json", "a.csv"),
        ("hard.json", "*.csv"),
        ("b[1].csv", "b[1].csv"),
        ("new.csv", "*.csv"),
        ("lake/day=1/part.parquet", "lake"),
        ("lake/day=2/new.parquet", "lake/**/*.parquet"),
        ("lake/day=1/new.parquet", "lake/day=*"),
        ("door/new.parquet", "lake/"),
        ("lake/new.parquet", "door/*.parquet"),
        ("far.csv", "lake"),
        ("w.duckdb.wal", "w.duckdb"),
        ("w.duckdb", "duckdb:///w.duckdb"),
        (StoredFiles("a.csv", LocalFileSystem()), "a.csv"),
        ("s3://bucket/lake/x.parquet", "s3://aws_default@bucket/lake/"),
        (StoredFiles("s3://bucket/x.csv", MemoryFileSystem()), "s3://bucket/*.csv"),
    ],
)
def test_an_output_that_is_an_input_is_refused(inputs, output, source):
    with pytest.raises(RefusedError, match="Choose another output"):
        refuse_overwrite(output, [None, source])


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("a.json", "a.csv"),
        ("a.json", "*.csv"),
        ("out/a.csv", "*.csv"),
        ("lake2/x.parquet", "lake"),
        ("lake/report.json", "lake/**/*.parquet"),
        ("a.csv", ""),
        ("a.csv", {"key": "a.csv"}),
        ("a.csv", "postgresql://127.0.0.1/a.csv"),
        ("a.csv", "~nobody-at-all/a.csv"),
        ("s3://bucket/lake2/x.csv", "s3://bucket/lake"),
    ],
)
def test_any_other_output_is_let_through(inputs, output, source):
    assert refuse_overwrite(output, [source]) is None


@pytest.mark.parametrize(
    "rows", ["'a.csv'", "read_csv('a.csv')", "read_csv(['far.csv', 'a.*'])", "read_csv('./*.csv')"]
)
def test_a_file_that_a_view_reads_is_an_input(tmp_path, monkeypatch, rows):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "far.csv", "report.json"):
        Path(name).write_text("id\n1\n")
    with duckdb.connect("it's.duckdb") as database:
        database.execute(
            f"CREATE VIEW v AS SELECT id, '/' AS slash, '.' AS point, '{'x' * 300}.com' AS host FROM {rows}"
        )
    with pytest.raises(RefusedError, match="Choose another output"):
        refuse_overwrite("a.csv", [Side("it's.duckdb", table="v")])
    assert refuse_overwrite("report.json", ["it's.duckdb"]) is None


def test_a_file_that_a_query_reads_is_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("report.json").touch()
    side = Side("a.duckdb", query=f"SELECT * FROM read_csv('day_*.csv') WHERE host <> '{'x' * 300}.com'")
    with pytest.raises(RefusedError, match=r"is the input day_\*\.csv"):
        refuse_overwrite("day_1.csv", [side])
    assert refuse_overwrite("report.json", [side]) is None
