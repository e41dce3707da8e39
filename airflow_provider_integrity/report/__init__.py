"""A result as text, JSON, HTML or an XCom value."""

from .disclosure import LEVELS, check_level, disclosed
from .headlines import headline
from .html import render_html, render_template
from .json import load_report, parse_report, render_json
from .keys_csv import differing_keys_csv
from .text.render import print_explanation, print_text, render_explanation, render_text
from .xcom import xcom_payload

__all__ = [
    "LEVELS",
    "check_level",
    "differing_keys_csv",
    "disclosed",
    "headline",
    "load_report",
    "parse_report",
    "print_explanation",
    "print_text",
    "render_explanation",
    "render_html",
    "render_json",
    "render_template",
    "render_text",
    "xcom_payload",
]
