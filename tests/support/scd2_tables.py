"""Make Type 2 tables for tests, in any database and under any convention."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import yaml
from sqlglot import exp

from tests.support.duckdb_files import open_duckdb
from tests.support.scd2_oracle import NOW, OPEN, UNKNOWN_MEMBER, Fact, Row, damaged

CASES = Path(__file__).parents[1] / "cases" / "scd2"
JAN, FEB, MAR, APR = (date(2025, month, 1) for month in (1, 2, 3, 4))
WINDOW = {"valid_from": "DATE", "valid_to": "DATE"}
DATES = {"id": "INTEGER", **WINDOW}
"""The columns of the simplest dimension."""
_TYPES = {
    "mysql": {"TIMESTAMP": "DATETIME(6)", "TIMESTAMPTZ": "DATETIME(6)", "VARCHAR": "VARCHAR(80)"},
    "trino": {"TIMESTAMP": "TIMESTAMP(6)", "TIMESTAMPTZ": "TIMESTAMP(6) WITH TIME ZONE"},
    "spark": {"TIMESTAMP": "TIMESTAMP_NTZ", "TIMESTAMPTZ": "TIMESTAMP", "VARCHAR": "STRING"},
    "postgres": {"DOUBLE": "DOUBLE PRECISION"},
    "snowflake": {"TIMESTAMPTZ": "TIMESTAMP_TZ"},
    "sqlite": {"TIMESTAMP": "TEXT", "TIMESTAMPTZ": "TEXT", "DATE": "TEXT"},
}


def create(database, table, columns, rows):
    """`columns` maps names, as SQL spells them, to DuckDB's types."""
    engine = database.engine
    definitions = ", ".join(f"{name} {_TYPES.get(engine, {}).get(of, of)}" for name, of in columns.items())
    statements = [f"CREATE TABLE {table} ({definitions})"]
    if rows:
        values = ", ".join(f"({', '.join(_literal(value, engine) for value in row)})" for row in rows)
        statements.append(f"INSERT INTO {table} VALUES {values}")
    database.execute(";\n".join(statements))


def _literal(value, engine):
    if value is None:
        return "NULL"
    if isinstance(value, date):
        kind = "TIMESTAMP " if isinstance(value, datetime) else "DATE "
        return f"{kind * (engine in ('trino', 'spark'))}'{value}'"
    if isinstance(value, str) and engine == "spark":
        return exp.Literal.string(value).sql(engine)
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def load_case(database, name):
    """Copy a case's table and facts into a database, and return its conventions."""
    conventions = yaml.safe_load((CASES / f"{name}.yml").read_text())
    dimension = conventions["dimensions"][name]
    for part in (dimension, *dimension.get("facts", [])):
        path = CASES / part.pop("file")
        part["table"] = name if part is dimension else f"{name}_facts"
        with open_duckdb() as connection:
            connection.execute("SET TimeZone = 'UTC'")
            table = connection.read_parquet(str(path))
            types = [str(of).replace(" WITH TIME ZONE", "TZ") for of in table.types]
            columns = dict(zip(table.columns, types, strict=True))
            plain = [f"CAST({c} AS TIMESTAMP)" if of == "TIMESTAMPTZ" else c for c, of in columns.items()]
            create(database, part["table"], columns, table.select(", ".join(plain)).fetchall())
    return conventions


def dimension(**settings):
    """Conventions for one table, `dim`, with the usual column names."""
    usual = {"table": "dim", "business_key": "id", "valid_from": "valid_from", "valid_to": "valid_to"}
    if "file" in settings:
        del usual["table"]
    return {"dimensions": {"dim": usual | settings}}


def subjects(result):
    return {(finding.check, finding.key and tuple(finding.key.values())) for finding in result.findings}


