"""Prediction on a Dask collection: lazy, and a block at a time."""

import copy
import functools
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import is_dask, on_host
from widemargin.backends.dask.collection import checked_block, match_columns, row_blocks, width_of
from widemargin.validation import warn_if_misaligned


def blockwise(method: Callable[..., Any]) -> Callable[..., Any]:
    """Make `method(self, X)` answer a Dask collection with a Dask array."""

    @functools.wraps(method)
    def routed(self: Any, X: Any) -> Any:
        return _map_blocks(self, method.__name__, X) if is_dask(X) else method(self, X)

    return routed


def scores_blockwise(score: Callable[..., float]) -> Any:
    """Make scikit-learn's `score` take Dask collections. It gathers labels and predictions."""

    @functools.wraps(score)
    def routed(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if not is_dask(X):
            warn_if_misaligned(X, y=y, sample_weight=sample_weight)
            return score(self, X, on_host(y), on_host(sample_weight))
        from sklearn.metrics import accuracy_score, r2_score

        y, found, weights = (
            column.compute() if is_dask(column) else column
            for column in (y, self.predict(X), sample_weight)
        )
        measure = accuracy_score if is_classifier(self) else r2_score
        return measure(y, found, sample_weight=weights)

    return routed


def _map_blocks(model: Any, method: str, X: Any) -> Any:
    import dask.array as da
    from dask import delayed

    check_is_fitted(model)
    X = row_blocks(X)
    match_columns(model, X, fitting=False)
    model = copy.deepcopy(model)  # a later fit must not change what is computed later still
    vars(model).pop("feature_names_in_", None)
    if getattr(model, "n_jobs", 1) is None:
        model.n_jobs = 1  # Dask runs the blocks side by side
    width, token = width_of(X), uuid.uuid4().hex
    zeros = np.zeros((1, width)) if width < 2**20 else sp.csr_array((1, width))
    empty = getattr(model, method)(zeros)[:0]
    X = X if hasattr(X, "chunks") else X.to_dask_array()
    return da.map_blocks(
        functools.partial(_apply, method, width, empty),
        X,
        delayed(model, name=f"widemargin-model-{token}", traverse=False),
        name=f"{method}-{token}",
        chunks=(X.chunks[0], *empty.shape[1:]),
        drop_axis=[] if empty.ndim == 2 else [1],
        meta=empty,
    )


def _apply(
    method: str, width: int, empty: np.ndarray, block: Any, model: Any, block_id: Any = None
) -> np.ndarray:
    block = checked_block(block, block_id[0], width)
    return getattr(model, method)(block) if block.shape[0] else empty
