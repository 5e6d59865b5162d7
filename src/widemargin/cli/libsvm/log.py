"""The lines that `svm-train` prints for each binary problem, which scripts may parse."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin.arrays import Matrix
from widemargin.estimator import model_of
from widemargin.io.machine import Machine, pair_origins
from widemargin.multiclass import class_pairs


def log_lines(model: Any, X: Any, y: np.ndarray, order: np.ndarray | None) -> Iterator[str]:
    """`order` is LIBSVM's order of a classifier's classes."""
    machine = Machine.of(model_of(model), type(model).__name__)
    if order is None:
        yield from _single_problem(model, machine, X, y)
        return
    quadratics = _quadratic_terms(model, X)
    sizes = np.unique(y, return_counts=True)[1]
    by_class = np.split(np.abs(machine.coefficients), machine.counts.cumsum()[:-1], axis=1)
    firsts, seconds = class_pairs(len(order))
    for pair, sign in zip(*pair_origins(order), strict=True):
        first, second = firsts[pair], seconds[pair]
        sides = by_class[first][second - 1], by_class[second][first]
        alphas, n_rows = np.concatenate(sides), sizes[first] + sizes[second]
        if machine.name == "NuSVC":  # its solution is scaled to that of a C-SVC
            bound = alphas.sum() / (model.nu * n_rows)
            objective, note = quadratics[pair], f"C = {bound:f}"
        else:
            bounds = model.C * model.class_weight_[[first, second]]
            bound = np.repeat(bounds, [len(side) for side in sides])
            objective = quadratics[pair] - alphas.sum()
            is_even = bounds[0] == bounds[1] > 0
            note = f"nu = {alphas.sum() / (bounds[0] * n_rows):f}" if is_even else ""
        yield from _lines(
            model.n_iter_[pair], note, objective, sign * machine.rho[pair], alphas, bound
        )
    yield f"Total nSV = {len(machine.support)}"


def _single_problem(model: Any, machine: Machine, X: Any, y: np.ndarray) -> Iterator[str]:
    alphas, bound, note = np.abs(machine.coefficients[0]), getattr(model, "C", 1.0), ""
    if machine.name == "SVR":
        note = f"nu = {alphas.sum() / (bound * len(y)):f}"
    elif machine.name == "NuSVR" and len(alphas):
        free = machine.support[~_is_bounded(alphas, bound)]  # these lie on the tube's wall
        rows = free if len(free) else machine.support
        distances = np.abs(y[rows] - model.predict(X[rows]))
        note = f"epsilon = {distances.mean() if len(free) else distances.min():f}"
    objective = _quadratic_terms(model, X)[0]
    if machine.name != "OneClassSVM":
        objective -= machine.coefficients[0] @ y[machine.support]
        objective += getattr(model, "epsilon", 0) * alphas.sum()
    yield from _lines(model.n_iter_, note, objective, machine.rho[0], alphas, bound)


def _quadratic_terms(estimator: Any, X: Matrix) -> np.ndarray:
    """½ βᵀKβ of each problem. It may be negative, so the stored ‖w‖ does not always give it."""
    model = model_of(estimator)
    if model.norms is not None and model.norms.all():
        return model.norms**2 / 2
    return model.quadratic_terms(X if model.formula is None else None) / 2


def _is_bounded(alphas: np.ndarray, bound: Any) -> np.ndarray:
    return alphas >= bound * (1 - 1e-9)


def _lines(
    iterations: int, note: str, objective: float, rho: float, alphas: np.ndarray, bound: Any
) -> Iterator[str]:
    yield f"optimization finished, #iter = {iterations}"
    if note:
        yield note
    yield f"obj = {objective + 0.0:f}, rho = {rho + 0.0:f}"
    yield f"nSV = {np.count_nonzero(alphas)}, nBSV = {np.count_nonzero(_is_bounded(alphas, bound))}"
