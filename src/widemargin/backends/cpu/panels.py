"""Dot products and distances between a few *sources* and a *panel* of targets.

A panel is four vectors' worth of target rows, transposed, so that one feature of a source meets a
whole vector of targets in one instruction. Each result is summed in feature order, whatever else
is in the tile: a kernel value never depends on threads or tiling.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import inlined, lean
from widemargin.native.rows import Rows, wrap
from widemargin.native.vector import (
    BAND_VECTORS,
    across_band,
    add_whole_products,
    lane_sum,
    lanes,
    load,
    load_band,
    load_one,
    maximum,
    minimum,
    prefetch,
    rounding_of,
    splat,
    store,
    where_greater,
    whole_total,
)

PANEL_VECTORS = 4
TILE_SOURCES = 48
FEATURE_RUN = 128  # dense sums restart this often, which keeps their rounding bound small
MOST_CANCELLED = 1000  # ‖x‖² + ‖z‖² over ‖x - z‖², beyond which sparse rows are subtracted
DOT, SQUARED, ABSOLUTE, CHI, MINIMUM, SCALES = range(6)
ROWS, LINES, CLEARED = range(3)


class EncodedRows(NamedTuple):
    """Rows with what tiles need to know of them."""

    rows: Rows
    norms: np.ndarray  # squared
    scales: np.ndarray  # [normalized part of the formula, row]
    panel_depth: int  # the features that a panel must have room for
    n_slots: int  # the width of sparse rows; 0 for dense ones
    unit: float = 0.0  # if not 0, the bits of the values are 16-bit multiples of it: see `lattice`

    def in_float32(self) -> "EncodedRows":
        if self.unit:
            words = self.rows.matrix().view(np.float32)
            return self._replace(rows=wrap(words), panel_depth=words.shape[1])
        return self._replace(rows=self.rows._replace(values=self.rows.values.astype(np.float32)))


class Panel(NamedTuple):
    values: np.ndarray
    norms: np.ndarray
    scales: np.ndarray  # a panel's width for each normalized part
    sizes: np.ndarray  # sparse rows: Σ |z|
    slots: np.ndarray  # sparse rows: where each feature lies in `values`; 0 is a line of zeros
    features: np.ndarray  # sparse rows: that of each line
    ids: np.ndarray  # sparse rows: their numbers
    counts: np.ndarray  # of the ROWS, of the LINES in use, and of those ever CLEARED


@lean
def pack_dense(rows: Rows, ids: np.ndarray, panel: Panel) -> None:
    values, n, depth, last = rows.values, lanes(panel.values), rows.width, len(ids) - 1
    for t in range(0, len(ids), 4):  # four rows at a time, so that four streams come from memory
        r0, r1 = values[ids[t] * depth :], values[ids[min(t + 1, last)] * depth :]
        r2, r3 = values[ids[min(t + 2, last)] * depth :], values[ids[min(t + 3, last)] * depth :]
        strip = panel.values[t // n * depth * n + t % n :]
        for k in range(depth):
            at = k * n
            strip[np.uint64(at)], strip[np.uint64(at + 1)] = r0[k], r1[k]
            strip[np.uint64(at + 2)], strip[np.uint64(at + 3)] = r2[k], r3[k]


@lean
def pack_sparse(rows: Rows, ids: np.ndarray, panel: Panel) -> None:
    n, counts, slots = lanes(panel.values), panel.counts, panel.slots
    width, zero, most = PANEL_VECTORS * n, splat(panel.values, 0), np.int64(0)
    for t in range(len(ids)):
        first, stop = rows.starts[np.uint64(ids[t])], rows.starts[np.uint64(ids[t] + 1)]
        prefetch(rows.values, first)
        prefetch(rows.columns, first)
        most += np.int64(stop - first)
    for line in range(1, counts[LINES] + 1):
        slots[panel.features[line]] = 0
    for at in range(width, (counts[LINES] + 1) * width, n):
        store(panel.values, at, zero)
    most = min(most, np.int64(len(slots)))
    for at in range((counts[CLEARED] + 1) * width, (most + 1) * width, n):
        store(panel.values, at, zero)
    used = 0
    for t in range(len(ids)):
        size = 0.0
        for entry in range(rows.starts[np.uint64(ids[t])], rows.starts[np.uint64(ids[t] + 1)]):
            feature = rows.columns[entry]
            is_new = slots[feature] == 0  # no branch, as it could not be predicted
            panel.features[np.uint64(used + 1)] = feature
            used += is_new
            slots[feature] = slot = slots[feature] + is_new * used * width
            panel.values[np.uint64(slot + t)] = rows.values[entry]
            size += abs(rows.values[entry])
        panel.sizes[t], panel.ids[t] = size, ids[t]
    counts[LINES], counts[CLEARED] = used, max(counts[CLEARED], most)


@lean
def _distance(kind: int, x: Any, z: Any) -> Any:
    difference = x - z
    if kind == MINIMUM:
        return minimum(x, z)
    if kind == ABSOLUTE:
        return maximum(difference, z - x)
    return difference * difference / maximum(x + z, splat(x, 1e-37))


def _six_sums(add_term: Any, finish: Any) -> Any:
    """Six sources against one band of targets at a time: as many sums as there are registers."""

    @lean
    def six_sums(
        rows: Rows, unit: float, ids: Any, s: int, panel: Panel, strips: int, tile: Any
    ) -> None:
        values, n, depth, last = rows.values, lanes(tile), rows.width, len(ids) - 1
        width = PANEL_VECTORS * n
        r0, r1, r2 = ids[s] * depth, ids[min(s + 1, last)] * depth, ids[min(s + 2, last)] * depth
        r3, r4 = ids[min(s + 3, last)] * depth, ids[min(s + 4, last)] * depth
        r5 = ids[min(s + 5, last)] * depth
        start = 0
        while start < depth:
            stop, j = min(start + FEATURE_RUN, depth), 0
            while j < strips:
                a0 = a1 = a2 = a3 = a4 = a5 = across_band(splat(tile, 0))
                k, at = start, s * width + j * n
                while k < stop:
                    z = load_band(panel.values, (j * depth + k) * n, depth * n)
                    a0 = add_term(a0, across_band(load_one(values, r0 + k)), z)
                    a1 = add_term(a1, across_band(load_one(values, r1 + k)), z)
                    a2 = add_term(a2, across_band(load_one(values, r2 + k)), z)
                    a3 = add_term(a3, across_band(load_one(values, r3 + k)), z)
                    a4 = add_term(a4, across_band(load_one(values, r4 + k)), z)
                    a5 = add_term(a5, across_band(load_one(values, r5 + k)), z)
                    k += 1
                a0, a1, a2 = finish(a0, unit), finish(a1, unit), finish(a2, unit)
                a3, a4, a5 = finish(a3, unit), finish(a4, unit), finish(a5, unit)
                if start:
                    a0, a1 = a0 + load_band(tile, at, n), a1 + load_band(tile, at + width, n)
                    a2 = a2 + load_band(tile, at + 2 * width, n)
                    a3 = a3 + load_band(tile, at + 3 * width, n)
                    a4 = a4 + load_band(tile, at + 4 * width, n)
                    a5 = a5 + load_band(tile, at + 5 * width, n)
                store(tile, at, a0)
                store(tile, at + width, a1)
                store(tile, at + 2 * width, a2)
                store(tile, at + 3 * width, a3)
                store(tile, at + 4 * width, a4)
                store(tile, at + 5 * width, a5)
                j += BAND_VECTORS
            start = stop

    return six_sums


@inlined
def _add_real_product(total: Any, x: Any, z: Any) -> Any:
    return total + x * z


@inlined
def _add_squared_difference(total: Any, x: Any, z: Any) -> Any:
    return total + (x - z) * (x - z)


@inlined
def _real_total(total: Any, unit: float) -> Any:
    return total


@inlined
def _lattice_total(total: Any, unit: float) -> Any:
    return whole_total(total) * splat(total, unit * unit)


_six_real_dots = _six_sums(_add_real_product, _real_total)
_six_lattice_dots = _six_sums(add_whole_products, _lattice_total)
_six_squared_distances = _six_sums(_add_squared_difference, _real_total)


@lean
def measure_dense(
    kind: int, sources: EncodedRows, ids: np.ndarray, panel: Panel, tile: np.ndarray
) -> None:
    """Set tile[s, t] to the measure of this kind between row ids[s] and the panel's row t."""
    rows, n, depth = sources.rows, lanes(tile), sources.rows.width
    width, strips = PANEL_VECTORS * n, (panel.counts[ROWS] + n - 1) // n
    if kind in (DOT, SQUARED):
        for s in range(0, len(ids), 6):
            if kind == SQUARED:
                _six_squared_distances(rows, 0.0, ids, s, panel, strips, tile)
            elif sources.unit:
                _six_lattice_dots(rows, sources.unit, ids, s, panel, strips, tile)
            else:
                _six_real_dots(rows, 0.0, ids, s, panel, strips, tile)
        return
    for s in range(len(ids)):
        for j in range(strips):
            total = splat(tile, 0)
            for k in range(depth):
                x = load_one(rows.values, ids[s] * depth + k)
                total = total + _distance(kind, x, load(panel.values, (j * depth + k) * n))
            store(tile, s * width + j * n, total)


