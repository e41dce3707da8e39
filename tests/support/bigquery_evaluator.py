"""Google's own analyser and evaluator of GoogleSQL, from the `zetasql` package, set to take what BigQuery takes."""

import base64
import ctypes
import json
import threading
from datetime import date, timedelta
from decimal import Decimal
from importlib.metadata import version
from unittest.mock import patch

_FEATURES = """
ANALYTIC_FUNCTIONS NUMERIC_TYPE BIGNUMERIC_TYPE JSON_TYPE JSON_VALUE_EXTRACTION_FUNCTIONS INTERVAL_TYPE RANGE_TYPE
GEOGRAPHY CIVIL_TIME NAMED_ARGUMENTS WITH_ON_SUBQUERY SELECT_STAR_EXCEPT_REPLACE ORDER_BY_IN_AGGREGATE
NULL_HANDLING_MODIFIER_IN_ANALYTIC NULL_HANDLING_MODIFIER_IN_AGGREGATE SAFE_FUNCTION_CALL WEEK_WITH_WEEKDAY
NULLS_FIRST_LAST_IN_ORDER_BY ALLOW_DASHES_IN_TABLE_NAME DECIMAL_ALIAS DATE_TIME_CONSTRUCTORS DATE_ARITHMETICS
ADDITIONAL_STRING_FUNCTIONS EXTENDED_DATE_TIME_SIGNATURES IS_DISTINCT QUALIFY GROUP_BY_ROLLUP GROUPING_BUILTIN
GROUPING_SETS ANNOTATION_FRAMEWORK COLLATION_SUPPORT ALIASES_FOR_STRING_AND_DATE_FUNCTIONS FOR_SYSTEM_TIME_AS_OF
"""
_API_NAMES = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}


class Rejected(Exception):
    pass


class Evaluator:
    def __init__(self, cache):
        """Compiling takes some 40 CPU seconds, so the compiled module is kept in the folder `cache`."""
        import wasmtime
        from zetasql.core.wasm_client import WasmClient
        from zetasql.wasi import get_wasm_path
        from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2
        from zetasql.wasi._pb2.zetasql.proto.options_pb2 import AnalyzerOptionsProto
        from zetasql.wasi._pb2.zetasql.public import options_pb2

        kept = cache / f"zetasql-{version('zetasql')}-wasmtime-{version('wasmtime')}.cwasm"
        compile_file = wasmtime.Module.from_file

        def load(engine, path):
            if not kept.exists():
                kept.with_suffix(".part").write_bytes(compile_file(engine, path).serialize())
                kept.with_suffix(".part").rename(kept)
            return wasmtime.Module.deserialize_file(engine, str(kept))

        with patch.object(wasmtime.Module, "from_file", load):
            self._wasm = wasm = WasmClient(get_wasm_path())
        start = ctypes.addressof(wasm.memory.data_ptr().contents)  # its own methods copy a byte at a time
        wasm.write_bytes = lambda at, data: ctypes.memmove(start + at, data, len(data))
        wasm.read_bytes = lambda at, size: ctypes.string_at(start + at, size)
        self._lock = threading.Lock()  # two calls at once would crash the process
        self._messages = local_service_pb2
        self._options = AnalyzerOptionsProto(default_timezone="UTC")
        language = self._options.language_options
        language.product_mode = options_pb2.PRODUCT_EXTERNAL
        language.enabled_language_features.extend(f"FEATURE_{name}" for name in _FEATURES.split())

    def _call(self, method, request, response):
        from zetasql.core.exceptions import ServerError

        try:
            with self._lock:
                return self._wasm.call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)
        except ServerError as error:
            raise Rejected(error.message) from None

    def tables_in(self, statement):
        """Each as the parts of its name."""
        request = self._messages.ExtractTableNamesFromStatementRequest(
            sql_statement=statement, options=self._options.language_options
        )
        found = self._call(
            "ExtractTableNamesFromStatement", request, self._messages.ExtractTableNamesFromStatementResponse
        )
        return [tuple(table.table_name_segment) for table in found.table_name]

    def run(self, statement, tables, lists=(), dry_run=False):
        """The columns and the content of a query's result. `tables` holds such pairs by name."""
        request = self._messages.EvaluateQueryRequest(sql=statement, options=self._options)
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self._options.language_options)
        for name, (columns, content) in tables.items():
            request.simple_catalog.table.add(name=name, column=columns)
            request.table_content[name].table_data.row.extend([] if dry_run else content.table_data.row)
            request.table_content[name].table_data.SetInParent()
        for name, values in dict(lists).items():
            declared = request.options.query_parameters.add(name=name).type
            declared.type_kind, declared.array_type.element_type.type_kind = "TYPE_ARRAY", "TYPE_INT64"
            elements = request.params.add(name=name).value.array_value.element
            for value in values:
                elements.add(int64_value=value)
        response = self._call("EvaluateQuery", request, self._messages.EvaluateQueryResponse)
        return list(response.prepared.columns), response.content


def _kind(of):
    return of.DESCRIPTOR.fields_by_name["type_kind"].enum_type.values_by_number[of.type_kind].name.removeprefix("TYPE_")


def field_of(name, of):
    """A column as BigQuery's REST API describes it."""
    kind = _kind(of)
    if kind == "ARRAY":
        return field_of(name, of.array_type.element_type) | {"mode": "REPEATED"}
    field = {"name": name, "type": _API_NAMES.get(kind, kind), "mode": "NULLABLE"}
    if kind == "STRUCT":
        field["fields"] = [field_of(member.field_name, member.field_type) for member in of.struct_type.field]
    if kind == "RANGE":
        field["rangeElementType"] = {"type": _kind(of.range_type.element_type)}
    return field


def cell_of(value):
    """A value as the REST API sends it."""
    held = value.WhichOneof("value")
    cell = getattr(value, held) if held else None
    match held:
        case None | "string_value" | "json_value":
            return cell
        case "int64_value" | "bool_value" | "double_value":
            return json.dumps(cell)
        case "numeric_value" | "bignumeric_value":
            scale = 9 if held == "numeric_value" else 38
            return format(Decimal(f"{int.from_bytes(cell, 'little', signed=True)}e-{scale}"), "f")
        case "bytes_value":
            return base64.b64encode(cell).decode()
        case "date_value":
            return str(date(1970, 1, 1) + timedelta(days=cell))
        case "timestamp_value":
            return str(cell.ToMicroseconds())
        case "datetime_value":
            bits = cell.bit_field_datetime_seconds
            day = date(bits >> 26, bits >> 22 & 15, bits >> 17 & 31)
            return f"{day}T{bits >> 12 & 31:02d}:{bits >> 6 & 63:02d}:{bits & 63:02d}.{cell.nanos // 1000:06d}"
    raise NotImplementedError(held)
