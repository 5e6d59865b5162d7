"""Wide rows whose values are all whole multiples of one *unit*, as pixels and counts are.

The multiples fit 16 bits, and their dot products 32, so these are exact. A processor takes them at
twice the rate of float32 products, and four times that of float64.
"""

import numpy as np

from widemargin.backends.cpu.panels import EncodedRows
from widemargin.native.rows import wrap
from widemargin.native.team import draw_tickets, reducing_task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import HAS_PAIR_PRODUCTS

WIDE_ENOUGH = 48  # features
LARGEST_MULTIPLE, LARGEST_NORM = 2**15 - 1, 2**31 - 1
ROUNDING = (
    2.0**-48
)  # a row may be off its multiples by this share of its length, for their rounding
SAMPLE_ROWS, CHUNK_ROWS = 32, 128


def on_lattice(rows: EncodedRows, threads: Threads) -> EncodedRows | None:
    """The same float64 rows as multiples of a unit, if they have one and gain by it."""
    if rows.n_slots or rows.rows.width < WIDE_ENOUGH or not HAS_PAIR_PRODUCTS:
        return None
    sample = rows.rows.matrix()[:: len(rows.norms) // SAMPLE_ROWS + 1]
    unit = _likely_unit(sample)
    if not (1e-15 < unit < 1e15 and np.allclose(sample / unit, np.rint(sample / unit), 0, 1e-9)):
        return None
    whole, fits = as_multiples(rows, unit, threads)
    return whole if fits.all() else None


def as_multiples(
    rows: EncodedRows, unit: float, threads: Threads
) -> tuple[EncodedRows, np.ndarray]:
    """Dense rows as multiples of `unit`; and for each, whether it truly is."""
    table = rows.rows.matrix()
    multiples = np.empty((len(table), -(-table.shape[1] // 4) * 4), np.int16)
    fits, tasks = np.empty(len(table), bool), -(-len(table) // CHUNK_ROWS)
    threads.run(_divide, tasks, 3 * table.size, table, unit, multiples, fits)
    words = multiples.view(np.float64)
    return rows._replace(rows=wrap(words), panel_depth=words.shape[1], unit=unit), fits


def _likely_unit(sample: np.ndarray) -> float:
    """The least size, made exact by the largest; 0 if there is none, or they are too far apart."""
    sizes = np.abs(sample[sample != 0])
    if not (len(sizes) and sizes.max() < LARGEST_MULTIPLE * sizes.min()):
        return 0.0
    return float(sizes.max() / round(sizes.max() / sizes.min()))


@reducing_task_loop
def _divide(
    tickets: np.ndarray, table: np.ndarray, unit: float, multiples: np.ndarray, fits: np.ndarray
) -> None:
    for ticket in draw_tickets(tickets):
        for i in range(ticket * CHUNK_ROWS, min(len(table), (ticket + 1) * CHUNK_ROWS)):
            row, out, off, size, too_large = table[i], multiples[i], 0.0, 0.0, 0
            for k in range(len(row)):
                multiple = np.rint(row[k] * (1 / unit))
                off, size = off + (row[k] - multiple * unit) ** 2, size + row[k] ** 2
                too_large += abs(multiple) > LARGEST_MULTIPLE
                out[k] = np.int32(min(max(multiple, -LARGEST_MULTIPLE), LARGEST_MULTIPLE))
            for k in range(len(row), len(out)):
                out[k] = 0
            is_short = size < 0.999 * LARGEST_NORM * unit**2
            fits[i] = is_short and not too_large and off <= ROUNDING**2 * size
