"""`integrity audit`: check the history in Type 2 dimensions."""

from ..command_run import CommandRun
from ..exit_codes import EXIT_CODES_HELP
from ..flags import LOCATIONS_HELP, Parser, add_baseline, add_dimensions, add_reports, count
from ..locations import resolve

_SEVERITIES = ("critical", "high", "medium", "low", "info")  # as in model/, which is too slow to import for --help


def add_to(commands: Parser) -> None:
    example = "example:\n  integrity audit --conventions conventions.yml --database warehouse.duckdb --fail-on high"
    usage, summary = "--conventions FILE [--database LOCATION]", "check the history in Type 2 dimensions"
    parser = commands.command("audit", handle, usage, summary, LOCATIONS_HELP, example, EXIT_CODES_HELP)
    flags = add_dimensions(parser)
    flags.choice("--fail-on", "SEVERITY", "the least that fails", _SEVERITIES, "critical")
    flags.value("--since", "TIME", "check only the keys touched since, such as 2026-03-08T00:00:00Z")
    text = "how many findings the reports list; totals are exact (default: 1,000)"
    add_reports(parser).value("--max-findings", "N", text, count, default=1000)
    add_baseline(parser)


def handle(run: CommandRun) -> int:
    from ...api.audit import audit

    options = run.given("fail_on", "max_findings", "since", "update_baseline")
    database, baseline = resolve(run.args.database), resolve(run.args.baseline)
    result = audit(run.conventions, database, baseline=baseline, settings=run.settings, **options)
    return run.publish_verdict(result)
