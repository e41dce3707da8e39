"""What a database's catalog says: which tables a schema has, and what one table declares.

None of these look-ups reads a table's rows, and none is counted among a run's queries.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from sqlglot import exp

from ..model.errors import EngineError, InputError
from ..model.listing import listed
from .capacity import Capacity, standard_capacity
from .declared_keys import DeclaredKey, from_rows
from .engines.base import Engine, table_node
from .relation import Relation
from .sql import Node, name, string, verbatim
from .sql import column as column_node
from .types import ColumnType
from .user_sql import table_name

T = TypeVar("T")
Parts = tuple[str, ...]
_SCHEMAS_SHOWN = 20
_DEFAULT_SCHEMAS = ("public", "main", "dbo", "default")


@dataclass(frozen=True, order=True)
class ListedTable:
    parts: Parts
    """Its name as stored. The last part is the table's own."""
    is_view: bool = False


@dataclass(frozen=True)
class ListedSchema:
    name: str
    tables: list[ListedTable]
    may_hide_tables: bool = False
    """There may be more, whose names this role is not told."""


@dataclass(frozen=True)
class DeclaredColumn:
    name: str
    type: str
    """As the catalog spells it, with its length or digits. Empty if it binds no value."""
    not_null: bool | None
    """None where the table may have no way to say so."""
    character_set: str = ""
    labels: tuple[str, ...] | None = None
    """Of an enum whose `type` is only a name."""
    is_counter: bool = False
    is_invisible: bool = False
    """It holds data that somebody wrote, but `SELECT *` leaves it out."""


@dataclass(frozen=True)
class DeclaredTable:
    columns: Mapping[str, DeclaredColumn] = field(default_factory=dict)
    """Empty if they are not known."""
    keys: Sequence[DeclaredKey] | None = None
    """The primary and unique ones. None if they are not known, or the table can have none."""
    can_have_unique_keys: bool = True

    @property
    def row_keys(self) -> list[DeclaredKey]:
        """Those that name one row: the primary key, then each unique key that is never NULL, shortest first."""
        required = {column.name for column in self.columns.values() if column.not_null}
        keys = [key for key in self.keys or () if key.kind == "primary" or required.issuperset(key.columns)]
        return sorted(keys, key=lambda key: (key.kind != "primary", len(key.columns), key.columns))


class Catalog:
    """An engine's part. This one needs only `Engine.tables`, and knows of no views and no declarations."""

    has_unique_keys = True
    has_invisible_columns = False

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @classmethod
    def of(cls, engine: Engine) -> "Catalog":
        """Override it where the server may turn out to have another."""
        return cls(engine)

    def own_schema(self) -> Parts | None:
        """The one in which the connection looks for a bare name."""
        schemas = self.schemas(None)
        return schemas[0] if len(schemas) == 1 else None

    def schemas(self, catalog: str | None) -> list[Parts]:
        """Of that catalog, or else of the connection's own. Each is as the parts of a table's name before the last."""
        found = {tuple(parts[:-1]) for parts in self.engine.tables()}
        return sorted(parts for parts in found if "".join(parts[-1:]).casefold() != "information_schema")

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [ListedTable(tuple(parts)) for parts in self.engine.tables() if tuple(parts[:-1]) == schema]

    def may_hide_tables(self, schema: Parts) -> bool:
        return False

    def stored_table(self, table: exp.Table) -> Parts | None:
        """The whole name of a table that has been opened. None for a view."""
        return None

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        return []

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        """Its primary and unique keys. None if it can have none."""
        return self.keys_among(self.engine.keys_query, table) if self.engine.keys_query else None

    def keys_among(self, keys_query: str, table: Parts) -> list[DeclaredKey]:
        """From a query for those of every table, which the server narrows before it runs it."""
        places = [f"p{index:d}" for index in range(len(table))]
        rows = self.ask(
            f"WITH every_key ({', '.join(places)}, id, kind, part, other_schema, other, other_part) AS ({{keys}})"
            " SELECT * FROM every_key WHERE kind <> 'foreign'" + "".join(f" AND {p} = {{{p}}}" for p in places),
            keys=verbatim(keys_query),
            **dict(zip(places, table, strict=True)),
        )
        return from_rows(sorted(rows, key=lambda row: row[-6:-4]))

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        """Override it for the types whose names and sizes do not mean what they do in standard SQL."""
        return standard_capacity(of, declared.type)

    def ask(self, template: str, /, **slots: str | Node) -> list[tuple[Any, ...]]:
        """Run a constant template in the engine's own SQL. A `str` goes into its slot as a string literal."""
        nodes = {slot: string(value) if isinstance(value, str) else value for slot, value in slots.items()}
        return self.engine.fetch_all(self.engine.render(self.engine.native(template, **nodes)))