@dataclass(frozen=True)
class Shape:
    """One way to write a dimension down."""

    interval: str = "closed_open"
    open_end: date | None = None
    deletes: str = "ignored"
    time_type: str = "TIMESTAMP"
    key_types: tuple = ("BIGINT",)
    flag: tuple | None = ("BOOLEAN", True, False)
    by_surrogate: bool = True
    by_key: bool = True

    def as_stored(self, row):
        """The row, less what this shape cannot hold."""
        flagged = row.flagged if self.flag else row.end == OPEN
        return replace(row, flagged=flagged, deleted=row.deleted and self.deletes == "tombstone")

    @property
    def key_names(self):
        return [f"id{n}" for n in range(len(self.key_types))]

    def key(self, member):
        parts = [member] if len(self.key_types) == 1 else [member % 2, member // 2]
        return tuple(f"K|~N{n}" if of == "VARCHAR" else n for n, of in zip(parts, self.key_types, strict=True))

    def time(self, tick):
        """Tick 3 is the epoch, whose hash may be 0."""
        return None if tick is None else datetime(1969, 12, 29) + timedelta(days=tick + 300_000 * (tick > NOW))

    def conventions(self, table="dim"):
        link = {"table": f"{table}_facts", "event_time": "sold_at", "measure": "amount"}
        link |= {"surrogate_key": "sk"} if self.by_surrogate else {}
        link |= {"business_key": self.key_names} if self.by_key else {}
        step = "1 day" if self.time_type == "DATE" else "1 second"
        return dimension(
            table=table,
            business_key=self.key_names,
            surrogate_key="sk",
            unknown_member=UNKNOWN_MEMBER,
            interval=self.interval,
            open_end=self.open_end,
            deletes=self.deletes,
            loaded_at="loaded_at",
            type1="email",
            type2="segment",
            facts=[link],
            **({"step": step} if self.interval == "closed_closed" else {}),
            **({"current_flag": "is_current"} if self.flag else {}),
            **({"deleted_flag": "is_deleted"} if self.deletes == "tombstone" else {}),
        )

    def write(self, database, rows, facts, table="dim"):
        keys = dict(zip(self.key_names, self.key_types, strict=True)) | {"sk": "BIGINT"}
        columns = keys | {"valid_from": self.time_type, "valid_to": self.time_type, "loaded_at": "TIMESTAMP"}
        columns |= {"is_current": (self.flag or ["INTEGER"])[0]}
        columns |= dict.fromkeys(["is_deleted", "email", "segment"], "VARCHAR")
        create(database, table, columns, [self._cells(self.as_stored(row)) for row in rows])
        # Late in its tick, so that an end which is not moved on by the step would leave the fact out.
        late = timedelta(hours=23, minutes=59, seconds=59.5)
        cells = [(*fact.key, fact.sk, fact.at and self.time(fact.at) + late, fact.amount) for fact in facts]
        create(database, f"{table}_facts", keys | {"sold_at": "TIMESTAMP", "amount": "DECIMAL(12,2)"}, cells)
        return self.conventions(table)

    def _cells(self, row):
        step = timedelta(days=1) if self.time_type == "DATE" else timedelta(seconds=1)
        if row.end != OPEN:
            end = self.time(row.end) - step * (self.interval == "closed_closed")
        elif row.misspelled:
            end = None if self.open_end else date(2999, 12, 31)
        else:
            end = self.open_end
        window = [self.time(row.start), end]
        if self.time_type == "DATE":
            window = [edge.date() if isinstance(edge, datetime) else edge for edge in window]
        flag = self.flag[1 if row.flagged else 2] if self.flag else None
        return *row.key, row.sk, *window, self.time(row.loaded), flag, str(row.deleted), row.email, row.segment


def random_tables(shape, choose, members=30, damage=0.5):
    """Healthy histories and their facts, after which a share of them is damaged."""
    rows, facts = [Row(shape.key(999), UNKNOWN_MEMBER, None, OPEN, True)], []
    for member in range(1, members + 1):
        edges = [*sorted(choose.sample(range(1, 12), choose.randint(1, 4))), OPEN]
        history = [
            Row(shape.key(member), member * 10 + n, start, end, end == OPEN, segment="ab"[n % 2], loaded=start)
            for n, (start, end) in enumerate(zip(edges, edges[1:], strict=False))  # noqa: RUF007
        ]
        for row in choose.choices(history, k=choose.randint(0, 5)):
            fact = Fact(row.key, row.sk, choose.randrange(row.start, min(row.end, 15)), _amount(choose))
            facts += [_astray(fact, shape, choose) if choose.random() < damage / 3 else fact] * choose.randint(1, 2)
        while choose.random() < damage:
            history = damaged(history, choose)
        rows += history
    choose.shuffle(rows)
    return rows, facts


def _amount(choose):
    return Decimal(choose.randrange(-1000, 100_000)) / 100


def _astray(fact, shape, choose):
    changes = [
        {"sk": choose.choice([None, UNKNOWN_MEMBER, 9999, fact.sk + 1])},
        {"at": choose.choice([None, 1, 14])},
        {"key": choose.choice([shape.key(500), (*fact.key[:-1], None)])},
        {"key": (None,) * len(fact.key), "sk": choose.choice([None, 9998])},
    ]
    return replace(fact, **choose.choice(changes))
