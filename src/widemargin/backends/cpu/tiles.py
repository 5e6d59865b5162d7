"""Tiles of kernel values: a formula applied to the measures between sources and a panel."""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.backends.cpu import panels
from widemargin.backends.cpu.panels import PANEL_VECTORS, TILE_SOURCES, EncodedRows, Panel
from widemargin.formula import Factor, Formula, Measure, Profile
from widemargin.native.jit import helper, inlined, lean
from widemargin.native.rows import Rows
from widemargin.native.vector import (
    WIDE_VECTORS,
    aligned_zeros,
    exp2,
    lanes,
    load,
    load_wide,
    maximum,
    minimum,
    splat,
    square_root,
    store,
    where_greater,
)

LOG2_E = math.log2(math.e)

# A program has a line for each factor: its measure, its function, their parameters, the weight of
# the term that it opens (or 0), and whether it closes its term. A normalizer's DEGREE is
# the number of its line of scales.
MEASURE, FUNCTION, GAMMA, COEF0, DEGREE, OPENS, CLOSES = range(7)
NOTHING, POWER, TANH, GAUSSIAN, DECAY, MATERN, TANIMOTO = range(7)
_MEASURES = {
    Measure.DOT: panels.DOT,
    Measure.SQUARED: panels.SQUARED,
    Measure.ABSOLUTE: panels.ABSOLUTE,
    Measure.CHI: panels.CHI,
    Measure.MINIMUM: panels.MINIMUM,
    Measure.SCALES: panels.SCALES,
}
_FUNCTIONS = {
    Profile.IDENTITY: NOTHING,
    Profile.POWER: POWER,
    Profile.TANH: TANH,
    Profile.DECAY: DECAY,
    Profile.MATERN: MATERN,
}


def compile_formula(formula: Formula, by_differences: bool) -> np.ndarray:
    """`by_differences` has RBF subtract rows, where ‖x‖² + ‖z‖² - 2 x·z would lose digits."""

    def steps(factor: Factor) -> tuple[int, int]:
        if factor.form[:2] == (Measure.TANIMOTO, Profile.IDENTITY):
            return panels.DOT, TANIMOTO
        if factor.form.measure not in _MEASURES or factor.form.profile not in _FUNCTIONS:
            raise NotImplementedError(f"The CPU backend cannot compute a {factor.name} kernel.")
        plain = _MEASURES[factor.form.measure], _FUNCTIONS[factor.form.profile]
        if plain == (panels.SQUARED, DECAY) and not factor.coef0:
            return panels.SQUARED if by_differences else panels.DOT, GAUSSIAN
        return plain

    def parameters(factor: Factor) -> tuple[float, float, int]:
        degree = formula.normalized_parts.index(factor.inner) if factor.inner else factor.degree
        return factor.gamma, factor.coef0, degree

    return np.array(
        [
            (*steps(factor), *parameters(factor), weight * (i == 0), i == len(factors) - 1)
            for weight, factors in formula.terms
            for i, factor in enumerate(factors)
        ],
        np.float64,
    )


def is_of_products(program: np.ndarray) -> bool:
    """Whether it needs nothing of the rows but their dot products, norms and scales."""
    return {panels.DOT, panels.SCALES}.issuperset(program[:, MEASURE].tolist())


def is_of_one_product(program: np.ndarray) -> bool:
    return is_of_products(program) and len(program) == 1 and program[0, OPENS] == 1


def is_gaussian(program: np.ndarray) -> bool:
    """Whether it is the plain RBF kernel, by way of dot products."""
    return is_of_one_product(program) and program[0, FUNCTION] == GAUSSIAN


class TileWorkspace(NamedTuple):
    """One thread's working memory."""

    targets: Rows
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
    first = 3 * tile + len(targets.scales) * width
    room = aligned_zeros(like, first + (targets.panel_depth + 3) * width - unset, unset)
    rest = room[first:]
    panel = Panel(
        rest[2 * width :],
        rest[:width],
        room[3 * tile : first],
        rest[width : 2 * width],
        np.zeros(targets.n_slots, np.uint32),
        np.empty(targets.panel_depth + 2 if targets.n_slots else 0, np.uint32),
        np.empty(width if targets.n_slots else 0, np.int64),
        np.zeros(3, np.int64),
    )
    tiles = room[:tile], room[tile : 2 * tile], room[2 * tile : 3 * tile]
    return TileWorkspace(targets.rows, panel, *tiles)


