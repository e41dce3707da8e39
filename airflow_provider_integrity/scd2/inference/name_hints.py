"""The words in column and table names that `infer` knows. Names only suggest columns; the data decides among them."""

import re
from collections.abc import Sequence, Set
from enum import IntEnum
from itertools import permutations

from ...probe.types import INSTANTS, Column, Kind


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_STARTS = _vocabulary("from start started starts strt begin beg since eff effective ab von")
_ENDS = _vocabulary("to end ended ends until till thru through exp expiry expiration expire expires expired term bis")
_VALIDITY = _vocabulary("valid validity eff effective scd row rec record version dbt dlt dw dwh etl sys fivetran")
_KEYS = _vocabulary("id key code cd no nr num nbr number nk bk sku uuid guid ref identifier hk")
_NATURAL = _vocabulary("nk bk natural business durable source src alternate alt")
_SURROGATE = _vocabulary("sk skey surrogate wid sid pk")
_PER_VERSION = _vocabulary("row version dim scd record rec hist history dw dwh")
_HASHES = _vocabulary("hash hashdiff checksum md5")
_TECHNICAL = _HASHES | _vocabulary("dbt dlt etl elt dw dwh scd batch fivetran airbyte sdc rowversion")
_LOADS = _vocabulary("load loaded etl elt ingested ingestion written dw dwh synced sync")
_WRITES = _vocabulary("updated update upd modified changed inserted insert extracted processed")
_CURRENT = _vocabulary("current curr cur crnt latest")
_STATES = _vocabulary("active actv status state flag flg ind indicator valid")
_DELETED = _vocabulary("deleted delete del tombstone removed")
_MEASURES = ("amount", "amt", "revenue", "total", "sales", "net", "value", "price", "cost", "quantity", "qty")
_DIMENSION_TABLES = _vocabulary("dim dimension scd scd2 snapshot snap hist history")
_FACT_TABLES = _vocabulary("fact facts fct")
_STAGING_TABLES = _vocabulary("src source stg stage staging raw")
_BRIDGE_TABLES = _vocabulary("bridge brg junction")
_WEIGHTS = _vocabulary("weighting allocation")
_DESCRIPTIONS = _vocabulary("name firstname lastname surname title description desc city parent manager")
_SEQUENCES = _vocabulary("seq sequence lsn scn offset txid tx commit batch revision rev")
_DAYS = _vocabulary("date day dt calendar cal")
_TIMES = _DAYS | _vocabulary("time timestamp ts datetime at on epoch")
_EVENTS = _vocabulary("order ordered sale sales sold event transaction txn trans occurred purchase purchased")
_SECONDARY = _vocabulary(
    "ship shipped shipping due delivery delivered paid payment return returned cancelled canceled closed end ended"
    " expiry expires birth promised commit receipt settled"
)
_FOLLOW_UPS = _vocabulary(
    "return returns returned refund refunds refunded shipment shipments shipped shipping delivery deliveries delivered"
    " payment payments paid cancellation cancellations chargeback chargebacks settlement settlements"
)
_OTHER_MOMENTS = _CURRENT | _vocabulary("original orig first last prior previous prev durable")
SURROGATE_ENDINGS = ("sk", "key", "skey", "wid", "sid", "fk")
_GLUED = re.compile(
    r"^(valid|effective|eff|date|is|row)(from|to|start|end|until|current|deleted|active)|(start|end|eff|exp)(date|dt)$"
    r"|^(dim)(?!ension)(?=[a-z]{4})|^(fact)(?!or(?:y|ies|ing|s)?(?![a-z]))(?=[a-z]{4})|^(current)(flag)$"
    r"|(?<=[a-z]{3})(?:(alternate|date)?(key)|(?<!up)(date))$"
)

YES = _vocabulary("1 y yes t true x current active")
NO = _vocabulary("0 n no f false expired inactive") | {""}


class TimeRole(IntEnum):
    """What a fact's column is named as the time of. The lowest is the likeliest to be its event time."""

    EVENT = 0
    UNKNOWN = 1
    SECONDARY = 2
    LOAD = 3


