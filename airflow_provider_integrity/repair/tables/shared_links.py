"""What a dimension and its facts mean to other parts of the conventions, which its rehearsal does not see."""

from ...model.conventions import Conventions, FactLink, Located
from ...probe.engines.base import Engine
from ...probe.guard import table_name


def shared_links(conventions: Conventions, dimension: str, database: Engine | None) -> dict[int, str]:
    """By position, the dimension's fact links that must not be repointed, and why."""
    if database is None:
        return {}
    own, dialect = conventions.dimensions[dimension], database.dialect
    shared = {}
    for position, link in enumerate(own.facts):
        for name, other in conventions.dimensions.items():
            if _may_be_one_table(link, other, dialect):
                shared[position] = f"holds the dimension {name}, whose attributes no repair changes"
            for rival in other.facts:
                alike = (other is own or _may_be_one_table(own, other, dialect)) and _columns(rival) == _columns(link)
                if _may_be_one_table(link, rival, dialect) and _columns(rival)[0] == _columns(link)[0] and not alike:
                    shared[position] = f"has another link by {link.surrogate_key}, which may want another version"
                if _may_be_one_table(link, rival, dialect) and _columns(link)[0] in _cells_read(rival):
                    shared[position] = f"has a link that reads {link.surrogate_key} as a business_key or measure"
    return shared


def other_names(conventions: Conventions, dimension: str, database: Engine) -> list[str]:
    """The dimensions that are the same table as this one, and have fact links that it lacks."""
    own = conventions.dimensions[dimension]
    return [
        name
        for name, other in conventions.dimensions.items()
        if _may_be_one_table(own, other, database.dialect) and any(link not in own.facts for link in other.facts)
    ]


def _columns(link: FactLink) -> list[str | None]:
    time = link.time.model_dump().values() if link.time else ()
    return [setting and setting.casefold() for setting in (link.surrogate_key or "", *time, link.timezone)]


def _cells_read(link: FactLink) -> list[str]:
    return [column.casefold() for column in (*link.business_key, link.measure) if column]


def _may_be_one_table(left: Located, right: Located, dialect: str) -> bool:
    """A name that leaves out its schema may mean the table of any schema."""
    if left.table is None or right.table is None:
        return False
    names = (reversed(table_name(table, dialect)) for table in (left.table, right.table))
    return all(one.name.casefold() == other.name.casefold() for one, other in zip(*names, strict=False))