@lean
def load_panel(targets: EncodedRows, ids: np.ndarray, panel: Panel) -> None:
    if targets.n_slots:
        panels.pack_sparse(targets.rows, ids, panel)
    else:
        panels.pack_dense(targets.rows, ids, panel)
    for t in range(len(ids)):
        panel.norms[t] = targets.norms[np.uint64(ids[t])]
    for part in range(len(targets.scales)):
        for t in range(len(ids)):
            panel.scales[part * len(panel.norms) + t] = targets.scales[part, ids[t]]
    panel.counts[panels.ROWS] = len(ids)


@inlined
def _measure(kind: int, sources: EncodedRows, ids: np.ndarray, workspace: Any, out: Any) -> None:
    panel = workspace.panel
    if sources.n_slots:
        panels.measure_sparse(kind, sources.rows, ids, panel, out)
        if kind == panels.SQUARED:
            panels.dots_to_squared_distances(sources, ids, workspace.targets, panel, out)
    else:
        panels.measure_dense(kind, sources, ids, panel, out)


@lean
def fill_tile(
    program: np.ndarray, sources: EncodedRows, ids: np.ndarray, workspace: TileWorkspace
) -> None:
    """Set workspace.tile[s, t] to the kernel value of source ids[s] and the panel's row t."""
    tile, n = workspace.tile, lanes(workspace.tile)
    plain = _is_plain(program)
    opening = True
    for number in range(len(program)):
        line, out = program[number], tile if plain else workspace.factor
        if line[MEASURE] == panels.SCALES:
            _fill_scales(int(line[DEGREE]), sources.scales, ids, workspace.panel, out)
        else:
            _measure(int(line[MEASURE]), sources, ids, workspace, out)
        if line[FUNCTION] == GAUSSIAN:
            _apply_gaussian(line, sources.norms, ids, workspace.panel, out)
        elif line[FUNCTION] == TANIMOTO:
            for s in range(len(ids)):
                own, dots = sources.norms[np.uint64(ids[s])], out[s * PANEL_VECTORS * n :]
                _apply_tanimoto(own, workspace.panel.norms, PANEL_VECTORS * n, dots)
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
def sum_tile(
    program: np.ndarray, sources: EncodedRows, ids: Any, weights: Any, workspace: TileWorkspace
) -> None:
    """Set workspace.term[t] to Σ weights[s] · K(source ids[s], the panel's row t).

    Sums stay in the tile's precision for one tile only, which bounds their rounding.
    """
    tile, panel, scalars = workspace.tile, workspace.panel, workspace.factor
    (slope, rate), width = _exponent_rates(program[0]), PANEL_VECTORS * lanes(tile)
    is_fused = _is_plain(program) and program[0, FUNCTION] == GAUSSIAN
    if is_fused:
        _measure(int(program[0, MEASURE]), sources, ids, workspace, tile)
    else:
        fill_tile(program, sources, ids, workspace)
    for s in range(len(ids)):
        scalars[2 * s], scalars[2 * s + 1] = weights[s], rate * sources.norms[np.uint64(ids[s])]
    step = WIDE_VECTORS * lanes(tile)
    for first in range(0, min(width, panel.counts[panels.ROWS]), step):
        others = load_wide(panel.norms, first)
        others, total = splat(others, rate) * others, splat(others, 0)
        if is_fused:
            for s in range(len(ids)):
                measures = load_wide(tile, s * width + first)
                values = _gaussian(slope, measures, scalars[2 * s + 1], others)
                total = total + splat(total, scalars[2 * s]) * values
        else:
            for s in range(len(ids)):
                total = total + splat(total, scalars[2 * s]) * load_wide(tile, s * width + first)
        store(workspace.term, first, total)


