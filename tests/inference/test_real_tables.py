"""Inference on what dbt, dlt and SQLMesh wrote, and on the lab's warehouse, against the declared conventions."""

import shutil
from pathlib import Path

import pytest

from airflow_provider_integrity import audit, infer
from airflow_provider_integrity.lab import corrupt, seed
from airflow_provider_integrity.model.conventions import load_conventions

CASES = Path(__file__).parents[1] / "cases/scd2"
STRUCTURE = {
    *("business_key", "surrogate_key", "valid_from", "valid_to", "current_flag", "current_value", "interval", "step"),
    *("open_end", "deletes", "deleted_flag", "loaded_at", "unknown_member"),
}


def saved(text, folder):
    (folder / "inferred.yml").write_text(text)
    return folder / "inferred.yml"


def links(dimension):
    return sorted(dimension.facts, key=lambda link: link.table or link.file)


@pytest.mark.parametrize("declared", sorted(CASES.glob("*.yml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_tools_table_alone_gives_the_declared_conventions_and_verdict(declared, tmp_path):
    inferred = saved(infer(declared.with_suffix(".parquet")), tmp_path)
    ours, theirs = (load_conventions(path).dimensions[declared.stem] for path in (inferred, declared))
    assert ours.model_dump(include=STRUCTURE) == theirs.model_dump(include=STRUCTURE)
    assert sorted(ours.type1 + ours.type2) == sorted(theirs.type2)
    assert audit(inferred).verdict == audit(declared).verdict


@pytest.mark.parametrize("damaged", [False, True], ids=["healthy", "corrupted"])
@pytest.mark.slow
def test_the_labs_conventions_are_recovered(tmp_path, damaged):
    lab = seed(tmp_path / "warehouse.duckdb")
    declared = load_conventions(lab.conventions).dimensions
    if damaged:
        lab = corrupt(lab.database)
    path = saved(infer(lab.database), tmp_path)
    inferred = load_conventions(path).dimensions
    assert set(inferred) == set(load_conventions(lab.conventions).dimensions)
    for name, theirs in declared.items():
        ours = inferred[name]
        apart = {"facts", "source", "unconfirmed"}
        assert ours.model_dump(exclude=apart) == theirs.model_dump(exclude=apart)
        assert set(ours.unconfirmed) <= {"type1", "deletes"}
        assert links(ours) == links(theirs)
    result = audit(path, lab.database)
    assert (result.verdict, bool(result.findings)) == ("divergent" if damaged else "match", damaged)


def test_a_folder_holds_dimensions_and_their_facts(tmp_path):
    for name in ("dbt_sentinel", "dlt_default", "facts"):
        shutil.copy(CASES / f"{name}.parquet", tmp_path)
    (tmp_path / "broken.parquet").write_text("PAR1")
    text = infer(tmp_path)
    inferred = load_conventions(saved(text, tmp_path)).dimensions
    assert {name: each.preset for name, each in inferred.items()} == {"dbt_sentinel": "dbt", "dlt_default": "dlt"}
    (theirs,) = load_conventions(CASES / "dbt_sentinel.yml").dimensions["dbt_sentinel"].facts
    assert inferred["dbt_sentinel"].facts == [theirs.model_copy(update={"file": str(tmp_path / "facts.parquet")})]
    assert "# Left out broken.parquet" in text
    assert list(load_conventions(saved(infer(tmp_path, "DLT_default"), tmp_path)).dimensions) == ["dlt_default"]


def test_what_the_data_does_not_settle_is_said():
    assert "They stopped some loads ago" in infer(CASES / "dbt_invalidate_switched_off.parquet")
    assert "Cannot tell for sure which is meant" in infer(CASES / "dbt_sentinel_switched_on.parquet")
    assert "chosen by its name and place" in infer(CASES / "dbt191_sentinel_never_closed.parquet")
    assert "preset: sqlmesh" in infer(CASES / "sqlmesh_by_column_null_key.parquet")
