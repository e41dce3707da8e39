"""Reconcile each pair of tables, a few at a time. One that fails ends with no verdict, and the rest go on."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from ...model.database_result import DatabaseResult, DatabaseSide, KeyOrigin, Rerun, TableResult
from ...model.database_spec import DatabaseSpec
from ...model.errors import InputError, IntegrityError, NoConnectionError
from ...model.reconcile_result import ReconcileResult
from ...model.result import ErrorResult
from ...model.spec import Spec
from ...probe.billing import bytes_billed
from ...probe.session import Session
from ...sources.table_sets import TableSet
from ..columns.pairing import Relations
from ..recheck import Looks
from ..verdict import refuse_unrendered
from .pairing import TablePair, pair_tables
from .table_spec import given_spec, read_options, table_spec

T = TypeVar("T")


@dataclass(frozen=True)
class _Waiting:
    """A table whose differing keys are to be looked at again."""

    looks: Looks
    key_from: KeyOrigin
    so_far: Session
    """The closed session of its last look, for its start and its warnings."""


class DatabaseRun:
    def __init__(self, session: Session, source: TableSet, target: TableSet, spec: DatabaseSpec) -> None:
        self._session, self._sides, self._spec = session, (source, target), spec
        self.pairing = pair_tables(source, target, spec)
        self._bills: list[int] = []
        self._waiting: dict[str, _Waiting] = {}
        self._at_a_time = 1 if source.is_serial or target.is_serial else spec.parallel

    def reconcile(self, earlier: DatabaseResult | None) -> DatabaseResult:
        """With an earlier run's result, only the tables that did not match in it."""
        source, target = (
            DatabaseSide(name=side.label, engine=side.engine_name, one_snapshot=side.one_snapshot)
            for side in self._sides
        )
        pairs, rerun = self.pairing.pairs, None
        is_chosen = self._spec.source_schema is not None or self._spec.only_tables is not None
        other_schemas = [] if is_chosen else self._sides[0].other_schemas()
        if earlier:
            pairs, rerun = _not_matched(pairs, earlier, source, target)
        self._at_a_time = min(self._at_a_time, len(pairs))
        return DatabaseResult.of(
            self._reconcile_tables(pairs),
            source=source,
            target=target,
            excluded=self.pairing.excluded,
            views=self.pairing.views,
            other_schemas=other_schemas,
            rerun=rerun,
            bytes_billed=sum(self._bills) if self._bills else None,
        )

    def _reconcile_tables(self, pairs: Sequence[TablePair]) -> list[TableResult]:
        """Each has its first look before any waits, so that the waits overlap and no snapshot is held through them."""
        rows = self._each(pairs, self._look_at_table)
        while again := [index for index, row in enumerate(rows) if row is None]:
            for side in self._sides:
                side.leave_snapshot()
            self._session.release()
            for index, row in zip(
                again, self._each([pairs[index] for index in again], self._look_at_table), strict=True
            ):
                rows[index] = row
        return list(filter(None, rows))

    def specs(self) -> list[Spec]:
        """Of each pair. One that cannot be opened keeps every default, since it may be there when its turn comes."""

        def spec_of(pair: TablePair, _: bool) -> Spec:
            try:
                if pair.source and pair.target:
                    with self._check() as check:
                        return check.run(lambda: self._open(check, pair)[1])
            except IntegrityError as error:
                if error.retryable:
                    raise
            return given_spec(self._spec.defaults, pair.own)

        return self._each(self.pairing.pairs, spec_of)

    def _each(self, pairs: Sequence[TablePair], work: Callable[[TablePair, bool], T]) -> list[T]:
        """`work` is told whether it runs alone. If not, a server that is full makes for one fewer at a time."""
        waiting, results, lock = deque(enumerate(pairs)), dict[int, T](), threading.Lock()
        working = self._at_a_time

        def take_turns() -> None:
            nonlocal working
            while True:
                with lock:
                    if not waiting:
                        working -= 1
                        return
                    (index, pair), is_alone = waiting.popleft(), working == 1
                    self._session.pause(0)
                    self._session.progress(f"Table {index + 1:,} of {len(pairs):,}: {pair.name}")
                try:
                    results[index] = work(pair, is_alone)
                except NoConnectionError:
                    if is_alone:
                        raise
                    with lock:
                        waiting.appendleft((index, pair))
                        if working > 1:
                            working -= 1
                            return

        self._session.together(*[take_turns] * self._at_a_time)
        return [results[index] for index in range(len(pairs))]

    @contextmanager
    def _check(self) -> Iterator[Session]:
        source, target = self._sides
        with self._session.new_check(self._at_a_time) as check, source.serving(check), target.serving(check):
            try:
                yield check
            finally:
                if (billed := bytes_billed(check.engines)) is not None:
                    self._bills.append(billed)

    def _open(self, check: Session, pair: TablePair) -> tuple[Relations, Spec, KeyOrigin]:
        (source, target), reads = self._sides, read_options(self._spec.defaults, pair.own)
        assert pair.source and pair.target
        # The key is not known yet, and to keep a blank row is never the cause of a match.
        reads = reads if pair.own.key else [read.for_whole_rows() for read in reads]
        relations = source.open(check, pair.source, reads[0]), target.open(check, pair.target, reads[1])
        return relations, *table_spec(self._spec, pair.own, relations)

    def _look_at_table(self, pair: TablePair, is_alone: bool) -> TableResult | None:
        """None if it is to be looked at again."""
        source, target = (table.name if table else None for table in (pair.source, pair.target))
        if source is None or target is None:
            return TableResult(source=source, target=target, verdict="missing" if target is None else "extra")

        if waiting := self._waiting.pop(source, None):
            waiting.looks.wait(self._session)

        def work(check: Session) -> TableResult | None:
            if waiting:
                check.carry_on(waiting.so_far)
            relations, spec, key_from = self._open(check, pair)
            looks, key_from = (waiting.looks, waiting.key_from) if waiting else (Looks(spec), key_from)
            if comparison := looks.take(check, relations):
                refuse_unrendered(comparison.result, spec)
                return _row(source, target, check.finish(comparison.result), key_from)
            check.check_inputs()
            self._waiting[source] = _Waiting(looks, key_from, check)
            return None

        try:
            with self._check() as check:
                return check.run(lambda: work(check))
        except IntegrityError as error:
            self._session.raise_if_interrupted()  # that is the run's end, and no fault of this table
            if isinstance(error, NoConnectionError) and not is_alone:
                raise
            failure = ErrorResult(message=error.message, detail=error.detail, retryable=error.retryable)
        except Exception as error:
            message = f"Unexpected {type(error).__name__}. This is a bug: reconcile the table alone, with --traceback."
            failure = ErrorResult(message=message)
        return TableResult(source=source, target=target, verdict="no_verdict", error=failure)


