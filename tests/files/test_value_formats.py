"""A column's cells, read as a type or given one."""

import re

import duckdb
import pytest

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.errors import InputError
from tests.support.files import read

UUID = "0a1b2c3d-0000-4000-8000-00000000000f"


@pytest.fixture
def cells(write):
    """A file whose column `v` holds the cells, in order of `n`. They are given with `|` between them."""

    def make(values, delimiter="\t", name="data.csv"):
        rows = [("n", "v"), *((f"r{place}", value) for place, value in enumerate(values.split("|")))]
        return write("".join(delimiter.join(row) + "\n" for row in rows), name)

    return make


def shown(contents):
    return contents.types["v"], "|".join("∅" if cell is None else cell for cell in contents["v"])


@pytest.mark.parametrize(
    ("written", "wanted", "held", "values"),
    [
        ("1|-20|", "TINYINT", "BIGINT", "1|-20|∅"),
        ("41.37|1e2|+5|.5|7.| 8 ", "INTEGER", "DECIMAL(5,2)", "41.37|100|5|0.5|7|8"),
        ("12345678901234567890123", "BIGINT", "DECIMAL(23,0)", "12345678901234567890123"),
        ("9" * 40, "BIGINT", "text for integer", "9" * 40),
        ("1.234|12.500", "INTEGER", "DECIMAL(5,3)", "1.234|12.5"),
        ("1.234,5|1.234|12,50", "DECIMAL", "DECIMAL(6,2)", "1234.5|1234|12.5"),
        ("1,234.5|1,234|12,34,567", "DECIMAL", "DECIMAL(8,1)", "1234.5|1234|1234567"),
        ("1 234,5|1\u202f000|2'000", "DECIMAL", "DECIMAL(5,1)", "1234.5|1000|2000"),
        ("(4.25)|3.5-|−1", "DECIMAL", "DECIMAL(4,2)", "-4.25|-3.5|-1"),
        ('1|NULL|null|""|\\N', "INTEGER", "BIGINT", "1|∅|∅|∅|∅"),
        ("1|N/A|NA|None|-|NULL", "INTEGER", "text for integer", "1|N/A|NA|None|-|∅"),
        ("8 Sept 2026|Sunday, March 8, 2026", "DATE", "DATE", "2026-09-08|2026-03-08"),
        ("007|8", "INTEGER", "text for integer", "007|8"),
        ("1,5|ask|#N/A|1,23,4", "DECIMAL", "text for decimal", "1.5|ask|#N/A|1,23,4"),
        ("true|FALSE", "TINYINT", "BIGINT", "1|0"),
        ("0.1|1E-7|-inf|NaN|0.30000000000000004", "DOUBLE", "DOUBLE",
         "0.1|0.0000001|-Infinity|NaN|0.30000000000000004"),
        ("0.10000000000000001", "DOUBLE", "text for float", "0.10000000000000001"),
        ("0.1|16777216", "FLOAT", "FLOAT", "0.1|16777216"),
        ("16777217", "FLOAT", "text for float", "16777217"),
        ("Y|no|TRUE|0|off", "BOOLEAN", "BOOLEAN", "1|0|1|0|0"),
        ("yes|2", "BOOLEAN", "text for boolean", "true|2"),
        ("25.04.2026|3.4.2026|2026-05-06", "DATE", "DATE", "2026-04-25|2026-04-03|2026-05-06"),
        ("4/25/2026|3/4/2026", "DATE", "DATE", "2026-04-25|2026-03-04"),
        ("28. 3. 2026|2026. 03. 29.|Thurs 2.4.2026", "DATE", "DATE", "2026-03-28|2026-03-29|2026-04-02"),
        ("Sun 2026-03-08|Mon 2026-03-08|Sunrise 2026-03-08", "DATE", "text for date",
         "2026-03-08|Mon 2026-03-08|Sunrise 2026-03-08"),
        ("3/28/2026, 1:00\u202fPM", "TIMESTAMP", "TIMESTAMP", "2026-03-28 13:00:00"),
        ("01/01/2026|2026/3/8|20260309", "DATE", "DATE", "2026-01-01|2026-03-08|2026-03-09"),
        ("8-MAR-2026|March 9, 2026|10MAR2026", "DATE", "DATE", "2026-03-08|2026-03-09|2026-03-10"),
        ("2026-02-30|2026-02-28|03/04/26", "DATE", "text for date", "2026-02-30|2026-02-28|03/04/26"),
        ("2026-03-08 00:00:01|infinity", "DATE", "TIMESTAMP", "2026-03-08 00:00:01|infinity"),
        ("4/25/2026 12:05 AM|4/5/2026 1:02:03,50 pm", "TIMESTAMP", "TIMESTAMP",
         "2026-04-25 00:05:00|2026-04-05 13:02:03.5"),
        ("2026-03-08 13:05 PM", "TIMESTAMP", "text for timestamp", "2026-03-08 13:05 PM"),
        ("2026-03-08T01:02:03.123456789", "TIMESTAMP", "TIMESTAMP_NS", "2026-03-08 01:02:03.123456789"),
        ("9999-03-08 01:02:03.1234567", "TIMESTAMP", "TIMESTAMP(9)", "9999-03-08 01:02:03.1234567"),
        ("2026-03-08 01:00:00+0530|2026-03-08 01:00 UTC", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE",
         "2026-03-07 19:30:00|2026-03-08 01:00:00"),
        ("2026-03-08T01:00:00.000000001+01", "TIMESTAMP", "TIMESTAMPTZ_NS", "2026-03-08 00:00:00.000000001"),
        ("2026-03-08 01:00:00Z|2026-03-08 01:00:00", "TIMESTAMP", "text for timestamp",
         "2026-03-08 01:00:00Z|2026-03-08 01:00:00"),
        ("9:05|1:02:03 PM|NULL", "TIME", "TIME", "09:05:00|13:02:03|∅"),
        (f"{{{UUID.upper()}}}|NULL", "UUID", "UUID", f"{UUID}|∅"),
        ("\\xcafe|0x00|\\x", "BLOB", "BLOB", "cafe|00|"),
        ("a\\x00\\xFF", "BLOB", "BLOB", "6100ff"),
        ("héllo", "BLOB", "BLOB", "68c3a96c6c6f"),
        ('null|[1]|""', "JSON", "JSON", "null|[1]|∅"),
        ("{a}|[1]", "JSON", "text for json", "{a}|[1]"),
        ('NULL|N/A|007|""| a', "VARCHAR", "VARCHAR", "NULL|N/A|007|| a"),
    ],
)  # fmt: skip
def test_cells_are_read_as_the_type_without_rounding(cells, written, wanted, held, values):
    assert shown(read(cells(written), {"v": wanted})) == (held, values)


