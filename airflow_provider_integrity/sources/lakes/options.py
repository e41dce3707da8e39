"""Which read options go with a lake table, and which go only with one."""

from ...model.errors import InputError
from ...model.read_options import ReadOptions

_VERSIONS = ("version", "as_of")
# They change nothing here: a row of NULLs is always kept, and the rows always come to the workspace.
_HARMLESS = ("keep_blank_rows", "stream")


def refuse_versions(read: ReadOptions, label: str) -> None:
    """To read the present in place of the past would make a table match itself."""
    for option in _VERSIONS:
        if getattr(read, option) is not None:
            raise InputError(f"{label} is no Delta or Iceberg table, so it takes no {option}.")


def refuse_file_options(read: ReadOptions, label: str) -> None:
    if given := read.model_dump(exclude_defaults=True, exclude={*_VERSIONS, *_HARMLESS}):
        raise InputError(
            f"{label} is a Delta or Iceberg table, which says itself how it is read, so it takes no {', '.join(given)}."
        )
