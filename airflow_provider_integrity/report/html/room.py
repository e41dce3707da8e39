"""How many items each result may list on a page that it shares."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...model.database_result import DatabaseResult
from ...model.result import Result
from ...model.sync_result import SyncResult
from .signoff import urgency

# A browser stays quick with this many differences or findings. The JSON report has the rest.
_MOST_LISTED = 2000
_FEWEST_PER_RESULT = 10
_MOST_UNFOLDED = 20
SCRIPT_PER_ITEM = 500
"""A script takes the room of one item for so many characters."""
_LISTINGS = ("differences", "findings", "incidents", "samples", "left", "tables")
T = TypeVar("T")


def shares(results: Sequence[Result], room: int = _MOST_LISTED) -> list[int]:
    """The worse results are served first. Equal ones share evenly, and what one does not need goes to the others."""
    needs, given = list(map(_need, results)), [0] * len(results)
    ranks = list(map(urgency, results))
    for rank in sorted(set(ranks)):
        waiting = sorted((index for index, own in enumerate(ranks) if own == rank), key=needs.__getitem__)
        for served, index in enumerate(waiting):
            given[index] = min(needs[index], room // (len(waiting) - served))
            room -= given[index]
    return [max(share, _FEWEST_PER_RESULT) for share in given]


def folded(items: Sequence[T], is_clean: Callable[[T], bool]) -> tuple[list[tuple[int, T]], list[tuple[int, T]]]:
    """Those to show and those to fold away, each with its number."""
    numbered = list(enumerate(items, 1))
    clean = [pair for pair in numbered if is_clean(pair[1])]
    if len(clean) <= _MOST_UNFOLDED:
        return numbered, []
    return [pair for pair in numbered if not is_clean(pair[1])], clean


def _need(result: Result) -> int:
    if isinstance(result, DatabaseResult):
        return sum(_need(table.report) for table in result.tables if table.report)
    keys = [len(left.keys) * len(result.left) for left in result.left] if isinstance(result, SyncResult) else []
    script = -(-len(getattr(result, "sql", None) or "") // SCRIPT_PER_ITEM)
    return max(script, *keys, *(len(getattr(result, name, ())) for name in _LISTINGS))
