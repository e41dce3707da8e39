"""Which templates a shared expression is written with."""

from pkgutil import resolve_name

import pytest

from airflow_provider_integrity.probe.engines.declaration import declarations
from airflow_provider_integrity.probe.engines.functions import STANDARD, functions_of
from airflow_provider_integrity.probe.engines.postgres import PostgresEngine
from airflow_provider_integrity.probe.types import Kind

KEYS = ("min", "max", "logicaland", "logicalor", "eq", "neq", "gt", "gte", "lt", "lte", "floor", "ceil")
OPTIONAL = {
    *("is_true", "not_is_true", "row_is_null", "not_row_is_null"),
    *("decimal_literal", "widen_for_sum", "to_zoned", "float_column"),
    *(f"{key}_of_{of}" for key in KEYS for of in Kind),
}


@pytest.mark.parametrize("functions", [each.functions for each in declarations() if each.functions])
def test_no_template_has_a_misspelt_operation(functions):
    assert resolve_name(functions).templates.keys() <= STANDARD.keys() | OPTIONAL


@pytest.mark.parametrize(("name", "is_tested"), [("postgres", True), ("acme", False)])
def test_a_subclass_under_another_name_is_untested(name, is_tested):
    engine = object.__new__(type("Acme", (PostgresEngine,), {"name": name}))
    assert bool(functions_of(engine).templates) is is_tested
