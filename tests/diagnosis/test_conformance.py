"""The doctor's suite is the conformance test of every engine."""

import pytest

from airflow_provider_integrity import doctor
from airflow_provider_integrity.report import render_text
from tests.support.engines import ENGINES


@pytest.mark.parametrize("engine", ENGINES)
def test_every_answer_is_right(new_database, engine):
    result = doctor(new_database(engine).url)
    assert result.passed, render_text(result)
