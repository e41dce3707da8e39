"""Every command and its flags. Each names its handler as `module:function`, which is imported only if it runs."""

import argparse
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from .. import __version__
from ..probe.engines.declaration import declarations
from .options import (
    EXIT_USAGE,
    Flags,
    Parser,
    add_baseline,
    add_reports,
    add_running,
    count,
    filled,
    output,
    share,
    whole_number,
)

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[Parser]

_SEVERITIES = ("critical", "high", "medium", "low", "info")  # as in model/, which is too slow to import for --help
_FILES = " or ".join(each.suffixes[0] for each in declarations() if each.suffixes)
_URLS = "".join(f"{each.schemes[0]}://, " for each in declarations() if each.schemes and not each.suffixes)
_DIALECTS = ", ".join(each.name for each in declarations() if each.writer)
_LOCATIONS = fill(
    f"A LOCATION is a file, glob or folder; a {_FILES} file; a URL ({_URLS}s3://);"
    " or conn:ID for an Airflow connection.",
    100,
)
_EXIT_CODES = """\
exit codes:
  0  a match, no finding at or above --fail-on, or a step that succeeded
  1  divergent, or findings at or above --fail-on
  2  the command line is wrong
  3  no verdict: bad input, a refusal or an engine's error"""


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Exits with 2 if the command line is wrong, and with 0 once it has shown the help or the version."""
    args = build_parser().parse_args(words)
    parser = args.parser
    if not args.handler:
        parser.exit(EXIT_USAGE, parser.format_help())
    given = {
        "--" + name.removeprefix("script_").replace("_", "-"): value for name, value in vars(args).items() if value
    }
    needs = {"--only-new": "--baseline", "--update-baseline": "--baseline", "--skip-changed": "--undo"}
    for flag, needed in needs.items():
        if flag in given and needed not in given:
            parser.error(f"{flag} needs {needed}")
    if len(piped := [flag for flag, value in given.items() if flag.endswith("-out") and value == "-"]) > 1:
        parser.error(f"{piped[0]} and {piped[1]} cannot both write to standard output")
    if "--differences-out" in piped:
        parser.error("--differences-out takes a .parquet or .csv file")
    if "--decisions-out" in piped:
        parser.error("--decisions-out takes a file, for you to edit")
    if "--decisions-out" in given and "--undo" in given:
        parser.error("--decisions-out goes with a plan, and --undo makes none")
    return args


def build_parser() -> Parser:
    parser = Parser(
        prog="integrity",
        usage="integrity COMMAND [options]",
        description="Prove that a load is right, audit Type 2 history, and repair it safely.",
        epilog=f"New here? Run `integrity demo`. For a command's flags: `integrity COMMAND --help`.\n\n{_EXIT_CODES}",
    )
    parser.add_argument("--version", action="version", version=f"integrity {__version__}")
    commands = _commands(parser)
    for add in (_reconcile, _audit, _explain, _repair, _infer, _report, _demo):
        add_running(add(commands))
    _lab(commands)
    return parser


def _commands(parser: Parser) -> "Commands":
    parser.set_defaults(handler=None, parser=parser)
    return parser.add_subparsers(title="commands", metavar="COMMAND", prog=parser.prog)


def _command(commands: "Commands", name: str, handler: str | None, usage: str, summary: str, *notes: str) -> Parser:
    description = f"{summary[0].upper()}{summary[1:]}."
    usage = f"%(prog)s {usage} [options]".replace("  ", " ")
    parser = commands.add_parser(name, help=summary, usage=usage, description=description, epilog="\n\n".join(notes))
    parser.set_defaults(handler=handler, parser=parser)
    return parser


def _reconcile(commands: "Commands") -> Parser:
    example = """\