@lean
def measure_sparse(kind: int, rows: Rows, ids: np.ndarray, panel: Panel, tile: np.ndarray) -> None:
    """As `measure_dense`; but for SQUARED it leaves dot products."""
    n, zero = lanes(tile), splat(tile, 0)
    for s in range(len(ids)):
        at = s * PANEL_VECTORS * n
        first, stop = rows.starts[ids[s]], rows.starts[ids[s] + 1]
        if kind in (DOT, SQUARED):
            a0 = a1 = a2 = a3 = zero
            for entry in range(first, stop):
                x, line = load_one(rows.values, entry), panel.slots[rows.columns[entry]]
                a0 = a0 + x * load(panel.values, line)
                a1 = a1 + x * load(panel.values, line + n)
                a2 = a2 + x * load(panel.values, line + 2 * n)
                a3 = a3 + x * load(panel.values, line + 3 * n)
            store(tile, at, a0)
            store(tile, at + n, a1)
            store(tile, at + 2 * n, a2)
            store(tile, at + 3 * n, a3)
            continue
        # Start from the distance to the origin, and correct it where the source is not zero.
        for j in range(PANEL_VECTORS):
            total = start = zero if kind == MINIMUM else load(panel.sizes, j * n)
            for entry in range(first, stop):
                x = load_one(rows.values, entry)
                z = load(panel.values, panel.slots[rows.columns[entry]] + j * n)
                total = total + (_distance(kind, x, z) - _distance(kind, zero, z))
            least = start * splat(tile, 64 * rounding_of(tile))  # all that equal rows leave
            store(tile, at + j * n, where_greater(total, least, total, zero))


