import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
import yaml

from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.model.spec import load_spec

CLEAN = """\
format: 1
key: [Größe, order_id]
aggregates:
  - name: total
    expr: SUM(amount)
    group_by: [status]
rules:
  Name:
    trim: true
  price:
    tolerance: 0.01
allow:
  drifted: 0.01%
max_keys: 10000
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "spec.yml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_spec(path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("\n  ", "\n\t"),
        CLEAN.replace("    ", "\t"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace("\n", "\t\n\t\n"),
        CLEAN.replace("  ", "\xa0\xa0").replace(": ", ":\xa0"),
        f"```yaml\n{CLEAN}```\n",
        CLEAN.replace("drifted", "ｄｒｉｆｔｅｄ"),
        "// Orders\n" + json.dumps(yaml.safe_load(CLEAN), indent=2).replace("\n", "\n  // a note\n", 1),
        f"# Orders\n---\n{CLEAN}---\n\x1a",
        CLEAN.replace("key:", "KEY:").replace("group_by", "Group By").replace("max_keys", "maxKeys"),
        CLEAN.replace("drifted", "Drifted").replace("true", "ON").replace("10000", "10,000"),
        CLEAN.replace("[status]", "status").replace("10000", "1e4").replace("format: 1", "format: '1.0'"),
        CLEAN + "exclude:\nrename:\nwhere: ~\ncutoff: null\nmin_rows:\n",
        CLEAN.replace("rules:", "  -\nrules:"),
        json.dumps({"$schema": "spec.json", **yaml.safe_load(CLEAN)}, indent="\t"),
        json.dumps(yaml.safe_load(CLEAN), separators=(",", ":")),
    ],
    ids=lambda _: "",
)
def test_ordinary_ways_to_save_and_type_a_spec_mean_the_same(load, content):
    spec = load(content)
    assert spec == load(CLEAN)
    assert (spec.key, list(spec.rules), spec.max_keys) == (["Größe", "order_id"], ["Name", "price"], 10_000)


@pytest.mark.parametrize("name", ["on", "off", "no", "Yes", "true", "007", "1e3", "1:30", "0x1F", "1_0", "2026-03-08"])
def test_a_name_that_yaml_would_interpret_stays_as_typed(load, name):
    spec = load(f"key: {name}\nexclude:\n- {name}\n- null\nrename:\n  {name}: {name}\nrules:\n  {name}:\n")
    assert (spec.key, spec.exclude, spec.rename, list(spec.rules)) == ([name], [name, "null"], {name: name}, [name])


@pytest.mark.parametrize("amount", ["1e-3", "0.10000000000000000001", "010", "12345678901234567890.5"])
def test_a_tolerance_is_exact_in_yaml_and_json(load, amount):
    assert load(f"rules:\n  a:\n    tolerance: {amount}").rules["a"].absolute == Decimal(amount)
    assert load(f'{{"rules": {{"a": {{"tolerance": {amount}}}}}}}').rules["a"].absolute == Decimal(amount)


def test_bare_dates_are_instants_in_utc(load):
    assert load("cutoff: {column: a, at: 2026-03-08}").cutoff.at == datetime(2026, 3, 8)
    assert load("cutoff: {column: a, at: 2026-03-08 02:00:00+02:00}").cutoff.at == datetime(2026, 3, 8)


def test_json_escapes_of_any_character_are_read(load):
    assert load(json.dumps({"key": ["😀", "\\ud83d\\ude00"]})).key == ["😀", "\\ud83d\\ude00"]


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "---\n", "{}", "null"])
def test_an_empty_spec_is_the_default(load, content):
    assert load(content) == load_spec(None)


def test_anchors_share_settings_and_explicit_ones_win(load):
    rules = load("rules:\n  a: &text {trim: on, ignore_case: on}\n  b: {ignore_case: off, <<: *text}\n  c: *text").rules
    assert [(rule.trim, rule.ignore_case) for rule in rules.values()] == [(True, True), (True, False), (True, True)]


def test_an_alias_means_the_latest_anchor_of_its_name(load):
    assert load("key: [&n a, &n b]\nexclude: *n").exclude == ["b"]


@pytest.mark.parametrize("at", [date(2026, 3, 8), datetime(2026, 3, 8, tzinfo=UTC), "2026-03-08"])
def test_a_dict_gets_the_same_leniency(at):
    rules = {"A": {"Tolerance": timedelta(milliseconds=250), "trim": "yes"}, 2024: {"tolerance": 1e-3}, "b": None}
    spec = load_spec({"Key": ("a", 7), "exclude": {"z", "y"}, "rules": rules, "cutoff": {"column": "a", "at": at}})
    assert (spec.key, spec.exclude, spec.cutoff.at) == (["a", "7"], ["y", "z"], datetime(2026, 3, 8))
    assert {name: rule.absolute for name, rule in spec.rules.items()} == {
        "A": Decimal("0.25"),
        "2024": Decimal("0.001"),
        "b": 0,
    }
    assert load_spec(spec.model_dump(mode="json")) == load_spec(spec) == spec


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("key: id\nexlcude: [a]", 2, "unknown field 'exlcude'. Did you mean 'exclude'?"),
        ("rules:\n  a:\n    trim: on\n    tolerence: 1", 4, "a: unknown field 'tolerence'. Did you mean 'tolerance'?"),
        ("allow:\n  missing: 1\n  drift: 1", 3, "unknown value 'drift'. Did you mean 'drifted'?"),
        ("key: a\nwhere: x\nkey: b", 3, "'key' is repeated; it is also on line 1"),
        ('{"key": "a",\n"key": "b"}', 2, "'key' is repeated"),
        ("key: a\nKey: b", 2, "'Key' repeats 'key'"),
        ("key: a\nrules:\n  a:\n    tolerance: 1:30", 4, "'1:30' is not a number"),
        ("key: a\nrules:\n  a: {trim: maybe}", 3, "expected true or false, found 'maybe'"),
        ("key: a\nmax_keys: 1.5", 2, "expected a whole number"),
        ("key: a\nmax_keys: -1", 2, "max_keys: should be greater than or equal to 0, not -1"),
        ("aggregates:\n- {name: a, expr: x}\n- expr: y", 3, "aggregates[2]: the field 'name' is missing"),
        ("aggregates:\n- {name: a, expr: ROUND(x, 2)}", 2, "put quotes around a value that holds a comma"),
        ("rename:\n  a:", 2, "rename.a: a value is missing"),
        ("key: a\nwhere: [a, b]", 2, "expected one value, found a list"),
        ("key: a\nrules: [a]", 2, "expected lines of the form 'name: value'"),
        ("key:id", 1, "expected lines of the form 'name: value'"),
        ("key: a\nwhere: {{ ds }}", 2, "Put quotes around a value that starts with '{{'"),
        ("key: a\nwhere: a: b", 2, "not valid YAML"),
        ("rules:\n\ta: {}\n\tb: c: d", 3, "not valid YAML"),
        ("rules:\n    a:\n\tb:\n", 3, "depends on a tab's width"),
        ("key: a\n---\nkey: b", 3, "a second document"),
        ("key: a\nwhere: \x07", 2, "control character"),
        ("key: !!python/name:os.getcwd", 1, "is not supported"),
        ("where: ! deleted", 1, "is not supported"),
        ("key: &a [*a]", 1, "no complete anchor"),
        ("<<: a", 1, "takes an alias of a mapping"),
        ("brand_new: 1\nformat: 2", 2, "format 2 is newer than this release reads (1). Upgrade"),
        ("format: csv", 1, "format must be 1, not 'csv'"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_cause(load, tmp_path, content, line, words):
    with pytest.raises(InputError) as refusal:
        load(content)
    assert f"{tmp_path / 'spec.yml'}, line {line}: " in str(refusal.value)
    assert words in str(refusal.value)


def alias_bomb(first, levels):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(levels))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param("#" * 5 * 2**20, "limit of 4 MiB", id="size"),
        pytest.param("key: " + "[" * 2_000_000, "limit of 32 levels", id="nesting"),
        pytest.param(alias_bomb("x", 25), "limit of 200,000 values", id="aliases"),
        pytest.param(alias_bomb("x" * 100_000, 3), "limit of 4 MiB", id="aliased text"),
        pytest.param(b"PAR1\x81\x8d\xff", "not text", id="binary"),
    ],
)
def test_a_document_past_a_limit_is_refused(load, content, words):
    with pytest.raises(InputError, match=words):
        load(content)


def test_a_spec_for_thousands_of_columns_is_within_the_limits(load):
    rules = "".join(f"  c{n}: {{trim: true, ignore_case: true}}\n" for n in range(2000))
    assert len(load("rules:\n" + rules).rules) == 2000


def test_a_dict_past_a_limit_is_refused():
    endless = {}
    endless["rules"] = endless
    with pytest.raises(InputError, match="limit of 32 levels"):
        load_spec(endless)
    with pytest.raises(InputError, match="limit of 200,000 values"):
        load_spec({"key": ["a"] * 200_001})


def test_what_is_no_spec_is_named(tmp_path):
    (tmp_path / "orders.yaml").touch()
    for source, words in [
        (tmp_path / "orders.yml", "does not exist. Did you mean 'orders.yaml'?"),
        (tmp_path, "Is a directory"),
        (["id"], "a file's path or a dict, not list"),
        ({"key": [True]}, "put it in quotes"),
        ({"key": object()}, "expected text, found object"),
    ]:
        with pytest.raises(InputError) as refusal:
            load_spec(source)
        assert words in str(refusal.value)
