"""`integrity report`: show stored JSON reports."""

from ..command_run import CommandRun
from ..flags import Parser, add_reports, not_empty
from ..locations import resolve


def add_to(commands: Parser) -> None:
    note = "Several make one sign-off page. The exit code is 0 once they are shown, whatever their verdicts."
    parser = commands.command("report", handle, "FILE.json...", "show stored JSON reports", note)
    parser.add_argument("files", metavar="FILE.json", nargs="+", type=not_empty, help="from --json-out or an operator")
    parser.set_defaults(other_inputs=lambda args: args.files)
    add_reports(parser, json=False)


def handle(run: CommandRun) -> int:
    from ...report import load_report

    run.publish([load_report(resolve(file)) for file in run.args.files])
    return 0
