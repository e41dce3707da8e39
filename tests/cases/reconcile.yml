# Reconcile cases. The expected answers follow docs/spec.md.
#
# Each side is set up in an empty database of its own, and its table is always named t.
#   duckdb, postgres, mysql, sqlite: run `setup` (no value holds a semicolon, so it may be split on them).
#     mysql means MariaDB with utf8mb4 and its default collation.
#   parquet: run `setup` in DuckDB and export t.
#   csv: write text.encode(encoding) as bytes, with no newline translation. `encoding` is a Python codec name
#     (default utf-8). It says how to write the file; the reconciler is not told.
#   `query`, where present, is that side instead of the table.
# `totals` lists the non-zero kinds only. `error` lists words that the refusal must contain.

- name: minus_one_cent_vs_zero
  about: A wide decimal of -0.01 is not zero, although DuckDB hashes the two alike.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, balance DECIMAL(38,2));
      INSERT INTO t VALUES (1, -0.01), (2, 8.40)
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, balance DECIMAL(38,2));
      INSERT INTO t VALUES (1, 0), (2, 8.40)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: hugeint_hash_twins
  about: As 128-bit integers, -1 is not 0 and 2^64 is not 1, although DuckDB hashes each pair alike.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, n HUGEINT);
      INSERT INTO t VALUES (1, -1), (2, 18446744073709551616), (3, 12)
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, n HUGEINT);
      INSERT INTO t VALUES (1, 0), (2, 1), (3, 12)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 2}}

- name: same_digits_other_scale
  about: 1.0 and 0.10 store the same digits at different scales and are different numbers.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, rate DECIMAL(9,1));
      INSERT INTO t VALUES (1, 1.0), (2, 0)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, rate DECIMAL(9,2));
      INSERT INTO t VALUES (1, 0.10), (2, 0)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: uuid_halves_swapped
  about: Two UUIDs whose stored 64-bit halves are swapped are different, although DuckDB hashes them alike.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, token UUID);
      INSERT INTO t VALUES (1, '11111111-2222-3333-9444-555555555555')
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, token UUID);
      INSERT INTO t VALUES (1, '14445555-5555-5555-9111-111122223333')
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: empty_list_vs_null_list
  about: An empty list is not a NULL list, although DuckDB hashes the two alike.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, tags INTEGER[]);
      INSERT INTO t VALUES (1, []), (2, [4, 5])
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, tags INTEGER[]);
      INSERT INTO t VALUES (1, NULL), (2, [4, 5])
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: list_holding_one_null
  about: A list holding one NULL is neither an empty list nor a NULL list.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, tags INTEGER[]);
      INSERT INTO t VALUES (1, [NULL]), (2, [NULL]), (3, [NULL]), (4, [4, NULL])
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, tags INTEGER[]);
      INSERT INTO t VALUES (1, []), (2, NULL), (3, [NULL]), (4, [4, NULL])
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 2}}

- name: struct_of_nulls_vs_null
  about: A struct whose fields are all NULL is not a NULL struct.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, pos STRUCT(x INTEGER, y INTEGER));
      INSERT INTO t VALUES (1, {'x': NULL, 'y': NULL}), (2, {'x': 3, 'y': NULL})
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, pos STRUCT(x INTEGER, y INTEGER));
      INSERT INTO t VALUES (1, NULL), (2, {'x': 3, 'y': NULL})
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: nocase_collation_value
  about: Letter case counts even when the column is declared COLLATE NOCASE.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, grade VARCHAR COLLATE NOCASE);
      INSERT INTO t VALUES (1, 'a'), (2, 'b')
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, grade VARCHAR COLLATE NOCASE);
      INSERT INTO t VALUES (1, 'A'), (2, 'b')
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: structured_text_hash_twins
  about: Two ordinary ids are different text, although DuckDB hashes them alike.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, line VARCHAR);
      INSERT INTO t VALUES (1, 'ORD-0000-LN-0002'), (2, 'ORD-0001-LN-0001')
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, line VARCHAR);
      INSERT INTO t VALUES (1, 'ORD-0009-LN-0009'), (2, 'ORD-0001-LN-0001')
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: swap_that_keeps_the_sum_of_row_hashes
  about: Two rows swap their last column, and DuckDB's SUM(hash(id, n)) stays the same.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id BIGINT, n BIGINT);
      INSERT INTO t VALUES (3488, 89130), (3839, 80013)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id BIGINT, n BIGINT);
      INSERT INTO t VALUES (3488, 80013), (3839, 89130)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 2}}

