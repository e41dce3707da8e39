"""An Iceberg catalog as a database of named tables."""

from ...model.read_options import ReadOptions
from ...probe.engines.base import Engine
from .options import refuse_versions


def at_version(engine: Engine, read: ReadOptions) -> Engine:
    """The database, with its tables as they were at the version that the options name."""
    refuse_versions(read, engine.label)
    return engine
