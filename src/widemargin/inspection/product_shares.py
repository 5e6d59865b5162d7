"""Exact Shapley values under a product kernel, K(z, x) = Π_j exp(-cost(z_j, x_j)).

For one support vector z, let a_j and b_j be column j's factor at the row and at a background row.
The column's share of K(z, row) - K(z, background row) is

    (a_j - b_j) ∫₀¹ Π_{l≠j} (b_l + t (a_l - b_l)) dt.

Columns with a = b only scale the others' shares. If d columns differ, the integrand is a
polynomial of degree d - 1, which Gauss-Legendre quadrature integrates exactly with d / 2 nodes.

Fewer often do. All factors lie in [0, 1], so the integrand's k-th derivative is at most S^k, where
S = Σ |a_l - b_l|. The error of n nodes on each of m equal pieces of [0, 1] is therefore at most
(S / m)^2n n!⁴ / ((2n + 1) (2n)!³), and a rule is taken only if that is below float64's rounding.

The products without column j come from running products from both ends. Nothing is divided, so a
factor that underflows does no harm. Each lane of a SIMD vector holds one support vector.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, distinct
from widemargin.formula import Measure
from widemargin.native.jit import helper, inlined, lean
from widemargin.native.rows import Rows, wrap
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import (
    WIDE_VECTORS,
    aligned_zeros,
    exp2,
    lane_sum,
    largest,
    load_wide,
    maximum,
    minimum,
    splat,
    store,
    where_greater,
)

MEASURES = Measure.SQUARED, Measure.ABSOLUTE, Measure.CHI  # the order of `rates`

_LANES = 8 * WIDE_VECTORS
_MOST_NODES = 16
_BLOCK = 24  # columns that stay in the fastest cache while all nodes pass over them
_ROUNDING = 2.0**-53
_MOST_COST = 100.0  # in bits. Beyond it a factor counts for nothing, and a sum would lose digits
_NEGLIGIBLE = 2.0**-80
_ROWS_AT_ONCE, _BACKGROUND_AT_ONCE = 2**19, 2**17  # in entries, which bounds the workspace
_TASK_ROWS, _TASK_CYCLES, _CELL_CYCLES = 16, 3e8, 4


class Cells(NamedTuple):
    """Rows as their cells. A cell is a row's non-zero features in one column."""

    values: np.ndarray
    features: np.ndarray  # of each value
    bounds: np.ndarray  # of each cell in `values`, then the end of the last
    columns: np.ndarray  # of each cell, ascending in a row
    starts: np.ndarray  # of each row among the cells, then the end of the last


class Rules(NamedTuple):
    """Gauss-Legendre rules on [0, 1]. Line n is the one with n nodes."""

    nodes: np.ndarray
    weights: np.ndarray
    reach: np.ndarray  # the largest S at which its error is below rounding


class Workspace(NamedTuple):
    """One thread's memory. Each array of floats has `_LANES` numbers for each entry."""

    panel: np.ndarray  # [feature] the support vectors
    zero_costs: np.ndarray  # [column] the cost of a cell of zeros
    zero_factors: np.ndarray  # [column]
    shares: np.ndarray  # [column] of one row, summed over the background
    row_factors: np.ndarray  # [cell of the row]
    background_factors: np.ndarray  # [cell of the background]
    pairs: np.ndarray  # [differing column, 3] b, a - b, and the integral
    befores: np.ndarray  # [column of a block] the product of the factors before it
    ends: np.ndarray  # [1 + block, node] the product after the current block; those before each
    weights: np.ndarray  # [place in `scores`]
    differing: np.ndarray  # columns
    scores: np.ndarray  # those in which the panel has weights
    score_places: np.ndarray  # [score]


def add_product_shares(
    values: np.ndarray,
    rates: np.ndarray,
    vectors: Matrix,
    weights: sp.csr_array,
    rows: Matrix,
    background: Matrix,
    owners: np.ndarray,
    threads: Threads,
) -> None:
    """Add to values[row, column, score] the shares of Σ weights[vector, score] · K(vector, row).

    K is exp(-rates · `MEASURES`), and `owners` has the column of each feature. A row's values
    depend neither on the threads nor on the other rows.
    """
    weights, rates = weights / background.shape[0], rates * math.log2(math.e)
    for _, typical in _batches(background, _BACKGROUND_AT_ONCE):
        for span, batch in _batches(rows, _ROWS_AT_ONCE):
            _add_batch(values[span], rates, vectors, weights, batch, typical, owners, threads)


