"""The linear kernel's short cut: K @ weights is X @ (Xᵀ @ weights), with no kernel values."""

import numpy as np

from widemargin.backends.base import Products
from widemargin.backends.cpu.matrix import KernelMatrix
from widemargin.backends.cpu.panels import EncodedRows
from widemargin.backends.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.rows import Rows, row_add, row_dot
from widemargin.native.team import draw_tickets, task_loop


class LinearMatrix(KernelMatrix):
    def add_product(
        self, products: Products, sums: np.ndarray, sources: EncodedRows | None = None
    ) -> None:
        cycles = 8 * self.cycles * (len(products.targets) + len(products.sources))
        arguments = self.rows.rows, (sources or self.rows).rows, products, sums
        self.threads.run(_multiply, len(products.jobs), cycles, *arguments)


@task_loop
def _multiply(
    tickets: np.ndarray, targets: Rows, sources: Rows, products: Products, sums: np.ndarray
) -> None:
    for ticket in draw_tickets(tickets):
        job = products.jobs[ticket]
        if job[FIRST_TARGET] < job[TARGET_STOP]:
            w = np.zeros(targets.width + 1)
            for s in range(job[FIRST_SOURCE], job[SOURCE_STOP]):
                row_add(sources, products.sources[s], products.weights[s], w)
            for t in range(job[FIRST_TARGET], job[TARGET_STOP]):
                sums[t] += row_dot(targets, products.targets[t], w)
