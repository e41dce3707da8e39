"""Redshift's catalog. Its lengths count bytes, and its keys are declared and not enforced."""

from dataclasses import replace

from ...capacity import Capacity
from ...catalog import DeclaredColumn
from ...types import ColumnType, Kind
from ..postgres.plain_catalog import PlainCatalog

_LONGEST_TEXT = 65535
_OCTETS_PER_CHARACTER = 3  # as migration tools allow


class RedshiftCatalog(PlainCatalog):
    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        held = super().capacity(of, declared)
        if of.kind is Kind.BINARY or held.characters == _LONGEST_TEXT:
            return replace(held, characters=None, octets=None)
        if held.characters and not of.padded:  # a CHAR takes only ASCII, and is used for codes
            return replace(held, characters=None, octets=held.characters, character_octets=_OCTETS_PER_CHARACTER)
        return held
