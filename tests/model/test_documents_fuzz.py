"""Whatever a document holds, it loads or gets one clear refusal."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_integrity.model.conventions import load_conventions
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.model.spec import load_spec

SPEC = """\
format: 1
key: [a, b]
rename: {a: b}
aggregates:
  - {name: n, expr: "SUM(a)", tolerance: 0.5, group_by: c}
rules:
  a: &rule {tolerance: 1 second, relative_tolerance: 1%, trim: on}
  b: {<<: *rule}
allow: {drifted: 1%}
cutoff: {column: a, at: 2026-03-08}
max_keys: 10
source_read: {delimiter: ";"}
"""
CONVENTIONS = """\
dimensions:
  d:
    file: d.csv
    preset: dbt
    business_key: id
    interval: closed_closed
    step: 1 day
    open_end: 9999-12-31
    current_flag: f
    current_value: Y
    unknown_member: -1
    facts:
      - {table: f, business_key: [id]}
    checks: {history_gap: off}
    accept: [{id: 0123, reason: r, expires: 2027-01-01}]
"""
DOCUMENTS = [(load_spec, SPEC), (load_conventions, CONVENTIONS)]
SPLICES = [
    *" \t\n\r:-,[]{}&*!|>'\"#%?~\\\0\ufeff\x85²",
    *("---\n", "<<: ", "*rule", "!!str ", "null", "1e999999", "9" * 5000, "nan", '"\\0"', '"~\\0"', '"\\ud800"'),
]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.dates() | st.binary() | st.sampled_from(SPLICES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2) | st.none(), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "document.yml"


def assert_loads_or_refuses(load, source):
    try:
        document = load(source)
    except InputError as refusal:
        assert refusal.message.startswith("In the ")
        assert len(refusal.message) < 700
    else:
        assert load(document.model_dump(mode="json")) == document


def slots(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from slots(container[key])


@settings(max_examples=400)
@given(st.sampled_from(DOCUMENTS), st.randoms(use_true_random=False))
def test_mangled_text(path, document, random):
    load, text = document
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(SPLICES) + text[at + random.choice([0, 0, 1, 5]) :]
    path.write_text(text, encoding=random.choice(["utf-8", "utf-16"]))
    assert_loads_or_refuses(load, path)


@settings(max_examples=400)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 999), ANYTHING)
def test_any_value_in_any_place(document, place, value):
    load, text = document
    content = yaml.safe_load(text)
    places = list(slots(content))
    container, key = places[place % len(places)]
    container[key] = value
    assert_loads_or_refuses(load, content)


@given(st.lists(st.text(min_size=1), min_size=1, max_size=3, unique=True))
def test_any_name_survives_yaml_and_json(path, names):
    for dump in (yaml.safe_dump, json.dumps):
        path.write_text(dump({"exclude": names}))
        assert load_spec(path).exclude == names
