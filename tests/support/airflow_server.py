"""A real Airflow on 127.0.0.1, started with the commands and settings of docker-compose.yaml."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from tests.support.servers_launch import HOST, SECONDS_TO_START, free_port, refuse_in_quick_run

PROJECT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((PROJECT / "docker-compose.yaml").read_text())["services"]
PASSWORD = "only-for-this-test"
USERS = {"admin": "admin", "reader": "viewer", "outsider": "viewer"}


@dataclass
class Airflow:
    url: str
    home: Path

    def token(self, user):
        answer = httpx.post(f"{self.url}/auth/token", json={"username": user, "password": PASSWORD}, timeout=60)
        return answer.raise_for_status().json()["access_token"]

    def api(self, method, path, **options):
        if "_admin" not in vars(self):
            self._admin = {"Authorization": f"Bearer {self.token('admin')}"}
        answer = httpx.request(method, f"{self.url}/api/v2{path}", headers=self._admin, timeout=60, **options)
        return answer.raise_for_status().json()

    def run(self, dag_id, **params):
        """Trigger the DAG, wait for its end, and return the run's path in the API."""
        body = {"logical_date": None, "conf": params}
        run_id = self.wait(lambda: self.api("POST", f"/dags/{dag_id}/dagRuns", json=body))["dag_run_id"]
        path = f"/dags/{dag_id}/dagRuns/{run_id}"
        self.wait(lambda: self.api("GET", path)["state"] in ("success", "failed"))
        return path

    def states(self, run):
        return {ti["task_id"]: ti["state"] for ti in self.api("GET", f"{run}/taskInstances")["task_instances"]}

    def log_in(self, page, user):
        page.goto(f"{self.url}/auth/login")
        page.fill("[name=username]", user)
        page.fill("[name=password]", PASSWORD)
        page.click("[type=submit]")
        page.wait_for_url(lambda url: "/auth/" not in url)

    def wait(self, answer):
        give_up = time.monotonic() + SECONDS_TO_START
        while time.monotonic() < give_up:
            with suppress(httpx.HTTPError):
                if found := answer():
                    return found
            time.sleep(0.5)
        logs = "\n".join(f"{log.name}:\n{log.read_text()[-2000:]}" for log in self.home.glob("*.log"))
        raise TimeoutError(f"Airflow did not get there.\n{logs}")


@contextmanager
def run_airflow(home, **settings):
    refuse_in_quick_run("an Airflow server")
    port = free_port()
    airflow = Airflow(f"http://{HOST}:{port}", home)
    environment = _environment(airflow, port) | settings
    (home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps(dict.fromkeys(USERS, PASSWORD)))
    with _service("migrate", home, environment) as migration:
        assert migration.wait() == 0, (home / "migrate.log").read_text()
    with ExitStack() as stack:
        for name in ("api-server", "dag-processor", "scheduler"):
            stack.enter_context(_service(name, home, environment))
        airflow.wait(lambda: airflow.token("admin"))
        yield airflow


def _environment(airflow, port):
    """The compose file's settings, with this machine's addresses in place of the containers', and SQLite."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
        **{name: value for name, value in SERVICES["scheduler"]["environment"].items() if "CONN_" not in name},
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(PROJECT / "tests" / "support"),
        "AIRFLOW_HOME": str(airflow.home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(PROJECT / "dags"),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{airflow.url}/execution/",
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow_users.PerDagAuthManager",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{user}:{role}" for user, role in USERS.items()),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{airflow.home}/airflow.db",
        "AIRFLOW__API__BASE_URL": airflow.url,
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__WORKERS": "1",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }


@contextmanager
def _service(name, home, environment):
    with (home / f"{name}.log").open("w") as log:
        process = subprocess.Popen(
            SERVICES[name]["command"], env=environment, cwd=home, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
