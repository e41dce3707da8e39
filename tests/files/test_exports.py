"""Files as the databases' own tools write them."""

import gzip
import subprocess
import time

import pyarrow
import pytest

from airflow_provider_integrity import Settings, Side, reconcile
from airflow_provider_integrity.model.errors import InputError, TransientError
from tests.support.files import read
from tests.support.servers_launch import HOST, find_program
from tests.support.type_samples import cells, create_samples, families_on

TEXTS = [
    None,
    "",
    " ",
    "\\N",
    "N",
    "\\",
    "\\\\",
    "a\\",
    "\t",
    "\\t",
    "\n",
    "\r",
    "\r\n",
    "a\r",
    "\\\n",
    '"',
    '""',
    '"a"',
]
TEXTS += [",", "|", "\\.", "\x1a", "\b\f\v", "é🚲", "\U0010ff80", "\ufeff"]
BYTES = [None, b"", b"\0", b"\\N", b"\xff\xfe", b"\xc3", b"\xc3\\", "é\U0010ff80".encode(), bytes(range(256))]
ENCLOSED = """FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"'"""


def copy_out(database, table, path, options=""):
    with database.connect() as connection, connection.cursor().copy(f"COPY {table} TO STDOUT {options}") as copy:
        path.write_bytes(b"".join(map(bytes, copy)))


def outfile(database, query, path, options=""):
    database.execute(f"{query} INTO OUTFILE '{path}' {options}")


def batch(database, query, path, options=""):
    client = [find_program("MariaDB", "mariadb"), "--no-defaults", "-h", HOST, "-P", str(database.port), "-u", "root"]
    client += ["--default-character-set=utf8mb4", "--batch", "-e", f"SET time_zone = '+00:00'; {query}", database.name]
    path.write_bytes(subprocess.run(client, check=True, capture_output=True).stdout)


POSTGRES_EXPORTS = {
    "text": ("", {"written_by": "postgres_text"}),
    "other_marks": (
        "(DELIMITER '|', NULL 'nil')",
        {"written_by": "postgres_text", "delimiter": "pipe", "null_values": ["nil"]},
    ),
    "csv": ("(FORMAT csv, HEADER)", {"header": True}),
}
MYSQL_EXPORTS = {
    "outfile": (outfile, "", {"written_by": "mysql_outfile"}),
    "enclosed": (outfile, ENCLOSED, {"written_by": "mysql_outfile", "delimiter": "comma", "quote": '"'}),
    "crlf": (
        outfile,
        rf"{ENCLOSED} LINES TERMINATED BY '\r\n'",
        {"written_by": "mysql_outfile", "delimiter": "comma", "quote": '"', "line_end": "crlf"},
    ),
    "batch": (batch, "", {"written_by": "mysql_batch"}),
}


def check_samples(database, path, options):
    """The export matches its table, and each value differs from its neighbour."""
    families = families_on(database.engine)
    names = ["id", *(f"c_{family.name}" for family in families)]
    spec = {"key": "id", "source_read": {**options, "column_names": names}}
    assert reconcile(path, Side(database.url, "original"), spec).differences == []
    shifted = reconcile(path, Side(database.url, "shifted"), spec)
    assert {found.key["id"]: list(found.columns) for found in shifted.differences} == {
        row_id: [f"c_{family.name}"] for row_id, family, _ in cells(families)
    }


@pytest.mark.parametrize("form", ["text", "csv"])
def test_every_type_comes_back_from_copy(postgres, tmp_path, form):
    create_samples(postgres)
    copy_out(postgres, "original", tmp_path / "out", POSTGRES_EXPORTS[form][0])
    check_samples(postgres, tmp_path / "out", POSTGRES_EXPORTS[form][1])


@pytest.mark.parametrize("form", ["outfile", "batch"])
def test_every_type_comes_back_from_mysql(mysql, tmp_path, form):
    create_samples(mysql)
    export, clause, options = MYSQL_EXPORTS[form]
    # The server prints only six digits of a FLOAT, so that column is exported as the text of its shortest decimal.
    [floats] = [family.values for family in families_on("mysql") if family.name == "float"]
    shortest = f"IF(c_float IS NULL, NULL, ELT(id % 100 + 1, {', '.join(map(repr, floats))}))"
    outputs = [shortest if family.name == "float" else f"c_{family.name}" for family in families_on("mysql")]
    export(mysql, f"SELECT id, {', '.join(outputs)} FROM original", tmp_path / "out", clause)
    check_samples(mysql, tmp_path / "out", options)


