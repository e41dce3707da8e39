"""`integrity explain`: show one finding of an audit."""

from ..command_run import CommandRun
from ..flags import LOCATIONS_HELP, Parser, add_dialect, add_dimensions, add_reports, not_empty
from ..locations import resolve


def add_to(commands: Parser) -> None:
    usage, summary = "FINDING_ID --conventions FILE [--database LOCATION]", "show one finding's rows and repair SQL"
    parser = commands.command("explain", handle, usage, summary, LOCATIONS_HELP)
    parser.add_argument("finding_id", metavar="FINDING_ID", type=not_empty, help="an id from the audit's report")
    add_dialect(add_dimensions(parser))
    add_reports(parser, top=False)


def handle(run: CommandRun) -> int:
    from ...api.audit import explain
    from ...report import print_explanation

    args = run.args
    database = resolve(args.database)
    result = explain(args.finding_id, run.conventions, database, dialect=args.dialect, settings=run.settings)
    run.write([result])
    with run.console.for_people() as stream:
        print_explanation(result, disclose=run.disclose, file=stream)
    return 0
