import pyarrow as pa

from airflow_provider_integrity import reconcile


def test_the_report_says_that_the_spec_file_was_blank(tmp_path):
    (spec := tmp_path / "orders.yml").write_text("# key: id\n")
    rows = pa.table({"id": [1]})
    (warning,) = reconcile(rows, rows, spec, key="id").warnings
    assert f"There is nothing in the spec {spec}" in warning
