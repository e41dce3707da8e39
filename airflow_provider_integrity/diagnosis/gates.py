"""A reconcile and an audit of inline rows, with planted defects that must be found, and nothing else."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from sqlglot import exp

from ..model.conventions import load_conventions
from ..model.doctor_result import DoctorCheck
from ..model.errors import IntegrityError
from ..model.spec import load_spec
from ..probe.engines.base import Engine
from ..probe.known_answers.inline_rows import inline_rows
from ..probe.known_answers.questions import Miss
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.sql import Node, number, string
from ..probe.types import TEXT, Column, ColumnType, Kind
from ..probe.workspace.transfer import load_texts
from ..reconciliation.compare import compare
from ..scd2.audit import run_audit
from ..sources.locations import open_database
from .types import error_words, graded

Row = tuple[str | None, ...]
_WHOLE = ColumnType(Kind.INTEGER, "BIGINT", 19, 0)
_MONEY = ColumnType(Kind.DECIMAL, "DECIMAL(9,2)", 9, 2)
_MOMENT = ColumnType(Kind.TIMESTAMP, "TIMESTAMP", 6)

_ORDER_COLUMNS = [Column("id", _WHOLE), Column("name", TEXT), Column("amount", _MONEY), Column("placed", _MOMENT)]
_ORDER_COUNT = 120
"""Enough for the server to be asked for buckets."""
_ORDERS: dict[int, Row] = {
    key: (str(key), f"order {key}", f"{key}.25", f"2026-03-08 {key % 24:02d}:30:00") for key in range(_ORDER_COUNT)
}
_DAMAGED: list[Row] = [
    ("3", "order 3", "3.26", "2026-03-08 03:30:00"),
    ("5", "Order 5", "5.25", "2026-03-08 05:30:00"),
    ("7", "order 7 ", "7.25", "2026-03-08 07:30:00"),
    ("9", "order 9", "9.25", "2026-03-08 09:30:00.000001"),
    ("11", None, "11.25", "2026-03-08 11:30:00"),
    *[_ORDERS[13]] * 2,
    ("500", "order 500", "1", "2026-03-08 00:00:00"),
    *(row for key, row in _ORDERS.items() if key not in (3, 5, 7, 9, 11, 13, 15)),
]
_DIFFERENCES = {
    "3": "drifted amount", "5": "drifted name", "7": "drifted name", "9": "drifted placed", "11": "drifted name",
    "13": "duplicated", "15": "missing", "500": "extra",
}  # fmt: skip

_VERSION_COLUMNS = [Column("sk", _WHOLE), Column("code", TEXT), Column("tier", TEXT)]
_VERSION_COLUMNS += [Column("opens", _MOMENT), Column("closes", _MOMENT)]
_FACT_COLUMNS = [Column("sk", _WHOLE), Column("sold", _MOMENT), Column("amount", _MONEY)]
_JANUARY, _MARCH, _MAY = (f"{date(2020, month, 1)} 00:00:00" for month in (1, 3, 5))
_SOUND_MEMBERS = 12
"""So many that the defects do not pass for another convention."""
_VERSIONS: list[Row] = [
    ("1", "gap", "a", _JANUARY, _MARCH),
    ("2", "gap", "b", _MAY, None),
    ("3", "overlap", "a", _JANUARY, f"{_MARCH}.000001"),
    ("4", "overlap", "b", _MARCH, None),
    ("5", "same", "a", _JANUARY, _MARCH),
    ("6", "same", "a", _MARCH, None),
    # Their versions differ only in letter case, and so are not redundant.
    *((str(100 + at), f"sound {at}", "a", _JANUARY, _MARCH) for at in range(_SOUND_MEMBERS)),
    *((str(200 + at), f"sound {at}", "A", _MARCH, None) for at in range(_SOUND_MEMBERS)),
]
_FACTS: list[Row] = [("100", _MAY, "0.01"), ("999", _MAY, "2.5"), *((str(200 + at), _MAY, "1") for at in range(12))]
_FINDINGS = {
    "history_gap": "gap", "overlapping_windows": "overlap", "redundant_version": "same",
    "fact_outside_window": "sound 0", "fact_fk_missing": "999",
}  # fmt: skip
_DIMENSION = {
    "table": "versions", "business_key": "code", "surrogate_key": "sk", "valid_from": "opens", "valid_to": "closes",
    "type2": ["tier"], "facts": [{"table": "facts", "surrogate_key": "sk", "event_time": "sold", "measure": "amount"}],
    "checks": {"unreferenced_member": "off"},
}  # fmt: skip


@dataclass(frozen=True)
class _Outcome:
    expected: dict[str, str]
    got: dict[str, str]
    slow: bool


def check_gates(session: Session, location: object) -> Iterator[tuple[DoctorCheck, int]]:
    """Each on a connection of its own, as a user's run would be. With each, the number of its queries."""
    for name, gate in (("reconcile", _reconcile), ("audit", _audit)):
        session.progress(f"Checking the {name}")
        with session.new_check() as own:
            engine = open_database(own, location)
            yield own.run(partial(_graded, name, gate, engine)), engine.queries