class StandardCatalog(Catalog):
    """Of an engine with several catalogs, each with its own `information_schema`."""

    current_query = "SELECT current_catalog, current_schema"

    def own_schema(self) -> Parts | None:
        current = self._current()
        return current if all(current) else None

    def _current(self) -> Parts:
        return tuple(part or "" for part in self.ask(self.current_query)[0])

    def schemas(self, catalog: str | None) -> list[Parts]:
        if not (catalog := catalog or self._current()[0]):
            return []
        return self.ask(
            "SELECT catalog_name, schema_name FROM {catalog}.information_schema.schemata"
            " WHERE catalog_name = {text} AND lower(schema_name) <> 'information_schema'",
            catalog=name(catalog),
            text=catalog,
        )

    def tables(self, schema: Parts) -> list[ListedTable]:
        return self._tables(schema)

    def stored_table(self, table: exp.Table) -> Parts | None:
        given = tuple(part.name for part in table.parts)
        parts = given if len(given) == 3 else (*self._current()[: 3 - len(given)], *given)
        return next((one.parts for one in self._tables(parts[:2], parts[2]) if not one.is_view), None)

    def _tables(self, schema: Parts, only: str = "") -> list[ListedTable]:
        rows = self.ask(
            "SELECT table_name, table_type FROM {catalog}.information_schema.tables"
            " WHERE table_catalog = {text} AND table_schema = {schema}" + " AND table_name = {table}" * bool(only),
            catalog=name(schema[0]),
            text=schema[0],
            schema=schema[1],
            table=only,
        )
        return [ListedTable((*schema, table), "VIEW" in kind) for table, kind in rows if "TEMPORARY" not in kind]


def list_schema(engine: Engine, schema: str | None) -> ListedSchema:
    """The tables and views of a schema, or of the connection's own."""
    catalog = _catalog(engine)
    parts = _own_schema(catalog) if schema is None else _named_schema(catalog, schema)
    return ListedSchema("".join(parts[-1:]), sorted(catalog.tables(parts)), catalog.may_hide_tables(parts))


def unchosen_schemas(engine: Engine) -> list[str]:
    """If the connection's own schema is only the engine's default, the database's others that hold tables."""
    catalog = _catalog(engine)
    own = _own_schema(catalog)
    if not own[1:] or own[-1].casefold() not in _DEFAULT_SCHEMAS:
        return []
    others = [parts for parts in catalog.schemas(None) if parts != own]
    listings = ((parts[-1], if_readable(partial(catalog.tables, parts)) or []) for parts in others)
    return sorted(schema for schema, tables in listings if not all(table.is_view for table in tables))


def _own_schema(catalog: Catalog) -> Parts:
    own, known = catalog.own_schema(), catalog.schemas(None)
    found = None if own is None else _among(known, own)
    if found is None:
        raise InputError(f"{catalog.engine.label} has no schema of its own, so name one. {_listing(known)}")
    return found


def _named_schema(catalog: Catalog, text: str) -> Parts:
    engine = catalog.engine
    wanted = tuple(engine.stored_name(part) for part in table_name(text, engine.dialect))
    if len(wanted) > 2 or not all(wanted):
        raise InputError(f"{text!r} is not a schema's name. Write schema or catalog.schema.")
    known = (if_readable(lambda: catalog.schemas(wanted[0])) if wanted[1:] else None) or catalog.schemas(None)
    if (found := _among(known, wanted)) is None:
        raise InputError(
            f"There is no schema {text!r} in {engine.label}, or this role may not see it. {_listing(known)}"
        )
    return found


