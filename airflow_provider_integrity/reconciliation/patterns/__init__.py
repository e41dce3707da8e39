"""Say why: the patterns in the differences, each as a sentence with its count."""

from collections.abc import Sequence

from ...model.reconcile_result import Pattern
from ..checksums import Scan
from ..diff.differences import Differences
from .cells import cell_patterns
from .rows import row_patterns

_MAX_COLUMNS = 20


def find_patterns(differences: Differences, scans: Sequence[Scan]) -> list[Pattern]:
    """A pattern that one row shows by itself (NULL became '') is counted. One that needs a parameter (2 hours later,
    cut at 50, one date) could be chance in some of the rows, so it is claimed only if all of them show it.

    A rule is offered only if it works, and accepts no more than the pattern. A wider one would hide the next damage.
    """
    patterns = list(row_patterns(differences, scans))
    for name in list(differences.listed.counts.column_counts)[:_MAX_COLUMNS]:
        patterns += cell_patterns(differences.listed, name)
    return sorted(patterns, key=lambda pattern: -pattern.count)
