"""`integrity repair`: plan, apply or undo a repair of Type 2 history."""

from __future__ import annotations

from argparse import Namespace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..command_run import CommandRun
from ..flags import LOCATIONS_HELP, Parser, add_dialect, add_dimensions, output
from ..locations import resolve
from ..plan_steps import (
    INTERLOCK_HELP,
    WRITING_FLAGS,
    add_steps,
    add_writing,
    command_line,
    suggest_next_step,
    take_step,
)

if TYPE_CHECKING:
    from ...model.repair_result import RepairResult

_DATABASE_FLAGS = ("conventions", "database", *WRITING_FLAGS)
_PLAN_FLAGS = ("only", "exclude", "close_gaps", "decisions")


def add_to(commands: Parser) -> None:
    usage = "--conventions FILE --database LOCATION [--apply | --undo DIGEST]"
    summary = "plan, apply or undo a repair of the audit's findings"
    parser = commands.command("repair", handle, usage, summary, INTERLOCK_HELP, LOCATIONS_HELP)
    add_dimensions(parser, database_required=True)
    add_steps(parser, "repair")
    plan = parser.flags("plan")
    plan.values("--only", "X", "repair only this check, dimension or finding id")
    plan.values("--exclude", "X", "leave this one out")
    plan.switch("--close-gaps", "also lengthen and reopen versions, which is a guess")
    plan.input("--decisions", "FILE", "also do what has been chosen in this file from --decisions-out")
    plan.value(
        "--decisions-out", "FILE", "write the findings that are left, with their choices, for you to edit", output
    )
    add_dialect(plan)
    add_writing(parser)
    parser.mistakes = {
        "--decisions-out takes a file, for you to edit": lambda args: args.decisions_out == "-",
        "--decisions-out goes with a plan, and --undo makes none": lambda args: args.decisions_out and args.undo,
    }


def handle(run: CommandRun) -> int:
    from ...api.repair import apply_repair, plan_repair, undo_repair

    args = run.args
    tables = run.conventions, resolve(args.database)
    scope = {"decisions_out": resolve(args.decisions_out), **run.given("dialect", *_PLAN_FLAGS)}

    def undo(digest: str, **options: Any) -> RepairResult:
        result = undo_repair(digest, *tables, **options)
        if args.only or args.exclude:
            result.warnings.append("An undo restores a whole repair, so --only and --exclude had no effect.")
        return result

    result = take_step(run, partial(plan_repair, *tables, **scope), partial(apply_repair, *tables, **scope), undo)
    _point_at_decisions(run, result)
    suggest_next_step(run, result, _DATABASE_FLAGS, _DATABASE_FLAGS + _PLAN_FLAGS)
    return 0


def _point_at_decisions(run: CommandRun, result: RepairResult) -> None:
    args = run.args
    if not result.left_totals:
        return
    if not args.decisions_out:
        run.console.say("\nTo decide the findings that are left, add --decisions-out FILE.")
        return
    again = command_line(Namespace(**vars(args) | {"decisions": args.decisions_out}), _DATABASE_FLAGS + _PLAN_FLAGS)
    first = "apply this plan, " * bool(args.decisions and result.steps and not result.applied)
    run.console.say(f"\nTo decide the findings that are left, {first}set the choices in {args.decisions_out}, and run:")
    run.console.say(f"  {again}")
