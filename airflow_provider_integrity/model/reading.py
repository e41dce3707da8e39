"""Overrides for how a file is read. Whatever is left out is worked out from the file."""

from .documents import Section


class ReadOptions(Section):
    delimiter: str | None = None
    encoding: str | None = None
