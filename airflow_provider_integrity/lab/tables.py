"""Write the warehouse in memory to DuckDB tables, each dimension in its own convention."""

import csv
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from ..probe.engines.base import Engine
from ..probe.sql import name, string, verbatim
from .daily_loads import DAY, Fact, LoadedDimension, LoadedVersion, Member, Warehouse
from .designs import FACT_TIMES, HIGH_DATE, Design

_MONEY = "DECIMAL(12, 2)"
_LOAD = "CREATE OR REPLACE TABLE {table} AS FROM read_csv({path}, auto_detect = false, columns = struct_pack({types}))"


def write_warehouse(engine: Engine, warehouse: Warehouse) -> None:
    for dimension in warehouse.dimensions.values():
        _write_dimension(engine, dimension)
    for table, facts in warehouse.facts.items():
        _write_facts(engine, table, facts, [dimension.design for dimension in warehouse.dimensions.values()])


def write_table(engine: Engine, table: str, columns: Mapping[str, str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Replace a table with the named columns of the rows. Going through a file is far quicker than inserting."""
    path = engine.session.workspace.folder / "rows.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n").writerows(rows)
    types = [engine.native("{name} := {type}", name=name(column), type=string(of)) for column, of in columns.items()]
    engine.rows(engine.native(_LOAD, table=verbatim(table), path=string(str(path)), types=types))


def _write_dimension(engine: Engine, dimension: LoadedDimension) -> None:
    design, members = dimension.design, dimension.everyone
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
    if version.misspelled_end:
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
