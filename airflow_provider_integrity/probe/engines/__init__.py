"""One folder for each database, beside the files that all share. A third party's engine imports from here."""

from typing import TYPE_CHECKING

from ...lazy import lazy_exports
from .declaration import Declaration

__all__ = ["Connect", "DbApiEngine", "Declaration", "Fault", "NoPortableFormError", "Url"]

if TYPE_CHECKING:
    from ..types import NoPortableFormError
    from .dbapi import Connect, DbApiEngine, Fault
    from .urls import Url

__getattr__ = lazy_exports(
    __name__, Connect="dbapi", DbApiEngine="dbapi", Fault="dbapi", NoPortableFormError=".types", Url="urls"
)
