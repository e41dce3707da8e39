"""`integrity demo`: both gates and a repair, on made-up data that is removed afterwards."""

import textwrap
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from ...model.errors import InputError, RefusedError
from ...model.settings import Settings
from ..command_run import CommandRun
from ..flags import Parser

_ROWS = 20_000
_MEMBERS = 100
_DIMENSION = "dim_customer"
_NEXT_STEPS = """
The made-up data is gone. To try your own:
  integrity reconcile --source orders.csv --target orders.parquet --key order_id
  integrity infer --database warehouse.duckdb > conventions.yml
  integrity audit --conventions conventions.yml --database warehouse.duckdb"""


def add_to(commands: Parser) -> None:
    commands.command("demo", handle, "", "run the whole flow on made-up data, in a temporary folder")


def handle(run: CommandRun) -> int:
    parent = Path(run.settings.temp_directory or gettempdir()).absolute()
    if not parent.is_dir():
        raise InputError(f"Cannot use the temp_directory {parent}: there is no such folder.")
    with TemporaryDirectory(prefix="integrity-demo-", dir=parent) as folder, chdir(folder):  # for short file names
        _walk_through(run, replace(run.settings, temp_directory=folder, on_progress=None))
    run.console.say(_NEXT_STEPS)
    return 0


def _walk_through(run: CommandRun, settings: Settings) -> None:
    from ... import apply_repair, audit, lab, plan_repair, reconcile, undo_repair
    from ...model.conventions import Conventions, load_conventions
    from ...report import headline

    def heading(number: int, title: str) -> None:
        run.console.say("\n" * (number > 1) + f"=== {number}. {title} ===\n")

    def say(text: str) -> None:
        run.console.say(textwrap.fill(text, 100, subsequent_indent="  "))

    heading(1, f"A clean load: {_ROWS:,} orders against their copy")
    pair = lab.simulate("orders", _ROWS, rate=0, settings=settings)
    say(headline(reconcile(pair.source, pair.target, pair.spec, settings=settings)))

    heading(2, "A damaged load: as many rows as before, but not the same ones")
    pair = lab.simulate("orders", _ROWS, settings=settings)
    run.show(reconcile(pair.source, pair.target, pair.spec, settings=settings), top=3)

    heading(3, "An audit of a customer dimension, after a merge left old versions open")
    seeded = lab.seed("warehouse.duckdb", members=_MEMBERS, settings=settings)
    made = lab.corrupt(seeded.database, only=["never_closed"], settings=settings)
    conventions = Conventions(dimensions={_DIMENSION: load_conventions(made.conventions).dimensions[_DIMENSION]})
    where = conventions, made.database
    run.show(audit(*where, settings=settings), top=2)

    heading(4, "A repair is planned and rehearsed, and refused without its digest")
    plan = plan_repair(*where, settings=settings)
    say(headline(plan))
    try:
        say(headline(apply_repair(*where, approval="true", settings=settings)))
    except RefusedError as refusal:
        say(f"REFUSED: {refusal}")

    heading(5, f"Approved by its digest, {plan.digest}, it is applied; then the audit runs again")
    say(headline(apply_repair(*where, approval=plan.digest, actor="demo", settings=settings)))
    say(headline(audit(*where, settings=settings)))

    heading(6, "The repair is undone, and the findings are back")
    say(headline(undo_repair(plan.digest, *where, approval=f"undo:{plan.digest}", actor="demo", settings=settings)))
    say(headline(audit(*where, settings=settings)))
