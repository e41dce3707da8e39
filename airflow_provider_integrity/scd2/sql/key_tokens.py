"""A whole key as one text, its token."""

from collections.abc import Iterable, Sequence

from ...probe.engines.base import Engine
from ...probe.sql import Node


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
    return "~".join(part.replace("~!", "|") for part in field.split("~~"))
