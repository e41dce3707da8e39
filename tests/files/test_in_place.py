"""A large file that DuckDB reads gives the same cells, notes and messages as Python's copy of it."""

import json
import os
import random
from dataclasses import dataclass
from unittest.mock import patch

import openpyxl
import pytest

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.model.read_options import ReadOptions
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import sql
from airflow_provider_integrity.sources import source_file
from airflow_provider_integrity.sources.locations import open_side
from airflow_provider_integrity.sources.text import csv_file, csv_scan, json_in_place, json_lines, json_shape
from tests.support.files import in_order, read

EFFORT = int(os.environ.get("INTEGRITY_FUZZ_EFFORT", "1"))


@pytest.fixture
def rewrites():
    """Gives how many files Python has rewritten."""
    with (
        patch.object(csv_file.CsvFile, "_copy", autospec=True, side_effect=csv_file.CsvFile._copy) as of_csv,
        patch.object(json_lines, "_objects", side_effect=json_lines._objects) as of_json,
    ):
        yield lambda: of_csv.call_count + of_json.call_count


@pytest.fixture
def all_large(monkeypatch):
    monkeypatch.setattr(csv_file, "_SMALL_BYTES", 0)
    monkeypatch.setattr(json_in_place, "_SAMPLE_LINES", 2)


@dataclass
class Outcome:
    names: list
    rows: list
    kinds: dict
    reading: dict
    warnings: list


@pytest.fixture
def agree(write, rewrites, all_large):
    """Holds the two readings equal, and gives whether the file was read with no rewriting."""

    def outcome(path, as_json, options):
        session.warnings.clear()
        try:
            rows = open_side(session, path, ReadOptions(**options))
            rows = rows.untyped.as_json(as_json) if as_json else rows
            cells = rows.untyped.read_as({})
        except (InputError, RefusedError) as error:
            return type(error), error.message
        # Beside another string, a marker tells nothing.
        kinds = {
            name: held - {json_lines.JsonKind.MARKER} if json_lines.JsonKind.STRING in held else held
            for name, held in getattr(rows.untyped, "kinds", {}).items()
        }
        found = in_order(cells.engine.rows(cells.select([sql("*")])))
        return Outcome(list(rows.columns), found, kinds, cells.reading, list(session.warnings))

    def check(text, suffix, as_json=None, **options):
        path, before = write(text, f"{len(session.engines)}.{suffix}"), rewrites()
        quick = outcome(path, as_json, options)
        in_place = rewrites() == before and isinstance(quick, Outcome)
        with (
            patch.object(csv_file, "_SMALL_BYTES", 2**40),
            patch.object(csv_file.CsvFile, "looks_strict", return_value=False),
        ):
            assert quick == outcome(path, as_json, options), (text, as_json, options)
        return in_place

    with Session() as session:
        yield check


NUMBERS = [
    "0", "-0", "7", "-0.0", "0.0", "1.0", "12.50", "0.1", "1e5", "1E5", "1E+5", "1.5e-7", "1E400", "0.000001",
    "0.0000001", "9007199254740993", "9999999999999999999", "-9223372036854775809", "18446744073709551617",
    "0.30000000000000004", "0.10000000000000001", "0.12345678901234567890123", "NaN", "-Infinity",
]  # fmt: skip
STRINGS = [
    "", "a", "7", "1.50", "null", "N/A", "NaN", "\\N", "é", "😀", "\u2028", "a/b", "\n", "\t", "\0", "\x1b", "\\", '"',
    "{", "}", "{,", ",", ":1.50", '":1.50', ',"a":1.50', '{"a":1.50}', "x,", " ", "1e5",
]  # fmt: skip
KEYS = ["a", "b", "c d", "é", "a/b", "*", "0", "line", "{", 'x"a', ":", ",", "$.a", "it's"]
DAMAGE = [
    ",", "}", "{", "]", '"', "\\", " ", "\t", "\r", "\n", "\0", "\x01", "\x7f", "\ufeff", "\u00a0", "0", ".", "e", "-",
    '"a":1,', '"A":1,', '"\\u0061":1,', '"":1,', "\\ud800", "\\udc00", "\\u007f", "\\u001B", "nan", "//", "{}",
]  # fmt: skip


