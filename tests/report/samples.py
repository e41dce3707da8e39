"""Results with every field filled. `name`, `key` and `value` end each text of that disclosure level."""

from airflow_provider_integrity.model.audit_result import AuditResult
from airflow_provider_integrity.model.database_result import DatabaseResult, TableResult
from airflow_provider_integrity.model.doctor_result import DoctorResult
from airflow_provider_integrity.model.reconcile_result import ReconcileResult
from airflow_provider_integrity.model.repair_result import RepairResult
from airflow_provider_integrity.model.result import ErrorResult
from airflow_provider_integrity.model.sync_result import SyncResult

RUN = {"run_id": "0a1b2c3d4e5f", "started_at": "2026-03-08T02:15:00Z", "seconds": 1.25, "version": "1.0.0"}
NO_TOTALS = {"missing": 0, "extra": 0, "duplicated": 0, "drifted": 0}


def matching(**changes):
    sides = {"source": {"name": "a.parquet", "rows": 5}, "target": {"name": "b.parquet", "rows": 5}}
    fields = {"verdict": "match", "key": ["id"], "columns": ["id", "v"], "totals": NO_TOTALS}
    return ReconcileResult.model_validate(RUN | sides | fields | changes)


def drifted(*pairs, **changes):
    differences = [
        {"key": {"id": number}, "kind": "drifted", "columns": {"v": {"source": source, "target": target}}}
        for number, (source, target) in enumerate(pairs)
    ]
    fields = {"verdict": "divergent", "totals": NO_TOTALS | {"drifted": len(pairs)}, "differences": differences}
    return matching(**fields | changes)


def reconcile_result(name="", key="", value=""):
    column = f"status{name}"
    return matching(
        verdict="divergent",
        reasons=["1 key is missing.", f"The target{name} has 999 rows, and min_rows is 1,000."],
        warnings=[f"The source's code{name} has leading zeros."],
        source={"name": f"orders{name}.csv", "engine": "duckdb", "rows": 1000, "reading": {"sheet": f"Export{name}"}},
        target={"name": f"orders{name}", "engine": "postgres", "path": "pushdown", "rows": 999, "summaries_moved": 8},
        key=[f"id{name}"],
        columns=[f"id{name}", column],
        spec={
            "key": [f"id{name}"],
            "where": f"region = 'EU{key}'",
            "rules": {column: {"trim": True}},
            "aggregates": [{"name": f"revenue{name}", "expr": f"SUM(amount{key})", "tolerance": "0.5"}],
        },
        tiers=[
            {"name": "counts", "outcome": "failed"},
            {"name": "checksums", "outcome": "failed", "seconds": 0.5, "queries": 2},
            {"name": "aggregates", "outcome": "not_run"},
            {"name": "rows", "outcome": "failed", "seconds": 75, "queries": 4, "rows_moved": 12},
        ],
        totals={"missing": 1, "extra": 0, "duplicated": 1, "drifted": 1},
        column_counts={column: 1},
        aggregates=[
            {"name": "orders", "source": f"7{key}", "target": f"7{key}", "difference": "0", "passed": True},
            {
                "name": f"revenue{name}",
                "source": f"1250000.10{key}",
                "target": f"1250001.11{key}",
                "difference": f"1.01{key}",
                "passed": False,
            },
            {
                "name": "by_region",
                "passed": False,
                "group_by": [f"region{name}"],
                "groups": [
                    {"group": {"region": f"EU{key}"}, "source": f"4{key}", "passed": False, "only_in": "source"}
                ],
                "groups_total": 9,
                "groups_failed": 1,
            },
        ],
        patterns=[
            {
                "name": "case",
                "sentence": f"{column} differs only in letter case.",
                "detail": f"Such as Paid{value}.",
                "kind": "drifted",
                "column": column,
                "count": 1,
                "rule": f"rules: {{{column}: {{ignore_case: true}}}}",
            }
        ],
        differences=[
            {"key": {f"id{name}": f"A-1{key}"}, "kind": "missing", "source_rows": 1, "status": "new"}
            | {"cells": {column: f"Lost{value}"}},
            {"key": {f"id{name}": f"A-2{key}"}, "kind": "duplicated", "source_rows": 1, "target_rows": 2},
            {
                "key": {f"id{name}": f"A-3{key}"},
                "kind": "drifted",
                "columns": {column: {"source": f"Paid{value}", "target": f"PAID{value}"}},
                "status": "known",
            },
        ],
        baseline={"location": f"known{name}.json", "new": 2, "known": 1, "resolved": 4, "verdict": "divergent"},
    )


