"""The lab's database file: its tables, each in its own convention, and the ground truth of what was planted."""

import csv
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import yaml

from ..model.errors import InputError, RefusedError
from ..model.settings import Settings
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..probe.sql import name, string, verbatim
from ..storage.files import staged
from .daily_loads import DAY, Fact, LoadedDimension, LoadedVersion, Member, Warehouse, replay
from .designs import FACT_TIMES, HIGH_DATE, Design, conventions_entry

FORMAT = 1
SIGNATURE = "# Written by `integrity lab`.\n"
_ABOUT = {"format": "INTEGER", "members": "INTEGER", "seed": "BIGINT"}
_TRUTH = {
    "defect": "INTEGER",
    **dict.fromkeys(("kind", "check_name", "dimension", "business_key", "column_name", "fact_table"), "VARCHAR"),
}
MIN_MEMBERS, MAX_MEMBERS = 10, 100_000
_MONEY = "DECIMAL(12, 2)"
_LOAD = "CREATE OR REPLACE TABLE {table} AS FROM read_csv({path}, auto_detect = false, columns = struct_pack({types}))"


@dataclass(frozen=True)
class Lab:
    database: Path
    conventions: Path
    versions: int
    facts: int
    defects: int = 0


class FindingIdentity(NamedTuple):
    """What tells one finding from another."""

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


def seed(
    database: str | os.PathLike[str], *, members: int = 500, seed: int = 0, settings: Settings | None = None
) -> Lab:
    """Write a healthy warehouse to a `.duckdb` file, and its conventions to a `.yml` file of the same name.

    It replaces an earlier lab, and nothing else.
    """
    path = duckdb_path(database)
    if not MIN_MEMBERS <= members <= MAX_MEMBERS:
        raise InputError(f"The number of members must be from {MIN_MEMBERS} to {MAX_MEMBERS:,}.")
    return write_lab(path, replay(members, seed), GroundTruth(members, seed), settings)


def write_lab(path: Path, warehouse: Warehouse, truth: GroundTruth, settings: Settings | None) -> Lab:
    """Write the tables, the truth and the conventions, in place of an earlier lab's. An error changes nothing."""
    conventions = own_conventions(path)
    earlier = read_truth(path, settings).defects if path.exists() else []
    stale = {finding.dimension for defect in earlier for finding in defect.findings} - set(warehouse.dimensions)
    dimensions = list(warehouse.dimensions.values())
    with staged(conventions) as text, ExitStack() as stack:
        write_conventions(text, {one.design.name: conventions_entry(one.design) for one in dimensions})
        if not (file := path).exists():
            file = stack.enter_context(staged(path))
            duckdb.connect(file).close()
        session = stack.enter_context(Session(settings))
        session.run(lambda: _write(session, file, warehouse, truth, stale))
    versions = sum(len(member.versions) for dimension in dimensions for member in dimension.all_members)
    return Lab(path, conventions, versions, sum(map(len, warehouse.facts.values())), len(truth.defects))


def duckdb_path(database: str | os.PathLike[str]) -> Path:
    if (path := Path(database)).suffix.lower() != ".duckdb":
        raise InputError(f"The lab's database is a file whose name ends in .duckdb, which {path} is not.")
    return path


def own_conventions(database: Path) -> Path:
    if (path := conventions_path(database)).exists() and not is_signed(path):
        raise RefusedError(f"{path} is there already, and is not the lab's. Choose another name.")
    return path


def write_conventions(path: Path, dimensions: dict[str, Any]) -> None:
    content = {"format": 1, "dimensions": dimensions}
    path.write_text(SIGNATURE + yaml.safe_dump(content, sort_keys=False, default_flow_style=None))


def key_text(key: dict[str, Any] | None) -> str:
    return json.dumps(key, sort_keys=True)


