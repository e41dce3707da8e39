"""The files that a run writes. Whatever happens, none is an input, and none keeps an earlier run's verdict."""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..model.errors import IntegrityError, RefusedError
from ..storage.files import staged, write_atomically
from ..storage.overwrite_guard import refuse_overwrite, withdraw_keys
from .console import Console
from .locations import files_mentioned, real_path, resolve

if TYPE_CHECKING:
    from ..model.result import Result

_Renderer = Callable[[Sequence["Result"]], str | None]
"""Gives a file's text, or None to leave the file as it is."""


class Outputs:
    def __init__(self, args: Namespace, console: Console) -> None:
        given = vars(args)
        self.inputs: list[object] = [*(given[name] for name in args.parser.inputs), *args.other_inputs(args)]
        self._console = console
        self._conventions: str | None = given.get("conventions")
        self._disclose = given.get("disclose", "values")
        script = _applied_script if given.get("apply") or given.get("undo") else _planned_script
        renderers: dict[str, _Renderer] = {"json_out": self._json, "html_out": self._html, "script_out": script}
        self._reports = [(given[flag], render) for flag, render in renderers.items() if given.get(flag)]
        self._differences: str | None = given.get("differences_out") or given.get("rows_out")
        self._decisions: str | None = given.get("decisions_out")
        self._new_baseline: str | None = args.baseline if given.get("update_baseline") else None

    def claim(self, unfinished: "Result") -> None:
        """Before the work: refuse a bad output, and replace each earlier report, in case this process is killed."""
        files = [path for path, _ in self._reports if path != "-"]
        for path in files:
            _refuse_report_at(path, self.inputs)
        for path in filter(None, (self._differences, self._decisions)):
            refuse_overwrite(path, self.inputs)
            files.append(path)
        if len(set(map(real_path, files))) < len(files):
            raise RefusedError("Two outputs have the same path. Give each a file of its own.")
        if self._differences:
            withdraw_keys(resolve(self._differences), self.inputs)
        for path, render in self._reports:
            if _is_stream(path):
                continue
            if (text := render([unfinished])) is None:
                _try_writing(path)
            else:
                self._write(path, text)
        for path in filter(None, (self._differences, self._decisions, self._new_baseline)):
            _try_writing(path)

    def write(self, results: Sequence["Result"]) -> None:
        """The streams come last, since what is sent there cannot be taken back if a file fails."""
        for path, render in sorted(self._reports, key=lambda report: _is_stream(report[0])):
            self._write(path, render(results))

    def write_document(self, text: str) -> None:
        """For a command whose one output is not a result."""
        for path, _ in self._reports:
            self._write(path, text)

    def write_error(self, error: "Result") -> None:
        inputs = [*self.inputs, *(files_mentioned(self._conventions) if self._conventions else ())]
        inputs.append(self._decisions)
        for path, render in self._reports:
            with suppress(Exception):
                if path != "-":
                    _refuse_report_at(path, inputs)
                try:
                    self._write(path, render([error]))
                except Exception:
                    if not _is_stream(path):
                        _empty(real_path(path))

    def _json(self, results: Sequence["Result"]) -> str:
        from ..report import disclosed, render_json

        return render_json(disclosed(results[0], self._disclose))

    def _html(self, results: Sequence["Result"]) -> str:
        from ..report import disclosed, render_html

        return render_html([disclosed(result, self._disclose) for result in results])

    def _write(self, path: str, text: str | None) -> None:
        if text is None:
            return
        if path == "-":
            self._console.pipe(text)
        else:
            write_atomically(resolve(path), text.encode(errors="backslashreplace"))


def _is_stream(path: str) -> bool:
    file = real_path(path)
    return path == "-" or path.startswith(("/dev/std", "/dev/fd/")) or file.is_fifo() or file.is_char_device()


def _refuse_report_at(path: str, inputs: list[object]) -> None:
    refuse_overwrite(path, inputs)
    # A connection or a view can lead to an input that the command line does not name.
    with suppress(OSError):
        if not _is_stream(path) and real_path(path).is_file():
            with real_path(path).open("rb") as file:
                start = file.read(16)
            if start.startswith((b"PAR1", b"SQLite format 3")) or start[8:12] == b"DUCK":
                raise RefusedError(f"The output {path} is a database or a Parquet file. Choose another output path.")
            from ..report.decisions_file import refuse_losing_decisions

            refuse_losing_decisions(real_path(path))


def _empty(file: Path) -> None:
    """With no room for the error, no report is still better than the last run's."""
    try:
        file.unlink(missing_ok=True)
    except PermissionError:
        os.truncate(file, 0)


class _Tried(IntegrityError):
    """Leaves `staged` without publishing."""


def _try_writing(path: str) -> None:
    with suppress(_Tried), staged(resolve(path)):
        raise _Tried("")


def _planned_script(results: Sequence["Result"]) -> str:
    """An earlier script must not pass for this plan's."""
    return getattr(results[0], "sql", None) or "-- This run made no script.\n"


def _applied_script(results: Sequence["Result"]) -> str | None:
    """The file may hold the script that was approved or applied, which cannot be made again once the rows change."""
    return getattr(results[0], "sql", None) if getattr(results[0], "steps", None) else None