- name: values_swapped_between_rows
  about: Two rows trade amounts, which leaves every column total and an XOR of CRCs unchanged.
  source:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT PRIMARY KEY, amount INT);
      INSERT INTO t VALUES (1, 30), (2, 70), (3, 50)
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT PRIMARY KEY, amount INT);
      INSERT INTO t VALUES (1, 70), (2, 30), (3, 50)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 2}}

- name: values_swapped_between_columns
  about: Two columns trade values inside one row.
  source:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, debit INTEGER, credit INTEGER);
      INSERT INTO t VALUES (1, 15, 90), (2, 6, 6)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, debit INTEGER, credit INTEGER);
      INSERT INTO t VALUES (1, 90, 15), (2, 6, 6)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: drop_offset_by_duplicate
  about: One row is lost and another is loaded twice, so the row count and the sum still agree.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, qty INTEGER);
      INSERT INTO t VALUES (1, 5), (2, 5), (3, 9)
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, qty INTEGER);
      INSERT INTO t VALUES (1, 5), (1, 5), (3, 9)
  spec: {key: id}
  expect: {verdict: divergent, totals: {missing: 1, duplicated: 1}}

- name: row_three_times_vs_once
  about: A row loaded three times is invisible to XOR and to EXCEPT, and counts as one duplicated key.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, item text);
      INSERT INTO t VALUES (1, 'bolt'), (2, 'nut')
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, item text);
      INSERT INTO t VALUES (1, 'bolt'), (1, 'bolt'), (1, 'bolt'), (2, 'nut')
  spec: {key: id}
  expect: {verdict: divergent, totals: {duplicated: 1}}

- name: text_shifted_across_columns
  about: Text moves across a column boundary, with and without a likely separator inside the values.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, a text, b text);
      INSERT INTO t VALUES (1, 'ab', 'c'), (2, 'a|b', 'c'), (3, 'a,b', 'c'), (4, 'a#b', 'c'), (5, 'a' || chr(31) || 'b', 'c'), (6, 'x|', 'y')
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id integer, a text, b text);
      INSERT INTO t VALUES (1, 'a', 'bc'), (2, 'a', 'b|c'), (3, 'a', 'b,c'), (4, 'a', 'b#c'), (5, 'a', 'b' || chr(31) || 'c'), (6, 'x|', 'y')
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 5}}

- name: null_vs_empty_vs_marker_text
  about: NULL differs from the empty string, from text that spells a NULL marker, and from zero.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id integer, note text, qty integer);
      INSERT INTO t VALUES (1, NULL, 1), (2, NULL, 1), (3, NULL, 1), (4, 'x', NULL), (5, NULL, NULL)
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, note text, qty integer);
      INSERT INTO t VALUES (1, '', 1), (2, '<null>', 1), (3, 'NULL', 1), (4, 'x', 0), (5, NULL, NULL)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 4}}

- name: postgres_numeric_sign
  about: 5 is not -5, although the Postgres hash of a numeric ignores the sign.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, amount numeric(10,2));
      INSERT INTO t VALUES (1, 5), (2, 7.25)
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, amount numeric(10,2));
      INSERT INTO t VALUES (1, -5), (2, 7.25)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: postgres_bigint_folds_to_zero
  about: 4294967297 is not 0, although the Postgres hash of a bigint folds them together.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, n bigint);
      INSERT INTO t VALUES (1, 4294967297), (2, 3)
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, n bigint);
      INSERT INTO t VALUES (1, 0), (2, 3)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: mariadb_collation_values
  about: Letter case and a trailing space count although MariaDB's default collation ignores both.
  source:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, code VARCHAR(10));
      INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, code VARCHAR(10));
      INSERT INTO t VALUES (1, 'A'), (2, 'a '), (3, 'a')
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 2}}

- name: mariadb_collation_keys
  about: Keys that differ by letter case or a trailing space are different keys under MariaDB's default collation too.
  source:
    engine: mysql
    setup: |-
      CREATE TABLE t (code VARCHAR(10) PRIMARY KEY, qty INT);
      INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3)
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (code VARCHAR(10) PRIMARY KEY, qty INT);
      INSERT INTO t VALUES ('A', 1), ('b ', 2), ('c', 3)
  spec: {key: code}
  expect: {verdict: divergent, totals: {missing: 2, extra: 2}}