@pytest.mark.parametrize(
    ("written", "wanted", "option", "settled", "values"),
    [
        ("01/01/2026|03/04/2026", "DATE", "date_order", {"date_order": "mdy"}, "2026-01-01|2026-03-04"),
        ("13/01/2026|03.04.2026|01/13/2026", "DATE", "both spellings", {"date_order": "dmy"},
         "2026-01-13|2026-04-03|01/13/2026"),
        ("|25/04/26", "DATE", "date_format", {"date_format": "%d/%m/%y"}, "∅|2026-04-25"),
        ("|46089.25", "DATE", "excel", {"date_format": "excel"}, "∅|2026-03-08 06:00:00"),
        ("|1772928000.5", "DATE", "epoch_seconds", {"date_format": "epoch_seconds"}, "∅|2026-03-08 00:00:00.5"),
        ("|1772928000123", "DATE", "epoch", {"date_format": "epoch_milliseconds"}, "∅|2026-03-08 00:00:00.123"),
        ("5|1,234", "INTEGER", "decimal", {"thousands": "comma"}, "5|1234"),
        ("5|1,234", "DECIMAL", "decimal", {"columns": {"v": {"decimal": ","}}}, "5|1.234"),
        ("1,5|1.234|2.5", "DECIMAL", "both spellings", {"decimal": "."}, "1,5|1.234|2.5"),
        ("|cafe", "BLOB", "binary", {"binary": "hex"}, "∅|cafe"),
        ("|yv4=", "BLOB", "binary", {"binary": "base64"}, "∅|cafe"),
    ],
)  # fmt: skip
def test_two_readings_are_refused_until_an_option_picks_one(cells, written, wanted, option, settled, values):
    with pytest.raises(InputError, match=f"data.csv, line 3: in the column 'v', .*{option}") as refusal:
        read(cells(written), {"v": wanted})
    cell = written.split("|")[1]
    assert cell in refusal.value.detail
    assert cell not in refusal.value.message
    assert shown(read(cells(written), {"v": wanted}, **settled))[1] == values


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("v;w\n1.234;7\n", None),
        ("v;w\n1.234;12,50\n", "1234"),
        ("v;w\n1.234;12.50\n", "1.234"),
        ("v;w\n0.234;7\n", "0.234"),
        ("v;w\n1,234;12,50\n", "1.234"),
        ('v,w\n"1,234",12.50\n', "1234"),
        ('v,w\n1.234,"12,50"\n', None),
        ('v,w\n1.234,7\n"1,5",7\n', None),
    ],
)
def test_a_lone_separator_is_read_as_the_rest_of_the_file_is_written(write, text, value):
    types = dict.fromkeys("vw", "DECIMAL")
    if value is None:
        with pytest.raises(InputError, match="Set decimal"):
            read(write(text), types)
    else:
        assert read(write(text), types)["v"] == [value]


