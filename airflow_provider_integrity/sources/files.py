"""A file, glob or folder as one relation in the workspace.

`listing` finds a location's parts, and `unpacking` tells their compression and format. `parquet` reads typed columns in
place. The other formats become untyped cells in `text/`, and get their types in `values/` once the other side is known.
`stacking` joins the parts into one relation. DataFrames come in through `frames`.
"""

import os

from ..model.errors import without_secrets
from ..model.locations import StoredFiles
from ..model.read_options import ReadOptions
from ..probe.relation import Relation
from ..probe.session import Session
from .compression import common_format, unpacked
from .listing import find_parts
from .parquet.reader import open_parquet
from .source_file import file_faults


def open_files(session: Session, location: str | os.PathLike[str] | StoredFiles, read: ReadOptions) -> Relation:
    """One relation, on an engine of its own, over a file or all the files of a glob or folder."""
    label = without_secrets(location.url if isinstance(location, StoredFiles) else os.fspath(location))
    engine = session.workspace.new_engine(label)
    with file_faults(label):
        parts = [unpacked(session, part, read) for part in find_parts(session, location, partitions=read.partitions)]
        file_format = common_format(parts, read)
        if file_format == "parquet":
            return open_parquet(engine, parts)
        from .text.reader import open_text_files

        return open_text_files(engine, parts, file_format, read)
