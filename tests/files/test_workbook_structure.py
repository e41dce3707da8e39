"""Workbooks whose rows and cells are not where they should be."""

import zipfile

import pytest

from airflow_provider_integrity.model.errors import InputError, RefusedError
from tests.support.files import read
from tests.support.workbooks import NAMESPACE, raw_workbook


def row(number, *cells):
    inner = "".join(f'<c r="{name}"><v>{value}</v></c>' for name, value in (cell.split("=") for cell in cells))
    return (f'<row r="{number}">{inner}</row>' if number is not None else f"<row>{inner}</row>").encode()


@pytest.fixture
def sheet(tmp_path):
    def read_rows(*rows, **more):
        return read(raw_workbook(tmp_path / "book.xlsx", rows, **more), header=False, column_names=["a", "b"]).rows

    return read_rows


@pytest.mark.parametrize(
    ("last", "words"),
    [
        (row(3, "A3=5", "B3=6"), "row 3 is repeated or out of order"),
        (row(2, "A2=5", "B2=6"), "row 2 is repeated or out of order"),
        (row(0, "A4=5", "B4=6"), "row 0 is repeated or out of order"),
        (row(None, "A3=5", "B3=6"), "row 3 is repeated or out of order"),
        (row(4, "A4=5", "B4=6", "B4=7"), "cell B4 is repeated"),
        (row(4, "A4=5", "B5=6"), "cell B5 stands in row 4"),
        (b'<row><c t="inlineStr"><v>5</v></c></row>', "cell A4: the value is not of the stated type"),
        (b"<row><c><is><t>5</t></is></c></row>", "cell A4: the value is not of the stated type"),
        (b'<row><c t="s"><v>-1</v></c></row>', "corrupt"),
        (b"</sheetData><sheetData>" + row(4, "A4=5", "B4=6"), "corrupt"),
    ],
)
def test_a_value_that_would_be_lost_is_refused(sheet, last, words):
    with pytest.raises(InputError, match=words):
        sheet(row(1, "A1=1", "B1=2"), row(3, "A3=3", "B3=4"), last, strings=[b"<si><t>x</t></si>"])


def test_cells_out_of_order_keep_their_columns(sheet):
    rows = row(1, "B1=2", "A1=1"), row(None, "A5=3", "B5=4"), b"<row><c><v>5</v></c><c><v>6</v></c></row>"
    assert sheet(*rows) == [("1", "2"), ("3", "4"), ("5", "6")]


def test_shared_strings_keep_their_text(sheet):
    strings = [
        b"<si><r><t>a</t></r><r><t>b_x000D_</t></r><rPh><t>guide</t></rPh></si>",
        b"<si><t>x005F_ _x005F_x000D_</t></si>",
    ]
    cells = b'<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
    assert sheet(cells, strings=strings) == [("ab\r", "x005F_ _x000D_")]


def test_a_number_too_large_for_its_date_format_stays_a_number(sheet):
    assert sheet(b'<row><c s="1"><v>20260308</v></c><c s="1"><v>46089</v></c></row>') == [("20260308", "2026-03-08")]


@pytest.mark.parametrize("last", [row(2, "XFE2=1"), row(2, "AAAAAAA2=1"), row(1_048_577, "A1048577=1")])
def test_a_cell_outside_any_sheet_is_refused(sheet, last):
    with pytest.raises(RefusedError, match="past a sheet's limit"):
        sheet(row(1, "A1=1", "B1=2"), last)


def test_entities_are_refused(sheet):
    with pytest.raises(InputError, match="document type"):
        sheet(row(1, "A1=1", "B1=2"), sharedStrings=[b'<!DOCTYPE sst [<!ENTITY a "a">]><sst %s/>' % NAMESPACE])


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_sheet_that_is_stored_twice_is_refused(tmp_path):
    path = raw_workbook(tmp_path / "book.xlsx", [row(1, "A1=1")])
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", archive.read("xl/worksheets/sheet1.xml"))
    with pytest.raises(InputError, match="two members have one name"):
        read(path, header=False, column_names=["a"])


def test_a_changed_byte_fails_the_checksum(tmp_path):
    path = raw_workbook(tmp_path / "book.xlsx", [row(1, "A1=12345")])
    with zipfile.ZipFile(path) as packed, zipfile.ZipFile(tmp_path / "stored.xlsx", "w") as stored:
        for name in packed.namelist():
            stored.writestr(name, packed.read(name) + b" " * 100_000)
    path.write_bytes((tmp_path / "stored.xlsx").read_bytes().replace(b"12345", b"12346"))
    with pytest.raises(InputError, match="CRC"):
        read(path, header=False, column_names=["a"])
