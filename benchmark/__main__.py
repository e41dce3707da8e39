"""`python -m benchmark`: measure, check every answer, and publish a whole run's figures."""

import argparse
import tempfile
from pathlib import Path

from .audit_suite import audit
from .bad_days_suite import every_row_different, in_place, mass_drift, tolerance
from .database_suite import database
from .files_suite import lineitem, parquet, start_up
from .lakes_suite import lakes
from .measuring import ROOT, Bench
from .postgres_suite import postgres
from .publishing import publish, targets_table
from .streamed_suite import streamed
from .sync_suite import sync
from .text_suite import text
from .warehouse_audit_suite import warehouse_audit

SUITES = {
    suite.__name__: suite
    for suite in (
        parquet,
        lineitem,
        lakes,
        text,
        postgres,
        sync,
        database,
        streamed,
        audit,
        warehouse_audit,
        start_up,
        mass_drift,
        every_row_different,
        tolerance,
        in_place,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmark", description=__doc__)
    parser.add_argument("--only", action="append", choices=SUITES, help="run some suites, and publish nothing")
    parser.add_argument("--publish", action="store_true", help="with --only, replace the figures of those suites")
    parser.add_argument("--runs", type=int, default=7, help="timed runs after one warm-up (default 7)")
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this, and publish nothing")
    options = parser.parse_args()
    suites = {}
    for name in options.only or SUITES:
        with tempfile.TemporaryDirectory(prefix="integrity-bench-") as folder:
            suites[name] = Bench(Path(folder), options.runs, options.shrink)
            SUITES[name](suites[name])
    measurements = [measured for bench in suites.values() for measured in bench.measurements]
    print("", targets_table(measurements), *(note for bench in suites.values() for note in bench.notes), sep="\n")
    if (options.publish or not options.only) and options.shrink == 1:
        publish(suites, ROOT)


if __name__ == "__main__":
    main()
