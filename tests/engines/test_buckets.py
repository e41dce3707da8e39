"""Integer keys get their buckets by arithmetic, which every engine must do alike."""

import pytest

from airflow_provider_integrity import Side, reconcile
from tests.support.engines import PUSHDOWN

FILLER = [(number * 5 - 400, number % 3) for number in range(160)]
EDGES = [-(2**63) + 1, -(2**31), -(2**31) + 1, -1, 2**31 - 1, 2**31, 2**32 + 1, 2**53 + 1, 2**63 - 1, None]
KEYS = [*FILLER, *((edge, -7) for edge in EDGES), (3, None)]


def load(database, changed):
    cells = [(first, second, int((first, second) in changed)) for first, second in KEYS]
    values = ", ".join(str(row).replace("None", "NULL") for row in cells)
    database.execute("CREATE TABLE t (a BIGINT, b INTEGER, n INTEGER)")
    database.execute(f"INSERT INTO t VALUES {values}")
    return Side(database.url, "t")


@pytest.mark.parametrize("engine", PUSHDOWN)
def test_a_key_has_one_bucket_on_every_engine(engine, new_database):
    """A key with two buckets would make both differ, so its rows would be moved too."""
    changed = [(-(2**31), -7), (2**63 - 1, -7), (-395, 1)]
    source, target = load(new_database("duckdb"), []), load(new_database(engine), changed)
    for key in (["a"], ["a", "b"]):
        result = reconcile(source, target, key=key, max_rows_moved=8)
        assert {int(one.key["a"]) for one in result.differences} == {first for first, _ in changed}
        assert (result.totals["drifted"], result.totals_complete) == (3, True)
