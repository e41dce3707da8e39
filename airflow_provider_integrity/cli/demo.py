"""`integrity demo`: both gates and a repair, on made-up data that is removed afterwards."""

import itertools
import textwrap
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from .. import lab
from ..api.audit import audit
from ..api.reconcile import reconcile
from ..api.repair import apply_repair, plan_repair, undo_repair
from ..model.conventions import Conventions, load_conventions
from ..model.errors import InputError, RefusedError
from ..model.result import Result
from ..model.settings import Settings
from ..report import headline
from .run import Run

_ROWS = 20_000
_MEMBERS = 100
_DIMENSION = "dim_customer"
_FAREWELL = """
The made-up data is gone. To try your own:
  integrity reconcile --source orders.csv --target orders.parquet --key order_id
  integrity infer --database warehouse.duckdb > conventions.yml
  integrity audit --conventions conventions.yml --database warehouse.duckdb"""


def demo(run: Run) -> int:
    parent = Path(run.settings.temp_directory or gettempdir()).absolute()
    if not parent.is_dir():
        raise InputError(f"Cannot use the temp_directory {parent}: there is no such folder.")
    with TemporaryDirectory(prefix="integrity-demo-", dir=parent) as folder, chdir(folder):  # for short file names
        story = _Story(run, replace(run.settings, temp_directory=folder, on_progress=None))
        story.loads()
        story.repair(story.history())
    run.console.say(_FAREWELL)
    return 0


class _Story:
    def __init__(self, run: Run, settings: Settings) -> None:
        self._run, self._settings = run, settings
        self._numbers = itertools.count(1)

    def loads(self) -> None:
        self._chapter(f"A clean load: {_ROWS:,} orders against their copy")
        pair = lab.simulate("orders", _ROWS, rate=0, settings=self._settings)
        self._briefly(reconcile(pair.source, pair.target, pair.spec, settings=self._settings))

        self._chapter("A damaged load: as many rows as before, but not the same ones")
        pair = lab.simulate("orders", _ROWS, settings=self._settings)
        self._run.show(reconcile(pair.source, pair.target, pair.spec, settings=self._settings), top=3)

    def history(self) -> tuple[Conventions, Path]:
        self._chapter("An audit of a customer dimension, after a merge left old versions open")
        seeded = lab.seed("warehouse.duckdb", members=_MEMBERS, settings=self._settings)
        made = lab.corrupt(seeded.database, only=["never_closed"], settings=self._settings)
        conventions = Conventions(dimensions={_DIMENSION: load_conventions(made.conventions).dimensions[_DIMENSION]})
        self._run.show(audit(conventions, made.database, settings=self._settings), top=2)
        return conventions, made.database

    def repair(self, where: tuple[Conventions, Path]) -> None:
        settings = self._settings
        self._chapter("A repair is planned and rehearsed, and refused without its digest")
        plan = plan_repair(*where, settings=settings)
        self._briefly(plan)
        try:
            self._briefly(apply_repair(*where, approval="true", settings=settings))
        except RefusedError as refusal:
            self._say(f"REFUSED: {refusal}")

        self._chapter(f"Approved by its digest, {plan.digest}, it is applied; then the audit runs again")
        self._briefly(apply_repair(*where, approval=plan.digest, actor="demo", settings=settings))
        self._briefly(audit(*where, settings=settings))

        self._chapter("The repair is undone, and the findings are back")
        self._briefly(undo_repair(plan.digest, *where, approval=f"undo:{plan.digest}", actor="demo", settings=settings))
        self._briefly(audit(*where, settings=settings))

    def _chapter(self, title: str) -> None:
        number = next(self._numbers)
        self._run.console.say("\n" * (number > 1) + f"=== {number}. {title} ===\n")

    def _briefly(self, result: Result) -> None:
        self._say(headline(result))

    def _say(self, text: str) -> None:
        self._run.console.say(textwrap.fill(text, 100, subsequent_indent="  "))
