"""Parquet's geometry, which DuckDB rewrites as it reads: it changes the byte order and drops an SRID."""

from collections.abc import Callable
from dataclasses import dataclass

from ..relation import Relation
from ..types import ColumnType, Kind


@dataclass(frozen=True, kw_only=True)
class GeometryFiles(Relation):
    as_stored: Callable[[], Relation]
    """The same rows, with each geometry as the bytes that the files hold. That takes a copy."""


def is_geometry(of: ColumnType) -> bool:
    return of.kind is Kind.OTHER and of.native.startswith("GEOMETRY")
