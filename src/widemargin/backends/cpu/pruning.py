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
CELL, RANK = range(2)
MOST_ENTRIES = 2**25  # of the rows as a dense table


class KdTreePruner:
    def __init__(self, cell_of: np.ndarray, are_near: np.ndarray) -> None:
        self._are_near, self._order = are_near, cell_of.argsort(kind="stable")
        self._places = np.empty((len(cell_of), 2), np.uint32)  # each row's CELL and RANK
        self._places[:, CELL], self._places[self._order, RANK] = cell_of, np.arange(len(cell_of))
        self._sorted: KernelMatrix | None = None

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
        """Rounds, which are in float32, get a copy of the rows in which each cell lies together."""
        if is_sorted := matrix.dtype == np.float32:
            matrix = self._sorted = self._sorted or matrix.reordered(self._order)
        order, *near = _by_cell(product, self._places, self._are_near, is_sorted)
        matrix.add_product(Products(*near), part := np.zeros(len(sums)))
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
def _by_cell(product: Products, places: np.ndarray, are_near: np.ndarray, is_sorted: bool) -> tuple:
    """The order of the targets by job and cell; and the `Products`, with a job for each of those.

    Rows go by their rank if `is_sorted`.
    """
    jobs, targets, sources, weights = product
    n_cells, room = len(are_near), 1
    cut, cells = np.zeros((len(jobs) * n_cells, 4), np.int64), np.empty(len(sources), np.uint32)
    order, rows = np.empty(len(targets), np.int64), np.empty(len(targets), np.int64)
    for s in range(len(sources)):
        cells[s] = places[sources[s], CELL]
    for number in range(len(jobs)):
        job, own = jobs[number], cut[number * n_cells :]
        for row in targets[job[FIRST_TARGET] : job[TARGET_STOP]]:
            own[places[np.uint64(row), CELL], TARGET_STOP] += 1
        at = job[FIRST_TARGET]
        for cell in range(n_cells):
            count = own[cell, TARGET_STOP]
            own[cell, FIRST_TARGET] = own[cell, TARGET_STOP] = at
            at += count
            for other in cells[job[FIRST_SOURCE] : job[SOURCE_STOP] if count else 0]:
                room += are_near[cell, other]
        for t in range(job[FIRST_TARGET], job[TARGET_STOP]):
            row = np.uint64(targets[np.uint64(t)])
            place = np.uint64(own[places[row, CELL], TARGET_STOP])
            order[place], rows[place] = t, places[row, RANK] if is_sorted else row
            own[places[row, CELL], TARGET_STOP] += 1
    picked, at = np.empty(room, np.int64), 0
    for line in range(len(cut)):
        job, is_near = jobs[line // n_cells], are_near[line % n_cells]
        is_needed = cut[line, FIRST_TARGET] < cut[line, TARGET_STOP]
        cut[line, FIRST_SOURCE] = at
        for s in range(job[FIRST_SOURCE], job[SOURCE_STOP] if is_needed else 0):
            picked[np.uint64(at)] = s
            at += is_near[cells[np.uint64(s)]]
        cut[line, SOURCE_STOP] = at
    picked_weights = np.empty(at)
    for k in range(at):
        picked_weights[k], row = weights[picked[k]], sources[picked[k]]
        picked[k] = places[row, RANK] if is_sorted else row
    return order, cut, rows, picked[:at], picked_weights
