"""`integrity reconcile`: compare a target with its source."""

from argparse import Namespace
from functools import partial

from ..command_run import CommandRun
from ..exit_codes import EXIT_CODES_HELP, VERDICT_EXITS
from ..flags import LOCATIONS_HELP, Parser, add_baseline, add_pairing, add_reports, add_sides, count
from ..locations import resolve, sides

_FOR_ONE_TABLE = {
    **dict.fromkeys(("source_table", "target_table"), ". List the tables under only_tables in the spec"),
    **dict.fromkeys(("key", "max_keys", "max_rows_moved"), ". Put it under defaults or tables in the spec"),
    **dict.fromkeys(("source_query", "target_query", "differences_out", "baseline"), ""),
}


def add_to(commands: Parser) -> None:
    example = """\
examples:
  integrity reconcile --source orders.csv --target orders.parquet --key order_id
  integrity reconcile --source postgresql://me@db/shop --source-table orders \\
                      --target 'lake/orders/*.parquet' --spec orders.yml --html-out orders.html
  integrity reconcile --source mysql://me@old/shop --target postgresql://me@new/shop --all-tables"""
    usage, summary = "--source LOCATION --target LOCATION", "compare a target with its source, row by row"
    parser = commands.command("reconcile", handle, usage, summary, LOCATIONS_HELP, example, EXIT_CODES_HELP)
    add_sides(parser)
    flags = add_pairing(parser)
    flags.switch("--all-tables", "compare every table of two databases or folders; --spec then holds defaults")
    flags.input("--rerun", "REPORT.json", "with --all-tables, only the tables that did not match in that report")
    parser.needs["--rerun"] = "--all-tables"
    for name, instead in _FOR_ONE_TABLE.items():
        message = f"--{name.replace('_', '-')} is for one table, and not for --all-tables{instead}"
        parser.mistakes[message] = partial(_given_with_all_tables, name)
    reports = add_reports(parser)
    reports.value("--max-keys", "N", "how many keys the reports list; totals are exact (default: 1,000)", count)
    reports.value("--differences-out", "FILE", "write every differing key to a .parquet or .csv file")
    parser.mistakes["--differences-out takes a .parquet or .csv file"] = lambda args: args.differences_out == "-"
    add_baseline(parser)


def _given_with_all_tables(name: str, args: Namespace) -> bool:
    return bool(args.all_tables) and getattr(args, name) not in (None, [])


def handle(run: CommandRun) -> int:
    return _all_tables(run) if run.args.all_tables else _one_table(run)


def _all_tables(run: CommandRun) -> int:
    from ...api.reconcile_database import reconcile_database

    args = run.args
    source, target, rerun = map(resolve, (args.source, args.target, args.rerun))
    result = reconcile_database(source, target, args.spec, rerun=rerun, settings=run.settings)
    run.publish([result])
    run.console.event("verdict", verdict=result.verdict, totals=result.totals, warnings=result.warnings)
    return VERDICT_EXITS[result.verdict]


def _one_table(run: CommandRun) -> int:
    from ...api.reconcile import reconcile

    args = run.args
    result = reconcile(
        *sides(args),
        args.spec,
        key=args.key or None,
        differences_out=resolve(args.differences_out),
        baseline=resolve(args.baseline),
        settings=run.settings,
        **run.given("max_keys", "max_rows_moved", "update_baseline"),
    )
    return run.publish_verdict(result)
