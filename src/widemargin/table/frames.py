"""Any table in memory, as named columns that `Cells` can take."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from narwhals.exceptions import DuplicateError

from widemargin.arrays import is_sparse
from widemargin.errors import warn
from widemargin.table.spelling import cell_text, position_name

_BAD_COLUMN = "Each column must have one name of its own, and one value a row."
_LISTS = (list, tuple, np.ndarray)
UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def named_columns(X: Any, known: Collection[str] = ()) -> dict[str, Any]:
    """The columns of a data frame, of a mapping from names to columns, or of a 2-D array.

    An index that pandas has stored is left out, and a column of vectors is split into one for each
    component, unless it is `known` by its own name.
    """
    X = pa.table(X) if isinstance(X, pa.RecordBatch) else X
    index = stored_index(X.schema) if isinstance(X, pa.Table) else []
    columns = {}
    for name, values in _as_mapping(X).items():
        if name in known:
            columns[name] = _as_array(values)
        elif name not in index and not UNNAMED_INDEX.fullmatch(name):
            columns.update(_components(name, _as_array(values)))
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise ValueError(f"The table's columns differ in length: {sorted(lengths)}.")
    if not any(lengths):
        raise ValueError("The table has no rows, or no columns to learn from.")
    return columns


def stored_index(schema: pa.Schema) -> list[str]:
    """The columns in which pandas has kept a frame's index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in index if isinstance(name, str)]


def _as_mapping(X: Any) -> dict[str, Any]:
    try:
        frame = nw.from_native(X, pass_through=True)
    except DuplicateError:
        raise ValueError(_BAD_COLUMN) from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame: collect it first.")
    if isinstance(frame, nw.DataFrame):
        X = {column.name: column for column in frame.iter_columns()}
    if isinstance(X, Mapping):
        if len(set(map(str, X))) < len(X):
            raise ValueError(_BAD_COLUMN)
        return {str(name): values for name, values in X.items()}
    array = X if isinstance(X, np.ndarray) or is_sparse(X) else np.array(X, object)
    if isinstance(X, list | tuple) and not X:
        return {}
    if is_sparse(X) or array.ndim != 2:
        raise TypeError(
            "X must be a data frame, a mapping from names to columns, or a dense 2-D array."
        )
    return {position_name(place): column for place, column in enumerate(np.asarray(array).T)}


def _as_array(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if type(values) is np.ndarray and values.ndim == 1:
        return values
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values))
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        with suppress(pa.ArrowException, TypeError):  # text mixed with numbers, for instance
            if series.dtype != nw.Object and _keeps_its_spelling(column := series.to_arrow()):
                return column
        values = series.to_native()
    if (array := np.asarray(values)).ndim != 1:
        raise ValueError(_BAD_COLUMN)
    return array


def _keeps_its_spelling(column: Any) -> bool:
    """In Arrow, pandas's intervals, periods and times would read otherwise than in its CSV."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return not (isinstance(kind, pa.BaseExtensionType) or pa.types.is_temporal(kind))


def _components(name: str, values: Any) -> dict[str, Any]:
    """Lists of numbers of one length, such as embeddings, as that many columns."""
    lists = values
    if isinstance(values, np.ndarray):
        cells = values if values.dtype == object else ()
        first = next((cell for cell in cells if isinstance(cell, _LISTS) or cell_text(cell)), None)
        if not isinstance(first, _LISTS):
            return {name: values}
        try:
            lists = pa.array(values, from_pandas=True)
        except pa.ArrowException:
            return {name: values}
    if lists.type.num_fields != 1 or pa.types.is_struct(lists.type):
        return {name: values}
    if not (pa.types.is_integer(kind := lists.type.value_type) or pa.types.is_floating(kind)):
        return {name: values}
    lengths = pc.unique(pc.list_value_length(lists).drop_null()).to_pylist()
    if len(lengths) != 1:
        warn(f"Column {name!r} holds lists of different lengths: they are read as text.")
        return {name: values}
    matrix = np.full((len(lists), lengths[0]), np.nan)
    entries = pc.list_flatten(lists).to_numpy(zero_copy_only=False)
    matrix[lists.is_valid().to_numpy(zero_copy_only=False)] = entries.reshape(-1, lengths[0] or 1)
    return {f"{name}[{place}]": column for place, column in enumerate(matrix.T)}
