"""One stored row against one dense vector, for dense and sparse rows alike."""

from typing import Any

import numpy as np
from numba.extending import overload

from widemargin.engines.cpu.panels import DenseRows, Rows
from widemargin.native.jit import LEAN_OPTIONS


def add_row(rows: Rows, row: int, weight: float, w: np.ndarray) -> None:
    raise NotImplementedError


def dot_row(rows: Rows, row: int, w: np.ndarray) -> float:
    raise NotImplementedError


@overload(add_row, jit_options=LEAN_OPTIONS)
def _(rows: Any, row: Any, weight: Any, w: Any) -> Any:
    def dense(rows: Any, row: Any, weight: Any, w: Any) -> Any:
        for k in range(len(w)):
            w[k] += weight * rows.values[row, k]

    def sparse(rows: Any, row: Any, weight: Any, w: Any) -> Any:
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            w[rows.indices[entry]] += weight * rows.values[entry]

    return dense if rows.instance_class is DenseRows else sparse


@overload(dot_row, jit_options=LEAN_OPTIONS | {"fastmath": {"contract", "reassoc"}})
def _(rows: Any, row: Any, w: Any) -> Any:
    def dense(rows: Any, row: Any, w: Any) -> Any:
        total = 0.0
        for k in range(len(w)):
            total += w[k] * rows.values[row, k]
        return total

    def sparse(rows: Any, row: Any, w: Any) -> Any:
        total = 0.0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            total += w[rows.indices[entry]] * rows.values[entry]
        return total

    return dense if rows.instance_class is DenseRows else sparse
