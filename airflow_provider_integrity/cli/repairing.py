"""`integrity repair`: plan, apply or undo, and print the command for the next step."""

import os
import shlex
from argparse import Namespace

from ..api.repairing import apply_repair, plan_repair, undo_repair
from ..model.errors import without_secrets
from .locations import resolve
from .run import Run

INTERLOCK = "INTEGRITY_ALLOW_APPLY"
_PLACE = ("conventions", "database", "write_database", "undo_schema", "allow_untested_engine", "actor")
_PLAN = ("only", "exclude", "close_gaps")


def repair(run: Run) -> int:
    args, database = run.args, resolve(run.args.database)
    shared = {"undo_schema": args.undo_schema, "settings": run.settings}
    plan = run.given("dialect", *_PLAN)
    writing = {
        "approval": os.environ.get(INTERLOCK),
        "write_database": resolve(args.write_database),
        **run.given("allow_untested_engine", "actor"),
    }
    if args.undo:
        result = undo_repair(args.undo, run.conventions, database, skip_changed=args.skip_changed, **writing, **shared)
        run.already_done = f"Repair {result.digest} was undone, but the run then failed."
    elif args.apply:
        result = apply_repair(run.conventions, database, **plan, **writing, **shared)
        run.already_done = f"Repair {result.digest} was applied, but the run then failed." if result.applied else ""
    else:
        result = plan_repair(run.conventions, database, **plan, **shared)
    run.publish([result])
    if result.action == "plan" and result.steps:
        _offer(run, "To apply exactly this plan", result.digest, [*_flags(args, *_PLACE, *_PLAN), "--apply"])
    elif result.action == "apply" and result.rows_changed:
        _offer(run, "To undo it", f"undo:{result.digest}", [*_flags(args, *_PLACE), "--undo", result.digest])
    run.console.event("repair", action=result.action, digest=result.digest, rows_changed=result.rows_changed)
    return 0


def _offer(run: Run, purpose: str, approval: str, words: list[str]) -> None:
    shown = [without_secrets(word) for word in words]
    note = " (put your password in place of ***)" if shown != words else ""
    run.console.say(f"\n{purpose}{note}:\n  {INTERLOCK}={approval} integrity repair {shlex.join(shown)}")


def _flags(args: Namespace, *names: str) -> list[str]:
    """The named options, as they would be typed."""
    words = []
    for name in names:
        flag, given = "--" + name.replace("_", "-"), getattr(args, name)
        for value in filter(None, given if isinstance(given, list) else [given]):
            words += [flag] if value is True else [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return words
