"""Any other DB-API connection, whose rows are streamed into the workspace and checked there."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="generic",
    engine=f"{__name__}.engine:GenericEngine",
)
__getattr__ = lazy_exports(__name__, GenericEngine="engine", UNTYPED="readings", open_generic="engine")
