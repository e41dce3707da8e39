"""A real Airflow on 127.0.0.1, started with the commands and settings of docker-compose.yaml."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import yaml

from tests.support.servers_launch import HOST, SECONDS_TO_START, free_port, refuse_in_quick_run

PROJECT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((PROJECT / "docker-compose.yaml").read_text())["services"]
PASSWORD = "only-for-this-test"
USERS = {"admin": "admin", "reader": "viewer", "outsider": "viewer", "approver": "user", "bystander": "user"}
"""`outsider` may not read every DAG. Both `approver` and `bystander` have the right to answer forms."""
BUNDLES = {"dags-folder": PROJECT / "dags", "tests": PROJECT / "tests" / "airflow" / "live_dags"}
# One client, since each new one loads the system's certificates.
_HTTP = httpx.Client(timeout=60, limits=httpx.Limits(max_keepalive_connections=0))


@dataclass
class Airflow:
    url: str
    home: Path
    _tokens: dict = field(default_factory=dict)

    def token(self, user):
        if user not in self._tokens:
            answer = _HTTP.post(f"{self.url}/auth/token", json={"username": user, "password": PASSWORD})
            self._tokens[user] = answer.raise_for_status().json()["access_token"]
        return self._tokens[user]

    def api(self, method, path, user="admin", **options):
        headers = {"Authorization": f"Bearer {self.token(user)}"}
        answer = _HTTP.request(method, f"{self.url}/api/v2{path}", headers=headers, **options).raise_for_status()
        return answer.json() if answer.content else None

    def get(self, url, user):
        """Fetch a page as a browser would, with the user's cookie."""
        return _HTTP.get(url, headers={"Cookie": f"_token={self.token(user)}"})

    def trigger(self, dag_id, run_id=None, **params):
        """Start a run, and return its path in the API."""
        body = {"logical_date": None, "conf": params, "dag_run_id": run_id}
        run_id = self.wait(lambda: self.api("POST", f"/dags/{dag_id}/dagRuns", json=body))["dag_run_id"]
        return f"/dags/{dag_id}/dagRuns/{run_id}"

    def finish(self, run):
        self.wait(lambda: self.api("GET", run)["state"] in ("success", "failed"))
        return run

    def run(self, dag_id, run_id=None, **params):
        return self.finish(self.trigger(dag_id, run_id, **params))

    def ui(self, run):
        """The address of a run's page in Airflow."""
        return self.url + run.replace("/dagRuns/", "/runs/")

    def states(self, run):
        return {ti["task_id"]: ti["state"] for ti in self.api("GET", f"{run}/taskInstances")["task_instances"]}

    def log_in(self, page, user):
        """Quicker than the form, and sets the same cookie."""
        page.context.add_cookies([{"name": "_token", "value": self.token(user), "url": f"{self.url}/"}])

    def fill_login_form(self, page, user):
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
def run_airflow(home, prefix="", **settings):
    refuse_in_quick_run("an Airflow server")
    port = free_port()
    airflow = Airflow(f"http://{HOST}:{port}{prefix}", home)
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
    local = "airflow.dag_processing.bundles.local.LocalDagBundle"
    bundles = [{"name": name, "classpath": local, "kwargs": {"path": str(path)}} for name, path in BUNDLES.items()]
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
        **{name: value for name, value in SERVICES["scheduler"]["environment"].items() if "CONN_" not in name},
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join([str(PROJECT / "tests" / "support"), *filter(None, [os.getenv("PYTHONPATH")])]),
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
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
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
