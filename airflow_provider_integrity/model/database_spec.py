"""The spec of a whole database: which tables to pair, and the defaults and overrides of their reconciles."""

from typing import Literal, Self

from pydantic import Field, model_validator

from .documents import DocumentSource, FieldError, Names, Section, load_document
from .spec import Spec

Naming = Literal["ignore_case", "snake_case"]


class TableSpec(Spec):
    target: str | None = None
    """The target's table, where the names do not pair."""


class DatabaseSpec(Section):
    format: Literal[1] = 1
    source_schema: str | None = None
    target_schema: str | None = None
    only_tables: Names | None = None
    exclude_tables: Names = Field(default_factory=list)
    names: Naming = "ignore_case"
    """With `snake_case`, CustomerId pairs with customer_id."""
    snapshot: Literal["shared", "per_table"] = "shared"
    parallel: int = Field(default=4, ge=1, le=8)
    """How many tables are checked at a time."""
    defaults: Spec = Field(default_factory=Spec)
    tables: dict[str, TableSpec] = Field(default_factory=dict)
    """By the source's name."""

    @model_validator(mode="after")
    def _gives_each_target_once(self) -> Self:
        taken: dict[str, str] = {}
        for name, own in self.tables.items():
            if own.target and taken.setdefault(own.target, name) != name:
                raise FieldError(f"{own.target!r} is already the target of {taken[own.target]!r}", "tables", name)
        return self


def load_database_spec(source: DocumentSource | DatabaseSpec | None) -> DatabaseSpec:
    return DatabaseSpec() if source is None else load_document(source, DatabaseSpec, "spec")
