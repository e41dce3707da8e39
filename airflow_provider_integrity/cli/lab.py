"""`integrity lab`: each step says what it made and what to run next."""

import json
import shlex

from .. import lab
from ..lab.evaluation import Evaluation, Score
from .run import Run

_LISTED = 20


def simulate(run: Run) -> int:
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


def seed(run: Run) -> int:
    made = lab.seed(run.args.database, settings=run.settings, **run.given("members", "seed"))
    run.console.say(f"Replayed 60 daily loads into {made.database}: {made.versions:,} versions, {made.facts:,} facts.")
    run.console.say(f"Its conventions are in {made.conventions}.")
    _suggest(run, "lab", "corrupt", "--database", made.database)
    return 0


def corrupt(run: Run) -> int:
    made = lab.corrupt(run.args.database, settings=run.settings, **run.given("copies", "only", "seed", "force"))
    run.console.say(f"Planted {made.defects:,} defects in {made.database}. The truth is in integrity_lab.truth there.")
    _suggest(run, "audit", "--conventions", made.conventions, "--database", made.database)
    run.console.say(f"  integrity lab evaluate --database {shlex.quote(str(made.database))}")
    return 0


def faults(run: Run) -> int:
    made = lab.plant_faults(run.args.database, settings=run.settings, **run.given("copies", "only", "seed"))
    run.console.say(f"Planted {made.defects:,} loader faults in {made.database}, listed in integrity_lab.faults there.")
    run.console.say("Its schema `healthy` holds the tables as a finished repair leaves them.")
    where = ("--conventions", made.conventions, "--database", made.database)
    _suggest(run, "repair", *where, "--decisions-out", made.database.with_suffix(".decisions.yml"))
    return 0


def evaluate(run: Run) -> int:
    evaluation = lab.evaluate(run.args.database, settings=run.settings)
    run.outputs.write_document(json.dumps(evaluation.to_dict(), indent=2) + "\n")
    run.console.say("\n".join(_table(evaluation)))
    return 0 if evaluation.passed else 1


def _suggest(run: Run, *words: object) -> None:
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
