"""The passwords that a command line holds. Its words say where a URL ends, which running text does not."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from ..model.errors import without_secrets

_URL_PASSWORD = re.compile(r"(://[^/:]*:)(.+)@", re.DOTALL)
_SHORTEST_BARE_PASSWORD = 4
"""A shorter one is blanked only in its URL, or it would take ordinary words with it."""


def blanked(word: str) -> str:
    return without_secrets(_URL_PASSWORD.sub(r"\1***@", word))


def without_passwords(text: str, words: Sequence[str]) -> str:
    """A message may quote a password inside its URL and, if it is a driver's, outside of it."""
    for password in (found[2] for found in map(_URL_PASSWORD.search, words) if found):
        for spelling in (password, repr(password)[1:-1], unquote(password)):
            text = text.replace(f":{spelling}@", ":***@")
            if len(password) >= _SHORTEST_BARE_PASSWORD:
                text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", text)
    return without_secrets(text)
