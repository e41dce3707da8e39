"""`reconcile`: did every row arrive intact, and if not, which?"""

import re
from collections.abc import Sequence
from typing import Any

from ..model.documents import DocumentSource
from ..model.errors import InputError, RefusedError
from ..model.locations import Side
from ..model.read_options import ReadOptions
from ..model.reconcile_result import ReconcileResult
from ..model.settings import Settings
from ..model.spec import Spec, load_spec
from ..probe.catalog import with_invisible_columns
from ..probe.session import Session
from ..reconciliation.baseline_entries import run_entries
from ..reconciliation.columns.pairing import Relations
from ..reconciliation.compare import Comparison
from ..reconciliation.differences_out import export_format, export_keys
from ..reconciliation.recheck import Looks
from ..reconciliation.verdict import refuse_unrendered
from ..sources.locations import open_side, rereadable
from ..storage.baselines import Baseline, apply_baseline, load_baseline
from ..storage.files import Location
from ..storage.overwrite_guard import refuse_overwrite, withdraw_keys


def reconcile(
    source: Any,
    target: Any,
    spec: DocumentSource | Spec | None = None,
    *,
    key: str | Sequence[str] | None = None,
    max_keys: int | None = None,
    max_rows_moved: int | None = None,
    differences_out: Location | None = None,
    baseline: Location | None = None,
    update_baseline: bool = False,
    settings: Settings | None = None,
) -> ReconcileResult:
    """Compare two sides, and raise `IntegrityError` if there is no verdict.

    A side is a file, glob or folder, a DataFrame or Arrow table, a `Side`, or what `IntegrityHook.table` and `.query`
    return. `key`, `max_keys` and `max_rows_moved` override the spec's. `differences_out` is a Parquet or CSV file for
    all differing keys, and a run that does not find them all leaves none. With a `baseline`, the result also says
    which differences are new.
    """
    if differences_out is not None:
        export_format(differences_out)
        withdraw_keys(differences_out, [source, target, spec, baseline])
    applied = overridden(load_spec(spec), key=key or None, max_keys=max_keys, max_rows_moved=max_rows_moved)
    if update_baseline:
        if baseline is None:
            raise InputError("update_baseline needs a baseline to update.")
        refuse_overwrite(baseline, [source, target, spec])
    sides = [as_side(source), as_side(target)]
    known = None if baseline is None else load_baseline(baseline)
    with Session(settings) as session:
        return reconcile_pair(session, sides, applied, differences_out, known, update_baseline)


def reconcile_pair(
    session: Session,
    sides: Sequence[Side],
    spec: Spec,
    differences_out: Location | None = None,
    known: Baseline | None = None,
    update_baseline: bool = False,
) -> ReconcileResult:
    """The source and the target, as a session's one check. For many pairs, give each a `session.new_check()`."""
    subject = _subject(sides, spec)
    if known:
        known.check_subject(subject)

    def work() -> ReconcileResult:
        readable = list(map(rereadable, sides)) if spec.recheck else sides
        listed_only = known is None and differences_out is None
        comparison = last_look(session, readable, spec, itemised=known is not None, listed_only=listed_only)
        refuse_unrendered(comparison.result, spec, [side.query for side in sides])
        if update_baseline and not comparison.result.totals_complete:
            raise RefusedError(
                "The baseline was not updated: the run passed max_rows_moved, so its totals are incomplete."
            )
        seen = known and run_entries(comparison, subject, [side.query for side in sides], known.knows)
        if differences_out is not None:
            session.progress("Writing the differing keys")
            export_keys(comparison, differences_out)
        result = session.finish(comparison.result)
        if known and seen:
            apply_baseline(result, seen, known, update=update_baseline)
        return result

    return session.run(work)


def as_side(side: Any) -> Side:
    return side if isinstance(side, Side) else Side(side)


def last_look(
    session: Session, sides: Sequence[Side], spec: Spec, *, itemised: bool = False, listed_only: bool = False
) -> Comparison:
    """Without `recheck`, the only one."""
    looks = Looks(spec, itemised=itemised, listed_only=listed_only)
    while not (comparison := looks.take(session, open_sides(session, sides, spec))):
        session.release()
        looks.wait(session)
    return comparison


def open_sides(session: Session, sides: Sequence[Side], spec: Spec) -> Relations:
    """An invisible column that only the target has is the target's own affair."""
    reads = [read or ReadOptions() for read in (spec.source_read, spec.target_read)]
    reads = reads if spec.key else [read.for_whole_rows() for read in reads]
    source = with_invisible_columns(open_side(session, sides[0], reads[0]))
    wanted = {text.casefold() for text in (*(one.name for one in source.columns), *spec.rename.values())}
    return source, with_invisible_columns(open_side(session, sides[1], reads[1]), lambda one: one.casefold() in wanted)


def overridden(spec: Spec, **options: object) -> Spec:
    given = {name: value for name, value in options.items() if value is not None}
    return spec.model_copy(update=load_spec(given).model_dump(include=set(given))) if given else spec


def _subject(sides: Sequence[Side], spec: Spec) -> str:
    """Files' names and the digits in tables' names often change from run to run, so they are left out."""
    names = [re.sub(r"\d{4,}([-_]\d\d){0,2}", "#", side.table) if side.table else "rows" for side in sides]
    return f"{names[0]} against {names[1]} by {', '.join(spec.key) or 'whole rows'}".casefold()
