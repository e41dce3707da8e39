"""`make demo`: run the example DAGs in a throwaway Airflow home, and show their reports, not Airflow's noise."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from airflow_provider_integrity import report

DAGS = Path(__file__).resolve().parents[1] / "dags"
INTERLOCK = "integrity_allow_apply"


def main():
    with tempfile.TemporaryDirectory(prefix="integrity-demo-") as home:
        isolate(home)
        log = Path(home, "airflow.log")
        try:
            with output_to(log) as screen:
                Demo(Path(home), screen).play()
        except Exception:
            print(f"The demo failed. Airflow's last words:\n{log.read_text()[-6000:]}", file=sys.stderr)
            raise


def isolate(home):
    """Whatever Airflow this shell is set up for, the demo must not touch it."""
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        del os.environ[name]
    os.environ.update(AIRFLOW_HOME=home, AIRFLOW__CORE__DAGS_FOLDER=str(DAGS), AIRFLOW__CORE__LOAD_EXAMPLES="false")
    sys.path.append(str(DAGS))


@contextmanager
def output_to(log):
    """Send all that this process prints to the log, and yield a stream that still reaches the screen."""
    kept = {stream: os.dup(stream.fileno()) for stream in (sys.stdout, sys.stderr)}
    with log.open("w") as file, open(kept[sys.stdout], "w", buffering=1, encoding="utf-8", closefd=False) as screen:
        for stream in kept:
            os.dup2(file.fileno(), stream.fileno())
        try:
            yield screen
        finally:
            for stream, descriptor in kept.items():
                stream.flush()
                os.dup2(descriptor, stream.fileno())


class Demo:
    def __init__(self, home, screen):
        self.home, self.screen = home, screen
        self.chapters = 0

    def play(self):
        self.say("Setting up a throwaway Airflow home...")
        airflow("db", "migrate")
        airflow("dags", "reserialize")
        from integrity_load_gate import dag as gate
        from integrity_repair import dag as repair
        from integrity_sync import dag as sync

        self.chapter("A clean load")
        run = self.run(gate, {"damage": "none"}, expect={"publish": "success", "quarantine": "skipped"})
        self.show(run, "reconcile_orders")
        self.show(run, "audit_history")

        self.chapter("A damaged load is quarantined")
        run = self.run(gate, {"damage": "both"}, expect={"publish": "skipped", "quarantine": "success"})
        self.show(run, "reconcile_orders")
        self.show(run, "audit_history")

        self.chapter("The history's repair is planned, and refused: nobody has approved it")
        run = self.run(repair, {}, expect={"plan": "success", "apply": "failed"})
        self.show(run, "plan")
        digest = self.result(run, "plan").digest
        self.say(f"\napply: refused, since the Variable {INTERLOCK} does not hold {digest}.")

        self.chapter("A person approves the plan by its digest, and the history is repaired")
        self.arm(digest)
        run = self.run(repair, {}, expect={"apply": "success", "audit_again": "success"})
        self.headlines(run, "apply", "audit_again")

        self.chapter("A sync of the orders is planned, and refused: nobody has approved it")
        run = self.run(sync, {}, expect={"sync": "failed", "publish": "upstream_failed"})
        self.show(run, "sync")

        self.chapter("That plan is approved too, and the orders are synced and published")
        self.arm(self.result(run, "sync").digest)
        run = self.run(sync, {}, expect={"sync": "success", "publish": "success"})
        self.headlines(run, "sync", "reconcile_again")
        self.say("\nThe Airflow home and its data are gone. The DAGs are in dags/.")

    def run(self, dag, params, expect):
        run = dag.test(run_conf=params)
        states = {ti.task_id: str(ti.state) for ti in run.get_task_instances()}
        self.say(f"DAG {dag.dag_id}")
        for task in dag.topological_sort():
            self.say(f"  {task.task_id:<18}{states[task.task_id]}")
        if not expect.items() <= states.items():
            raise RuntimeError(f"These tasks should have ended so: {expect}")
        return run

    def arm(self, digest):
        self.say(f"$ airflow variables set {INTERLOCK} {digest}\n")
        airflow("variables", "set", INTERLOCK, digest)

    def headlines(self, run, *task_ids):
        self.say("")
        for task_id in task_ids:
            self.say(f"{task_id}: {report.headline(self.result(run, task_id))}")

    def result(self, run, task_id):
        folder = self.home / "integrity" / "reports" / f"dag_id={run.dag_id}" / f"run_id={run.run_id}"
        return report.load_report(folder / f"task_id={task_id}" / "attempt=1.json")

    def show(self, run, task_id):
        result = self.result(run, task_id)
        self.say(f"\n--- {task_id} ---")
        report.print_text(result, disclose="keys" if result.kind == "repair" else "values", top=3, file=self.screen)

    def chapter(self, title):
        self.chapters += 1
        self.say(f"\n=== {self.chapters}. {title} ===\n")

    def say(self, text):
        print(text, file=self.screen)


def airflow(*arguments):
    """An `airflow` command, without the seconds that a new process would take."""
    from airflow.cli.cli_parser import get_parser

    command = get_parser().parse_args(arguments)
    command.func(command)


if __name__ == "__main__":
    main()
