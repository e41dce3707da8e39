"""Users' text in a CSV file must not become a formula when a spreadsheet opens it."""

import re

FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
PLAIN_NUMBER = r"-\d+(\.\d+)?"


def formula_escaped(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean text."""
    return f"'{text}" if re.match(FORMULA_START, text) and not re.fullmatch(PLAIN_NUMBER, text, re.ASCII) else text
