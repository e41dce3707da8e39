"""Work out the conventions of the Type 2 tables at a location."""

import os
from collections.abc import Sequence
from typing import Any

from ..model.settings import Settings
from ..probe.session import Session
from ..scd2.inference.catalog import list_tables
from ..scd2.inference.dbt_manifest import read_snapshots
from ..scd2.inference.infer import infer_conventions


def infer(
    database: Any,
    tables: str | Sequence[str] = (),
    *,
    dbt_manifest: str | os.PathLike[str] | None = None,
    stream: bool = False,
    settings: Settings | None = None,
) -> str:
    """The text of a conventions file for a database, file or folder, with the evidence for each guess in comments.

    `tables` names the dimensions; without it, every table that looks like one is described. With `stream`, the
    database's rows are fetched and looked at here, and the conventions tell an audit to do the same.
    """
    wanted = [tables] if isinstance(tables, str) else list(tables or ())
    snapshots = read_snapshots(dbt_manifest) if dbt_manifest else []
    with Session(settings) as session:
        return session.run(
            lambda: infer_conventions(session, *list_tables(session, database, wanted, stream), snapshots, stream)
        )
