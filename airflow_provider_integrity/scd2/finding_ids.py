"""A finding's id: a hash of its dimension, check and subject, the same in SQL on any engine and in Python."""

import hashlib
import json
import re
from typing import NamedTuple

ID_DIGITS = 15


class Topic(NamedTuple):
    """What a finding is about, short of its key."""

    check: str
    column: str | None = None
    fact_table: str | None = None

    def prefix(self, dimension: str) -> str:
        """What comes before the subject's token in the text that an id is the hash of."""
        return digest(json.dumps([dimension, *self]))

    def finding_id(self, dimension: str, subject: str = "") -> str:
        return digest(self.prefix(dimension) + subject)


def digest(text: str) -> str:
    """`Engine.digest`, in hex."""
    return hashlib.md5(text.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()[:ID_DIGITS]


def in_hex(hashed: object) -> str:
    return f"{int(str(hashed)):0{ID_DIGITS}x}"


def is_id(text: str) -> bool:
    return re.fullmatch(f"[0-9a-f]{{{ID_DIGITS}}}", text) is not None
