"""`reconcile_database`: did every table arrive intact? And `pair_tables`, for a reconcile of each."""

from typing import Any

from ..model.database_result import DatabaseResult
from ..model.database_spec import DatabaseSpec, load_database_spec
from ..model.documents import DocumentSource
from ..model.errors import InputError
from ..model.locations import Side, StoredFiles
from ..model.settings import Settings
from ..probe.session import Session
from ..reconciliation.database.run import DatabaseRun
from ..report import load_report
from ..sources.table_sets import TableSet, open_table_set
from ..storage.files import Location, label


def reconcile_database(
    source: Any,
    target: Any,
    spec: DocumentSource | DatabaseSpec | None = None,
    *,
    rerun: DatabaseResult | Location | None = None,
    settings: Settings | None = None,
) -> DatabaseResult:
    """Compare every table of two databases or folders. A table that fails has no verdict, and the others go on.

    `rerun` is an earlier result, or its JSON report. The tables that matched in it are not read again.
    """
    applied, earlier = load_database_spec(spec), _earlier(rerun)
    with Session(settings) as session:
        if warning := applied.blank_warning():
            session.warn(warning)

        def work() -> DatabaseResult:
            sides = _open(session, source, target, applied, one_snapshot=applied.snapshot == "shared")
            return session.finish(DatabaseRun(session, *sides, applied).reconcile(earlier))

        return session.run(work)


def pair_tables(
    source: Any, target: Any, spec: DocumentSource | DatabaseSpec | None = None, *, settings: Settings | None = None
) -> list[dict[str, Any]]:
    """For each table of the source, the arguments of its `ReconcileOperator`, fit for `expand_kwargs`.

    They name a database's table, but not the database, whose URL may hold a password. A table that the target lacks is
    listed too, so that its task fails.
    """
    applied = load_database_spec(spec)
    with Session(settings) as session:

        def work() -> list[dict[str, Any]]:
            sides = _open(session, source, target, applied, one_snapshot=False)
            run = DatabaseRun(session, *sides, applied)
            return [
                {
                    **_arguments("source", sides[0].side(pair.source)),
                    **_arguments("target", sides[1].side(pair.target or sides[1].table(pair.own.target or pair.name))),
                    "spec": own.model_dump(mode="json", exclude_unset=True, by_alias=True),
                }
                for pair, own in zip(run.pairing.pairs, run.specs(), strict=True)
                if pair.source
            ]

        return session.run(work)


def _open(
    session: Session, source: Any, target: Any, spec: DatabaseSpec, *, one_snapshot: bool
) -> tuple[TableSet, TableSet]:
    session.progress("Listing the tables")
    sides = (
        (source, spec.source_schema, spec.defaults.source_read),
        (target, spec.target_schema, spec.defaults.target_read),
    )
    first, second = (
        open_table_set(session, location, schema, one_snapshot=one_snapshot, stream=bool(read and read.stream))
        for location, schema, read in sides
    )
    return first, second


def _arguments(name: str, side: Side) -> dict[str, str]:
    if side.table is not None:
        return {f"{name}_table": side.table}
    return {name: side.location.url if isinstance(side.location, StoredFiles) else side.location}


def _earlier(rerun: DatabaseResult | Location | None) -> DatabaseResult | None:
    if rerun is None or isinstance(rerun, DatabaseResult):
        return rerun
    if not isinstance(stored := load_report(rerun), DatabaseResult):
        raise InputError(f"{label(rerun)} is a report of kind {stored.kind!r}. A rerun needs that of a whole database.")
    return stored
