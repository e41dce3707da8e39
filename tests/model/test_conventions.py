from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from airflow_provider_integrity.model.conventions import load_conventions
from airflow_provider_integrity.model.errors import InputError

BASE = "dimensions:\n  Dim:\n    table: t\n    business_key: id\n    valid_from: a\n    valid_to: b\n"


@pytest.fixture
def load(tmp_path):
    def load(*lines):
        path = tmp_path / "conventions.yml"
        path.write_text(BASE + "".join(f"    {line}\n" for line in lines))
        return load_conventions(path).dimensions["Dim"]

    return load


def declared(**fields):
    return load_conventions({"dimensions": {"d": {"table": "t", "business_key": "id", **fields}}}).dimensions["d"]


def test_choices_are_read_in_any_case_and_names_are_kept(load):
    dimension = load("Interval: Closed-Closed", "STEP: 1 Day", "deletes: closes window", "type-2: [No, Segment]")
    assert (dimension.interval, dimension.deletes) == ("closed_closed", "closes_window")
    assert (dimension.step_size, dimension.type2) == (timedelta(days=1), ["No", "Segment"])


def test_a_step_counts_only_between_closed_ends(load):
    assert load("step: 1 day").step_size == timedelta()


def test_checks_are_switched_with_any_of_yamls_words(load):
    written = "checks: {Empty-Table: off, history_gap: Critical, fact_fanout: no, mass_expiry: on}"
    assert load(written).checks == {"empty_table": "off", "history_gap": "critical", "fact_fanout": "off"}
    assert declared(preset="dbt", checks={"empty_table": False, "mass_expiry": True}).checks == {"empty_table": "off"}


@pytest.mark.parametrize("finding", ["0012345670", "1234567890", "123456e789"])
def test_a_finding_id_that_looks_like_a_number_is_kept(load, finding):
    (accepted,) = load(f"accept: {{id: {finding}, reason: known, expires: 2027-01-31}}").accept
    assert (accepted.id, accepted.expires) == (finding, date(2027, 1, 31))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("9999-12-31", datetime(9999, 12, 31)),
        ("'9999-12-31T23:59:59Z'", datetime(9999, 12, 31, 23, 59, 59)),
        ("Infinity", datetime.max),
        *((null, None) for null in ("", "NULL", "None", "'null'")),
    ],
)
def test_open_ends(load, written, meant):
    assert load(f"open_end: {written}").open_end == meant


def test_a_flags_value_stays_as_typed(load):
    assert load("current_flag: f", "current_value: Yes").current_value == "Yes"


def test_presets_fill_in_each_tools_defaults():
    def filled(**fields):
        found = declared(**fields)
        return found.valid_from, found.valid_to, found.surrogate_key, found.deletes, found.deleted_flag

    assert filled(preset="DBT") == ("dbt_valid_from", "dbt_valid_to", "dbt_scd_id", "ignored", None)
    assert filled(preset="dbt", deletes="Tombstone")[3:] == ("tombstone", "dbt_is_deleted")
    assert filled(preset="dlt") == ("_dlt_valid_from", "_dlt_valid_to", None, "closes_window", None)
    assert filled(preset="SQLMesh") == ("valid_from", "valid_to", None, "ignored", None)
    assert filled(preset="dbt", valid_to="until", surrogate_key=None)[:3] == ("dbt_valid_from", "until", None)


def test_files_are_relative_to_the_conventions_file(tmp_path, monkeypatch):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/c.yml").write_text(
        BASE.replace("table: t", "file: data/*.csv")
        + "    source: {file: ~/now.csv}\n"
        + "    facts: [{file: /lake/f.csv, business_key: id}, {file: 's3://b/f.csv', business_key: id}]\n"
    )
    monkeypatch.chdir(tmp_path)
    conventions = load_conventions("conf/c.yml")
    dimension = conventions.dimensions["Dim"]
    assert (dimension.file, dimension.source.file) == (str(tmp_path / "conf/data/*.csv"), str(Path.home() / "now.csv"))
    assert [fact.file for fact in dimension.facts] == ["/lake/f.csv", "s3://b/f.csv"]
    assert conventions.place("dimensions", "Dim", "facts", 1) == "the conventions conf/c.yml, line 8"
    assert load_conventions(conventions) == load_conventions(conventions.model_dump(mode="json")) == conventions
    assert declared(preset="dbt", table=None, file="d.csv").file == str(tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("file: d.csv", "give table or file, not both"),
        ("read: {delimiter: ';'}", "no file is given"),
        ("interval: closed_closed", "closed_closed needs a step"),
        ("interval: close_open", "unknown value 'close_open'. Did you mean 'closed_open'?"),
        ("step: daily", "is not a duration"),
        ("step: 0 days", "from one up to a year"),
        ("deletes: tombstone", "tombstone needs deleted_flag"),
        ("preset: dbt-core", "Choose from: dbt, dlt, sqlmesh."),
        ("open_end: forever", "is not a date or time"),
        ("current_value: Y", "needs current_flag"),
        ("facts: [{table: f, event_time: at}]", "a fact needs surrogate_key, business_key or both"),
        ("facts: [{business_key: id}]", "say where it is, with table or file"),
        ("facts: [{table: f, business_key: [a, b]}]", "has 2 column(s), but the dimension's business_key has 1"),
        ("source: {table: s, query: SELECT 1}", "give table or query, not both"),
        ("checks: {history_gap: criticl}", "Did you mean 'critical'?"),
        ("checks: {history_gap: low, History-Gap: off}", "'history_gap' is repeated"),
        ("accept: [{id: a, reason: ' '}]", "say why"),
    ],
)
def test_a_contradiction_is_refused_at_its_line(load, line, words):
    with pytest.raises(InputError, match=r"conventions\.yml, line 7: dimensions\.Dim") as refusal:
        load(line)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"preset": None}, "the field 'valid_from' is missing"),
        ({"business_key": []}, "identify a member"),
        ({"business_key": ["a", "a"]}, "each once"),
        ({"valid_to": "dbt_valid_from"}, "same column as valid_from"),
        ({"type1": "a", "type2": ["b", "a"]}, "'a' is also in type1"),
    ],
)
def test_a_dict_is_held_to_the_same_rules(fields, words):
    with pytest.raises(InputError, match=words):
        declared(**{"preset": "dbt", **fields})


@pytest.mark.parametrize("content", [{}, {"dimensions": None}, {"dimensions": {}}])
def test_conventions_with_nothing_to_audit_are_refused(content):
    with pytest.raises(InputError, match="dimensions"):
        load_conventions(content)
