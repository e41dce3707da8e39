"""Whatever a document holds, it loads or gets one clear refusal."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_integrity.model.conventions import load_conventions
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.model.spec import load_spec
from tests.support.accepted import accepts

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


def loads(load, source):
    """Whether it does. If not, the refusal must be clear."""
    try:
        document = load(source)
    except InputError as refusal:
        assert refusal.message.startswith("In the ")
        assert len(refusal.message) < 700
        return False
    assert load(document.model_dump(mode="json")) == document
    return True


def slots(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from slots(container[key])


@pytest.mark.parametrize("document", DOCUMENTS, ids=["spec", "conventions"])
@accepts(at_least=0.03)
@settings(max_examples=200)
@given(random=st.randoms(use_true_random=True))
def test_mangled_text(path, document, random):
    (load, text), loaded = document, False
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(SPLICES) + text[at + random.choice([0, 0, 1, 5]) :]
        path.write_text(text, encoding=random.choice(["utf-8", "utf-16"]))
        loaded |= loads(load, path)  # after each splice, since few documents survive two
    return loaded


@pytest.mark.parametrize("document", DOCUMENTS, ids=["spec", "conventions"])
@accepts(at_least=0.04)
@settings(max_examples=200)
@given(place=st.integers(0, 999), value=ANYTHING)
def test_any_value_in_any_place(document, place, value):
    load, text = document
    content = yaml.safe_load(text)
    places = list(slots(content))
    container, key = places[place % len(places)]
    container[key] = value
    return loads(load, content)


@given(st.lists(st.text(min_size=1), min_size=1, max_size=3, unique=True))
def test_any_name_survives_yaml_and_json(path, names):
    for dump in (yaml.safe_dump, json.dumps):
        path.write_text(dump({"exclude": names}))
        assert load_spec(path).exclude == names
