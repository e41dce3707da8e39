"""Decisions in a DAG run."""

import pytest
from airflow.models import Variable

from airflow_provider_integrity import audit, lab, plan_repair
from airflow_provider_integrity.operators import RepairPlanOperator
from tests.support.airflow_runs import gated


@pytest.mark.slow
@pytest.mark.usefixtures("airflow_home")
def test_one_run_writes_the_decisions_and_another_applies_them(run, tmp_path):
    star, file = lab.plant_faults(tmp_path / "star.duckdb", copies=1, only="inserted_again"), tmp_path / "left.yml"
    where = {"conventions": str(star.conventions), "database": str(star.database)}
    assert run(gated(RepairPlanOperator, **where, decisions="{{ none }}", decisions_out=str(file))).xcom()[
        "left_totals"
    ]
    file.write_text(file.read_text().replace("    choice: leave", "    choice: keep_first"))

    Variable.set("integrity_allow_apply", plan_repair(**where, decisions=file).digest)
    applied = run(gated(RepairPlanOperator, **where, decisions=str(file), apply=True))

    assert (applied.xcom()["applied"], applied.xcom()["left_totals"]) == (True, {})
    assert "samples" not in applied.xcom()
    assert audit(**where).findings == []
