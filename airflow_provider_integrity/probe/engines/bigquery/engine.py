"""Reading BigQuery: its catalog, snapshot, bill and hashes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property, partial
from importlib.metadata import version
from itertools import islice
from typing import Any

from sqlglot import exp

from ....model.errors import EngineError, InputError, IntegrityError, RefusedError, nearest
from ...billing import Metered
from ...relation import Relation
from ...sql import Node, name, number, string, verbatim
from ...types import INSTANTS, Column, ColumnType, Kind, NoPortableFormError
from ..base import BATCH_ROWS
from ..dbapi import Batch, Connect, DbApiEngine, Fault
from ..urls import Url
from . import DECLARATION
from .jobs import Project, check_url, diagnose, reason_of
from .rewrites import partition_by_text, rewritten
from .types import SAMPLE_TYPES, canonical_text, literal, logical_type

# A project may have a domain, as in example.com:shop, and the console puts a colon before the dataset.
_TABLE_NAME = re.compile(
    r"(?:(?:(?P<project>(?:[a-z0-9.-]+:)??[A-Za-z0-9-]+)[.:])??(?P<dataset>\w+)\.)?(?P<table>[^.:`'\"\\/?#%$@\x00-\x1f]+)"
)
_MOST_CHARACTERS = 1024 * 1000
_MOST_LISTED = 5_000
_FIRST_60_BITS = "CAST(CONCAT('0x', SUBSTR(TO_HEX({hashed}), 1, 15)) AS INT64)"
_NEEDS_A_FILTER = "Cannot query over table"
_SNAPSHOT = "@integrity_snapshot"
"""Stands for the time, which is asked for only when a statement is about to run."""
_AS_OF = f" FOR SYSTEM_TIME AS OF {_SNAPSHOT}"


class BigQueryEngine(DbApiEngine, Metered):
    declaration = DECLARATION
    name = "bigquery"
    dialect = "bigquery"
    sample_types = SAMPLE_TYPES
    collated = "COLLATE({text}, 'und:ci')"
    connection: Project

    # Connecting

    @classmethod
    def connector(cls, url: Url) -> Connect:
        check_url(url)
        return partial(Project.from_url, url)

    @classmethod
    def connect_by_hook(cls, hook: Any) -> Project:
        return Project.from_hook(hook)

    def prepare(self) -> None:
        self._job: Any = None
        self._lists: dict[str, Sequence[int]] = {}
        self._pinned: set[tuple[str, ...]] = set()
        """The tables that are read as of `_snapshot`."""
        self._keeps_snapshot = True
        self._compares_floats = False

    def end_transaction(self) -> None:
        """There is none."""

    def server_version(self) -> str:
        return f"BigQuery, by google-cloud-bigquery {version('google-cloud-bigquery')}"

    def cancel(self) -> None:
        if job := self._job:
            self.connection.client.cancel_job(job.job_id, job.project, job.location, retry=None, timeout=5)

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        return diagnose(error)

    def translate(self, error: Exception) -> IntegrityError:
        words = self.diagnose(error)[1]
        if reason_of(error) == "invalidQuery" and words.startswith(_NEEDS_A_FILTER):
            return InputError(
                f"{self.label} rejected the query: {words.rstrip('.')}. Give a filter on that column, or a query."
            )
        return super().translate(error)

    # The catalog. Nothing here is billed.

    def tables(self) -> list[tuple[str, ...]]:
        project = self.connection
        with self.translating():
            listed = () if project.dataset else project.client.list_datasets(project.name, **project.patience)
            datasets = [project.dataset] if project.dataset else [each.dataset_id for each in listed]
            return [(project.name, one, table) for one in datasets for table in self._tables_in(project.name, one)]

    def _tables_in(self, project: str, dataset: str) -> list[str]:
        listed = self.connection.client.list_tables(f"{project}.{dataset}", **self.connection.patience)
        return sorted(table.table_id for table in listed)

    def stored_name(self, identifier: exp.Identifier) -> str:
        return identifier.name

    def table(self, text: str) -> Relation:
        parts = _TABLE_NAME.fullmatch(text.strip().replace("`", ""))
        if not parts:
            raise InputError(f"{text!r} is not a table name. Write table, dataset.table or project.dataset.table.")
        project, dataset = parts["project"] or self.connection.name, parts["dataset"] or self.connection.dataset
        if not dataset:
            raise InputError(f"{self.label} names no dataset. Write the table {text!r} as dataset.table.")
        if parts["table"].endswith("*"):
            return self.relation(_table(project, dataset, parts["table"]), text)
        # A dry run would fail on a table that requires a filter.
        with self.translating():
            table = self._looked_up(project, dataset, parts["table"], text)
        is_stored = table.table_type == "TABLE"
        fields = [field.to_api_repr() for field in table.schema]
        columns = tuple(Column(field["name"], logical_type(field, of_a_table=is_stored)) for field in fields)
        source = _table(project, dataset, table.table_id)
        if not is_stored:  # a view's stored schema may be out of date
            return self.relation(source, text)
        if not table.streaming_buffer:  # we could not confirm that a table's past shows the rows in that buffer
            self._pinned.add((project, dataset, table.table_id))
        return Relation(self, source, columns, text)

    def _looked_up(self, project: str, dataset: str, table: str, text: str) -> Any:
        from google.api_core.exceptions import Forbidden, NotFound

        get = partial(self.connection.client.get_table, **self.connection.patience)
        with suppress(NotFound):
            return get(f"{project}.{dataset}.{table}")
        known: list[str] = []
        with suppress(NotFound, Forbidden):
            known = self._tables_in(project, dataset)
        if len(alike := [each for each in known if each.casefold() == table.casefold()]) == 1:
            return get(f"{project}.{dataset}.{alike[0]}")
        raise InputError(f"There is no table {text!r} in {self.label}. {nearest(table, known)}")

    def columns(self, source: str) -> list[Column]:
        try:
            job = self._start(_unpinned(f"SELECT * FROM {source}"), dry_run=True)
        except Exception as error:
            words = self.diagnose(error)[1]
            if reason_of(error) != "invalidQuery" or words.startswith(_NEEDS_A_FILTER):
                raise
            raise EngineError(f"{self.label} rejected the query: {words}") from None  # it has read no cell
        if job.statement_type != "SELECT":
            raise RefusedError(f"A query must be one read-only SELECT statement, not {job.statement_type}.")
        return [Column(field.name, logical_type(field.to_api_repr())) for field in job.schema]

    # Running

    def render(self, node: Node) -> str:
        if isinstance(node, exp.Var):
            return node.name
        return super().render(rewritten(node, self._pin, *[partition_by_text] * self._compares_floats))

    def _pin(self, node: Node) -> Node | None:
        if isinstance(node, exp.Table) and (node.catalog, node.db, node.name) in self._pinned:
            node.set("version", exp.Version(this="TIMESTAMP", kind="AS OF", expression=verbatim(_SNAPSHOT)))
        return None

    @cached_property
    def _snapshot(self) -> str:
        """By the server's clock, since a slow one here would go back to before the load."""
        microseconds = self.execute("SELECT UNIX_MICROS(CURRENT_TIMESTAMP())")[0][0]
        return f"TIMESTAMP '{datetime(1970, 1, 1) + timedelta(microseconds=microseconds)}+00'"

    def execute(self, statement: str) -> Batch:
        return [row for batch in self.fetch(statement) for row in batch]

    def fetch(self, statement: str) -> Iterator[Batch]:
        rows = iter(self._in_snapshot(statement))
        yield from self.in_batches(lambda size: [row.values() for row in islice(rows, size)])

    def arrives_exactly(self, of: ColumnType) -> bool:
        return of.kind in INSTANTS or super().arrives_exactly(of)

    def _in_snapshot(self, statement: str) -> Any:
        """Time travel is refused under row-level security, and to a statement that also reads the table as it is."""
        if _AS_OF not in statement or not self._keeps_snapshot:
            return self._result(_unpinned(statement))
        pinned = statement.replace(_AS_OF, f" FOR SYSTEM_TIME AS OF {self._snapshot}")
        try:
            return self._result(pinned)
        except Exception as error:
            if reason_of(error) not in ("invalidQuery", "invalid", "accessDenied"):
                raise
        rows = self._result(_unpinned(statement))
        self._keeps_snapshot = False
        self.session.warn(f"{self.label} refused time travel, so each query read the tables as they were by then.")
        return rows

    def _result(self, statement: str) -> Any:
        """Run a job to its end, within what is left of the run's bytes."""
        with self.session.budget.charge(self) as charge:
            job = None
            try:
                self.session.pause(0)  # it may have waited for its turn
                self._job = job = self._start(statement, most_bytes=charge.most)
                rows = job.result(page_size=BATCH_ROWS, retry=self.connection.patience["retry"], job_retry=None)
            except Exception as error:
                if (job and job.state == "DONE") or (job is None and self.diagnose(error)[0] is not Fault.PASSING):
                    charge.billed = (job and job.total_bytes_billed) or 0
                else:
                    with suppress(Exception):  # it may still be running
                        self.cancel()
                own_limit = self.connection.most_bytes_per_job
                is_the_runs = charge.most is not None and (own_limit is None or charge.most <= own_limit)
                if reason_of(error) == "bytesBilledLimitExceeded" and is_the_runs:
                    needed = re.search(r"(\d+) or higher required", self.diagnose(error)[1])
                    raise self.session.budget.refusal(self.label, int(needed[1]) if needed else None) from None
                raise
            finally:
                self._job = None
            charge.billed = job.total_bytes_billed
        self._warn_of_hidden_data(job)
        return rows

    def _start(self, statement: str, **options: Any) -> Any:
        if len(statement) > _MOST_CHARACTERS:
            raise RefusedError(
                f"A query for {self.label} has {len(statement):,} characters, and BigQuery takes"
                f" {_MOST_CHARACTERS:,}. Check fewer columns at a time, or shorten the filter."
            )
        return self.connection.start(statement, self.session.settings, self._lists, **options)

    def _warn_of_hidden_data(self, job: Any) -> None:
        statistics = job._properties.get("statistics", {})  # the client has no attributes for these
        if statistics.get("rowLevelSecurityStatistics", {}).get("rowLevelSecurityApplied"):
            self.session.warn(f"{self.label} applied row-level security, so only this role's rows were checked.")
        if statistics.get("dataMaskingStatistics", {}).get("dataMaskingApplied"):
            raise RefusedError(
                f"{self.label} masked a column, which could hide a difference. Use a role that may read it unmasked,"
                " or leave the column out."
            )

    # Values

    text = canonical_text
    literal = literal

    def transport(self, value: Node, of: ColumnType) -> Node:
        try:
            return self.text(value, of)
        except NoPortableFormError:
            subject = f"The column {value.name!r}" if isinstance(value, exp.Column) else "A value"
            raise InputError(
                f"{subject} of {self.label} has the type {of}, which has no exact text. Exclude it, or convert it in a"
                " query."
            ) from None

    def distinct_text(self, value: Node, of: ColumnType) -> Node:
        if of.native == "GEOGRAPHY":
            return self.native("TO_HEX(ST_ASBINARY({v}))", v=value)
        return super().distinct_text(value, of)

    def exact_text(self, value: Node) -> Node:
        return self.native("COLLATE(CAST({v} AS STRING), '')", v=value)

    def exact(self, value: Node, of: ColumnType) -> Node:
        if of.kind is not Kind.FLOAT:
            return super().exact(value, of)
        self._compares_floats = True
        return self.native("IF({v} = 0, 0, {v})", v=value)  # -0.0 has a text of its own

    def from_zone(self, value: Node, zone: str) -> Node:
        return self.native("DATETIME(TIMESTAMP(CAST({v} AS DATETIME), {zone}), 'UTC')", v=value, zone=string(zone))

    def instant(self, value: Node, of: ColumnType) -> Node:
        # A shared expression may call a value zoned that is a DATETIME already.
        template = "DATETIME(CAST({v} AS TIMESTAMP), 'UTC')" if of.zoned else "CAST({v} AS DATETIME)"
        return self.native(template, v=value)

    def from_epoch(self, microseconds: Node) -> Node:
        return self.native("DATETIME(TIMESTAMP_MICROS(CAST({n} AS INT64)), 'UTC')", n=microseconds)

    def shift(self, instant: Node, by: timedelta) -> Node:
        microseconds = number(by // timedelta(microseconds=1))
        return self.native("DATETIME_ADD({at}, INTERVAL {by} MICROSECOND)", at=instant, by=microseconds)

    def concat(self, texts: Sequence[Node]) -> Node:
        return self.native("CONCAT({texts})", texts=texts)

    # Fingerprints

    def digest(self, text: Node) -> Node:
        return self.native(_FIRST_60_BITS, hashed=self.native("MD5({text})", text=text))

    def sha256_digest(self, text: Node) -> Node:
        return self.native(_FIRST_60_BITS, hashed=self.native("SHA256({text})", text=text))

    def hash_sum(self, hashed: Node) -> Node:
        return self.native("SUM(CAST({hashed} AS BIGNUMERIC))", hashed=hashed)

    def among(self, value: Node, integers: Sequence[int]) -> Node:
        if len(integers) <= _MOST_LISTED:
            return super().among(value, integers)
        parameter = f"list_{len(self._lists):d}"  # it does not count towards the length of a query
        self._lists[parameter] = integers
        return self.native("({value} IN UNNEST(@{list}))", value=value, list=verbatim(parameter))


def _unpinned(statement: str) -> str:
    return statement.replace(_AS_OF, "")


def _table(project: str, dataset: str, table: str) -> exp.Table:
    return exp.Table(this=name(table), db=name(dataset), catalog=name(project))
