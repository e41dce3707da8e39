"""What a lab database knows about itself: how it was seeded, and what was planted in it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..model.errors import InputError, RefusedError
from ..model.settings import Settings
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..probe.sql import verbatim
from .designs import Design, declaration
from .tables import write_table

FORMAT = 1
SIGNATURE = "# Written by `integrity lab`.\n"
_ABOUT = {"format": "INTEGER", "members": "INTEGER", "seed": "BIGINT"}
_TRUTH = {
    "defect": "INTEGER",
    **dict.fromkeys(("kind", "check_name", "dimension", "business_key", "column_name", "fact_table"), "VARCHAR"),
}


class FindingIdentity(NamedTuple):
    """What makes a finding that finding."""

    check: str
    dimension: str
    key: str
    """From `key_text`."""
    column: str | None = None
    fact_table: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "key": json.loads(self.key)}

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class Defect(NamedTuple):
    kind: str
    findings: list[FindingIdentity]
    """All that it must cause."""


@dataclass(frozen=True)
class GroundTruth:
    members: int
    seed: int
    defects: list[Defect] = field(default_factory=list)


def key_text(key: dict[str, Any] | None) -> str:
    return json.dumps(key, sort_keys=True)


def is_signed(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(SIGNATURE.encode())


def conventions_path(database: Path) -> Path:
    return database.with_suffix(".yml")


def conventions_text(designs: list[Design]) -> str:
    content = {"format": 1, "dimensions": {design.name: declaration(design) for design in designs}}
    return SIGNATURE + yaml.safe_dump(content, sort_keys=False, default_flow_style=None)


def write_record(engine: Engine, record: GroundTruth) -> None:
    truth = (
        dict(zip(_TRUTH, (number, defect.kind, *finding), strict=True))
        for number, defect in enumerate(record.defects, 1)
        for finding in defect.findings
    )
    engine.rows(verbatim("CREATE SCHEMA IF NOT EXISTS integrity_lab"))
    write_table(engine, "integrity_lab.about", _ABOUT, [{"format": FORMAT, **vars(record)}])
    write_table(engine, "integrity_lab.truth", _TRUTH, truth)


def read_record(database: Path, settings: Settings | None) -> GroundTruth:
    """Refuses any database that `seed` did not make, having opened it read-only at most."""
    refusal = RefusedError(f"{database} was not made by `integrity lab seed`, so the lab leaves it alone.")
    if database.suffix.lower() != ".duckdb":
        raise refusal
    if not database.exists():
        raise InputError(f"There is no database at {database}. Make one with `integrity lab seed`.")
    with Session(settings) as session:
        engine = session.workspace.attach(database)
        if not {("integrity_lab", "about"), ("integrity_lab", "truth")} <= {parts[-2:] for parts in engine.tables()}:
            raise refusal
        if (stored := engine.rows(verbatim("SELECT max(format) FROM integrity_lab.about"))[0][0]) != FORMAT:
            raise InputError(f"{database} is a lab of format {stored}, and this release reads format {FORMAT}.")
        members, seed = engine.rows(verbatim("SELECT members, seed FROM integrity_lab.about"))[0]
        defects: dict[int, Defect] = {}
        for number, kind, *finding in engine.rows(verbatim("FROM integrity_lab.truth ORDER BY ALL")):
            defects.setdefault(number, Defect(kind, [])).findings.append(FindingIdentity(*finding))
    return GroundTruth(members, seed, list(defects.values()))
