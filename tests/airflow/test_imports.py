import json
import subprocess
import sys


def test_parsing_a_dag_loads_no_engine():
    program = """
import sys
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.operators import ReconcileOperator, RepairPlanOperator, Scd2AuditOperator
ReconcileOperator(task_id="a", source="a.csv", target=IntegrityHook("w").table("t"), spec={"key": "id"})
Scd2AuditOperator(task_id="b", conn_id="w", conventions="c.yml")
RepairPlanOperator(task_id="c", conn_id="w", conventions="c.yml")
print([name for name in ("duckdb", "pandas", "sqlglot", "pyarrow") if name in sys.modules])
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout

    assert output.splitlines()[-1] == "[]"


def test_airflow_finds_the_provider_its_settings_and_its_plugin(airflow_home, capfd):
    from airflow.cli.cli_parser import get_parser
    from airflow.configuration import conf

    def listed(*arguments):
        command = get_parser().parse_args([*arguments, "--output", "json"])
        command.func(command)
        return json.loads(capfd.readouterr().out.splitlines()[-1])

    assert "airflow-provider-integrity" in [provider["package_name"] for provider in listed("providers", "list")]
    assert "integrity" in [plugin["name"] for plugin in listed("plugins")]
    assert conf.getint("integrity", "max_mapped_xcom_bytes") == 2048
