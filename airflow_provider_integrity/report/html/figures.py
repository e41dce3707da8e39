"""The parts of a page that take more working out than a template should do."""

import unicodedata
from typing import NamedTuple

from markupsafe import Markup, escape

from ...model.result import Cell
from ..escaping import Piece, printable, spell
from ..recorded_options import setting
from ..timeline import Timeline

CELL_WIDTH = 300
_LABEL_SPACING = 0.1
"""Of the axis's length: room for a date at the timeline's narrowest."""


class Tick(NamedTuple):
    position: float
    date: str
    time: str


def cell(value: Cell, width: int = 80) -> Markup:
    return marked(spell(value, width))


def marked(pieces: list[Piece]) -> Markup:
    return Markup("").join(map(_piece, pieces))


def script(sql: str) -> Markup:
    """Line breaks stay, and other characters that cannot be seen are spelled out."""
    return Markup("\n").join(printable(line) for line in sql.strip().split("\n"))


def setting_lines(value: object) -> list[str]:
    """A line for each aggregate, fact link and the like; one line for anything else."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return list(map(setting, value))
    return [setting(value)]


def labelled_ticks(timeline: Timeline) -> list[Tick]:
    """As many dates as fit, starting with those that bound the damage."""
    damaged = {end for stretch in timeline.damage for end in (stretch.left, stretch.right)}
    chosen: list[float] = []
    for position in sorted(timeline.ticks, key=lambda position: position not in damaged):
        if all(abs(position - other) >= _LABEL_SPACING for other in chosen):
            chosen.append(position)
    return [Tick(position, *timeline.ticks[position].partition(" ")[::2]) for position in sorted(chosen)]


def _piece(piece: Piece) -> Markup:
    html = escape(piece.text)
    if piece.role == "syntax":
        html = Markup('<i class="syntax">{}</i>').format(html)
    elif piece.role == "escape":
        html = Markup('<abbr title="{}">{}</abbr>').format(_character_names(piece.text), html)
    elif piece.differs and _has_unseen_spaces(piece.text):
        html = html.replace(" ", Markup('<i class="space"> </i>'))
    return Markup("<mark>{}</mark>").format(html) if piece.differs else html


def _character_names(escapes: str) -> str:
    characters = dict.fromkeys(escapes.encode().decode("unicode_escape"))
    return ", ".join(unicodedata.name(character, "control character").lower() for character in characters)


def _has_unseen_spaces(text: str) -> bool:
    return text != " ".join(text.split())
