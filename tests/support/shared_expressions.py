"""Awkward rows, and the shared expressions that are vouched for, each with the engines on which it warns instead."""

NAN = float("nan")
COLUMNS = {
    "i": ("INTEGER", [1, -7, 7, 0, None, 300000, -1, 2, 15, 100, 3, -15]),
    "j": ("INTEGER", [300000, 2, -2, 0, 3, None, 0, 3, -4, 7, 3, 10]),
    "big": ("BIGINT", [2**53 + 1, 2**53, -(2**53) - 1, 0, 1, None, 2**62, 5, -5, 10**15, 7, 8]),
    "m": ("DECIMAL(12,3)", ["0.5", "1.5", "2.5", "-0.5", "-2.5", "1.005", None, "0", "0.1", "-1.555", "99.999", "7"]),
    "x": ("DOUBLE", [0.5, 1.5, 2.5, -2.5, 0.1, 1.005, 0.285, None, 0.0, 2.675, 0.49999999999999994, 123456.785]),
    "y": ("DOUBLE", [NAN, 1.5, NAN, -1e200, 1e200, None, 0.285, NAN, 0.0, 5.0, 7.0, 1e-9]),
    "f": ("REAL", [0.1, 0.5, 16777216.0, -0.1, None, 2.5, 0.3, 0.0, 1.1, 7.0, 3.0, 0.2]),
    "s": ("VARCHAR(9)", ["É", "é", "a ", "A", "a", "", None, "ΟΔΟΣ İß", "\xa0 a\t ", "😀\u212a𐐀x", "a\\b%_!", "a\n"]),
    "t": ("VARCHAR(20)", ["é", "e", "a", "a", None, " ", "b", "οδοσ iß", "a", "_\u212a%", "a\\b%", "a_"]),
    "c": ("CHAR(4)", ["a", "A", "ab", "", None, "é", "b", "a", "a", "a", "a", "a"]),
    "d": (
        "DATE",
        ["2026-03-01", "2026-01-31", "2024-02-29", "2021-01-03", "2024-12-30", None, "1969-12-31", "2026-03-07",
         "2026-03-02", "9999-12-31", "1900-01-01", "2026-12-31"],
    ),
    "ts": (
        "TIMESTAMP(6)",
        ["2026-03-01 00:00:00", "2026-01-31 23:59:59.999999", "2024-02-29 12:30:45.5", None, "2021-01-03 01:02:03",
         "1969-12-31 23:59:59.5", "2026-03-01 00:00:00.000001", "2026-03-08 02:30:00", "2026-03-01 10:00:00",
         "2026-06-30 18:15:00", "1900-01-01 00:00:00", "2026-12-31 23:00:00"],
    ),
    "b": ("BOOLEAN", [True, False, None] * 4),
}  # fmt: skip
_TYPES = {
    "postgres": {"DOUBLE": "DOUBLE PRECISION"},
    "mysql": {"REAL": "FLOAT", "TIMESTAMP(6)": "DATETIME(6)"},
    "snowflake": {"REAL": "DOUBLE", "CHAR(4)": "VARCHAR(4)"},
    "duckdb": {},
    "trino": {},
    "spark": {"TIMESTAMP(6)": "TIMESTAMP_NTZ", "VARCHAR(9)": "STRING COLLATE UTF8_LCASE"},
}

