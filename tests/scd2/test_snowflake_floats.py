"""Snowflake turns a FLOAT into text of about ten digits. The emulator keeps all, so here it is made to cut them."""

import pytest
import sqlglot
import yaml
from sqlglot import exp

from airflow_provider_integrity import audit, infer
from airflow_provider_integrity.probe.engines.snowflake import SnowflakeEngine

CLOSE = (0.12345678901, 0.12345678902)
DECLARED = {"table": "dim", "business_key": "id", "valid_from": "valid_from", "valid_to": "valid_to"}


@pytest.fixture(autouse=True)
def ten_digits(monkeypatch):
    """Each cast of a column to text. One that is implicit is an error on the emulator."""
    cut = "IFF(TYPEOF(:v) = 'DOUBLE', PRINTF('%.10g', TRY_TO_DOUBLE(CAST(:v AS VARCHAR))), CAST(:v AS VARCHAR))"

    def cutting(node):
        to_text = isinstance(node, exp.Cast) and node.is_type("varchar", "text")
        to_text = to_text or (isinstance(node, exp.ToChar) and not node.args.get("format"))
        if to_text and isinstance(node.this, exp.Column):
            return exp.var(cut.replace(":v", node.this.sql("snowflake")))
        return node

    def fetch(engine, statement, unchanged=SnowflakeEngine.fetch):
        return unchanged(engine, sqlglot.parse_one(statement, read="snowflake").transform(cutting).sql("snowflake"))

    monkeypatch.setattr(SnowflakeEngine, "fetch", fetch)


def dimension(database, rows, key="INTEGER", **declared):
    """Each row is a key, a rate, and the days of January on which it starts and ends."""
    database.execute(f"CREATE TABLE dim (id {key}, rate FLOAT, valid_from DATE, valid_to DATE)")
    days = {None: "NULL", **{day: f"'2026-01-0{day}'" for day in range(1, 10)}}
    lines = (f"({id_}, {rate}, {days[start]}, {days[end]})" for id_, rate, start, end in rows)
    database.execute(f"INSERT INTO dim VALUES {', '.join(lines)}")
    return {"dimensions": {"dim": DECLARED | declared}}


def found(result):
    return sorted((finding.check, *(finding.key or {}).values()) for finding in result.findings)


def test_a_change_in_the_eleventh_digit_is_a_change(snowflake):
    rows = [(1, CLOSE[0], 1, 2), (1, CLOSE[1], 2, None), (2, CLOSE[0], 1, 2), (2, CLOSE[0], 2, None)]
    rows += [(3, "NULL", 1, 2), (3, 0, 2, None)]
    result = audit(dimension(snowflake, rows, type2=["rate"]), snowflake.url)
    assert found(result) == [("redundant_version", 2)]
    assert [version.cells["RATE"] for version in result.findings[0].versions] == [CLOSE[0]] * 2


def test_keys_that_differ_after_the_tenth_digit_are_two_members(snowflake):
    keys = [123456789012, 123456789013, *CLOSE, 0.5]
    rows = [(key, 1, start, None) for key in keys for start in (1, 2)]
    result = audit(dimension(snowflake, rows, key="FLOAT"), snowflake.url)
    overlapping = [finding for finding in result.findings if finding.check == "overlapping_windows"]
    assert sorted(finding.versions[0].cells["ID"] for finding in overlapping) == sorted(keys)
    assert sorted(finding.key["id"] for finding in overlapping) == pytest.approx(sorted(keys), rel=1e-15, abs=0)


def test_inference_sees_a_change_in_the_eleventh_digit(snowflake):
    dimension(snowflake, [row for n in range(9) for row in ((n, CLOSE[0], 1, 2), (n, CLOSE[1], 2, None))])
    (guessed,) = yaml.safe_load(infer(snowflake.url, "dim"))["dimensions"].values()
    assert [name.lower() for name in guessed["type2"]] == ["rate"]
