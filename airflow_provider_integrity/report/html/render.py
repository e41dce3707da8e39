"""Fill the templates, and work out for them what takes more than a template should do."""

import unicodedata
from base64 import b64encode
from collections.abc import Sequence
from functools import cache, partial
from hashlib import sha256
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ...model.conventions import SEVERITIES
from ...model.quantities import size
from ...model.result import Cell, Result
from ...model.spec import KINDS
from .. import escaping, findings, headlines, plans, tables, wording
from ..entries import Entry, SignOff
from ..escaping import Segment, cell_segments, printable
from ..findings import Timeline
from . import room, signoff

_CELL_WIDTH = 300
_LABEL_SPACING = {"wide": 0.1, "narrow": 0.27}
"""Of the axis's length: room for a date at the narrowest that each kind of screen gets."""


def render(results: Sequence[Result], header: str, css: str) -> str:
    summary = results.summary if isinstance(results, SignOff) else None
    ordered = signoff.worst_first(results.entries if isinstance(results, SignOff) else map(Entry, results))
    context = {"entries": ordered, "summary": summary, "shares": room.shares([entry.result for entry in ordered])}
    return fill("signoff.html" if summary or ordered[1:] else "single_result.html", header, css, context)


def fill(name: str, header: str, css: str, context: dict[str, Any], package: str = __package__) -> str:
    style = Markup(f"{_style()}\n{css}")  # it holds no users' text
    style_hash = Markup(b64encode(sha256(style.encode()).digest()).decode())
    return _environment(package).get_template(name).render(context, header=header, style=style, style_hash=style_hash)


@cache
def _style() -> str:
    return _environment(__package__).get_template("style.css").render()


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(__package__), PackageLoader(package)]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        KINDS=KINDS,
        SEVERITIES=SEVERITIES,
        labelled_ticks=labelled_ticks,
        numbered=partial(enumerate, start=1),
        script=script,
        setting_lines=setting_lines,
        findings=findings,
        room=room,
        signoff=signoff,
        pair_segments=partial(escaping.pair_segments, width=_CELL_WIDTH),
        further_reasons=headlines.further_reasons,
        headline_parts=headlines.headline_parts,
        table_sentence=headlines.table_sentence,
        plans=plans,
        tables=tables,
        wording=wording,
    )
    environment.filters.update(
        amount=escaping.amount,
        cell=cell,
        counted=wording.count,
        duration=wording.duration,
        marked=marked,
        moment=findings.moment,
        number="{:,}".format,
        size=size,
        percent="{:.2%}".format,
        setting=wording.setting,
    )
    environment.globals["parts"] = environment.get_template("parts.html").module
    return environment


def _visible(value: object) -> object:
    """Escaping stops markup, but not a right-to-left override or a NUL in a name."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def cell(value: Cell, width: int = 80) -> Markup:
    return marked(cell_segments(value, width))


def marked(segments: list[Segment]) -> Markup:
    return Markup("").join(map(_segment_html, segments))


def script(sql: str) -> Markup:
    """Line breaks stay, and other characters that cannot be seen are escaped."""
    return Markup("\n").join(printable(line) for line in sql.strip().split("\n"))


def setting_lines(value: object) -> list[str]:
    """A line for each aggregate, fact link and the like; one line for anything else."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return list(map(wording.setting, value))
    return [wording.setting(value)]


def labelled_ticks(timeline: Timeline, screen: str = "wide") -> list[tuple[float, str, str]]:
    """The position, date and time of as many as fit, starting with those that bound the damage."""
    damaged = {end for interval in timeline.damage for end in (interval.left, interval.right)}
    chosen: list[float] = []
    for position in sorted(timeline.ticks, key=lambda position: position not in damaged):
        if all(abs(position - other) >= _LABEL_SPACING[screen] for other in chosen):
            chosen.append(position)
    return [(position, *timeline.ticks[position].partition(" ")[::2]) for position in sorted(chosen)]


def _segment_html(segment: Segment) -> Markup:
    html = escape(segment.text)
    if segment.role == "syntax":
        html = Markup('<i class="syntax">{}</i>').format(html)
    elif segment.role == "escape":
        html = Markup('<abbr title="{}">{}</abbr>').format(_character_names(segment.text), html)
    elif segment.differs and _has_unseen_spaces(segment.text):
        html = html.replace(" ", Markup('<i class="space"> </i>'))
    return Markup("<mark>{}</mark>").format(html) if segment.differs else html


def _character_names(escapes: str) -> str:
    characters = dict.fromkeys(escapes.encode().decode("unicode_escape"))
    return ", ".join(unicodedata.name(character, "control character").lower() for character in characters)


def _has_unseen_spaces(text: str) -> bool:
    return text != " ".join(text.split())
