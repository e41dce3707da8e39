"""The list of commands, and the reading of a command line."""

from argparse import Namespace
from collections.abc import Sequence

from .. import __version__
from .commands import audit, demo, doctor, expire, explain, infer, lab, reconcile, repair, report, sync
from .exit_codes import EXIT_CODES_HELP, EXIT_USAGE
from .flags import Parser

_FIRST_STEPS = "New here? Run `integrity demo`. For a command's flags: `integrity COMMAND --help`."


def build_parser() -> Parser:
    parser = Parser(
        prog="integrity",
        usage="integrity COMMAND [options]",
        description="Prove that a load is right, audit Type 2 history, and repair it safely.",
        epilog=f"{_FIRST_STEPS}\n\n{EXIT_CODES_HELP}",
    )
    parser.add_argument("--version", action="version", version=f"integrity {__version__}")
    for command in (reconcile, sync, audit, explain, repair, infer, doctor, report, expire, demo, lab):
        command.add_to(parser)
    parser.add_common_flags()
    return parser


def parse(words: Sequence[str]) -> Namespace:
    """Exits with 2 if the command line is wrong, and with 0 once it has shown the help or the version."""
    args = build_parser().parse_args(words)
    if not args.handler:
        args.parser.exit(EXIT_USAGE, args.parser.format_help())
    args.parser.check(args)
    return args
