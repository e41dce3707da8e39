"""Safe writing serves a plan of its own kind: updates and deletes by key on a plain table."""

import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import pytest

from airflow_provider_integrity.changes.interlock import ChangeRunner, Destination
from airflow_provider_integrity.changes.plan import PlannedEdit, Safeguards, Step, TableChange
from airflow_provider_integrity.changes.script import print_script
from airflow_provider_integrity.changes.target_table import TargetTable, inspect_table
from airflow_provider_integrity.changes.transaction import writing_session
from airflow_provider_integrity.changes.undo import UndoScope
from airflow_provider_integrity.model.change_result import ChangeResult, NotApprovedError
from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.probe.sql import verbatim
from airflow_provider_integrity.probe.writing.edits import Edit

BEFORE = [(1, "tea", Decimal("1.50")), (2, "rye", Decimal("2.00")), (3, "oil", None)]
AFTER = [(1, "tea", Decimal("1.75")), BEFORE[2]]
REPRICE = Step("reprice", "Set the new prices.", loses_cells=True)
DELIST = Step("delist", "Delete what is no longer sold.", loses_cells=True)


class PriceResult(ChangeResult):
    kind: str = "prices"
    sql: str = ""


class Shop:
    def __init__(self, database):
        self.database, self.verify, self.more_edits = database, lambda rows: None, lambda table: []
        database.execute("CREATE TABLE prices (id INTEGER PRIMARY KEY, name TEXT, price DECIMAL(8, 2))")
        database.execute("INSERT INTO prices VALUES (1, 'tea', 1.50), (2, 'rye', 2.00), (3, 'oil', NULL)")

    def rows(self):
        return self.database.execute("SELECT * FROM prices ORDER BY id")

    def plan(self):
        return self._run(lambda runner: runner.plan(self._planner))

    def apply(self, approval):
        return self._run(lambda runner: runner.apply(self._planner, approval))

    def undo(self, digest, approval, skip_changed=False):
        return self._run(lambda runner: runner.undo(digest, approval, UndoScope(lambda *_: None), skip_changed))

    def _run(self, work):
        def tables(engine):
            return [inspect_table(engine, engine.writer, "prices")[1].full_name]

        with writing_session(None) as session:
            return session.run(lambda: work(ChangeRunner(session, Destination(self.database.url), PriceResult, tables)))

    def _planner(self, context):
        engine = context.engine
        relation, table = inspect_table(engine, engine.writer, "prices")
        key, price = (relation.column("id"),), (relation.column("price"),)
        target, keys = TargetTable(table, key, key, price), {("1",): ("1",), ("2",): ("2",)}
        edits = [
            PlannedEdit(REPRICE, Edit("update", table, key, price, [("1", "1.75")])),
            PlannedEdit(DELIST, Edit("delete", table, key, (), [("2",)])),
            *self.more_edits(table),
        ]
        part = TableChange("prices", "prices", relation, target, edits, keys, target.read(relation, keys))
        plan = context.plan([part], self._safeguards)
        script = print_script(plan, engine.writer, ["New prices."], [step.name for step, _ in edits])
        return plan, PriceResult(digest=plan.digest, rows_changed=plan.rows_changed, sql=script)

    def _safeguards(self, log):
        return Safeguards(lambda: self.verify(log.engine.rows(verbatim("SELECT * FROM prices ORDER BY id"))))


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request, new_database):
    return Shop(new_database(request.param))


def test_the_digest_follows_the_rows_that_the_plan_depends_on(shop):
    digest = shop.plan().digest
    shop.database.execute("UPDATE prices SET name = 'ghee' WHERE id = 3")
    assert shop.plan().digest == digest
    shop.database.execute("UPDATE prices SET name = 'chai' WHERE id = 1")
    with pytest.raises(NotApprovedError, match=f"holds {digest}, the digest of another plan or of older rows"):
        shop.apply(digest)


def test_nothing_is_written_without_approval(shop):
    digest = shop.plan().digest
    for approval in (None, "yes", "0123456789ab"):
        with pytest.raises(NotApprovedError, match=f"set the interlock to {digest}") as refusal:
            shop.apply(approval)
        assert refusal.value.plan.kind == "prices"
    assert shop.rows() == BEFORE


def test_it_applies_once_and_is_undone_once(shop):
    digest, verified = shop.plan().digest, []
    shop.verify = verified.append
    applied, retry = shop.apply(digest), shop.apply(digest)
    assert (applied.applied, applied.rows_changed, retry.already_done) == (True, 2, True)
    assert (verified, shop.rows()) == ([AFTER], AFTER)
    with pytest.raises(RefusedError, match="undo is not approved"):
        shop.undo(digest, digest)
    undone, restored = shop.undo(digest, f"undo:{digest}")
    assert (undone.undone, restored, shop.rows()) == (True, [("prices", "prices", 2, 2)], BEFORE)
    assert shop.undo(digest, f"undo:{digest}")[0].already_done
    assert shop.plan().digest != digest


def test_a_failing_verification_rolls_back_the_rows_and_the_record(shop):
    def refuse(rows):
        assert rows == AFTER
        raise RefusedError("They still differ.")

    digest, shop.verify = shop.plan().digest, refuse
    with pytest.raises(RefusedError, match="still differ"):
        shop.apply(digest)
    assert shop.rows() == BEFORE
    shop.verify = lambda rows: None
    assert (shop.apply(digest).already_done, shop.rows()) == (False, AFTER)


def test_an_undo_spares_a_row_that_has_changed_since(shop):
    digest = shop.apply(shop.plan().digest).digest
    shop.database.execute("UPDATE prices SET price = 9 WHERE id = 1")
    with pytest.raises(RefusedError, match="have changed since"):
        shop.undo(digest, f"undo:{digest}")
    assert shop.undo(digest, f"undo:{digest}", skip_changed=True)[0].keys_left_out == 1
    assert shop.rows() == [(1, "tea", 9), *BEFORE[1:]]


def test_its_script_does_the_same_by_hand(shop):
    shop.database.execute(shop.plan().sql)
    assert shop.rows() == AFTER


def test_a_plan_that_adds_rows_is_not_taken_for_an_update(new_database):
    shop = Shop(new_database("duckdb"))
    step = replace(REPRICE, name="add")
    shop.more_edits = lambda table: [PlannedEdit(step, Edit("insert", table, table.columns, (), [("4", "jam", "3")]))]
    with pytest.raises(NotImplementedError):
        shop.plan()


def test_it_loads_nothing_of_type_2():
    code = "import sys, airflow_provider_integrity.changes.interlock, airflow_provider_integrity.changes.script"
    loaded = subprocess.run([sys.executable, "-c", f"{code}; print(*sys.modules)"], capture_output=True, check=True)
    banned = ("repair", "scd2", "model.repair_result", "model.conventions", "model.audit_result", "model.decisions")
    prefixes = tuple(f"airflow_provider_integrity.{name}" for name in banned)
    assert [name for name in loaded.stdout.decode().split() if name.startswith(prefixes)] == []
