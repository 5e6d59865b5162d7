"""How far many rows lie from one, by which working sets of neighbours are chosen."""

from typing import Any

import numpy as np

from widemargin.backends.cpu.matrix import KernelMatrix
from widemargin.backends.cpu.panels import EncodedRows
from widemargin.native.jit import lean
from widemargin.native.rows import row_add
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.vector import aligned_zeros, lane_sum, lanes, load, prefetch, splat

DISTANCES_PER_TASK = 2048
AHEAD = 8  # rows, whose values are fetched early


def distances_from(matrix: KernelMatrix, row: int, others: np.ndarray) -> np.ndarray:
    """Squared, less the row's own squared norm."""
    distances = np.empty(len(others))
    tasks, cycles = -(-len(others) // DISTANCES_PER_TASK), 16 * len(others) * matrix.cycles
    matrix.threads.run(_distances, tasks, cycles, matrix.rows, row, others, distances)
    return distances


@task_loop
def _distances(
    tickets: np.ndarray, encoded: EncodedRows, row: int, others: np.ndarray, distances: np.ndarray
) -> None:
    rows = encoded.rows
    centre = aligned_zeros(rows.values, rows.width + lanes(rows.values), 0)
    row_add(rows, row, -2.0, centre)
    for ticket in draw_tickets(tickets):
        part = slice(ticket * DISTANCES_PER_TASK, (ticket + 1) * DISTANCES_PER_TASK)
        _measure(rows, encoded.norms, centre, others[part], distances[part])


@lean
def _measure(rows: Any, norms: Any, centre: Any, others: Any, distances: Any) -> None:
    """A dense row's last vector runs on into the next row, where `centre` has zeros."""
    values, columns, starts = rows.values, rows.columns, rows.starts
    for place in range(len(others)):
        i = np.uint64(others[place])
        first, stop = starts[i], starts[i + np.uint64(1)]
        prefetch(values, starts[np.uint64(others[min(place + AHEAD, len(others) - 1)])])
        dot = centre[rows.width]  # 0, in the rows' precision
        if len(columns):
            for entry in range(first, stop):
                dot += values[entry] * centre[columns[entry]]
        elif stop + lanes(values) <= len(values):
            dots = splat(values, 0)
            for k in range(0, rows.width, lanes(values)):
                dots = dots + load(values, np.int64(first) + k) * load(centre, k)
            dot = lane_sum(dots)
        else:
            for entry in range(first, stop):
                dot += values[entry] * centre[entry - first]
        distances[place] = norms[i] + dot