@pytest.mark.parametrize(
    ("one", "other", "wanted"), [("1,5", "1.234", "DECIMAL"), ("25/04/2026", "03/04/2026", "DATE")]
)
def test_a_file_settles_no_spelling_for_one_with_another_delimiter(cells, one, other, wanted):
    cells(one, ";", "parts/a.csv")
    with pytest.raises(InputError, match=r"b\.csv, line 2: .* could"):
        read(cells(other, ",", "parts/b.csv").parent, {"v": wanted})


def test_a_unit_is_dropped_only_when_named(cells):
    path = cells("$1,200.50|-$3.00")
    unnamed = read(path, {"v": "DECIMAL"})
    assert shown(unnamed) == ("text for decimal", "$1,200.50|-$3.00")
    assert "set unit" in unnamed.warnings[0]
    assert shown(read(path, "infer", unit="$")) == ("DECIMAL(6,2)", "1200.5|-3")


def test_a_unit_is_dropped_only_beside_a_number(cells):
    contents = read(cells("$|1$2|$ (2.5)|(3 $)|$-4"), {"v": "DECIMAL"}, unit="$")
    assert shown(contents) == ("text for decimal", "$|1$2|-2.5|-3|-4")


def test_a_placeholder_is_null_only_when_named(cells):
    path = cells("1|N/A")
    assert "If it stands for NULL, set null_values" in read(path, {"v": "INTEGER"}).warnings[0]
    assert shown(read(path, {"v": "INTEGER"}, null_values="N/A")) == ("BIGINT", "1|∅")


@pytest.mark.parametrize(("pattern", "unknown"), [("%F", "%F"), ("%d/%m/%y%", "%"), ("%%%-Y", "%-Y")])
def test_a_date_format_with_an_unknown_directive_is_refused(cells, pattern, unknown):
    with pytest.raises(InputError, match=f"date_format: '{unknown}' stands for no part"):
        reconcile(cells("25/04/26"), cells("25/04/26"), {"source_read": {"date_format": pattern}})


def test_two_digits_are_no_whole_year(cells):
    contents = read(cells("25/04/26|25/04/2026|01/01/0001"), {"v": "DATE"}, date_format="%d/%m/%Y")
    assert shown(contents) == ("text for date", "25/04/26|2026-04-25|0001-01-01")


