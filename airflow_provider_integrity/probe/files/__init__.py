"""Files as relations in the workspace."""

import os

from sqlglot import exp

from ...model.locations import StoredFiles
from ...model.reading import ReadOptions
from ..relation import Relation
from ..session import Session
from ..sql import string


def open_files(session: Session, location: str | os.PathLike[str] | StoredFiles, read: ReadOptions) -> Relation:
    engine = session.workspace.new_engine(str(location))
    scan = engine.native("SELECT * FROM read_parquet({path})", path=string(str(location)))
    return engine.relation(exp.Subquery(this=scan), str(location))