- name: int_vs_bigint_negatives
  about: Negative keys and values are the same at 32 and at 64 bits.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, delta INTEGER);
      INSERT INTO t VALUES (-1, -1), (0, -2147483648), (7, 42)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id BIGINT, delta BIGINT);
      INSERT INTO t VALUES (-1, -1), (0, -2147483648), (7, 42)
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: equal_decimals_at_other_scales
  about: The same numbers match at any scale, whether keys or values.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id numeric(12,0), price numeric(8,1), qty integer);
      INSERT INTO t VALUES (1, 1.5, 100), (20, -0.5, 0), (300, 0, -3)
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, price DECIMAL(20,6), qty DECIMAL(9,2));
      INSERT INTO t VALUES (1, 1.500000, 100.00), (20, -0.500000, 0.00), (300, 0, -3.00)
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: column_order_and_letter_case
  about: Columns pair up by name, whatever their order and letter case.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, low INTEGER, high INTEGER);
      INSERT INTO t VALUES (1, 2, 9), (2, 4, 8)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (HIGH INTEGER, Low INTEGER, ID INTEGER);
      INSERT INTO t VALUES (8, 4, 2), (9, 2, 1)
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: repeated_keys_alike_on_both_sides
  about: Keys that repeat with the same bag of rows on both sides match, in any row order.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, item VARCHAR);
      INSERT INTO t VALUES (1, 'pen'), (1, 'pen'), (2, 'ink'), (2, 'pad')
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, item VARCHAR);
      INSERT INTO t VALUES (2, 'pad'), (1, 'pen'), (2, 'ink'), (1, 'pen')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: both_sides_empty
  about: Two empty tables match.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, label VARCHAR)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, label VARCHAR)
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: empty_target
  about: Every source key is missing from an empty target, even one whose other columns are NULL.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, label text);
      INSERT INTO t VALUES (1, 'one'), (2, NULL)
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id integer, label text)
  spec: {key: id}
  expect: {verdict: divergent, totals: {missing: 2}}

- name: null_in_composite_key
  about: NULL in part or all of a composite key pairs with NULL on the other side, and an all-NULL column matches.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (shop integer, till integer, takings integer, note text);
      INSERT INTO t VALUES (1, NULL, 10, NULL), (NULL, 1, 20, NULL), (NULL, NULL, 30, NULL), (1, 1, 40, NULL)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (shop integer, till integer, takings integer, note text);
      INSERT INTO t VALUES (1, 1, 40, NULL), (NULL, NULL, 30, NULL), (NULL, 1, 20, NULL), (1, NULL, 10, NULL)
  spec: {key: [shop, till]}
  expect: {verdict: match, totals: {}}

- name: free_text_keys
  about: Text keys of any shape match although the two engines sort them differently.
  source:
    engine: mysql
    setup: |-
      CREATE TABLE t (ref VARCHAR(40) PRIMARY KEY, qty INT);
      INSERT INTO t VALUES ('00c0ffee00c0ffee00c0ffee00c0ffee', 1), ('Zone 9/b', 2), ('apple@stall', 3), ('_tmp', 4), ('', 5)
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (ref text PRIMARY KEY, qty integer);
      INSERT INTO t VALUES ('00c0ffee00c0ffee00c0ffee00c0ffee', 1), ('Zone 9/b', 2), ('apple@stall', 3), ('_tmp', 4), ('', 5)
  spec: {key: ref}
  expect: {verdict: match, totals: {}}

- name: uuid_key_vs_upper_case_text
  about: A UUID key pairs with the same UUID stored as upper-case text.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id uuid PRIMARY KEY, qty integer);
      INSERT INTO t VALUES ('0b6f3c1e-7a52-4d09-9c3e-5fa1d2e4b870', 1), ('f47e19aa-03bc-4e6d-8a21-c9d0e1f2a3b4', 2)
  target:
    engine: sqlite
    setup: |-
      CREATE TABLE t (id TEXT PRIMARY KEY, qty INTEGER);
      INSERT INTO t VALUES ('0B6F3C1E-7A52-4D09-9C3E-5FA1D2E4B870', 1), ('F47E19AA-03BC-4E6D-8A21-C9D0E1F2A3B4', 2)
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: date_and_text_composite_key
  about: A key made of a date and text finds one lost, one added and one changed row.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (sold_on DATE, shop VARCHAR, units INTEGER);
      INSERT INTO t VALUES ('2026-03-01', 'north', 4), ('2026-03-01', 'south', 5), ('2026-03-02', 'north', 6), ('2026-03-02', 'south', 7)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (sold_on DATE, shop VARCHAR, units INTEGER);
      INSERT INTO t VALUES ('2026-03-01', 'north', 4), ('2026-03-01', 'south', 50), ('2026-03-02', 'north', 6), ('2026-03-03', 'south', 7)
  spec: {key: [sold_on, shop]}
  expect: {verdict: divergent, totals: {missing: 1, extra: 1, drifted: 1}}

