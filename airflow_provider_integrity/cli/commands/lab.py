"""`integrity lab`: each step says what it made and what to run next."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..command_run import CommandRun
from ..flags import Flags, Parser, count, output, share, whole_number

if TYPE_CHECKING:
    from ...lab.evaluation import Evaluation, Score

_LISTED = 20


def add_to(parent: Parser) -> None:
    commands = parent.command("lab", None, "COMMAND", "make data with known defects, and score the audit")
    parser = commands.command("simulate", simulate, "", "write a source and a target that differ in known rows")
    flags = parser.flags("data")
    flags.value("--rows", "N", "rows in the source (default: 100,000)", count, default=100_000)
    flags.value("--rate", "SHARE", "the keys that each of five defects hits (default: 0.05%%)", share)
    flags.value("--seed", "N", "the same seed gives the same data (default: 0)", count)
    flags.value("--out", "DIR", "where the files go (default: %(default)s)", default="integrity-lab", dest="folder")

    flags = _warehouse_command(commands, seed, "build a healthy warehouse, and its conventions file beside it")
    flags.value("--members", "N", "members of each dimension on the first day (default: 500)", count)
    flags.value("--seed", "N", "the same seed gives the same warehouse (default: 0)", count)

    flags = _warehouse_command(commands, corrupt, "plant defects in a seeded warehouse, and record the truth")
    flags.value("--copies", "N", "how often to plant each kind in each dimension (default: 5)", whole_number(1))
    flags.values("--only", "KIND", "plant only this kind of defect")
    flags.value("--seed", "N", "the same seed hits the same members (default: 0)", count)
    flags.switch("--force", "start again from the healthy warehouse, if defects were planted before")

    flags = _warehouse_command(commands, evaluate, "audit the warehouse, and score each check against the truth")
    flags.value("--json-out", "FILE", "write the scores as JSON; - is standard output", output)

    flags = _warehouse_command(commands, faults, "plant ten loader faults in a small star, to repair them", "faults")
    flags.value("--copies", "N", "how many members each fault hits (default: 3)", whole_number(1))
    flags.values("--only", "FAULT", "plant only this fault")
    flags.value("--seed", "N", "the same seed gives the same star (default: 0)", count)


def _warehouse_command(
    commands: Parser, handler: Callable[[CommandRun], int], summary: str, file: str = "warehouse"
) -> Flags:
    parser = commands.command(handler.__name__, handler, "", summary)
    flags = parser.flags("warehouse")
    flags.value("--database", "FILE", "its file (default: %(default)s)", default=f"integrity-lab/{file}.duckdb")
    parser.set_defaults(other_inputs=lambda args: [args.database, args.database.removesuffix(".duckdb") + ".yml"])
    return flags


def simulate(run: CommandRun) -> int:
    from ... import lab

    made = lab.simulate(run.args.folder, run.args.rows, settings=run.settings, **run.given("rate", "seed"))
    run.console.say(f"Wrote {made.rows:,} orders to {made.source}, and a copy to {made.target}.")
    if made.per_defect:
        totals = ", ".join(f"{count:,} {kind}" for kind, count in made.totals.items() if count)
        run.console.say(f"Five defects hit {made.per_defect:,} keys each, so expect {totals}.")
        run.console.say(f"The damaged keys are in {made.truth}.")
    else:
        run.console.say("The copy has no defects: that share of these rows is less than one key.")
    _suggest(run, "reconcile", "--source", made.source, "--target", made.target, "--spec", made.spec)
    return 0


def seed(run: CommandRun) -> int:
    from ... import lab

    made = lab.seed(run.args.database, settings=run.settings, **run.given("members", "seed"))
    run.console.say(f"Replayed 60 daily loads into {made.database}: {made.versions:,} versions, {made.facts:,} facts.")
    run.console.say(f"Its conventions are in {made.conventions}.")
    _suggest(run, "lab", "corrupt", "--database", made.database)
    return 0


def corrupt(run: CommandRun) -> int:
    from ... import lab

    made = lab.corrupt(run.args.database, settings=run.settings, **run.given("copies", "only", "seed", "force"))
    run.console.say(f"Planted {made.defects:,} defects in {made.database}. The truth is in integrity_lab.truth there.")
    _suggest(run, "audit", "--conventions", made.conventions, "--database", made.database)
    run.console.say(f"  integrity lab evaluate --database {shlex.quote(str(made.database))}")
    return 0


def faults(run: CommandRun) -> int:
    from ... import lab

    made = lab.plant_faults(run.args.database, settings=run.settings, **run.given("copies", "only", "seed"))
    run.console.say(f"Planted {made.defects:,} loader faults in {made.database}, listed in integrity_lab.faults there.")
    run.console.say("Its schema `healthy` holds the tables as a finished repair leaves them.")
    where = ("--conventions", made.conventions, "--database", made.database)
    _suggest(run, "repair", *where, "--decisions-out", made.database.with_suffix(".decisions.yml"))
    return 0


def evaluate(run: CommandRun) -> int:
    from ... import lab

    evaluation = lab.evaluate(run.args.database, settings=run.settings)
    run.outputs.write_document(json.dumps(evaluation.to_dict(), indent=2) + "\n")
    run.console.say("\n".join(_table(evaluation)))
    return 0 if evaluation.passed else 1


def _suggest(run: CommandRun, *words: object) -> None:
    run.console.say(f"\nNext:\n  integrity {shlex.join(map(str, words))}")


def _table(evaluation: Evaluation) -> list[str]:
    missed, unexplained = evaluation.missed, evaluation.unexplained
    return [
        f"{'check':<28}{'expected':>9}{'found':>7}{'missed':>8}{'unexplained':>13}{'precision':>11}{'recall':>8}",
        *(_row(check, score) for check, score in evaluation.checks.items()),
        _row("all", evaluation.total),
        "",
        *(f"missed: {subject}" for subject in missed[:_LISTED]),
        *(f"unexplained: {subject}" for subject in unexplained[:_LISTED]),
        f"{evaluation.defects:,} planted defects: {len(missed):,} findings missed, {len(unexplained):,} unexplained.",
    ]


def _row(name: str, score: Score) -> str:
    counts = f"{score.expected:>9,}{score.found:>7,}{score.missed:>8,}{score.unexplained:>13,}"
    return f"{name:<28}{counts}{_ratio(score.precision):>11}{_ratio(score.recall):>8}"


def _ratio(value: float) -> str:
    return f"{value if value == 1 else min(value, 0.999):.3f}"  # only a perfect score may read 1.000
