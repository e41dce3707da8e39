"""MySQL 8.0.17 and MariaDB 10.5 or later, through mysqlclient, PyMySQL or mysql-connector."""

from ....lazy import lazy_exports
from ..declaration import Declaration

DECLARATION = Declaration(
    name="mysql",
    engine=f"{__name__}.engine:MySqlEngine",
    catalog=f"{__name__}.catalog:MySqlCatalog",
    writer=f"{__name__}.writer:MySqlWriter",
    functions=f"{__name__}.functions:MySqlFunctions",
    schemes=("mysql", "mariadb"),
    connection_types=("mysql", "mariadb"),
    extra="mysql",
)
__getattr__ = lazy_exports(__name__, MySqlEngine="engine")