def json_writer(rng):
    """Lines of one make, as a tool would write them."""
    comma, colon = rng.choice([(",", ":")] * 3 + [(", ", ": ")] * 2 + [(" ,\t", " : ")])
    escaped = rng.random() < 0.5

    def text(value):
        return json.dumps(value, ensure_ascii=escaped)

    def members(depth):
        made = {key: value(depth + 1) for key in rng.sample(KEYS[: rng.choice([3, 99])], rng.randint(1, 3))}
        return lambda: (
            "{" + comma.join(text(k) + colon + make() for k, make in made.items() if rng.random() < 0.8) + "}"
        )

    def items(depth):
        make = value(depth + 1)
        return lambda: "[" + comma.join(make() for _ in range(rng.randrange(3))) + "]"

    def value(depth):
        kinds = [
            lambda: rng.choice(NUMBERS),
            lambda: rng.choice(["1", "-25", "0.5"]),
            lambda: text(rng.choice(STRINGS)),
            lambda: rng.choice(["true", "false"]),
        ]
        if depth < 3 and rng.random() < 0.5:
            kinds += [members(depth), items(depth)]
        mixed = rng.sample(kinds, rng.choice([1, 1, 1, 2]))
        return lambda: "null" if rng.random() < 0.1 else rng.choice(mixed)()

    return members(0)


def damaged(rng, text, pieces, start=0):
    at = rng.randint(start, len(text))
    marks = [place + 1 for place in range(start, len(text)) if text[place] in '{,"\n']
    at = rng.choice(marks) - rng.randrange(2) if marks and rng.random() < 0.6 else at
    return text[:at] + rng.choice([*pieces, ""]) + text[at + rng.choice([0, 0, 1]) :]


