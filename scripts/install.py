"""Set up what the Makefile's targets need, starting from Python alone.

runtime        this package and its dependencies, in .venv
dev            also every extra, and the tools that test and lint
peers          the tools that the benchmark measures beside this one
servers        the programs that tests run against. One that cannot be installed is named, and is an error only in CI
allocator      tcmalloc, from Debian, with which CI runs the tests
newest_python  the newest Python that the package claims, in .tools/python
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from ctypes.util import find_library
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
TOOLS = ROOT / ".tools"
UV = TOOLS / "uv/bin/uv"
EXTRAS = "postgres,mysql,trino,snowflake,spark,databricks,bigquery,delta,iceberg"
# Google's provider brings a gigabyte for its other services.
NOT_FOR_BIGQUERY = ("ray", "litellm", "scikit-learn", "google-ads", "google-cloud-aiplatform", "google-cloud-compute")
# A quarter of the installed source, which is hardly ever imported: Google's other clients, and packages' own tests.
NOT_COMPILED = r"/google/cloud/(?!bigquery|secretmanager)\w+_v\d|/tests/"
IN_CI = os.environ.get("CI", "").lower() == "true"


class UnavailableError(Exception):
    pass


def run(*command: object, **environment: str) -> None:
    subprocess.run([str(word) for word in command], check=True, cwd=ROOT, env=os.environ | environment)


def uv(*arguments: object) -> None:
    """Run uv, which installs Airflow in seconds, with pip's mirror and the system's certificates."""
    python = TOOLS / "uv/bin/python"
    if not UV.exists():
        run(sys.executable, "-m", "venv", TOOLS / "uv")
        run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv~=0.13.15")
    configured = subprocess.run([python, "-m", "pip", "config", "get", "global.index-url"], capture_output=True)
    mirror = os.environ.get("PIP_INDEX_URL") or configured.stdout.decode().strip()
    index = {"UV_DEFAULT_INDEX": mirror} if mirror and "UV_DEFAULT_INDEX" not in os.environ else {}
    run(UV, "--quiet", "--system-certs", *arguments, **index)


def install(environment: Path, *requirements: object, python: object = sys.executable) -> None:
    if not (environment / "bin/python").exists():
        uv("venv", "--python", python, environment)
    uv("pip", "install", "--python", environment, *requirements)


@cache
def _refresh_apt() -> None:
    subprocess.run(["apt-get", "update", "-qq"], check=False)  # one stale source must not stop the others


def from_debian(*packages: str) -> None:
    if not shutil.which("apt-get") or os.geteuid() != 0:
        raise UnavailableError(f"install it yourself; on Debian: sudo apt-get install {' '.join(packages)}")
    _refresh_apt()
    run("apt-get", "install", "-qq", "--no-install-recommends", *packages, DEBIAN_FRONTEND="noninteractive")


def from_conda_forge(prefix: Path, package: str) -> None:
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda is None:
        raise UnavailableError(f"put micromamba on PATH, which fetches {package} from conda-forge")
    shutil.rmtree(prefix, ignore_errors=True)
    run(conda, "create", "--yes", "--quiet", "-p", prefix, "--override-channels", "-c", "conda-forge", package)


def is_installed(*programs: str) -> bool:
    folders = [os.environ["PATH"], "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin"), *TOOLS.glob("*/bin")]
    return any(shutil.which(program, path=os.pathsep.join(map(str, folders))) for program in programs)


def attempt(what: str, step: Callable[[], None]) -> None:
    print(f"Installing {what}", flush=True)
    try:
        step()
    except (UnavailableError, subprocess.CalledProcessError) as error:
        if IN_CI:
            sys.exit(f"Cannot install {what}, and CI runs every test: {error}")
        print(f"Cannot install {what}, so the tests that need it will be left out: {error}", flush=True)


def can_build_mysqlclient() -> bool:
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    libraries = (["pkg-config", "--exists", library] for library in ("libmariadb", "mysqlclient"))
    has_tools = shutil.which("cc") and shutil.which("pkg-config")
    return bool(has_headers and has_tools and any(subprocess.run(ask).returncode == 0 for ask in libraries))


def without_needless() -> list[object]:
    """Options that also leave mysqlclient out where it cannot be compiled. PyMySQL does the same job."""
    TOOLS.mkdir(exist_ok=True)
    (TOOLS / "excluded.txt").write_text(
        "\n".join([*NOT_FOR_BIGQUERY, *["mysqlclient"] * (not can_build_mysqlclient())])
    )
    return ["--excludes", TOOLS / "excluded.txt"]


def install_package(*requirements: object) -> None:
    # Where Python is told to write no bytecode, each run of the command would compile the source again.
    install(VENV, *requirements)
    compiler = [VENV / "bin/python", "-W", "ignore", "-m", "compileall", "-qq", "-j", "0", "-x", NOT_COMPILED]
    # A package may ship a file that does not compile, such as a template.
    subprocess.run([*compiler, ".venv/lib", "airflow_provider_integrity"], check=False, cwd=ROOT)


def runtime() -> None:
    print("Installing the package and Airflow in .venv", flush=True)
    install_package("--editable", ".")


def dev() -> None:
    if not can_build_mysqlclient():
        attempt("what builds mysqlclient", lambda: from_debian("gcc", "libc6-dev", "pkg-config", "libmariadb-dev"))
    print("Installing the package, its extras and the development tools in .venv", flush=True)
    install_package("--editable", f".[{EXTRAS}]", "--group", "dev", *without_needless())


def postgres() -> None:
    try:
        from_debian("postgresql")
    except UnavailableError:
        from_conda_forge(TOOLS / "postgres", "postgresql")


def servers() -> None:
    needs: list[tuple[str, bool, Callable[[], None]]] = [
        ("PostgreSQL", is_installed("initdb"), postgres),
        ("MariaDB", is_installed("mariadbd"), lambda: from_debian("mariadb-server")),
        ("MySQL", (TOOLS / "mysql/bin/mysqld").exists(), lambda: from_conda_forge(TOOLS / "mysql", "mysql-server=9.6")),
        ("PgBouncer", is_installed("pgbouncer"), lambda: from_debian("pgbouncer")),
        ("ODBC", find_library("odbc") is not None, lambda: from_debian("libodbc2")),
        ("Chromium", is_installed("chromium", "chromium-browser"), lambda: from_debian("chromium")),
        ("Trino", is_installed("trino-server"), lambda: from_conda_forge(TOOLS / "trino", "trino-server=434")),
        ("Java", is_installed("java"), lambda: from_debian("default-jre-headless")),
        ("Spark", is_installed("spark-submit"), lambda: install(TOOLS / "spark", "--group", "spark")),
        ("Compose", is_installed("docker-compose"), lambda: from_conda_forge(TOOLS / "compose", "docker-compose")),
        (
            "dbt",
            (TOOLS / "dbt/bin/dbt").exists(),
            lambda: install(TOOLS / "dbt", "--compile-bytecode", "--group", "dbt"),
        ),
    ]
    for what, present, step in needs:
        if not present:
            attempt(what, step)


def allocator() -> None:
    from_debian("libtcmalloc-minimal4")


def newest_python() -> Path:
    version = re.findall(r"Python :: (3\.\d+)", (ROOT / "pyproject.toml").read_text())[-1]
    if not (TOOLS / f"python/bin/python{version}").exists():
        from_conda_forge(TOOLS / "python", f"python={version}")
    return TOOLS / "python/bin/python"


def peers() -> None:
    install(TOOLS / "peers", "--compile-bytecode", "--group", "peers")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (runtime, dev, peers, servers, allocator, newest_python)}
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("Python 3.11 or newer is needed. Name one, as in: make demo PYTHON=python3.12")
    if len(sys.argv) != 2 or sys.argv[1] not in steps:
        sys.exit(__doc__)
    try:
        steps[sys.argv[1]]()
    except (UnavailableError, subprocess.CalledProcessError) as failure:
        sys.exit(f"Setting up failed: {failure}")
