"""Every difference or finding of a run, past the listing cap, as a baseline keeps it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

CountedHash = tuple[int, int]
"""A damaged row or cell: its hash, and how many times it is there."""
_MOST_HASHES = 100_000


def extent_of(hashes: Iterable[CountedHash]) -> str:
    """All that is wrong with one subject, as text: a checksum, then each hash, unless there are too many."""
    checksum = 0
    words: list[str] = []
    for hashed, times in hashes:
        checksum += hashed * times
        if len(words) <= _MOST_HASHES:
            words.append(f"{hashed:x}" if times == 1 else f"{hashed:x}*{times}")
    whole = f"{checksum:x}"
    return whole if len(words) > _MOST_HASHES or words == [whole] else " ".join([whole, *sorted(words)])


def is_within(extent: str, known: str) -> bool:
    """Whether damage is the same as it was, or is a part of that."""
    if extent.partition(" ")[0] == known.partition(" ")[0]:
        return True
    before = _hash_counts(known)
    return all(times <= before.get(hashed, 0) for hashed, times in _hash_counts(extent).items())


def _hash_counts(extent: str) -> dict[str, int]:
    whole, *words = extent.split(" ")
    return {hashed: int(times or 1) for hashed, _, times in (word.partition("*") for word in words or [whole])}


@dataclass(frozen=True, slots=True)
class BaselineEntry:
    """Holds hashes only, so a baseline discloses no data."""

    scope: str
    """What had to run for it to be seen: a dimension's check, or a reconcile's columns and filters."""
    signature: str
    """A coarser `extent`, which is all that release 1.0 records and reads. It must stay as that one computes it."""
    category: str
    """The kind of difference, `aggregate`, or the finding's severity."""
    extent: str = ""
    """See `extent_of`."""
    derived: bool = False
    """It follows from other entries of this run, none of which is new. Not stored."""


@dataclass(frozen=True)
class RunEntries:
    subject: str
    """What was checked. A baseline of another subject does not apply."""
    entries: dict[str, BaselineEntry]
    """By id, which stays the same from run to run."""
    listed: list[str]
    """The id of each difference or finding that the result lists, in its order."""
    covers: Callable[[str, BaselineEntry], bool]
    """Whether this run would have seen an earlier entry, given its id."""
    fails: Callable[[list[BaselineEntry]], bool]
    """Whether the run would be divergent if it had only these entries."""
