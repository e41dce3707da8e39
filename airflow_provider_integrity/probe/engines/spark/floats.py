"""A float's shortest decimal, in Spark's SQL.

Java prints it only within a range. Outside, it uses an exponent, and before Java 19 some digits are needless or wrong.
So we take the fewest digits that read back as the same number, and of two such texts the nearer.
"""

from ...sql import Node, verbatim
from ..dbapi import DbApiEngine

# `_p`: the digits of `_v`, and the power of ten of the first. Java's are wrong only where we can work them out.
_WHOLE = (
    "CAST(CAST(CAST(abs(_v) / 4294967296D AS BIGINT) AS DECIMAL(19, 0)) * 4294967296"
    " + CAST(abs(_v) % 4294967296D AS BIGINT) AS STRING)"
)
_DIGITS = (
    f"CASE WHEN abs(_v) BETWEEN 1e16 AND 1e28 THEN array({_WHOLE}, CAST(length({_WHOLE}) - 1 AS STRING))"
    " ELSE split(replace(format_string('%.17e', abs(_v)), '.'), 'e') END"
)
# Each count of digits has two tries: rounded to the nearer, with a half to even, and then the other way.
_COUNT = "CAST(_try DIV 2 AS INT)"
_ROUNDS_UP = (
    f"concat(substr(rpad(_p[0], 30, '0'), {_COUNT} + 1), CAST(ascii(substr(_p[0], {_COUNT})) % 2 AS STRING))"
    f" > rpad('5', 31 - {_COUNT}, '0')"
)
_CANDIDATE = (
    f"concat(CAST(CAST(left(_p[0], {_COUNT}) AS BIGINT) + if(({_ROUNDS_UP}) = (_try % 2 = 0), 1, 0) AS STRING),"
    f" 'e', CAST(CAST(_p[1] AS INT) + 1 - {_COUNT} AS STRING))"
)
_SHORTEST = (
    f"transform(array({_DIGITS}), _p -> aggregate(sequence({{first_try}}, 35), CAST(NULL AS STRING),"
    f" (_s, _try) -> CASE WHEN TRY_CAST(_s AS {{type}}) = abs(_v) THEN _s ELSE {_CANDIDATE} END))[0]"
)
_WITHOUT_EXPONENT = (
    f"transform(array(split({_SHORTEST}, 'e')), _q -> transform(array(CAST(_q[1] AS INT)), _e -> CASE"
    " WHEN _e >= 0 THEN concat(_q[0], repeat('0', _e)) ELSE regexp_replace(concat(if(length(_q[0]) > -_e,"
    " left(_q[0], length(_q[0]) + _e), '0'), '.', right(concat(repeat('0', -_e), _q[0]), -_e)),"
    " '[.]?0*$', '') END)[0])[0]"
)
_TEXT = (
    "CASE WHEN abs({v}) >= 1e-3 AND abs({v}) < 1e7 THEN {usual} WHEN {v} = 0 THEN '0' WHEN {v} IS NOT NULL THEN"
    " transform(array({v}), _v -> CASE WHEN abs(_v) < CAST('Infinity' AS DOUBLE)"
    f" THEN concat(if(_v < 0, '-', ''), {_WITHOUT_EXPONENT}) ELSE CAST(_v AS STRING) END)[0] END"
)
# Fewer digits than a type always keeps are found too, with zeros after them. The tiniest numbers keep fewer.
_FIRST_TRIES = {32: "if(abs(_v) < 1e-37, 2, 12)", 64: "if(abs(_v) < 1e-307, 2, 30)"}


def float_text(engine: DbApiEngine, value: Node, bits: int) -> Node:
    return engine.native(
        _TEXT,
        v=value,
        usual=engine.without_trailing_zeros(engine.native("CAST({v} AS STRING)", v=value)),
        type=verbatim("FLOAT" if bits == 32 else "DOUBLE"),
        first_try=verbatim(_FIRST_TRIES[bits]),
    )
