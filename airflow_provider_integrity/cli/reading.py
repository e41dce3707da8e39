"""The commands that only read: reconcile, audit, explain, infer and report."""

from typing import TYPE_CHECKING

from ..model.locations import Side
from .locations import resolve
from .run import Run

if TYPE_CHECKING:
    from ..model.audit_result import AuditResult
    from ..model.reconcile_result import ReconcileResult


def reconcile(run: Run) -> int:
    from ..api.reconcile import reconcile

    args = run.args
    result = reconcile(
        Side(resolve(args.source), args.source_table, args.source_query),
        Side(resolve(args.target), args.target_table, args.target_query),
        args.spec,
        key=args.key or None,
        differences_out=resolve(args.differences_out),
        baseline=resolve(args.baseline),
        settings=run.settings,
        **run.given("max_keys", "max_rows_moved", "update_baseline"),
    )
    _note_baseline(run, result)
    return _decide(run, result)


def audit(run: Run) -> int:
    from ..api.audit import audit

    options = run.given("fail_on", "max_findings", "since", "update_baseline")
    database, baseline = resolve(run.args.database), resolve(run.args.baseline)
    result = audit(run.conventions, database, baseline=baseline, settings=run.settings, **options)
    _note_baseline(run, result)
    return _decide(run, result)


def _note_baseline(run: Run, result: "ReconcileResult | AuditResult") -> None:
    if result.baseline and result.baseline.updated:
        run.already_done = "The baseline was updated, but the run then failed."


def _decide(run: Run, result: "ReconcileResult | AuditResult") -> int:
    verdict = result.baseline.verdict if run.args.only_new and result.baseline else result.verdict
    run.publish([result])
    if verdict != result.verdict:
        run.console.say("\nNothing new fails the gate, so with --only-new it passes.")
    run.console.event("verdict", verdict=verdict, totals=result.totals, warnings=result.warnings)
    return 0 if verdict == "match" else 1


def explain(run: Run) -> int:
    from ..api.audit import explain
    from ..report import print_explanation

    args = run.args
    database = resolve(args.database)
    result = explain(args.finding_id, run.conventions, database, dialect=args.dialect, settings=run.settings)
    run.write([result])
    with run.console.for_people() as stream:
        print_explanation(result, disclose=run.disclose, file=stream)
    return 0


def infer(run: Run) -> int:
    from ..api.infer import infer

    args = run.args
    run.console.pipe(infer(resolve(args.database), args.table, dbt_manifest=args.dbt_manifest, settings=run.settings))
    return 0


def report(run: Run) -> int:
    from ..report import load_report

    run.publish([load_report(resolve(file)) for file in run.args.files])
    return 0
