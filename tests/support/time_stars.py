"""A small star whose times may be held in any way."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tests.support.scd2_oracle import NOW
from tests.support.scd2_tables import Shape, create, dimension

NEW_YORK = "America/New_York"
YYYYMMDD = {"column": "sold", "format": "yyyymmdd"}
LOOKUP = {"column": "sold", "lookup": "calendar", "key": "day_key", "value": "full_date"}


def star(database, window, versions, time=None, facts=(), link=None, **settings):
    """Versions are (sk, id, start, end), and facts (sk, id, time). Each fact's amount is a power of two."""
    columns = {"sk": "INTEGER", "id": "INTEGER"}
    create(database, "dim", columns | {"valid_from": window, "valid_to": window}, versions)
    if time:
        rows = [(*fact, 2**n) for n, fact in enumerate(facts)]
        create(database, "sales", columns | {"sold": time, "amount": "BIGINT"}, rows)
        usual = {"table": "sales", "surrogate_key": "sk", "event_time": "sold", "measure": "amount"}
        settings["facts"] = [usual | (link or {})]
    return dimension(surrogate_key="sk", checks={"unreferenced_member": "off"}, **settings)


@dataclass(frozen=True)
class HeldShape(Shape):
    """A shape whose ticks are eight hours, and whose times are held as `windows` and `facts` say."""

    windows: str | None = None
    facts: str | None = None

    def time(self, tick):
        return None if tick is None else datetime(2025, 3, 7) + timedelta(hours=8 * tick, days=300_000 * (tick > NOW))

    def as_happened(self, fact):
        if self.facts != "yyyymmdd" or fact.at is None:
            return fact
        return replace(fact, at=fact.at - fact.at % 3, lasts=3)

    def write(self, database, rows, facts, table="dim"):
        keys = dict(zip(self.key_names, self.key_types, strict=True)) | {"sk": "BIGINT"}
        columns = keys | dict.fromkeys(["valid_from", "valid_to"], "BIGINT" if self.windows else "TIMESTAMP")
        columns |= {"loaded_at": "TIMESTAMP", "is_current": "BOOLEAN"}
        columns |= dict.fromkeys(["is_deleted", "email", "segment"], "VARCHAR")
        cells = [list(self._cells(self.as_stored(row))) for row in rows]
        for row in cells:
            window = slice(len(keys), len(keys) + 2)
            row[window] = (_held(edge, self.windows) for edge in row[window])
        create(database, table, columns, cells)
        sold = [(*fact.key, fact.sk, _held(self.time(fact.at), self.facts), fact.amount) for fact in facts]
        create(database, f"{table}_facts", keys | {"sold_at": "BIGINT", "amount": "DECIMAL(12,2)"}, sold)
        conventions = self.conventions(table)
        declared = conventions["dimensions"]["dim"]
        declared["time_format"] = self.windows
        declared["facts"][0]["event_time"] = {"column": "sold_at", "format": self.facts}
        return conventions


def _held(moment, held_as):
    if moment is None or held_as is None:
        return moment
    if held_as == "yyyymmdd":
        return int(f"{moment:%Y%m%d}")
    if not isinstance(moment, datetime):  # a misspelled open end
        return 2**63 - 1
    seconds = (moment - datetime(1970, 1, 1)) // timedelta(seconds=1)
    return seconds + 2**62 * (held_as == "sequence")
