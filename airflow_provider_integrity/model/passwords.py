"""The passwords in one argument. Unlike running text, an argument says where its URL ends."""

import re

from .errors import without_secrets

# People paste passwords unescaped, so a login runs to the last @. A URL that went through `Path` has lost a slash.
_LOGIN = re.compile(r"(\w\w://?)([^/:\n]*:)(.+)@")
_SETTING = re.compile(r"(?i)[?&](\w*(?:pass(?:word|wd|code|phrase)|pwd|secret|token|private_key)\w*=)([^&\n]+)")


def passwords_in(argument: str) -> list[tuple[str, str]]:
    """Each as what leads up to it, such as `user:` or `password=`, and the password."""
    return [*_SETTING.findall(argument), *((user, password) for _, user, password in _LOGIN.findall(argument))]


def blanked(argument: str) -> str:
    for lead, password in passwords_in(argument):
        argument = argument.replace(lead + password, f"{lead}***")
    return without_secrets(argument)


def without_login(url: str) -> str:
    return _LOGIN.sub(r"\1", url)
