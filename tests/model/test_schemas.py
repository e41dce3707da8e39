"""The JSON Schemas in docs/schemas follow the models. `make schemas` runs this file to rewrite them."""

import json
from pathlib import Path

import jsonschema
import pytest

from airflow_provider_integrity.model.conventions import Conventions
from airflow_provider_integrity.model.database_spec import DatabaseSpec
from airflow_provider_integrity.model.decisions import Decisions
from airflow_provider_integrity.model.spec import Spec

FOLDER = Path(__file__).parents[2] / "docs/schemas"
MODELS = {"spec": Spec, "database": DatabaseSpec, "conventions": Conventions, "decisions": Decisions}


def schema_text(name):
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **MODELS[name].model_json_schema()}
    schema["properties"]["$schema"] = {"type": "string"}
    if dimension := schema["$defs"].get("Dimension"):
        from_preset = ["valid_from", "valid_to"]
        dimension["required"] = [field for field in dimension["required"] if field not in from_preset]
        dimension["anyOf"] = [{"required": ["preset"]}, {"required": from_preset}]
    return json.dumps(schema, indent=2) + "\n"


def published(name):
    return (FOLDER / f"{name}.schema.json").read_text()


@pytest.mark.parametrize("name", MODELS)
def test_the_published_schema_is_current(name):
    assert json.loads(published(name)) == json.loads(schema_text(name)), "Run `make schemas`."


def dimension(**fields):
    return {"dimensions": {"d": {"table": "t", "business_key": "id", **fields}}}


@pytest.mark.parametrize(
    ("name", "document", "valid"),
    [
        ("spec", {"key": "id", "rules": {"a": {"tolerance": 0.01}}, "allow": {"drifted": "1%"}}, True),
        ("spec", {"exlcude": ["a"]}, False),
        ("database", {"defaults": {"schema": "fail"}, "tables": {"a": {"target": "b", "key": "id"}}}, True),
        ("database", {"key": "id"}, False),
        ("conventions", dimension(preset="dbt", open_end="9999-12-31", checks={"history_gap": "off"}), True),
        ("conventions", dimension(valid_from="a", valid_to="b", open_end=None), True),
        ("conventions", dimension(valid_from="a"), False),
    ],
)
def test_an_editor_tells_right_from_wrong(name, document, valid):
    assert jsonschema.Draft202012Validator(json.loads(published(name))).is_valid(document) == valid


if __name__ == "__main__":
    for document_name in MODELS:
        (FOLDER / f"{document_name}.schema.json").write_text(schema_text(document_name))
