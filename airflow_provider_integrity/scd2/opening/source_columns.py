"""Pair the columns of a dimension with those of its declared source."""

from ...model.errors import InputError
from ...model.spec import Spec
from ...probe.relation import Relation
from ..dimension import BoundDimension


def source_spec(bound: BoundDimension, source: Relation) -> Spec:
    """What is compared, in the source's names. Raises if a name is wrong."""
    declared = bound.conventions.source
    assert declared is not None
    renamed = {
        source.column(theirs, "renamed column").name: bound.relation.column(ours, "renamed column")
        for theirs, ours in declared.rename.items()
    }
    partners = {described.name: bound.relation.find(described.name) for described in source.columns} | renamed
    theirs_for = {ours: theirs for theirs, ours in partners.items() if ours} | {ours: t for t, ours in renamed.items()}
    key = [theirs_for.get(part) or source.column(part.name, "business_key").name for part in bound.key]
    if declared.columns is not None:
        columns = [source.column(name, "source column").name for name in declared.columns]
    else:
        wanted = [*bound.type1, *bound.type2] or bound.attributes
        columns = [theirs_for[described] for described in wanted if described in theirs_for]
        if absent := [described.name for described in (*bound.type1, *bound.type2) if described not in theirs_for]:
            warning = (
                f"The source of {bound.name} has no {', '.join(absent)}, so source_mismatch does not compare that."
            )
            bound.engine.session.warn(warning)
    compared = list(dict.fromkeys([*key, *columns]))
    rename = {name: (partners[name] or bound.relation.column(name, "source column")).name for name in compared}
    if len(set(rename.values())) < len(rename):
        raise InputError(f"Two columns of the source of {bound.name} stand for one column of the dimension.")
    return Spec(key=key, columns=compared, rename=rename, max_keys=0)
