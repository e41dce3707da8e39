"""What the checks need from a SQL engine: a connection, and a few small methods."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from sqlglot import Dialect, exp
from sqlglot.errors import ErrorLevel, UnsupportedError

from ...model.errors import EngineError, InputError, IntegrityError, nearest
from ..declared_keys import DeclaredKey, from_rows
from ..relation import Relation, SystemVersions
from ..sql import Node, Slot, column, name, number, numbered, operand, sql, string, verbatim
from ..types import NESTED, Column, ColumnType, Kind, NoPortableFormError
from ..user_sql import checked_query, table_name
from .declaration import Declaration

if TYPE_CHECKING:
    from ..known_answers.examination import Marks
    from ..known_answers.questions import Topic
    from ..session import Session
    from ..writing.writer import Writer
    from .arrow_rows import ArrowRows

BATCH_ROWS = 50_000
# PostgreSQL's functions take at most 100 arguments, and Trino's about as many.
_MAX_ARGUMENTS = 64
_NEEDS_NO_ESCAPE = "needs no escape"


class Engine(ABC):
    """One connection, reading one snapshot where the engine has them. One thread uses it at a time."""

    declaration: ClassVar[Declaration | None] = None
    name: str
    dialect: str
    """sqlglot's name for it."""
    path: Literal["embedded", "pushdown", "streamed"] = "pushdown"
    is_told_to_stream = False
    """It could compute, but the user does not want it to."""
    hash_family: str | None = None
    """Two engines of one family agree on `native_hash`."""
    has_md5: bool = True
    """Where the server has none, `sha256_digest` stands in for it in `digest` and in all that is built on that."""
    checks_foreign_keys_early: bool = False
    """Until the commit, a foreign key goes on seeing a repointed row on its old parent."""
    tried_on_a_real_server: bool = False
    """If not, each run first checks the types that it uses."""
    sample_types: Sequence[str] = ()
    """Its types as a CAST names them, for `integrity doctor` to try. By default, the standard ones."""
    holds_one_snapshot: bool = False
    """All that one connection reads, from any table, is as of one moment."""
    collated = ""
    """A template that gives `{text}` a language's collation, as a column may have. `exact_text` must undo it."""
    rough_hash = ""
    """A template for a cheap number, never NULL, of some `{texts}`. It may collide: it only picks suspects."""
    most_listed = 40_000
    """How many values one query may list. This many are within Trino's limit on the length of a query."""
    has_values = False
    """Inline rows are written as standard VALUES, which is quicker to plan than a SELECT for each."""
    coded_numbers: Collection[str] = ()
    """Native types that stand for numbers, but that it does not cast or compare as such."""
    joins_in_place = False
    """Where it holds both sides, it may count their differences by a FULL JOIN. See `diff/in_place.py`."""
    location: Any = None
    """What it was opened from, if that is known."""
    version_query = "SELECT version()"
    keys_query = ""
    """Of its catalog, for the rows that `from_rows` takes."""

    def __init__(self, session: "Session", connection: Any, label: str) -> None:
        self.session = session
        self.connection = connection
        self.label = label
        self.queries = 0
        self.marks: dict[Topic, Marks] = {}
        """How it did in the check before this run."""
        self._dialect = Dialect.get_or_raise(self.dialect)
        session.engines.append(self)

    def __init_subclass__(cls) -> None:
        # To subclass one of ours is not to have been tried as it was.
        if "tried_on_a_real_server" not in vars(cls) and not cls.__module__.startswith(
            __name__.partition(".")[0] + "."
        ):
            cls.tried_on_a_real_server = False

    @classmethod
    def open_file(cls, session: "Session", path: Path, *, writable: bool = False) -> "Engine":
        """For an engine that declares `suffixes`."""
        raise NotImplementedError

    @property
    def is_local(self) -> bool:
        """Whether it is the workspace, where its relations can meet any other's."""
        return self.path == "embedded"

    @property
    def is_streamed(self) -> bool:
        """Whether it computes nothing, so that its rows must be brought to the workspace."""
        return self.path == "streamed"

    @property
    def gave_wrong_answers(self) -> bool:
        """In the check before this run. Its rows then travel only by `export`, which that check has tried."""
        return not self.is_told_to_stream and any(marks.misses for marks in self.marks.values())

    @property
    def writer(self) -> "Writer | None":
        """What changes this database's tables. To speak another engine's dialect is not to have its writer."""
        declared = None if self.is_streamed else self.declaration and self.declaration.writer
        return resolve_name(declared)(self.dialect) if declared else None

    def reaches(self, other: "Engine") -> bool:
        """Whether the other's relations mean the same here. A bare name may be that of another table."""
        if self.is_local and other.is_local:
            return other.location in (None, self.location)
        is_same = self.location is not None and (self.location, self.label) == (other.location, other.label)
        return is_same and self.path == other.path == "pushdown"

    def server_version(self) -> str:
        return str(self.fetch_all(self.version_query)[0][0])

    # One snapshot for many checks

    def share_snapshot(self) -> str | None:
        """What `join_snapshot` takes on another connection, for as long as this one is open. None if it cannot."""
        return None

    def join_snapshot(self, snapshot: str) -> None:
        raise NotImplementedError

    def hand_to(self, session: "Session") -> "Engine":
        """Go on in the same transaction, for a session that counts, cancels and closes it as its own."""
        self.session.engines.remove(self)
        self.session, self.queries = session, 0
        session.engines.append(self)
        return self

    # Naming data

    @abstractmethod
    def describe(self, source: Node) -> list[Column]:
        """The columns of an aliased table or subquery, without scanning it."""

    @abstractmethod
    def tables(self) -> list[tuple[str, ...]]:
        """Every table and view, each as the parts of its qualified name."""

    def declared_keys(self) -> list[DeclaredKey]:
        """The primary, unique and foreign keys of every table, as far as they are known."""
        return from_rows(self.fetch_all(self.keys_query)) if self.keys_query else []

    def table(self, text: str) -> Relation:
        parts = [self.stored_name(part) for part in table_name(text, self.dialect)]
        if len(parts) > 3 or not all(parts):
            raise InputError(f"{text!r} is not a table name. Write table, schema.table or catalog.schema.table.")
        try:
            return self.relation(table_node(parts), text)
        except EngineError as error:
            if error.retryable:
                raise
            failure = error
        known = self.tables()
        endings = {parts_[-len(parts) :] for parts_ in known}
        if tuple(parts) in endings:
            raise failure
        alike = [ending for ending in endings if ".".join(ending).casefold() == ".".join(parts).casefold()]
        if len(alike) == 1:
            return self.relation(table_node(alike[0]), text)
        hint = nearest(text, sorted(".".join(ending) for ending in endings))
        raise InputError(f"There is no table {text!r} in {self.label}, or this role may not read it. {hint}")

    def query(self, text: str) -> Relation:
        # To sqlglot it is a table, since some of its generators look inside a subquery and expect a tree.
        source = exp.Table(this=verbatim(f"({checked_query(text, self.dialect)})"))
        return self.relation(source, f"a query on {self.label}")

    def relation(self, source: Node, label: str) -> Relation:
        return Relation(self, source, tuple(self.describe(Relation(self, source, (), label).aliased())), label)

    def system_versions(self, table: Relation) -> SystemVersions | None:
        """Of a table whose old rows the server keeps, and hides from a plain SELECT."""
        return None

    def stored_name(self, identifier: exp.Identifier) -> str:
        """A name as the engine keeps it: unquoted ones fold as they would in its SQL."""
        return self._dialect.normalize_identifier(identifier.copy()).name

    # Running

    def render(self, node: Node) -> str:
        try:
            return self._dialect.generate(node, unsupported_level=ErrorLevel.RAISE)
        except UnsupportedError as error:
            raise InputError(f"This SQL cannot be translated for {self.name}: {error}") from None

    def native(self, template: str, /, **slots: Slot) -> Node:
        """A constant template in this engine's own SQL, with nodes in its `{slots}`. It must be safe as an operand."""
        rendered = {
            slot: self.render(operand(nodes)) if isinstance(nodes, Node) else ", ".join(map(self.render, nodes))
            for slot, nodes in slots.items()
        }
        return verbatim(template.format(**rendered))

    def rows(self, query: Node) -> list[tuple[Any, ...]]:
        return [row for batch in self.batches(query) for row in batch]

    def batches(self, query: Node) -> Iterator[list[tuple[Any, ...]]]:
        statement = self.render(query)
        with self.running(statement):
            yield from self.fetch(statement)

    def fetch_all(self, statement: str) -> list[tuple[Any, ...]]:
        """For a statement that is no probe, and so is neither counted nor announced."""
        with self.translating():
            return [row for batch in self.fetch(statement) for row in batch]

    def export(self, relation: Relation) -> tuple[Sequence[Column], Iterator[Sequence[Sequence[Any]]]]:
        """The relation's columns, and its rows as batches of `transport` texts."""
        texts = [self.transport(column(described.name), described.type) for described in relation.columns]
        return relation.columns, self.batches(relation.select(numbered(texts)))

    def arrives_exactly(self, of: ColumnType) -> bool:
        """Whether the driver gives this type's values as they are stored, so that streaming needs no SQL of ours."""
        return False

    def export_arrow(self, relation: Relation) -> "ArrowRows | None":
        """Its rows as Arrow, which is quicker than `export`, if they can be had so."""
        return None

    @contextmanager
    def running(self, statement: str) -> Iterator[None]:
        """Count and announce a probe."""
        self.session.announce(self, statement)
        self.queries += 1
        with self.translating():
            yield

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the driver's errors into ours."""
        try:
            yield
        except IntegrityError:
            raise
        except Exception as error:
            raise self.translate(error) from None

    @abstractmethod
    def fetch(self, statement: str) -> Iterator[list[tuple[Any, ...]]]:
        """Run one statement and yield its rows in batches, in bounded memory."""

    @abstractmethod
    def translate(self, error: Exception) -> IntegrityError:
        """A driver's error as `TransientError` or `EngineError`. Words that may quote data go in `detail`."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the running statement on the server. Called from another thread."""

    def close(self) -> None:
        self.connection.close()

    # Values

    @abstractmethod
    def text(self, value: Node, of: ColumnType) -> Node:
        """The canonical text (see `Kind`), NULL only for NULL, and compared as `exact_text` is."""

    def literal(self, text: str, of: ColumnType) -> Node:
        """The value of that type which a canonical text stands for. It must not be built on `text`, which it tests.

        Raise `NoPortableFormError` for a value that the type cannot hold here.
        """
        value: Node = string(with_offset(text) if of.zoned else text)
        if of.kind is Kind.BOOLEAN:
            value = exp.Boolean(this=text == "1")
        elif of.kind is Kind.BINARY:
            value = exp.Unhex(this=value)
        elif of.kind is Kind.JSON or of.kind in NESTED:
            value = exp.ParseJSON(this=value)
        return self.native("CAST({value} AS {type})", value=value, type=verbatim(of.native or self.standard_name(of)))

    def standard_name(self, of: ColumnType) -> str:
        """For a type that has no `native` name."""
        names = {
            Kind.INTEGER: "BIGINT" if (of.precision or 0) <= 19 else f"DECIMAL({of.precision},0)",
            Kind.DECIMAL: f"DECIMAL({of.precision or 38},{10 if of.precision is None else of.scale or 0})",
            Kind.FLOAT: "DOUBLE" if of.bits == 64 else "FLOAT",
            Kind.BINARY: "VARBINARY",
            Kind.TIMESTAMP: "TIMESTAMPTZ" if of.zoned else "TIMESTAMP",
        }
        return self.render(exp.DataType.build(names.get(of.kind, of.kind.name), dialect="duckdb"))

    def transport(self, value: Node, of: ColumnType) -> Node:
        """A lossless text for the trip to the workspace. Override it where `text` raises `NoPortableFormError`."""
        return self.text(value, of)

    def distinct_text(self, value: Node, of: ColumnType) -> Node:
        """Where `text` raises: a text that tells values apart in SQL. Override it where `transport` is no text."""
        return self.transport(value, of)

    @abstractmethod
    def exact_text(self, value: Node) -> Node:
        """Text that compares, groups and sorts by code point, whatever its collation."""

    def exact(self, value: Node, of: ColumnType) -> Node:
        """The value, fit to be compared, grouped and joined on within this engine."""
        return self.text(value, of) if of.kind in (Kind.TEXT, Kind.JSON, Kind.OTHER) else value

    def widen_float(self, value: Node) -> Node:
        """A 32-bit float as the 64-bit float of exactly the same value."""
        return sql("CAST($value AS DOUBLE)", value=value)

    def from_zone(self, value: Node, zone: str) -> Node:
        """A timestamp that stores no zone, read in `zone`, as UTC with no zone."""
        raise NoPortableFormError

    def instant(self, value: Node, of: ColumnType) -> Node:
        """A date or timestamp as a UTC timestamp with no zone. Sessions are pinned to UTC."""
        return sql("CAST($value AS TIMESTAMP)", value=value) if of.zoned or of.kind is Kind.DATE else value

    def from_yyyymmdd(self, day: Node) -> Node:
        """An integer that is known to stand for a date, as the `instant` of its midnight."""
        digits = sql("CAST(CAST($day AS BIGINT) + 100000000 AS TEXT)", day=day)
        year, month, date = (sql(f"SUBSTRING($digits, {part})", digits=digits) for part in ("2, 4", "6, 2", "8, 2"))
        iso = self.concat([year, string("-"), month, string("-"), date])
        return self.instant(sql("CAST($iso AS DATE)", iso=iso), ColumnType(Kind.DATE))

    def from_epoch(self, microseconds: Node) -> Node:
        """The `instant` that is so long after the start of 1970."""
        raise NoPortableFormError

    def instant_literal(self, moment: datetime) -> Node:
        return sql("CAST($text AS TIMESTAMP)", text=string(moment.isoformat(sep=" ")))

    @abstractmethod
    def shift(self, instant: Node, by: timedelta) -> Node:
        """An `instant` moved forwards or backwards, to the microsecond."""

    def concat(self, texts: Sequence[Node]) -> Node:
        """Texts end to end; NULL if any is."""
        return verbatim("(" + " || ".join(self.render(operand(text)) for text in texts) + ")")

    def quicker_totals(self, rows: Relation, aggregates: list[Node]) -> list[Node]:
        """One query's aggregates over all the rows, rewritten to give the same answers sooner, or else fail."""
        return aggregates

    # Fingerprints

    @abstractmethod
    def digest(self, text: Node) -> Node:
        """The first 15 hex digits of the MD5 of the text's UTF-8, as an integer."""

    def sha256_digest(self, text: Node) -> Node:
        """As `digest`, by SHA-256. Without it, a pair with an engine that has no MD5 is compared row by row."""
        raise NoPortableFormError

    def digest_of(self, text: str) -> int:
        """What `digest` gives on this engine, computed here."""
        return text_digest(text, "md5" if self.has_md5 else "sha256")

    def portable_hash(self, texts: Sequence[Node]) -> Node:
        """A 60-bit hash of canonical texts, the same on every engine that `has_md5`."""
        return self.digest(self.joined(texts))

    def joined(self, texts: Sequence[Node]) -> Node:
        """Canonical texts as the one text that is hashed."""
        fields = [self.field(text) for text in texts]
        while len(fields) > _MAX_ARGUMENTS:
            fields = [self.concat(fields[at : at + _MAX_ARGUMENTS]) for at in range(0, len(fields), _MAX_ARGUMENTS)]
        return self.concat(fields)

    def field(self, text: Node) -> Node:
        """A text made unambiguous among its neighbours: `|` is escaped and ends it, and NULL is `~N`."""
        return self.concat([escaped(text), string("|")])

    def native_form(self, value: Node, of: ColumnType, other: ColumnType) -> Node | None:
        """A cheaper input to `native_hash` than the canonical text, to be compared with a column of type `other`.

        It must be the same on both sides exactly when the values are, and be None on both sides or on neither.
        """
        return None

    def native_text(self, text: Node) -> Node:
        """A text as an input to `native_hash`."""
        return text

    def native_hash(self, forms: Sequence[Node]) -> Node:
        """An integer with 60 good bits or more, the same within a `hash_family`. It may be negative."""
        return self.portable_hash(forms)

    def low_bits(self, hashed: Node, bits: int) -> Node:
        """The lowest bits of a hash, never negative."""
        return sql("$hashed & $mask", hashed=hashed, mask=number(2**bits - 1))

    def hash_sum(self, hashed: Node) -> Node:
        """A SUM of hashes that cannot overflow."""
        return sql("SUM($hashed)", hashed=hashed)

    def among(self, value: Node, integers: Sequence[int]) -> Node:
        # One node for the whole list: tens of thousands of literals are slow to build and print.
        return self.native("({value} IN ({list}))", value=value, list=verbatim(",".join(f"{i:d}" for i in integers)))


