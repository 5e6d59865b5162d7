"""Sorting rows into the cells of a k-d tree, and how far apart the cells are."""

from typing import Any

import numpy as np

from widemargin.native.jit import compiled, helper
from widemargin.native.vector import maximum, minimum

SAMPLE_ROWS = 256  # by which a cell's cut is chosen


@compiled
def split(table: np.ndarray, count: int) -> np.ndarray:
    """Each row's cell. It keeps cutting the cell and feature with the most spread."""
    order, spare, cell_of = np.zeros((3, len(table)), np.int64)
    for row in range(len(table)):
        order[row] = row
    firsts, stops, features = np.zeros((3, count), np.int64)
    spreads, middles = np.zeros((2, count))
    stops[0] = len(table)
    spreads[0], features[0], middles[0] = _best_cut(table, order)
    for new in range(1, count):
        old = 0
        for cell in range(new):
            old = cell if spreads[cell] > spreads[old] else old
        if not spreads[old] > 0:
            break
        n_low, n_high, members = 0, 0, order[firsts[old] : stops[old]]
        for row in members:
            is_low = table[row, features[old]] <= middles[old]
            members[n_low] = spare[n_high] = row
            n_low, n_high = n_low + is_low, n_high + 1 - is_low
        for k in range(n_high):
            members[n_low + k], cell_of[spare[k]] = spare[k], new
        firsts[new], stops[new], stops[old] = firsts[old] + n_low, stops[old], firsts[old] + n_low
        for cell in old, new:
            cut = _best_cut(table, order[firsts[cell] : stops[cell]])
            spreads[cell], features[cell], middles[cell] = cut
    return cell_of


@helper
def _best_cut(table: Any, members: Any) -> tuple[float, int, float]:
    """The spread, the feature and the middle of its range. With a spread, both sides have rows."""
    sample = members[:: len(members) // SAMPLE_ROWS + 1]
    (sums, squares), origin = np.zeros((2, table.shape[1])), table[sample[0]]
    for row in sample:
        own = table[row]
        for k in range(np.uint64(len(origin))):
            offset = own[k] - origin[k]
            sums[k], squares[k] = sums[k] + offset, squares[k] + offset * offset
    best, variance = 0, 0.0
    for feature in range(table.shape[1]):
        own_variance = squares[feature] / len(sample) - (sums[feature] / len(sample)) ** 2
        if own_variance > variance:
            best, variance = feature, own_variance
    low, high = np.inf, -np.inf
    for row in sample:
        low, high = min(low, table[row, best]), max(high, table[row, best])
    middle = (low + high) / 2
    return variance * len(members) * (middle < high), best, middle


@compiled
def squared_gaps(table: np.ndarray, cell_of: np.ndarray, n_cells: int) -> np.ndarray:
    """Between each two cells' bounding boxes."""
    width = table.shape[1]
    lows, highs = np.full((n_cells, width), np.inf), np.full((n_cells, width), -np.inf)
    for row in range(len(table)):
        low, high, own = lows[cell_of[row]], highs[cell_of[row]], table[row]
        for k in range(np.uint64(width)):
            low[k], high[k] = minimum(own[k], low[k]), maximum(own[k], high[k])
    gaps = np.zeros((n_cells, n_cells))
    for a in range(n_cells):
        for b in range(a):
            total = 0.0
            for k in range(np.uint64(width)):
                gap = maximum(lows[a, k] - highs[b, k], lows[b, k] - highs[a, k])
                total += maximum(gap, 0.0) ** 2
            gaps[a, b] = gaps[b, a] = total
    return gaps
