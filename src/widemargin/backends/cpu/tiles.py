"""Tiles of kernel values: a formula applied to the measures between sources and a panel."""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.backends.cpu import panels
from widemargin.backends.cpu.panels import PANEL_VECTORS, TILE_SOURCES, EncodedRows, Panel
from widemargin.formula import Factor, Formula, Measure, Profile
from widemargin.native.jit import helper, lean
from widemargin.native.vector import aligned_zeros, exp2, lanes, load, minimum, splat, store

LOG2_E = math.log2(math.e)

# A program has a line for each factor: its measure, its function, their parameters, the weight of
# the term that it opens (or 0), and whether it closes its term.
MEASURE, FUNCTION, GAMMA, COEF0, DEGREE, OPENS, CLOSES = range(7)
NOTHING, POWER, TANH, GAUSSIAN, DECAY = range(5)
_MEASURES = {
    Measure.DOT: panels.DOT,
    Measure.SQUARED: panels.SQUARED,
    Measure.ABSOLUTE: panels.ABSOLUTE,
    Measure.CHI: panels.CHI,
}
_FUNCTIONS = {
    Profile.IDENTITY: NOTHING,
    Profile.POWER: POWER,
    Profile.TANH: TANH,
    Profile.DECAY: DECAY,
}


def compile_formula(formula: Formula, by_differences: bool) -> np.ndarray:
    """`by_differences` has RBF subtract rows, slower than ‖x‖² + ‖z‖² - 2 x·z but exact."""

    def steps(factor: Factor) -> tuple[int, int]:
        if factor.form.measure not in _MEASURES or factor.form.profile not in _FUNCTIONS:
            raise NotImplementedError(f"The CPU backend cannot compute a {factor.name} kernel.")
        plain = _MEASURES[factor.form.measure], _FUNCTIONS[factor.form.profile]
        is_expanded = plain == (panels.SQUARED, DECAY) and not (by_differences or factor.coef0)
        return (panels.DOT, GAUSSIAN) if is_expanded else plain

    return np.array(
        [
            (*steps(factor), *factor[1:], weight * (i == 0), i == len(factors) - 1)
            for weight, factors in formula.terms
            for i, factor in enumerate(factors)
        ],
        np.float64,
    )


class TileWorkspace(NamedTuple):
    """One thread's working memory."""

    panel: Panel
    tile: np.ndarray
    term: np.ndarray
    factor: np.ndarray


@helper
def new_workspace(targets: EncodedRows) -> TileWorkspace:
    like = targets.rows.values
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
    return TileWorkspace(panel, room[:tile], room[tile : 2 * tile], room[2 * tile : 3 * tile])


@lean
def load_panel(targets: EncodedRows, ids: np.ndarray, panel: Panel) -> None:
    if targets.n_slots:
        panels.pack_sparse(targets.rows, ids, panel)
    else:
        panels.pack_dense(targets.rows, ids, panel)
    for t in range(len(ids)):
        panel.members[t] = ids[t]
        panel.norms[t] = targets.norms[ids[t]]
    panel.members[-1] = len(ids)


@lean
def fill_tile(
    program: np.ndarray, sources: EncodedRows, ids: np.ndarray, workspace: TileWorkspace
) -> None:
    """Set workspace.tile[s, t] to the kernel value of source ids[s] and the panel's row t."""
    tile, n = workspace.tile, lanes(workspace.tile)
    plain = len(program) == 1 and program[0, OPENS] == 1
    opening = True
    for number in range(len(program)):
        line, out = program[number], tile if plain else workspace.factor
        if sources.n_slots:
            panels.measure_sparse(int(line[MEASURE]), sources.rows, ids, workspace.panel, out)
        else:
            panels.measure_dense(int(line[MEASURE]), sources.rows, ids, workspace.panel, out)
        if line[FUNCTION] == GAUSSIAN:
            _gaussian(line[GAMMA], sources.norms, ids, workspace.panel.norms, out)
        elif line[FUNCTION] != NOTHING:
            _apply(line, len(ids) * PANEL_VECTORS, out)
        if plain:
            return
        for i in range(len(ids) * PANEL_VECTORS):
            so_far = splat(tile, line[OPENS]) if line[OPENS] else load(workspace.term, i * n)
            term = so_far * load(out, i * n)
            store(workspace.term, i * n, term)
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
        else:  # POWER
            value, left = one, degree
            while left:
                if left & 1:
                    value = value * x
                x, left = x * x, left >> 1
        store(tile, i * n, value)