def needing_no_escape(text: Node) -> Node:
    """Marked as holding no `~` or `|`, as a number's or a date's. Its `field` is the same, and sooner made."""
    marked = text.copy()
    marked.meta[_NEEDS_NO_ESCAPE] = True
    return marked


def needs_escape(text: Node) -> bool:
    return _NEEDS_NO_ESCAPE not in text.meta


def escaped(text: Node) -> Node:
    """A `field`, less its end."""
    safe = sql("REPLACE(REPLACE($text, '~', '~~'), '|', '~!')", text=text) if needs_escape(text) else text
    return sql("COALESCE($safe, '~N')", safe=safe)


def with_offset(utc: str) -> str:
    """A canonical timestamp at an offset other than UTC's, which shows up an engine that drops offsets."""
    second, point, fraction = utc.partition(".")
    if not utc.startswith("20"):  # at the ends of the calendar, the shift could leave it
        return f"{utc}+00:00"
    return f"{datetime.fromisoformat(second) + timedelta(hours=5, minutes=30)}{point}{fraction}+05:30"


def joined_text(texts: Sequence[str | None]) -> str:
    """`Engine.joined`, in Python."""
    return "".join(("~N" if text is None else text.replace("~", "~~").replace("|", "~!")) + "|" for text in texts)


def text_digest(text: str, algorithm: str = "md5") -> int:
    """`Engine.digest`, in Python. What is stored holds MD5, whatever the engine."""
    return int(hashlib.new(algorithm, text.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()[:15], 16)


def table_node(parts: Sequence[str]) -> exp.Table:
    return exp.Table(**dict(zip(("this", "db", "catalog"), map(name, reversed(parts)), strict=False)))
