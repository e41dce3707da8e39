"""The reconcile cases with known answers, and the means to set up their file sides."""

from pathlib import Path

import pytest
import yaml

from airflow_provider_integrity import IntegrityError, Side, reconcile
from tests.support.duckdb_files import open_duckdb

CASES = [
    case
    for name in ("reconcile.yml", "exports.yml")
    for case in yaml.safe_load((Path(__file__).parents[1] / "cases" / name).read_text(encoding="utf-8"))
]
LOCAL_ENGINES = {"duckdb", "parquet", "csv"}


def engines_of(case):
    return {case["source"]["engine"], case["target"]["engine"]}


def side_at(location, side):
    return Side(location, query=side["query"]) if "query" in side else Side(location, table="t")


def local_side(side, folder):
    """Write a `duckdb`, `parquet` or `csv` side into a new folder, and return what `reconcile` takes."""
    folder.mkdir(parents=True)
    path = folder / f"data.{side['engine']}"
    if side["engine"] == "csv":
        path.write_bytes(side["text"].encode(side.get("encoding", "utf-8")))
        return path
    with open_duckdb(path if side["engine"] == "duckdb" else ":memory:") as connection:
        connection.execute(side["setup"])
        if side["engine"] == "parquet":
            connection.table("t").write_parquet(str(path))
            return path
    return side_at(path, side)


def nonzero_totals(result):
    return {kind: count for kind, count in result.totals.items() if count}


def check_case(case, source, target):
    expect = case["expect"]
    if "error" in expect:
        with pytest.raises(IntegrityError) as refusal:
            reconcile(source, target, case["spec"])
        assert [word for word in expect["error"] if word not in str(refusal.value)] == []
        return None
    result = reconcile(source, target, case["spec"])
    assert (result.verdict, nonzero_totals(result)) == (expect["verdict"], expect["totals"])
    return result
