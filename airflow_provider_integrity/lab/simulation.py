"""A source and a target that differ in known rows."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from ..model.errors import InputError, RefusedError
from ..model.settings import Settings
from ..model.spec import KINDS, DifferenceKind
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..probe.sql import number, string
from ..storage.files import staged
from .warehouse import SIGNATURE, is_signed

MAX_ROWS = 1_000_000_000

# Each defect: the kind of difference that a reconcile must call it, and the column that it must name.
DEFECTS: dict[str, tuple[DifferenceKind, str | None]] = {
    "dropped": ("missing", None),
    "duplicated": ("duplicated", None),
    "drifted": ("drifted", "amount"),
    "nulled": ("drifted", "customer_id"),
    "whitespace": ("drifted", "status"),
}

_SPEC = """\
format: 1
key: order_id
aggregates:
  - {name: total_amount, expr: "SUM(CAST(amount AS DECIMAL(18,2)))", tolerance: 0}
  - {name: customers, expr: "COUNT(DISTINCT customer_id)"}
"""

# The keys are cut into as many stretches as there are defects, and one key of each is drawn. That makes the
# defects scattered, disjoint and exact in number with no join and no sort, so memory does not grow with the rows.
_ORDERS = """
CREATE VIEW orders AS
WITH stretches AS (
    SELECT n, n * {defects} // {rows} AS stretch,
           (stretch * {rows} + {defects} - 1) // nullif({defects}, 0) AS first,
           ((stretch + 1) * {rows} + {defects} - 1) // nullif({defects}, 0) - first AS width
    FROM range({rows}) AS numbers(n)
)
SELECT n + 1 AS order_id,
       CAST(draw(n, 1, greatest({rows} // 10, 1)) + 1 AS INTEGER) AS customer_id,
       CAST((draw(n, 2, 99900) + 100) * 0.01 AS DECIMAL(18, 2)) AS amount,
       (['placed', 'paid', 'shipped', 'returned'])[draw(n, 3, 4) + 1] AS status,
       DATE '2025-01-01' + CAST(draw(n, 4, 365) AS INTEGER) AS order_date,
       CASE WHEN n = first + draw(stretch, 5, width) THEN ([{names}])[(stretch + draw(stretch // 5, 6, 5)) % 5 + 1] END
           AS defect
FROM stretches
"""
_DRAW = "CREATE MACRO draw(n, salt, below) AS CAST(hash(hash(hash({seed}, salt), n)) >> 1 AS BIGINT) % below"
_SOURCE = "COPY (SELECT * EXCLUDE (defect) FROM orders) TO {path} (FORMAT parquet, USE_TMP_FILE false)"
_TARGET = """
COPY (
    SELECT order_id,
           CASE WHEN defect = 'nulled' THEN NULL ELSE customer_id END AS customer_id,
           CASE WHEN defect = 'drifted' THEN CAST(amount + 0.01 AS DECIMAL(18, 2)) ELSE amount END AS amount,
           CASE WHEN defect = 'whitespace' THEN status || ' ' ELSE status END AS status,
           order_date
    FROM orders WHERE defect IS DISTINCT FROM 'dropped'
    UNION ALL
    SELECT * EXCLUDE (defect) FROM orders WHERE defect = 'duplicated'
) TO {path} (FORMAT parquet, USE_TMP_FILE false)
"""
_TRUTH = """
COPY (
    SELECT order_id, defect, ([{kinds}])[list_position([{names}], defect)] AS kind,
           nullif(([{columns}])[list_position([{names}], defect)], '') AS "column"
    FROM orders WHERE defect IS NOT NULL
) TO {path} (FORMAT csv, USE_TMP_FILE false)
"""


@dataclass(frozen=True)
class Simulation:
    source: Path
    target: Path
    spec: Path
    truth: Path
    """A CSV file with a row per damaged key: order_id, defect, kind, column."""
    rows: int
    per_defect: int

    @property
    def totals(self) -> dict[DifferenceKind, int]:
        """The totals that a reconcile of the pair must report."""
        return {kind: self.per_defect * sum(kind == called for called, _ in DEFECTS.values()) for kind in KINDS}


def simulate(
    folder: str | os.PathLike[str],
    rows: int,
    *,
    rate: float = 0.0005,
    seed: int = 0,
    settings: Settings | None = None,
) -> Simulation:
    """Write an orders table twice. Each of five defects hits the share `rate` of the target's keys, rounded down."""
    if not 0 <= rows <= MAX_ROWS:
        raise InputError(f"The number of rows must be from 0 to {MAX_ROWS:,}.")
    if not 0 <= rate <= 1 / len(DEFECTS):
        raise InputError("The rate must be from 0 to 20%, since five defects share the keys.")
    files = [Path(folder, name) for name in ("source.parquet", "target.parquet", "spec.yml", "truth.csv")]
    source, target, spec, truth = files
    if not is_signed(spec) and (taken := next((file for file in files if file.exists()), None)):
        raise RefusedError(f"{taken} is there already, and is not from an earlier simulation. Choose another folder.")
    simulation = Simulation(source, target, spec, truth, rows, int(Decimal(str(rate)) * rows))
    with Session(settings) as session:
        session.run(lambda: _write(session.workspace.engine, simulation, seed))
    return simulation


def _write(engine: Engine, simulation: Simulation, seed: int) -> None:
    names = [string(defect) for defect in DEFECTS]
    kinds = [string(kind) for kind, _ in DEFECTS.values()]
    columns = [string(column or "") for _, column in DEFECTS.values()]
    defects = number(simulation.per_defect * len(DEFECTS))
    engine.rows(engine.native("SET GLOBAL preserve_insertion_order = true"))
    engine.rows(engine.native(_DRAW, seed=number(seed)))
    engine.rows(engine.native(_ORDERS, rows=number(simulation.rows), defects=defects, names=names))
    with ExitStack() as files:  # all four appear together, or none does
        files.enter_context(staged(simulation.spec)).write_text(SIGNATURE + _SPEC)
        for file, template in ((simulation.source, _SOURCE), (simulation.target, _TARGET), (simulation.truth, _TRUTH)):
            engine.session.progress(f"Writing {file.name}")
            path = string(str(files.enter_context(staged(file))))
            engine.rows(engine.native(template, path=path, names=names, kinds=kinds, columns=columns))
