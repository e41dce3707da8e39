"""Stream every differing key to Parquet or CSV, for a backfill."""

from pathlib import PurePath

from ..model.errors import InputError
from ..model.spreadsheets import FORMULA_START, PLAIN_NUMBER, formula_escaped
from ..probe.sql import Node, aliased, column, sql, string, verbatim
from ..probe.types import INSTANTS, NESTED, Kind
from ..probe.workspace.casts import storage_type
from ..storage.files import Location, label, remove, staged
from .columns.pairing import SOURCE, TARGET
from .compare import Comparison
from .diff.differences import Differences, changed_column, exact_column
from .diff.value_diff import no_differences

_FORMATS = {".parquet": "FORMAT parquet", ".csv": "FORMAT csv, HEADER true"}
_TIMESTAMP = r"\d+-\d\d-\d\d [\d:.]+"


def export_format(location: Location) -> str:
    suffix = PurePath(label(location)).suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"The differing keys go to a .parquet or .csv file, which {label(location)} is not.")
    return suffix


def export_keys(comparison: Comparison, location: Location) -> None:
    """A match writes a file with no rows, so that no earlier run's keys stay there.

    A run that did not find every key leaves no file, since a backfill would take some of them for all.
    """
    plan, suffix = comparison.plan, export_format(location)
    if not comparison.result.totals_complete:
        remove(location)
        plan.session.warn(
            f"{label(location)} was not written, since it would lack some of the differing keys."
            " Raise max_rows_moved to get it."
        )
        return
    differences = comparison.differences or no_differences(plan)
    engine = differences.settled.engine
    changed = [
        sql("CASE WHEN $changed THEN $name END", changed=column(changed_column(i)), name=string(plan.pairs[i].name))
        for i in differences.changed_indexes
    ]
    names = engine.native("list_filter(CAST([{names}] AS VARCHAR[]), lambda name: name IS NOT NULL)", names=changed)
    outputs = [
        *((pair.name, _key(differences, index, typed=suffix == ".parquet")) for index, pair in enumerate(plan.keys)),
        ("difference_kind", column("kind")),
        (
            "differing_columns",
            names if suffix == ".parquet" else _formula_escaped(sql("ARRAY_TO_STRING($names, ', ')", names=names)),
        ),
        ("source_rows", column("source_rows")),
        ("target_rows", column("target_rows")),
    ]
    if suffix == ".csv":
        outputs = [(formula_escaped(name), node) for name, node in outputs]
    query = differences.settled.select([aliased(node, name) for name, node in outputs])
    with staged(location) as draft:
        template = "COPY ({query}) TO {path} ({options})"
        engine.rows(engine.native(template, query=[query], path=string(str(draft)), options=verbatim(_FORMATS[suffix])))
        plan.session.check_inputs()


def _key(differences: Differences, index: int, *, typed: bool) -> Node:
    """In its own type, where both sides have the same one and Parquet's can hold it: it has no 0000-00-00."""
    cell, engine = differences.key_cell(index), differences.settled.engine
    types = differences.plan.pairs[index].types(differences.plan.relations)
    if any(of.zoned and of.kind is Kind.TIMESTAMP for of in types):
        return _zoned_key(differences, index, typed=typed)
    if not typed:
        return _formula_escaped(cell)
    stored = storage_type(types[SOURCE])
    if stored in (None, "HUGEINT") or stored != storage_type(types[TARGET]) or types[SOURCE].kind in NESTED:
        return cell
    if types[SOURCE].kind is Kind.BINARY:
        return engine.native("unhex({cell})", cell=cell)
    cast = engine.native("TRY_CAST({cell} AS {type})", cell=cell, type=verbatim(str(stored)))
    (fits,) = differences.settled.aggregate(sql("COUNT($cell) = COUNT($cast)", cell=cell, cast=cast))
    return cast if fits else cell


def _zoned_key(differences: Differences, index: int, *, typed: bool) -> Node:
    """An instant that says it is in UTC. With no zone, a backfill would read it in its session's."""
    engine = differences.settled.engine
    types = differences.plan.pairs[index].types(differences.plan.relations)
    if not all(of.kind in INSTANTS for of in types):  # a text stays as written, which is what finds its row
        of_source = sql("kind IN ('missing', 'drifted')")
        is_zoned = of_source if types[SOURCE].zoned else sql("NOT $of_source", of_source=of_source)
        cell = differences.key_cell(index)
        text = sql("CASE WHEN $is_zoned THEN $utc ELSE $cell END", is_zoned=is_zoned, utc=_in_utc(cell), cell=cell)
        return text if typed else _formula_escaped(text)
    text = _in_utc(column(exact_column(index)))
    cast = engine.native("TRY_CAST({text} AS TIMESTAMPTZ)", text=text)
    too_fine = sql("REGEXP_MATCHES($text, $digits)", text=text, digits=string(r"\.\d{7}"))
    fits = sql("COUNT($text) = COUNT($cast) FILTER (WHERE NOT $too_fine)", text=text, cast=cast, too_fine=too_fine)
    return cast if typed and differences.settled.aggregate(fits)[0] else text


def _in_utc(text: Node) -> Node:
    template = "CASE WHEN REGEXP_FULL_MATCH($text, $shape) THEN $text || '+00:00' ELSE $text END"
    return sql(template, text=text, shape=string(_TIMESTAMP))


def _formula_escaped(text: Node) -> Node:
    """`formula_escaped`, in SQL."""
    return sql(
        "CASE WHEN REGEXP_MATCHES($text, $formula) AND NOT REGEXP_FULL_MATCH($text, $number) THEN '''' || $text"
        " ELSE $text END",
        text=text,
        formula=string(FORMULA_START),
        number=string(PLAIN_NUMBER),
    )
