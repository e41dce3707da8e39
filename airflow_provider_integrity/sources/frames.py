"""DataFrames and Arrow tables as relations in the workspace."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa

from ..model.errors import InputError
from ..model.read_options import ReadOptions
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.workspace.arrow import load_batches
from .lakes.opening import open_lake
from .lakes.options import refuse_versions
from .parquet.metadata import noted_periods

_TEMPORAL_TYPE = re.compile(r"(date32|time64|timestamp|duration)\[")


def open_frame(session: Session, frame: Any, read: ReadOptions) -> Relation:
    """A pandas DataFrame, a lake table's object, or anything with the Arrow stream interface, such as Polars."""
    label = f"the {type(frame).__name__}"
    engine = session.workspace.new_engine(label)
    if table := open_lake(engine, frame, read):
        return table
    refuse_versions(read, label)
    pandas = sys.modules.get("pandas")
    periods: dict[str, list[str]] = {}
    if pandas and isinstance(frame, pandas.DataFrame):
        frame, periods = _from_pandas(session, frame, label)
    if not hasattr(type(frame), "__arrow_c_stream__"):
        hint = " Call its collect() first." if hasattr(type(frame), "collect") else ""
        raise InputError(
            f"A {type(frame).__name__} is not a side. Give a path, a URL, a DataFrame or an Arrow table.{hint}"
        )
    with _arrow_faults(label):
        reader = pa.RecordBatchReader.from_stream(frame)
    rows = load_batches(engine, reader.schema, reader)
    periods |= noted_periods([(reader.schema.metadata or {}).get(b"pandas", b"")])
    return replace(rows, reading={"format": "arrow", **({"periods": periods} if periods else {})})


def in_memory(stream: Any) -> pa.Table:
    with _arrow_faults(f"the {type(stream).__name__}"):
        return pa.RecordBatchReader.from_stream(stream).read_all()


@contextmanager
def _arrow_faults(label: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {label} as a table of named columns.", detail=str(error)) from None


def _from_pandas(session: Session, frame: Any, label: str) -> tuple[pa.Table, dict[str, list[str]]]:
    """The columns, after each level of the index that has a name of its own. Also the types of those with periods."""
    series = [
        (name, frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    series += frame.items()
    arrays = []
    for name, values in series:
        session.pause(0)
        arrays.append(_array(values, str(name), label))
    types = {str(name): getattr(values.dtype, "categories", values).dtype.name for name, values in series}
    periods = {name: [of] for name, of in types.items() if of.startswith("period[")}
    return pa.table(arrays, [str(name) for name, _ in series]), periods


def _array(values: Any, name: str, label: str) -> Any:
    try:
        if values.dtype == object:
            array = _from_objects(values)
            if _has_masks(values, _list_depth(array.type)):
                raise InputError(
                    f"The column {name!r} of {label} holds numpy arrays with masked values, which would be read as if"
                    " they had no mask. Turn them into lists with tolist()."
                )
            return array
        if values.dtype.name.startswith(("period", "interval")):
            return pa.array(values.astype(str).where(values.notna(), None), from_pandas=True)
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, ArithmeticError, TypeError, ValueError) as error:
        raise InputError(
            f"The column {name!r} of {label} holds values that no one type can keep exactly. Give it one with astype.",
            detail=str(error),
        ) from None


def _from_objects(values: Any) -> Any:
    """Arrow infers a type from the first objects, and cuts the others down to it."""
    import pandas

    types = set(map(type, values[values.notna()]))
    if types and all(issubclass(of, date) for of in types) and not types <= {date}:
        if types <= {date, datetime}:
            midnight = datetime.min.time()
            moments = [datetime.combine(value, midnight) if type(value) is date else value for value in values]
            return pa.array(moments, from_pandas=True)
        zoned = any(getattr(value, "tzinfo", None) for value in values)
        return pa.array(pandas.to_datetime(values, utc=zoned), from_pandas=True)
    if types == {pandas.Timedelta}:
        return pa.array(pandas.to_timedelta(values), from_pandas=True)
    try:
        array = pa.array(values, from_pandas=True)
    except OverflowError:
        return pa.array([Decimal(value) if type(value) is int else value for value in values], from_pandas=True)
    may_be_cut = not types <= {date} and _TEMPORAL_TYPE.search(str(array.type))
    if may_be_cut and Counter(_times_in(list(values))) != Counter(_times_in(array.to_pylist())):
        raise ValueError("A time would lose its zone or a part of its precision.")
    return array


def _list_depth(of: Any) -> int:
    """The deepest level that holds lists, where the cells are 1. It is 0 if none does."""
    below = max((_list_depth(of.field(at).type) for at in range(of.num_fields)), default=0)
    return below + 1 if below or pa.types.is_list(of) else 0


def _has_masks(values: Any, depth: int) -> bool:
    import numpy

    if not depth:
        return False
    if any(issubclass(of, numpy.ma.MaskedArray) for of in set(map(type, values))) and any(
        map(numpy.ma.is_masked, values)
    ):
        return True
    nested = (one for one in values if isinstance(one, dict | list | tuple | numpy.ndarray))
    members = chain.from_iterable(one.values() if isinstance(one, dict) else one for one in nested)
    return depth > 1 and _has_masks(list(members), depth - 1)


def _times_in(value: Any) -> Iterator[date | time | timedelta]:
    import numpy
    import pandas

    if isinstance(value, date | time | timedelta) and value is not pandas.NaT:
        yield value
    elif isinstance(value, numpy.datetime64 | numpy.timedelta64):
        yield from _times_in(pandas.Series([value]).iloc[0])
    elif isinstance(value, dict | list | tuple | set | numpy.ndarray):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _times_in(member)
