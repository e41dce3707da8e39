"""Install the package as users would, each time in a new environment outside the checkout, and try it there.

    wheel, sdist, git   Airflow finds the provider and the plugin, and `integrity demo` runs
    oldest              the operators' tests, beside the lowest Airflow, DuckDB and sqlglot that pyproject.toml allows
    newest              the same tests, on the newest Python that it claims
    extras              each extra is enough to reach its kind of database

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

from install import EXTRAS, ROOT, install, newest_python, uv, without_unbuildable

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OPERATOR_TESTS = [
    f"tests/airflow/test_{name}.py" for name in ("arguments", "gates", "branches", "summary", "repair", "imports")
]
DRIVERS = {"postgres": "psycopg", "mysql": "pymysql", "trino": "trino.dbapi", "snowflake": "snowflake.connector"}
OLDEST_AIRFLOWS_TIME = "2025-12-15"
TEST_TOOLS = ("pytest", "pytest-timeout", "hypothesis")


def run(folder: Path, program: str, *arguments: object) -> str:
    """A program of the folder's environment, run where it cannot see the checkout."""
    environment = os.environ | {
        "AIRFLOW_HOME": str(folder / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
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


def try_operators(folder: Path) -> None:
    for name in ("tests", "dags"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "setup.cfg", folder)
    print(run(folder, "pytest", "-q", *OPERATOR_TESTS).splitlines()[-1])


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
    try_operators(folder)


def newest(folder: Path) -> None:
    install(folder / "env", built(folder), *TEST_TOOLS, python=newest_python())
    try_as_user(folder)
    try_operators(folder)


def extras(folder: Path) -> None:
    package = built(folder)
    for extra in EXTRAS.split(","):
        install(folder / extra / "env", f"{package}[{extra}]", *without_unbuildable())
        run(folder / extra, "python", "-c", f"import {DRIVERS[extra]}, airflow.providers.{extra}.hooks.{extra}")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (wheel, sdist, git, oldest, newest, extras)}
    if not set(sys.argv[1:]) <= set(checks):
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory(prefix="integrity-install-") as scratch:
            checks[chosen](Path(scratch))
        print(f"{chosen}: works", flush=True)
