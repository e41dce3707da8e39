"""Keep the passwords of a command line out of what the command writes."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from ..model.errors import without_secrets
from ..model.passwords import passwords_in

_SHORTEST_BARE_PASSWORD = 4
"""A shorter one is blanked only in its URL, or it would take ordinary words with it."""


def without_passwords(text: str, words: Sequence[str]) -> str:
    """A message may quote a password inside its URL and, if it is a driver's, outside of it."""
    for lead, password in (found for word in words for found in passwords_in(word)):
        for spelling in (password, repr(password)[1:-1], unquote(password)):
            text = text.replace(lead + spelling, f"{lead}***")
            if len(password) >= _SHORTEST_BARE_PASSWORD:
                text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", text)
    return without_secrets(text)
