"""Files inside a Delta Lake, Iceberg or Hudi table, which may hold rows that the table has deleted."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileSystem

from airflow_provider_integrity.model.errors import InputError, TransientError
from airflow_provider_integrity.model.locations import StoredFiles
from tests.support.files import read

LOGS = {
    "_delta_log/00000000000000000000.json": "Delta Lake",
    ".hoodie/hoodie.properties": "Hudi",
    "metadata/v3.metadata.json": "Iceberg",
    "metadata/00002-5be0c1d2.gz.metadata.json": "Iceberg",
    "metadata/snap-815-1-5be0c1d2.avro": "Iceberg",
}
INSIDE = ["t*", "t/data", "t/data/day=1", "t/data/day=1/a.parquet", "t/data/*/*.parquet", "*/data/*", "**/*.parquet"]


@pytest.fixture
def rows():
    pq.write_table(pa.table({"id": [1]}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(("log", "table"), LOGS.items())
def test_every_way_into_a_table_on_disk_is_refused(write, tmp_path, monkeypatch, rows, log, table):
    write("{}", f"lake/t/{log}")
    file = write(rows, "lake/t/data/day=1/a.parquet")
    write(rows, "lake/plain/data/day=1/a.parquet")
    (tmp_path / "linked").symlink_to(file.parent)
    (tmp_path / "picked").mkdir()
    (tmp_path / "picked/a.csv").symlink_to(file)
    monkeypatch.chdir(file.parent)
    ways = [*(tmp_path / "lake" / way for way in INSIDE), tmp_path / "linked", tmp_path / "linked/../day=1", "../*"]
    ways += [tmp_path / "picked", ".", "a.parquet", StoredFiles(str(tmp_path / "linked"), LocalFileSystem())]
    for way in ways:
        with pytest.raises(InputError, match=f"{table} table"):
            read(way)
    assert read("../../../plain")["id"] == ["1"]


def test_files_that_are_no_tables_rows_are_read(write, rows):
    write("{}", "t/_delta_log/00000000000000000000.json")
    write("{}", "project/metadata/vendors.metadata.json")
    files = {"t/notes/a.csv": "id\n1\n", "t/_delta_log/1.checkpoint.parquet": rows, "t2/a.parquet": rows}
    for name, content in {**files, "project/data/a.parquet": rows}.items():
        contents = read(write(content, name))
        assert (contents["id"], contents.warnings) == (["1"], [])


@pytest.mark.parametrize("log", list(LOGS)[:3])
def test_every_way_into_a_table_in_a_store_is_refused(s3, rows, log):
    s3.filesystem.pipe({f"{s3.name}/t/{log}": b"{}", f"{s3.name}/t/data/day=1/a.parquet": rows})
    for way in INSIDE:
        with pytest.raises(InputError, match=f"{LOGS[log]} table"):
            read(StoredFiles(f"{s3.url}/{way}", s3.filesystem))


def intercept(s3, monkeypatch, look):
    """Show each request's method and arguments to `look`, which may raise."""
    call = s3.filesystem._call_s3

    async def intercepted(method, *args, **options):
        look(method, options)
        return await call(method, *args, **options)

    monkeypatch.setattr(s3.filesystem, "_call_s3", intercepted)


def test_no_folder_above_the_files_is_listed(s3, monkeypatch, rows):
    s3.filesystem.pipe({f"{s3.name}/{key}": rows for key in ("lake/t/a.parquet", "lake/other", "lake/metadata/other")})
    listed = set()
    intercept(s3, monkeypatch, lambda _, options: options.get("MaxKeys") or listed.add(options.get("Prefix")))
    assert read(StoredFiles(f"{s3.url}/lake/t", s3.filesystem)).warnings == []
    assert "lake/t/" in listed
    assert not listed & {"", "lake/", "lake/metadata/"}


@pytest.mark.parametrize("refusal", [PermissionError("Access Denied"), OSError("Forbidden: b/lake/o")])
def test_a_role_that_is_held_to_one_folder_reads_it_with_a_warning(s3, monkeypatch, rows, refusal):
    s3.filesystem.pipe(f"{s3.name}/t/data/a.parquet", rows)
    guarded = ["Prefix", "Key"]

    def policy(_method, options):
        if any(not options.get(name, "t/data").startswith("t/data") for name in guarded):
            raise refusal

    intercept(s3, monkeypatch, policy)
    folder = StoredFiles(f"{s3.url}/t/data", s3.filesystem)
    (warning,) = read(folder).warnings
    assert f"may not look for a Delta Lake, Iceberg or Hudi log in {s3.url}/t." in warning
    guarded.remove("Key")
    s3.filesystem.pipe(f"{s3.name}/t/_delta_log/00000000000000000000.json", b"{}")
    with pytest.raises(InputError, match="Delta Lake table"):
        read(folder)


def test_an_outage_is_not_taken_for_the_absence_of_a_log(s3, monkeypatch, rows):
    s3.filesystem.pipe(f"{s3.name}/t/a.parquet", rows)

    def outage(_method, options):
        if "_delta_log" in options.get("Key", ""):
            raise ConnectionResetError("reset")

    intercept(s3, monkeypatch, outage)
    with pytest.raises(TransientError, match="reset"):
        read(StoredFiles(f"{s3.url}/t/a.parquet", s3.filesystem))


def test_the_folder_of_a_spark_stream_gets_a_warning(write, rows):
    write("v1", "out/_spark_metadata/0")
    [warning] = read(write(rows, "out/a.parquet").parent).warnings
    assert "output of a Spark stream" in warning
