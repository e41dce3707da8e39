"""Which read options go with a lake table, and which go only with one."""

from ...model.errors import InputError
from ...model.read_options import ReadOptions

_VERSIONS = ("version", "as_of")


def refuse_versions(read: ReadOptions, label: str) -> None:
    """To read the present in place of the past would make a table match itself."""
    for option in _VERSIONS:
        if getattr(read, option) is not None:
            raise InputError(f"{label} is no Delta or Iceberg table, so it takes no {option}.")
