"""How a page, a download, a refusal and the frame around them are sent."""

import re
from base64 import b64encode
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from .. import report
from ..model.result import Result
from ..report.headlines import Headline
from . import URL_PREFIX
from .history import short
from .link import Links, base_url
from .standing import GROUPS

_HEADERS = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}
# Whatever shows users' data runs no script, and so cannot reach Airflow's API.
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'self';"
    " frame-ancestors 'self'"
)
_MEDIA_TYPES = {"json": "application/json", "sql": "text/plain", "csv": "text/csv"}
_REFUSALS = {
    400: "Not a valid address",
    401: "Not logged in",
    403: "Not allowed",
    404: "Not found",
}


def page(template: str, status: int = 200, **context: Any) -> HTMLResponse:
    return _html(_fill(template, context), status)


def report_page(results: Sequence[Result], **context: Any) -> HTMLResponse:
    header = Markup(_fill("report_bar.html", context))
    return _html(report.render_html(results, header=header, css=_asset("home.css")), 200)


def download(name: str, kind: str, text: str) -> Response:
    disposition = f'attachment; filename="{re.sub(r"[^A-Za-z0-9_.-]+", "_", name)}.{kind}"'
    headers = {**_HEADERS, "Content-Disposition": disposition, "Content-Security-Policy": "sandbox"}
    # The mark tells a spreadsheet that the file is UTF-8.
    return Response(text.encode("utf-8-sig" if kind == "csv" else "utf-8"), 200, headers, _MEDIA_TYPES[kind])


def refusal(request: Request, status: int, sentence: str) -> Response:
    """A browser that is not logged in goes to the login, and comes back."""
    login = None
    if status == 401:
        origin = urlsplit(base_url()) if "://" in base_url() else request.url
        # In hex, since the login of Airflow 3.1 cuts an address at its first &.
        here = f"{origin.scheme}://{origin.netloc}{Links().home}back/{(own_path(request) or '?').encode().hex()}"
        login = f"{Links().root}/api/v2/auth/login?{urlencode({'next': here})}"
        if "text/html" in request.headers.get("accept", ""):
            return RedirectResponse(login, headers=_HEADERS)
    headline = Headline(_REFUSALS.get(status, "This page cannot be shown"), "warn", sentence)
    return page("notice.html", status, headline=headline, login=login, ti=None)


def back(in_hex: str) -> Response:
    """To the page that sent a reader to the login. Whatever was given, it is one of ours."""
    path, mark, query = bytes.fromhex(in_hex).decode(errors="replace").partition("?")
    if {".", ".."} & set(re.split(r"[/\\]", unquote(path))):
        path = ""
    return RedirectResponse(f"{Links().home}{path}{mark}{query}", headers=_HEADERS)


def own_path(request: Request) -> str:
    """What follows our prefix in the address, as it was sent."""
    path: str = request.scope["raw_path"].decode("latin-1").removeprefix(Links().root + URL_PREFIX)
    return path.removeprefix(URL_PREFIX).lstrip("/") + f"?{request.url.query}" * bool(request.url.query)


def frame() -> HTMLResponse:
    """What Airflow's own frame holds. It has our only script, and none of the data."""
    script = _asset("frame.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = f"{_POLICY}; script-src 'sha256-{digest}'; frame-src 'self'"
    html = _asset("frame.html").replace("<script></script>", f"<script>{script}</script>")
    return HTMLResponse(html, headers={**_HEADERS, "Content-Security-Policy": policy})


def _fill(template: str, context: dict[str, Any]) -> str:
    shared: dict[str, Any] = {"links": Links(), "GROUPS": GROUPS, "ago": _ago, "short": short}
    return report.render_template(__package__, template, css=_asset("home.css"), **shared, **context)


def _html(text: str, status: int) -> HTMLResponse:
    return HTMLResponse(text, status, {**_HEADERS, "Content-Security-Policy": _POLICY})


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _ago(moment: datetime) -> str:
    minutes = int((datetime.now(UTC) - moment).total_seconds() // 60)
    if minutes < 120:
        return f"{minutes} min ago" if minutes > 0 else "just now"
    return f"{minutes // 60} hours ago" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days ago"
