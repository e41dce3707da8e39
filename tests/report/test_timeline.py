from itertools import pairwise

from airflow_provider_integrity.model.audit_result import Finding
from airflow_provider_integrity.report.findings import lay_out
from airflow_provider_integrity.report.html.render import labelled_ticks
from tests.report.samples import finding, version


def timeline(*spans, windows=()):
    damage = [{"start": start, "end": end} for start, end in windows]
    return lay_out(Finding.model_validate(finding(versions=[version(*span) for span in spans], windows=damage)))


def test_an_overlap_of_a_nanosecond_is_wide_beside_a_start_in_1970():
    start, end = "2026-03-08T00:00:00Z", "2026-03-08T00:00:00.000000001Z"
    drawn = timeline(("1970-01-01", end), (start, None), windows=[(start, end)])
    (first, second), (damage,) = drawn.bars, drawn.damage
    assert (damage.left, damage.right, second.right) == (second.left, first.right, 1)
    assert damage.right - damage.left > 0.25


def test_one_instant_in_two_spellings_leaves_no_hole():
    first, second = timeline(("2026-01-01", "2026-02-01"), ("2026-02-01T00:00:00.000Z", "10000-01-01")).bars
    assert first.left < first.right == second.left < second.right < 1


def test_damaged_windows_that_touch_are_drawn_as_one():
    days = [f"2026-01-0{day}" for day in range(1, 6)]
    drawn = timeline((days[0], None), windows=[(days[1], days[2]), (days[0], days[1]), (days[3], None)])
    assert list(map(drawn.dates, drawn.damage)) == ["2026-01-01 to 2026-01-03", "2026-01-04 to open"]


def test_odd_versions_are_named():
    drawn = timeline(("2026-02-01", "2026-01-01"), ("2026-03-01", "2026-03-01"), (None, "2026-01-01"), (None, None))
    assert [bar.notes for bar in drawn.bars] == [
        ["ends before it starts"],
        ["zero length"],
        ["no start"],
        ["current", "no start"],
    ]
    assert all(bar.left <= bar.right for bar in drawn.bars)


def test_crowded_dates_are_thinned_but_the_damage_keeps_its_own():
    days = [f"2026-01-{day:02}" for day in range(1, 31)]
    ticks = labelled_ticks(timeline(*pairwise(days), windows=[(days[10], days[16])]))
    assert {days[10], days[16]} <= {date for _, date, _ in ticks}
    assert all(right[0] - left[0] >= 0.1 for left, right in pairwise(ticks))
