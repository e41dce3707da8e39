"""Fill the templates."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ...model.result import Result
from ...model.spec import KINDS
from .. import escaping, findings, recorded_options, timeline, verdict, wording
from . import figures, signoff

# A browser stays quick with this many differences or findings. The JSON report has the rest.
_MOST_LISTED = 2000
_FEWEST_PER_RESULT = 10


def render(results: list[Result]) -> str:
    # The style sheet is a file of this package, not users' text.
    style = Markup(files(__package__).joinpath("templates/style.css").read_text(encoding="utf-8"))
    template = _environment().get_template("report.html" if len(results) == 1 else "signoff.html")
    return template.render(
        results=results,
        most=max(_MOST_LISTED // len(results), _FEWEST_PER_RESULT),
        style=style,
        style_hash=Markup(b64encode(sha256(style.encode()).digest()).decode()),
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        KINDS=KINDS,
        figures=figures,
        findings=findings,
        further_reasons=verdict.further_reasons,
        in_use=recorded_options.in_use,
        lay_out=timeline.lay_out,
        leniency=recorded_options.leniency,
        signoff=signoff,
        spell_pair=escaping.spell_pair,
        summarize=verdict.summarize,
        wording=wording,
    )
    environment.filters.update(
        amount=escaping.amount,
        cell=figures.cell,
        counted=wording.count,
        duration=wording.duration,
        marked=figures.marked,
        moment=timeline.moment,
        number="{:,}".format,
        percent="{:.2%}".format,
        setting=recorded_options.setting,
    )
    return environment


def _visible(value: object) -> object:
    """Escaping stops markup, but not a right-to-left override or a NUL in a name."""
    return escaping.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
