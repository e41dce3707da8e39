"""The engine guide's Acme, and the ways in which it is made wrong on purpose."""

import re
from dataclasses import dataclass
from pathlib import Path

import duckdb

from airflow_provider_integrity.probe.types import Kind


def _from_the_guide():
    names = {"__name__": "acme_integrity"}
    guide = (Path(__file__).parents[2] / "docs/engine-guide.md").read_text()
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], names)
    return names["AcmeEngine"]


Acme = _from_the_guide()


@dataclass(frozen=True)
class On:
    """A location: that engine, on a DuckDB file."""

    engine: type
    file: Path

    def open_engine(self, session, writable=False):
        return self.engine.open(session, lambda: duckdb.connect(self.file, read_only=True), "acme")


def acme_with(**members):
    return type("Wrong", (Acme,), members)


def changed_text(kind, before="{v}", after="{v}", *, travels=False):
    """Members by which a kind's canonical text is wrong. If it `travels`, its transport is still right."""

    def text(self, value, of):
        if of.kind is not kind:
            return Acme.text(self, value, of)
        return self.native(after, v=Acme.text(self, self.native(before, v=value), of))

    def transport(self, value, of):
        return Acme.text(self, value, of) if of.kind is kind else Acme.transport(self, value, of)

    return {"text": text, **({"transport": transport} if travels else {})}


def template(member, text):
    return {member: lambda self, value: self.native(text, v=value)}


def _ignoring_the_zone(self, value, of):
    return self.native("timezone('Europe/Berlin', {v})", v=value) if of.zoned else Acme.instant(self, value, of)


def _lossy_transport(self, value, of):
    return Acme.transport(self, self.native("CAST({v} AS FLOAT)", v=value) if of.kind is Kind.FLOAT else value, of)


def _trimming_fetch(self, statement):
    for batch in Acme.fetch(self, statement):
        yield [tuple(cell.rstrip() if isinstance(cell, str) else cell for cell in row) for row in batch]


def _folding_export(self, relation):
    columns, batches = Acme.export(self, relation)
    return columns, ([[cell and cell.lower() for cell in row] for row in batch] for batch in batches)


def _rounding_form(self, value, of, other):
    return self.exact_text(self.native("round({v})", v=value)) if of.kind is Kind.DECIMAL else None


@dataclass(frozen=True)
class Fault:
    members: dict
    native: str
    values: tuple
    """Two that differ, and that the wrong engine takes for the same."""
    check: str
    """One that the doctor must find wrong."""
    refused: bool = False
    """Else the run streams, and finds the damage."""


_MONEY = "DECIMAL(9,2)", ("1.01", "1.02")
_MOMENTS = "TIMESTAMP", ("2026-03-08 01:00:00.000001", "2026-03-08 01:00:00.000002")
_CASES = "VARCHAR", ("ann", "Ann")
_MD5 = "CAST('0x' || left(md5({}), 15) AS BIGINT)"

FAULTS = {
    "rounds decimals": Fault(changed_text(Kind.DECIMAL, "round({v}, 1)"), *_MONEY, "canonical text", True),
    "rounds only in a hash": Fault(changed_text(Kind.DECIMAL, "round({v}, 1)", travels=True), *_MONEY, "hash"),
    "takes integers for doubles": Fault(
        changed_text(Kind.INTEGER, "CAST(CAST({v} AS DOUBLE) AS HUGEINT)", travels=True),
        *("BIGINT", (2**53, 2**53 + 1), "canonical text"),
    ),
    "drops microseconds": Fault(
        changed_text(Kind.TIMESTAMP, "date_trunc('millisecond', {v})"), *_MOMENTS, "transport", True
    ),
    "folds case": Fault(changed_text(Kind.TEXT, after="lower({v})", travels=True), *_CASES, "canonical text"),
    "trims": Fault(changed_text(Kind.TEXT, after="rtrim({v})"), "VARCHAR", ("a", "a "), "transport", True),
    "cuts long texts": Fault(
        changed_text(Kind.TEXT, after="left({v}, 4000)", travels=True),
        *("VARCHAR", ("a" * 4001, "a" * 4002), "canonical text"),
    ),
    "ignores the zone": Fault(
        {"instant": _ignoring_the_zone},
        *("TIMESTAMPTZ", ("2026-10-25 00:30:00Z", "2026-10-25 01:30:00Z"), "canonical text", True),
    ),
    "takes NULL for empty": Fault(
        changed_text(Kind.TEXT, after="coalesce({v}, '')", travels=True), "VARCHAR", ("", None), "canonical text"
    ),
    "hashes NULL as empty": Fault(template("field", "(coalesce({v}, '') || '|')"), "VARCHAR", ("", None), "hash"),
    "folds in exact_text": Fault(template("exact_text", "lower(CAST({v} AS VARCHAR))"), *_CASES, "exact text", True),
    "has a constant digest": Fault(template("digest", "CAST(7 AS BIGINT)"), *_MONEY, "hash"),
    "has a one-bit digest": Fault(template("digest", f"({_MD5.format('{v}')} >> 59)"), "INTEGER", (1, 2), "hash"),
    "digests only the start": Fault(
        template("digest", _MD5.format("left({v}, 4000)")), "VARCHAR", ("a" * 4001, "a" * 4002), "hash"
    ),
    "has a sum that wraps": Fault(template("hash_sum", "(SUM({v}) % 2)"), "INTEGER", (1, 2), "sum of hashes"),
    "has a lossy transport": Fault(
        {"transport": _lossy_transport}, "DOUBLE", (0.3, 0.30000000000000004), "transport", True
    ),
    "has a driver that trims": Fault(
        {"fetch": _trimming_fetch, **changed_text(Kind.TEXT, after="rtrim({v})", travels=True)},
        *("VARCHAR", ("a", "a "), "transport", True),
    ),
    "folds case as it exports": Fault(
        {"export": _folding_export, **changed_text(Kind.TEXT, after="lower({v})", travels=True)},
        *(*_CASES, "transport", True),
    ),
    "rounds its native form": Fault({"hash_family": "acme", "native_form": _rounding_form}, *_MONEY, "native hash"),
}