examples:
  integrity reconcile --source orders.csv --target orders.parquet --key order_id
  integrity reconcile --source postgresql://me@db/shop --source-table orders \\
                      --target 'lake/orders/*.parquet' --spec orders.yml --html-out orders.html"""
    usage, summary = "--source LOCATION --target LOCATION", "compare a target with its source, row by row"
    parser = _command(commands, "reconcile", "reading:reconcile", usage, summary, _LOCATIONS, example, _EXIT_CODES)
    for side, meaning in (("source", "what the data should be"), ("target", "what was loaded")):
        flags = parser.flags(side)
        flags.input(f"--{side}", "LOCATION", meaning, required=True)
        either = flags.exclusive()
        either.input(f"--{side}-table", "NAME", "a table or view in that database")
        either.input(f"--{side}-query", "SQL", "or one read-only query on it")
    flags = parser.flags("what to compare")
    flags.input("--spec", "FILE", "keys, columns, aggregates and rules, in YAML or JSON")
    flags.values("--key", "COLUMN", "a key column, in place of the spec's")
    flags.value("--max-rows-moved", "N", "the most rows to fetch from databases (default: 10,000,000)", count)
    reports = add_reports(parser)
    reports.value("--max-keys", "N", "how many keys the reports list; totals are exact (default: 1,000)", count)
    reports.value("--differences-out", "FILE", "write every differing key to a .parquet or .csv file")
    add_baseline(parser)
    return parser


def _dimensions(parser: Parser, *, database_required: bool = False) -> Flags:
    flags = parser.flags("dimensions")
    flags.input("--conventions", "FILE", "how each one is meant to look; `integrity infer` drafts it", required=True)
    flags.input("--database", "LOCATION", "where the tables that it names are", required=database_required)
    return flags


def _audit(commands: "Commands") -> Parser:
    example = "example:\n  integrity audit --conventions conventions.yml --database warehouse.duckdb --fail-on high"
    usage, summary = "--conventions FILE [--database LOCATION]", "check the history in Type 2 dimensions"
    parser = _command(commands, "audit", "reading:audit", usage, summary, _LOCATIONS, example, _EXIT_CODES)
    flags = _dimensions(parser)
    flags.choice("--fail-on", "SEVERITY", "the least that fails", _SEVERITIES, "critical")
    flags.value("--since", "TIME", "check only the keys touched since, such as 2026-03-08T00:00:00Z")
    text = "how many findings the reports list; totals are exact (default: 1,000)"
    add_reports(parser).value("--max-findings", "N", text, count, default=1000)
    add_baseline(parser)
    return parser


def _dialect(flags: Flags) -> None:
    flags.value("--dialect", "NAME", f"print SQL for one of {_DIALECTS} (default: the database's)")


def _explain(commands: "Commands") -> Parser:
    usage, summary = "FINDING_ID --conventions FILE [--database LOCATION]", "show one finding's rows and repair SQL"
    parser = _command(commands, "explain", "reading:explain", usage, summary, _LOCATIONS)
    parser.add_argument("finding_id", metavar="FINDING_ID", type=filled, help="an id from the audit's report")
    _dialect(_dimensions(parser))
    add_reports(parser, top=False)
    return parser


def _repair(commands: "Commands") -> Parser:
    interlock = """\
