import json
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.errors import InputError
from tests.support.files import read


@pytest.fixture
def workbook(tmp_path):
    def make(change=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return make


def patched(path, old, new):
    """The workbook as another program would have written its first sheet."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    assert old in members[sheet]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {sheet: members[sheet].replace(old, new)}).items():
            archive.writestr(name, data)
    return path


def test_cells_keep_their_values(workbook):
    cells = {
        "code": ("007", "007"), "zip": (501, "00501"), "price": (1.234, "1.234"), "tiny": (1e-9, "0.000000001"),
        "day": (date(2026, 3, 8), "2026-03-08"), "at": (datetime(2026, 3, 8, 1, 2, 3, 500000), "2026-03-08 01:02:03.5"),
        "clock": (time(9, 5), "09:05:00"), "long": (timedelta(hours=30, seconds=1), "30:00:01"), "ok": (True, "1"),
        "error": ("#DIV/0!", "#DIV/0!"), "text": ('a,"b"_x000D_\n\\N', 'a,"b"\r\n\\N'), "none": (None, None),
    }  # fmt: skip

    def style(book):
        book["Data"]["C4"].number_format = "00000"
        book["Data"]["Z9"].number_format = "0.00"

    rows = [[None, "Price list"], [], [None, *cells], [None, *(written for written, _ in cells.values())]]
    contents = read(workbook(style, Notes=[], Data=rows), "infer")
    assert dict(zip(contents.columns, *contents.rows, strict=True)) == {name: cell[1] for name, cell in cells.items()}
    assert contents.reading["sheet"] == "Data"


def test_one_of_several_sheets_must_be_named(workbook):
    path = workbook(March=[["id"], [3]], April=[["id"], [4]])
    with pytest.raises(InputError, match="Set sheet to one of: March, April"):
        read(path)
    with pytest.raises(InputError, match=r"no sheet 'Apirl'. Did you mean 'April'"):
        read(path, sheet="Apirl")
    assert read(path, sheet="april").rows == [("4",)]


def test_a_formula_is_its_stored_result_and_never_null_for_lack_of_one(workbook):
    path = workbook(Data=[["id", "v"], [1, "=A2*2"]])
    with pytest.raises(InputError, match="cell B2: a formula has no stored result"):
        read(path)
    with zipfile.ZipFile(path) as archive:
        empty = next(tag for tag in (b"<v />", b"<v/>", b"<v></v>") if tag in archive.read("xl/worksheets/sheet1.xml"))
    assert read(patched(path, empty, b"<v>2</v>")).rows == [("1", "2")]


def test_rows_past_a_wrongly_stated_size_are_read(workbook):
    path = patched(workbook(Data=[["id", "v"], [1, "a"], [2, "b"]]), b'ref="A1:B3"', b'ref="A1:A2"')
    assert read(path).rows == [("1", "a"), ("2", "b")]


def test_an_ambiguous_cell_is_named_by_its_row(workbook):
    with pytest.raises(InputError, match=r"book.xlsx, row 3: in the column 'day'"):
        read(workbook(Data=[["note", "day"], ["two\nlines", None], ["x", "03/04/2026"]]), {"day": "DATE"})


def test_a_point_is_not_trusted_beside_numbers_typed_with_commas(workbook):
    with pytest.raises(InputError, match=r"column 'qty'.* Set decimal"):
        read(workbook(Data=[["qty", "amount"], ["1.200", "1.250,50"]]), dict.fromkeys(["qty", "amount"], "DECIMAL"))


@pytest.mark.parametrize(("other", "verdict"), [("1.1", "divergent"), (1.1, "match")])
def test_two_cells_that_are_stored_as_text_are_text(workbook, tmp_path, other, verdict):
    source = workbook(Data=[["id", "v"], [1, "1.10"]]).rename(tmp_path / "source.xlsx")
    assert reconcile(source, workbook(Data=[["id", "v"], [1, other]]), key="id").verdict == verdict


def test_a_damaged_workbook_is_refused(workbook, write):
    path = workbook(Data=[["id"], [1]])
    for damaged in (write(path.read_bytes()[:-100], "cut.xlsx"), patched(path, b"</sheetData>", b"")):
        with pytest.raises(InputError, match="cut off, corrupt or no xlsx workbook"):
            read(damaged)


@pytest.mark.parametrize("options", [{"decimal": "comma"}, {"thousands": "point"}])
def test_a_decimal_comma_leaves_stored_numbers_alone(workbook, write, options):
    rows = [["id", "stored", "mixed"], [1, 1.234, 1.234], [2, 2.5, "1.234"], [3, None, "1,5"], [4, -7.125, 2.5]]
    lines = "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:])
    for path in workbook(Data=rows), write(lines, "data.jsonl"):
        contents = read(path, {"stored": "DOUBLE", "mixed": "DOUBLE"}, **options)
        assert contents["stored"] == ["1.234", "2.5", None, "-7.125"]
        assert contents["mixed"] == ["1.234", "1234", "1.5", "2.5"]


def test_excels_leap_day_of_1900_is_not_the_day_before(workbook):
    def as_dates(book):
        for (cell,) in book["a"]["A2:A6"]:
            cell.number_format = "yyyy-mm-dd"

    days = read(workbook(as_dates, a=[["day"], [59], [59.5], [60], [60.5], [61]]))["day"]
    assert days == ["1900-02-28", "1900-02-28 12:00:00", "1900-02-29", "1900-02-29 12:00:00", "1900-03-01"]
