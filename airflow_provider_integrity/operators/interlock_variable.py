"""The Airflow Variable that a person sets to let one plan through."""

import shlex
from dataclasses import dataclass
from typing import Any

from airflow.sdk import Variable

from ..model.errors import RefusedError


@dataclass(frozen=True)
class Interlock:
    variable: str

    def read(self) -> str | None:
        value = Variable.get(self.variable, default=None)
        return None if value is None else str(value).strip().lower()

    def command(self, approval: str) -> str:
        return shlex.join(["airflow", "variables", "set", self.variable, approval])

    def clear(self, approval: str) -> bool:
        """Whether the approval is gone. One in the environment or a secrets backend cannot be removed from here."""
        try:
            if self.read() == approval:
                Variable.delete(self.variable)
            return self.read() != approval
        except Exception:  # the change is committed, and must be reported whatever happens here
            return False


def require_manual_run(dag_run: Any, kind: str) -> None:
    run_type = getattr(dag_run.run_type, "value", dag_run.run_type)
    if run_type != "manual":
        raise RefusedError(
            f"A {kind} writes only in a run triggered by hand, and this run is {run_type}. Nothing was changed."
            " A task that names its approvers may ask them in any run."
        )
