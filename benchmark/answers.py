"""Answers in a form that every contender can give and the ground truth can be held against."""

import hashlib
from collections.abc import Iterable


def keys_answer(keys: Iterable[object]) -> str:
    """How many distinct keys differ, and a digest of which."""
    texts = sorted({str(key) for key in keys})
    return f"{len(texts)} keys {hashlib.sha256(' '.join(texts).encode()).hexdigest()[:12]}"


CLEAN = keys_answer([])
