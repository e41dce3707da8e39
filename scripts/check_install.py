"""Install the package as users would, each time in a new environment outside the checkout, and try it there.

    wheel, sdist, git   Airflow finds the provider and the plugin, and `integrity demo` runs
    oldest              the operators' tests, beside the lowest Airflow, DuckDB and sqlglot that pyproject.toml allows
    newest              the same tests, on the newest Python that it claims
    extras              each extra is enough to reach its kind of database, and needs no compiler
    constraints         the package and its extras resolve under the pins of each Airflow release that it claims

With no argument, all are checked.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from install import EXTRAS, ROOT, TOOLS, install, newest_python, uv

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OPERATOR_TESTS = [
    f"tests/airflow/test_{name}.py" for name in ("arguments", "gates", "branches", "summary", "repair", "imports")
]
MODULES = {
    "postgres": "psycopg, airflow.providers.postgres.hooks.postgres",
    "mysql": "pymysql",
    "trino": "trino.dbapi, airflow.providers.trino.hooks.trino",
    "snowflake": "snowflake.connector, airflow.providers.snowflake.hooks.snowflake",
    "spark": "airflow_provider_integrity.probe.engines.spark.connection,"
    " airflow.providers.apache.spark.hooks.spark_connect",
    "databricks": "databricks.sql, airflow.providers.databricks.hooks.databricks_sql",
    "bigquery": "google.cloud.bigquery, airflow.providers.google.cloud.hooks.bigquery",
    "delta": "deltalake",
    "iceberg": "pyiceberg.catalog, airflow.providers.apache.iceberg.hooks.iceberg",
}
# What Airflow's published constraints pin among the package's own requirements. None of them pins DuckDB.
PINNED = "apache-airflow-providers-common-compat apache-airflow-providers-common-sql pandas pyarrow pydantic sqlglot"
CONSTRAINTS = {
    "3.2.1": "1.14.3 1.34.0 2.3.3 23.0.1 2.13.1",
    "3.3.0": "1.15.0 2.0.1 2.1.4 24.0.0 2.13.4 30.12.0",
    "3.3.2": "1.19.0 2.1.1 3.0.5 25.0.1 2.13.5 30.18.0",
}
OLDEST_AIRFLOWS_TIME = "2025-12-15"
TEST_TOOLS = ("pytest", "pytest-timeout", "hypothesis")
# PySpark's client is pure Python, and is published with no wheel.
NO_COMPILER = ("--only-binary", ":all:", "--no-binary", "pyspark-client")


def run(folder: Path, program: str, *arguments: object) -> str:
    """A program of the folder's environment, run where it cannot see the checkout."""
    environment = os.environ | {
        "AIRFLOW_HOME": str(folder / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "INTEGRITY_TEST_TOOLS": str(TOOLS),
        "PATH": f"{folder / 'env/bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPATH": "",
    }
    command = [str(folder / "env/bin" / program), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\n{' '.join(command)} ended with status {done.returncode}")
    return done.stdout


def listed(folder: Path, field: str, *command: str) -> list[str]:
    """One field of each row that an Airflow command lists. Its log lines may come first."""
    rows = json.loads(run(folder, "airflow", *command, "--output", "json").splitlines()[-1])
    return [row[field] for row in rows]


def try_as_user(folder: Path) -> None:
    if PROJECT["name"] not in listed(folder, "package_name", "providers", "list"):
        sys.exit("Airflow does not find the provider.")
    if "integrity" not in listed(folder, "name", "plugins"):
        sys.exit("Airflow does not find the plugin.")
    run(folder, "integrity", "demo")


def try_tests(folder: Path, *tests: str) -> None:
    for name in ("tests", "dags"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "setup.cfg", folder)
    print(run(folder, "pytest", "-q", *tests).splitlines()[-1])


def built(folder: Path, *options: str) -> Path:
    """With no option, the wheel is built from the sdist, which tries both."""
    uv("build", *options, "--out-dir", folder / "dist")
    return next((folder / "dist").glob("*.tar.gz" if "--sdist" in options else "*.whl"))


def wheel(folder: Path) -> None:
    install(folder / "env", built(folder))
    try_as_user(folder)


def sdist(folder: Path) -> None:
    install(folder / "env", built(folder, "--sdist"))
    try_as_user(folder)


def git(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    run(folder, "pip", "install", f"git+{ROOT.as_uri()}")
    try_as_user(folder)


def oldest(folder: Path) -> None:
    floors = dict(re.findall(r"^([\w-]+)>=([\d.]+)", "\n".join(PROJECT["dependencies"]), re.MULTILINE))
    pins = [f"{name}=={floors[name]}" for name in ("apache-airflow", "duckdb", "sqlglot")]
    # An old Airflow does not run on the newest of its own dependencies, so users hold them to those of its time.
    install(folder / "env", pins[0], "--exclude-newer", OLDEST_AIRFLOWS_TIME)
    install(folder / "env", built(folder), *pins, *TEST_TOOLS)
    try_as_user(folder)
    try_tests(folder, *OPERATOR_TESTS)


def newest(folder: Path) -> None:
    install(folder / "env", built(folder), *TEST_TOOLS, python=newest_python())
    try_as_user(folder)
    try_tests(folder, *OPERATOR_TESTS)


def extras(folder: Path) -> None:
    package = built(folder)
    for extra in EXTRAS.split(","):
        install(folder / extra / "env", f"{package}[{extra}]", *NO_COMPILER, *TEST_TOOLS)
        run(folder / extra, "python", "-c", f"import {MODULES[extra]}")
    try_tests(folder / "mysql", "tests/airflow/test_mysql_extra.py")


def constraints(folder: Path) -> None:
    (folder / "wanted.txt").write_text(f"{built(folder)}[{EXTRAS}]")
    for release, versions in CONSTRAINTS.items():
        pins = [("apache-airflow", release), *zip(PINNED.split(), versions.split(), strict=False)]
        (folder / "pins.txt").write_text("\n".join(map("==".join, pins)))
        files = [folder / "wanted.txt", "--constraints", folder / "pins.txt", "--output-file", folder / release]
        uv("pip", "compile", "--python", sys.executable, *files)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (wheel, sdist, git, oldest, newest, extras, constraints)}
    if not set(sys.argv[1:]) <= set(checks):
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory(prefix="integrity-install-") as scratch:
            checks[chosen](Path(scratch))
        print(f"{chosen}: works", flush=True)
