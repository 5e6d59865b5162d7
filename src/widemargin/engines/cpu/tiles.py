"""Tiles of kernel values: a formula applied to the measures between sources and a panel."""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.engines.cpu import panels
from widemargin.engines.cpu.panels import PANEL_VECTORS, TILE_SOURCES, Panel, Rows
from widemargin.engines.cpu.vector import exp2, lanes, load, minimum, splat, store
from widemargin.native.jit import helper, lean
from widemargin.problems.formula import Form, Formula

LOG2_E = math.log2(math.e)
TILE_VECTORS = TILE_SOURCES * PANEL_VECTORS

# A program has a line for each factor: its measure, its function, their parameters, the weight of
# the term that it opens (or 0), and whether it closes its term.
MEASURE, FUNCTION, GAMMA, COEF0, DEGREE, OPENS, CLOSES = range(7)
NOTHING, POWER, TANH, GAUSSIAN, DECAY = range(5)
_STEPS = {
    Form.LINEAR: (panels.DOT, NOTHING),
    Form.POLYNOMIAL: (panels.DOT, POWER),
    Form.SIGMOID: (panels.DOT, TANH),
    Form.RBF: (panels.DOT, GAUSSIAN),
    Form.LAPLACIAN: (panels.ABSOLUTE, DECAY),
    Form.CHI_SQUARED: (panels.CHI, DECAY),
}


def compile_formula(formula: Formula, by_differences: bool) -> np.ndarray:
    """`by_differences` has RBF subtract rows, slower than ‖x‖² + ‖z‖² - 2 x·z but exact."""
    steps = _STEPS | ({Form.RBF: (panels.SQUARED, DECAY)} if by_differences else {})
    return np.array(
        [
            (*steps[factor.form], *factor[1:], weight * (i == 0), i == len(factors) - 1)
            for weight, factors in formula.terms
            for i, factor in enumerate(factors)
        ],
        np.float64,
    )


class Bench(NamedTuple):
    """One thread's working memory."""

    panel: Panel
    tile: np.ndarray
    term: np.ndarray
    factor: np.ndarray


@helper
def aligned_zeros(like: np.ndarray, size: int, unset: int) -> np.ndarray:
    """Zeros, and then `unset` more elements. A vector across two cache lines costs two loads."""
    spare = np.empty(size + unset + lanes(like), like.dtype)
    skip = -(spare.ctypes.data // spare.itemsize) % np.uint64(lanes(like))
    room = spare[np.intp(skip) :][: size + unset]
    for i in range(size):
        room[i] = 0
    return room


@helper
def new_bench(targets: Rows) -> Bench:
    like = targets.values
    width = PANEL_VECTORS * lanes(like)
    tile = TILE_SOURCES * width
    # A sparse panel may be vast, but clears the little that it uses.
    unset = targets.panel_depth * width if targets.n_slots else 0
    room = aligned_zeros(like, 3 * tile + (targets.panel_depth + 3) * width - unset, unset)
    rest = room[3 * tile :]
    panel = Panel(
        rest[2 * width :],
        rest[:width],
        rest[width : 2 * width],
        np.zeros(targets.n_slots, np.uint32),
        np.zeros(width + 1, np.int64),
    )
    return Bench(panel, room[:tile], room[tile : 2 * tile], room[2 * tile : 3 * tile])


@lean
def load_panel(targets: Rows, ids: np.ndarray, panel: Panel) -> None:
    panels.pack(targets, ids, panel)
    for t in range(len(ids)):
        panel.members[t] = ids[t]
        panel.norms[t] = targets.norms[ids[t]]
    panel.members[-1] = len(ids)


@lean
def fill_tile(program: np.ndarray, sources: Rows, ids: np.ndarray, bench: Bench) -> None:
    """Set bench.tile[s, t] to the kernel value of source ids[s] and the panel's row t."""
    tile, n = bench.tile, lanes(bench.tile)
    plain = len(program) == 1 and program[0, OPENS] == 1
    opening = True
    for number in range(len(program)):
        line, out = program[number], tile if plain else bench.factor
        panels.measure(int(line[MEASURE]), sources, ids, bench.panel, out)
        if line[FUNCTION] == GAUSSIAN:
            _gaussian(line[GAMMA], sources.norms, ids, bench.panel.norms, out)
        elif line[FUNCTION] != NOTHING:
            _apply(line, len(ids) * PANEL_VECTORS, out)
        if plain:
            return
        for i in range(len(ids) * PANEL_VECTORS):
            so_far = splat(tile, line[OPENS]) if line[OPENS] else load(bench.term, i * n)
            term = so_far * load(out, i * n)
            store(bench.term, i * n, term)
            if line[CLOSES]:
                store(tile, i * n, term if opening else term + load(tile, i * n))
        opening = opening and not line[CLOSES]


@lean
def _gaussian(gamma: float, norms: Any, ids: Any, panel_norms: Any, tile: Any) -> None:
    n = lanes(tile)
    rate, twice, zero = splat(tile, gamma * LOG2_E), splat(tile, 2 * gamma * LOG2_E), splat(tile, 0)
    for s in range(len(ids)):
        own = splat(tile, gamma * LOG2_E * norms[ids[s]])
        for j in range(PANEL_VECTORS):
            at = (s * PANEL_VECTORS + j) * n
            exponent = twice * load(tile, at) - (own + rate * load(panel_norms, j * n))
            store(tile, at, exp2(minimum(exponent, zero)))


@lean
def _apply(line: Any, n_vectors: int, tile: Any) -> None:
    n, function, degree = lanes(tile), line[FUNCTION], int(line[DEGREE])
    gamma, coef0, one = splat(tile, line[GAMMA]), splat(tile, line[COEF0]), splat(tile, 1)
    for i in range(n_vectors):
        x = gamma * load(tile, i * n) + coef0
        if function == DECAY:
            value = exp2(minimum(x * splat(x, -LOG2_E), splat(x, 0)))
        elif function == TANH:
            growth = exp2(minimum(x * splat(x, 2 * LOG2_E), splat(x, 100)))
            value = (growth - one) / (growth + one)
        else:
            value, left = one, degree
            while left:
                if left & 1:
                    value = value * x
                x, left = x * x, left >> 1
        store(tile, i * n, value)
