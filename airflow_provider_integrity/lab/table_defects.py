"""Defects of a whole table. Each would mask others or cause thousands, so each gets a copy of a healthy dimension."""

from dataclasses import replace

from .daily_loads import AFTER_LAST_DAY, LoadedDimension, Member, Warehouse, close
from .designs import CUSTOMER, EMPLOYEE, PRODUCT, STORE, Design
from .member_defects import LOAD_TIME
from .warehouse import FindingIdentity, key_text


def _copy(warehouse: Warehouse, design: Design, suffix: str, **declared: object) -> LoadedDimension:
    """A new dimension with the same history, and no facts or source."""
    name = f"{design.name}_{suffix}"
    members = [Member(one.key, list(map(replace, one.versions))) for one in warehouse.dimensions[design.name].members]
    design = replace(design, name=name, links=(), source=None, has_placeholder=False, misdeclared=declared)
    warehouse.dimensions[name] = LoadedDimension(design, members)
    return warehouse.dimensions[name]


def _finding(check: str, dimension: LoadedDimension, column: str | None = None) -> FindingIdentity:
    return FindingIdentity(check, dimension.design.name, key_text(None), column)


def wrong_interval(warehouse: Warehouse) -> FindingIdentity:
    """A closed-closed table is declared closed-open."""
    copy = _copy(warehouse, PRODUCT, "misdeclared", interval="closed_open", step=None)
    return _finding("convention_mismatch", copy)


def wrong_open_end(warehouse: Warehouse) -> FindingIdentity:
    """A table with a high date is declared to end in NULL."""
    return _finding("convention_mismatch", _copy(warehouse, EMPLOYEE, "misdeclared", open_end=None))


def empty_load(warehouse: Warehouse) -> FindingIdentity:
    """The source was empty, so the merge closed every member."""
    copy = _copy(warehouse, STORE, "expired")
    for member in copy.members:
        if member.live:
            close(member.versions[-1], AFTER_LAST_DAY, LOAD_TIME)
    return _finding("mass_expiry", copy)


def overwritten_history(warehouse: Warehouse) -> FindingIdentity:
    """A tracked column was overwritten in place."""
    copy = _copy(warehouse, CUSTOMER, "overwritten")
    for member in copy.members:
        for version in member.versions:
            version.group = member.versions[-1].group
    return _finding("type2_column_never_changes", copy, copy.design.group)


def truncated(warehouse: Warehouse) -> FindingIdentity:
    """The table has no rows."""
    copy = _copy(warehouse, CUSTOMER, "truncated")
    copy.members.clear()
    return _finding("empty_table", copy)


_KINDS = (wrong_interval, wrong_open_end, empty_load, overwritten_history, truncated)
TABLE_DEFECTS = {damage.__name__: damage for damage in _KINDS}
