"""One self-contained page: no script, no request, and users' text only ever as text."""

from collections.abc import Sequence
from typing import Any

from ...model.errors import InputError
from ...model.result import Result


def render_html(results: Result | Sequence[Result], *, header: str = "", css: str = "") -> str:
    """The report of one result, or the sign-off page of several.

    `header` stands atop the page: as markup if it is a `markupsafe.Markup`, and otherwise as text. `css` is trusted,
    and joins the page's one style sheet, since the page's policy allows no other and no `style` attribute.
    """
    from .render import render  # jinja2 is too slow to import for runs that write no page

    results = [results] if isinstance(results, Result) else results
    if not results:
        raise InputError("There is no report to render. Give at least one.")
    return render(results, header, css)


def render_template(package: str, name: str, /, *, header: str = "", css: str = "", **context: Any) -> str:
    """Fill a template in another package's `templates` folder, with the reports' filters and their macros, `parts`.

    It may extend `base.html`, whose blocks are `title`, `masthead`, `main`, `footer` and `form_action`.
    """
    from .render import fill

    return fill(name, header, css, context, package)
