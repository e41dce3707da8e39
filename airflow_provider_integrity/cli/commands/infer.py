"""`integrity infer`: draft a conventions file."""

from ..command_run import CommandRun
from ..flags import LOCATIONS_HELP, Parser
from ..locations import resolve


def add_to(commands: Parser) -> None:
    example = "example:\n  integrity infer --database warehouse.duckdb > conventions.yml"
    summary = "find the Type 2 tables and print a conventions file for them"
    parser = commands.command("infer", handle, "--database LOCATION", summary, LOCATIONS_HELP, example)
    flags = parser.flags("tables")
    flags.input("--database", "LOCATION", "a database, or a file that holds one table", required=True)
    flags.values("--table", "NAME", "look only at this table")
    flags.input("--dbt-manifest", "FILE", "read snapshots' settings from a dbt project's manifest.json")
    flags.switch("--stream", "fetch the database's rows, and work on them here")


def handle(run: CommandRun) -> int:
    from ...api.infer import infer

    args = run.args
    options = {"dbt_manifest": args.dbt_manifest, "stream": args.stream, "settings": run.settings}
    run.console.pipe(infer(resolve(args.database), args.table, **options))
    return 0