def _among(known: Sequence[Parts], wanted: Parts) -> Parts | None:
    """Letter case counts only where it tells two apart."""
    for form in (str, str.casefold):
        alike = [parts for parts in known if [*map(form, parts[-len(wanted) :])] == [*map(form, wanted)]]
        if len(alike) == 1:
            return alike[0]
    return None


def _listing(schemas: Iterable[Parts]) -> str:
    names = sorted(parts[-1] for parts in schemas if parts)
    return f"Its schemas are: {listed(names, _SCHEMAS_SHOWN)}." if names else "It lists no schemas."


_declared: "WeakKeyDictionary[Engine, dict[Parts, DeclaredTable | None]]" = WeakKeyDictionary()


def declared_table(relation: Relation) -> DeclaredTable | None:
    """What the table declares. None for a query, a view or a file, and where the catalog does not tell which it is."""
    declared = _stored_declarations(relation)
    if declared is None or declared.keys is None:
        return declared
    # A key on a column that is withheld or invisible names no row that we can read.
    shown = {described.name for described in relation.readable().columns}
    return replace(declared, keys=[key for key in declared.keys if shown.issuperset(key.columns)])


def is_view(relation: Relation) -> bool:
    """False also where the catalog does not tell."""
    if (parts := opened_name(relation)) is None or not relation.engine.declaration or _stored_declarations(relation):
        return False
    catalog = _catalog(relation.engine)
    schema = if_readable(lambda: _among(catalog.schemas(None), parts[:-1]) if parts[1:] else catalog.own_schema())
    listed = [] if schema is None else if_readable(lambda: catalog.tables(schema)) or []
    return any(one.is_view and one.parts[-1].casefold() == parts[-1].casefold() for one in listed)


def declared_capacity(relation: Relation, column: str) -> Capacity | None:
    """What a table's column can hold. None if that is not declared, or not known."""
    table = _stored_declarations(relation)
    declared = table.columns.get(column) if table else None
    if declared is None or not declared.type:
        return None
    return _catalog(relation.engine).capacity(relation.column(column).type, declared)


def with_invisible_columns(relation: Relation, wanted: Callable[[str], object] = bool) -> Relation:
    """A table with the columns too that `SELECT *` leaves out, which could else be lost unseen."""
    if not opened_name(relation) or relation.unreadable or not _catalog(relation.engine).has_invisible_columns:
        return relation
    declared = _stored_declarations(relation) or DeclaredTable()
    invisible = tuple(one.name for one in declared.columns.values() if one.is_invisible and wanted(one.name))
    if not invisible:
        return relation
    query = relation.select([column_node(text) for text in (*(one.name for one in relation.columns), *invisible)])
    return replace(relation.engine.relation(exp.Subquery(this=query), relation.label), invisible=invisible)


def opened_name(relation: Relation) -> Parts | None:
    """Of a table or view, as it was opened. It asks the database nothing."""
    # With some columns withheld or invisible, the table stands inside a subquery.
    table = relation.source.find(exp.Table) if relation.unreadable or relation.invisible else relation.source
    if not isinstance(table, exp.Table) or not isinstance(table.this, exp.Identifier):
        return None
    return tuple(part.name for part in table.parts)


def _stored_declarations(relation: Relation) -> DeclaredTable | None:
    if (parts := opened_name(relation)) is None:
        return None
    known = _declared.setdefault(relation.engine, {})
    if parts not in known:
        known[parts] = _look_up(_catalog(relation.engine), table_node(parts))
    return known[parts]


def _look_up(catalog: Catalog, table: exp.Table) -> DeclaredTable | None:
    if (parts := if_readable(lambda: catalog.stored_table(table))) is None:
        return None
    columns = if_readable(lambda: catalog.columns(parts)) or []
    keys = if_readable(lambda: catalog.keys(parts))
    return DeclaredTable({column.name: column for column in columns}, keys, catalog.has_unique_keys)


def if_readable(ask: Callable[[], T]) -> T | None:
    """None where the server refuses the question."""
    try:
        return ask()
    except EngineError as error:
        if error.retryable:
            raise
        return None


def _catalog(engine: Engine) -> Catalog:
    declared = engine.declaration and engine.declaration.catalog
    catalog: Catalog = (resolve_name(declared) if declared else Catalog).of(engine)
    return catalog
