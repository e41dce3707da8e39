"""Give a text file's columns their types, from the other side or from their own cells."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..model.spec import Rule
from ..probe.forms import common_type
from ..probe.relation import Relation
from ..probe.types import TEXT, Column, ColumnType, Kind
from .columns import SOURCE, TARGET, Names, Relations

_NO_TYPE = (Kind.TEXT, Kind.NULL)


def with_types(relations: Relations, used: Mapping[Names, Rule], computed: set[Names]) -> Relations:
    """`used` is every column that the run reads, and `computed` those that a filter, aggregate or cutoff does."""
    if not any(relation.untyped for relation in relations):
        return relations
    known = [_known_types(relations, side, used, computed) for side in (SOURCE, TARGET)]
    both_text = all(relation.untyped for relation in relations)
    wanted: list[dict[str, ColumnType]] = [{}, {}]
    meant: list[dict[str, ColumnType]] = [{}, {}]
    for names, rule in used.items():
        types = [known[side][name] for side, name in enumerate(names) if name in known[side] and name is not None]
        typed = [of for of in types if of.kind not in _NO_TYPE]
        agreed = not any(of.kind is Kind.TEXT for of in types) and _alike(typed)
        if both_text and typed and all(of.as_text for of in typed) and names not in computed and rule == Rule():
            continue  # both files spell it in a way with two readings, such as 01/02/2026, so the spelling is compared
        for side, name in enumerate(names):
            if name is None:
                continue
            if typed and (agreed or rule.tolerates or rule.timezone or not both_text):
                wanted[side][name] = typed[side] if len(typed) == 2 and _alike(typed) else typed[0]
            elif typed and names in computed:
                meant[side][name] = typed[0]
            elif names in computed and all(of.kind is Kind.NULL for of in types):
                wanted[side][name] = types[0]
    source, target = (_read(relations[side], wanted[side], meant[side]) for side in (SOURCE, TARGET))
    return source, target


def _known_types(relations: Relations, side: int, used: Iterable[Names], computed: set[Names]) -> dict[str, ColumnType]:
    """A typed side's own types. A text file's are inferred only where the other side cannot say."""
    relation, other = relations[side], relations[1 - side]
    if not relation.untyped:
        return {described.name: described.type for described in relation.columns}

    def is_unsaid(names: Names) -> bool:
        theirs = names[1 - side]
        return bool(other.untyped) or not theirs or (names in computed and other.column(theirs).type.kind is Kind.NULL)

    unsaid = [name for names in used if (name := names[side]) and is_unsaid(names)]
    return relation.untyped.infer(unsaid) if unsaid else {}


def _alike(types: list[ColumnType]) -> bool:
    return len(types) < 2 or common_type(*types) is not None


def _read(relation: Relation, wanted: Mapping[str, ColumnType], meant: Mapping[str, ColumnType]) -> Relation:
    if not relation.untyped:
        return relation
    typed = relation.untyped.read_as(wanted)
    marked = {name: Column(name, of) for name, of in wanted.items() if of.kind is Kind.NULL}
    marked |= {name: Column(name, TEXT, meant=of) for name, of in meant.items()}
    return replace(typed, columns=tuple(marked.get(held.name, held) for held in typed.columns), untyped=None)