def words(name: str) -> list[str]:
    """`RowEffDt`, `row_eff_dt` and `Row eff. dt` have the same words."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).casefold()
    unglued = _GLUED.sub(lambda match: " " + " ".join(filter(None, match.groups())) + " ", spaced)
    return re.findall(r"[^\W_]+", unglued)


def _has(name: str, vocabulary: Set[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def subject(table: str) -> str:
    """What a table is about: `customer` for `dim_customers`."""
    kept = [word for word in words(table) if word not in _DIMENSION_TABLES | _STAGING_TABLES and word != "d"]
    return "".join([*kept[:-1], *map(_singular, kept[-1:])])


def _singular(word: str) -> str:
    return re.sub(r"(?<=ss|ch|sh)es$|(?<![su])s$", "", re.sub(r"ies$", "y", word))


def stem(column: Column) -> str:
    """What a key or a time is of: `order` for `OrderDateKey` and for `order_id`."""
    return "".join(word for word in words(column.name) if word not in _KEYS | _SURROGATE | _NATURAL | _TIMES | {"fk"})


def is_dimension_table(table: str) -> bool:
    return _has(table, _DIMENSION_TABLES) and not is_fact_table(table)


def is_fact_table(table: str) -> bool:
    return _has(table, _FACT_TABLES) or words(table)[:1] == ["f"]


def is_bridge(table: str, columns: Sequence[Column]) -> bool:
    """Named as one, or with a weighting factor."""
    has_weight = any(_has(each.name, _WEIGHTS) and not is_key(each) for each in columns)
    return "dim" not in words(table) and (_has(table, _BRIDGE_TABLES) or has_weight)


def names_two(table: str, keys: Sequence[Column]) -> bool:
    """As `account_customer` does."""
    return len(set(map(stem, keys)) & set(map(_singular, words(table)))) > 1


def is_calendar_table(table: str) -> bool:
    return not (_DAYS | {"time"}).isdisjoint(map(_singular, words(table))) and not is_fact_table(table)


def is_staging_table(table: str) -> bool:
    return _has(table, _STAGING_TABLES)


def named_windows(columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    """Pairs that are named as a start and its end. Those that speak of validity come first, then those named alike."""
    ends = [column for column in columns if _has(column.name, _ENDS)]
    starts = [column for column in columns if _has(column.name, _STARTS) and column not in ends]

    def rank(pair: tuple[Column, Column]) -> tuple[int, int]:
        unlike = (set(words(pair[0].name)) ^ set(words(pair[1].name))) - _STARTS - _ENDS
        return -sum(says_validity(column) for column in pair), len(unlike)

    return sorted(((start, end) for start in starts for end in ends), key=rank)


def other_windows(columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    named = named_windows(columns)
    instants = [column for column in columns if column.type.kind in INSTANTS]
    return [pair for pair in permutations(instants[:8], 2) if pair not in named and pair[::-1] not in named]


def says_validity(column: Column) -> bool:
    return _has(column.name, _VALIDITY)


def may_be_sequence(column: Column) -> bool:
    """Price bands and page ranges are numbered from and to as well, so a bare number needs a telling name."""
    return _has(column.name, _VALIDITY | _SEQUENCES) or words(column.name) in (["start", "at"], ["end", "at"])


def says_day(column: Column) -> bool:
    return _has(column.name, _DAYS)


def says_time(column: Column) -> bool:
    return _has(column.name, _TIMES)


def time_role(column: Column, table: str) -> TimeRole:
    """`shipped_at` is secondary in a table of orders, and the event in one of shipments."""
    if _has(column.name, _LOADS | _WRITES | _TECHNICAL):
        return TimeRole.LOAD
    roots = {word[:4] for word in words(table) if len(word) >= 4 and word not in _TIMES | _FACT_TABLES}
    own = {word for word in words(column.name) if word[:4] in roots}
    if _has(column.name, _SECONDARY) and own.isdisjoint(_SECONDARY):
        return TimeRole.SECONDARY
    return TimeRole.EVENT if own or _has(column.name, _EVENTS) else TimeRole.UNKNOWN


def is_follow_up(table: str) -> bool:
    """As a table of returns is: its rows may carry the key of the sale that they follow."""
    return _has(table, _FOLLOW_UPS)


def is_of_another_moment(role: str) -> bool:
    """As `current_customer_key` is: it is not meant to be the version in force at the fact's time."""
    return _has(role, _OTHER_MOMENTS)


