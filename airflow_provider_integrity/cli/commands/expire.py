"""`integrity expire`: delete the old reports of Airflow's tasks."""

from argparse import ArgumentTypeError
from datetime import UTC, datetime, timedelta

from ..command_run import CommandRun
from ..flags import Parser
from ..locations import resolve


def add_to(commands: Parser) -> None:
    note = "It deletes only the JSON, HTML and SQL files that the operators wrote. Verdicts stay in XCom."
    parser = commands.command("expire", handle, "--older-than AGE", "delete the old reports of Airflow's tasks", note)
    flags = parser.flags("what to delete")
    flags.value("--older-than", "AGE", "such as '90 days'", _cutoff, required=True)
    flags.value("--report-dir", "FOLDER", "a folder or object-store path (default: Airflow's [integrity] report_dir)")
    flags.switch("--dry-run", "list the files, and delete nothing")


def handle(run: CommandRun) -> int:
    from ...model.quantities import size
    from ...report.wording import count
    from ...storage.expiry import expire
    from ...storage.files import label

    folder, cutoff = resolve(run.args.report_dir or _configured()), run.args.older_than
    files = expire(folder, cutoff, dry_run=run.args.dry_run)
    for file in files if run.args.dry_run else ():
        run.console.say(file.name)
    run.console.say(
        f"{'Would delete' if run.args.dry_run else 'Deleted'} {count(len(files), 'file')}"
        f" ({size(sum(file.size for file in files))}) from before {cutoff:%Y-%m-%d %H:%M} UTC in {label(folder)}."
    )
    return 0


def _configured() -> str:
    from ...plugin.tries import default_report_dir

    return default_report_dir()


def _cutoff(age: str) -> datetime:
    from ...model.quantities import parse_seconds

    try:
        return datetime.now(UTC) - timedelta(seconds=float(parse_seconds(age)))
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"{age!r} is not an age. Write one such as '90 days'") from None
