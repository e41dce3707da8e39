import json

import pytest

from airflow_provider_integrity.report import headline, parse_report, xcom_payload
from tests.report import samples

LONG = "é\U0001f600" * 3000
WIDE = [f"column_{number}" for number in range(1000)]
GROUPS = [{"group": {"day": number}, "source": 1, "target": 2, "passed": False} for number in range(2000)]
LARGE = {
    "many keys": lambda: samples.drifted(*[(1, 2)] * 3000),
    "huge cells": lambda: samples.drifted((LONG * 10, LONG), (1, 2)),
    "1,000 columns": lambda: samples.drifted(
        (1, 2),
        columns=WIDE,
        column_counts=dict.fromkeys(WIDE, 1),
        differences=[{"key": {"id": 1}, "kind": "drifted", "columns": {name: {"source": name} for name in WIDE}}],
    ),
    "many groups": lambda: samples.drifted(
        (1, 2), aggregates=[{"name": "n", "passed": False, "group_by": ["day"], "groups": GROUPS}]
    ),
    "long names": lambda: samples.reconcile_result(LONG, LONG, LONG),
    "many findings": lambda: samples.audit_result(findings=[samples.finding()] * 300),
    "long findings": lambda: samples.audit_result(LONG, LONG, LONG),
    "long script": lambda: samples.repair_result(value=LONG),
    "long error": lambda: samples.error_result(LONG, value=LONG),
}


@pytest.mark.parametrize("max_bytes", [2048, 48_000])
@pytest.mark.parametrize("case", LARGE)
def test_any_result_fits_keeps_its_verdict_and_says_that_it_was_cut(case, max_bytes):
    result = LARGE[case]()
    payload, whole = xcom_payload(result, "values", max_bytes), result.to_dict()
    assert len(json.dumps(payload)) <= max_bytes
    for name in ("format", "kind", "verdict", "totals", "digest", "rows_changed"):
        assert payload.get(name) == whole.get(name)
    assert set(payload["cut"]) - {"checks", "aggregates"} == {
        name for name in whole if payload[name] != whole[name]
    } - {"truncated", "checks", "aggregates"}
    assert payload["cut"]
    assert headline(parse_report(payload)).split(":")[0] == headline(result).split(":")[0]


def test_a_small_result_is_the_json_report():
    result = samples.repair_result()
    assert xcom_payload(result, "values") == result.to_dict() | {"cut": []}


def test_a_cut_listing_keeps_its_first_keys_and_is_marked_truncated():
    payload = xcom_payload(LARGE["many keys"](), "keys", 10_000)
    keys = [difference["key"]["id"] for difference in payload["differences"]]
    assert len(keys) > 40 and keys == list(range(len(keys)))
    assert (payload["truncated"], payload["cut"], payload["source"]["rows"]) == (True, ["differences"], 5)


def test_failed_aggregates_outlast_those_that_passed():
    aggregates = [{"name": f"a{number}", "passed": number != 99} for number in range(100)]
    assert xcom_payload(samples.drifted(aggregates=aggregates), "keys", 2048)["aggregates"][0]["name"] == "a99"


def test_a_script_is_whole_or_absent():
    assert xcom_payload(LARGE["long script"](), "values", 20_000)["sql"] is None
    result = samples.audit_result(findings=[samples.finding(repair_sql=LONG)])
    assert xcom_payload(result, "values", 20_000)["findings"][0]["repair_sql"] is None


def test_the_verdict_outlasts_a_limit_that_nothing_fits():
    payload = xcom_payload(samples.reconcile_result(), "values", 1)
    assert (payload["verdict"], payload["totals"]["missing"], payload["baseline"]["new"]) == ("divergent", 1, 2)


def test_what_a_metadata_database_refuses_is_spelled_out():
    result = samples.drifted((float("nan"), "a\x00b"))
    result.source.name = "caf\udce9.csv"
    result.differences[0].key = {"__id__": 1}
    payload = xcom_payload(result, "values")
    assert payload["differences"][0]["key"] == {r"\u005f_id__": 1}
    assert payload["differences"][0]["columns"]["v"] == {"source": "nan", "target": r"a\u0000b"}
    assert payload["source"]["name"] == r"caf\udce9.csv"
