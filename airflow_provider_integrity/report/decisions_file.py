"""The decisions file as it is handed to a person, and the guard that keeps their edits from being overwritten."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from ..model.decisions import CAUSES, MEANINGS, Choice
from ..model.errors import RefusedError
from ..model.repair_result import LeftGroup, MemberRows
from ..storage.files import Location, label, read_bytes, read_ends
from .escaping import cell_text, printable, row_items

_FIRST_LINE = "# Decisions for a repair. Until it is edited, the rest of this file has the checksum {}.\n"
_HOW_TO = """\
#
# Set each group's `choice`, and plan again with this file as the decisions. The plan shows the rows before and after.
# A choice reaches only the findings that are listed under it, and only while their members' rows stay as they are.
#
# To decide otherwise for one member, add a choice inside the braces of one of its findings:
#   choice: leave                   or any other choice
#   choice: keep, version: 12       keep this version, of those that start with it
#   choice: drop, version: 12       delete this version; the one before it takes over its time
#   choice: set_window, version: 12, valid_from: 2026-03-08, valid_to: open
# A version is named as in the sample's first column. For several versions, repeat the finding's line.
format: 1
"""
_IS_DECISIONS = re.compile(rb"^(# Decisions for a repair\.|groups:)", re.MULTILINE)
_CELL_WIDTH = 40


def render_decisions(groups: Sequence[LeftGroup]) -> str:
    lines = ["groups:" if groups else "groups: []", *(line for group in groups for line in _group(group))]
    body = _HOW_TO + "\n".join(lines) + "\n"
    return _first_line(body.encode()) + body


def refuse_losing_decisions(output: Location, *, whatever_it_holds: bool = False) -> None:
    """A file that is as it was written holds no one's work, and may be replaced."""
    start = read_ends(output, 4096)
    if start and (whatever_it_holds or _IS_DECISIONS.search(start)):
        first, _, body = read_bytes(output).partition(b"\n") if _IS_DECISIONS.match(start) else (b"", b"", b"")
        if first + b"\n" != _first_line(body).encode():
            what = "decisions that have been edited" if _IS_DECISIONS.search(start) else "something else than decisions"
            raise RefusedError(f"The output {label(output)} holds {what}. Choose another output path, or remove it.")


def _first_line(body: bytes) -> str:
    return _FIRST_LINE.format(hashlib.sha256(body).hexdigest()[:16])


def _group(group: LeftGroup) -> Iterator[str]:
    cause = CAUSES.get(group.cause)
    choices: list[Choice] = [*(cause.choices if cause else ()), "leave"]
    yield ""
    yield f"  - dimension: {_quoted(group.dimension)}"
    yield f"    cause: {group.cause}"
    yield f"    about: {_quoted(cause.about if cause else group.summary)}"
    yield "    left_because:"
    yield from (f"      - {_quoted(reason)}" for reason in group.reasons)
    yield "    choices:"
    yield from (f"      {choice}: {_quoted(MEANINGS[choice])}" for choice in choices)
    yield "    choice: leave"
    if group.sample:
        yield "    sample: |2"
        yield from (f"      {line}".rstrip() for line in _table(group.sample))
    yield f"    findings:  # {len(group.findings):,}"
    for finding, seen in group.findings:
        key = _quoted(", ".join(row_items(finding.key or {}, _CELL_WIDTH)))
        stamp = f', seen: "{seen}"' if seen else ""
        yield f'      - {{id: "{finding.id}", check: {finding.check}, key: {key}{stamp}}}'


def _table(members: Sequence[MemberRows]) -> Iterator[str]:
    header = ["version", *map(printable, members[0].versions[0][1])]
    blocks = [
        [[printable(name), *(cell_text(cell, _CELL_WIDTH) for cell in row.values())] for name, row in member.versions]
        for member in members
    ]
    widths = [max(map(len, cells)) for cells in zip(header, *(row for rows in blocks for row in rows), strict=True)]
    yield "  ".join(map(str.ljust, header, widths))
    for number, (member, rows) in enumerate(zip(members, blocks, strict=True)):
        yield from [""] * bool(number)
        yield from ("  ".join(map(str.ljust, row, widths)) for row in rows)
        yield from [f"... and {member.more:,} earlier ones"] * bool(member.more)


def _quoted(text: str) -> str:
    """A YAML text of one line, which reads back as exactly this one."""
    plain = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + printable(plain) + '"'
