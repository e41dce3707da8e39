"""Call Python from workspace SQL, for the few exact steps that SQL cannot take."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from duckdb.func import FunctionNullHandling, PythonUDFType

from .engines.base import Engine
from .sql import Node, name


def python_function(engine: Engine, function: Callable[..., str | None], texts: Sequence[Node]) -> Node:
    """A call of a function from texts to text. It is NULL if any argument is."""
    import pyarrow

    def on_batch(*arrays: Any) -> Any:
        rows = zip(*(array.to_pylist() for array in arrays), strict=True)
        return pyarrow.array([None if None in row else function(*row) for row in rows], pyarrow.string())

    on_batch.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]  # DuckDB counts parameters
    workspace, sql_name = engine.session.workspace, f"integrity_{function.__name__}"
    with workspace.lock:
        if sql_name not in workspace.functions:
            workspace.connection.create_function(
                sql_name,
                on_batch,
                ["VARCHAR"] * len(texts),
                "VARCHAR",
                type=PythonUDFType.ARROW,
                null_handling=FunctionNullHandling.SPECIAL,
            )
            workspace.functions.add(sql_name)
    return engine.native("{function}({texts})", function=name(sql_name), texts=texts)