# After `--`, the engines on which the expression warns.
VALUES = r"""
i = 7
i <> j AND NOT (i < 0 OR j >= 3)
i IN (1, -7, NULL)
i NOT IN (1, 2.5, 7)
i NOT BETWEEN -1 AND j
i IS NOT NULL
i IS DISTINCT FROM j
i IS NOT DISTINCT FROM NULL
i = '7'
m IN ('0.5', '-2.5')
big = '9007199254740993'
big > 9007199254740992e0
i > 1e2
m = x
x = 0.1
x > m
big = CAST(big AS DOUBLE)
y > 5
NOT (y > 5)
NOT (y < 5)
5 <= y
y <> 5
y = y
y <> x
y >= x
x < y
y NOT BETWEEN 0 AND 6
x BETWEEN 0 AND y
y NOT IN (1.5, 7)
y IS NOT DISTINCT FROM y
isnan(y)
f = 0.1
f > 0.1
f IN (0.1, 0.3)
f IN (1e-1, 5e-1)
f BETWEEN 0.1 AND 0.3
f = 16777217
f = x
f = m
COALESCE(f, 0.1) = 0.1
f * x
b
NOT b
b = true
b = 1
b IS TRUE
b IS NOT FALSE
(i > 0) = b
(i > 0) IS NULL
i + j * 2 - 1
1 + i % 4 * 2
j - i % 7 % 4 * 3 // 2 + mod(i + 1, 6)
-i
m * m - 0.001
x * 3 + m
i * 1e-1
i / 300000
i / 300000 > 0
m / 7
x / 3 / 7
big / 3
i / NULLIF(j, 0)
i / j -- mysql snowflake!
i / j > 1 -- mysql snowflake!
i // 2
big // -7
i // NULLIF(j, 0)
i % 4
big % -10
m % 0.4
abs(i) + abs(m)
abs(x)
floor(m)
ceil(m)
floor(x)
ceil(-x)
floor(big)
round(m)
round(m, 2)
round(i)
round(x)
round(y)
round(x, 2) -- postgres mysql trino snowflake spark databricks
round(i / 2)
CAST(m AS INTEGER)
CAST(x AS INTEGER) -- trino snowflake
CAST(i AS BIGINT)
CAST(b AS INTEGER)
CAST(i AS BOOLEAN)
CAST(m AS DECIMAL(9,2))
CAST(m AS DECIMAL(9))
CAST(i AS DECIMAL)
CAST(x AS DECIMAL(18,2))
CAST(x AS DECIMAL(18,0))
CAST(m AS DOUBLE)
CAST(f AS DOUBLE)
CAST(i AS VARCHAR) = '7 '
CAST(d AS VARCHAR)
CAST(ts AS VARCHAR)
CAST(s AS VARCHAR(1))
CAST(NULL AS INTEGER) IS NULL
COALESCE(i, m, 0.25)
COALESCE(s, 'A') = 'a'
NULLIF(s, 'a')
NULLIF(i, 7)
IF(b, 'a', 'A') = 'a'
CASE WHEN i > 0 THEN 'a' ELSE 'a ' END = 'a'
CASE s WHEN 'a' THEN 1 WHEN 'é' THEN 2.5 END
CASE WHEN b THEN d ELSE ts END
GREATEST(i, j)
LEAST(i, m, NULL)
GREATEST(s, t)
LEAST(d, ts)
GREATEST(x, y) -- trino
s = 'a'
s = t
s < t
s > 'Z'
s IN ('a', 'é')
s BETWEEN 'A' AND 'a'
c = 'a'
c = 'a '
'a' = 'A'
'a' < 'B'
'a' IN ('a ', 'á')
s LIKE 'a%'
s LIKE '_'
s LIKE 'a_'
s NOT LIKE '%\b%'
s LIKE '%#%#_%' ESCAPE '#'
s LIKE t
s NOT LIKE t
'A' LIKE 'a'
s ILIKE 'é'
s NOT ILIKE '%K%'
s ILIKE 'οδοσ%'
s ILIKE 'A\B%'
lower(s) = 'é'
lower(s) = 'É'
'οδοσ iß' = lower(s)
lower(s) IN ('a', '😀k𐐨x')
lower(s) LIKE '%k%'
upper(s) <> 'É'
upper(t) = 'ΟΔΟΣ Iẞ'
contains(lower(s), 'iß')
lower(trim(s)) = 'a'
lower(s) -- mysql
upper(t) -- mysql
lower(s) = t -- mysql
length(s)
length(c)
substring(s, 2)
substring(s, 2, 2)
substr(s, 9, 0)
left(s, 2)
right(s, 2)
right(s, 0)
trim(s)
ltrim(s)
rtrim(s)
trim(s, ' a!')
replace(s, 'a', 'é')
replace(s, 'a', t) -- mysql
strpos(s, 'a')
position('x' IN s)
contains(s, '%_')
starts_with(s, 'a')
ends_with(s, ' ')
s || t
s || '-' || i
concat(s, t, i, NULL)
concat('a', 'b') = 'AB'
d = '2026-03-01'
d >= DATE '2026-03-01'
d < '2026-03-01 10:00:00'
d IN (DATE '2026-03-01', '2024-02-29')
d = ts
ts > '2026-03-01'
ts BETWEEN TIMESTAMP '2026-03-01 00:00:00.000001' AND '2026-03-01T12:00:00+02:00'
ts < TIMESTAMPTZ '2026-03-01 00:00:00.000001+00'
ts < TIMESTAMP '2026-03-01'
d >= current_date - 36500
ts > now() - INTERVAL 100 YEAR
ts >= DATE '2026-03-31' - INTERVAL 1 MONTH
ts >= date_trunc('month', DATE '2026-03-09') - INTERVAL '2 weeks'
ts + INTERVAL 1 MONTH -- mysql
ts - INTERVAL 90 MINUTE -- mysql
d - INTERVAL 1 HOUR -- mysql
d - 1 -- mysql
d - DATE '2026-01-01'
date_diff('day', d, ts)
CAST(ts AS DATE)
date(ts)
CAST(d AS TIMESTAMP)
COALESCE(d, '2026-01-01')
year(d)
quarter(d)
month(ts)
week(d)
weekofyear(ts)
day(ts)
dayofmonth(d)
dayofyear(d)
dayofweek(d)
isodow(ts)
hour(ts)
hour(d)
minute(ts)
second(ts)
EXTRACT(dow FROM ts)
EXTRACT(year FROM ts) / 8
date_part('isodow', d)
date_trunc('year', ts)
date_trunc('quarter', ts)
date_trunc('month', d)
date_trunc('week', ts) -- snowflake
date_trunc('day', ts)
date_trunc('hour', ts)
date_trunc('minute', ts)
date_trunc('second', ts)
"""
AGGREGATES = r"""
COUNT(*)
COUNT(s)
COUNT(DISTINCT s)
COUNT(DISTINCT y)
COUNT(DISTINCT lower(s)) -- mysql
COUNT_IF(y > 5)
SUM(i)
SUM(DISTINCT j) -- snowflake!
SUM(m)
SUM(b)
SUM(i > 0)
SUM(f)
SUM(m) FILTER (WHERE s = 'a')
SUM(CAST(x AS DECIMAL(18,2)))
SUM(i) / COUNT(*)
AVG(i)
AVG(m)
AVG(DISTINCT j) -- snowflake!
AVG(x)
MIN(s)
MAX(s)
MIN(y)
MAX(y)
MAX(ts)
MIN(d)
MAX(b)
BOOL_AND(b)
BOOL_OR(b)
STDDEV(j)
STDDEV_POP(m)
VARIANCE(m)
VAR_POP(j)
"""