def version(start, end, **cells):
    return {"start": start, "end": end, "current": end is None, "cells": {"from": start, "to": end, **cells}}


def finding(name="", key="", value="", **changes):
    return {
        "id": "9f2c41d07a",
        "check": "overlapping_windows",
        "severity": "critical",
        "dimension": f"dim_customer{name}",
        "key": {f"customer{name}": f"C42{key}"},
        "message": f"Two versions{name} overlap.",
        "impact": [{"table": f"sales{name}", "rows": 15, "measure": f"1820.55{key}", "measure_column": "amount"}],
        "windows": [{"start": "2031-02-01T00:00:00Z", "end": "2031-02-01T00:00:01Z"}],
        "versions": [
            version("1970-01-01T00:00:00Z", "2031-02-01T00:00:01Z", segment=f"retail{value}", mail=f"a@b{value}"),
            version("2031-02-01T00:00:00Z", None, segment=f"trade{value}", mail=f"a@b{value}"),
        ],
        "versions_total": 3,
        "incident": "i1",
        "repair_sql": f"UPDATE dim_customer\nSET valid_to = '2031-02-01{value}';",
    } | changes


def audit_result(name="", key="", value="", **changes):
    dimension, impact = f"dim_customer{name}", finding(name, key)["impact"]
    check = {"dimension": dimension, "severity": "critical"}
    fields = {
        "verdict": "divergent",
        "since": "2026-03-07T00:00:00Z",
        "totals": {"overlapping_windows": 1},
        "accepted": 1,
        "dimensions": [
            {
                "name": dimension,
                "table": f"analytics.customers{name}",
                "engine": "duckdb",
                "rows": 3000,
                "keys": 1000,
                "keys_in_scope": 40,
                "impact": impact,
                "conventions": {"unknown_member": f"-1{key}", "facts": [{"table": f"sales{name}"}]},
                "reading": {"sheet": f"Export{name}"},
            }
        ],
        "checks": [
            check | {"check": "empty_table", "outcome": "passed"},
            check | {"check": "fact_fanout", "outcome": "not_run", "reason": f"No event_time{name} is declared."},
            check | {"check": "overlapping_windows", "outcome": "failed", "findings": 1, "remedy": "Shorten one."},
        ],
        "incidents": [
            {
                "id": "i1",
                "dimension": dimension,
                "cause": "merge_ran_twice",
                "sentence": f"A merge{name} ran twice.",
                "at": f"2031-02-01T00:00:00Z{value}",
                "keys": 1,
                "checks": {"overlapping_windows": 1},
                "impact": impact,
                "prevention": f"Set unique_key{name}.",
            }
        ],
        "findings": [
            finding(name, key, value),
            {
                "id": "77aa77aa77",
                "check": "type2_column_never_changes",
                "severity": "info",
                "dimension": dimension,
                "column": f"region{name}",
                "accepted": f"Agreed for C42{key}",
            },
        ],
    }
    return AuditResult.model_validate(RUN | fields | changes)


def repair_result(name="", key="", value="", **changes):
    place = {"dimension": f"dim_customer{name}", "table": f"customers{name}"}
    fields = {
        "digest": "5be0c1d2a9f3",
        "rows_changed": 573,
        "database": f"warehouse{name}.duckdb",
        "dialect": "duckdb",
        "previous": {"digest": "0123456789ab", "action": "undo", "actor": f"etl{name}", "at": "now", "rows_changed": 2},
        "cannot_apply": [f"customers{name} has no transactions."],
        "steps": [place | {"name": "close_gaps", "description": f"Close gaps{name}.", "rows": 573, "guess": True}],
        "closed": {"history_gap": 570},
        "left_totals": {"inverted_interval": 1},
        "left": [
            {
                "id": "1122334455",
                "check": "inverted_interval",
                "dimension": place["dimension"],
                "key": {"customer": f"C7{key}"},
                "reason": f"Only a person{name} can tell which end is wrong.",
            }
        ],
        "moved": [place | {"rows": 12, "measure": f"4100.25{key}"}],
        "sql": f"BEGIN;\nUPDATE customers SET valid_to = '2031-02-01{value}';\nCOMMIT;\n",
    }
    return RepairResult.model_validate(RUN | fields | changes)


