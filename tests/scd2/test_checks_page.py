"""Each example in docs/checks.md trips its check."""

import re
from pathlib import Path

import pytest
import yaml

from airflow_provider_integrity import audit
from airflow_provider_integrity.scd2.checks import CHECKS
from tests.support.scd2_tables import dimension

PAGE = (Path(__file__).parents[2] / "docs" / "checks.md").read_text()
SECTIONS = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", PAGE, re.MULTILINE | re.DOTALL))


def test_the_page_lists_every_check_with_its_severity():
    listed = dict(re.findall(r"^\| \[`(\w+)`\]\(#\1\) \| (\w+) ", PAGE, re.MULTILINE))
    assert listed == {check.id: check.severity for check in CHECKS.values()}
    assert len(listed) == 32


@pytest.mark.parametrize("check", CHECKS)
def test_the_example_trips_its_check(check, tmp_path):
    section = SECTIONS[check]
    assert "**Usual cause:**" in section
    assert "**Remedy:**" in section
    for name, table in re.findall(r"^`(\w+)`\n\n((?:\|.*\n)+)", section, re.MULTILINE):
        header, _, *rows = table.splitlines()
        lines = [",".join(cell.strip() for cell in row.split("|")[1:-1]) for row in (header, *rows)]
        (tmp_path / f"{name}.csv").write_text("\n".join(lines) + "\n")
    written = "".join(re.findall(r"```yaml\n(.*?)```", section, re.DOTALL))
    settings = yaml.safe_load(re.sub(r"table: (\w+)", rf"file: '{tmp_path}/\1.csv'", written)) or {}

    result = audit(dimension(file=str(tmp_path / "dim.csv"), **settings))
    assert check in result.totals
