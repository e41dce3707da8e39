"""A snapshot as a relation. Each query reads it anew, so a clean table is never copied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from ...model.errors import IntegrityError
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, all_of
from ...probe.types import Column
from ...probe.workspace.arrow import as_held, held_schema, restored
from ..file_systems import LocalFileSystem
from ..parquet.reader import open_alike
from ..source_file import SourceFile
from .pruning import Bounds, BoundsFinder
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
            if not self.engine.session.is_stopping:  # a cancel must not hide the error that caused it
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
    compared: tuple[Node, Node | None] | None = None
    """The `source` that `to_compare` gave, and its filter."""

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

    def to_compare(self, condition: Node | None) -> Relation:
        if not self.is_read_anew:
            return super().to_compare(condition)
        scan = replace(self.scan, bounds=None if condition is None else BoundsFinder(self).find(condition))
        rows = replace(self, source=(self._in_place(scan) or scan.relation()).source)
        source = (rows if condition is None else rows.where(condition)).source
        return replace(self, source=source, compared=(source, condition))

    def part(self, condition: Node) -> Relation:
        if self.compared is None or self.source is not self.compared[0]:
            return super().part(condition)
        return replace(self, source=self.scanned).to_compare(all_of(filter(None, [self.compared[1], condition])))

    def _in_place(self, scan: _Scan) -> Relation | None:
        """DuckDB is four times as fast on the files themselves. It reads them if that gives the very same columns."""
        with reader_faults(self.label, scan.snapshot.secrets):
            if not (whole := scan.snapshot.whole_files(scan.names, scan.bounds)):
                return None
            disk = LocalFileSystem(self.engine.session)
            files = [SourceFile(path, disk.fetch(path), values) for path, values in whole.items()]
            logged = {one.name: one.type for one in self.columns if one.name in files[0].partition}
            rows = open_alike(self.engine, files, logged)
        return rows.only(self.columns) if rows and set(self.columns) <= set(rows.columns) else None


def open_snapshot(engine: Engine, snapshot: Snapshot) -> Relation:
    scan = _Scan(engine, snapshot, tuple(snapshot.schema.names))
    engine.session.check_at_end(scan.raise_failure)
    return scan.relation()
