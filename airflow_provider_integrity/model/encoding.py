"""The encoding of a text file: a spec, conventions or data."""

import math

from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

WITH_BOM = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "utf_32": "utf-32"}


def detect_encoding(sample: bytes, utf16_within: int) -> str:
    """One of the documented encodings. The caller must decode strictly, since the bytes may be valid in none.

    Nearly any bytes are valid UTF-16, so with no BOM it takes zero bytes among the first `utf16_within` to show it.
    """
    if marked := WITH_BOM.get(identify_sig_or_bom(sample)[0] or ""):
        return marked  # also if the rest is damaged, which `from_bytes` would read as Windows-1252
    start = sample[:utf16_within]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) // 8, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    # The library's threshold and ranking favour prose, and misread codes and symbols. Valid UTF-8 always wins.
    matches = from_bytes(sample, cp_isolation=["utf_8", "cp1252"], threshold=math.inf, preemptive_behaviour=False)
    return "windows-1252" if [match.encoding for match in matches] == ["cp1252"] else "utf-8"


def decode_document(data: bytes, errors: str = "strict") -> str:
    return data.decode(detect_encoding(data, utf16_within=2), errors)  # YAML starts with an ASCII character
