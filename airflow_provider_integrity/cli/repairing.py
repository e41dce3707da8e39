"""`integrity repair`: plan, apply or undo, and print the command for the next step."""

import os
import shlex
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from ..api.repair import apply_repair, plan_repair, undo_repair
from ..model.errors import RefusedError
from ..model.passwords import blanked
from ..model.repair_result import NotApprovedError, RepairResult
from .locations import resolve
from .run import Run

INTERLOCK = "INTEGRITY_ALLOW_APPLY"
_WHERE = f"The interlock is the environment variable {INTERLOCK}."
_PLACE = ("conventions", "database", "write_database", "undo_schema", "allow_untested_engine", "actor")
_PLAN = ("only", "exclude", "close_gaps", "decisions")


def repair(run: Run) -> int:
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
        _offer(run, f"To apply this plan{hint}", result.digest, f"{command_line(args, _PLACE + _PLAN)} --apply")
    elif result.action == "apply" and result.applied:
        _offer(run, "To undo it", f"undo:{result.digest}", f"{command_line(args, _PLACE)} --undo {result.digest}")
    run.console.event("repair", action=result.action, digest=result.digest, rows_changed=result.rows_changed)
    return 0


def _point_at_decisions(run: Run, result: RepairResult) -> None:
    args = run.args
    if not result.left_totals:
        return
    if not args.decisions_out:
        run.console.say("\nTo decide the findings that are left, add --decisions-out FILE.")
        return
    again = command_line(Namespace(**vars(args) | {"decisions": args.decisions_out}), _PLACE + _PLAN)
    first = "apply this plan, " * bool(args.decisions and result.steps and not result.applied)
    run.console.say(f"\nTo decide the findings that are left, {first}set the choices in {args.decisions_out}, and run:")
    run.console.say(f"  {again}")


def _planning(run: Run) -> dict[str, Any]:
    return {"decisions_out": resolve(run.args.decisions_out), **run.given("dialect", *_PLAN)}


def _plan(run: Run, **options: Any) -> RepairResult:
    return plan_repair(run.conventions, **options, **_planning(run))


def _apply(run: Run, **options: Any) -> RepairResult:
    try:
        return apply_repair(run.conventions, **options, **_writing(run), **_planning(run))
    except NotApprovedError as refusal:
        by_hand = "A dry run with --out FILE writes the script."
        review = f"{_WHERE} To see the plan, leave out --apply."
        raise _with_advice(refusal, by_hand if refusal.plan.cannot_apply else review) from None


def _undo(run: Run, **options: Any) -> RepairResult:
    args = run.args
    try:
        result = undo_repair(args.undo, run.conventions, skip_changed=args.skip_changed, **options, **_writing(run))
    except RefusedError as refusal:
        if os.environ.get(INTERLOCK) == f"undo:{args.undo}":
            raise
        raise _with_advice(refusal, _WHERE) from None
    if args.only or args.exclude:
        result.warnings.append("An undo restores a whole repair, so --only and --exclude had no effect.")
    return result


def _with_advice(refusal: RefusedError, advice: str) -> RefusedError:
    return RefusedError(f"{refusal.message.removesuffix('.')}. {advice}")


def _writing(run: Run) -> dict[str, Any]:
    return {
        "approval": os.environ.get(INTERLOCK),
        "write_database": resolve(run.args.write_database),
        **run.given("allow_untested_engine", "actor"),
    }


def _offer(run: Run, purpose: str, approval: str, command: str) -> None:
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
