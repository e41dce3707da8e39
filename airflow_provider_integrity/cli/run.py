"""One run of a command: what each handler is given."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..model import error_subjects
from ..model.locations import Side
from ..model.settings import Settings
from .console import Console
from .locations import files_named
from .outputs import Outputs
from .signals import Signals

if TYPE_CHECKING:
    from ..model.result import Result


class Run:
    def __init__(self, args: Namespace, signals: Signals) -> None:
        self.args = args
        self._signals = signals
        run_id = args.run_id or Settings().run_id
        self.console = Console(args, run_id)
        self.outputs = Outputs(args, self.console)
        self.settings = Settings(
            **self.given("memory_limit", "threads", "temp_directory", "timeout", "lock_wait"),
            run_id=run_id,
            on_progress=self.console.progress,
            on_sql=self.console.sql if args.show_sql else None,
        )
        self.disclose = getattr(args, "disclose", "values")
        self.already_done = ""
        """A change that a later error does not take back. The error's message starts with it."""

    def given(self, *names: str) -> dict[str, Any]:
        """The named flags as keyword arguments, less those left out, so that the API's defaults hold."""
        return {name: value for name in names if (value := getattr(self.args, name)) is not None}

    def start(self, unfinished: "Result") -> None:
        """Read the conventions, which name further inputs, and claim the outputs."""
        if path := getattr(self.args, "conventions", None):
            from ..model.conventions import load_conventions

            self.conventions = load_conventions(path)
            self.outputs.inputs += files_named(self.conventions)
        self.outputs.claim(unfinished)

    def error_report(self, message: str, detail: str = "", *, retryable: bool) -> "Result":
        from ..model.result import ErrorResult

        run_id = self.settings.run_id
        return ErrorResult(subject=self.subject, message=message, detail=detail, retryable=retryable, run_id=run_id)

    @property
    def subject(self) -> str:
        """What the command checks. Empty for one that checks nothing."""
        given = vars(self.args)
        if given.get("source") and given.get("target"):
            sides = (Side(given[side], given[f"{side}_table"], given[f"{side}_query"]) for side in ("source", "target"))
            return error_subjects.of_reconcile(*sides)
        if given.get("conventions"):
            return error_subjects.of_dimensions(given["conventions"], given.get("database"))
        return error_subjects.place(given["database"]) if given.get("database") else ""

    def show(self, result: "Result", top: int | None = None) -> None:
        from ..report import print_text

        with self.console.for_people() as stream:
            print_text(result, disclose=self.disclose, top=self.args.top if top is None else top, file=stream)

    def write(self, results: Sequence["Result"]) -> None:
        self._signals.check()
        self.outputs.write(results)

    def publish(self, results: Sequence["Result"]) -> None:
        """Write the reports, and show them."""
        self.write(results)
        for number, result in enumerate(results):
            if number:
                self.console.say()
            self.show(result)
