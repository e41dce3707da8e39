"""Plant defects in a seeded warehouse. The truth is what was planted: no check is run to learn it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

from ..model.errors import InputError, RefusedError, nearest
from ..model.settings import Settings
from .daily_loads import LoadedDimension, Member, Warehouse, replay
from .member_defects import MEMBER_DEFECTS, MemberEditor, UnsuitableError
from .table_defects import TABLE_DEFECTS
from .warehouse import Defect, FindingIdentity, GroundTruth, Lab, read_truth, write_lab

DEFECT_KINDS = (*MEMBER_DEFECTS, *TABLE_DEFECTS)
_MOST_DAMAGED = 1 / 3
"""Of a dimension's members. Past it, defects of single members could add up to a defect of the table."""


def corrupt(
    database: str | os.PathLike[str],
    *,
    copies: int = 5,
    only: Sequence[str] = (),
    seed: int = 0,
    force: bool = False,
    settings: Settings | None = None,
) -> Lab:
    """Plant each kind of defect `copies` times in each dimension that can take it, each in a member of its own.

    The lab's tables are rebuilt from their seed first, so that the truth holds whatever was done to them since.
    """
    path = Path(database)
    if unknown := next((kind for kind in only if kind not in DEFECT_KINDS), None):
        raise InputError(f"There is no kind of defect {unknown!r}. {nearest(unknown, DEFECT_KINDS)}")
    if copies < 1:
        raise InputError("The number of copies must be 1 or more.")
    truth = read_truth(path, settings)
    if truth.defects and not force:
        raise RefusedError(
            f"{path} has had {len(truth.defects):,} defects planted already. To start again, add --force."
        )
    warehouse = replay(truth.members, truth.seed)
    defects = _plant(warehouse, only or DEFECT_KINDS, copies, Random(seed))
    return write_lab(path, warehouse, GroundTruth(truth.members, truth.seed, defects), settings)


def _plant(warehouse: Warehouse, kinds: Sequence[str], copies: int, random: Random) -> list[Defect]:
    dimensions = list(warehouse.dimensions.values())
    # First, while the dimensions that they copy are healthy.
    defects = [Defect(kind, [damage(warehouse)]) for kind, damage in TABLE_DEFECTS.items() if kind in kinds]
    for dimension in dimensions:
        defects += _plant_in(dimension, [kind for kind in MEMBER_DEFECTS if kind in kinds], copies, random)
    return defects


def _plant_in(dimension: LoadedDimension, kinds: Sequence[str], copies: int, random: Random) -> Iterator[Defect]:
    healthy = random.sample(dimension.members, len(dimension.members))
    spared = len(healthy) * (1 - _MOST_DAMAGED)
    for _ in range(copies):
        planted = {kind: _plant_once(MEMBER_DEFECTS[kind], dimension, healthy, random) for kind in kinds}
        if len(healthy) < spared:
            raise InputError("That would damage over a third of the members. Seed more members, or plant fewer copies.")
        yield from (Defect(kind, findings) for kind, findings in planted.items() if findings)
        if not (kinds := [kind for kind in kinds if planted[kind]]):
            return


def _plant_once(
    damage: Callable[[MemberEditor], None], dimension: LoadedDimension, healthy: list[Member], random: Random
) -> list[FindingIdentity]:
    """Damage the first member that suits, and take it out of `healthy`. No findings means that none suits."""
    for index, member in enumerate(healthy):
        with suppress(UnsuitableError):
            editor = MemberEditor(dimension, member, random)
            damage(editor)
            del healthy[index]
            return editor.findings
    return []
