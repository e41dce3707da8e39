"""`integrity doctor`: prove an engine on the user's own server."""

from ..command_run import CommandRun
from ..flags import Parser, add_reports
from ..locations import resolve

_NOTE = "It only runs SELECT, and reads no table. Its output holds none of your data, and fits a bug report."
_EXIT_CODES = """\
exit codes:
  0  every answer was right
  1  an answer was wrong
  2  the command line is wrong
  3  it could not run"""


def add_to(commands: Parser) -> None:
    example = "example:\n  integrity doctor --database conn:warehouse --json-out doctor.json"
    summary = "check a database's types and hashes against known answers"
    parser = commands.command("doctor", handle, "--database LOCATION", summary, _NOTE, example, _EXIT_CODES)
    parser.flags("database").input("--database", "LOCATION", "a database file, a URL or conn:ID", required=True)
    add_reports(parser, top=False)


def handle(run: CommandRun) -> int:
    from ...api.doctor import doctor

    result = doctor(resolve(run.args.database), settings=run.settings)
    run.write([result])
    run.show(result, top=0)
    run.console.event("verdict", verdict=result.verdict, totals=result.totals, warnings=result.warnings)
    return 0 if result.passed else 1
