"""The line on which a dimension's windows and its facts' times are compared."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ...probe.engines.base import Engine
from ...probe.sql import Node, number, sql
from . import values
from .time_formats import POSITION, position
from .time_zones import from_utc, to_utc

LAST_POSITION = 10**30
"""Stands for the open end of a sequence."""


@dataclass(frozen=True)
class TimeAxis:
    """Timestamps on the windows' own clock. So no window is converted, and a step of a day is a local day."""

    engine: Engine
    zone: str | None = None
    """None is UTC."""

    has_clock = True

    @property
    def forever(self) -> Node:
        return self.engine.instant_literal(values.FOREVER)

    @property
    def nowhere(self) -> Node:
        """NULL, with the type of a point."""
        return values.no_instant(self.engine)

    @property
    def steps(self) -> dict[str | None, timedelta]:
        """The steps that a table may follow."""
        return values.STEPS

    def local(self, utc: datetime) -> datetime:
        return from_utc(utc.replace(tzinfo=None), self.zone)

    def at(self, utc: datetime) -> Node:
        return self.engine.instant_literal(self.local(utc))

    def shift(self, point: Node, by: timedelta) -> Node:
        return self.engine.shift(point, by)

    def hashable(self, point: Node) -> Node:
        """A sound input to `native_hash`."""
        return point

    def text(self, point: Node) -> Node:
        return self.engine.text(point, values.INSTANT)

    def literal(self, text: str) -> Node:
        """The point that has this `text`."""
        return self.engine.instant_literal(datetime.fromisoformat(text))

    def id_text(self, text: str) -> str:
        """A point's `text` as it goes into a finding's id."""
        return datetime.fromisoformat(text).isoformat()

    def order(self, text: str | None) -> tuple[int, str]:
        """Sorts the `text` of points."""
        return 0, text or ""

    def shown(self, text: str | None) -> str | None:
        """A point's `text` as a report shows it: in UTC, and None for an open end."""
        if self.zone and text and "0002" <= text < "2999" and text[4] == "-" and not text.endswith("(BC)"):
            seconds, point, fraction = text.partition(".")
            text = f"{to_utc(datetime.fromisoformat(seconds), self.zone)}{point}{fraction}"
        return values.iso(text)


class SequenceAxis(TimeAxis):
    """Whole numbers that give an order but no time. A step of one is held as a microsecond."""

    has_clock = False

    @property
    def forever(self) -> Node:
        return position(LAST_POSITION)

    @property
    def nowhere(self) -> Node:
        return position(None)

    @property
    def steps(self) -> dict[str | None, timedelta]:
        return {None: timedelta(), "1": timedelta(microseconds=1)}

    def at(self, utc: datetime) -> Node:
        return self.nowhere

    def shift(self, point: Node, by: timedelta) -> Node:
        return sql("CAST($point + $by AS DECIMAL(38, 1))", point=point, by=number(by // timedelta(microseconds=1)))

    def hashable(self, point: Node) -> Node:
        return self.engine.native_text(self.text(point))

    def text(self, point: Node) -> Node:
        return self.engine.text(point, POSITION)

    def literal(self, text: str) -> Node:
        return position(int(text))

    def id_text(self, text: str) -> str:
        return text

    def order(self, text: str | None) -> tuple[int, str]:
        return -LAST_POSITION if text is None else int(text), ""

    def shown(self, text: str | None) -> str | None:
        return None if text == str(LAST_POSITION) else text
