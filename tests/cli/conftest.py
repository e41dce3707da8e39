import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from airflow_provider_integrity import lab
from airflow_provider_integrity.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory: a source, its copy, and a target with one changed row."""
    monkeypatch.chdir(tmp_path)
    for variable in [name for name in os.environ if name.startswith("INTEGRITY_") and "_TEST_" not in name]:
        monkeypatch.delenv(variable)
    Path("source.csv").write_text("id,name\n1,ann\n2,bob\n3,cy\n")
    Path("copy.csv").write_text("id,name\n3,cy\n1,ann\n2,bob\n")
    Path("changed.csv").write_text("id,name\n1,ann\n2,rob\n3,cy\n")
    return tmp_path


@pytest.fixture
def integrity(capsys):
    """Run the command in this process. The first argument is split at spaces, and the others are not."""

    def run(line, *words):
        code = main([*line.split(), *map(str, words)])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def dimension():
    """Conventions for a dimension in a file. Member 1 has a gap, which is of high severity."""
    Path("dim.csv").write_text("id,since,until\n1,2025-01-01,2025-02-01\n1,2025-03-01,\n2,2025-01-01,\n")
    Path("dim.yml").write_text(
        "dimensions:\n  dim:\n    file: dim.csv\n    business_key: id\n    valid_from: since\n    valid_to: until\n"
    )
    return "--conventions dim.yml"


@pytest.fixture(scope="session")
def _damaged_lab(tmp_path_factory):
    made = lab.seed(tmp_path_factory.mktemp("lab") / "shop.duckdb", members=30)
    made = lab.corrupt(made.database, copies=1, only=["never_closed", "flag_off"])
    # One dimension is enough here, and is four times as quick to audit.
    made.conventions.write_text(made.conventions.read_text().partition("  dim_product:")[0])
    return made


@pytest.fixture
def warehouse(_damaged_lab, folder):
    """The flags for a small warehouse with findings that a repair can close."""
    shutil.copytree(_damaged_lab.database.parent, folder, dirs_exist_ok=True)
    return "--conventions shop.yml --database shop.duckdb"
