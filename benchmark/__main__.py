"""`python -m benchmark`: measure, check every answer, and publish a whole run's figures."""

import argparse
import tempfile
from pathlib import Path

from .audit_suite import audit
from .files_suite import every_row_different, lineitem, parquet, start_up
from .lakes_suite import lakes
from .measuring import ROOT, Bench
from .postgres_suite import postgres
from .publishing import publish, targets_table
from .streamed_suite import streamed

SUITES = {
    suite.__name__: suite
    for suite in (parquet, lineitem, lakes, postgres, streamed, audit, start_up, every_row_different)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmark", description=__doc__)
    parser.add_argument("--only", action="append", choices=SUITES, help="run some suites, and publish nothing")
    parser.add_argument("--runs", type=int, default=7, help="timed runs after one warm-up (default 7)")
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this, and publish nothing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="integrity-bench-") as folder:
        bench = Bench(Path(folder), options.runs, options.shrink)
        for name in options.only or SUITES:
            SUITES[name](bench)
    print("", targets_table(bench), *bench.notes, sep="\n")
    if not options.only and options.shrink == 1:
        publish(bench, ROOT)


if __name__ == "__main__":
    main()
