"""Lake tables in each command: versions, options, reports, guards, `infer` and repairs."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake

import airflow_provider_integrity as integrity
from airflow_provider_integrity import LakeTables, Settings, Side, audit, infer, plan_repair, reconcile
from airflow_provider_integrity.cli import main
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.sources.lakes import iceberg
from airflow_provider_integrity.storage.overwrite_guard import refuse_overwrite
from tests.support.files import read
from tests.support.lakes import FORMATS, iceberg_table, ids, lake_table, sql_catalog
from tests.support.scd2_tables import FEB, JAN, MAR, dimension
from tests.test_manual import blocks

LIBRARIES = {"delta": "deltalake", "iceberg": "pyiceberg"}
SALES = pa.table({"id": [1], "sold_on": [date(2025, 2, 9)], "note": ["unread"]})


def versions(*rows):
    ids_, starts, ends = zip(*rows, strict=True)
    return pa.table({"id": ids_, "valid_from": starts, "valid_to": pa.array(ends, pa.date32())})


SOUND, OVERLAP = versions((1, JAN, MAR), (1, MAR, None), (2, JAN, None)), versions((1, FEB, MAR))


@pytest.mark.usefixtures("either_reader")
def test_a_commit_during_the_run_is_not_seen(tmp_path):
    table = lake_table("delta", tmp_path, ids(1, 2))
    overwrite = Settings(on_progress=lambda _: write_deltalake(table, ids(9), mode="overwrite"))
    result = reconcile(ids(1, 3), table, key="id", settings=overwrite)
    assert ([one.key["id"] for one in result.differences], result.target.reading["version"]) == ([2, 3], 0)
    assert DeltaTable(table).version() > 1


def test_a_readers_error_is_not_hidden_by_the_cancel_of_the_other_side(tmp_path, monkeypatch):
    source, target = (iceberg_table(tmp_path, ids(1), name=name) for name in "ab")

    def scan(metadata, *_):
        while metadata is source.metadata:
            yield ids(1).to_batches()[0]
        raise FileNotFoundError

    monkeypatch.setattr(iceberg, "_scan", scan)
    monkeypatch.setattr(iceberg, "_whole_files", lambda *_: None)
    with pytest.raises(InputError, match="is gone"):
        reconcile(source, target)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_version_that_never_was_and_options_for_files_are_refused(tmp_path, kind):
    table = lake_table(kind, tmp_path, ids(1))
    for options, words in [
        ({"version": 5}, "no (version|snapshot with the id) 5"),
        ({"version": 2**70}, "has no (version|snapshot)"),
        ({"as_of": "2001-01-01"}, "no version as of 2001-01-01T00:00:00Z. The earliest"),
        ({"null_values": ["x"], "partitions": False}, "takes no null_values, partitions"),
    ]:
        with pytest.raises(InputError, match=words):
            read(table, **options)


@pytest.mark.parametrize("option", [{"version": 0}, {"as_of": "2026-03-08"}])
def test_nothing_else_takes_a_version(tmp_path, new_database, option):
    duck = new_database("duckdb")
    pq.write_table(ids(1), tmp_path / "a.parquet")
    duck.execute("CREATE TABLE dim (id INTEGER, valid_from DATE, valid_to DATE)")
    refusal = f"no Delta or Iceberg table, so it takes no {next(iter(option))}"
    for side in (ids(1), tmp_path / "a.parquet", Side(duck.url, "dim")):
        with pytest.raises(InputError, match=refusal):
            reconcile(side, side, {"target_read": option})
    with pytest.raises(InputError, match=refusal):
        audit(dimension(read=option), duck.url)
    with pytest.raises(InputError, match="version or as_of, not both"):
        reconcile(ids(1), ids(1), {"target_read": {"version": 0, "as_of": "2026-03-08"}})


@pytest.mark.parametrize("kind", FORMATS)
def test_a_missing_extra_gives_the_pip_line(tmp_path, monkeypatch, kind):
    table = lake_table(kind, tmp_path, ids(1))
    monkeypatch.delitem(sys.modules, f"{integrity.__name__}.sources.lakes.{kind}", raising=False)
    monkeypatch.setitem(sys.modules, LIBRARIES[kind], None)
    with pytest.raises(InputError, match=rf"pip install 'airflow-provider-integrity\[{kind}\]'"):
        read(table)


def test_every_report_names_the_versions(tmp_path, capsys):
    table, facts = lake_table("delta", tmp_path / "dim", SOUND, OVERLAP), iceberg_table(tmp_path / "lake", SALES)
    link = {"file": facts.metadata_location, "business_key": "id", "event_time": "sold_on"}
    (tmp_path / "c.yml").write_text(json.dumps(dimension(file=table, facts=[link])))
    (tmp_path / "s.yml").write_text("source_read: {version: 0}")
    commands = {
        f"audit --conventions {tmp_path}/c.yml": [1, facts.current_snapshot().snapshot_id],
        f"reconcile --source {table} --target {table} --spec {tmp_path}/s.yml": [0, 1],
    }
    for command, numbers in commands.items():
        assert main([*command.split(), "--html-out", str(tmp_path / "r.html")]) == 1
        text, page = " ".join(capsys.readouterr().out.split()), (tmp_path / "r.html").read_text()
        assert [f"version: {number}" in text for number in numbers] == [True, True]
        assert f"version: {numbers[1]}" in page


@pytest.mark.parametrize("kind", FORMATS)
def test_no_output_replaces_a_file_of_the_table(tmp_path, capsys, kind):
    table = lake_table(kind, tmp_path, ids(1))
    own = DeltaTable(table) if kind == "delta" else sql_catalog(tmp_path).load_table("db.t")
    files = {file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.suffix != ".db"}
    for file in files:
        assert main(["reconcile", "--source", table, "--target", table, "--json-out", str(file)]) != 0
        assert "is the input" in "".join(capsys.readouterr())
        for side in (own, Side(LakeTables({"t": own}), "t"), "conn:lake"):
            with pytest.raises(RefusedError):
                refuse_overwrite(file, [side])
    assert files == {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("kind", FORMATS)
def test_infer_writes_conventions_that_the_audit_takes(tmp_path, kind):
    table = lake_table(kind, tmp_path / "lake/t", SOUND)
    catalog = sql_catalog(tmp_path / "lake/t") if kind == "iceberg" else None
    places = [table, catalog.load_table("db.t")] if catalog else [table, DeltaTable(table), tmp_path / "lake"]
    for place in places:
        conventions = yaml.safe_load(infer(place))
        assert (list(conventions["dimensions"]), audit(conventions).dimensions[0].rows) == (["t"], 3)
    named = LakeTables(catalog or {"t": table})
    assert audit(yaml.safe_load(infer(named)), named).dimensions[0].rows == 3


def test_all_of_a_catalogs_tables_are_reconciled(tmp_path):
    tables = {"a": iceberg_table(tmp_path, ids(1), name="a"), "b": iceberg_table(tmp_path, ids(2), name="b")}
    copies = LakeTables({"a": tables["a"], "b": tables["a"], "c": tables["a"]})

    result = integrity.reconcile_database(LakeTables(sql_catalog(tmp_path)), copies)

    assert [(one.name, one.verdict) for one in result.tables] == [("a", "match"), ("b", "divergent"), ("c", "extra")]


def test_a_catalogs_table_is_audited_as_it_was_and_its_repair_is_only_a_script(tmp_path):
    table = iceberg_table(tmp_path, SOUND, SOUND.slice(2), name="dim")
    lake = LakeTables(sql_catalog(tmp_path))
    assert audit(dimension(read={"version": table.snapshots()[0].snapshot_id}), lake).passed
    assert not audit(dimension(), lake).passed
    for conventions, database in [(dimension(table="db.dim"), lake), (dimension(file=table.metadata_location), None)]:
        assert '"dim"' in plan_repair(conventions, database, dialect="trino").sql
    with pytest.raises(RefusedError):
        integrity.apply_repair(dimension(), lake, approval=plan_repair(dimension(), lake).digest)
    with pytest.raises(InputError, match=r"no table 'db\.din'.* Did you mean 'db\.dim'"):
        reconcile(Side(lake, "db.din"), SOUND)
    with pytest.raises(InputError, match="runs no SQL"):
        reconcile(Side(lake, query="SELECT 1"), SOUND)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders = pa.table({"order_id": [1, 2]})
    lake_table("delta", Path("lake/orders"), orders.slice(0, 1), orders.slice(1))
    lake_table("delta", Path("lake/customers"), SOUND)
    pq.write_table(orders, "orders.parquet")
    Path("since_first_load.yml").write_text(blocks("docs/lakes.md", "yaml")[0])
    assert main(blocks("docs/lakes.md", "sh")[0].split()[1:]) == 1
    exec(blocks("docs/lakes.md", "python")[0], names := {})
    assert names["orders"].passed and names["history"].passed


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_a_stream_holds_little_of_a_large_table(tmp_path, kind):
    """A gigabyte in memory, in one file. DuckDB is slower than the reader, which must wait for it."""
    rows = pa.concat_tables([pa.table({"text": [f"{n:01000}" for n in range(1000)]})] * 1000)
    peaks = []
    for name, loaded in {"small": rows.slice(0, 100_000), "large": rows}.items():
        table = lake_table(kind, tmp_path / name, loaded)
        script = (
            "import sys; from airflow_provider_integrity import reconcile\n"
            "from benchmark.worker import peak_megabytes\n"
            "from airflow_provider_integrity.sources.lakes.rows import LakeRows\n"
            "LakeRows._in_place = lambda *_: None\n"
            "assert reconcile(sys.argv[1], sys.argv[1]).passed; print(peak_megabytes())"
        )
        peaks.append(int(subprocess.check_output([sys.executable, "-c", script, table])))
    assert peaks[1] - peaks[0] < 300