@pytest.mark.parametrize(
    ("written", "options", "held"),
    [
        ("1|2|NULL", {}, "BIGINT"),
        ("|" * 30 + "NULL|2", {}, "BIGINT"),
        *(("1|" * 30 + code, {}, "VARCHAR") for code in ("007", "1e5", "+1", "2 ", "2x", "1.")),
        ("2026-01-02|" * 30 + "soon", {}, "VARCHAR"),
        ("Y|N|" * 15 + "T", {}, "VARCHAR"),
        ("1.50|1e-07|1.0E3", {}, "DECIMAL(11,7)"),
        ("1.5|NaN", {}, "text for decimal"),
        ("1|2", {"infer_types": False}, "VARCHAR"),
        ("Y|N|", {}, "BOOLEAN"),
        ("True", {}, "BOOLEAN"),
        ("TRUE|false|True", {}, "BOOLEAN"),
        ("J|n", {"true_values": "j", "false_values": "N"}, "BOOLEAN"),
        ("25.04.2026|2026-01-02", {}, "DATE"),
        ("2026-01-02|2026-01-02 03:04:05", {}, "TIMESTAMP"),
        ("25/04/26", {"date_format": "%d/%m/%y"}, "DATE"),
        ("46089", {"date_format": "excel"}, "BIGINT"),
        ("46089", {"columns": {"v": {"date_format": "excel"}}}, "DATE"),
        ("01:02:03.50", {}, "TIME"),
        *((code, {}, "VARCHAR") for code in ("-1|007|8", "1|1e5|2", "+4930123", "1|2 |3", "1|2x|3", "NA", "F", "NO")),
        *((code, {}, "VARCHAR") for code in ("yes|Yes|no", "1.2.10", "2026-01-01 25:00:00", "Nan|inf", UUID)),
    ],
)
def test_a_column_gets_a_type_only_if_nothing_is_lost(cells, written, options, held):
    assert read(cells(written), "infer", **options).types["v"] == held


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("007", "7"), ("1e5", "100000"), ("NULL|x", "|x"), ("N/A|x", "NULL|x"), ("F", "N"), ("1.234", "1234"),
        ("12345678901234567890", "12345678901234567891"), ("0.1", "0.10000000000000001"), ('""|x', "|x"),
        ("2026-03-08 00:00:00.000000001", "2026-03-08"), ("1|7", "1|7 "), (UUID, UUID.upper()),
        ("1.50|N/A", "1.5|"), ("1|N/A", "1|NA"),
        ("1|2", "true|true"), ("25.04.2026|None", "2026-04-25|"), ("Y|N|-", "Y|N|"),
        ("612 345 678|915550123", "612345678|915550123"), ("612\u00a0345\u00a0678|N/A", "612345678|N/A"),
        ("1.5|2.5 ", "1.5|2.5"), ("1| ", "1|"), (" 2026-03-08", "2026-03-08"), ("09:05:00\u00a0", "09:05:00"),
        ("true |false", "true|false"), ("09:05", "09:05:01"), ("25:00", "01:00"), ("Y", "false"), ("Y", "yes"),
        ("Monthly 2026-03-09", "2026-03-09"), ("Mon 2026-03-08", "Sun 2026-03-08"),
    ],
)  # fmt: skip
def test_leniency_hides_no_difference_between_two_files(cells, one, other):
    assert reconcile(cells(one, name="a.csv"), cells(other, name="b.csv"), key="n").totals["drifted"] == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1.50|NaN", "1,5|nan"), ("9" * 40 + ".10", "9" * 40 + ".1"), ("Y|N", "true|false"), ("1|NULL", "1.0|"),
        ("03/04/2026", "03/04/2026"), ("9999-12-31T23:59:59.99999990", "31.12.9999 23:59:59.9999999"),
        ("1|0", "true|false"), ("Y|N", "1|0"), ("1.50|NA", "1.5|NA"), ("25.04.2026|NA", "2026-04-25|NA"),
        ("09:05|23:59", "09:05:00|23:59:00"), ("9:05\u202fPM", "21:05:00"), ("Y|", "true|"), ("no|no", "0|0"),
        ("1 234|56", "1234|56"), ("612 345,50|612 346", "612345.5|612346"), ("612 345 678", "612 345 678"),
    ],
)  # fmt: skip
def test_one_value_in_two_spellings_is_no_difference(cells, one, other):
    assert reconcile(cells(one, name="a.csv"), cells(other, name="b.csv"), key="n").verdict == "match"


def column_warnings(result):
    return " ".join(said for said in result.warnings if said.startswith("Column 'v'"))


