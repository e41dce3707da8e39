"""A finding's id: a hash of its dimension, check and subject, the same in SQL on any engine and in Python."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..probe.engines.base import Engine
from ..probe.sql import Node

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


def token(engine: Engine, texts: Sequence[Node]) -> Node:
    """A whole key as one text that is never NULL."""
    return engine.exact_text(engine.concat([engine.field(text) for text in texts]))


def token_of(texts: Iterable[str | None]) -> str:
    """`token`, in Python."""
    return "".join("~N|" if text is None else text.replace("~", "~~").replace("|", "~!") + "|" for text in texts)


def texts_of(key: str) -> list[str | None]:
    """The canonical texts in a token."""
    return [None if field == "~N" else _unescaped(field) for field in key.split("|")[:-1]]


def _unescaped(field: str) -> str:
    return "~".join(piece.replace("~!", "|") for piece in field.split("~~"))
