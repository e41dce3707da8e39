"""A snapshot as a relation. Each query streams it anew from the reader, so a clean table is never copied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from ...model.errors import IntegrityError
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node
from ...probe.types import Column
from ...probe.workspace.arrow import as_held, held_schema, restored
from .pruning import Bounds, BoundsFinder, all_of
from .snapshot import Snapshot, reader_faults, unsupported


@dataclass(frozen=True)
class _Scan:
    """What DuckDB takes for an Arrow table. It hands such a one no filter, so none is run by Arrow's rules."""

    engine: Engine
    snapshot: Snapshot
    names: tuple[str, ...]
    bounds: Bounds | None = None
    failures: list[IntegrityError] = field(default_factory=list)

    def __arrow_c_schema__(self) -> Any:
        return self._held().__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self._held(), self._batches()).__arrow_c_stream__()

    def _schema(self) -> Any:
        return pa.schema(map(self.snapshot.schema.field, self.names))

    def _held(self) -> Any:
        return held_schema(self._schema(), self.snapshot.label)

    def _batches(self) -> Iterator[Any]:
        snapshot, held = self.snapshot, self._held()
        try:
            self.refuse_unreadable()
            with reader_faults(snapshot.label, snapshot.secrets):
                for batch in snapshot.scan(self.names, self.bounds):
                    self.engine.session.pause(0)
                    yield as_held(batch, held, snapshot.label)
        except IntegrityError as error:
            self.failures.append(error)  # from DuckDB it comes back as bare text
            raise RuntimeError(error.message) from None

    def refuse_unreadable(self) -> None:
        for name in self.names:
            if of := self.snapshot.unreadable.get(name):
                raise unsupported(self.snapshot.label, f"the column {name!r} of type {of}")

    def raise_failure(self) -> None:
        if self.failures:
            raise self.failures[0]

    def relation(self) -> "LakeRows":
        engine, view, label = self.engine, self.engine.session.workspace.new_table(), self.snapshot.label
        with engine.translating():
            engine.connection.from_arrow(self).create_view(view.name)
        rows = restored(engine.relation(view, label), self._schema())
        return LakeRows(engine, rows.source, rows.columns, label, self.snapshot.reading, scan=self, scanned=rows.source)


@dataclass(frozen=True, kw_only=True)
class LakeRows(Relation):
    """A choice of columns and a filter reach the reader, until the rows are filtered or derived."""

    scan: _Scan
    scanned: Node
    """The `source` that gives just the rows of `scan`."""

    @property
    def is_read_anew(self) -> bool:
        return self.source is self.scanned

    def only(self, columns: Sequence[Column]) -> Relation:
        if not self.is_read_anew or not columns:
            return super().only(columns)
        scan = replace(self.scan, names=tuple(dict.fromkeys(one.name for one in columns)))
        scan.refuse_unreadable()
        rows = scan.relation()
        return replace(self, source=rows.source, columns=tuple(columns), scan=scan, scanned=rows.source)

    def where(self, condition: Node) -> Relation:
        if not self.is_read_anew or not (bounds := BoundsFinder(self).find(condition)):
            return super().where(condition)
        pruned = replace(self.scan, bounds=all_of([self.scan.bounds, bounds])).relation()
        return Relation.where(replace(self, source=pruned.source), condition)


def open_snapshot(engine: Engine, snapshot: Snapshot) -> Relation:
    scan = _Scan(engine, snapshot, tuple(snapshot.schema.names))
    engine.session.check_at_end(scan.raise_failure)
    return scan.relation()
