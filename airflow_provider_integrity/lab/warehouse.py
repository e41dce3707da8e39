"""Make the lab's healthy warehouse."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import duckdb

from ..model.errors import InputError, RefusedError
from ..model.settings import Settings
from ..probe.session import Session
from ..probe.sql import name, verbatim
from ..storage.files import staged
from .daily_loads import Warehouse, replay
from .ground_truth import GroundTruth, conventions_path, conventions_text, is_signed, read_record, write_record
from .tables import write_warehouse

DEFAULT_MEMBERS = 500
MIN_MEMBERS, MAX_MEMBERS = 10, 100_000


@dataclass(frozen=True)
class Lab:
    database: Path
    conventions: Path
    versions: int
    facts: int
    defects: int = 0


def seed(
    database: str | os.PathLike[str], *, members: int = DEFAULT_MEMBERS, seed: int = 0, settings: Settings | None = None
) -> Lab:
    """Write a healthy warehouse to a `.duckdb` file, and its conventions to a `.yml` file of the same name.

    It replaces an earlier lab, and nothing else.
    """
    path = Path(database)
    if path.suffix.lower() != ".duckdb":
        raise InputError(f"The lab's database is a file whose name ends in .duckdb, which {path} is not.")
    if not MIN_MEMBERS <= members <= MAX_MEMBERS:
        raise InputError(f"The number of members must be from {MIN_MEMBERS} to {MAX_MEMBERS:,}.")
    return publish(path, replay(members, seed), GroundTruth(members, seed), settings)


def publish(path: Path, warehouse: Warehouse, record: GroundTruth, settings: Settings | None) -> Lab:
    """Write the tables, the record and the conventions, in place of an earlier lab's. An error changes nothing."""
    if conventions_path(path).exists() and not is_signed(conventions_path(path)):
        raise RefusedError(f"{conventions_path(path)} is there already, and is not the lab's. Choose another name.")
    earlier = read_record(path, settings).defects if path.exists() else []
    stale = {finding.dimension for defect in earlier for finding in defect.findings} - set(warehouse.dimensions)
    dimensions = list(warehouse.dimensions.values())
    with staged(conventions_path(path)) as conventions, ExitStack() as stack:
        conventions.write_text(conventions_text([dimension.design for dimension in dimensions]))
        file = path if path.exists() else _empty_database(stack.enter_context(staged(path)))
        session = stack.enter_context(Session(settings))
        session.run(lambda: _write(session, file, warehouse, record, stale))
    versions = sum(len(member.versions) for dimension in dimensions for member in dimension.everyone)
    return Lab(path, conventions_path(path), versions, sum(map(len, warehouse.facts.values())), len(record.defects))


def _empty_database(path: Path) -> Path:
    path.unlink(missing_ok=True)
    duckdb.connect(path).close()
    return path


def _write(session: Session, file: Path, warehouse: Warehouse, record: GroundTruth, stale: set[str]) -> None:
    engine = session.workspace.attach(file, writable=True)
    engine.rows(verbatim("BEGIN"))
    for table in stale:
        engine.rows(engine.native("DROP TABLE IF EXISTS {table}", table=name(table)))
    write_warehouse(engine, warehouse)
    write_record(engine, record)
    engine.rows(verbatim("COMMIT"))
    engine.rows(verbatim("CHECKPOINT"))
