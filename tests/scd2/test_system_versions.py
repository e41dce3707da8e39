"""MariaDB keeps a system-versioned table's old rows out of a plain SELECT."""

import pytest

from airflow_provider_integrity import apply_repair, audit, plan_repair
from airflow_provider_integrity.model.errors import RefusedError
from tests.support.scd2_tables import dimension, subjects

PERIODS = {
    "implicit": ("", "row_start", "row_end"),
    "named": (
        ", since TIMESTAMP(6) GENERATED ALWAYS AS ROW START, until TIMESTAMP(6) GENERATED ALWAYS AS ROW END,"
        " PERIOD FOR SYSTEM_TIME (since, until)",
        "since",
        "until",
    ),
}


@pytest.mark.parametrize("period", PERIODS)
def test_the_history_is_audited(mysql, period):
    columns, start, end = PERIODS[period]
    mysql.execute(
        f"CREATE TABLE dim (id INT, city VARCHAR(9){columns}) WITH SYSTEM VERSIONING;"
        " SET timestamp = 1735689600; INSERT INTO dim (id, city) VALUES (1, 'a'), (2, 'a');"
        " SET timestamp = 1738368000; UPDATE dim SET city = 'b' WHERE id = 1; DELETE FROM dim WHERE id = 2;"
        " SET timestamp = 1740787200; INSERT INTO dim (id, city) VALUES (2, 'c');"
        " CREATE TABLE sales (id INT, sold DATE); INSERT INTO sales VALUES (1, '2025-01-15'), (2, '2025-02-15')"
    )
    facts = [{"table": "sales", "business_key": "id", "event_time": "sold"}]
    conventions = dimension(valid_from=start, valid_to=end, type2="city", facts=facts)
    result = audit(conventions, mysql.url)
    assert (result.dimensions[0].rows, result.dimensions[0].reading) == (4, {"system_time": "all"})
    assert subjects(result) == {("history_gap", (2,)), ("fact_no_version", (2,))}
    assert plan_repair(conventions, mysql.url, close_gaps=True).rows_changed == 0


@pytest.mark.slow
def test_no_repair_is_applied_through_a_history(mysql):
    mysql.execute(
        "CREATE TABLE dim (sk INT, id INT) WITH SYSTEM VERSIONING;"
        " SET timestamp = 1735689600; INSERT INTO dim VALUES (1, 1); SET timestamp = 1738368000; UPDATE dim SET sk = 2;"
        " CREATE TABLE sales (sk INT, sold DATE); INSERT INTO sales VALUES (2, '2025-01-15')"
    )
    facts = [{"table": "sales", "surrogate_key": "sk", "event_time": "sold"}]
    conventions = dimension(valid_from="row_start", valid_to="row_end", surrogate_key="sk", facts=facts)
    with pytest.raises(RefusedError, match="system-versioned"):
        apply_repair(conventions, mysql.url, approval=plan_repair(conventions, mysql.url).digest)


def test_the_report_says_when_the_history_was_not_audited(mysql):
    mysql.execute(
        "CREATE TABLE dim (id INT, valid_from DATE, valid_to DATE) WITH SYSTEM VERSIONING;"
        " INSERT INTO dim VALUES (1, '2025-01-01', NULL); UPDATE dim SET valid_from = '2024-01-01'"
    )
    result = audit(dimension(), mysql.url)
    assert (result.findings, result.dimensions[0].rows) == ([], 1)
    assert any("its history was not audited" in warning for warning in result.warnings)
