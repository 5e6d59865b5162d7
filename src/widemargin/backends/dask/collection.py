"""Dask arrays and data frames, as blocks of rows that are checked where they lie."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import column_or_1d, validate_data

from widemargin.arrays import Matrix, is_dask, is_sparse
from widemargin.validation import as_rows


class Part(NamedTuple):
    """One block: rows in normal form, and their labels and weights if there are any."""

    X: Matrix
    y: np.ndarray | None
    weights: np.ndarray | None


def row_blocks(X: Any, name: str = "X") -> Any:
    """The collection, with each block holding whole rows."""
    if not hasattr(X, "ndim") or X.ndim not in ((2,) if name == "X" else (1, 2)):
        shape = "two dimensions" if name == "X" else "one dimension"
        raise ValueError(f"{name} must be a Dask array or data frame with {shape}.")
    if _is_frame(X) or X.ndim == 1 or X.numblocks[1] == 1:
        return X
    return X.rechunk({1: -1})


def width_of(X: Any) -> int:
    width = len(X.columns) if _is_frame(X) else X.shape[1]
    if not width > 0:
        raise ValueError("X has no features, or an unknown number: call X.compute_chunk_sizes().")
    return int(width)


def header(X: Any) -> Any:
    """One row of zeros with X's columns, to stand for it in scikit-learn's checks."""
    if not _is_frame(X):
        return sp.csr_array((1, width_of(X)))
    import pandas as pd

    return pd.DataFrame(np.zeros((1, width_of(X))), columns=X.columns)


def match_columns(estimator: Any, X: Any, *, fitting: bool) -> None:
    """Record X's width and column names, or check them against those of the fit."""
    validate_data(estimator, header(X), reset=fitting, skip_check_array=True)


def parts(X: Any, y: Any, weights: Any, finish: Callable[[Part], Any]) -> list[Any]:
    """A delayed `finish(part)` for each block."""
    from dask import delayed

    X = row_blocks(X)
    blocks, width = _blocks(X), width_of(X)
    columns = _column_blocks(X, y, "y"), _column_blocks(X, weights, "sample_weight")
    read, token = delayed(_read), uuid.uuid4().hex
    return [
        read(finish, number, width, *block, dask_key_name=(f"widemargin-read-{token}", number))
        for number, block in enumerate(zip(blocks, *columns, strict=True))
    ]


def checked_block(block: Any, number: int, width: int) -> Matrix:
    """One block of X in normal form. It may have no rows."""
    if len(block.shape) != 2 or block.shape[1] != width:
        raise ValueError(
            f"Mismatched blocks: block {number} of X has shape {block.shape}, but X has {width} "
            "features."
        )
    if not block.shape[0]:
        return sp.csr_array((0, width)) if is_sparse(block) else np.empty((0, width))
    try:
        return as_rows(block)
    except (ValueError, TypeError) as error:
        raise ValueError(f"In block {number} of X: {str(error).splitlines()[0]}") from None


def stack(blocks: Sequence[Matrix]) -> Matrix:
    """Blocks in normal form, one under another. The result is sparse if any of them is."""
    if any(map(sp.issparse, blocks)):
        return sp.vstack([sp.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(blocks)


def _read(
    finish: Callable[[Part], Any], number: int, width: int, X: Any, y: Any, weights: Any
) -> Any:
    X = checked_block(X, number, width)
    if weights is not None and np.ndim(weights) == 0:
        weights = np.full(X.shape[0], weights)
    y, weights = (
        None if column is None else _checked_column(column, name, number, X.shape[0])
        for column, name in ((y, "y"), (weights, "sample_weight"))
    )
    return finish(Part(X, y, weights))


def _checked_column(column: Any, name: str, number: int, height: int) -> np.ndarray:
    column = np.asarray(column)
    if len(column) != height:
        raise ValueError(
            f"Mismatched blocks: block {number} has {height} rows in X, but {len(column)} in "
            f"{name}."
        )
    column = column if column.ndim == 1 else column_or_1d(column)
    if column.dtype.kind == "f" and not np.isfinite(column).all():
        fault = "NaN" if np.isnan(column).any() else "infinity"
        raise ValueError(f"In block {number} of {name}: Input {name} contains {fault}.")
    return column


def _is_frame(collection: Any) -> bool:
    return not hasattr(collection, "chunks")


def _blocks(collection: Any) -> list[Any]:
    if _is_frame(collection):  # optimising merges files by their columns' size, so X's unlike y's
        return collection.to_delayed(optimize_graph=False)
    return collection.to_delayed().ravel().tolist()


def _column_blocks(X: Any, column: Any, name: str) -> list[Any]:
    """A block of the labels or weights for each block of X."""
    count = X.npartitions
    if not is_dask(column):
        if column is None or np.isscalar(column):
            return [column] * count
        return _cut_like(X, np.asarray(column), name)
    column = row_blocks(column, name)
    mend = f"Cut them alike, as with {name}.rechunk(X.chunks[0]), or take both from one data frame."
    if column.npartitions != count:
        raise ValueError(
            f"Mismatched blocks: X has {count} blocks of rows, but {name} has "
            f"{column.npartitions}. {mend}"
        )
    if not (_is_frame(X) or _is_frame(column)):
        for number, (ours, theirs) in enumerate(zip(X.chunks[0], column.chunks[0], strict=True)):
            if abs(ours - theirs) > 0:  # unknown lengths are NaN, and are compared on reading
                raise ValueError(
                    f"Mismatched blocks: block {number} has {ours} rows in X, but {theirs} in "
                    f"{name}. {mend}"
                )
    return _blocks(column)


def _cut_like(X: Any, column: np.ndarray, name: str) -> list[np.ndarray]:
    import dask

    if _is_frame(X) or np.isnan(X.shape[0]):
        heights = np.array(dask.compute(*(block.shape[0] for block in _blocks(X))))
    else:
        heights = np.array(X.chunks[0])
    if column.shape[:1] != (heights.sum(),):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {heights.sum()} "
            f"rows and {name} has shape {column.shape}."
        )
    return np.split(column, heights.cumsum()[:-1])
