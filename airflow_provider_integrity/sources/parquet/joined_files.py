"""Refuse Parquet files that were joined end to end. A reader would look in the first for the last one's rows."""

import mmap
from collections.abc import Sequence

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ..source_file import SourceFile
from .metadata import query_footers

_SEAM = b"PAR1PAR1"  # one file's last mark, and the next one's first
_SMALL_BYTES = 2**18  # quicker to search whole than to have its footer parsed again
_ROWS_END = """
SELECT file_name, max(coalesce(nullif(dictionary_page_offset, 0), data_page_offset) + total_compressed_size)
FROM parquet_metadata({paths}) GROUP BY file_name"""


def refuse_joined(engine: Engine, files: Sequence[SourceFile]) -> None:
    suspects = [file for file in files if file.path.stat().st_size > _SMALL_BYTES or _SEAM in file.path.read_bytes()]
    ends = dict(query_footers(engine, suspects, _ROWS_END)) if suspects else {}
    for file in suspects:
        engine.session.pause(0)
        with file.path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # The footer accounts for the last file's rows. All earlier files fit in the bytes that are left over.
            spare = len(data) - int.from_bytes(data[-8:-4], "little") - (ends.get(str(file.path)) or 0)
            if data.find(_SEAM, 0, max(spare, 0)) >= 0:
                raise InputError(
                    f"{file.name} is several Parquet files joined end to end, which cannot be read as one."
                    " Put the parts in a folder, and name that."
                )
