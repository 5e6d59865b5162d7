"""Work on a table in slabs: many short columns share a call, and long ones get a core each."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from widemargin.native.threads import Result, Threads

SLAB_CELLS = 2**17


def map_slabs(
    function: Callable[[Sequence[Any]], Iterable[Result]], columns: Sequence[Any]
) -> list[Result]:
    """`function(some columns)` gives a result for each of them."""
    if not columns:
        return []
    step = SLAB_CELLS // len(columns[0]) + 1

    def task(number: int) -> list[Result]:
        return list(function(columns[number * step : (number + 1) * step]))

    with Threads(None) as threads:
        count, cycles = -(-len(columns) // step), 50 * len(columns) * len(columns[0])
        return list(chain.from_iterable(threads.map(task, count, cycles)))


def scaled_side_by_side(
    blocks: Sequence[np.ndarray], means: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """`(np.hstack(blocks) - means) / scales`, in strips of rows that stay in the cache."""
    rows = np.empty((len(blocks[0]), len(means)))
    step = max(SLAB_CELLS // rows.shape[1], 1000)

    def task(number: int) -> None:
        strip = slice(number * step, (number + 1) * step)
        columns = np.concatenate([block[strip].T for block in blocks], dtype=float)
        columns -= means[:, None]
        np.divide(columns.T, scales, out=rows[strip])

    with Threads(None) as threads:
        threads.map(task, -(-len(rows) // step), 10 * rows.size)
    return rows
