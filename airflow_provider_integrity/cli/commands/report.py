"""`integrity report`: show stored JSON reports."""

import re

from ..command_run import CommandRun
from ..exit_codes import VERDICT_EXITS
from ..flags import Parser, add_reports, not_empty
from ..locations import resolve

_TRY = re.compile(r"(?P<task>.*?)(?<![^/])attempt=(?P<number>[0-9]{1,9})\.json")


def add_to(commands: Parser) -> None:
    note = "Several make one sign-off page. Of an Airflow task's tries, only the last counts."
    parser = commands.command("report", handle, "FILE.json...", "show stored JSON reports", note)
    parser.add_argument("files", metavar="FILE.json", nargs="+", type=not_empty, help="from --json-out or an operator")
    parser.set_defaults(other_inputs=lambda args: args.files)
    reports = add_reports(parser, json=False)
    reports.switch("--exit-by-verdict", "exit with 1 if any is divergent, else with 3 if any has no verdict")


def handle(run: CommandRun) -> int:
    from ...report import load_report
    from ...report.headlines import overall, overall_verdict

    files = _last_tries(run.args.files)
    results = [load_report(resolve(file)) for file in files]
    run.publish(results)
    earlier = len(set(run.args.files)) - len(set(files))
    if results[1:] or earlier:
        word, _, sentence = overall(results)
        run.console.say(
            f"\n{word.upper()}: {sentence}" + f" Earlier tries, which do not count: {earlier:,}." * bool(earlier)
        )
    return VERDICT_EXITS[overall_verdict(results)] if run.args.exit_by_verdict else 0


def _last_tries(files: list[str]) -> list[str]:
    """An operator keeps each try's report in its task's folder."""
    tries = {file: (found["task"], int(found["number"])) for file in files if (found := _TRY.fullmatch(file))}
    last = dict(sorted(tries.values()))
    return [file for file in files if file not in tries or last[tries[file][0]] == tries[file][1]]
