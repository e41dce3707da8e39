"""What commands are declared with: the parser, the types of value, and the flags that several commands share."""

import argparse
import math
import os
import re
from collections.abc import Callable
from functools import cached_property
from textwrap import fill
from typing import Any, NoReturn

from ..model.errors import nearest
from ..model.locations import Side
from ..model.passwords import passwords_in, without_secrets
from ..model.quantities import parse_bytes
from ..probe.engines.declaration import declarations
from .exit_codes import EXIT_USAGE

_FILES = " or ".join(each.suffixes[0] for each in declarations() if each.suffixes)
_URLS = "".join(f"{each.schemes[0]}://, " for each in declarations() if each.schemes and not each.suffixes)
LOCATIONS_HELP = fill(
    f"A LOCATION is a file, glob or folder; a {_FILES} file; a URL ({_URLS}s3://);"
    " or conn:ID for an Airflow connection.",
    100,
)


class Parser(argparse.ArgumentParser):
    """Answers a wrong command line briefly, with the nearest valid choice and no password."""

    def __init__(self, **options: Any) -> None:
        # No abbreviations: a flag added later would change what one means.
        super().__init__(allow_abbrev=False, formatter_class=_Formatter, **options)
        self.inputs: list[str] = []
        """The flags that name something to read, which no output may replace. `other_inputs` gives any more."""
        self.set_defaults(parser=self, handler=None, other_inputs=lambda _: ())
        self.needs: dict[str, str] = {}
        self.mistakes: dict[str, Callable[[argparse.Namespace], object]] = {}

    def command(self, name: str, handler: Callable[..., int] | None, usage: str, summary: str, *notes: str) -> "Parser":
        """Add a command. Its handler takes a `CommandRun` and returns the exit code."""
        description = f"{summary[0].upper()}{summary[1:]}."
        usage = f"%(prog)s {usage} [options]".replace("  ", " ")
        parser: Parser = self._commands.add_parser(
            name, help=summary, usage=usage, description=description, epilog="\n\n".join(notes)
        )
        parser.set_defaults(handler=handler)
        return parser

    @cached_property
    def _commands(self) -> Any:
        return self.add_subparsers(title="commands", metavar="COMMAND", prog=self.prog)

    def flags(self, title: str) -> "Flags":
        return Flags(self.add_argument_group(title), self.inputs)

    def add_common_flags(self) -> None:
        """To every command, once it has its own, which help shows first."""
        if self.get_default("handler"):
            _add_limits_and_log(self)
        else:
            for command in self._commands.choices.values():
                command.add_common_flags()

    def check(self, args: argparse.Namespace) -> None:
        """Refuse flags that do not go together."""
        given = {
            "--" + name.removeprefix("script_").replace("_", "-"): value for name, value in vars(args).items() if value
        }
        for flag, needed in self.needs.items():
            if flag in given and needed not in given:
                self.error(f"{flag} needs {needed}")
        if len(piped := [flag for flag, value in given.items() if flag.endswith("-out") and value == "-"]) > 1:
            self.error(f"{piped[0]} and {piped[1]} cannot both write to standard output")
        for message, applies in self.mistakes.items():
            if applies(args):
                self.error(message)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._words = list(args or [])
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            flag = unknown[0].startswith("-")
            hint = "Options follow the command" if flag else "Put a glob, or a value with spaces, in quotes"
            self.error(f"unexpected {unknown[0]!r}. {hint}")
        return parsed, []

    def error(self, message: str) -> NoReturn:
        # A misspelt flag would otherwise be reported as a missing one.
        given = (word.partition("=")[0] for word in self._words if re.match(r"--\w", word))
        flags = self._option_string_actions
        if not self._subparsers and (unknown := next((flag for flag in given if flag not in flags), None)):
            message = f"unknown option {unknown!r}. {nearest(unknown, flags)}"
        elif choice := re.search(r"invalid choice: '?(.*?)'? \(choose from (.*)\)", message):
            hint = nearest(choice[1], choice[2].replace("'", "").split(", "))
            message = f"{message[: choice.start()]}{choice[1]!r} is not known. {hint}"
        ending = "" if message.endswith((".", "?")) else "."
        message = without_secrets(message, passwords_in(*self._words))
        self.exit(EXIT_USAGE, f"{self.prog}: {message}{ending}\nSee `{self.prog} --help`.\n")


