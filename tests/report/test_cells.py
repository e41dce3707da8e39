import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_integrity.report.escaping import amount, cell_text, joined, pair_segments, printable

ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=20)


@pytest.mark.parametrize(
    ("cell", "spelled"),
    [
        (None, "NULL"),
        ("", "''"),
        ("NULL", "'NULL'"),
        (True, "true"),
        ("true", "'true'"),
        ("-9.90", "-9.90"),
        ("9.90 ", "'9.90 '"),
        ("9.90\n", r"'9.90\n'"),
        ("2026-03-08T00:00:00Z", "2026-03-08T00:00:00Z"),
        ("Zoë 東京", "'Zoë 東京'"),
        ("a\u00a0b\u200b", r"'a\u00a0b\u200b'"),
        ("\u3164\ufe0f\u202e\U000e0041", r"'\u3164\ufe0f\u202e\U000e0041'"),
        ("\\n", r"'\\n'"),
        ("x" * 61, f"'{'x' * 60}'..."),
    ],
)
def test_spelling(cell, spelled):
    assert cell_text(cell) == spelled


@given(ANY_TEXT)
def test_a_spelling_is_printable_and_reads_back_as_the_text(text):
    spelled = cell_text(text)
    assert spelled.isprintable() and printable(text).isprintable()
    assert text == (ast.literal_eval(spelled) if spelled.startswith("'") else spelled)


@given(ANY_TEXT, ANY_TEXT, ANY_TEXT, st.integers(0, 200))
def test_cells_that_differ_look_different_wherever_they_differ(one, other, tail, padding):
    source, target = pair_segments("p" * padding + one + tail, "p" * padding + other + tail, 30)
    assert (joined(source) == joined(target)) == (one == other)


@pytest.mark.parametrize(
    ("source", "target", "marked"),
    [
        ("460.02", "460.03", ("2", "3")),
        ("paid", "paid ", ("", " ")),
        ("caf\u00e9", "cafe\u0301", (r"\u00e9", r"e\u0301")),
        ("paid", "p\u0430id", ("a", r"\u0430")),
        ("caf\u00e9", "caf\u00c3\u00a9", ("é", "Ã©")),
        (None, "NULL", ("NULL", "NULL")),
        (7, None, ("7", "NULL")),
    ],
)
def test_the_part_that_differs_is_marked_and_lookalikes_are_spelled_out(source, target, marked):
    sides = pair_segments(source, target, 60)
    assert tuple(joined([piece for piece in side if piece.differs]) for side in sides) == marked


@pytest.mark.parametrize(
    ("cell", "signed", "spelled"),
    [
        ("12345678901234567890.100", False, "12,345,678,901,234,567,890.100"),
        (-1234, True, "-1,234"),
        ("0.01", True, "+0.01"),
        ("0.00", True, "0.00"),
        ("00712", False, "00712"),
        (None, True, "NULL"),
    ],
)
def test_an_amount_keeps_every_digit(cell, signed, spelled):
    assert amount(cell, signed=signed) == spelled