SUM = {"aggregates": [{"name": "sum", "expr": "SUM(v)"}]}


@pytest.mark.parametrize(
    ("one", "other", "spec", "verdict", "warning"),
    [
        ("612 345 678", "612345678", {}, "divergent", "as written, .* set thousands to space"),
        ("612 345 678", "612345678", {"where": "v IS NOT NULL"}, "divergent", "as written"),
        ("612 345 678", "612345678", {"source_read": {"thousands": "space"}}, "match", "^$"),
        ("1 234|56", "1234|56", {}, "match", "by value, so spaces or points between digits"),
        ("1.234.567", "1234567", {}, "match", "by value, so spaces or points between digits"),
        ("192.168.100.200", "192168100200", {}, "divergent", "as written, .* set thousands"),
        ("612 345 678", "612345678", {"source_read": {"infer_types": True}}, "match", "^$"),
        (" 7", "7", {}, "divergent", "as written, .* the rule trim"),
        (" 7", "7 ", SUM, "divergent", "^$"),
        (" 1.5", "1.5 ", {"where": "v > 1"}, "divergent", "^$"),
        (" 03/04/2026", "03/04/2026", {"rules": {"v": {"trim": True}}}, "match", "^$"),
        ("1 234|56", "1234|56", {"source_read": {"columns": {"v": {"infer_types": False}}}}, "divergent", "^$"),
        ("1 234,5|1.234", "1234.5|1234", {}, "match", "^$"),
        ("1.50 ", "1.5", {}, "divergent", "as written, .* the rule trim"),
        ("1.50 ", "1.5", SUM, "divergent", "as written"),
        ("1.50 ", "1.5", {"rules": {"v": {"trim": True}}}, "match", "^$"),
        ("1.50 ", " 1.51", {"rules": {"v": {"tolerance": 0.01}}}, "match", "by value, so spaces around"),
        ("Y", "true", {}, "match", "its one word is read as true or false"),
        ("F|F", "F|M", {"where": "v = 'F'"}, "divergent", "^$"),
    ],
)
def test_a_doubtful_reading_is_named_and_can_be_settled(cells, one, other, spec, verdict, warning):
    result = reconcile(cells(one, name="a.csv"), cells(other, name="b.csv"), spec, key="n")
    assert result.verdict == verdict
    assert re.search(warning, column_warnings(result))


@pytest.mark.parametrize(
    ("written", "total"),
    [("100 000|200 000", 300_000), (" 1,5| 2,25", 3.75), ("  1| 22", 23), ("\u00a01|2", 3), (" 1.234| 1,5", 1235.5)],
)
def test_a_doubtful_column_is_summed_by_value(cells, written, total):
    [aggregate] = reconcile(cells(written, name="a.csv"), cells(written, name="b.csv"), SUM, key="n").aggregates
    assert float(aggregate.source) == total


@pytest.mark.parametrize(
    ("written", "query"), [("612 345 678", "612345678"), (" 1.50 ", "1.5"), (" 25.04.2026", "DATE '2026-04-25'")]
)
def test_a_typed_side_leaves_no_doubt(cells, tmp_path, written, query):
    duckdb.sql(f"SELECT 'r0' AS n, {query} AS v").write_parquet(str(tmp_path / "b.parquet"))
    assert reconcile(cells(written), tmp_path / "b.parquet", key="n").passed


@pytest.mark.heavy
def test_a_type_that_shows_only_after_a_million_rows(tmp_path):
    late = "SELECT i AS id, CASE WHEN i = 1000001 THEN {} ELSE 7 END AS v FROM range(1000002) r(i)"
    with duckdb.connect() as connection:
        connection.sql(late.format("7.25")).project("id, rtrim(v::TEXT, '.0') AS v").write_csv(str(tmp_path / "a.csv"))
        connection.sql(late.format("7")).write_parquet(str(tmp_path / "b.parquet"))
    [difference] = reconcile(tmp_path / "a.csv", tmp_path / "b.parquet", key="id").differences
    assert (difference.key, difference.columns["v"].source) == ({"id": 1000001}, "7.25")
