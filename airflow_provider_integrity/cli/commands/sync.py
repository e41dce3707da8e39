"""`integrity sync`: plan, apply or undo the mending of a target from its source."""

from functools import partial

from ..command_run import CommandRun
from ..flags import LOCATIONS_HELP, Parser, add_dialect, add_pairing, add_sides, count
from ..locations import resolve, sides
from ..plan_steps import INTERLOCK_HELP, WRITING_FLAGS, add_steps, add_writing, suggest_next_step, take_step

_TARGET_FLAGS = ("target", "target_table")
_PLAN_FLAGS = ("key", "delete_extra", "max_change", "keep_first", "keep_last", "max_rows_moved")


def add_to(commands: Parser) -> None:
    example = """\
example:
  integrity sync --source orders.parquet --target postgresql://me@db/shop --target-table orders \\
                 --key order_id --out sync.sql"""
    usage = "--source LOCATION --target LOCATION [--apply | --undo DIGEST]"
    summary = "plan, apply or undo the mending of a target from its source"
    parser = commands.command("sync", handle, usage, summary, INTERLOCK_HELP, LOCATIONS_HELP, example)
    add_sides(parser, source_required=False)
    add_pairing(parser)
    add_steps(parser, "sync")
    plan = parser.flags("plan")
    plan.switch("--delete-extra", "also delete the keys that the source lacks")
    plan.value(
        "--max-change", "N", "the most rows to change, or a share of the target; 100%% is no limit (default: 25%%)"
    )
    copies = plan.exclusive()
    copies.value(
        "--keep-first", "COLUMN", "of copies that differ in what is not compared, keep the first by this column"
    )
    copies.value("--keep-last", "COLUMN", "or the last")
    add_dialect(plan, for_sync=True)
    reports = add_writing(parser)
    reports.value("--max-keys", "N", "how many of the keys that are left the reports list (default: 1,000)", count)
    reports.value("--rows-out", "FILE", "write the source's rows for the differing keys to a .parquet file")
    parser.mistakes = {
        "the following arguments are required: --source": lambda args: not (args.source or args.undo),
        "--rows-out takes a .parquet file": lambda args: args.rows_out == "-",
        "--rows-out goes with a plan, and --undo makes none": lambda args: args.rows_out and args.undo,
    }


def handle(run: CommandRun) -> int:
    from ...api.sync import apply_sync, plan_sync, undo_sync

    args = run.args
    source, target = sides(args)
    scope = {"rows_out": resolve(args.rows_out), **run.given("dialect", "max_keys", *_PLAN_FLAGS)}
    plan, apply = (partial(step, source, target, args.spec, **scope) for step in (plan_sync, apply_sync))
    result = take_step(run, plan, apply, partial(undo_sync, target=target))
    to_apply = ("source", "source_table", "source_query", *_TARGET_FLAGS, "spec", *_PLAN_FLAGS, *WRITING_FLAGS)
    suggest_next_step(run, result, _TARGET_FLAGS + WRITING_FLAGS, to_apply)
    return 0
