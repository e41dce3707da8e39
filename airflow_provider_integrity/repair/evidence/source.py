"""Whether the declared source holds the values of a row that would be closed, and not those of the row that stays."""

from collections import Counter
from collections.abc import Collection, Mapping

from ...model.spec import Spec
from ...probe.cells import report_cell
from ...probe.relation import Relation
from ...probe.transfer import load_texts
from ...probe.writers.edits import Texts
from ...scd2.dimension import BoundDimension
from ...scd2.opening.source_columns import source_spec
from ..tables.rows import read_rows
from .closings import Endings, Row


def backed_by_source(bound: BoundDimension, source: Relation, endings: Endings) -> set[Texts]:
    retired = {key: ending.retired for key, ending in endings.items() if ending.retired}
    if not retired:
        return set()
    warnings = bound.engine.session.warnings
    said = len(warnings)
    spec = source_spec(bound, source)
    source = _narrowed(bound, source, spec, retired)
    backed = _in_source(bound, source, spec, retired)
    backed -= _in_source(bound, source, spec, {key: endings[key].staying for key in backed})
    del warnings[said:]  # the audit has said what there is to say of the source
    return backed


def _narrowed(bound: BoundDimension, source: Relation, spec: Spec, keys: Collection[Texts]) -> Relation:
    """Only these members' rows, where both sides spell a key alike."""
    key, columns = ([source.column(name) for name in names] for names in (spec.key, spec.rename))
    if source.untyped or any(
        ours.type.kind is not theirs.type.kind for ours, theirs in zip(bound.key, key, strict=True)
    ):
        return source
    return load_texts(bound.engine.session, columns, read_rows(source, columns, key, keys), source.label)


def _in_source(bound: BoundDimension, source: Relation, spec: Spec, rows: Mapping[Texts, list[Row]]) -> set[Texts]:
    """The members with a row that the source has too."""
    from ...reconciliation import compare  # slow to import, and few dimensions declare a source

    columns = [bound.relation.column(name) for name in spec.rename.values()]
    cells = [[row.cells[described.name] for described in columns] for own in rows.values() for row in own]
    if not cells:
        return set()
    ours = load_texts(bound.engine.session, columns, [cells], bound.relation.label)
    differences = compare(bound.engine.session, source, ours, spec.model_copy(update={"key": []})).differences
    absent = Counter[tuple[object, ...]]()
    for difference in (record.difference for record in differences.records()) if differences else ():
        if not difference.source_rows:
            absent[tuple(difference.key[name] for name in spec.key)] += difference.target_rows
    types = [part.type for part in bound.key]
    return {key for key, own in rows.items() if absent[tuple(map(report_cell, key, types))] < len(own)}
