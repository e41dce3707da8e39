"""DataFrames and Arrow tables as relations in the workspace."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

from ..model.errors import InputError
from ..model.read_options import ReadOptions
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.workspace.arrow import load_batches
from .lakes.opening import open_lake
from .lakes.options import refuse_versions

_TEMPORAL_TYPE = re.compile(r"(date32|time64|timestamp|duration)\[")


def open_frame(session: Session, frame: Any, read: ReadOptions) -> Relation:
    """A pandas DataFrame, a lake table's object, or anything with the Arrow stream interface, such as Polars."""
    label = f"the {type(frame).__name__}"
    engine = session.workspace.new_engine(label)
    if table := open_lake(engine, frame, read):
        return table
    refuse_versions(read, label)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        frame = _from_pandas(session, frame, label)
    if not hasattr(type(frame), "__arrow_c_stream__"):
        hint = " Call its collect() first." if hasattr(type(frame), "collect") else ""
        raise InputError(
            f"A {type(frame).__name__} is not a side. Give a path, a URL, a DataFrame or an Arrow table.{hint}"
        )
    with _arrow_faults(label):
        reader = pa.RecordBatchReader.from_stream(frame)
    rows = load_batches(engine, reader.schema, reader)
    return replace(rows, reading={"format": "arrow"})


def in_memory(stream: Any) -> pa.Table:
    with _arrow_faults(f"the {type(stream).__name__}"):
        return pa.RecordBatchReader.from_stream(stream).read_all()


@contextmanager
def _arrow_faults(label: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {label} as a table of named columns.", detail=str(error)) from None


def _from_pandas(session: Session, frame: Any, label: str) -> pa.Table:
    """The columns, after each level of the index that has a name of its own."""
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
    return pa.table(arrays, [str(name) for name, _ in series])


def _array(values: Any, name: str, label: str) -> Any:
    try:
        if values.dtype == object:
            return _from_objects(values)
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