- name: bare_numeric_lost_its_fraction
  about: A NUMERIC with no declared scale keeps its fraction, so a copy rounded to whole units differs.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, amount numeric);
      INSERT INTO t VALUES (1, 41.37), (2, 12.000), (3, 0.0000000000000000000001)
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, amount DECIMAL(18,0));
      INSERT INTO t VALUES (1, 41), (2, 12), (3, 0)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 2}}

- name: float_equals_its_shortest_decimal
  about: A double equals the decimal that it prints as.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, ratio DOUBLE);
      INSERT INTO t VALUES (1, '0.1'), (2, '19.99'), (3, '0.48828125'), (4, '300000000000000'), (5, '-0.0000001')
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, ratio DECIMAL(38,9));
      INSERT INTO t VALUES (1, 0.1), (2, 19.99), (3, 0.48828125), (4, 300000000000000), (5, -0.0000001)
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: special_floats_match
  about: NaN, both infinities, a signed zero and very large or long doubles match across engines.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, x double precision);
      INSERT INTO t VALUES (1, 'NaN'), (2, 'Infinity'), (3, '-Infinity'), (4, '-0.0'), (5, '1e300'), (6, '0.73828125')
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id integer, x double precision);
      INSERT INTO t VALUES (1, 'NaN'), (2, 'Infinity'), (3, '-Infinity'), (4, '0.0'), (5, '1e300'), (6, '0.73828125')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: huge_number_last_digit
  about: Numbers too long for a double, or for 38 digits, differ in their last digit only.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, n numeric(50,0));
      INSERT INTO t VALUES (1, 9007199254740993), (2, 700000000000000000000000000000000000000000001), (3, 800000000000000000000000000000000000000000005)
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, n DECIMAL(50,0));
      INSERT INTO t VALUES (1, 9007199254740992), (2, 700000000000000000000000000000000000000000002), (3, 800000000000000000000000000000000000000000005)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 2}}

- name: microseconds_lost
  about: A copy that keeps only milliseconds differs wherever the source had microseconds.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, seen_at timestamp(6));
      INSERT INTO t VALUES (1, '2026-02-10 08:15:30.123456'), (2, '2026-02-10 08:15:30.250000')
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, seen_at DATETIME(3));
      INSERT INTO t VALUES (1, '2026-02-10 08:15:30.123'), (2, '2026-02-10 08:15:30.250')
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: zoned_timestamp_vs_naive_utc
  about: A timestamp with a zone equals the same instant stored as UTC with no zone.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, paid_at timestamptz);
      INSERT INTO t VALUES (1, '2026-01-15 09:00:00+08'), (2, '2026-07-01 22:30:00.5-04')
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, paid_at DATETIME(6));
      INSERT INTO t VALUES (1, '2026-01-15 01:00:00'), (2, '2026-07-02 02:30:00.5')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: char_padding_is_not_data
  about: The padding of CHAR(n) does not count, in keys or in values.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (code char(6), city char(12));
      INSERT INTO t VALUES ('AB', 'Lyon'), ('CDEFGH', 'Le Havre')
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (code VARCHAR, city VARCHAR);
      INSERT INTO t VALUES ('AB', 'Lyon'), ('CDEFGH', 'Le Havre')
  spec: {key: code}
  expect: {verdict: match, totals: {}}