def is_descriptive(column: Column) -> bool:
    """Members are expected to share its values."""
    return _has(column.name, _DESCRIPTIONS) or column.name.casefold().startswith("parent")


def is_key(column: Column) -> bool:
    return _has(column.name, _KEYS | _SURROGATE) or bool(re.fullmatch(r"\w{3,}(id|key)", column.name.casefold()))


def has_key_type(column: Column) -> bool:
    """A fraction is no key, unless it is named as one: pandas makes floats of ids when one is missing."""
    if column.type.kind is Kind.FLOAT or column.type.scale:
        return is_key(column)
    return column.type.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.UUID, Kind.BINARY, Kind.DATE)


def is_surely_surrogate(column: Column) -> bool:
    return _has(column.name, _SURROGATE) or (_has(column.name, _PER_VERSION) and _has(column.name, _KEYS))


def may_be_surrogate(column: Column) -> bool:
    if _has(column.name, _NATURAL | _HASHES | {"dlt"}) or is_counter(column):
        return False
    return is_surely_surrogate(column) or column.name.casefold().endswith("key") or words(column.name) == ["id"]


def is_counter(column: Column) -> bool:
    return _has(column.name, {"version", "seq"}) and not _has(column.name, _SURROGATE | {"id", "key"})


def names_the_subject(column: Column, table: str) -> bool:
    """As `cust_no` does in `dim_customers`."""
    about = subject(table)
    return bool(about) and "".join(words(column.name)).startswith(about[:4])


def is_named_for(column: Column, table: str) -> bool:
    about = subject(table)
    return bool(about) and stem(column).endswith(about)


def is_own_key(column: Column, table: str) -> bool:
    """As `sk`, `customer_key` and `c_customer_sk` are in `dim_customer`, and `customer_type_key` is not."""
    of = "".join(word for word in words(column.name) if word not in _KEYS | _SURROGATE | _PER_VERSION | _NATURAL)
    about = subject(table)
    return is_key(column) and (about.startswith(of) or (of.endswith(about) and len(of) <= len(about) + 3))


def key_rank(column: Column, table: str) -> int:
    """Lower is likelier to be the business key."""
    if not is_key(column):
        return 3
    return 2 if not names_the_subject(column, table) else 0 if _has(column.name, _NATURAL) else 1


def is_bookkeeping(column: Column) -> bool:
    """Whether a loader wrote it for its own use, so that it says nothing about the member."""
    if column.type.kind in INSTANTS:
        return _has(column.name, _LOADS | _WRITES | _TECHNICAL)
    is_run = _has(column.name, {"load", "run", "job", "audit"}) and is_key(column)
    is_author = _has(column.name, _WRITES) and words(column.name)[-1] == "by"
    return is_run or is_author or is_counter(column) or _has(column.name, _TECHNICAL)


def load_times(columns: Sequence[Column]) -> list[Column]:
    """Columns named as the time when a loader wrote the row. A bare `updated_at` is the source's time, not that."""
    return [
        column
        for column in columns
        if column.type.kind in INSTANTS
        and not _has(column.name, {"dbt"})
        and (_has(column.name, _LOADS) or (_has(column.name, _WRITES) and _has(column.name, _PER_VERSION)))
    ]


def says_current(column: Column) -> bool:
    return _has(column.name, _CURRENT)


def says_only_current(column: Column) -> bool:
    """As `is_current` does, and `is_current_customer` does not."""
    return says_current(column) and set(words(column.name)) <= _CURRENT | _STATES | _VALIDITY | {"is", "yn"}


def says_state(column: Column) -> bool:
    return _has(column.name, _STATES)


def says_deleted(column: Column) -> bool:
    return _has(column.name, _DELETED)


def likeliest_measure(columns: Sequence[Column]) -> Column | None:
    numbers = [each for each in columns if each.type.kind in (Kind.DECIMAL, Kind.FLOAT, Kind.INTEGER)]
    numbers = [each for each in numbers if not is_key(each)]
    named = (each for word in _MEASURES for each in numbers if word in words(each.name))
    return next(named, next((each for each in numbers if each.type.scale), None))
