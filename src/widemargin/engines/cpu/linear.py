"""The linear kernel's short cut: K @ weights is X @ (Xᵀ @ weights), with no kernel values."""

import numpy as np

from widemargin.engines.cpu.matrix import KernelMatrix, Product
from widemargin.engines.cpu.panels import Rows
from widemargin.engines.cpu.row_algebra import add_row, dot_row
from widemargin.engines.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.jit import compiled
from widemargin.native.threads import take_ticket


class LinearMatrix(KernelMatrix):
    def add_product(self, product: Product, sums: np.ndarray) -> None:
        width = self.rows.n_slots or self.rows.panel_depth
        cycles = 8 * self.cycles * (len(product.targets) + len(product.sources))
        self.threads.run(_multiply, len(product.jobs), cycles, self.rows, width, product, sums[0])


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
                add_row(rows, product.sources[s], product.weights[s], w)
            for t in range(job[FIRST_TARGET], job[TARGET_STOP]):
                sums[t] += dot_row(rows, product.targets[t], w)
