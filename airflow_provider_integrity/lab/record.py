"""What a lab database knows about itself: how it was seeded, and what was planted in it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..model.errors import InputError, RefusedError
from ..probe.engines.base import Engine
from ..probe.opening import open_database
from ..probe.session import Session
from ..probe.sql import verbatim
from .designs import Design, declaration
from .tables import write_table

FORMAT = 1
SIGNATURE = "# Written by `integrity lab`.\n"
_ABOUT = {"format": "INTEGER", "members": "INTEGER", "seed": "BIGINT"}
_TRUTH = {
    "defect": "INTEGER",
    "planted": "VARCHAR",
    "check_id": "VARCHAR",
    "dimension": "VARCHAR",
    "subject": "VARCHAR",
    "column_name": "VARCHAR",
    "fact_table": "VARCHAR",
}


@dataclass(frozen=True)
class Expected:
    """A finding that a planted defect must cause."""

    defect: int
    planted: str
    """The kind of defect."""
    check_id: str
    dimension: str
    subject: str
    """The finding's key, from `subject_text`."""
    column_name: str | None = None
    fact_table: str | None = None


@dataclass(frozen=True)
class Record:
    members: int
    seed: int
    truth: list[Expected] = field(default_factory=list)

    @property
    def defects(self) -> int:
        return len({expected.defect for expected in self.truth})


def subject_text(key: dict[str, Any] | None) -> str:
    return json.dumps(key, sort_keys=True)


def is_signed(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(SIGNATURE.encode())


def conventions_path(database: Path) -> Path:
    return database.with_suffix(".yml")


def conventions_text(designs: list[Design]) -> str:
    content = {"format": 1, "dimensions": {design.name: declaration(design) for design in designs}}
    return SIGNATURE + yaml.safe_dump(content, sort_keys=False, default_flow_style=None)


def write_record(engine: Engine, record: Record) -> None:
    engine.rows(verbatim("CREATE SCHEMA IF NOT EXISTS integrity_lab"))
    write_table(engine, "integrity_lab.about", _ABOUT, [{"format": FORMAT, **vars(record)}])
    write_table(engine, "integrity_lab.truth", _TRUTH, map(asdict, record.truth))


def read_record(session: Session, database: Path) -> Record:
    """Refuses, having opened it read-only at most, any database that `seed` did not make."""
    refusal = RefusedError(f"{database} was not made by `integrity lab seed`, so the lab leaves it alone.")
    if database.suffix.lower() != ".duckdb":
        raise refusal
    if not database.exists():
        raise InputError(f"There is no database at {database}. Make one with `integrity lab seed`.")
    engine = open_database(session, database)
    if not {("integrity_lab", "about"), ("integrity_lab", "truth")} <= {parts[-2:] for parts in engine.tables()}:
        raise refusal
    about = engine.rows(verbatim("SELECT format, members, seed FROM integrity_lab.about"))
    if len(about) != 1:
        raise refusal
    stored_format, members, seed = about[0]
    if stored_format > FORMAT:
        raise InputError(f"{database} was seeded by a newer release, in format {stored_format}. Upgrade to use it.")
    return Record(members, seed, [Expected(*row) for row in engine.rows(verbatim("FROM integrity_lab.truth"))])
