"""Minimise J(a) by steps a ← a - Δ. With g the gradient and H the Hessian at a, step k is

gradient descent, constant    Δ = step·g
gradient descent, 1/k         Δ = (step / k)·g
gradient descent, optimal     Δ = (‖g‖² / gᵀHg)·g
Newton-Raphson                Δ = H⁻¹g
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin.arguments import check_choice, check_number
from widemargin.descent.criteria import Criterion
from widemargin.descent.derivatives import Derivatives, Function

# A path has diverged when it is this many times farther out than it began: uphill, or at all.
FAR_UPHILL, FAR = 1e12, 1e100
AT_ZERO = 1e-4  # of the start's length

MESSAGES = {
    "converged": "The step fell under the threshold.",
    "max_iter": "The step was still over the threshold after max_iter steps.",
    "diverged": (
        "The path diverged: the step is too long, or the function has no minimum this way. "
        "Shorten the step, or start elsewhere."
    ),
    "singular_hessian": (
        "The Hessian is singular, so this step is undefined. Use gradient descent with a constant "
        "or 1/k step."
    ),
    "negative_curvature": (
        "The function curves downwards here, so its quadratic approximation has no minimum. "
        "Start elsewhere, or use a constant step."
    ),
    "zero_vector": (
        "The path ended at the all-zero vector, which minimises this criterion but classifies "
        "nothing. Start elsewhere, or give the criterion a margin."
    ),
}


@dataclass(frozen=True, eq=False)
class Descent:
    """Where a descent went, and why it ended. Every number in it is finite.

    Attributes
    ----------
    path : ndarray of shape (steps + 1, variables)
        The start, and the point after each step.
    values : ndarray of shape (steps + 1,)
        The function at each of those points.
    status : str
        "converged", "max_iter", "diverged", "singular_hessian", "negative_curvature" or
        "zero_vector".
    """

    path: np.ndarray = field(repr=False)
    values: np.ndarray = field(repr=False)
    status: str

    @property
    def point(self) -> np.ndarray:
        """The last point."""
        return self.path[-1]

    @property
    def n_steps(self) -> int:
        """The number of steps taken."""
        return len(self.path) - 1

    @property
    def message(self) -> str:
        """The status in words, with what to try."""
        return MESSAGES[self.status]


class _Stop(Exception):
    """Carries the status that ends a descent."""


def minimize(
    function: Function,
    start: Any,
    *,
    method: str = "gradient",
    step: float = 0.1,
    schedule: str = "constant",
    gradient: Function | None = None,
    hessian: Function | None = None,
    threshold: float = 1e-6,
    max_iter: int = 1000,
) -> Descent:
    """Descend `function` from `start`, until the next step would be shorter than `threshold`.

    Parameters
    ----------
    function : callable
        A `Criterion`, or any function from a vector to a number.
    start : array of shape (variables,)
        The first point.
    method : {"gradient", "newton"}
        Gradient descent, or Newton-Raphson, which ignores `step` and `schedule`.
    step : float
        The factor of the gradient.
    schedule : {"constant", "1/k", "optimal"}
        The factor is `step`, `step / k`, or ‖g‖² / gᵀHg, the best for the quadratic approximation.
    gradient, hessian : callable, optional
        By default the function's own methods of those names, or else central differences.
    threshold : float
        The Euclidean length of a step that is too short to take.
    max_iter : int
        The most steps.

    Returns
    -------
    Descent
        The path and the status. A failure is a status, not an exception.
    """
    check_choice("method", method, ("gradient", "newton"))
    check_choice("schedule", schedule, ("constant", "1/k", "optimal"))
    check_number("step", step, 0, above=True)
    check_number("threshold", threshold, 0)
    check_number("max_iter", max_iter, 0, whole=True)
    point = np.array(start, dtype=np.float64, ndmin=1)
    if point.ndim != 1 or not point.size or not np.isfinite(point).all():
        raise ValueError(f"start must be a vector of finite numbers. Got {start!r}.")
    surface = Derivatives(function, gradient, hessian)

    def next_move(point: np.ndarray, k: int) -> np.ndarray:
        slope = _finite(surface.gradient(point))
        if not slope.any():
            return slope
        if method == "newton":
            return _newton_move(slope, _finite(surface.hessian(point)), surface.hessian_noise)
        if schedule == "optimal":
            return _optimal_move(slope, _finite(surface.hessian(point)), surface.hessian_noise)
        return slope * (step / k if schedule == "1/k" else step)

    with np.errstate(all="ignore"):
        path, values = [point], [surface.value(point)]
        if not np.isfinite(values[0]):
            raise ValueError(f"The function is {values[0]} at the start; it must be finite.")
        try:
            while np.linalg.norm(move := next_move(point, len(path))) >= threshold and move.any():
                if len(path) > max_iter:
                    raise _Stop("diverged" if _is_running_away(path, values) else "max_iter")
                point = _finite(point - move)
                values.append(_finite(surface.value(point)))
                path.append(point)
                distance = np.abs(point).max() / (1 + np.abs(path[0]).max())
                if distance > (FAR_UPHILL if values[-1] > values[0] else FAR):
                    raise _Stop("diverged")
            if method == "newton":  # it is drawn to maxima and saddles as much as to minima
                _require_no_downward_curve(_finite(surface.hessian(point)), surface.hessian_noise)
            status = "zero_vector" if _ended_at_zero(function, path, threshold) else "converged"
        except _Stop as stop:
            status = stop.args[0]
    return Descent(np.array(path), np.array(values), status)


def _finite(numbers: Any) -> Any:
    if not np.isfinite(numbers).all():
        raise _Stop("diverged")
    return numbers


def _eigen(hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """λ and V with VᵀHV = diag(λ), for H scaled to a unit diagonal, so that units do not matter."""
    scale = np.sqrt(np.abs(hessian.diagonal()))
    scale[scale == 0] = 1
    eigenvalues, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    return eigenvalues, vectors / scale[:, None]


def _newton_move(slope: np.ndarray, hessian: np.ndarray, noise: float) -> np.ndarray:
    eigenvalues, vectors = _eigen(hessian)
    if np.abs(eigenvalues).min() <= noise * np.abs(eigenvalues).max():
        raise _Stop("singular_hessian")
    return _finite(vectors @ (vectors.T @ slope / eigenvalues))


def _optimal_move(slope: np.ndarray, hessian: np.ndarray, noise: float) -> np.ndarray:
    direction = slope / np.abs(slope).max()  # its square can neither overflow nor vanish
    curvature = direction @ hessian @ direction
    if abs(curvature) <= noise * (np.abs(direction) @ np.abs(hessian) @ np.abs(direction)):
        raise _Stop("singular_hessian")
    if curvature < 0:
        raise _Stop("negative_curvature")
    return _finite(slope * (direction @ direction / curvature))


def _require_no_downward_curve(hessian: np.ndarray, noise: float) -> None:
    eigenvalues = _eigen(hessian)[0]
    if eigenvalues.min() < -noise * np.abs(eigenvalues).max():
        raise _Stop("negative_curvature")


def _is_running_away(path: list[np.ndarray], values: list[float]) -> bool:
    """Whether the path ends higher than it ever was, on its longest step."""
    lengths = np.linalg.norm(np.diff(path, axis=0), axis=1)
    return len(lengths) > 1 and values[-1] > max(values[:-1]) and lengths[-1] > lengths[:-1].max()


def _ended_at_zero(function: Function, path: list[np.ndarray], threshold: float) -> bool:
    if not isinstance(function, Criterion) or function(np.zeros_like(path[0])) > 0:
        return False
    is_short = np.linalg.norm(path[-1]) <= max(threshold, AT_ZERO * np.linalg.norm(path[0]))
    return bool(is_short and function.errors(path[-1]))