class _Once(argparse.Action):
    """For an input. argparse would keep the last one, and the run would pass with the others unread."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        if getattr(namespace, self.dest) not in (None, values):
            raise argparse.ArgumentError(self, "it was given twice, and takes one value")
        setattr(namespace, self.dest, values)


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30, width=100)
        self._action_max_length = 16  # argparse leaves out the commands' indent when it measures them


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}([,_][0-9]{3}){1,5}", text) or _digits(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return _digits(text)

    return parse


def _digits(text: str) -> int:
    return int(text.replace(",", ""))


count = whole_number(0)


def amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")
    return value


def share(text: str) -> float:
    """`0.05%` or `0.0005`."""
    return float(f"{amount(text[:-1]) / 100:.15g}") if text.endswith("%") else amount(text)


def byte_size(text: str) -> int:
    try:
        return parse_bytes(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def not_empty(text: str) -> str:
    # An unset shell variable must not pass for a flag that was left out.
    if not text.strip():
        raise argparse.ArgumentTypeError("the value is empty")
    return text


def output(text: str) -> str:
    return "-" if text in ("/dev/stdout", "/dev/fd/1") else not_empty(text)


class Flags:
    """A titled group of a command's flags."""

    def __init__(self, group: argparse._ArgumentGroup, inputs: list[str]) -> None:
        self._group, self._add, self._inputs = group, group.add_argument, inputs

    def exclusive(self) -> "Flags":
        """For those of the group's flags of which only one may be given."""
        return Flags(self._group.add_mutually_exclusive_group(), self._inputs)

    def value(self, flag: str, metavar: str, text: str, type: Callable[[str], Any] = not_empty, **options: Any) -> None:
        self._add(flag, metavar=metavar, help=text, type=type, **options)

    def once(self, flag: str, metavar: str, text: str) -> None:
        self.value(flag, metavar, text, action=_Once)

    def input(self, flag: str, metavar: str, text: str, *, required: bool = False) -> None:
        """A file or location that the command reads."""
        self._inputs.append(
            self._add(flag, metavar=metavar, help=text, type=not_empty, action=_Once, required=required).dest
        )

    def values(self, flag: str, metavar: str, text: str) -> None:
        self.value(flag, metavar, f"{text}; may be repeated", action="append", default=[])

    def choice(self, flag: str, metavar: str, text: str, choices: tuple[str, ...], default: str) -> None:
        text = f"{text}: {', '.join(choices)} (default: {default})"
        self.value(flag, metavar, text, str.lower, choices=choices, default=default)

    def switch(self, flag: str, text: str) -> None:
        self._add(flag, action="store_true", help=text)

    def setting(self, flag: str, metavar: str, text: str, type: Callable[[str], Any] = not_empty) -> None:
        """A flag that an environment variable can stand in for."""
        variable = "INTEGRITY_" + flag.removeprefix("--").replace("-", "_").upper()
        self.value(flag, metavar, f"{text} [${variable}]", type, default=os.environ.get(variable) or None)


def add_sides(parser: Parser, *, source_required: bool = True) -> None:
    for side, meaning in (("source", "what the data should be"), ("target", "what was loaded")):
        flags = parser.flags(side)
        flags.input(f"--{side}", "LOCATION", meaning, required=source_required or side == "target")
        either = flags.exclusive()
        either.once(f"--{side}-table", "NAME", "a table or view in that database")
        either.once(f"--{side}-query", "SQL", "or one read-only query on it")
    parser.set_defaults(
        other_inputs=lambda args: [Side("", query=sql) for sql in (args.source_query, args.target_query)]
    )


def add_pairing(parser: Parser) -> Flags:
    flags = parser.flags("what to compare")
    flags.input("--spec", "FILE", "keys, columns, aggregates and rules, in YAML or JSON")
    flags.values("--key", "COLUMN", "a key column, in place of the spec's")
    flags.value("--max-rows-moved", "N", "the most rows to fetch from databases (default: 10,000,000)", count)
    return flags


def add_dimensions(parser: Parser, *, database_required: bool = False) -> Flags:
    flags = parser.flags("dimensions")
    flags.input("--conventions", "FILE", "how each one is meant to look; `integrity infer` drafts it", required=True)
    flags.input("--database", "LOCATION", "where the tables that it names are", required=database_required)
    return flags


def add_dialect(flags: Flags, *, for_sync: bool = False) -> None:
    dialects = ", ".join(each.name for each in declarations() if each.writer or (for_sync and each.sync_writer))
    flags.value("--dialect", "NAME", f"print SQL for one of {dialects} (default: the database's)")


def add_reports(parser: Parser, *, json: bool = True, top: bool = True) -> Flags:
    flags = parser.flags("reports")
    if json:
        flags.value("--json-out", "FILE", "write the JSON report; - is standard output", output)
    flags.value("--html-out", "FILE", "write a self-contained HTML report", output)
    if top:
        flags.value("--top", "N", "how many findings the terminal shows (default: 20)", count, default=20)
    flags.choice("--disclose", "LEVEL", "how much data the reports hold", ("counts", "keys", "values"), "values")
    return flags


def add_baseline(parser: Parser) -> None:
    flags = parser.flags("only what is new")
    flags.input("--baseline", "FILE", "tell new findings from those known in this file")
    flags.switch("--only-new", "let the new findings alone decide the exit code")
    flags.switch("--update-baseline", "store this run's findings as the known ones")
    parser.needs |= {"--only-new": "--baseline", "--update-baseline": "--baseline"}


def _add_limits_and_log(parser: Parser) -> None:
    limits = parser.flags("limits")
    limits.setting("--memory-limit", "SIZE", "memory for DuckDB, such as 2GB")
    limits.setting("--threads", "N", "threads for DuckDB", whole_number(1))
    limits.setting("--temp-directory", "DIR", "where scratch files go")
    limits.setting("--timeout", "SECONDS", "cancel the run after this long", amount)
    limits.setting("--lock-wait", "SECONDS", "how long to wait for a lock (default: 30)", amount)
    limits.setting("--max-bytes-billed", "SIZE", "the most that a run may be billed for, such as 10GB", byte_size)
    log = parser.flags("on standard error")
    log.switch("--show-sql", "print each query as it is sent")
    log.switch("--quiet", "show no progress")
    log.choice("--log-format", "FORMAT", "lines for people or programs", ("text", "json"), "text")
    log.value("--run-id", "ID", "the id in the log and the reports (default: a random one)")
    log.switch("--traceback", "show where an error came from, for a bug report")