- name: wide_table_last_column
  about: A table of 121 columns, past the Postgres limit on function arguments, differs in its last column.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, c1 int, c2 int, c3 int, c4 int, c5 int, c6 int, c7 int, c8 int, c9 int, c10 int, c11 int, c12 int, c13 int, c14 int, c15 int, c16 int, c17 int, c18 int, c19 int, c20 int, c21 int, c22 int, c23 int, c24 int, c25 int, c26 int, c27 int, c28 int, c29 int, c30 int, c31 int, c32 int, c33 int, c34 int, c35 int, c36 int, c37 int, c38 int, c39 int, c40 int, c41 int, c42 int, c43 int, c44 int, c45 int, c46 int, c47 int, c48 int, c49 int, c50 int, c51 int, c52 int, c53 int, c54 int, c55 int, c56 int, c57 int, c58 int, c59 int, c60 int, c61 int, c62 int, c63 int, c64 int, c65 int, c66 int, c67 int, c68 int, c69 int, c70 int, c71 int, c72 int, c73 int, c74 int, c75 int, c76 int, c77 int, c78 int, c79 int, c80 int, c81 int, c82 int, c83 int, c84 int, c85 int, c86 int, c87 int, c88 int, c89 int, c90 int, c91 int, c92 int, c93 int, c94 int, c95 int, c96 int, c97 int, c98 int, c99 int, c100 int, c101 int, c102 int, c103 int, c104 int, c105 int, c106 int, c107 int, c108 int, c109 int, c110 int, c111 int, c112 int, c113 int, c114 int, c115 int, c116 int, c117 int, c118 int, c119 int, c120 int);
      INSERT INTO t VALUES (1,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9), (2,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9)
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, c1 int, c2 int, c3 int, c4 int, c5 int, c6 int, c7 int, c8 int, c9 int, c10 int, c11 int, c12 int, c13 int, c14 int, c15 int, c16 int, c17 int, c18 int, c19 int, c20 int, c21 int, c22 int, c23 int, c24 int, c25 int, c26 int, c27 int, c28 int, c29 int, c30 int, c31 int, c32 int, c33 int, c34 int, c35 int, c36 int, c37 int, c38 int, c39 int, c40 int, c41 int, c42 int, c43 int, c44 int, c45 int, c46 int, c47 int, c48 int, c49 int, c50 int, c51 int, c52 int, c53 int, c54 int, c55 int, c56 int, c57 int, c58 int, c59 int, c60 int, c61 int, c62 int, c63 int, c64 int, c65 int, c66 int, c67 int, c68 int, c69 int, c70 int, c71 int, c72 int, c73 int, c74 int, c75 int, c76 int, c77 int, c78 int, c79 int, c80 int, c81 int, c82 int, c83 int, c84 int, c85 int, c86 int, c87 int, c88 int, c89 int, c90 int, c91 int, c92 int, c93 int, c94 int, c95 int, c96 int, c97 int, c98 int, c99 int, c100 int, c101 int, c102 int, c103 int, c104 int, c105 int, c106 int, c107 int, c108 int, c109 int, c110 int, c111 int, c112 int, c113 int, c114 int, c115 int, c116 int, c117 int, c118 int, c119 int, c120 int);
      INSERT INTO t VALUES (1,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9), (2,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,0)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: json_key_order_and_spacing
  about: JSON equals text that holds the same value with other key order and spacing.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, doc jsonb);
      INSERT INTO t VALUES (1, '{"size": 2, "a": {"y": [1, 2], "x": null}}'), (2, '{"note": "a, b: c"}')
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, doc VARCHAR);
      INSERT INTO t VALUES (1, '{"size":2,"a":{"y":[1,2],"x":null}}'), (2, '{ "note" :  "a, b: c" }')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: boolean_vs_tinyint
  about: True equals 1 and false equals 0, but true does not equal 2.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, active boolean);
      INSERT INTO t VALUES (1, true), (2, false), (3, NULL), (4, true)
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, active TINYINT(1));
      INSERT INTO t VALUES (1, 1), (2, 0), (3, NULL), (4, 2)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: binary_keys_and_values
  about: Binary keys and values match byte for byte, including zero bytes and bytes that are not UTF-8.
  source:
    engine: mysql
    setup: |-
      CREATE TABLE t (id VARBINARY(8), body BLOB);
      INSERT INTO t VALUES (X'00FF', X'C328'), (X'00', X''), (X'0000', NULL)
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id bytea, body bytea);
      INSERT INTO t VALUES (decode('00ff', 'hex'), decode('c328', 'hex')), (decode('00', 'hex'), decode('', 'hex')), (decode('0000', 'hex'), NULL)
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: awkward_column_names
  about: Reserved words, capitals, spaces and punctuation work as column names.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t ("Order" integer, "select" text, "Unit Price" numeric(6,2), "acct#" integer);
      INSERT INTO t VALUES (1, 'x', 2.50, 77), (2, 'y', 4.00, 78)
  target:
    engine: mysql
    setup: |-
      CREATE TABLE t (`Order` INT, `select` VARCHAR(5), `Unit Price` DECIMAL(6,2), `acct#` INT);
      INSERT INTO t VALUES (1, 'x', 2.50, 77), (2, 'y', 4.00, 78)
  spec: {key: Order}
  expect: {verdict: match, totals: {}}

