"""Keys, defaults and triggers of the target: what they would refuse or spread is listed, and the rest is mended."""

from collections import Counter
from dataclasses import replace

import pytest

from airflow_provider_integrity.model.errors import EngineError, RefusedError
from tests.support.roles import as_role
from tests.support.syncs import COLUMNS, Pair, build, counts, left, quick_on

SERVERS = ("postgres", "mysql")
UNIQUE = "id INTEGER PRIMARY KEY, name VARCHAR(20) UNIQUE, amount DECIMAL(9, 2)"


@quick_on("postgres")
def test_a_unique_value_is_taken_only_once_it_is_free(duck, target):
    wanted = "(1, 'b', 1), (2, 'a', 2), (3, 'of extra', 3), (4, 'new', 4), (5, 'of four', 5), (6, 'x', 6), (7, 'x', 7)"
    held = "(1, 'a', 1), (2, 'b', 2), (4, 'of four', 4), (9, 'of extra', 9)"
    pair = build(duck, target, wanted, held, target_columns=UNIQUE)
    assert left(pair.plan()) == {"not_unique": [1, 2, 3, 6, 7], "extra": [9]}
    result, rows = pair.sync_and_undo("id, name", delete_extra=True)
    assert left(result) == {"not_unique": [1, 2, 6, 7]}
    assert rows == Counter([(1, "a"), (2, "b"), (3, "of extra"), (4, "new"), (5, "of four")])


def test_a_collation_makes_more_values_the_same(duck, mysql):
    wanted = "(1, 'ann', 1), (2, 'ANN', 2), (3, 'Bob', 3), (4, 'cy', 4), (5, 'Cý ', 5), (6, 'di', 6)"
    pair = build(duck, mysql, wanted, "(1, 'ann', 1), (3, 'bob', 3)", target_columns=UNIQUE)
    result, rows = pair.sync_and_undo("name")
    assert (left(result), rows) == ({"not_unique": [2, 4, 5]}, Counter([("ann",), ("Bob",), ("di",)]))


@quick_on("mysql")
def test_a_constraint_that_is_not_rehearsed_rolls_everything_back(duck, target):
    columns = f"{COLUMNS}, batch INTEGER DEFAULT 0, CHECK (batch > 0)"
    pair = build(duck, target, "(1, 'a', 1), (2, 'b', 2)", "(1, 'x', 1, 1)", target_columns=columns, exclude="batch")
    with pytest.raises(EngineError):
        pair.sync()
    assert pair.rows() == Counter([(1, "x", 1, 1)])


IDENTITY = {
    "duckdb": "INTEGER DEFAULT nextval('counter')",
    "postgres": "integer GENERATED ALWAYS AS IDENTITY (START 50)",
    "mysql": "INTEGER AUTO_INCREMENT UNIQUE",
}


def with_identity(duck, target, column, **spec):
    if target.engine == "duckdb":
        target.execute("CREATE SEQUENCE counter START 50")
    others = "id INTEGER, " * (column != "id") + "name VARCHAR(20), amount DECIMAL(9, 2)"
    pair = build(duck, target, "(0, 'a', 1), (2, 'b', 2)", "", COLUMNS, f"{column} {IDENTITY[target.engine]}, {others}")
    target.execute("INSERT INTO tgt (name) VALUES ('extra')")
    return replace(pair, spec=pair.spec | spec)


@quick_on("postgres")
def test_an_identity_that_is_compared_takes_the_sources_values(duck, target):
    result, rows = with_identity(duck, target, "id").sync_and_undo("id", delete_extra=True)
    assert rows == Counter([(0,), (2,)])
    assert any("sequence is not moved on" in text for text in result.warnings) == (target.engine != "mysql")


@quick_on("mysql")
def test_an_identity_that_is_not_compared_numbers_the_new_rows(duck, target):
    _, rows = with_identity(duck, target, "sk", exclude="sk").sync_and_undo("sk", delete_extra=True)
    assert len(rows) == 2 and all(sk > 1 for (sk,) in rows)


@quick_on("postgres")
def test_not_null_and_generated_columns(duck, target):
    stored = "" if target.engine == "duckdb" else " STORED"
    columns = f"id INTEGER, name VARCHAR(20) NOT NULL, amount INTEGER GENERATED ALWAYS AS (LENGTH(name)){stored}"
    wanted = "(1, NULL, NULL), (2, NULL, NULL), (3, 'abc', 3), (4, 'ab', 2), (5, 'a', 7)"
    pair = build(duck, target, wanted, "", target_columns=columns)
    target.execute("INSERT INTO tgt (id, name) VALUES (1, 'a'), (3, 'a'), (5, 'a')")
    result, rows = pair.sync_and_undo()
    assert left(result) == {"not_null": [1, 2], "generated": [5]}
    assert rows == Counter([(1, "a", 1), (3, "abc", 3), (4, "ab", 2), (5, "a", 1)])


@quick_on("duckdb")
def test_a_required_column_with_no_default_stops_only_inserts(duck, target):
    columns = f"{COLUMNS}, batch INTEGER NOT NULL"
    pair = build(duck, target, "(1, 'a', 1), (2, 'b', 2)", "(1, 'x', 1, 7)", target_columns=columns, exclude="batch")
    plan = pair.plan()
    assert (counts(plan), left(plan)) == ((0, 1, 0), {"not_null": [2]})


