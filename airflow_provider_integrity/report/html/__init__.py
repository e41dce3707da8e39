"""One self-contained page: no script, no request, and users' text only ever as text."""

from collections.abc import Sequence

from ...model.errors import InputError
from ...model.result import Result


def render_html(results: Result | Sequence[Result]) -> str:
    """The report of one result, or the sign-off page of several."""
    from .render import render  # jinja2 is too slow to import for runs that write no page

    results = [results] if isinstance(results, Result) else list(results)
    if not results:
        raise InputError("There is no report to render. Give at least one.")
    return render(results)
