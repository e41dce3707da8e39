"""Nominate the columns by which a table may refer to a dimension: by the catalog's word, or by their names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ...probe.types import Column
from . import name_hints
from .catalog import CatalogTable
from .window_statistics import Key

_GENERIC = ("id", "key", "sk", "code")
_MOST_STRANGERS = 6


@dataclass(frozen=True)
class LinkCandidate:
    basis: Literal["catalog", "name", "role", "values"]
    """A foreign key; the key's own name; that name with more words; or only an ending such as `_sk`."""
    surrogate: str | None
    key: tuple[str, ...] = ()
    role: str = ""
    objection: str | None = None
    """Why it is no link, whatever it holds."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.surrogate,) if self.surrogate else self.key


class Nominator:
    def __init__(
        self, dimension: CatalogTable, surrogate: Column | None, key: Key, tables: Sequence[CatalogTable]
    ) -> None:
        self._dimension, self._surrogate, self._key = dimension, surrogate, key
        self._about = name_hints.subject(dimension.name).replace("_", "")
        self._subjects = {name_hints.subject(each.name).replace("_", ""): each for each in tables}
        self._key_names = [self._spellings(part) for part in key]
        self._surrogate_names = set[str]()
        if surrogate:
            usual = {self._about + ending for ending in name_hints.SURROGATE_ENDINGS if self._about}
            self._surrogate_names = (self._spellings(surrogate) | usual).difference(*self._key_names)

    def references(self, table: CatalogTable) -> list[LinkCandidate]:
        """Only the names of the table's columns are read."""
        by_key = self._by_key(table)
        found = list(self._by_surrogate(table, by_key))
        paired = {each.key for each in found if not each.objection}
        pointers = {each.surrogate for each in found}
        return found + [
            LinkCandidate("role" if role else "name", None, key, role, self._other_owner(table, key[-1], role))
            for role, key in by_key.items()
            if key not in paired and pointers.isdisjoint(key)
        ]

    def _by_surrogate(self, table: CatalogTable, by_key: dict[str, tuple[str, ...]]) -> Iterator[LinkCandidate]:
        declared = set()
        for key in table.declared:
            if key.kind == "foreign" and key.referred_table == self._dimension.parts:
                if self._dimension.find(key.referred_columns) == (self._surrogate,):
                    declared.add(key.columns[0].casefold())
                elif len(key.columns) > 1 or self._dimension.find(key.referred_columns) != self._key:
                    objection = "its foreign key refers to other columns than the surrogate key"
                    yield LinkCandidate("catalog", None, key.columns, objection=objection)
        strangers = []
        for each in table.columns:
            role = _role(each, self._surrogate_names, table)
            if each.name.casefold() in declared:
                role = "_".join(name_hints.words(each.name)) if role is None else role
                paired = by_key.get(role, ())
                yield LinkCandidate("catalog", each.name, () if each.name in paired else paired, role)
            elif role is not None:
                owner = self._other_owner(table, each.name, role)
                yield LinkCandidate("role" if role else "name", each.name, by_key.get(role, ()), role, owner)
            elif self._is_stranger(table, each) and not any(each.name in key for key in by_key.values()):
                strangers.append(LinkCandidate("values", each.name, role=each.name))
        yield from strangers[:_MOST_STRANGERS]

    def _by_key(self, table: CatalogTable) -> dict[str, tuple[str, ...]]:
        """For each role, the columns for the whole business key. Roles may share a part, such as a tenant."""
        parts = [
            {role: each.name for each in table.columns if (role := _role(each, names, table)) is not None}
            for names in self._key_names
        ]
        roles = dict.fromkeys(role for part in parts for role in part)
        keys = {role: tuple(part.get(role) or part.get("", "") for part in parts) for role in roles}
        return {role: key for role, key in keys.items() if all(key) and len(set(key)) == len(key)}

    def _spellings(self, column: Column) -> set[str]:
        """What a fact may call a column. A dimension's `id` is its `customer_id`, and `i_item_sk` its `item_sk`."""
        own = name_hints.words(column.name)
        prefixed = len(own) > 1 and (own[0] == _prefix(self._dimension) or (len(own) > 2 and len(own[0]) == 1))
        forms = {"".join(own), "".join(own[prefixed:])}
        return {self._about + form for form in forms} | {form for form in forms if form not in _GENERIC}

    def _other_owner(self, table: CatalogTable, name: str, role: str) -> str | None:
        for key in table.declared:
            if key.kind == "foreign" and key.columns == (name,) and key.referred_table != self._dimension.parts:
                return f"its foreign key refers to {key.referred_table[-1]}"
        of = name_hints.stem(table.described.column(name))
        longer = (
            each for about, each in self._subjects.items() if len(about) > len(self._about) and of.endswith(about)
        )
        owner = next(longer, None) if role else None
        return f"it is named for {owner.name}" if owner else None

    def _is_stranger(self, table: CatalogTable, column: Column) -> bool:
        """Named as a surrogate key, but of nothing that is here."""
        last, of = name_hints.words(column.name)[-1:], name_hints.stem(column)
        if not self._surrogate or set(last).isdisjoint(name_hints.SURROGATE_ENDINGS) or name_hints.says_time(column):
            return False
        is_declared = any(key.columns == (column.name,) for key in table.declared)
        is_owned = any(about and of.endswith(about) for about in self._subjects)
        return not (is_declared or is_owned or name_hints.is_own_key(column, table.name))


def _role(column: Column, names: set[str], table: CatalogTable) -> str | None:
    """The words that a column has besides one of the names; or None if it has none of them."""
    own = name_hints.words(column.name)
    for start in range(len(own)):
        for end in range(len(own), start, -1):
            if "".join(own[start:end]) in names:
                before = [] if own[:start] == [_prefix(table)] else own[:start]
                return "_".join(before + own[end:])
    is_glued = column.name.isalnum() and (column.name.islower() or column.name.isupper())
    endings = sorted(name for name in names if is_glued and len(name) > 5 and "".join(own).endswith(name))
    return "".join(own).removesuffix(endings[0]) if endings else None


def _prefix(table: CatalogTable) -> str | None:
    """The few letters with which most of a table's columns begin, as `ss_` in TPC-DS."""
    firsts = [word for each in table.columns for word in name_hints.words(each.name)[:1] if len(word) <= 3]
    commonest = max(firsts, key=firsts.count, default="")
    return commonest if 2 * firsts.count(commonest) > len(table.columns) else None
