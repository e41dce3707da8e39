"""One table, saved in the many ways that people save it."""

import bz2
import gzip
import lzma
import subprocess
import sys

import pyarrow as pa
import pytest

from airflow_provider_integrity import IntegrityError, reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.probe.workspace.column_names import MAX_COLUMNS
from airflow_provider_integrity.sources import source_file as limits
from airflow_provider_integrity.sources.text import csv_rows
from airflow_provider_integrity.sources.text import csv_scan as scan
from tests.support.cases import CASES, LOCAL_ENGINES, check_case, engines_of, local_side, side_at
from tests.support.files import read

CLEAN = 'id,name,note\n1,Zoë,"a, b"\n2,Bob,\n3,Cy,"say ""hi"""\n'
ROWS = [("1", "Zoë", "a, b"), ("2", "Bob", None), ("3", "Cy", 'say "hi"')]
BODY = CLEAN.partition("\n")[2]


def separated(delimiter):
    return CLEAN.replace(", ", "\0").replace(",", delimiter).replace("\0", ", ")


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


FORMS = {
    "clean": CLEAN,
    "no final line end": CLEAN[:-1],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "pipes": separated("|"),
    "sep line": "sep=^\n" + separated("^"),
    "space after delimiter": separated(", "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": "id,name,note\n" + BODY.replace("\n", ",\n"),
    "padded header": " id ,name , note\n" + BODY,
    "BOM before a quote": ('"id","name","note"\n' + BODY).encode("utf-8-sig"),
    **{codec: CLEAN.encode(codec) for codec in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "title": "Customers, March\n\n" + CLEAN,
    "padded title": "Customers,,\n,,\n" + CLEAN,
    "labels above": "Exported:,2026-03-08,by job 7\n\n" + CLEAN,
    "comment above": "# export\n" + CLEAN,
    "blank rows": CLEAN.replace("\n2", "\n\n,,\n   \n2") + "\n\n",
    "Ctrl-Z": CLEAN + "\x1a",
    "backslash escapes": CLEAN.replace('""hi""', r"\"hi\""),
    "escaped NULL": CLEAN.replace("Bob,", r"Bob,\N"),
    "gzip": gzip.compress(CLEAN.encode()),
    "two gzip members": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "zstd": zstd(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(write, form):
    contents = read(write(FORMS[form]))
    assert (list(contents.columns), contents.rows) == (["id", "name", "note"], ROWS)


@pytest.mark.parametrize("case", [c for c in CASES if "csv" in engines_of(c)], ids=lambda case: case["name"])
def test_case(case, tmp_path, new_database):
    def side(name):
        if case[name]["engine"] in LOCAL_ENGINES:
            return local_side(case[name], tmp_path / name)
        database = new_database(case[name]["engine"])
        database.execute(case[name]["setup"])
        return side_at(database.url, case[name])

    check_case(case, side("source"), side("target"))


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        (
            'a,b\n1,""\n2,\n3,"\\N"\n4,NULL\n5, \n',
            {},
            [("1", ""), ("2", None), ("3", "\\N"), ("4", "NULL"), ("5", " ")],
        ),
        ('a,b\r\n1,"x\ny\r\nz"\r\n', {}, [("1", "x\ny\r\nz")]),
        ("a,b\n#1,x\n2,5\" nail\n3,'q'\n", {}, [("#1", "x"), ("2", '5" nail'), ("3", "'q'")]),
        ("a,b\n\\N,\\N\n,\n", {}, [(None, None)]),
        ("a,b\n1,x\n,\n", {"keep_blank_rows": True}, [(None, None), ("1", "x")]),
        ("a,b\n1, x\n2, y\n", {}, [("1", " x"), ("2", " y")]),
        ("a, b\n1,  x\n", {}, [("1", " x")]),
        ("a\n1\n\n2\n\n\n", {}, [(None,), ("1",), ("2",)]),
        ("a\n1,5\n2,5\n3,5\n", {}, [("1,5",), ("2,5",), ("3,5",)]),
        ("a;b\n1,5;2,5\n", {}, [("1,5", "2,5")]),
        ('"a\rx",b\n1,2\n', {}, [("1", "2")]),
        ("a,b\n", {}, []),
        ("a,b\r\r\nx,N/A\r\r\ny,3\r\r\n", {}, [("x", "N/A"), ("y", "3")]),
        ("Report,March\n\nid,v\n3,4\n", {}, [("3", "4")]),
        ("Report\nMade by job 7\nfor finance\n\nid,v\n3,4\n", {}, [("3", "4")]),
        ("id,v\n\n1,x\n2,3\n3,4\n", {}, [("1", "x"), ("2", "3"), ("3", "4")]),
        ("x,y\n1,2\n", {"column_names": ["a", "b"]}, [("1", "2")]),
        ("a,A\nx,y\n", {"column_names": ["a", "b"]}, [("x", "y")]),
        ("region,2025,2026\nEU,3,4\n", {}, [("EU", "3", "4")]),
        ("Sales,March\n\nid,v,2025\n1,2,3\n2,3,4\n", {}, [("1", "2", "3"), ("2", "3", "4")]),
        ("Staff\ncode,name\nA,Al\nB,Bo\n", {}, [("A", "Al"), ("B", "Bo")]),
        ("Staff\nMarch\nid,name\n1,Al\n2,Bo\n", {}, [("1", "Al"), ("2", "Bo")]),
        ("", {"column_names": ["a", "b"]}, []),
        ("1,2\n3,4\n", {"header": False, "column_names": ["a", "b"]}, [("1", "2"), ("3", "4")]),
        ("2025,2026\n3,4\n", {"header": True}, [("3", "4")]),
        ("x,y\na,b\n1,2\nTotal\n\n", {"skip_rows": 1, "skip_footer": 1}, [("1", "2")]),
        ("a::b\n'1::''2'::3\n", {"delimiter": "::", "quote": "'"}, [("1::'2", "3")]),
        ('a\tb\n"1\t2\n', {"quote": "none"}, [('"1', "2")]),
        ("a,b\n1,NULL\n2,\\N\n", {"null_values": "NULL"}, [("1", None), ("2", "\\N")]),
        ("a,b\n-,-\n\\N,x\n", {"columns": {"B": {"null_values": "-"}}}, [(None, "x"), ("-", None)]),
        ("a,b\n1,Łódź\n".encode("cp1250"), {"encoding": "windows-1250"}, [("1", "Łódź")]),
    ],
)
def test_cells_are_read_as_written(write, text, options, rows):
    assert read(write(text), **options).rows == rows


LONG = "id,note\n" + '1,"two\nlines"\n' * 300
PACKED = "".join(f"{number},x\n" for number in range(5000)).encode()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: the row has 2 cells, but the header has 3"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2: the row has 3 cells"),
        ("a,b\nx,y,z\nu,v,w\n", "line 2: the row has 3 cells"),
        (LONG + "2,a,b\n", "line 602: the row has 3 cells"),
        (LONG + "Smith, John,\n", "line 602: the row has 3 cells"),
        (LONG + "Smith, John,\\N\n", "line 602: the row has 3 cells"),
        (LONG + "2", "line 602: the row has 1 cell, .* cut off"),
        (LONG + '2,"cut', "line 602: a quote is never closed"),
        (LONG + '2,"a" "b"\n', "line 602: a quoted cell has text after its closing quote"),
        ('"a,b\n1,2\n', "line 1: a quote is never closed"),
        ("a,b\n1,é".encode()[:-1], "line 2: the file is cut off in the middle of a character"),
        ("a,b\n1,éé\n".encode() + b"2,\xff\n", "line 3: the text is not valid utf-8"),
        (b"a,b\n1,\x81\n", "line 2: the text is not valid windows-1252"),
        (CLEAN.encode("utf-16")[:-1], "cut off"),
        (b"\xef\xbb\xbfa,b\n1,\xe9\xe9\xe9\xe9\n", "line 2: the text is not valid utf-8-sig"),
        (gzip.compress(PACKED)[:-40], "cut off or corrupt: its gzip"),
        (gzip.compress(PACKED)[:-8] + bytes(8), "cut off or corrupt: its gzip"),
        (zstd(PACKED)[:-3], "cut off or corrupt: its zstd"),
        ("a,b,A\n1,2,3\n", "two columns named 'a' and 'A'.* column_names"),
        ("1,2\n3,4\n", "line 1: the first row holds values.* header: false"),
        ("1,Al,x\n2,Bo,y\n", "line 1: the first row holds values.* header: false"),
        ("name\nAl\nSmith, J\nDoe, J\nRoe, K\n", "line 1: this could be the header.* skip_rows to 0 or 2"),
        ("id,v,\nA,x,\nB,y,z\nC,y,z\n", "line 1: this could be the header"),
        ("1,Al,\nb,Bo,y\nc,Cy,z\n", "line 1: this could be the header"),
        ("1,2\nid,v\n3,4\n4,5\n", "line 1: this could be the header"),
        ("id,2025\nA,1\n\nB,x\nC,3\n", "line 1: this could be the header"),
        ("id,v\n1,2\n\nid,v,w\n3,4,5\n4,5,6\n5,6,7\n", "line 1: this could be the header"),
        ("a,b;c\n1,2;3\n", "as well at ',' as at ';'. Set delimiter"),
        ("\n\n", "is empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or password-protected Excel"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_damaged_file_is_refused_with_its_cause(write, content, words):
    with pytest.raises(InputError, match=f"data.csv.*{words}"):
        read(write(content))


@pytest.mark.parametrize("text", ["1,x\n2,y\n", "u,x\nv,y\n"])
def test_column_names_replace_no_row_of_data(write, text):
    with pytest.raises(InputError, match=r"line 1: .* Set header to true or false"):
        read(write(text), column_names=["a", "b"])


def test_a_file_too_large_to_keep_is_checked_all_the_same(write, monkeypatch):
    monkeypatch.setattr(scan, "_MAX_BYTES_KEPT", 0)
    assert read(write(CLEAN + ",,\n"), {"id": "INTEGER"}).rows == ROWS
    with pytest.raises(InputError, match="line 602"):
        read(write(LONG + "2\n"))


def test_limits(write):
    with pytest.raises(RefusedError, match="5,001 columns, and the limit is 5,000"):
        read(write(",".join(f"c{number}" for number in range(MAX_COLUMNS + 1))))
    with pytest.raises(RefusedError, match="line 2: the row is longer than the limit of 16 MiB"):
        read(write("a,b\n1," + "x" * limits.MAX_ROW_BYTES))
    assert read(write(LONG + "2," + "x" * 3_000_000))["note"][-1] == "x" * 3_000_000


def test_a_quote_that_only_a_wrong_delimiter_leaves_open_is_no_long_row(write, monkeypatch):
    monkeypatch.setattr(csv_rows, "MAX_ROW_BYTES", 50)
    assert read(write('a,b\n1,"x;"\n' + "2,y\n" * 20)).rows[0] == ("1", "x;")


def test_the_result_says_how_the_file_was_read(write):
    text = "Sales\n\nID;Net Amount;Day\n1;1.234,5;25.04.2026\n;;\n2;null;03.04.2026\n3;7;01.01.2026\n"
    messy = write(gzip.compress((text + "é;1;01.01.2026\n").encode("cp1252")), "messy.csv.gz")
    clean = write("id,net_amount,day\n1,1234.50,2026-04-25\n2,,2026-04-03\n3,7,2026-01-01\né,1,2026-01-01\n")
    result = reconcile(messy, clean, key="id")
    assert result.verdict == "match"
    assert result.source.reading == {
        "format": "csv", "compression": "gzip", "encoding": "windows-1252", "delimiter": ";", "skip_rows": 2,
        "blank_rows_skipped": 1, "files": 1,
        "columns": {"Net Amount": {"null_values": ["null"], "decimal": ","}, "Day": {"date_order": "dmy"}},
    }  # fmt: skip
    options = ("encoding", "skip_rows", "keep_blank_rows", "null_values")
    assert [option for option in options if not any(f"set {option}" in said for said in result.warnings)] == []


def test_options_apply_to_their_own_side(write):
    source, target = write("id,day\n1,03/04/2026\n", "a.csv"), write("id,day\n1,04/03/2026\n", "b.csv")
    spec = {"key": "id", "source_read": {"date_order": "dmy"}, "target_read": {"date_order": "mdy"}}
    assert reconcile(source, target, spec).verdict == "match"
    assert reconcile(source, target, spec | {"target_read": {"date_order": "dmy"}}).verdict == "divergent"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"encoding": "utf-88"}, "Did you mean 'utf-8'"),
        ({"encoding": "base64"}, "unknown encoding"),
        ({"delimiter": "\n"}, "one to four characters"),
        ({"delimiter": '"'}, "must differ from the quote"),
        ({"quote": "<<"}, "one ASCII character"),
        ({"decimal": ";"}, "write one of"),
        ({"decimal": "comma", "thousands": ","}, "must differ"),
        ({"date_format": "DD/MM/YY"}, "write a pattern"),
        ({"true_values": "J"}, "together"),
        ({"true_values": "J", "false_values": "j"}, "no word in common"),
        ({"header": False}, "needs column_names"),
        ({"column_names": ["a"]}, "there are 3 cells, but 1 column_names"),
        ({"columns": {"nmae": {}}}, "Did you mean 'name'"),
    ],
)
def test_a_wrong_option_is_named(write, options, words):
    with pytest.raises(IntegrityError, match=words):
        reconcile(write(CLEAN), write(CLEAN, "b.csv"), {"source_read": options})