@inlined
def _is_plain(program: np.ndarray) -> bool:
    return len(program) == 1 and program[0, OPENS] == 1


@inlined
def _exponent_rates(factor: Any) -> tuple[float, float]:
    """A Gaussian is 2 ** (slope · measure - rate ‖x‖² - rate ‖z‖²). These are slope and rate."""
    rate = factor[GAMMA] * LOG2_E
    return (2 * rate, rate) if factor[MEASURE] == panels.DOT else (-rate, 0.0)


@inlined
def _gaussian(slope: float, measures: Any, own: float, others: Any) -> Any:
    """`own` is rate ‖x‖², and `others` is rate ‖z‖²."""
    return exp2(splat(measures, slope) * measures - (splat(measures, own) + others))


@lean
def _apply_gaussian(factor: Any, norms: Any, ids: Any, panel: Panel, tile: Any) -> None:
    (slope, rate), width = _exponent_rates(factor), PANEL_VECTORS * lanes(tile)
    for first in range(0, panel.counts[panels.ROWS], WIDE_VECTORS * lanes(tile)):
        others = load_wide(panel.norms, first)
        others, one = splat(others, rate) * others, splat(others, 1)
        for s in range(len(ids)):
            at, own = s * width + first, rate * norms[np.uint64(ids[s])]
            store(tile, at, minimum(_gaussian(slope, load_wide(tile, at), own, others), one))


@inlined
def _apply_tanimoto(own: float, norms: Any, count: int, dots: Any) -> None:
    zero, one = splat(dots, 0), splat(dots, 1)
    for at in range(0, count, lanes(dots)):
        shared = load(dots, at)
        either = splat(dots, own) + load(norms, at) - shared
        store(dots, at, where_greater(either, zero, shared / either, one))


@lean
def _fill_scales(part: int, scales: Any, ids: Any, panel: Panel, tile: Any) -> None:
    n, width = lanes(tile), len(panel.norms)
    for s in range(len(ids)):
        own = splat(tile, scales[part, ids[s]])
        for at in range(0, width, n):
            store(tile, s * width + at, own * load(panel.scales, part * width + at))


@inlined
def scaled_norm(factor: Any, squared_norm: float) -> float:
    return factor[GAMMA] * LOG2_E * squared_norm if factor[FUNCTION] == GAUSSIAN else squared_norm


@lean
def apply_to_line(factor: Any, own: float, norms: Any, count: int, dots: Any) -> None:
    """Turn one row's dot products into a factor's values. `own` and `norms` are `scaled_norm`s."""
    n, slope = lanes(dots), _exponent_rates(factor)[0]
    if factor[FUNCTION] == GAUSSIAN:
        for at in range(0, count, WIDE_VECTORS * n):
            values = _gaussian(slope, load_wide(dots, at), own, load_wide(norms, at))
            store(dots, at, minimum(values, splat(values, 1)))
    elif factor[FUNCTION] == TANIMOTO:
        _apply_tanimoto(own, norms, count, dots)
    elif factor[FUNCTION] != NOTHING:
        _apply(factor, (count + n - 1) // n, dots)


@lean
def _apply(line: Any, n_vectors: int, tile: Any) -> None:
    n, function, degree = lanes(tile), line[FUNCTION], int(line[DEGREE])
    like = load_wide(tile, 0)
    gamma, coef0, one = splat(like, line[GAMMA]), splat(like, line[COEF0]), splat(like, 1)
    for i in range(0, n_vectors, WIDE_VECTORS):
        x = gamma * load_wide(tile, i * n) + coef0
        if function == DECAY:
            value = exp2(minimum(x * splat(x, -LOG2_E), splat(x, 0)))
        elif function == MATERN:
            r = square_root(minimum(maximum(x, splat(x, 0)), splat(x, 1e6)))
            rising = one + r * (splat(r, 1.0 * (degree > 1)) + r * splat(r, (degree > 3) / 3))
            value = rising * exp2(r * splat(r, -LOG2_E))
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
