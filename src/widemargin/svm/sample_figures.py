"""What advice needs to know of a few rows. By NumPy, it would be a tenth of a small fit."""

from typing import NamedTuple

import numpy as np

from widemargin.native.jit import compiled

WILD_RATIO = 100


class GramFigures(NamedTuple):
    least: float
    most: float
    mean: float
    least_diagonal: float
    mean_diagonal: float
    most_off_diagonal: float

    @classmethod
    def of(cls, gram: np.ndarray) -> "GramFigures":
        return cls(*_gram_figures(gram.astype(np.float64, order="C")))


@compiled
def _gram_figures(gram: np.ndarray) -> tuple:
    n, total, trace = len(gram), 0.0, 0.0
    least, most, least_own, most_other = np.inf, -np.inf, np.inf, -np.inf
    for i in range(n):
        least_own, trace = min(least_own, gram[i, i]), trace + gram[i, i]
        for j in range(n):
            least, most, total = min(least, gram[i, j]), max(most, gram[i, j]), total + gram[i, j]
            most_other = most_other if i == j else max(most_other, gram[i, j])
    return least, most, total / (n * n), least_own, trace / n, most_other


@compiled
def filled_ranges(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns in which at least a quarter of the rows are not 0, and the range of each."""
    columns, ranges = np.empty(rows.shape[1], np.int64), np.empty(rows.shape[1])
    count = 0
    for column in range(rows.shape[1]):
        low, high, filled = np.inf, -np.inf, 0
        for value in rows[:, column]:
            low, high, filled = min(low, value), max(high, value), filled + (value != 0)
        columns[count], ranges[count] = column, high - low
        count += 4 * filled >= len(rows)
    return columns[:count], ranges[:count]


@compiled
def is_uneven(spreads: np.ndarray) -> bool:
    """Whether the largest dwarfs the first quartile of those that are not 0."""
    largest, count, dwarfed = 0.0, 0, 0
    for spread in spreads:
        largest = max(largest, spread)
    for spread in spreads:
        count, dwarfed = count + (spread > 0), dwarfed + (0 < WILD_RATIO * spread < largest)
    return count > 1 and dwarfed > (count - 1) // 4