- name: aggregate_beyond_double_precision
  about: Each row is within its tolerance but the exact sums differ by a cent that a double cannot see.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, amount DECIMAL(24,2));
      INSERT INTO t VALUES (1, 40000000000000000.10), (2, 50000000000000000.20)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, amount DECIMAL(24,2));
      INSERT INTO t VALUES (1, 40000000000000000.10), (2, 50000000000000000.21)
  spec: {key: id, rules: {amount: {tolerance: 0.05}}, aggregates: [{name: total, expr: SUM(amount), tolerance: 0}]}
  expect: {verdict: divergent, totals: {}}

- name: tolerance_is_per_column
  about: A tolerance forgives small gaps in its own column only.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, price DECIMAL(9,3), tax DECIMAL(9,3));
      INSERT INTO t VALUES (1, 10.000, 1.000), (2, 10.000, 1.000), (3, 10.000, 1.000), (4, NULL, 1.000)
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, price DECIMAL(9,3), tax DECIMAL(9,3));
      INSERT INTO t VALUES (1, 10.004, 1.000), (2, 10.020, 1.000), (3, 10.000, 1.004), (4, 0, 1.000)
  spec: {key: id, rules: {price: {tolerance: 0.01}}}
  expect: {verdict: divergent, totals: {drifted: 3}}

- name: renamed_and_excluded_columns
  about: A declared rename pairs two columns and an excluded one may exist on one side only.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, amount DECIMAL(9,2));
      INSERT INTO t VALUES (1, 3.10), (2, 4.20)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, amount_eur DECIMAL(9,2), loaded_at TIMESTAMP);
      INSERT INTO t VALUES (1, 3.10, '2026-04-01 02:00:00'), (2, 4.20, '2026-04-01 02:00:00')
  spec: {key: id, rename: {amount: amount_eur}, exclude: [loaded_at]}
  expect: {verdict: match, totals: {}}

- name: query_as_source
  about: A grouping query on one side matches a summary table on the other.
  source:
    engine: postgres
    setup: |-
      CREATE TABLE t (shop text, amount numeric(9,2));
      INSERT INTO t VALUES ('north', 1.10), ('north', 2.20), ('south', 5.00)
    query: |-
      SELECT shop, SUM(amount) AS total, COUNT(*) AS sales FROM t GROUP BY shop
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (shop VARCHAR, total DECIMAL(12,2), sales INTEGER);
      INSERT INTO t VALUES ('north', 3.30, 2), ('south', 5.00, 1)
  spec: {key: shop}
  expect: {verdict: match, totals: {}}

- name: non_ascii_text_across_charsets
  about: The same characters match whether they are stored as Latin-1 or as UTF-8.
  source:
    engine: mysql
    setup: |-
      CREATE TABLE t (id INT, town VARCHAR(20) CHARACTER SET latin1, sign VARCHAR(20) CHARACTER SET utf8mb4);
      INSERT INTO t VALUES (1, 'Besançon', '東京'), (2, 'Gießen', 'Ωμέγα 🚲')
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, town text, sign text);
      INSERT INTO t VALUES (1, 'Besançon', '東京'), (2, 'Gießen', 'Ωμέγα 🚲')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: column_on_one_side_only
  about: A column that only the source has is refused by name.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, qty INTEGER, discount INTEGER);
      INSERT INTO t VALUES (1, 2, 0)
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, qty INTEGER);
      INSERT INTO t VALUES (1, 2)
  spec: {key: id}
  expect: {error: [discount]}

- name: misspelt_spec_field
  about: An unknown spec field is refused by name, with the nearest known one suggested.
  source:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, qty INTEGER);
      INSERT INTO t VALUES (1, 2)
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, qty INTEGER);
      INSERT INTO t VALUES (1, 2)
  spec: {key: id, exlcude: [qty]}
  expect: {error: [exlcude, exclude]}

