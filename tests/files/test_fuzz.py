"""The parsing that is ours, against independent writers and against DuckDB's reader."""

import csv
import gzip
import io
import json
import os
from datetime import datetime
from decimal import Decimal
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.sources.text.csv_file import CsvFile
from airflow_provider_integrity.sources.text.csv_rows import Dialect, Quoted, plain_line
from tests.support.accepted import accepts
from tests.support.files import in_order, read

EFFORT = int(os.environ.get("INTEGRITY_FUZZ_EFFORT", "1"))
TEXT = st.text('a1 ,;\t|"\\\r\né#', max_size=5)
TABLES = st.lists(st.tuples(st.none() | TEXT, st.none() | TEXT), max_size=5)


def pieces(*choices, most):
    return st.lists(st.sampled_from(choices), max_size=most).map("".join)


@pytest.fixture(scope="module")
def read_bytes(tmp_path_factory):
    """One session serves every example, since starting DuckDB costs more than reading a small file."""
    folder = tmp_path_factory.mktemp("fuzz")
    with Session() as session:

        def run(content, types=None, suffix="csv", **options):
            path = folder / f"{len(session.engines)}.{suffix}"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            return read(path, types, session=session, **options)

        yield run


def split(text, dialect):
    return [cells for _, cells in dialect.rows(io.StringIO(text, newline=""), "text")]


@settings(max_examples=200 * EFFORT)
@given(st.lists(st.lists(TEXT, min_size=1, max_size=3), max_size=4), st.sampled_from(",;\t|"), st.booleans())
def test_what_the_csv_module_writes_is_split_into_the_same_cells(rows, delimiter, doubled):
    quoting = {} if doubled else {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}
    csv.writer(text := io.StringIO(), delimiter=delimiter, **quoting).writerows(rows)
    assert split(text.getvalue(), Dialect(delimiter, escape='"' if doubled else "\\")) == rows


@settings(max_examples=200 * EFFORT)
@given(st.lists(TEXT | TEXT.map(Quoted), min_size=1, max_size=4))
def test_a_tidied_line_keeps_its_cells_and_their_quotes(cells):
    [again] = split(plain_line(cells), Dialect())
    assert again == cells
    assert [type(cell) for cell in again if not cell] == [type(cell) for cell in cells if not cell]


@settings(max_examples=40 * EFFORT)
@given(
    TABLES,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    st.sampled_from(["", "Stock report\n\n", "Stock, March\n"]),
)
@example([(None, "\r")], ",", "\n", "utf-8", "Stock report\n\n")
def test_a_table_comes_back_from_any_form(read_bytes, table, delimiter, line_end, encoding, title):
    def spelled(cell):
        bare = cell is None or (cell and not set(cell) & {delimiter, '"', "\r", "\n"})
        return cell or "" if bare else '"' + cell.replace('"', '""') + '"'

    rows = [(str(number), *cells) for number, cells in enumerate(table)]
    lines = [delimiter.join(map(spelled, row)) + line_end for row in [("id", "a", "b"), *rows]]
    contents = read_bytes((title + "".join(lines)).encode(encoding))
    assert (list(contents.columns), contents.rows) == (["id", "a", "b"], rows)


@accepts(at_least=0.08)
@settings(max_examples=60 * EFFORT)
@given(
    pieces("a", ",", '"', " ", "\n", "\r\n", "\r", "\\N", "x,y\n", '"q"', "\0", most=8), st.sampled_from(["\n", "\r\n"])
)
@example("x,a,\\N\n", "\n")
@example("x,\r a,\r\n", "\r\n")
@example(",\x1a", "\n")
def test_the_quick_reader_and_the_careful_one_agree(read_bytes, tail, line_end):
    def outcome():
        try:
            # The tail lies past the rows that the layout is guessed from.
            return read_bytes(f"a,b{line_end}" + f"1,2{line_end}" * 200 + tail).rows
        except InputError as error:
            return error.message.partition(".csv")[2]

    quick = outcome()
    with patch.object(CsvFile, "looks_strict", return_value=False):
        assert quick == outcome()
    return isinstance(quick, list)