def test_clean_files_need_neither_pyarrow_nor_pandas(write, tmp_path):
    script = (
        "import sys, duckdb; from airflow_provider_integrity import reconcile;"
        "duckdb.sql(\"COPY (FROM 'data.csv') TO 'data.parquet'\");"
        "print(reconcile('data.csv', 'data.parquet', key='id').verdict, {'pyarrow', 'pandas'} & set(sys.modules))"
    )
    write(CLEAN)
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "match set()\n"


def test_options_as_people_type_them_in_yaml(write):
    spec = write(
        "key: id\nsource_read:\n  Delimiter: tab\n  quote: none\n  null_values: [NULL, '']\n  thousands: none\n"
        "  date_order: DMY\n  columns:\n    ok: {true_values: on, false_values: no}\n    note: {null_values: NULL}\n",
        "spec.yml",
    )
    source = write('id\tn\tday\tok\tnote\n1\t1,500\t03/04/2026\ton\tNULL\n2\tNULL\t\tno\t"x\n', "a.csv")
    target = write('id,n,day,ok,note\n1,1.5,2026-04-03,true,\n2,,,false,"""x"\n', "b.csv")
    assert reconcile(source, target, spec).differences == []


def test_with_no_key_a_row_of_nulls_counts(write):
    blank, clean = write("a,b\n1,2\n,\n", "a.csv"), write("a,b\n1,2\n", "b.csv")
    result = reconcile(blank, clean)
    assert result.totals["missing"] == 1
    assert "set keep_blank_rows to false" in result.warnings[0]
    assert reconcile(blank, pa.table({"a": [1, None], "b": [2, None]})).passed
    assert reconcile(blank, clean, {"source_read": {"keep_blank_rows": False}}).passed
    assert reconcile(blank, clean, key="a").passed


def test_a_piece_with_no_header_loses_no_row_to_one(write):
    write("code,name\nx,Al\n", "pieces/xaa")
    with pytest.raises(InputError, match=r"xab has no column in common with .*xaa"):
        read(write("y,Bo\n", "pieces/xab").parent)


def test_an_encoding_that_gives_half_a_character_is_refused(write):
    with pytest.raises(InputError, match="half of a surrogate pair"):
        read(write("a,b\n1,+2AA-\n"), encoding="utf-7")
