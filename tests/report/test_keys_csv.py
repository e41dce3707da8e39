import csv
import io

import pytest

from airflow_provider_integrity.model.sync_result import SyncResult
from airflow_provider_integrity.report import differing_keys_csv, disclosed
from tests.report import samples


def missing(*keys, name="id"):
    return samples.drifted(differences=[{"key": {name: key}, "kind": "missing", "source_rows": 1} for key in keys])


def test_a_reconcile_gives_the_columns_of_differences_out():
    assert differing_keys_csv(samples.reconcile_result()).splitlines() == [
        "id,difference_kind,differing_columns,source_rows,target_rows",
        "A-1,missing,,1,0",
        "A-2,duplicated,,1,2",
        "A-3,drifted,status,0,0",
    ]


def test_an_audit_gives_the_findings_that_have_a_key():
    assert differing_keys_csv(samples.audit_result()).splitlines() == [
        "customer,dimension,check,severity,finding_id",
        "C42,dim_customer,overlapping_windows,critical,9f2c41d07a",
    ]


def test_a_sync_gives_the_keys_that_it_leaves():
    left = [{"reason": "does_not_fit", "sentence": "", "column": "note", "count": 2, "keys": [{"id": 1}, {"id": -2}]}]
    text = differing_keys_csv(SyncResult(digest="d", left=left))
    assert text == "id,left_because,in_column\n1,does_not_fit,note\n-2,does_not_fit,note\n"


@pytest.mark.parametrize(
    "result", [samples.matching(), samples.error_result(), disclosed(samples.reconcile_result(), "counts")]
)
def test_no_keys_make_no_file(result):
    assert differing_keys_csv(result) is None


def test_a_cell_stays_text_in_a_spreadsheet():
    keys = ["=1+1", " @A1", "\tx", "-1+2", "-1.5", 'a,"b"\nc']
    rows = csv.reader(io.StringIO(differing_keys_csv(missing(*keys, name="+id"))))
    assert [row[0] for row in rows] == ["'+id", "'=1+1", "' @A1", "'\tx", "'-1+2", "-1.5", 'a,"b"\nc']


def test_null_is_told_from_empty_text():
    assert differing_keys_csv(missing(None, "")).splitlines()[1:] == [",missing,,1,0", '"",missing,,1,0']
