"""Reading Redshift: the types that PostgreSQL lacks, and redshift_connector's errors."""

from collections.abc import Mapping
from typing import ClassVar

from ...types import ColumnType, Kind
from ..dbapi import Fault
from ..generic.engine import GenericEngine
from ..generic.readings import Reading, refused
from ..postgres.faults import fault_of
from ..postgres.streamed import StreamedPostgres
from . import DECLARATION


class RedshiftEngine(StreamedPostgres):
    declaration = DECLARATION
    name = "redshift"
    dialect = "redshift"
    most_rows_fetched = 1000  # the limit on a cluster of one node
    own_types: ClassVar[Mapping[int, Reading]] = {
        4000: Reading(ColumnType(Kind.JSON, "super")),
        # Bare, it arrives as hex or as decoded text, by the driver and its protocol.
        6551: Reading(ColumnType(Kind.BINARY, "varbyte"), "TO_HEX({v})", bytes.fromhex),
        **dict.fromkeys((1188, 1190), refused("interval")),
        **dict.fromkeys((3000, 3001, 3999), refused("geometry or geography")),
    }

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        if error.args and isinstance(fields := error.args[0], dict):  # the server's message, by its fields' letters
            return fault_of(fields.get("C", "")), fields.get("M", "")
        if type(error).__module__.startswith("redshift_connector"):
            return GenericEngine.diagnose(self, error)
        return super().diagnose(error)
