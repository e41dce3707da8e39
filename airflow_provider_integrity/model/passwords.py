"""Keep passwords out of logs, errors and reports."""

import re
from collections.abc import Iterable
from typing import Literal
from urllib.parse import quote, unquote

_Bare = Literal["word", "anywhere", "nowhere"]
# In running text, a URL or a setting ends at a space. A passphrase may hold spaces, until it is blanked.
_URL_PASSWORD = re.compile(r"(://[^/:\s]*:)\S*@")
_NAMES = r"(?:pass(?:word|wd|code|phrase)|pwd|secret|token|private_key)\w*="
_NAMED_SECRET = re.compile(rf"(?i)((passphrase\w*=(?!\*\*\*))|{_NAMES})(?(2)[^&\n]+|[^&\s]+)")
# People paste passwords unescaped, so a login runs to the last @. A URL that went through `Path` has lost a slash.
_LOGIN = re.compile(r"(\w\w://?)([^/:\n]*:)(.+)@")
_SETTING = re.compile(rf"(?i)[?&](\w*{_NAMES})([^&\n]+)")
# Spark Connect's options follow semicolons, and any of them may be a header for a proxy.
_SPARK_SETTING = re.compile(r"(?i);([\w-]*(?:token|secret|password|key|authorization)[\w-]*=)([^;\n]+)")
_SHORTEST_BARE_PASSWORD = 4
"""A shorter one is blanked only in its URL, or it would take ordinary words with it."""


def passwords_in(*arguments: str) -> list[tuple[str, str]]:
    """Each as what leads up to it, such as `user:` or `password=`, and the password."""
    patterns = (_SETTING, _LOGIN, _SPARK_SETTING)
    return [found[-2:] for text in arguments for pattern in patterns for found in pattern.findall(text)]


def without_secrets(text: str, known: Iterable[tuple[str, str]] = (), *, bare: _Bare = "word") -> str:
    """Blank the password of any URL or `password=...` setting, and those that are known, also if they are escaped.

    A driver may quote a password outside its URL. `bare` says where it is looked for there.
    """
    for lead, password in known:
        for variant in (password, repr(password)[1:-1], unquote(password), quote(password, safe="", errors="replace")):
            text = text.replace(lead + variant, f"{lead}***")
            if bare != "nowhere" and len(password) >= _SHORTEST_BARE_PASSWORD:
                found = re.escape(variant)
                text = re.sub(rf"(?<!\w){found}(?!\w)" if bare == "word" else found, "***", text)
    return _NAMED_SECRET.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", text))


def blanked(argument: str) -> str:
    """A URL that is still of use: its user or database stays, even if the password is the same word."""
    return without_secrets(argument, passwords_in(argument), bare="nowhere")


def without_login(url: str) -> str:
    return _LOGIN.sub(r"\1", url)
