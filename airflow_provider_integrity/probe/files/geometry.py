"""Parquet's geometry, which DuckDB rewrites as it reads: it changes the byte order and drops an SRID."""

from collections.abc import Callable
from dataclasses import dataclass

from ..relation import Relation
from ..sql import Node
from ..types import ColumnType, Kind


@dataclass(frozen=True, kw_only=True)
class GeometryFiles(Relation):
    whole: Node
    """The `source` that they were opened with."""
    copy_stored: Callable[[], Relation]

    def as_stored(self) -> Relation:
        """With each geometry as the bytes in the files. Rows that were since filtered or derived stay as they are."""
        return self.copy_stored() if self.source is self.whole else self


def is_geometry(of: ColumnType) -> bool:
    return of.kind is Kind.OTHER and of.native.startswith("GEOMETRY")
