import pytest

from tests.support.cases import CASES, check_case, engines_of, local_side

EMBEDDED = [case for case in CASES if engines_of(case) <= {"duckdb", "parquet"}]


@pytest.mark.parametrize("case", EMBEDDED, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    check_case(case, local_side(case["source"], tmp_path / "source"), local_side(case["target"], tmp_path / "target"))