def is_signed(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(SIGNATURE.encode())


def conventions_path(database: Path) -> Path:
    return database.with_suffix(".yml")


def write_truth(engine: Engine, truth: GroundTruth) -> None:
    rows = (
        dict(zip(_TRUTH, (number, defect.kind, *finding), strict=True))
        for number, defect in enumerate(truth.defects, 1)
        for finding in defect.findings
    )
    engine.rows(verbatim("CREATE SCHEMA IF NOT EXISTS integrity_lab"))
    write_table(engine, "integrity_lab.about", _ABOUT, [{"format": FORMAT, **vars(truth)}])
    write_table(engine, "integrity_lab.truth", _TRUTH, rows)


def read_truth(database: Path, settings: Settings | None) -> GroundTruth:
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


def _write(session: Session, file: Path, warehouse: Warehouse, truth: GroundTruth, stale: set[str]) -> None:
    engine = session.workspace.attach(file, writable=True)
    engine.rows(verbatim("BEGIN"))
    for table in stale:
        engine.rows(engine.native("DROP TABLE IF EXISTS {table}", table=name(table)))
    for dimension in warehouse.dimensions.values():
        _write_dimension(engine, dimension)
    for table, facts in warehouse.facts.items():
        _write_facts(engine, table, facts, [dimension.design for dimension in warehouse.dimensions.values()])
    write_truth(engine, truth)
    engine.rows(verbatim("COMMIT"))
    engine.rows(verbatim("CHECKPOINT"))


def write_table(engine: Engine, table: str, columns: Mapping[str, str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Replace a table with the named columns of the rows. Going through a file is far quicker than inserting."""
    path = engine.session.workspace.folder / "rows.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n").writerows(rows)
    types = [engine.native("{name} := {type}", name=name(column), type=string(of)) for column, of in columns.items()]
    engine.rows(engine.native(_LOAD, table=verbatim(table), path=string(str(path)), types=types))


def _write_dimension(engine: Engine, dimension: LoadedDimension) -> None:
    design, members = dimension.design, dimension.all_members
    attributes = {**design.key_columns, design.label: "VARCHAR", design.amount: _MONEY, design.group: "VARCHAR"}
    columns = {
        **({design.surrogate_key: "BIGINT"} if design.surrogate_key else {}),
        **attributes,
        "valid_from": design.time_type,
        "valid_to": design.time_type,
        **({"is_current": design.flag[0]} if design.flag else {}),
        **({"is_deleted": "BOOLEAN"} if design.deletes == "tombstone" else {}),
        "loaded_at": "TIMESTAMP",
    }
    write_table(engine, design.name, columns, (_row(design, one, each) for one in members for each in one.versions))
    if design.source:
        write_table(engine, design.source, attributes, (_source_row(design, one) for one in members if one.in_source))


def _row(design: Design, member: Member, version: LoadedVersion) -> dict[str, Any]:
    return {
        design.surrogate_key or "": version.surrogate_key,
        **dict(zip(design.key_columns, member.key, strict=True)),
        design.label: version.label,
        design.amount: _money(version.cents),
        design.group: version.group,
        "valid_from": version.start,
        "valid_to": _stored_end(design, version),
        "is_current": design.flag and design.flag[1 if version.current else 2],
        "is_deleted": version.deleted,
        "loaded_at": version.loaded_at,
    }


def _stored_end(design: Design, version: LoadedVersion) -> datetime | None:
    if version.end is not None:
        return version.end - DAY if design.daily else version.end
    if version.wrong_open_end:
        return None if design.open_end else HIGH_DATE
    return design.open_end


def _source_row(design: Design, member: Member) -> dict[str, Any]:
    current = next((version for version in reversed(member.versions) if version.end is None), member.versions[-1])
    return {**_row(design, member, current), design.amount: _money(current.cents + member.source_drift)}


def _write_facts(engine: Engine, table: str, facts: list[Fact], designs: list[Design]) -> None:
    links = [(design, link) for design in designs for link in design.links if link.table == table]
    columns = {"id": "BIGINT", FACT_TIMES[table]: "TIMESTAMP"}
    for design, link in links:
        if link.by_surrogate_key and design.surrogate_key:
            columns[design.surrogate_key] = "BIGINT"
        if link.by_business_key:
            columns.update(design.key_columns)

    def row(number: int, fact: Fact) -> dict[str, Any]:
        cells = {"id": number, FACT_TIMES[table]: fact.at, "amount": _money(fact.cents)}
        for design, _ in links:
            reference = fact.references[design.name]
            cells[design.surrogate_key or ""] = reference.surrogate_key
            cells.update(zip(design.key_columns, reference.key, strict=True))
        return cells

    write_table(engine, table, {**columns, "amount": _MONEY}, (row(*numbered) for numbered in enumerate(facts, 1)))


def _money(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"
