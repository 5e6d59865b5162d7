"""Skipping the kernel values that are too small for float64 to notice.

Under a narrow RBF kernel most rows are too far apart to affect each other: those that differ in a
one-hot category, for one. A k-d tree sorts the rows into cells, and two cells whose bounding boxes
are that far apart never meet in a product.
"""

import heapq
from typing import Any

import numpy as np

from widemargin.arrays import as_array
from widemargin.backends.base import Products
from widemargin.backends.cpu.matrix import KernelMatrix
from widemargin.backends.cpu.panels import EncodedRows
from widemargin.backends.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.jit import compiled

NEGLIGIBLE = 2.0**-80  # a hundred million such values add up to less than one rounding error
MOST_CELLS = 128
CELL_ROWS = 250
MOST_ENTRIES = 2**25  # of the rows as a dense table


class KdTreePruner:
    def __init__(self, cell_of: np.ndarray, are_near: np.ndarray) -> None:
        self._cell_of, self._are_near = cell_of, are_near

    @classmethod
    def if_it_pays(cls, rows: EncodedRows, gamma: float) -> "KdTreePruner | None":
        shape = len(rows.norms), rows.rows.width
        if shape[0] * shape[1] > MOST_ENTRIES:
            return None
        table = as_array(rows.rows.matrix())
        leaves = _split(table, min(MOST_CELLS, shape[0] // CELL_ROWS))
        cell_of, boxes = np.empty(shape[0], np.int64), np.empty((2, len(leaves), shape[1]))
        for cell, members in enumerate(leaves):
            inside = table[members]
            cell_of[members], boxes[:, cell] = cell, (inside.min(axis=0), inside.max(axis=0))
        gaps = (
            np.maximum(low - boxes[1], boxes[0] - high) for low, high in zip(*boxes, strict=True)
        )
        distances = np.array([np.square(gap.clip(0)).sum(axis=1) for gap in gaps])
        are_near = gamma * distances < -np.log(NEGLIGIBLE)
        shares = np.bincount(cell_of) / shape[0]
        return cls(cell_of, are_near) if shares @ are_near @ shares < 0.5 else None

    def add_product(self, matrix: KernelMatrix, product: Products, sums: np.ndarray) -> None:
        cells = self._cell_of[product.targets], self._cell_of[product.sources]
        jobs, order, picked = _by_cell(product.jobs, *cells, self._are_near)
        part = np.zeros_like(sums)
        _, targets, sources, weights = product
        near = Products(jobs, targets[order], sources[picked], weights[picked])
        matrix.add_product(near, part)
        sums[order] = part


def _split(table: np.ndarray, count: int) -> list[np.ndarray]:
    """Keep cutting the cell and feature with the most spread, at the middle of its range."""

    def entry(members: np.ndarray) -> Any:
        sample = table[members[:: len(members) // 256 + 1]]
        spreads = sample.var(axis=0)
        feature = spreads.argmax()
        middle = (sample[:, feature].min() + sample[:, feature].max()) / 2
        return -spreads[feature] * len(members), members[0], feature, middle, members

    heap = [entry(np.arange(len(table)))]
    while len(heap) < count:
        _, _, feature, middle, members = heap[0]
        is_low = table[members, feature] <= middle
        if is_low.all():
            break
        heapq.heapreplace(heap, entry(members[is_low]))
        heapq.heappush(heap, entry(members[~is_low]))
    return [members for *_, members in heap]


@compiled
def _by_cell(
    jobs: np.ndarray, target_cells: np.ndarray, source_cells: np.ndarray, are_near: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A job for each job and cell of targets; the order of the targets; and the sources picked."""
    n_cells = len(are_near)
    cut, order = np.zeros((len(jobs) * n_cells, 4), np.int64), np.empty(len(target_cells), np.int64)
    room = 1
    for number in range(len(jobs)):
        job, own = jobs[number], cut[number * n_cells :]
        for t in range(job[FIRST_TARGET], job[TARGET_STOP]):
            own[target_cells[t], TARGET_STOP] += 1
        at = job[FIRST_TARGET]
        for cell in range(n_cells):
            count = own[cell, TARGET_STOP]
            own[cell, FIRST_TARGET] = own[cell, TARGET_STOP] = at
            at += count
            for s in range(job[FIRST_SOURCE], job[SOURCE_STOP] if count else 0):
                room += are_near[cell, source_cells[s]]
        for t in range(job[FIRST_TARGET], job[TARGET_STOP]):
            order[own[target_cells[t], TARGET_STOP]] = t
            own[target_cells[t], TARGET_STOP] += 1
    picked, at = np.empty(room, np.int64), 0
    for line in range(len(cut)):
        job, is_needed = jobs[line // n_cells], cut[line, FIRST_TARGET] < cut[line, TARGET_STOP]
        cut[line, FIRST_SOURCE] = at
        for s in range(job[FIRST_SOURCE], job[SOURCE_STOP] if is_needed else 0):
            picked[at] = s
            at += are_near[line % n_cells, source_cells[s]]
        cut[line, SOURCE_STOP] = at
    return cut, order, picked[:at]
