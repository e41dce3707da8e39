"""Geometry against binary, and against itself."""

import json
import struct

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import Side, audit, reconcile

LITTLE, BIG, OTHER = (
    struct.pack("<BIdd", 1, 1, 1, 2),
    struct.pack(">BIdd", 0, 1, 1, 2),
    struct.pack("<BIdd", 1, 1, 1, 3),
)
WITH_SRID = struct.pack("<BIIdd", 1, 0x20000001, 4326, 1, 2)
KINDS = ["metadata", "geometry", "geography"]


class Wkb(pa.ExtensionType):
    def __init__(self, options):
        self._options = options
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return self._options

    @classmethod
    def __arrow_ext_deserialize__(cls, _storage, options):
        return cls(options)


def table(shapes, **more):
    return pa.table({"id": range(len(shapes)), "g": shapes, **more})


def marked(kind, shapes):
    return Wkb(b'{"edges": "spherical"}' if kind == "geography" else b"{}").wrap_array(pa.array(shapes))


@pytest.fixture
def parquet(tmp_path):
    def make(kind, shapes, name="a.parquet", **more):
        rows = table(shapes if kind == "metadata" else marked(kind, shapes), **more)
        if kind == "metadata":
            columns = {"g": {"encoding": "WKB", "geometry_types": []}}
            geo = {"version": "1.0.0", "primary_column": "g", "columns": columns}
            rows = rows.replace_schema_metadata({"geo": json.dumps(geo)})
        pq.write_table(rows, tmp_path / name)
        return tmp_path / name

    return make


def drifted(source, target):
    return sorted(one.key["id"] for one in reconcile(source, target, key="id").differences)


@pytest.mark.parametrize("kind", KINDS)
def test_parquet_geometry_equals_the_bytes_that_it_stores(parquet, kind):
    shapes = [LITTLE, BIG, WITH_SRID, None]
    file = parquet(kind, shapes)
    assert drifted(file, table(shapes)) == []
    assert drifted(table([OTHER, LITTLE, LITTLE, LITTLE]), file) == [0, 1, 2, 3]
    assert drifted(file, table(marked(kind, shapes))) == []


def test_against_a_servers_binary(parquet, postgres):
    query = f"SELECT id, decode('{LITTLE.hex()}', 'hex') AS g FROM generate_series(0, 1) AS id"
    assert drifted(parquet("metadata", [LITTLE, OTHER]), Side(postgres.url, query=query)) == [1]


def test_inside_a_list_beside_one_that_meets_text(parquet):
    file = parquet("geometry", [BIG, BIG], all=pa.ListArray.from_arrays([0, 1, 2], marked("geometry", [BIG, OTHER])))
    assert drifted(file, table(["POINT (1 2)"] * 2, all=[[BIG], [BIG]])) == [1]


def test_duckdbs_geometry_meets_binary_and_geometry(parquet, tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT range AS id, CAST('POINT (1 2)' AS GEOMETRY) AS g FROM range(2)")
    stored = Side(tmp_path / "a.duckdb", table="t")
    assert drifted(stored, table([LITTLE, OTHER])) == [1]
    assert drifted(stored, parquet("metadata", [BIG, OTHER])) == [1]


def test_an_audit_compares_only_current_versions_with_the_source(parquet, tmp_path):
    days = pa.array([0, 1], pa.date32())
    versions = {"sk": [1, 2], "place": [7, 7], "valid_from": days, "valid_to": [days[1], None]}
    roles = {"surrogate_key": "sk", "business_key": "place", "valid_from": "valid_from", "valid_to": "valid_to"}
    source = {"file": str(tmp_path / "source.parquet"), "columns": ["g"]}
    dimension = {"file": str(parquet("metadata", [OTHER, LITTLE], **versions)), "source": source, **roles}
    for shape, checks in (LITTLE, []), (OTHER, ["source_mismatch"]):
        pq.write_table(pa.table({"place": [7], "g": [shape]}), source["file"])
        assert [found.check for found in audit({"dimensions": {"dim": dimension}}).findings] == checks
