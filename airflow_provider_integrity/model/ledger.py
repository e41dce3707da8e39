"""Every difference or finding of a run, past the listing cap, in the form that a baseline keeps."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Entry:
    """Holds hashes only, so a baseline discloses no data."""

    scope: str
    """What had to run for it to be seen: a dimension's check, or a reconcile's columns and filters."""
    signature: str
    """Changes when the subject goes wrong in another way."""
    category: str
    """The kind of difference, `aggregate`, or the finding's severity."""


@dataclass(frozen=True)
class Ledger:
    subject: str
    """What was checked. A baseline of another subject does not apply."""
    entries: dict[str, Entry]
    """By id, which stays the same from run to run."""
    listed: list[str]
    """The id of each difference or finding that the result lists, in its order."""
    covers: Callable[[str, Entry], bool]
    """Whether this run would have seen an earlier entry, given its id."""
    fails: Callable[[list[Entry]], bool]
    """Whether the run would be divergent if it had only these entries."""
