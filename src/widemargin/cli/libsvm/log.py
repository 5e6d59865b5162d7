"""The lines that `svm-train` prints for each binary problem, which scripts may parse."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin.arrays import normal_form
from widemargin.io.machine import Machine, pair_origins
from widemargin.models.kernel import KernelModel
from widemargin.multiclass import class_pairs
from widemargin.svm.fitting import KernelFit


def log_lines(
    fit: KernelFit, model: KernelModel, machine: Machine, order: np.ndarray | None
) -> Iterator[str]:
    """`order` is LIBSVM's order of a classifier's classes."""
    if order is None:
        yield from _single_problem(fit, model, machine)
        return
    task: Any = fit.task
    quadratics, sizes = _quadratic_terms(fit, model), np.bincount(task.labels)
    by_class = np.split(np.abs(machine.coefficients), machine.counts.cumsum()[:-1], axis=1)
    firsts, seconds = class_pairs(len(order))
    for pair, sign in zip(*pair_origins(order), strict=True):
        first, second = firsts[pair], seconds[pair]
        sides = by_class[first][second - 1], by_class[second][first]
        alphas, n_rows = np.concatenate(sides), sizes[first] + sizes[second]
        if machine.name == "NuSVC":  # its solution is scaled to that of a C-SVC
            bound = alphas.sum() / (task.nu * n_rows)
            objective, note = quadratics[pair], f"C = {bound:f}"
        else:
            bounds = task.C * task.class_weights[[first, second]]
            bound = np.repeat(bounds, [len(side) for side in sides])
            objective = quadratics[pair] - alphas.sum()
            is_even = bounds[0] == bounds[1] > 0
            note = f"nu = {alphas.sum() / (bounds[0] * n_rows):f}" if is_even else ""
        iterations = fit.answers.iterations[pair]
        yield from _lines(iterations, note, objective, sign * machine.rho[pair], alphas, bound)
    yield f"Total nSV = {len(machine.support)}"


def _single_problem(fit: KernelFit, model: KernelModel, machine: Machine) -> Iterator[str]:
    alphas, bound, y, note = np.abs(machine.coefficients[0]), fit.task.C, fit.task.labels, ""
    if machine.name == "SVR":
        note = f"nu = {alphas.sum() / (bound * len(y)):f}"
    elif machine.name == "NuSVR" and len(alphas):
        free = machine.support[~_is_bounded(alphas, bound)]  # these lie on the tube's wall
        rows = free if len(free) else machine.support
        distances = np.abs(y[rows] - model.scores(normal_form(fit.X[rows]), np.ravel))
        note = f"epsilon = {distances.mean() if len(free) else distances.min():f}"
    objective = _quadratic_terms(fit, model)[0]
    if machine.name != "OneClassSVM":
        objective -= machine.coefficients[0] @ y[machine.support]
        objective += getattr(fit.task, "epsilon", 0) * alphas.sum()
    yield from _lines(fit.answers.iterations[0], note, objective, machine.rho[0], alphas, bound)


def _quadratic_terms(fit: KernelFit, model: KernelModel) -> np.ndarray:
    """½ βᵀKβ of each problem. It may be negative, so the stored ‖w‖ does not always give it."""
    if model.norms is not None and model.norms.all():
        return model.norms**2 / 2
    return model.quadratic_terms(np.asarray(fit.X) if model.formula is None else None) / 2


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
