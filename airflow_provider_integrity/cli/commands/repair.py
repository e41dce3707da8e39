"""`integrity repair`: plan, apply or undo, and print the command for the next step."""

from __future__ import annotations

import os
import shlex
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ...model.errors import RefusedError
from ...model.passwords import blanked
from ..command_run import CommandRun
from ..flags import LOCATIONS_HELP, Parser, add_dialect, add_dimensions, add_reports, output
from ..locations import resolve

if TYPE_CHECKING:
    from ...model.repair_result import RepairResult

INTERLOCK = "INTEGRITY_ALLOW_APPLY"
_INTERLOCK_HINT = f"The interlock is the environment variable {INTERLOCK}."
_DATABASE_FLAGS = ("conventions", "database", "write_database", "undo_schema", "allow_untested_engine", "actor")
_PLAN_FLAGS = ("only", "exclude", "close_gaps", "decisions")


def add_to(commands: Parser) -> None:
    interlock = """\
A dry run writes nothing, and prints the plan's digest and the command that applies it.
--apply writes only when the environment variable INTEGRITY_ALLOW_APPLY equals that digest,
and --undo only when it equals undo:DIGEST."""
    usage = "--conventions FILE --database LOCATION [--apply | --undo DIGEST]"
    summary = "plan, apply or undo a repair of the audit's findings"
    parser = commands.command("repair", handle, usage, summary, interlock, LOCATIONS_HELP)
    add_dimensions(parser, database_required=True)
    step = parser.flags("step").exclusive()
    step.switch("--dry-run", "plan and rehearse (the default)")
    step.switch("--apply", "apply the approved plan, in one transaction")
    step.once("--undo", "DIGEST", "restore the rows that this repair changed")
    plan = parser.flags("plan")
    plan.values("--only", "X", "repair only this check, dimension or finding id")
    plan.values("--exclude", "X", "leave this one out")
    plan.switch("--close-gaps", "also lengthen and reopen versions, which is a guess")
    plan.input("--decisions", "FILE", "also do what has been chosen in this file from --decisions-out")
    plan.value(
        "--decisions-out", "FILE", "write the findings that are left, with their choices, for you to edit", output
    )
    add_dialect(plan)
    writing = parser.flags("writing")
    writing.input("--write-database", "LOCATION", "the same database, as a role that may write")
    writing.value("--undo-schema", "NAME", "the schema that keeps the record and the rows as they were")
    writing.switch("--skip-changed", "with --undo: leave out the keys that have changed since")
    writing.switch("--allow-untested-engine", "write to Snowflake, where this was tried only on an emulator")
    writing.value("--actor", "NAME", "who goes on record (default: your login name)")
    add_reports(parser).value(
        "--out", "FILE", "write the plan's SQL script; - is standard output", output, dest="script_out"
    )
    parser.needs["--skip-changed"] = "--undo"
    parser.mistakes = {
        "--decisions-out takes a file, for you to edit": lambda args: args.decisions_out == "-",
        "--decisions-out goes with a plan, and --undo makes none": lambda args: args.decisions_out and args.undo,
    }


def handle(run: CommandRun) -> int:
    args = run.args
    step = _undo if args.undo else _apply if args.apply else _plan
    try:
        result = step(run, database=resolve(args.database), undo_schema=args.undo_schema, settings=run.settings)
    except BaseException as stop:
        run.already_done = " ".join(getattr(stop, "__notes__", ()))  # whether the commit had begun
        raise
    if result.applied or result.undone:
        done = "undone" if result.undone else "applied"
        run.already_done = f"Repair {result.digest} was {done}, but the run then failed."
    run.publish([result])
    _point_at_decisions(run, result)
    if result.action == "plan" and result.steps and not result.cannot_apply:
        hint = "" if args.script_out else " (--out FILE writes its SQL, to review first)"
        command = f"{command_line(args, _DATABASE_FLAGS + _PLAN_FLAGS)} --apply"
        _suggest(run, f"To apply this plan{hint}", result.digest, command)
    elif result.action == "apply" and result.applied:
        command = f"{command_line(args, _DATABASE_FLAGS)} --undo {result.digest}"
        _suggest(run, "To undo it", f"undo:{result.digest}", command)
    run.console.event("repair", action=result.action, digest=result.digest, rows_changed=result.rows_changed)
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


def _plan_options(run: CommandRun) -> dict[str, Any]:
    return {"decisions_out": resolve(run.args.decisions_out), **run.given("dialect", *_PLAN_FLAGS)}


def _plan(run: CommandRun, **options: Any) -> RepairResult:
    from ...api.repair import plan_repair

    return plan_repair(run.conventions, **options, **_plan_options(run))


def _apply(run: CommandRun, **options: Any) -> RepairResult:
    from ...api.repair import apply_repair
    from ...model.change_result import NotApprovedError

    try:
        return apply_repair(run.conventions, **options, **_write_options(run), **_plan_options(run))
    except NotApprovedError as refusal:
        by_hand = "A dry run with --out FILE writes the script."
        review = f"{_INTERLOCK_HINT} To see the plan, leave out --apply."
        raise _with_advice(refusal, by_hand if refusal.plan.cannot_apply else review) from None


def _undo(run: CommandRun, **options: Any) -> RepairResult:
    from ...api.repair import undo_repair

    args = run.args
    try:
        result = undo_repair(
            args.undo, run.conventions, skip_changed=args.skip_changed, **options, **_write_options(run)
        )
    except RefusedError as refusal:
        if os.environ.get(INTERLOCK) == f"undo:{args.undo}":
            raise
        raise _with_advice(refusal, _INTERLOCK_HINT) from None
    if args.only or args.exclude:
        result.warnings.append("An undo restores a whole repair, so --only and --exclude had no effect.")
    return result


def _with_advice(refusal: RefusedError, advice: str) -> RefusedError:
    return RefusedError(f"{refusal.message.removesuffix('.')}. {advice}")


def _write_options(run: CommandRun) -> dict[str, Any]:
    return {
        "approval": os.environ.get(INTERLOCK),
        "write_database": resolve(run.args.write_database),
        **run.given("allow_untested_engine", "actor"),
    }


def _suggest(run: CommandRun, purpose: str, approval: str, command: str) -> None:
    note = ", with your password in place of ***" if "***" in command else ""
    run.console.say(f"\n{purpose}{note}:\n  {INTERLOCK}={approval} {command}")


def command_line(args: Namespace, names: Iterable[str]) -> str:
    """The command with the named options, as it would be typed, but for passwords."""
    words = ["integrity", "repair"]
    for name in names:
        flag, given = "--" + name.replace("_", "-"), getattr(args, name)
        for value in filter(None, given if isinstance(given, list) else [given]):
            words += [flag] if value is True else [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return shlex.join(map(blanked, words))
