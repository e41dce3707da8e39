"""Notice a database's export that is about to be read as plain CSV. Nothing is read differently for it."""

import re

from ....model.export_tools import EXPORT_TOOLS
from ...session import Session
from ..parts import CHUNK_BYTES, Part


def export_advice(session: Session, part: Part, delimiter: str | None, *, nulls_given: bool) -> str:
    """What to say of the file, after its name: the tools whose escapes fit all of it, or else their NULL."""
    shown, ruled_out, has_null = set(), set(), False
    edge = re.escape(delimiter or "\t") + r"|\r|\n"
    bare_null = re.compile(rf"(^|{edge})\\N($|{edge})".encode())
    with part.path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES):
            session.pause(0)
            if b"\\" not in chunk and b"\0" not in chunk:
                continue
            has_null = has_null or bool(b"\\N" in chunk and bare_null.search(chunk))
            unpaired = chunk.replace(b"\\\\", b"")
            # With another delimiter, only an escape other than NULL's changes how the file is read.
            telling = chunk if delimiter in (None, "\t") else chunk.replace(b"\\N", b"")
            for name, tool in EXPORT_TOOLS.items():
                shown.update([name] if re.search(tool.sign.encode(), telling) else [])
                ruled_out.update([name] if re.search(tool.never.encode(), unpaired) else [])
    fitting = [name for name in EXPORT_TOOLS if name in shown - ruled_out]
    usual = [name for name in fitting if EXPORT_TOOLS[name].options["delimiter"] == delimiter]
    if not fitting:
        advice = r"has cells in which \N stands for NULL. To settle that, list it in null_values, or give [] for text."
        return advice if has_null and not nulls_given else ""
    titles = " or ".join(EXPORT_TOOLS[name].title for name in usual or fitting)
    return (
        f"looks like {titles}, whose escapes and empty cells mean something else in CSV."
        f" If it is, set written_by to {' or '.join(usual or fitting)}. If not, set escape to none."
    )