def _batches(X: Matrix, entries: int) -> Iterator[tuple[slice, sp.csr_array]]:
    """Spans of rows with about so many entries, each with its rows as CSR."""
    step = max(1, entries * X.shape[0] // max(1, X.size))
    for start in range(0, X.shape[0], step):
        yield slice(start, start + step), sp.csr_array(X[start : start + step])


def _add_batch(
    values: np.ndarray,
    rates: np.ndarray,
    vectors: Matrix,
    weights: sp.csr_array,
    rows: sp.csr_array,
    background: sp.csr_array,
    owners: np.ndarray,
    threads: Threads,
) -> None:
    # Only these need places in the workspace. All other features, and columns, share a last one.
    features = distinct(np.concatenate([rows.indices, background.indices]))
    columns = distinct(owners[features])
    feature_places = _places(features, len(owners))
    column_places = _places(columns, values.shape[1])[owners]

    def cells_of(X: Matrix) -> Cells:
        X = sp.csr_array(X, dtype=np.float64).sorted_indices()
        of_entry, opens = column_places[X.indices], np.ones(X.nnz + 1, bool)
        opens[1:-1] = of_entry[1:] != of_entry[:-1]
        opens[X.indptr] = True
        bounds = np.flatnonzero(opens)
        starts = bounds.searchsorted(X.indptr)
        return Cells(X.data, feature_places[X.indices], bounds, of_entry[bounds[:-1]], starts)

    own, typical, n_rows = cells_of(rows), cells_of(background), len(values)
    step = min(_TASK_ROWS, -(-n_rows // threads.count))
    pair_cells = len(typical.columns) + len(own.columns) * background.shape[0] / n_rows
    cycles = _CELL_CYCLES * pair_cells + background.nnz + len(columns)  # for a row and a vector
    most = min(_TASK_CYCLES / (step * cycles + 1), 2**20 * vectors.shape[0] / (vectors.size + 1))
    chunk = _LANES * (int(most) // _LANES + 1)
    for start in range(0, vectors.shape[0], chunk):
        part = wrap(weights[start : start + chunk])
        cells = cells_of(vectors[start : start + chunk]), own, typical
        job = step, rates, _rules(), *cells, part, len(features), columns.astype(np.int64), values
        threads.run(_add_shares, -(-n_rows // step), cycles * n_rows * part.height, *job)


def _places(chosen: np.ndarray, count: int) -> np.ndarray:
    places = np.full(count, len(chosen), np.int64)
    places[chosen] = np.arange(len(chosen))
    return places


@functools.cache
def _rules() -> Rules:
    nodes, weights = np.zeros((2, _MOST_NODES + 1, _MOST_NODES))
    reach = np.zeros(_MOST_NODES + 1)
    for n in range(1, _MOST_NODES + 1):
        points, masses = np.polynomial.legendre.leggauss(n)
        nodes[n, :n], weights[n, :n] = (points + 1) / 2, masses / 2
        constant = math.factorial(n) ** 4 / ((2 * n + 1) * math.factorial(2 * n) ** 3)
        reach[n] = (_ROUNDING / constant) ** (1 / (2 * n))
    return Rules(nodes, weights, reach)


@task_loop
def _add_shares(
    tickets: np.ndarray,
    step: int,
    rates: np.ndarray,
    rules: Rules,
    vectors: Cells,
    rows: Cells,
    background: Cells,
    weights: Rows,
    n_features: int,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """A task is `step` rows, which share the background's factors at each panel of vectors."""
    space = _new_workspace(rows, background, n_features, len(columns), weights.width)
    n_vectors, n_typical = len(vectors.starts) - 1, len(background.starts) - 1
    is_typical = np.zeros(len(columns), np.bool_)
    for column in background.columns:
        is_typical[column] = True
    for task in draw_tickets(tickets):
        for first in range(0, n_vectors, _LANES):
            stop = min(n_vectors, first + _LANES)
            total = _load_panel(rates, vectors, first, stop, space)
            scores = space.scores[: _load_weights(weights, first, stop, space)]
            _fill_factors(rates, background, 0, n_typical, space, space.background_factors)
            for row in range(task * step, min(len(values), (task + 1) * step)):
                rest = total - _fill_factors(rates, rows, row, row + 1, space, space.row_factors)
                for other in range(n_typical):
                    _add_pair(rules, rows, row, background, other, rest, space)
                for column in range(len(columns)):
                    if is_typical[column]:
                        _collect(space, column, scores, values[row, columns[column]])
                for column in rows.columns[rows.starts[row] : rows.starts[row + 1]]:
                    if not is_typical[column]:
                        _collect(space, column, scores, values[row, columns[column]])
            _clear_panel(vectors, first, stop, space)


@helper
def _new_workspace(
    rows: Cells, background: Cells, n_features: int, n_columns: int, n_scores: int
) -> Workspace:
    like, longest = rows.values, _most_cells(rows)
    most_differing = min(n_columns, longest + _most_cells(background))
    return Workspace(
        aligned_zeros(like, _LANES * (n_features + 1), 0),
        aligned_zeros(like, _LANES * (n_columns + 1), 0),
        aligned_zeros(like, 0, _LANES * n_columns),
        aligned_zeros(like, _LANES * n_columns, 0),
        aligned_zeros(like, 0, _LANES * longest),
        aligned_zeros(like, 0, _LANES * len(background.columns)),
        aligned_zeros(like, 0, _LANES * 3 * most_differing),
        aligned_zeros(like, 0, _LANES * _BLOCK),
        aligned_zeros(like, 0, _LANES * _MOST_NODES * (most_differing // _BLOCK + 2)),
        aligned_zeros(like, 0, _LANES * n_scores),
        np.empty(most_differing, np.uint64),
        np.zeros(n_scores, np.uint64),
        np.zeros(n_scores, np.int64),
    )


@lean
def _most_cells(cells: Cells) -> int:
    most = 0
    for row in range(len(cells.starts) - 1):
        most = max(most, cells.starts[row + 1] - cells.starts[row])
    return most


@inlined
def _cost(rates: np.ndarray, z: Any, x: Any) -> Any:
    """-log₂ of one feature's factor."""
    gap = maximum(z - x, x - z)
    rate = splat(z, rates[0]) * gap + splat(z, rates[1])
    if rates[2]:
        rate = rate + splat(z, rates[2]) * gap / maximum(z + x, splat(z, 1e-300))
    return minimum(rate * gap, splat(z, _MOST_COST))


@lean
def _load_panel(rates: np.ndarray, vectors: Cells, first: int, stop: int, space: Workspace) -> Any:
    """Spread these vectors over the lanes. Returns the cost of a row of zeros."""
    totals, like = space.panel[-_LANES:], load_wide(space.panel, 0)
    store(totals, 0, splat(like, 0))
    for lane in range(stop - first):
        total = 0.0
        for cell in range(vectors.starts[first + lane], vectors.starts[first + lane + 1]):
            for k in range(vectors.bounds[cell], vectors.bounds[cell + 1]):
                z = vectors.values[k]
                space.panel[vectors.features[k] * _LANES + lane] = z
                cost = largest(_cost(rates, splat(like, z), splat(like, 0)))
                space.zero_costs[vectors.columns[cell] * _LANES + lane] += cost
                total += cost
        totals[lane] = total  # in the place of the features that no row has
    return load_wide(totals, 0)


@lean
def _load_weights(weights: Rows, first: int, stop: int, space: Workspace) -> int:
    """Spread these vectors' weights over the lanes. Returns in how many scores they have any."""
    count = 0
    for lane in range(stop - first):
        for k in range(weights.starts[first + lane], weights.starts[first + lane + 1]):
            score = weights.columns[k]
            place = space.score_places[score]
            if place >= count or space.scores[place] != score:  # left from an earlier panel
                place, count = count, count + 1
                space.score_places[score], space.scores[place] = place, score
                store(space.weights, place * _LANES, splat(load_wide(space.panel, 0), 0))
            space.weights[place * _LANES + lane] = weights.values[k]
    return count


@lean
def _clear_panel(vectors: Cells, first: int, stop: int, space: Workspace) -> None:
    for lane in range(stop - first):
        for cell in range(vectors.starts[first + lane], vectors.starts[first + lane + 1]):
            space.zero_costs[vectors.columns[cell] * _LANES + lane] = 0
            for k in range(vectors.bounds[cell], vectors.bounds[cell + 1]):
                space.panel[vectors.features[k] * _LANES + lane] = 0


@lean
def _fill_factors(
    rates: np.ndarray, cells: Cells, first: int, stop: int, space: Workspace, out: np.ndarray
) -> Any:
    """The factor of each cell of these rows. Returns what zeros would cost in their places."""
    total = zero = splat(load_wide(space.panel, 0), 0)
    for cell in range(cells.starts[first], cells.starts[stop]):
        at = cells.columns[cell] * _LANES
        elsewhere = zero_cost = load_wide(space.zero_costs, at)
        here = zero
        for k in range(cells.bounds[cell], cells.bounds[cell + 1]):
            z = load_wide(space.panel, cells.features[k] * _LANES)
            elsewhere = elsewhere - _cost(rates, z, zero)
            here = here + _cost(rates, z, splat(z, cells.values[k]))
        factor = exp2(zero - here - maximum(elsewhere, zero))
        store(out, (cell - cells.starts[first]) * _LANES, factor)
        store(space.zero_factors, at, exp2(zero - zero_cost))
        total = total + zero_cost
    return total


@lean
def _add_pair(
    rules: Rules, rows: Cells, row: int, background: Cells, other: int, rest: Any, space: Workspace
) -> None:
    """Add the shares of a row against a background row. `rest` is the cost of the row's zeros."""
    pairs, zero, none = space.pairs, splat(rest, 0), len(space.shares)
    common = one = splat(rest, 1)
    spread, count = zero, 0
    first, i_stop = rows.starts[row], rows.starts[row + 1]
    i, j, j_stop = first, background.starts[other], background.starts[other + 1]
    while i < i_stop or j < j_stop:
        mine = rows.columns[np.uint64(i)] if i < i_stop else none
        theirs = background.columns[np.uint64(j)] if j < j_stop else none
        column = min(mine, theirs)
        if mine == column:
            a, i = load_wide(space.row_factors, (i - first) * _LANES), i + 1
        else:
            a = load_wide(space.zero_factors, column * _LANES)
            rest = rest - load_wide(space.zero_costs, column * _LANES)
        if theirs == column:
            b, j = load_wide(space.background_factors, j * _LANES), j + 1
        else:
            b = load_wide(space.zero_factors, column * _LANES)
        size = maximum(a, b) - minimum(a, b)
        at, space.differing[np.uint64(count)] = 3 * _LANES * count, column
        store(pairs, at, b)
        store(pairs, at + _LANES, a - b)
        store(pairs, at + 2 * _LANES, zero)
        gap = largest(size)  # a branch on it would often be mispredicted
        common = common * where_greater(splat(a, gap), zero, one, a)
        spread, count = spread + size, count + (gap > 0)
    common = common * exp2(minimum(zero - rest, zero))
    _integrate(rules, largest(spread), common, count, space)
    for k in range(count):
        at, to = 3 * _LANES * k, space.differing[k] * _LANES
        share = load_wide(pairs, at + _LANES) * load_wide(pairs, at + 2 * _LANES)
        store(space.shares, to, load_wide(space.shares, to) + share)


@inlined
def _integrate(rules: Rules, spread: float, common: Any, count: int, space: Workspace) -> None:
    """Set each differing column's integral, times `common`. `spread` is S."""
    n = 1
    while 2 * n < count and rules.reach[n] < spread and n < _MOST_NODES:
        n += 1
    pieces = 1 if 2 * n >= count else int(spread / rules.reach[n]) + 1
    pairs, ends, width = space.pairs, space.ends, 1 / pieces
    n_blocks, row = (count + _BLOCK - 1) // _BLOCK, n * _LANES
    for piece in range(pieces):
        if n == _MOST_NODES and _vanishes(common, piece * width, width, count, pairs):
            continue
        for node in range(n):
            store(ends, node * _LANES, splat(common, rules.weights[n, node] * width))
            store(ends, row + node * _LANES, common)
        for block in range(1, n_blocks):
            for node in range(n):
                t = splat(common, (piece + rules.nodes[n, node]) * width)
                before = load_wide(ends, block * row + node * _LANES)
                for k in range((block - 1) * _BLOCK, block * _BLOCK):
                    before = before * _factor(pairs, k, t)
                store(ends, (block + 1) * row + node * _LANES, before)
        for block in range(n_blocks, 0, -1):
            first, stop = (block - 1) * _BLOCK, min(count, block * _BLOCK)
            for node in range(n):
                t = splat(common, (piece + rules.nodes[n, node]) * width)
                before = load_wide(ends, block * row + node * _LANES)
                for k in range(first, stop):
                    store(space.befores, (k - first) * _LANES, before)
                    before = before * _factor(pairs, k, t)
                after = load_wide(ends, node * _LANES)
                for k in range(stop - 1, first - 1, -1):
                    others = after * load_wide(space.befores, (k - first) * _LANES)
                    at = (3 * k + 2) * _LANES
                    store(pairs, at, load_wide(pairs, at) + others)
                    after = after * _factor(pairs, k, t)
                store(ends, node * _LANES, after)


@inlined
def _factor(pairs: np.ndarray, k: int, t: Any) -> Any:
    return load_wide(pairs, 3 * k * _LANES) + t * load_wide(pairs, (3 * k + 1) * _LANES)


@inlined
def _vanishes(common: Any, start: float, width: float, count: int, pairs: np.ndarray) -> bool:
    """Whether a piece adds nothing: it adds at most the product of the factors' largest values."""
    low, high = splat(common, start), splat(common, start + width)
    for k in range(count):
        common = common * maximum(_factor(pairs, k, low), _factor(pairs, k, high))
        if largest(common) < _NEGLIGIBLE:
            return True
    return False


@inlined
def _collect(space: Workspace, column: int, scores: np.ndarray, out: np.ndarray) -> None:
    """Move a column's shares into its value for each score."""
    shares = load_wide(space.shares, column * _LANES)
    for k in range(len(scores)):
        out[scores[k]] += lane_sum(shares * load_wide(space.weights, k * _LANES))
    store(space.shares, column * _LANES, splat(shares, 0))
