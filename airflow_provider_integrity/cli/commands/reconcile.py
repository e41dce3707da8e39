"""`integrity reconcile`: compare a target with its source."""

from ...model.locations import Side
from ..command_run import CommandRun
from ..exit_codes import EXIT_CODES_HELP
from ..flags import LOCATIONS_HELP, Parser, add_baseline, add_reports, count
from ..locations import resolve


def add_to(commands: Parser) -> None:
    example = """\
examples:
  integrity reconcile --source orders.csv --target orders.parquet --key order_id
  integrity reconcile --source postgresql://me@db/shop --source-table orders \\
                      --target 'lake/orders/*.parquet' --spec orders.yml --html-out orders.html"""
    usage, summary = "--source LOCATION --target LOCATION", "compare a target with its source, row by row"
    parser = commands.command("reconcile", handle, usage, summary, LOCATIONS_HELP, example, EXIT_CODES_HELP)
    for side, meaning in (("source", "what the data should be"), ("target", "what was loaded")):
        flags = parser.flags(side)
        flags.input(f"--{side}", "LOCATION", meaning, required=True)
        either = flags.exclusive()
        either.once(f"--{side}-table", "NAME", "a table or view in that database")
        either.once(f"--{side}-query", "SQL", "or one read-only query on it")
    parser.set_defaults(
        other_inputs=lambda args: [Side("", query=sql) for sql in (args.source_query, args.target_query)]
    )
    flags = parser.flags("what to compare")
    flags.input("--spec", "FILE", "keys, columns, aggregates and rules, in YAML or JSON")
    flags.values("--key", "COLUMN", "a key column, in place of the spec's")
    flags.value("--max-rows-moved", "N", "the most rows to fetch from databases (default: 10,000,000)", count)
    reports = add_reports(parser)
    reports.value("--max-keys", "N", "how many keys the reports list; totals are exact (default: 1,000)", count)
    reports.value("--differences-out", "FILE", "write every differing key to a .parquet or .csv file")
    parser.mistakes["--differences-out takes a .parquet or .csv file"] = lambda args: args.differences_out == "-"
    add_baseline(parser)


def handle(run: CommandRun) -> int:
    from ...api.reconcile import reconcile

    args = run.args
    result = reconcile(
        Side(resolve(args.source), args.source_table, args.source_query),
        Side(resolve(args.target), args.target_table, args.target_query),
        args.spec,
        key=args.key or None,
        differences_out=resolve(args.differences_out),
        baseline=resolve(args.baseline),
        settings=run.settings,
        **run.given("max_keys", "max_rows_moved", "update_baseline"),
    )
    return run.publish_verdict(result)
