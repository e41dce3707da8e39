"""Find the rows that stand for an unknown member, or for one that does not apply."""

from ...probe.sql import Node, any_of, number, sql, string
from ...probe.types import Column, Kind
from ..queries.nodes import indicator, named
from ..queries.values import as_text, cell, exact, folded
from .history import History, Key, filled

_USUAL = -1
_KEYS = (*range(0, -10, -1), -99, -999, -9999)
_WORDS = ("unknown", "n/a", "na", "not applicable", "not available", "none", "missing", "unassigned", "undefined")
_QUERY = """
SELECT sk, COUNT(*), MAX(unnamed), MAX(says_so), MAX(alone), MAX(negatives) FROM ($rows) AS v
WHERE sk IN ($keys) GROUP BY sk
"""


def find_placeholders(history: History, key: Key, surrogate: Column) -> list[int]:
    """The audit passes over these rows, so but for -1 a key counts only if its row is no version of a real member."""
    engine, texts = history.engine, [string(str(each)) for each in _KEYS]
    own = as_text(engine, cell(surrogate), surrogate.type)
    is_real = indicator(sql("NOT $own IN ($keys)", own=own, keys=texts))
    alone = sql("MAX($real) OVER (PARTITION BY $key) = 0", real=is_real, key=[exact(engine, part) for part in key])
    rows = history.whole.select(
        [
            named(own, "sk"),
            named(indicator(any_of([sql("NOT $keyed", keyed=filled(key)), *map(_is_negative, key)])), "unnamed"),
            named(indicator(_says_so(history)), "says_so"),
            named(indicator(alone), "alone"),
            named(sql("SUM($mark) OVER ()", mark=indicator(_is_negative(surrogate))), "negatives"),
        ]
    )
    found = engine.rows(sql(_QUERY, rows=rows, keys=texts))
    reserved = sum(count for text, count, *_ in found if int(text) < 0)
    placeholders = [
        int(text)
        for text, _, unnamed, says_so, is_alone, negatives in found
        if int(text) == _USUAL or unnamed or (is_alone and (says_so or (int(text) and negatives <= reserved)))
    ]
    return sorted(placeholders, reverse=True)


def _is_negative(column: Column) -> Node:
    is_number = column.type.kind in (Kind.INTEGER, Kind.DECIMAL) and not column.type.as_text
    return sql("$cell < $zero", cell=cell(column), zero=number(0)) if is_number else sql("1 = 0")


def _says_so(history: History) -> Node:
    texts = [each for each in history.whole.columns if each.type.kind is Kind.TEXT][:5]
    words = list(map(string, _WORDS))
    return any_of(sql("$text IN ($words)", text=folded(history.engine, cell(each)), words=words) for each in texts)