- name: no_key_bags_of_rows
  about: With no key each distinct row is its own key, so a changed row is one missing and one extra.
  source:
    engine: sqlite
    setup: |-
      CREATE TABLE t (item TEXT, qty INTEGER);
      INSERT INTO t VALUES ('cup', 1), ('cup', 1), ('jug', 2), ('pot', 3)
  target:
    engine: sqlite
    setup: |-
      CREATE TABLE t (item TEXT, qty INTEGER);
      INSERT INTO t VALUES ('cup', 1), ('jug', 2), ('jug', 2), ('pot', 4)
  spec: {}
  expect: {verdict: divergent, totals: {missing: 2, extra: 1, duplicated: 1}}

- name: csv_semicolons_and_decimal_commas
  about: A file with semicolons, decimal commas and day-first dotted dates matches the typed table.
  source:
    engine: csv
    text: "id;amount;booked_on\n1;12,50;03.04.2026\n2;-0,75;25.04.2026\n3;1999,00;01.12.2026\n"
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, amount DECIMAL(9,2), booked_on DATE);
      INSERT INTO t VALUES (1, 12.50, '2026-04-03'), (2, -0.75, '2026-04-25'), (3, 1999, '2026-12-01')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: csv_bom_crlf_upper_case_header
  about: A byte order mark, CRLF line ends and an upper-case header are not differences.
  source:
    engine: csv
    text: "ID,QTY,LABEL\r\n1,4,\"bolt, long\"\r\n2,9,washer\r\n"
    encoding: utf-8-sig
  target:
    engine: postgres
    setup: |-
      CREATE TABLE t (id integer, qty integer, label text);
      INSERT INTO t VALUES (1, 4, 'bolt, long'), (2, 9, 'washer')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: csv_utf16_with_tabs
  about: A tab-separated UTF-16 file, as a spreadsheet saves Unicode text, matches the typed table.
  source:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, town VARCHAR, fee DECIMAL(6,2));
      INSERT INTO t VALUES (1, 'Łódź', 3.50), (2, '大阪', 12.00)
  target:
    engine: csv
    text: "id\ttown\tfee\r\n1\tŁódź\t3.5\r\n2\t大阪\t12\r\n"
    encoding: utf-16
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: csv_windows_1252
  about: A Windows-1252 file keeps its accents, euro sign and curly quote.
  source:
    engine: csv
    text: "id,label\r\n1,Crème brûlée\r\n2,5 € voucher\r\n3,Baker’s dozen\r\n"
    encoding: cp1252
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, label VARCHAR);
      INSERT INTO t VALUES (1, 'Crème brûlée'), (2, '5 € voucher'), (3, 'Baker’s dozen')
  spec: {key: id}
  expect: {verdict: match, totals: {}}

- name: csv_title_row_and_blank_tail
  about: A title above the header and blank lines at the end are not rows, and the one real change is found.
  source:
    engine: csv
    text: "Stock report for March\n\nid,item,qty\n1,rope,14\n2,tarp,3\n3,peg,80\n\n\n"
  target:
    engine: duckdb
    setup: |-
      CREATE TABLE t (id INTEGER, item VARCHAR, qty INTEGER);
      INSERT INTO t VALUES (1, 'rope', 14), (2, 'tarp', 3), (3, 'peg', 8)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}

- name: csv_leading_zeros_lost
  about: Between two text files 007 stays text and is another key than 7, while 1.50 equals 1.5.
  source:
    engine: csv
    text: "id,fee\n007,2.00\n120,1.50\n"
  target:
    engine: csv
    text: "id,fee\n7,2.00\n120,1.5\n"
  spec: {key: id}
  expect: {verdict: divergent, totals: {missing: 1, extra: 1}}

- name: csv_junk_cell_is_not_null
  about: A cell that cannot be read as a number differs from NULL and does not spoil the other rows.
  source:
    engine: csv
    text: "id,amount\n1,10.5\n2,ask finance\n3,7\n"
  target:
    engine: parquet
    setup: |-
      CREATE TABLE t (id INTEGER, amount DECIMAL(9,2));
      INSERT INTO t VALUES (1, 10.50), (2, NULL), (3, 7.00)
  spec: {key: id}
  expect: {verdict: divergent, totals: {drifted: 1}}
