"""Results share a page's room, and the worst are served first."""

import pytest

from airflow_provider_integrity.model.database_result import TableResult
from airflow_provider_integrity.report.html.room import shares
from tests.report import samples
from tests.report.test_html import words


def differing(keys, **changes):
    return samples.drifted(*[(1, 2)] * keys, **changes)


def test_what_one_does_not_need_goes_to_the_others():
    assert shares([differing(90), differing(20), differing(90)], 100) == [40, 20, 40]


def test_a_match_or_a_known_divergence_takes_no_room_from_a_failure():
    known = differing(90, baseline=samples.all_known(only_new=True).baseline)
    assert shares([differing(90, verdict="match"), known, differing(80)], 100) == [10, 20, 80]


@pytest.mark.parametrize("others", [[], [samples.matching()] * 30])
def test_a_databases_failing_table_is_whole_beside_many_clean_ones(others):
    result = samples.database_result(clean=0, failing=differing(500))
    result.tables += [TableResult(source=f"t{n}", verdict="match", report=samples.matching()) for n in range(40)]
    page = words(result, *others)
    assert "Differences all 500" in page and "40 more with nothing to note" in page


def test_a_match_with_a_caveat_is_not_folded_away():
    page = words(*[samples.matching()] * 25, samples.matching(spec={"exclude": ["amount"]}))
    assert page.index("Columns left out: amount") < page.index("25 more with nothing to note")


def test_a_script_is_not_dropped_for_clean_tables():
    assert "SELECT 1;" in words(samples.repair_result(sql="SELECT 1;\n" * 5000), *[samples.matching()] * 50)
