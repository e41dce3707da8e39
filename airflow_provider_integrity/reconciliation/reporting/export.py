"""Stream every differing key to Parquet or CSV, for a backfill."""

from pathlib import PurePath

from ...model.errors import InputError
from ...model.storage import Location, label, staged
from ...probe.engines.duckdb.types import storage_type
from ...probe.sql import Node, aliased, column, sql, string, verbatim
from ...probe.types import NESTED, Kind
from ..comparison import Comparison
from ..drilling.differences import Differences, changed_column
from ..drilling.judge import no_differences
from ..planning.columns import SOURCE, TARGET

_FORMATS = {".parquet": "FORMAT parquet", ".csv": "FORMAT csv, HEADER true"}
_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_PLAIN_NUMBER = r"-\d+(\.\d+)?"


def export_format(location: Location) -> str:
    suffix = PurePath(label(location)).suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"The differing keys go to a .parquet or .csv file, which {label(location)} is not.")
    return suffix


def export_keys(comparison: Comparison, location: Location) -> None:
    """A match writes a file with no rows, so that no earlier run's keys stay there."""
    plan, suffix = comparison.plan, export_format(location)
    differences = comparison.differences or no_differences(plan)
    engine = differences.settled.engine
    changed = [
        sql("CASE WHEN $changed THEN $name END", changed=column(changed_column(i)), name=string(plan.pairs[i].name))
        for i in differences.value_indexes
        if plan.pairs[i].name in differences.tally.column_counts
    ]
    names = engine.native("list_filter(CAST([{names}] AS VARCHAR[]), lambda name: name IS NOT NULL)", names=changed)
    outputs = [
        *((pair.name, _key(differences, index, typed=suffix == ".parquet")) for index, pair in enumerate(plan.keys)),
        ("difference_kind", column("kind")),
        (
            "differing_columns",
            names if suffix == ".parquet" else _inert(sql("ARRAY_TO_STRING($names, ', ')", names=names)),
        ),
        ("source_rows", column("source_rows")),
        ("target_rows", column("target_rows")),
    ]
    if suffix == ".csv":
        outputs = [(f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name, node) for name, node in outputs]
    query = differences.settled.select([aliased(node, name) for name, node in outputs])
    with staged(location) as draft:
        template = "COPY ({query}) TO {path} ({options})"
        engine.rows(engine.native(template, query=[query], path=string(str(draft)), options=verbatim(_FORMATS[suffix])))
        plan.session.check_inputs()


def _key(differences: Differences, index: int, *, typed: bool) -> Node:
    """In its own type, where both sides have the same one and Parquet's can hold it: it has no 0000-00-00."""
    cell, engine = differences.key_cell(index), differences.settled.engine
    if not typed:
        return _inert(cell)
    types = differences.plan.pairs[index].types(differences.plan.relations)
    stored = storage_type(types[SOURCE])
    if stored in (None, "HUGEINT") or stored != storage_type(types[TARGET]) or types[SOURCE].kind in NESTED:
        return cell
    if types[SOURCE].kind is Kind.BINARY:
        return engine.native("unhex({cell})", cell=cell)
    cast = engine.native("TRY_CAST({cell} AS {type})", cell=cell, type=verbatim(str(stored)))
    fits = differences.settled.select([sql("COUNT($cell) = COUNT($cast)", cell=cell, cast=cast)])
    return cast if engine.rows(fits)[0][0] else cell


def _inert(text: Node) -> Node:
    """A spreadsheet takes a leading apostrophe to mean text."""
    return sql(
        "CASE WHEN REGEXP_MATCHES($text, $formula) AND NOT REGEXP_FULL_MATCH($text, $number) THEN '''' || $text"
        " ELSE $text END",
        text=text,
        formula=string(_FORMULA_START),
        number=string(_PLAIN_NUMBER),
    )
