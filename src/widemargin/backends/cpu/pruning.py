"""Skipping the kernel values that are too small for float64 to notice.

Under a narrow RBF kernel most rows are too far apart to affect each other: those that differ in a
one-hot category, for one. A k-d tree sorts the rows into cells, and two cells whose bounding boxes
are that far apart never meet in a product.
"""

from typing import Any

import numpy as np

from widemargin.arrays import as_array
from widemargin.backends.base import Products
from widemargin.backends.cpu.kd_tree import split, squared_gaps
from widemargin.backends.cpu.matrix import KernelMatrix
from widemargin.backends.cpu.panels import EncodedRows
from widemargin.backends.cpu.sweeps import FIRST_SOURCE, FIRST_TARGET, SOURCE_STOP, TARGET_STOP
from widemargin.native.jit import compiled, helper
from widemargin.native.team import draw_tickets, renewed, task_loop

NEGLIGIBLE = 2.0**-80  # a hundred million such values add up to less than one rounding error
MOST_CELLS = 128
CELL_ROWS = 250
PIECE = 4096  # rows, that one task sorts
SORTING_CYCLES = 16  # for each row
CELL, RANK = range(2)
MOST_ENTRIES = 2**25  # of the rows as a dense table


class KdTreePruner:
    def __init__(self, cell_of: np.ndarray, are_near: np.ndarray) -> None:
        self._near_cells = np.append(0, are_near.sum(axis=1).cumsum()), are_near.nonzero()[1].copy()
        self._order = cell_of.astype(np.uint8).argsort(kind="stable")
        self._places = np.empty((len(cell_of), 2), np.uint32)  # each row's CELL and RANK
        self._places[:, CELL], self._places[self._order, RANK] = cell_of, np.arange(len(cell_of))
        self._sorted: KernelMatrix | None = None

    @classmethod
    def if_it_pays(cls, rows: EncodedRows, gamma: float) -> "KdTreePruner | None":
        shape = len(rows.norms), rows.rows.width
        if shape[0] * shape[1] > MOST_ENTRIES:
            return None
        table = np.ascontiguousarray(as_array(rows.rows.matrix()))
        cell_of = split(table, max(1, min(MOST_CELLS, shape[0] // CELL_ROWS)))
        shares = np.bincount(cell_of) / shape[0]
        are_near = gamma * squared_gaps(table, cell_of, len(shares)) < -np.log(NEGLIGIBLE)
        return cls(cell_of, are_near) if shares @ are_near @ shares < 0.5 else None

    def add_product(self, matrix: KernelMatrix, product: Products, sums: np.ndarray) -> None:
        """Rounds, which are in float32, get a copy of the rows in which each cell lies together."""
        if is_sorted := matrix.dtype == np.float32:
            matrix = self._sorted = self._sorted or matrix.reordered(self._order)
        count, arguments = len(sums), (product, self._places, *self._near_cells, is_sorted)
        tasks = len(product.jobs) + count // PIECE
        order, *near = matrix.threads.lead(_by_cell, tasks, SORTING_CYCLES * count, *arguments)
        matrix.add_product(Products(*near), part := np.zeros(len(sums)))
        sums[order] = part


@compiled
def _by_cell(
    tickets: np.ndarray,
    product: Products,
    places: np.ndarray,
    near_bounds: np.ndarray,
    near: np.ndarray,
    is_sorted: bool,
) -> tuple:
    """The order of the targets by job and cell; and the `Products`, with a job for each of those.

    Cell c is near those in near[near_bounds[c] : near_bounds[c + 1]]. Rows go by their rank if
    `is_sorted`.
    """
    jobs, targets, sources, weights = product
    n_cells = len(near_bounds) - 1
    how = tickets, places, n_cells, is_sorted
    order, rows, target_bounds = _sorted(targets, jobs[:, :FIRST_SOURCE], *how)
    picks, ids, bounds = _sorted(sources, jobs[:, FIRST_SOURCE:], *how)
    cut, at = np.empty((len(jobs) * n_cells, 4), np.int64), 0
    for line in range(len(cut)):
        job, cell = divmod(line, n_cells)
        first, stop = target_bounds[job, cell], target_bounds[job, cell + 1]
        cut[line, FIRST_TARGET], cut[line, TARGET_STOP], cut[line, FIRST_SOURCE] = first, stop, at
        for other in near[near_bounds[cell] : near_bounds[cell + (first < stop)]]:
            at += bounds[job, other + 1] - bounds[job, other]
        cut[line, SOURCE_STOP] = at
    picked, picked_weights = np.empty(at, np.int64), np.empty(at)
    for line in range(len(cut)):
        (job, cell), at = divmod(line, n_cells), cut[line, FIRST_SOURCE]
        for other in near[near_bounds[cell] : near_bounds[cell + (at < cut[line, SOURCE_STOP])]]:
            for s in range(bounds[job, other], bounds[job, other + 1]):
                picked[at], picked_weights[at], at = ids[s], weights[picks[s]], at + 1
    return order, cut, rows, picked, picked_weights


@helper
def _sorted(rows: Any, spans: Any, tickets: Any, places: Any, n_cells: int, by_rank: bool) -> tuple:
    """The order of the rows by span and cell, the rows in that order, and each cell's bounds."""
    firsts = np.zeros(len(spans) + 1, np.int64)  # of each span's pieces
    for span in range(len(spans)):
        firsts[span + 1] = firsts[span] + (spans[span, 1] - spans[span, 0] + PIECE - 1) // PIECE
    pieces, ends = np.empty((firsts[-1], 2), np.int64), np.zeros((firsts[-1], n_cells), np.int64)
    for span in range(len(spans)):
        for piece in range(firsts[span], firsts[span + 1]):
            first = spans[span, 0] + (piece - firsts[span]) * PIECE
            pieces[piece, 0], pieces[piece, 1] = first, min(first + PIECE, spans[span, 1])
    _count_cells(renewed(tickets, len(pieces)), pieces, rows, places, ends)
    bounds, count = np.empty((len(spans), n_cells + 1), np.int64), 0
    for span in range(len(spans)):
        bounds[span, 0] = count
        for cell in range(n_cells):
            for piece in range(firsts[span], firsts[span + 1]):
                ends[piece, cell], count = count, count + ends[piece, cell]
            bounds[span, cell + 1] = count
    order, ordered = np.empty(count, np.int64), np.empty(count, np.int64)
    _deal(renewed(tickets, len(pieces)), pieces, rows, places, ends, by_rank, order, ordered)
    return order, ordered, bounds


@task_loop
def _count_cells(tickets: Any, pieces: Any, rows: Any, places: Any, counts: Any) -> None:
    for piece in draw_tickets(tickets):
        own = counts[piece]
        for row in rows[pieces[piece, 0] : pieces[piece, 1]]:
            own[places[np.uint64(row), CELL]] += 1


@task_loop
def _deal(
    tickets: Any,
    pieces: Any,
    rows: Any,
    places: Any,
    ends: Any,
    by_rank: bool,
    order: Any,
    ordered: Any,
) -> None:
    """`ends` says where each piece's next row of each cell goes."""
    for piece in draw_tickets(tickets):
        own = ends[piece]
        for t in range(pieces[piece, 0], pieces[piece, 1]):
            row = np.uint64(rows[np.uint64(t)])
            place = np.uint64(own[places[row, CELL]])
            order[place], ordered[place] = t, places[row, RANK] if by_rank else np.int64(row)
            own[places[row, CELL]] += 1