@accepts(at_least=0.1)
@settings(max_examples=60 * EFFORT)
@given(
    st.sampled_from(
        [b'id;v\n1;"a\nb"\n2;1,5\n', b'{"id":1,"v":[1,{"a":"\\u00e9"}]}\n{"id":2}\n', "a,b\n1,é".encode("utf-16")]
    ),
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 3), st.binary(max_size=2) | TEXT.map(str.encode)), max_size=3
    ),
    st.booleans(),
)
def test_a_damaged_file_is_read_or_refused(read_bytes, content, edits, packed):
    content = gzip.compress(content, mtime=0) if packed else content
    for at, dropped, added in edits:
        content = content[:at] + added + content[at + dropped :]
    try:
        contents = read_bytes(content, "infer", suffix="dat")
    except (InputError, RefusedError):
        return False
    assert len(contents.rows) <= len(content)
    return True


@settings(max_examples=20 * EFFORT)
@given(TABLES)
def test_json_lines_come_back(read_bytes, table):
    rows = [("first", None), *table]
    text = "".join(
        json.dumps({key: cell for key, cell in zip("ab", row, strict=True) if cell is not None}) + "\n" for row in rows
    )
    assert read_bytes(text + '{"b": "last"}', suffix="jsonl").rows == in_order([*rows, (None, "last")])


def one_column(cells):
    return "n\tv\n" + "".join(f"{place:03}\t{cell}\n" for place, cell in enumerate(cells))


@accepts(at_least=0.6)
@settings(max_examples=25 * EFFORT)
@given(
    st.lists(
        st.builds(Decimal.scaleb, st.integers(-(10**9), 10**9).map(Decimal), st.integers(-4, 0)), min_size=1, max_size=4
    ),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
)
def test_a_number_is_read_right_or_refused(read_bytes, numbers, marks):
    cells = [f"{number:,f}".translate(dict(zip(b",.", marks, strict=True))) for number in numbers]
    text = one_column(cells).replace("\t", ";")
    try:
        contents, unaided = read_bytes(text, {"v": "DECIMAL"}), True
    except InputError:
        contents, unaided = read_bytes(text, {"v": "DECIMAL"}, decimal=marks[1]), False
    assert list(map(Decimal, contents["v"])) == numbers
    return unaided


@accepts(at_least=0.5)
@settings(max_examples=15 * EFFORT)
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1, max_size=3),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%Y", "%B %d, %Y"]),
    st.sampled_from([" %H:%M:%S.%f", " %I:%M:%S,%f %p"]),
)
def test_a_date_is_read_right_or_refused(read_bytes, moments, day, clock):
    text = one_column(moment.strftime(day + clock) for moment in moments)
    try:
        contents, unaided = read_bytes(text, {"v": "TIMESTAMP"}), True
    except InputError:
        assert max(moment.day for moment in moments) <= 12
        contents, unaided = read_bytes(text, {"v": "TIMESTAMP"}, date_order="mdy" if day[1] == "m" else "dmy"), False
    assert list(map(datetime.fromisoformat, contents["v"])) == moments
    return unaided


JUNK = pieces(*"019.,-+e :/()TZ", "00", "12", "2026", "2026-01-31", "23:59:60", "Mar", "PM", "inf", "\\x", "٣", most=6)


@accepts(at_least=0.5)
@settings(max_examples=20 * EFFORT)
@given(
    st.lists(JUNK.filter(str.strip), min_size=1, max_size=8),
    st.sampled_from([*({"v": of} for of in ("BIGINT", "FLOAT", "DATE", "TIME", "BOOLEAN", "UUID", "BLOB")), "infer"]),
)
def test_no_cell_becomes_null_or_fails_a_cast(read_bytes, cells, types):
    try:
        contents = read_bytes(one_column(cells), types)
    except InputError:
        return False
    assert None not in contents["v"]
    return True