def _row(source: str, target: str, result: ReconcileResult, key_from: KeyOrigin) -> TableResult:
    says_more = not result.passed or any(result.totals.values()) or result.aggregates or result.in_flight
    return TableResult(
        source=source,
        target=target,
        verdict=result.verdict,
        key=result.key,
        key_from=key_from,
        source_rows=result.source.rows,
        target_rows=result.target.rows,
        totals=result.totals,
        partitions=result.partitions,
        divergent_partitions=result.divergent_partitions,
        schema_differences=result.schema_differences,
        spec=result.spec,
        warnings=result.warnings,
        seconds=result.seconds,
        report=result if says_more or result.settled else None,
    )


def _not_matched(
    pairs: list[TablePair], earlier: DatabaseResult, source: DatabaseSide, target: DatabaseSide
) -> tuple[list[TablePair], Rerun]:
    """A table that is new since then, or is now paired with another, has not matched either."""
    if (earlier.source.name, earlier.target.name) != (source.name, target.name):
        raise InputError(
            f"The earlier report compares {earlier.source.name} with {earlier.target.name}, and this run"
            f" {source.name} with {target.name}. Give the same sides, or check every table."
        )
    matched = {table.name: table.target for table in earlier.tables if table.verdict == "match"}
    matched |= earlier.rerun.matched_before if earlier.rerun else {}
    before = {
        pair.name: pair.target.name
        for pair in pairs
        if pair.source and pair.target and matched.get(pair.name) == pair.target.name
    }
    again = [pair for pair in pairs if pair.source is None or pair.name not in before]
    if not any(pair.source for pair in again):
        raise InputError("Every table matched in the earlier report, so there is none to check again.")
    return again, Rerun(of_run=earlier.run_id, tables_not_read=len(before), matched_before=before)
