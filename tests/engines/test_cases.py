"""The cases with known answers that have a side in a database. Those with a text file run with the files' tests."""

import pytest

from tests.support.cases import CASES, LOCAL_ENGINES, check_case, engines_of, local_side, side_at

DATABASE_CASES = [case for case in CASES if engines_of(case) - LOCAL_ENGINES and "csv" not in engines_of(case)]


@pytest.mark.parametrize("case", DATABASE_CASES, ids=lambda case: case["name"])
def test_case(case, new_database, tmp_path):
    def set_up(role):
        side = case[role]
        if side["engine"] in LOCAL_ENGINES:
            return local_side(side, tmp_path / role)
        database = new_database(side["engine"])
        database.execute(side["setup"])
        return side_at(database.url, side)

    check_case(case, set_up("source"), set_up("target"))
