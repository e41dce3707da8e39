"""A spec or conventions file with nothing in it."""

import pytest

from airflow_provider_integrity.model.conventions import load_conventions
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.model.spec import load_spec

BLANKS = ["", " \n\t\n", "# nothing yet\n", "---\n...\n", "null", "\ufeff", "// nothing yet\n"]


@pytest.mark.parametrize("content", BLANKS)
def test_a_blank_spec_has_a_warning_and_blank_conventions_are_refused(tmp_path, content):
    (path := tmp_path / "blank.yml").write_text(content, encoding="utf-8")
    assert f"There is nothing in the spec {path}" in load_spec(path).blank_warning()
    with pytest.raises(InputError, match="the file is empty"):
        load_conventions(path)


def test_defaults_that_are_asked_for_have_no_warning(tmp_path):
    (path := tmp_path / "spec.yml").write_text("{}")
    assert [load_spec(source).blank_warning() for source in (path, {}, None)] == [None] * 3
