"""What Snowflake rejects and its emulator lets pass."""

import pytest
import sqlglot
from sqlglot import exp

from airflow_provider_integrity import Settings
from tests.support.repairs import DAMAGED, FACTS, build

NEED_AN_ORDER = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue)


@pytest.mark.slow
def test_each_ranking_window_of_an_audit_a_repair_and_an_undo_has_an_order(snowflake):
    warehouse, sent = build(snowflake, DAMAGED, FACTS), []
    options = {"allow_untested_engine": True, "settings": Settings(on_sql=lambda *call: sent.append(call))}
    applied = warehouse.apply(warehouse.plan().digest, **options)
    warehouse.undo(applied.digest, **options)

    statements = [text for label, text in sent if "snowflake" in label and " OVER " in text]
    ranking = [
        (type(statement), bool(window.args.get("order")))
        for statement in filter(None, sqlglot.parse(";\n".join([*statements, applied.sql]), read="snowflake"))
        for window in statement.find_all(exp.Window)
        if isinstance(window.this, NEED_AN_ORDER)
    ]
    assert set(ranking) == {(exp.Select, True), (exp.Insert, True)}
