"""What `repair` and `sync` share: the interlock, the three steps, and the command that is printed for the next one."""

from __future__ import annotations

import os
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ..model.errors import RefusedError
from ..model.passwords import blanked
from .command_run import CommandRun
from .flags import Flags, Parser, add_reports, output
from .locations import resolve

if TYPE_CHECKING:
    from ..model.repair_result import RepairResult
    from ..model.sync_result import SyncResult

R = TypeVar("R", "RepairResult", "SyncResult")
INTERLOCK = "INTEGRITY_ALLOW_APPLY"
INTERLOCK_HELP = f"""\
A dry run writes nothing, and prints the plan's digest and the command that applies it.
--apply writes only when the environment variable {INTERLOCK} equals that digest,
and --undo only when it equals undo:DIGEST."""
_INTERLOCK_HINT = f"The interlock is the environment variable {INTERLOCK}."
WRITING_FLAGS = ("write_database", "undo_schema", "allow_untested_engine", "actor")


def add_steps(parser: Parser, kind: str) -> None:
    step = parser.flags("step").exclusive()
    step.switch("--dry-run", "plan and rehearse (the default)")
    step.switch("--apply", "apply the approved plan, in one transaction")
    step.once("--undo", "DIGEST", f"restore the rows that this {kind} changed")


def add_writing(parser: Parser) -> Flags:
    """Returns the group of the reports' flags, which follows."""
    writing = parser.flags("writing")
    writing.input("--write-database", "LOCATION", "the same database, as a role that may write")
    writing.value("--undo-schema", "NAME", "the schema that keeps the record and the rows as they were")
    writing.switch("--skip-changed", "with --undo: leave out the keys that have changed since")
    writing.switch("--allow-untested-engine", "write to Snowflake, where this was tried only on an emulator")
    writing.value("--actor", "NAME", "who goes on record (default: your login name)")
    parser.needs["--skip-changed"] = "--undo"
    reports = add_reports(parser)
    reports.value("--out", "FILE", "write the plan's SQL script; - is standard output", output, dest="script_out")
    return reports


def take_step(run: CommandRun, plan: Callable[..., R], apply: Callable[..., R], undo: Callable[..., R]) -> R:
    """Call the one that the flags ask for, with the options that every kind of plan takes, and publish its result."""
    from ..model.change_result import NotApprovedError

    args = run.args
    options: dict[str, Any] = {"undo_schema": args.undo_schema, "settings": run.settings}
    if args.apply or args.undo:
        options |= {"approval": os.environ.get(INTERLOCK), "write_database": resolve(args.write_database)}
        options |= run.given("allow_untested_engine", "actor")
    try:
        if args.undo:
            result = undo(args.undo, skip_changed=args.skip_changed, **options)
        else:
            result = (apply if args.apply else plan)(**options)
    except NotApprovedError as refusal:
        by_hand = "A dry run with --out FILE writes the script."
        review = f"{_INTERLOCK_HINT} To see the plan, leave out --apply."
        raise _with_advice(refusal, by_hand if refusal.plan.cannot_apply else review) from None
    except BaseException as stop:
        run.already_done = " ".join(getattr(stop, "__notes__", ()))  # whether the commit had begun
        if isinstance(stop, RefusedError) and args.undo and options["approval"] != f"undo:{args.undo}":
            raise _with_advice(stop, _INTERLOCK_HINT) from None
        raise
    if result.applied or result.undone:
        done = "undone" if result.undone else "applied"
        run.already_done = f"{result.kind.capitalize()} {result.digest} was {done}, but the run then failed."
    run.publish([result])
    return result


def suggest_next_step(run: CommandRun, result: R, to_undo: Sequence[str], to_apply: Sequence[str]) -> None:
    """Each step is named with the flags that it needs."""
    args = run.args
    if result.action == "plan" and result.steps and not result.cannot_apply:
        hint = "" if args.script_out else " (--out FILE writes its SQL, to review first)"
        command = f"{command_line(args, to_apply, result.kind)} --apply"
        _suggest(run, f"To apply this plan{hint}", result.digest, command)
    elif result.action == "apply" and result.applied:
        command = f"{command_line(args, to_undo, result.kind)} --undo {result.digest}"
        _suggest(run, "To undo it", f"undo:{result.digest}", command)
    run.console.event(result.kind, action=result.action, digest=result.digest, rows_changed=result.rows_changed)


def _with_advice(refusal: RefusedError, advice: str) -> RefusedError:
    return RefusedError(f"{refusal.message.removesuffix('.')}. {advice}")


def _suggest(run: CommandRun, purpose: str, approval: str, command: str) -> None:
    note = ", with your password in place of ***" if "***" in command else ""
    run.console.say(f"\n{purpose}{note}:\n  {INTERLOCK}={approval} {command}")


def command_line(args: Namespace, names: Iterable[str], command: str = "repair") -> str:
    """The command with the named options, as it would be typed, but for passwords."""
    words = ["integrity", command]
    for name in names:
        flag, given = "--" + name.replace("_", "-"), getattr(args, name)
        for value in given if isinstance(given, list) else [] if given is None or given is False else [given]:
            words += [flag] if value is True else [f"{flag}={value}"] if str(value)[0] == "-" else [flag, str(value)]
    return shlex.join(map(blanked, words))
