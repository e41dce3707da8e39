"""An Airflow connection or path, as an engine or a file system. Nothing below this layer imports Airflow."""

from .integrity import IntegrityHook
from .locations import resolve_location

__all__ = ["IntegrityHook", "resolve_location"]
