"""A finding's id: a hash of its dimension, check and subject, the same on any engine and in Python."""

import json
import re
from typing import NamedTuple

from ..probe.engines.base import text_digest

ID_DIGITS = 15


class FindingType(NamedTuple):
    """A check, with its column or fact table. That and a key identify a finding."""

    check: str
    column: str | None = None
    fact_table: str | None = None

    def prefix(self, dimension: str) -> str:
        """What comes before the subject's token in the text that an id is the hash of."""
        return digest(json.dumps([dimension, *self]))

    def finding_id(self, dimension: str, subject: str = "") -> str:
        return digest(self.prefix(dimension) + subject)


class IdNumbers:
    """The numbers that stand for ids in SQL. Each is the id itself, unless the engine has no MD5 to compute that."""

    def __init__(self) -> None:
        self._ids: dict[int, str] = {}
        self._numbers: dict[str, int] = {}

    def add(self, number: object, text: str) -> None:
        """Note the number that the engine makes of the text that an id is the hash of."""
        id_, whole = digest(text), int(str(number))
        self._ids[whole], self._numbers[id_] = id_, whole

    def id_of(self, number: object) -> str:
        return self._ids.get(int(str(number))) or in_hex(number)

    def number_of(self, id_: str) -> int:
        return self._numbers.get(id_, int(id_, 16))


def digest(text: str) -> str:
    """The MD5 that `Engine.digest` gives, in hex."""
    return in_hex(text_digest(text))


def in_hex(hashed: object) -> str:
    return f"{int(str(hashed)):0{ID_DIGITS}x}"


def is_id(text: str) -> bool:
    return re.fullmatch(f"[0-9a-f]{{{ID_DIGITS}}}", text) is not None