def test_json_lines_of_any_make(agree, monkeypatch):
    rng, rounds, in_place = random.Random(1), 50 * EFFORT, 0
    for _ in range(rounds):
        monkeypatch.setattr(json_shape, "_USUAL_STATES", rng.choice([0, 1_200]))  # with 0, every line counts as wide
        line, end = json_writer(rng), rng.choice(["\n", "\n", "\r\n", "\n\n", "\r"])
        text = end.join(line() for _ in range(6)) + rng.choice([end, ""])
        text = damaged(rng, text, DAMAGE, len(text) // 3) if rng.random() < 0.4 else text
        in_place += agree(text, "jsonl", {"a", "B"} if rng.random() < 0.25 else None)
    assert in_place > 0.5 * rounds


@pytest.mark.parametrize(
    "line",
    ['{"a":%s}', '{"a": %s, "b": "x"}', '{"b":{"a":1},"a":%s}', '{"a" :%s }', '{"a":{"b":%s}}', '{"a":[%s,"1.0"]}'],
)
def test_a_number_keeps_its_spelling_wherever_it_stands(agree, line):
    assert agree("".join(line % number + "\n" for number in ["1", "2", *NUMBERS]), "jsonl")


def test_short_numbers_come_back_from_a_float_as_written(agree):

    rng = random.Random(2)

    def digits(most):
        return "".join(rng.choices("0001234567899", k=rng.randint(1, most)))

    wholes = (rng.choice(["", "-"]) + rng.choice(["0", digits(6), digits(21)]) for _ in range(10_000 * EFFORT))
    short = list(
        filter(json_shape._IS_SHORT, (whole + rng.choice(["", "." + digits(18), "." + digits(4)]) for whole in wholes))
    )
    assert len(short) > 3_000
    assert agree("".join(f'{{"a":{number},"b":[{number}]}}\n' for number in short), "jsonl")


@pytest.mark.parametrize(
    "late",
    [
        '{"a":1,"a":1}', '{"a":1,"\\u0061":1}', '{"a":1,"A":1}', '{"b":{"c":1,"c":1}}', '{"a":1,}', '{,"a":1}', "{,}",
        '{"b":{"c":1,}}', '{"a":01}', '{"a":1.}', '{"a":nan}', '{"a":1}\x01', '{"a":1}{"a":1}', '{"a":\n1}', "null",
        '{"s":"\\ud800"}', '{"s":"\\udc00\\ud800"}', '{"s":"\t"}', '\ufeff{"a":1}', '{"a":1"s":"x"}', '{"a":1',
    ],
    ids=range(21),
)  # fmt: skip
def test_a_fault_past_the_first_lines_is_still_named(write, all_large, late):
    with pytest.raises(InputError, match=r"a\.jsonl(, line 4: | has two columns named 'a' and 'A')"):
        read(write('{"a":1,"b":{"c":1},"s":"x"}\n' * 3 + late + "\n", "a.jsonl"))


@pytest.mark.parametrize(
    ("last", "in_place"),
    [('"k99":1.50', True), ('"k99":1,"late":"x"', True), ('"k99":1,"k0":1', False), ('"k99":1,"k99":1', False)],
)
def test_a_wide_line_is_checked_in_pieces(agree, last, in_place):
    start = "{" + "".join(f'"k{n}":{n},' for n in range(99))
    assert agree((start + '"k99":1}\n') * 3 + start + last + "}\n\n", "jsonl") is in_place


def test_python_reads_a_wide_line_that_cannot_be_cut(agree):
    assert not agree((json.dumps({"all": {f"k{n}": n for n in range(99)}}) + "\n") * 3, "jsonl")


CELLS = ["", "", "a", "1", " ", "é", '""', '"q"', '"a,;\tb"', '"a""b"', '"a\nb"', '"a\r\n"', '5"', "#", "\\N"]


def test_csv_with_anything_above_and_below_its_rows(agree):
    rng, rounds, in_place = random.Random(3), 50 * EFFORT, 0
    for _ in range(rounds):
        mark, end = rng.choice(",;\t"), rng.choice(["\n", "\n", "\r\n", "\r"])
        spare = mark * rng.choice([0, 0, 0, 1, 2])
        above = rng.choice([[], ["Stock", ""], [f"sep={mark}"], ['"Stock', 'März"', mark * 2], ["", 'Pipes, 5"', ""]])
        header = mark.join(["id", rng.choice(["a", '"a\nb"']), "c"]) + rng.choice([spare, ""])
        rows = [mark.join([str(n), *rng.choices(CELLS, k=2)]) + spare for n in range(5)]
        footers = ["Total", f"Total{mark}{mark}9", '"Two\nlines"', f'"a\nb"{mark}5"', "\x1a", " "]
        below = rng.sample(footers, rng.choice([0, 0, 1, 2]))
        for lines in rng.sample([rows, below, below], rng.randrange(3)):
            lines.insert(rng.randint(0, len(lines)), rng.choice(["", mark * 2 + spare]))
        top = end.join([*above, header, *[f"1{mark}2{mark}3{spare}"] * rng.choice([0, 200])]) + end
        text = top + end.join([*rows, *below]) + rng.choice([end, ""])
        pieces = [mark, '"', " ", "\r", "\n", "\\N", "\0", "\ufeff", '\\"']
        text = damaged(rng, text, pieces, len(top)) if rng.random() < 0.3 else text
        footer = sum(any(map(str.isalpha, line)) for line in below) + (rng.random() < 0.1)
        options = {"skip_footer": footer, "keep_blank_rows": rng.random() < 0.2}
        if rng.random() < 0.15:
            options |= {"header": False, "column_names": ["x", "y", "z"], "skip_rows": len(above)}
        in_place += agree(text, "csv", **options)
    assert in_place > 0.25 * rounds


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ('1,x\n2,"a\nb",5"\n', {"skip_footer": 1}),
        ('1,x\n2,"a\n,\n', {}),
        ("1,x,\n2,x,y\n", {}),
        ("1,x,\n2,x,\\N\n", {}),
        ("1,x,\n2,x,,\n3,x\n", {}),
        ("1,x\n\\N,\\N\n", {}),
        ('1,x,\n,,""\n', {}),
    ],
    ids=range(7),
)
def test_rows_that_duckdb_could_take_for_others_go_to_python(agree, rows, options):
    first = rows[: rows.index("\n") + 1]  # the layout is guessed from 200 of these
    assert not agree("Stock\n\n" + first.replace("1,x", "id,a") + first * 200 + rows, "csv", **options)