@pytest.mark.parametrize("names", [["s"], ["s", "t"]], ids=len)
@pytest.mark.parametrize("form", ["text", "other_marks"])
def test_awkward_texts_come_back_from_copy(postgres, tmp_path, form, names):
    rows = [(text,) * len(names) for text in TEXTS]
    postgres.execute(f"CREATE TABLE t ({' text, '.join(names)} text)")
    postgres.execute(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(names))})", rows)
    copy_out(postgres, "t", tmp_path / "out", POSTGRES_EXPORTS[form][0])
    contents = read(tmp_path / "out", column_names=names, **POSTGRES_EXPORTS[form][1])
    assert (sorted(contents.rows, key=repr), contents.warnings) == (sorted(rows, key=repr), [])


@pytest.mark.parametrize("form", MYSQL_EXPORTS)
def test_awkward_texts_bytes_and_bits_come_back_from_mysql(mysql, tmp_path, form):
    texts = [text for text in TEXTS if text != "\U0010ff80"] + ["\0"]
    rows = [(at, BYTES[at % len(BYTES)], [0, 1, 13, 49, 128, 255, None][at % 7], text) for at, text in enumerate(texts)]
    mysql.execute("CREATE TABLE t (id int, b blob, flags bit(8), s text)")
    mysql.execute("INSERT INTO t VALUES (%s, %s, %s, %s)", rows)
    export, clause, options = MYSQL_EXPORTS[form]
    export(mysql, "SELECT * FROM t", tmp_path / "out", clause)
    spec = {"key": "id", "source_read": {**options, "column_names": ["id", "b", "flags", "s"]}}
    result = reconcile(tmp_path / "out", Side(mysql.url, "t"), spec)
    assert (result.differences, result.warnings, result.source.rows) == ([], [], len(rows))
    mysql.execute("UPDATE t SET flags = 1 WHERE flags = 49")  # that byte is the digit 1
    assert reconcile(tmp_path / "out", Side(mysql.url, "t"), spec).column_counts == {"flags": 4}


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("\\303\\251\\x41\\q\tx\r\n", {"written_by": "postgres_text"}, [("éAq", "x")]),
        ('{"a": 1}\t\\N\n', {"written_by": "postgres_text"}, [('{"a": 1}', None)]),
        ("\\\\N\t\n", {"written_by": "postgres_text", "null_values": ["\\N", ""]}, [("\\N", None)]),
        ("x\ty\n1\t2\n", {"written_by": "postgres_text", "header": True}, [("1", "2")]),
        ('NULL,"NULL"\n', {"written_by": "mysql_outfile", "delimiter": ",", "quote": '"', "escape": "none",
                           "null_values": ["NULL"]}, [(None, "NULL")]),
        ("1\ta\r\n", {"written_by": "mysql_outfile", "line_end": "lf"}, [("1", "a\r")]),
        (b"1\tcaf\xe9\n", {"written_by": "mysql_outfile", "encoding": "latin-1"}, [("1", "café")]),
        ("a\\n\\\r\\\n|\n", {"written_by": "redshift_escape"}, [("an\r\n", None)]),
        ('"a\\|\\"b"|""\n', {"written_by": "redshift_escape", "quote": '"'}, [('a|"b', None)]),
        ('\0\t"C:\\N\r\n\t\0\r\n\t\r\n', {"written_by": "bcp"}, [(None, None), (None, ""), ("", '"C:\\N')]),
        ("1\ta\nb\r\n".encode("utf-16"), {"written_by": "bcp", "line_end": "crlf"}, [("1", "a\nb")]),
        ("x,y\n\\\\N\\,\\t,\\N\n", {"quote": "none", "escape": "backslash", "header": True}, [("\\N,\\t", None)]),
    ],
    ids=range(12),
)  # fmt: skip
def test_a_preset_and_the_options_that_override_it(write, text, options, rows):
    assert read(write(text, "export"), column_names=["a", "b"], **options).rows == rows


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("1\ta\n2\tb\\", {}, "line 2: a quote or an escape is left open"),
        ("1\ta\n2\tb\t\n", {}, "line 2: the row has 3 cells"),
        ("1\ta\\\nb\n2\n", {}, "line 3: the row has 1 cell"),
        ("1,a\n", {}, "there are 1 cells, but 2 column_names"),
        ("1\ta\r\n2\tb\r\n", {}, "Set line_end to crlf, or to lf"),
        ('1\t"a"b\n', {"quote": '"'}, "text after its closing quote"),
        ("1\t\\377\n", {"written_by": "postgres_text"}, "line 1: an escape spells bytes that are not UTF-8"),
        ("1\ta\n", {"column_names": None}, "mysql_outfile writes no header, so it needs column_names"),
        ("1\ta\n", {"format": "jsonl"}, "written_by is for delimited text"),
        ("1\ta\n", {"written_by": "mysql_outfle"}, "mysql_outfile"),
    ],
)
def test_a_malformed_export_is_refused(write, text, options, words):
    spec = {"key": "a", "source_read": {"written_by": "mysql_outfile", "column_names": ["a", "b"], **options}}
    with pytest.raises(InputError, match=words):
        reconcile(write(text), pyarrow.table({"a": [1], "b": ["a"]}), spec)


