"""A result as OpenLineage input datasets with data-quality assertions. They hold names and row counts only."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from openlineage.client.event_v2 import InputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as assertions
from openlineage.client.facet_v2 import data_quality_metrics_input_dataset as metrics

from ..hooks import IntegrityHook
from ..model.audit_result import AuditResult
from ..model.locations import Side, StoredFiles, lake_address
from ..model.reconcile_result import ReconcileResult
from ..probe.engines.declaration import claiming, declarations, for_scheme
from ..probe.engines.urls import parse_url
from ..storage.files import table_folder

Name = tuple[str, str]
"""A dataset's namespace and name."""


def reconciled_datasets(source: Side, target: Side, result: ReconcileResult) -> list[InputDataset]:
    """The assertions stand on the target, which is what the gate vouches for."""
    checks = {"reconcile": result.passed}
    checks |= {f"reconcile.{tier.name}": tier.outcome == "passed" for tier in result.tiers if tier.outcome != "not_run"}
    checks |= {f"reconcile.aggregate.{total.name}": total.passed for total in result.aggregates if total.decides}
    return [
        *_datasets(source, result.source.rows, {}),
        *_datasets(target, result.target.rows, checks),
    ]


def audited_datasets(database: Any, result: AuditResult) -> list[InputDataset]:
    datasets = []
    for dimension in result.dimensions:
        ran = [check for check in result.checks if check.dimension == dimension.name and check.outcome != "not_run"]
        declared = dimension.conventions
        side = (
            Side(declared["file"]) if declared.get("file") else Side(database, declared.get("table") or dimension.table)
        )
        datasets += _datasets(side, dimension.rows, {check.check: check.outcome == "passed" for check in ran})
    return datasets


def _datasets(side: Side, rows: int, checks: dict[str, bool]) -> list[InputDataset]:
    facets: dict[str, Any] = {}
    if checks:
        listed = [assertions.Assertion(assertion=name, success=passed) for name, passed in checks.items()]
        facets["dataQualityAssertions"] = assertions.DataQualityAssertionsDatasetFacet(assertions=listed)
    counted: dict[str, Any] = {}
    if side.query is None:
        counted["dataQualityMetrics"] = metrics.DataQualityMetricsInputDatasetFacet(rowCount=rows, columnMetrics={})
    return [InputDataset(namespace, name, facets=facets, inputFacets=counted) for namespace, name in _names(side)]


def _names(side: Side) -> list[Name]:
    location = side.location
    if isinstance(location, IntegrityHook) and location.connection.conn_type == "iceberg":
        return _catalog_names(location, side.table or "")
    location = location.url if isinstance(location, StoredFiles) else lake_address(location) or location
    if not isinstance(location, str | os.PathLike | IntegrityHook):
        return []
    if side.table is None and side.query is None:
        return [_stored_name(str(location))]
    namespace, defaults = _hook_place(location) if isinstance(location, IntegrityHook) else _place(str(location))
    tables = [side.table] if side.table else _tables_in(side.query or "")
    upper = any(each.upper_case_names and namespace.startswith(each.name) for each in declarations())
    return [(namespace, _qualified(table, defaults, upper=upper)) for table in tables]


def _stored_name(location: str) -> Name:
    """A lake table goes by its folder, as in Spark's lineage, and not by the metadata file of one version."""
    scheme, is_url, path = table_folder(location).removeprefix("file://").partition("://")
    if not is_url:
        return "file", str(Path(scheme).absolute())
    bucket, _, key = path.partition("/")
    return f"{scheme}://{bucket.rpartition('@')[2]}", key or "/"


def _catalog_names(hook: IntegrityHook, table: str) -> list[Name]:
    from pyiceberg.exceptions import NoSuchTableError

    try:
        return [_stored_name(lake_address(hook.catalog.load_table(table.replace('"', ""))) or "")]
    except (NoSuchTableError, ValueError):  # a name that was shortened
        return [(f"iceberg://{hook.conn_id}", table)]


def _hook_place(hook: IntegrityHook) -> tuple[str, list[str | None]]:
    """The namespace that the database's own provider reports, and the catalog and schema that a bare name is in."""
    if hook.file is not None:
        return f"{hook.connection.conn_type}://{hook.file.absolute()}", []
    database = hook.database_hook
    describe = getattr(database, "get_openlineage_database_info", None)  # Spark's hook is no DbApiHook
    if (info := describe and describe(hook.connection)) is None:
        return f"{hook.connection.conn_type}://{hook.connection.host or hook.conn_id}", []
    namespace = f"{info.scheme}://{info.authority}" if info.authority else info.scheme
    return namespace, [info.database, database.get_openlineage_default_schema()]


def _place(location: str) -> tuple[str, list[str | None]]:
    scheme, is_url, path = location.removeprefix("file://").partition("://")
    declared = for_scheme(scheme) if is_url else next(iter(claiming(location)), None)
    if declared and declared.suffixes:
        return f"{declared.name}://{Path(path.removeprefix('/') if is_url else scheme).absolute()}", []
    url = parse_url(location)  # which keeps a login and Spark's token out of the host and the path
    if declared and declared.host_is_catalog:
        return declared.name, [url.host, *url.path]
    # postgresql is postgres; mariadb stays
    named = replace(url, scheme=declared.name) if declared and url.scheme.startswith(declared.name) else url
    return replace(named, path=()).label, [*url.path, declared.default_schema if declared else None]


def _tables_in(query: str) -> list[str]:
    from openlineage_sql import parse

    try:
        return [table.qualified_name for table in parse([query]).in_tables]
    except RuntimeError:  # SQL that its parser does not know
        return []


def _qualified(table: str, defaults: list[str | None], *, upper: bool) -> str:
    parts = [part.strip('"`') for part in table.split(".")]
    known = [part for part in defaults if part]
    name = ".".join([*known[: max(len(known) + 1 - len(parts), 0)], *parts])
    return name.upper() if upper else name
