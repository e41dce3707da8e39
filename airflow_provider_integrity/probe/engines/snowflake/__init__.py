"""Snowflake, through its Python connector. It has been run only on an emulator: see docs/engines.md."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="snowflake",
    engine=f"{__name__}.engine:SnowflakeEngine",
    catalog=f"{__name__}.catalog:SnowflakeCatalog",
    writer=f"{__name__}.writer:SnowflakeWriter",
    functions=f"{__name__}.functions:SnowflakeFunctions",
    schemes=("snowflake",),
    connection_types=("snowflake",),
    extra="snowflake",
    upper_case_names=True,
)
__getattr__ = lazy_exports(__name__, SnowflakeEngine="engine")
