"""Which rows of each side a report says were compared."""

import pytest

from airflow_provider_integrity import report
from tests.report.samples import matching


@pytest.mark.parametrize(
    ("spec", "lines"),
    [
        ({"where": "a"}, ["rows where a"]),
        ({"where": "a", "target_where": "b"}, ["source rows where a", "target rows where b"]),
        ({"where": "a", "source_where": "b"}, ["source rows where b", "target rows where a"]),
        ({"where": "a", "source_where": "b", "target_where": "c"}, ["source rows where b", "target rows where c"]),
        ({"target_where": "b"}, ["target rows where b"]),
    ],
)
def test_each_side_is_given_the_filter_that_it_ran(spec, lines):
    result = matching(spec=spec)
    for page in (report.render_text(result), report.render_html(result)):
        assert page.count("Only ") == len(lines)
        assert all(f"Only {line}" in page for line in lines)
