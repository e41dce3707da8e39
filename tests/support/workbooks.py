"""Workbooks with XML that no library would write."""

import io
import zipfile

import openpyxl

NAMESPACE = b'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_STRINGS_TYPE = (
    b'<Override PartName="/xl/sharedStrings.xml"'
    b' ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/>'
)


def raw_workbook(path, rows, strings=(), **members):
    """The sheet's rows, the shared strings and whole members, such as `styles`, are each a list of pieces of XML."""
    book = openpyxl.Workbook()
    book.active["A1"].number_format = "yyyy-mm-dd"  # style 1
    book.save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as archive:
        pieces = {name: [archive.read(name)] for name in archive.namelist()}
    types = pieces["[Content_Types].xml"][0]
    pieces["[Content_Types].xml"] = [types.replace(b"</Types>", _STRINGS_TYPE + b"</Types>")]
    pieces["xl/worksheets/sheet1.xml"] = [b"<worksheet %s><sheetData>" % NAMESPACE, *rows, b"</sheetData></worksheet>"]
    pieces["xl/sharedStrings.xml"] = [b"<sst %s>" % NAMESPACE, *strings, b"</sst>"]
    pieces |= {f"xl/{name}.xml": xml for name, xml in members.items()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, xml in pieces.items():
            with archive.open(name, "w") as member:
                for piece in xml:
                    member.write(piece)
    return path