A dry run writes nothing, and prints the plan's digest and the command that applies it.
--apply writes only when the environment variable INTEGRITY_ALLOW_APPLY equals that digest,
and --undo only when it equals undo:DIGEST."""
    usage = "--conventions FILE --database LOCATION [--apply | --undo DIGEST]"
    summary = "plan, apply or undo a repair of the audit's findings"
    parser = _command(commands, "repair", "repairing:repair", usage, summary, interlock, _LOCATIONS)
    _dimensions(parser, database_required=True)
    step = parser.flags("step").exclusive()
    step.switch("--dry-run", "plan and rehearse (the default)")
    step.switch("--apply", "apply the approved plan, in one transaction")
    step.input("--undo", "DIGEST", "restore the rows that this repair changed")
    plan = parser.flags("plan")
    plan.values("--only", "X", "repair only this check, dimension or finding id")
    plan.values("--exclude", "X", "leave this one out")
    plan.switch("--close-gaps", "also lengthen and reopen versions, which is a guess")
    plan.input("--decisions", "FILE", "also do what has been chosen in this file from --decisions-out")
    plan.value(
        "--decisions-out", "FILE", "write the findings that are left, with their choices, for you to edit", output
    )
    _dialect(plan)
    writing = parser.flags("writing")
    writing.input("--write-database", "LOCATION", "the same database, as a role that may write")
    writing.value("--undo-schema", "NAME", "the schema that keeps the record and the rows as they were")
    writing.switch("--skip-changed", "with --undo: leave out the keys that have changed since")
    writing.switch("--allow-untested-engine", "write to Snowflake, where this was tried only on an emulator")
    writing.value("--actor", "NAME", "who goes on record (default: your login name)")
    add_reports(parser).value(
        "--out", "FILE", "write the plan's SQL script; - is standard output", output, dest="script_out"
    )
    return parser


def _infer(commands: "Commands") -> Parser:
    example = "example:\n  integrity infer --database warehouse.duckdb > conventions.yml"
    summary = "find the Type 2 tables and print a conventions file for them"
    parser = _command(commands, "infer", "reading:infer", "--database LOCATION", summary, _LOCATIONS, example)
    flags = parser.flags("tables")
    flags.input("--database", "LOCATION", "a database, or a file that holds one table", required=True)
    flags.values("--table", "NAME", "look only at this table")
    flags.input("--dbt-manifest", "FILE", "read snapshots' settings from a dbt project's manifest.json")
    return parser


def _report(commands: "Commands") -> Parser:
    note = "Several make one sign-off page. The exit code is 0 once they are shown, whatever their verdicts."
    parser = _command(commands, "report", "reading:report", "FILE.json...", "show stored JSON reports", note)
    parser.add_argument("files", metavar="FILE.json", nargs="+", type=filled, help="from --json-out or an operator")
    add_reports(parser, json=False)
    return parser


def _demo(commands: "Commands") -> Parser:
    return _command(commands, "demo", "demo:demo", "", "run the whole flow on made-up data, in a temporary folder")


def _lab(parent: "Commands") -> None:
    commands = _commands(_command(parent, "lab", None, "COMMAND", "make data with known defects, and score the audit"))
    simulate = _command(
        commands, "simulate", "lab:simulate", "", "write a source and a target that differ in known rows"
    )
    flags = simulate.flags("data")
    flags.value("--rows", "N", "rows in the source (default: 100,000)", count, default=100_000)
    flags.value("--rate", "SHARE", "the keys that each of five defects hits (default: 0.05%%)", share)
    flags.value("--seed", "N", "the same seed gives the same data (default: 0)", count)
    flags.value("--out", "DIR", "where the files go (default: %(default)s)", default="integrity-lab", dest="folder")
    add_running(simulate)

    flags = _warehouse_command(commands, "seed", "build a healthy warehouse, and its conventions file beside it")
    flags.value("--members", "N", "members of each dimension on the first day (default: 500)", count)
    flags.value("--seed", "N", "the same seed gives the same warehouse (default: 0)", count)

    flags = _warehouse_command(commands, "corrupt", "plant defects in a seeded warehouse, and record the truth")
    flags.value("--copies", "N", "how often to plant each kind in each dimension (default: 5)", whole_number(1))
    flags.values("--only", "KIND", "plant only this kind of defect")
    flags.value("--seed", "N", "the same seed hits the same members (default: 0)", count)
    flags.switch("--force", "start again from the healthy warehouse, if defects were planted before")

    flags = _warehouse_command(commands, "evaluate", "audit the warehouse, and score each check against the truth")
    flags.value("--json-out", "FILE", "write the scores as JSON; - is standard output", output)

    flags = _warehouse_command(commands, "faults", "plant ten loader faults in a small star, to repair them", "faults")
    flags.value("--copies", "N", "how many members each fault hits (default: 3)", whole_number(1))
    flags.values("--only", "FAULT", "plant only this fault")
    flags.value("--seed", "N", "the same seed gives the same star (default: 0)", count)


def _warehouse_command(commands: "Commands", name: str, summary: str, file: str = "warehouse") -> Flags:
    parser = _command(commands, name, f"lab:{name}", "", summary)
    flags = parser.flags("warehouse")
    flags.value("--database", "FILE", "its file (default: %(default)s)", default=f"integrity-lab/{file}.duckdb")
    add_running(parser)
    return flags