def with_children(duck, target):
    pair = build(duck, target, "(1, 'a', 1), (2, 'b', 2)", "(1, 'a', 1), (8, 'p', 8), (9, 'q', 9)", COLUMNS, UNIQUE)
    cascade = "" if target.engine == "duckdb" else " ON DELETE CASCADE"
    target.execute(f"CREATE TABLE child (parent INTEGER, FOREIGN KEY (parent) REFERENCES tgt (id){cascade})")
    target.execute("INSERT INTO child VALUES (8)")
    return pair


@quick_on("mysql")
def test_a_row_with_children_is_not_deleted_by_a_sync_or_by_its_undo(duck, target):
    pair = with_children(duck, target)
    result = pair.sync(delete_extra=True)
    assert (left(result), pair.rows("id")) == ({"would_cascade": [8]}, Counter([(1,), (2,), (8,)]))
    target.execute("INSERT INTO child VALUES (2)")
    with pytest.raises(RefusedError, match=r"1 key.*changed since"):
        pair.undo(result.digest)
    assert pair.undo(result.digest, skip_changed=True).keys_left_out == 1
    assert pair.rows("id") == Counter([(1,), (2,), (8,), (9,)])
    assert sorted(target.execute("SELECT * FROM child")) == [(2,), (8,)]


def test_children_that_the_role_cannot_read_stop_every_delete(duck, postgres):
    pair = with_children(duck, postgres)
    plan = replace(pair, target=as_role(postgres, "GRANT SELECT ON tgt TO {role}")).plan(delete_extra=True)
    assert (left(plan), plan.inserted) == ({"would_cascade": [8, 9]}, 1)


def test_a_child_of_one_partition_counts(duck, postgres):
    postgres.execute(
        "CREATE TABLE tgt (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF tgt DEFAULT;"
        "CREATE TABLE child (id int REFERENCES part ON DELETE CASCADE);"
        "INSERT INTO tgt VALUES (1), (2), (3); INSERT INTO child VALUES (2)"
    )
    duck.execute("CREATE TABLE src AS SELECT 1 AS id")
    result, _ = Pair(duck, postgres, {"key": "id"}).sync_and_undo(delete_extra=True)
    assert (left(result), result.deleted) == ({"would_cascade": [2]}, 1)


@quick_on("postgres", among=SERVERS)
def test_a_column_that_is_referred_to_and_a_missing_parent(duck, target):
    target.execute("CREATE TABLE amounts (amount DECIMAL(9, 2) PRIMARY KEY); INSERT INTO amounts VALUES (1)")
    columns = f"{UNIQUE}, FOREIGN KEY (amount) REFERENCES amounts (amount)"
    pair = build(duck, target, "(1, 'new', 1), (2, 'b', 2), (3, 'c', 1)", "(1, 'old', 1)", target_columns=columns)
    target.execute("CREATE TABLE child (name VARCHAR(20), FOREIGN KEY (name) REFERENCES tgt (name) ON UPDATE CASCADE)")
    result, _ = pair.sync_and_undo()
    assert (left(result), counts(result)) == ({"would_cascade": [1], "no_parent": [2]}, (1, 0, 0))


def trigger(database, event, statement):
    if database.engine == "mysql":
        return database.execute(f"CREATE TRIGGER fires BEFORE {event} ON tgt FOR EACH ROW {statement}")
    statement = statement.replace("SET NEW.amount =", "NEW.amount :=")
    return database.execute(
        f"CREATE FUNCTION fires() RETURNS trigger AS $$ BEGIN {statement}; RETURN NEW; END $$ LANGUAGE plpgsql;"
        f"CREATE TRIGGER fires BEFORE {event} ON tgt FOR EACH ROW EXECUTE FUNCTION fires()"
    )


@quick_on("postgres", among=SERVERS)
@pytest.mark.parametrize(
    ("statement", "refusal"),
    [
        ("INSERT INTO journal VALUES (NEW.id)", None),
        ("SET NEW.amount = 0", "did not come out as rehearsed"),
        ("UPDATE src SET amount = 0", "changed other rows of .*src"),
    ],
)
def test_a_trigger_on_update(target, statement, refusal):
    pair = build(target, target, "(1, 'a', 1)", "(1, 'x', 1)")
    target.execute("CREATE TABLE journal (id INTEGER)")
    trigger(target, "UPDATE", statement)
    if refusal is None:
        result, rows = pair.sync_and_undo()
        assert "has a trigger" in result.warnings[0] and rows == Counter([(1, "a", 1)])
        return
    with pytest.raises(RefusedError, match=refusal):
        pair.sync()
    assert (pair.rows(), target.execute("SELECT amount FROM src")) == (Counter([(1, "x", 1)]), [(1,)])


@quick_on("mysql", among=SERVERS)
def test_with_a_trigger_on_insert_rows_are_only_updated(duck, target):
    pair = build(duck, target, "(1, 'a', 1), (2, 'b', 2)", "(1, 'x', 1), (3, 'c', 3)")
    trigger(pair.target, "INSERT", "SET NEW.amount = 0")
    result, _ = pair.sync_and_undo(delete_extra=True)
    assert (counts(result), left(result)) == ((0, 1, 0), {"side_effects": [2, 3]})
