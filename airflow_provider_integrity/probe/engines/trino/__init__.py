"""Trino, through its Python client."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="trino",
    engine=f"{__name__}.engine:TrinoEngine",
    catalog=f"{__name__}.catalog:TrinoCatalog",
    writer=f"{__name__}.writer:TrinoWriter",
    functions=f"{__name__}.functions:TrinoFunctions",
    schemes=("trino",),
    connection_types=("trino",),
    extra="trino",
)
__getattr__ = lazy_exports(__name__, TrinoEngine="engine")
