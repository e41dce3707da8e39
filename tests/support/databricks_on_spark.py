"""A Databricks SQL warehouse, played by Spark. The real connector runs, down to the Thrift calls that it would send."""

import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import patch
from uuid import uuid4

import pyarrow as pa
from databricks.sql.backend import thrift_backend
from databricks.sql.common.unified_http_client import UnifiedHttpClient
from databricks.sql.thrift_api.TCLIService import ttypes as thrift
from pyspark.sql.connect import proto

from airflow_provider_integrity.probe.engines.spark.connection import Connection, _unlogged
from tests.support.servers_launch import HOST

OK = thrift.TStatus(thrift.TStatusCode.SUCCESS_STATUS)
PARAMETERS = {"ANSI_MODE": "spark.sql.ansi.enabled", "USE_CACHED_RESULT": "use_cached_result"}
"""Those of a warehouse, which refuses Spark's own settings."""


@dataclass
class Warehouse:
    port: int
    """Spark's."""
    is_cluster: bool = False
    """A cluster takes Spark's settings, and stores a warehouse's parameters to no effect."""
    sessions: dict = field(default_factory=dict)
    statements: list = field(default_factory=list)
    other_requests: list = field(default_factory=list)
    """What the connector would send besides, such as telemetry."""


@contextmanager
def run_warehouse(port):
    warehouse = Warehouse(port)

    def refuse(_, method, url, *__, **___):
        warehouse.other_requests.append(url)
        raise ConnectionRefusedError(url)

    with (
        patch.object(thrift_backend, "TCLIService", SimpleNamespace(Client=lambda *_: _Client(warehouse))),
        patch.object(UnifiedHttpClient, "request_context", refuse),
    ):
        yield warehouse


class _Client:
    """One session, with one statement at a time. The methods have the names of Thrift's calls."""

    def __init__(self, warehouse):
        self.warehouse, self.worker = warehouse, ThreadPoolExecutor(1)

    def OpenSession(self, request):
        self.spark = self.warehouse.sessions[self] = Connection(f"sc://{HOST}:{self.warehouse.port}")
        if namespace := request.initialNamespace:
            self._run("USE " + ".".join(filter(None, (namespace.catalogName, namespace.schemaName))))
        handle = thrift.TSessionHandle(_identifier())
        return thrift.TOpenSessionResp(OK, request.client_protocol_i64, handle, canUseMultipleCatalogs=True)

    def CloseSession(self, _):
        self.warehouse.sessions.pop(self).close()
        self.worker.shutdown()
        return thrift.TCloseSessionResp(OK)

    def ExecuteStatement(self, request):
        self.warehouse.statements.append(request.statement)
        self.result, self.sent = self.worker.submit(self._run, request.statement), 0
        return thrift.TExecuteStatementResp(OK, thrift.TOperationHandle(_identifier(), 0, True))

    def _run(self, statement):
        if setting := re.fullmatch(r"(?:/\*.*\*/ )?SET (\S+) = (\S+)", statement):
            name, value = setting.groups()
            if not self.warehouse.is_cluster and name not in PARAMETERS:
                raise ValueError(f"[CONFIG_NOT_AVAILABLE] Configuration {name} is not available. SQLSTATE: 42K0I")
            statement = f"SET {name if self.warehouse.is_cluster else PARAMETERS[name]} = {value}"
        plan = proto.Plan(root=proto.Relation(sql=proto.SQL(query=statement)))
        with _unlogged():
            _, *tables = self.spark.client.to_table_as_iterator(plan, {})
        return pa.concat_tables(tables)

    def GetOperationStatus(self, _):
        states = thrift.TOperationState
        if not wait([self.result], timeout=0.2).done:
            return thrift.TGetOperationStatusResp(OK, states.RUNNING_STATE)
        if error := self.result.exception():
            return thrift.TGetOperationStatusResp(OK, states.ERROR_STATE, displayMessage=str(error))
        return thrift.TGetOperationStatusResp(OK, states.FINISHED_STATE)

    def GetResultSetMetadata(self, _):
        schema = self.result.result().schema
        # The connector takes the values' types from Arrow. These only fill its `description`.
        text = thrift.TTypeDesc([thrift.TTypeEntry(thrift.TPrimitiveTypeEntry(thrift.TTypeId.STRING_TYPE))])
        return thrift.TGetResultSetMetadataResp(
            OK,
            thrift.TTableSchema([thrift.TColumnDesc(name, text, at) for at, name in enumerate(schema.names)]),
            resultFormat=thrift.TSparkRowSetType.ARROW_BASED_SET,
            lz4Compressed=False,
            arrowSchema=schema.serialize().to_pybytes(),
        )

    def FetchResults(self, request):
        table, start = self.result.result(), self.sent
        page = table.slice(start, min(request.maxRows, 1000))
        self.sent += len(page)
        batches = [thrift.TSparkArrowBatch(batch.serialize().to_pybytes(), len(batch)) for batch in page.to_batches()]
        rows = thrift.TRowSet(start, [], arrowBatches=batches)
        return thrift.TFetchResultsResp(OK, self.sent < len(table), rows, self.GetResultSetMetadata(request))

    def CancelOperation(self, _):
        self.spark.cancel()
        return thrift.TCancelOperationResp(OK)

    def CloseOperation(self, _):
        return thrift.TCloseOperationResp(OK)


def _identifier():
    return thrift.THandleIdentifier(uuid4().bytes, uuid4().bytes)