def sync_result(name="", key="", value="", **changes):
    def sample(number, step, before, after, **copies):
        return {
            "key": {f"id{name}": f"A-{number}{key}"},
            "steps": [step],
            "rows": [{"before": before, "after": after, **copies}],
        }

    status = f"status{name}"
    row = {status: f"Paid{value}", "amount": "19.90", "placed_at": f"2031-02-01{value}"}
    fields = {
        "digest": "7c1e44b09d2a",
        "source": f"orders{name}.csv",
        "target": f"analytics.orders{name}",
        "database": f"warehouse{name}.duckdb",
        "dialect": "duckdb",
        "key": [f"id{name}"],
        "rows_changed": 7,
        "inserted": 2,
        "updated": 4,
        "deleted": 1,
        "target_rows": 1000,
        "totals": {"missing": 2, "extra": 3, "duplicated": 1, "drifted": 4},
        "column_counts": {status: 4},
        "steps": [
            {"name": "remove_copies", "description": "Remove surplus copies.", "rows": 1, "keys": 1},
            {"name": "update", "description": f"Update the cells{name} that drifted.", "rows": 4, "keys": 4},
            {"name": "insert", "description": "Insert the missing rows.", "rows": 2, "keys": 2},
        ],
        "samples": [
            sample(2, "remove_copies", row, row, rows_before=2),
            sample(3, "update", row | {status: f"PAID{value}"}, row),
            sample(1, "insert", {}, row, rows_before=0),
        ],
        "aggregates": [
            {"name": f"revenue{name}", "source": f"1250000.10{key}", "before": f"1249000.00{key}"}
            | {"after": f"1250060.10{key}", "change": f"1060.10{key}"},
            {"name": "median", "source": f"7{key}", "before": f"8{key}", "unknown": f"It has a subquery{name}."},
            {
                "name": "by_region",
                "group_by": [f"region{name}"],
                "groups": [{"group": {"region": f"EU{key}"}, "source": 41, "before": 40, "after": 41}],
                "groups_moved": 3,
            },
        ],
        "keys_left": 3,
        "left": [
            {
                "reason": "extra",
                "sentence": f"The source{name} lacks them. Add --delete-extra to delete them.",
                "count": 3,
                "keys": [{f"id{name}": f"X-{number}{key}"} for number in (1, 2)],
            }
        ],
        "sql": f"BEGIN;\nUPDATE orders SET status = 'Paid{value}';\nCOMMIT;\n",
    }
    return SyncResult.model_validate(RUN | fields | changes)


def database_result(name="", key="", value="", clean=1, failing=None):
    failing = failing or reconcile_result(name, key, value)
    rows = {"key": [f"id{name}"], "key_from": "source_primary", "source_rows": 1000, "target_rows": 1000}
    tables = [
        *(TableResult(source=f"t{n}{name}", target=f"t{n}{name}", verdict="match", **rows) for n in range(clean)),
        TableResult(source=f"orders{name}", verdict="divergent", report=failing, **rows | {"target_rows": 999}),
        TableResult(source=f"locked{name}", verdict="no_verdict", error=error_result(name, key, value)),
    ]
    return DatabaseResult.of(tables, **RUN)


def doctor_result(name="", key="", value=""):
    wrong = {"check": "text", "value": "1.50", "expected": f"1.5{key}", "got": f"1.4999{value}"}
    checks = [
        {"name": f"DECIMAL{name}", "status": "wrong", "wrong": [wrong]},
        {"name": "JSON", "status": "slow", "note": "Its rows are fetched."},
    ]
    place = {"database": f"warehouse{name}", "engine": "postgres", "path": "pushdown", "versions": {"server": "17"}}
    return DoctorResult(**RUN, **place, verdict="divergent", totals={"wrong": 1, "slow": 1}, checks=checks)


def all_known(only_new=None):
    baseline = {"location": "known.json", "new": 0, "known": 1, "resolved": 0, "verdict": "match", "only_new": only_new}
    return drifted((1, 2), baseline=baseline)


def error_result(name="", key="", value=""):
    return ErrorResult(**RUN, message=f"Cannot read orders{name}.", detail=f"Bad cell{value}{key}", retryable=True)


EVERY_KIND = [reconcile_result, audit_result, repair_result, sync_result, error_result]