def listed(text):
    """Each expression, with the engines that warn of it. On one marked `!`, it fails instead."""
    return {line.partition(" -- ")[0]: line.partition(" -- ")[2].split() for line in text.strip().splitlines()}


def load(database, like=None):
    """The table `t`, with only the values and types that the engine `like` can hold."""
    engine, like = database.engine, like or database.engine
    types = {name: _TYPES[engine].get(declared, declared) for name, (declared, _) in COLUMNS.items()}
    if like == "snowflake":
        types["f"] = "DOUBLE"
    rows = []
    for row in range(len(COLUMNS["i"][1])):
        cells = [_literal(values[row], types[name], engine, like) for name, (_, values) in COLUMNS.items()]
        rows.append(f"({row}, {', '.join(cells)})")
    database.execute(f"CREATE TABLE t (id INTEGER, {', '.join(f'{name} {of}' for name, of in types.items())})")
    database.execute(f"INSERT INTO t VALUES {', '.join(rows)}")


def _literal(value, declared, engine, like):
    if value is None or (value is NAN and like == "mysql"):
        return "NULL"
    if isinstance(value, int):
        return str(value)
    text = "NaN" if value is NAN else str(value)
    text = text.replace("\\", "\\\\") if engine in ("mysql", "snowflake", "spark") else text
    return (
        f"'{text}'"
        if engine == "mysql" or "CHAR" in declared or "STRING" in declared
        else f"CAST('{text}' AS {declared})"
    )