def _graded(name: str, gate: Callable[[Engine], _Outcome], engine: Engine) -> DoctorCheck:
    try:
        outcome = gate(engine)
    except IntegrityError as error:
        return graded(name, [Miss(name, None, "a verdict", error_words(error))], 1)
    subjects = dict.fromkeys([*outcome.expected, *outcome.got])
    answers = [
        (subject, outcome.expected.get(subject, "nothing"), outcome.got.get(subject, "nothing")) for subject in subjects
    ]
    misses = [Miss(subject, None, expected, got) for subject, expected, got in answers if expected != got]
    return graded(name, misses, len(answers), slow=outcome.slow, note="Its rows were fetched." * outcome.slow)


def _on_the_server(engine: Engine, columns: Sequence[Column], rows: Sequence[Row], label: str) -> Relation:
    cells = {own.name: [_literal(engine, row[at], own.type) for row in rows] for at, own in enumerate(columns)}
    return engine.relation(inline_rows(engine, dict(cells)).source, label)


def _literal(engine: Engine, text: str | None, of: ColumnType) -> Node:
    if text is None:
        return exp.Null()
    if of is _MOMENT and engine.dialect in ("", "sqlite"):  # it may have no such type, and text is read as one
        return string(text)
    if of is _MOMENT:
        return engine.instant_literal(datetime.fromisoformat(text))
    return string(text) if of is TEXT else number(text)


def _reconcile(engine: Engine) -> _Outcome:
    session = engine.session
    source = load_texts(session, _ORDER_COLUMNS, [list(_ORDERS.values())], "local rows")
    spec = load_spec({"key": "id", "aggregates": [{"name": "total", "expr": "SUM(amount)"}]})
    clean, damaged = (
        compare(session, source, _on_the_server(engine, _ORDER_COLUMNS, rows, "the server's rows"), spec).result
        for rows in (list(_ORDERS.values()), _DAMAGED)
    )
    total = f"{Decimal(clean.aggregates[0].target or 0):.2f}"
    got = {f"key {one.key['id']}": " ".join([one.kind, *one.columns]) for one in damaged.differences}
    got |= {"the same rows": clean.verdict, "damaged rows": damaged.verdict, "total": total}
    expected = {f"key {key}": difference for key, difference in _DIFFERENCES.items()}
    expected |= {
        "the same rows": "match",
        "damaged rows": "divergent",
        "total": f"{sum(_ORDERS) + _ORDER_COUNT / 4:.2f}",
    }
    return _Outcome(expected, got, slow=clean.target.rows_moved > 0)


@dataclass(frozen=True)
class _Opened:
    """A location whose engine is open already."""

    engine: Engine

    def open_engine(self, *_: Any, **__: Any) -> Engine:
        return self.engine


def _audit(engine: Engine) -> _Outcome:
    tables = {
        "versions": _on_the_server(engine, _VERSION_COLUMNS, _VERSIONS, "versions"),
        "facts": _on_the_server(engine, _FACT_COLUMNS, _FACTS, "facts"),
    }
    engine.table = tables.__getitem__  # type: ignore[assignment, method-assign]  # conventions name only tables
    conventions = load_conventions({"dimensions": {"members": _DIMENSION}})
    result = run_audit(engine.session, conventions, _Opened(engine), lambda *_: None, max_findings=100)
    got: dict[str, str] = {}
    for finding in result.findings:
        keys = ", ".join(map(str, (finding.key or {}).values()))
        got[finding.check] = f"{got[finding.check]}; {keys}" if finding.check in got else keys
    return _Outcome(_FINDINGS, got, slow=engine.is_streamed)
