"""The lab's tables. Between them the four dimensions use every convention."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Key = tuple[Any, ...]
HIGH_DATE = datetime(9999, 12, 31)
UNKNOWN = -1
"""Both keys of the placeholder member."""


@dataclass(frozen=True)
class LinkDesign:
    """How a fact table refers to a dimension. Its columns are named as the dimension's are."""

    table: str
    by_surrogate_key: bool
    by_business_key: bool


@dataclass(frozen=True)
class Design:
    name: str
    key_columns: dict[str, str]
    """With their SQL types."""
    make_key: Callable[[int], Key]
    label: str
    """The type 1 column."""
    amount: str
    """The type 2 column that rises with each version."""
    group: str
    """The type 2 column that changes with some of them."""
    groups: tuple[str, ...]
    time_type: Literal["DATE", "TIMESTAMP", "TIMESTAMPTZ"]
    """Dates are closed-closed, and the others closed-open."""
    open_end: datetime | None = None
    deletes: Literal["ignored", "closes_window", "tombstone"] = "ignored"
    surrogate_key: str | None = None
    flag: tuple[str, Any, Any] | None = None
    """The current flag's SQL type, and its values for yes and no."""
    has_placeholder: bool = False
    source: str | None = None
    links: tuple[LinkDesign, ...] = ()
    misdeclared: Mapping[str, object] = field(default_factory=dict)
    """What the conventions file says in place of the truth."""

    @property
    def daily(self) -> bool:
        return self.time_type == "DATE"


FACT_TIMES = {"fact_sales": "sold_at", "fact_returns": "returned_at"}

CUSTOMER = Design(
    name="dim_customer",
    key_columns={"customer_id": "INTEGER"},
    make_key=lambda number: (number,),
    label="name",
    amount="credit_limit",
    group="segment",
    groups=("consumer", "small business", "enterprise"),
    time_type="TIMESTAMP",
    surrogate_key="customer_sk",
    flag=("BOOLEAN", True, False),
    has_placeholder=True,
    links=(LinkDesign("fact_sales", True, True), LinkDesign("fact_returns", False, True)),
)
PRODUCT = Design(
    name="dim_product",
    key_columns={"sku": "VARCHAR"},
    make_key=lambda number: (f"SKU-{number:05}",),
    label="title",
    amount="list_price",
    group="category",
    groups=("garden", "kitchen", "office", "toys"),
    time_type="DATE",
    open_end=HIGH_DATE,
    surrogate_key="product_sk",
    flag=("VARCHAR", "Y", "N"),
    links=(LinkDesign("fact_sales", True, False), LinkDesign("fact_returns", True, True)),
)
STORE = Design(
    name="dim_store",
    key_columns={"country": "VARCHAR", "store_no": "INTEGER"},
    make_key=lambda number: (("DE", "FR", "NL")[number % 3], number // 3 + 1),
    label="name",
    amount="rent",
    group="store_format",
    groups=("kiosk", "high street", "outlet"),
    time_type="TIMESTAMPTZ",
    deletes="closes_window",
    source="src_store",
    links=(LinkDesign("fact_sales", False, True),),
)
EMPLOYEE = Design(
    name="dim_employee",
    key_columns={"badge": "VARCHAR"},
    make_key=lambda number: (f"E{number:05}",),
    label="name",
    amount="salary",
    group="team",
    groups=("floor", "support", "warehouse"),
    time_type="TIMESTAMP",
    open_end=HIGH_DATE,
    deletes="tombstone",
    surrogate_key="employee_sk",
    flag=("INTEGER", 1, 0),
    links=(LinkDesign("fact_sales", True, False),),
)
DESIGNS = (CUSTOMER, PRODUCT, STORE, EMPLOYEE)


def conventions_entry(design: Design) -> dict[str, Any]:
    """The dimension's entry in a conventions file."""
    entry = {
        "table": design.name,
        "business_key": list(design.key_columns),
        "surrogate_key": design.surrogate_key,
        "valid_from": "valid_from",
        "valid_to": "valid_to",
        "current_flag": "is_current" if design.flag else None,
        "current_value": design.flag[1] if design.flag and design.flag[0] == "VARCHAR" else None,
        "interval": "closed_closed" if design.daily else "closed_open",
        "step": "1 day" if design.daily else None,
        "open_end": design.open_end and design.open_end.date(),
        "deletes": design.deletes,
        "deleted_flag": "is_deleted" if design.deletes == "tombstone" else None,
        "loaded_at": "loaded_at",
        "unknown_member": UNKNOWN if design.has_placeholder else None,
        "type1": [design.label],
        "type2": [design.amount, design.group],
        "source": design.source and {"table": design.source},
        "facts": [_fact_entry(design, link) for link in design.links] or None,
        **design.misdeclared,
    }
    return {name: value for name, value in entry.items() if value is not None or name == "open_end"}


def _fact_entry(design: Design, link: LinkDesign) -> dict[str, Any]:
    return {
        "table": link.table,
        **({"surrogate_key": design.surrogate_key} if link.by_surrogate_key else {}),
        **({"business_key": list(design.key_columns)} if link.by_business_key else {}),
        "event_time": FACT_TIMES[link.table],
        "measure": "amount",
    }
