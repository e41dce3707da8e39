"""Programs written against a release keep working. public_names.ini lists what they may rely on."""

import os
import subprocess
import sys
from abc import abstractmethod
from pathlib import Path

import pytest

import airflow_provider_integrity as package
from airflow_provider_integrity.model.reconcile_result import Difference
from airflow_provider_integrity.probe import engines, sql
from airflow_provider_integrity.probe.engines import dbapi, urls
from tests.support import public_names

RECORDED = public_names.recorded()


def test_every_name_and_argument_of_a_release_still_works(tmp_path):
    """In a process of its own, since Airflow settles on a home when it is imported."""
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)}
    command = [sys.executable, "-m", public_names.__name__]
    done = subprocess.run(command, env=environment, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("module", "names"),
    [
        (package, {"DbApiEngine", "NoPortableFormError", "StoredFiles"}),
        (engines, {"Connect", "DbApiEngine", "Declaration", "Fault", "NoPortableFormError", "Url"}),
    ],
)
def test_what_an_engines_author_needs_is_exported(module, names):
    assert names <= set(module.__all__)
    assert [getattr(module, name) for name in module.__all__]
    assert module.DbApiEngine is dbapi.DbApiEngine
    assert module.NoPortableFormError is sys.modules[f"{package.__name__}.probe.types"].NoPortableFormError


def breaks(section):
    return [problem.removeprefix(f"[{section}] ") for problem in public_names.breaks(section, RECORDED[section])]


@pytest.mark.parametrize(
    ("changed", "problems"),
    [
        (lambda text, table=None, schema=None, *, quoted=True: None, []),
        (lambda text="", table=None: None, []),
        (lambda text: None, ["table is gone"]),
        (lambda text, of=None: None, ["table is gone"]),
        (lambda text, table=None, /: None, ["text is gone", "table is gone", "argument 1 is new and required"]),
        (lambda text, schema=None, table=None: None, ["table has moved"]),
        (lambda text, *, table=None: None, ["table has moved"]),
        (lambda text, table="t": None, ["table no longer defaults to None"]),
        (lambda text, table: None, ["table no longer defaults to None"]),
        (lambda text, table=None, *, quoted: None, ["quoted is new and required"]),
    ],
)
def test_only_a_change_that_breaks_a_call_is_reported(changed, problems, monkeypatch):
    monkeypatch.setattr(sql, "column", changed)
    assert breaks(".probe.sql") == [f"column(): {problem}" for problem in problems]


def test_a_name_that_is_removed_is_reported(monkeypatch):
    monkeypatch.delattr(urls, "parse_url")
    monkeypatch.delattr(urls.Url, "label")
    assert {"names: parse_url is gone", "Url has: label is gone"} <= set(breaks(".probe.engines.urls"))


def test_a_field_that_is_removed_from_a_part_of_a_result_is_reported(monkeypatch):
    monkeypatch.delitem(Difference.__annotations__, "kind")
    assert breaks(".model.reconcile_result") == ["ReconcileResult.differences has: kind is gone"]


def test_a_new_abstract_method_is_reported(monkeypatch):
    class Stricter(dbapi.DbApiEngine):
        @abstractmethod
        def vacuum(self): ...

    monkeypatch.setattr(dbapi, "DbApiEngine", Stricter)
    assert breaks(".probe.engines.dbapi") == ["DbApiEngine abstract: vacuum must now be overridden"]


def test_a_flag_that_the_command_lacks_is_reported():
    lines = {"integrity audit()": [*RECORDED["command"]["integrity audit()"], "--colour=False"]}
    assert public_names.breaks("command", lines) == ["[command] integrity audit(): --colour is gone"]
