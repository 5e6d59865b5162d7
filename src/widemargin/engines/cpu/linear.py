"""The linear kernel's short cut: K @ weights is X @ (Xᵀ @ weights), with no kernel values."""

from typing import Any

import numpy as np
from numba.extending import overload

from widemargin.engines.cpu.matrix import KernelMatrix, Product
from widemargin.engines.cpu.panels import DenseRows, Rows
from widemargin.engines.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.jit import LEAN_OPTIONS, compiled
from widemargin.native.threads import take_ticket


class LinearMatrix(KernelMatrix):
    def add_product(self, product: Product, sums: np.ndarray) -> None:
        width = self.rows.n_slots or self.rows.panel_depth
        cycles = 8 * self.cycles * (len(product.targets) + len(product.sources))
        self.threads.run(_multiply, len(product.jobs), cycles, self.rows, width, product, sums[0])


def _add_row(rows: Rows, row: int, weight: float, w: np.ndarray) -> None:
    raise NotImplementedError


def _dot_row(rows: Rows, row: int, w: np.ndarray) -> float:
    raise NotImplementedError


@overload(_add_row, jit_options=LEAN_OPTIONS)
def _(rows: Any, row: Any, weight: Any, w: Any) -> Any:
    def dense(rows: Any, row: Any, weight: Any, w: Any) -> Any:
        for k in range(len(w)):
            w[k] += weight * rows.values[row, k]

    def sparse(rows: Any, row: Any, weight: Any, w: Any) -> Any:
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            w[rows.indices[entry]] += weight * rows.values[entry]

    return dense if rows.instance_class is DenseRows else sparse


@overload(_dot_row, jit_options=LEAN_OPTIONS | {"fastmath": {"contract", "reassoc"}})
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


@compiled
def _multiply(
    tickets: np.ndarray, rows: Rows, width: int, product: Product, sums: np.ndarray
) -> None:
    while True:
        ticket = take_ticket(tickets)
        if ticket < 0:
            return
        job = product.jobs[ticket]
        if job[FIRST_TARGET] < job[TARGET_STOP]:
            w = np.zeros(width)
            for s in range(job[FIRST_SOURCE], job[SOURCE_STOP]):
                _add_row(rows, product.sources[s], product.weights[s], w)
            for t in range(job[FIRST_TARGET], job[TARGET_STOP]):
                sums[t] += _dot_row(rows, product.targets[t], w)