def test_a_sheet_with_a_title_and_a_header_of_two_lines_gains_no_row(tmp_path, all_large):
    book = openpyxl.Workbook()
    for row in [["Stock"], [], ["the\nid", "v"], [1, 2]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").rows == [("1", "2")]


def test_lines_that_end_in_cr_are_searched_whole(agree, monkeypatch):
    monkeypatch.setattr(source_file, "CHUNK_BYTES", 5)
    monkeypatch.setattr(source_file, "MAX_ROW_BYTES", 5)
    for filler in range(5):
        assert not agree("id,a\r" + "1,x\r" * 200 + f"2,{'x' * filler}\r\\N,\\N\r", "csv")


WORDS = "words to fill the line " * 6
TABLE = "".join(f"{n},{n}.50,{WORDS}\n" for n in range(4_000))
LINES = "".join(f'{{"id":{n},"v":{n}.50,"s":"{WORDS}"}}\n' for n in range(4_000))
EXPORTS = {
    "title.csv": ("Stock\n\nid,v,s\n" + TABLE, {}),
    "excel.csv": (("\ufeffsep=,\nid,v,s\n" + TABLE + ",,\n,,\n").replace("\n", "\r\n"), {}),
    "footer.csv": ("id,v,s\n" + TABLE + ",,\nTotal,9\n\n", {"skip_footer": 1}),
    "trailing.csv": (("id,v,s\n" + TABLE).replace("\n", ",\n"), {}),
    "plain.jsonl": (LINES, {}),
    "windows.jsonl": ("\ufeff" + LINES.replace("\n", "\r\n") + "\r\n", {}),
    "late_key.jsonl": (LINES.replace('{"id":3999,', '{"id":3999,"late":null,'), {}),
}


@pytest.mark.parametrize(
    ("name", "kept"), [*((name, 2**30) for name in EXPORTS), ("excel.csv", 0), ("trailing.csv", 0), ("plain.jsonl", 0)]
)
def test_a_usual_export_is_not_rewritten_and_one_digit_shows(write, rewrites, monkeypatch, name, kept):
    monkeypatch.setattr(csv_scan, "_MAX_BYTES_KEPT", kept)
    text, options = EXPORTS[name]
    changed = text.replace("3500.50", "3500.5000000000000000001")
    spec = {"key": "id", "source_read": options, "target_read": options}
    result = reconcile(write(text, name), write(changed, f"other/{name}"), spec)
    assert ([difference.key for difference in result.differences], rewrites()) == ([{"id": 3500}], 0)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.csv", 'Stock\n\nid,v\n1,x\n2,"03/04/2026"\n', 5),
        ("a.jsonl", '{"v":null}\n\n{"id":2}\n{"id":2,"v":"03/04/2026"}\n', 4),
    ],
    ids=["csv", "jsonl"],
)
def test_a_cell_is_placed_by_the_lines_of_the_file_itself(write, all_large, name, text, line):
    with pytest.raises(InputError, match=f"{name}, line {line}: in the column 'v', day and month"):
        read(write(text, name), {"v": "DATE"})


@pytest.mark.parametrize(
    ("suffix", "parts"),
    [("csv", ["Stock\n\nid,v\n1,1.50\n", "id,v\n2,2\n"]), ("jsonl", ['{"id":1,"v":1.50}', '{"v":2,"id":2}'])],
)
def test_each_part_keeps_its_folder(write, rewrites, all_large, suffix, parts):
    paths = [write(text, f"all/day={day}/a.{suffix}") for day, text in enumerate(parts)]
    assert (read(paths[0].parents[1]).rows, rewrites()) == ([("1", "1.50", "0"), ("2", "2", "1")], 0)