def test_text_in_another_encoding_is_named(write):
    contents = read(write(b"1\tcaf\xe9\n"), written_by="mysql_outfile", column_names=["a", "b"])
    assert "'b' holds bytes that are not utf-8" in contents.warnings[0]


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ("1\ttwo\\nlines", "postgres_text or mysql_batch"),
        ("1\ta\\rb", "postgres_text"),
        ("1\t\\N", "postgres_text or mysql_outfile"),
        ("1\ta\\0", "mysql_outfile or mysql_batch"),
        ("1|c\\\\d", "redshift_escape"),
        ("1\t\0", "bcp"),
        ("1\tC:\\temp\\Users", None),
    ],
)
def test_a_file_that_looks_like_an_export_is_named(write, row, named):
    path = write(f"a{row[1]}b\n" + f"0{row[1]}plain\n" * 1000 + row + "\n")
    advice = [said.partition("set written_by to ")[2] for said in read(path).warnings]
    assert advice == ([f"{named}. If not, set escape to none."] if named else [])
    assert read(path, escape="none").warnings == []


def test_a_null_that_could_be_text_is_named(write):
    path = write('a,b\n1,\\N\n2,"\\N"\n')
    assert "\\N stands for NULL" in read(path).warnings[0]
    as_text = read(path, null_values=[])
    assert (as_text["b"], as_text.warnings) == (["\\N", "\\N"], [])
    assert read(write('a,b\n2,"\\N"\n')).warnings == []


@pytest.mark.parametrize("text", ["a\tb\n1\ttwo\\\nlines\n", "1\t2\n3\t\\N\n"])
def test_a_refusal_names_the_export_too(write, text):
    with pytest.raises(InputError, match=r"looks like .*INTO OUTFILE"):
        read(write(text))


@pytest.mark.parametrize(
    ("name", "head", "options"),
    [
        ("a.csv.gz", b"", {}),
        ("a.csv.gz", b"a,b\n1,2\n", {}),
        ("a.jsonl.gz", b"", {}),
        ("a.gz", b"", {"skip_rows": 10**9}),
    ],
)
def test_a_time_out_stops_a_file_of_blank_lines(write, name, head, options):
    path = write(gzip.compress(head) + gzip.compress(b"\n" * 2**20) * 100, name)
    started = time.monotonic()
    with pytest.raises(TransientError, match="time-out"):
        reconcile(path, path, {"source_read": options}, settings=Settings(timeout=1))
    assert time.monotonic() - started < 12  # work that will not stop is waited for 20 seconds


@pytest.mark.parametrize(
    ("of", "value"), [("xml", ""), ("varbit", ""), ("tsvector", ""), ("interval", "-1 year -1 mon +2 days -03:00")]
)
def test_postgresqls_odd_values_come_back_from_its_csv(postgres, write, of, value):
    postgres.execute(f"CREATE TABLE t AS SELECT 1 AS id, CAST('{value}' AS {of}) AS v")
    with postgres.connect() as connection, connection.cursor().copy("COPY t TO STDOUT (FORMAT csv, HEADER)") as copy:
        file = write(b"".join(map(bytes, copy)))
    assert reconcile(file, Side(postgres.url, "t")).verdict == "match"
    postgres.execute("UPDATE t SET v = NULL")
    assert reconcile(file, Side(postgres.url, "t")).verdict == "divergent"
