from datetime import datetime

import pytest

from airflow_provider_integrity.model.quantities import parse_instant


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2026/3/8", datetime(2026, 3, 8)),
        ("31.12.9999", datetime(9999, 12, 31)),
        ("12/31/9999 23:59:59", datetime(9999, 12, 31, 23, 59, 59)),
        ("01-01-3000", datetime(3000, 1, 1)),
        ("2026-03-08T01:00:00+01:00", datetime(2026, 3, 8)),
    ],
)
def test_a_date_with_one_reading_is_read(text, moment):
    assert parse_instant(text) == moment


def test_day_and_month_are_never_guessed():
    with pytest.raises(ValueError, match="not a date"):
        parse_instant("03/08/2026")