@lean
def dots_to_squared_distances(
    sources: EncodedRows, ids: np.ndarray, targets: Rows, panel: Panel, tile: np.ndarray
) -> None:
    """For sparse rows. The few pairs whose terms nearly cancel are measured one by one."""
    n, zero, one = lanes(tile), splat(tile, 0), splat(tile, 1)
    for s in range(len(ids)):
        line, own, n_close = tile[s * PANEL_VECTORS * n :], sources.norms[np.uint64(ids[s])], zero
        for at in range(0, PANEL_VECTORS * n, n):
            both = splat(tile, own) + load(panel.norms, at)
            distances = both - splat(tile, 2) * load(line, at)
            least = both * splat(tile, 1 / MOST_CANCELLED)
            n_close = n_close + where_greater(least, distances, one, zero)
            store(line, at, where_greater(least, distances, zero - one, distances))
        for t in range(panel.counts[ROWS] if lane_sum(n_close) else 0):
            if line[t] < 0:
                line[t] = _squared_distance(sources.rows, ids[s], targets, panel, t)


@lean
def _squared_distance(sources: Rows, source: int, targets: Rows, panel: Panel, t: int) -> float:
    """The panel's row t loses each feature that the source has, and then gets them back."""
    column, total = panel.values[t:], 0.0
    for entry in range(sources.starts[source], sources.starts[source + 1]):
        line = panel.slots[sources.columns[entry]]
        total, column[line] = total + (sources.values[entry] - column[line]) ** 2, 0
    for entry in range(targets.starts[panel.ids[t]], targets.starts[panel.ids[t] + 1]):
        line, value = panel.slots[targets.columns[entry]], targets.values[entry]
        total, column[line] = total + value**2 * (column[line] != 0), value
    return total
