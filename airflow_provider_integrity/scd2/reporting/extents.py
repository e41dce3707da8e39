"""All that is wrong in each finding, so that a baseline can tell damage that grew or changed from what it knows."""

from collections import Counter, defaultdict
from dataclasses import replace

from ...model.ledger import Piece, extent_of
from ...probe.sql import Node, number, sql
from ...probe.types import ColumnType, Kind
from ..examining.damage_table import damage_table
from ..examining.examination import Examination
from ..examining.pieces import cells_hash
from ..finding_ids import digest
from ..queries.nodes import at, col
from ..queries.runner import QueryRunner, whole

_MOST_PIECES = 1_000_000
"""Of one dimension. Past it, the largest findings have only their checksums."""
_HASH = ColumnType(Kind.INTEGER, "BIGINT", 19)
_PIECES = """
SELECT id, piece, SUM(times) AS times
FROM (SELECT id, $piece AS piece, CAST(times AS BIGINT) AS times FROM $damage) AS p GROUP BY id, piece
"""
_CHECKSUMS = """
SELECT id, SUM(CAST(piece AS DECIMAL(19, 0)) * CAST(times AS DECIMAL(19, 0))), COUNT(*), MAX(times)
FROM $pieces GROUP BY id
"""
_LISTED = """
SELECT id, piece, times FROM (SELECT p.*, COUNT(*) OVER (PARTITION BY id) AS siblings FROM $pieces) AS p
WHERE siblings <= $most AND (siblings > 1 OR times > 1)
"""


def find_extents(examination: Examination) -> dict[str, str]:
    """By the finding's id."""
    extents = {id_: note.extent or digest(note.message) for id_, note in examination.notes.items()}
    if examination.damage is None:
        return extents
    runner, pieces = _pieces(examination)
    id_of, sizes = examination.runner.ids.id_of, Counter[int]()
    for id_, checksum, size, times in runner.stream(sql(_CHECKSUMS, pieces=at(pieces, "p"))):
        extents[id_of(id_)] = f"{whole(checksum):x}"
        if size > 1 or whole(times) > 1:
            sizes[size] += 1
    listed: dict[str, list[Piece]] = defaultdict(list)
    if most := _largest_listed(sizes):
        for id_, piece, times in runner.stream(sql(_LISTED, pieces=at(pieces, "p"), most=number(most))):
            listed[id_of(id_)].append((whole(piece), whole(times)))
    return extents | {id_: extent_of(own) for id_, own in listed.items()}


def _pieces(examination: Examination) -> tuple[QueryRunner, Node]:
    audited = examination.runner
    damage = damage_table(examination.evidence, examination.targets, examination.selection, audited, itemised=True)
    assert damage is not None
    runner, damage = audited.with_md5(damage)
    engine, cells = runner.engine, cells_hash(audited.engine, runner.engine)
    axis = replace(examination.bound.axis, engine=engine)
    window = [axis.text(col(edge)) for edge in ("from_at", "to_at")]
    piece = engine.portable_hash([col("member"), col("pointer"), *window, engine.text(cells, _HASH)])
    return runner, runner.keep("pieces", sql(_PIECES, piece=piece, damage=at(damage, "d")))


def _largest_listed(sizes: Counter[int]) -> int:
    """Given how many findings there are of each size, the largest whose pieces there is room for."""
    room, largest = _MOST_PIECES, 0
    for size, findings in sorted(sizes.items()):
        if (room := room - size * findings) < 0:
            break
        largest = size
    return largest
