"""What only Spark's plan tells about a table or a query: it shows what lies beneath views."""

import re
from dataclasses import replace

from ...catalog import if_readable
from ...relation import Relation
from ...types import Column
from ..base import Engine, table_node
from .types import logical_type

_STEP = r"(?m)^[ :+-]*"
_UNION = re.compile(_STEP + "Union")
_CACHED = re.compile(_STEP + "InMemoryRelation ")
_TABLE = re.compile(_STEP + r"Relation ([^\[\n]+)\[")
_PADDED = re.compile(r"\bchar\(\d+\)")
_SKIPS_ROWS = re.compile(r"(option\.)?(ignore(Corrupt|Missing)Files=true|mode=DROPMALFORMED)", re.IGNORECASE)


def as_planned(rows: Relation) -> Relation:
    """With the types that its columns really have. It warns if a scan may give other rows than the files hold."""
    engine = rows.engine
    plan = _lines(engine, f"EXPLAIN EXTENDED SELECT * FROM {engine.render(rows.aliased())}")
    if _CACHED.search(plan):
        engine.session.warn(
            f"{engine.label} reads {rows.label} from a cache, which lacks what other programs have written since."
            " Run REFRESH TABLE first, or UNCACHE TABLE."
        )
    for table in dict.fromkeys(_TABLE.findall(plan)):
        options = _lines(engine, f"SHOW TBLPROPERTIES {engine.render(table_node(table.split('.')[-3:]))}")
        for option in filter(_SKIPS_ROWS.fullmatch, options.splitlines()):
            engine.session.warn(
                f"{table} has the option {option.removeprefix('option.')}, so rows that {engine.label} cannot read"
                " are left out of this check."
            )
    padded = [one.name for one in rows.columns if _PADDED.search(one.type.native)]
    if not (padded and _UNION.search(plan)):
        return rows
    # A union's column is labelled as its first part's is, though the spaces of another part may be data.
    engine.session.warn(
        f"A UNION in {rows.label} may mix CHAR with other text, so spaces at the end count in {', '.join(padded)}."
        " To leave padding out, use rtrim."
    )
    return replace(rows, columns=tuple(_as_string(one) if one.name in padded else one for one in rows.columns))


def _lines(engine: Engine, question: str) -> str:
    return "\n".join("=".join(map(str, row)) for row in if_readable(lambda: engine.fetch_all(question)) or ())


def _as_string(described: Column) -> Column:
    return replace(described, type=logical_type(_PADDED.sub("string", described.type.native)))
