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
    """Where `minimize` went, and why it ended. Every number in it is finite.

    Attributes
    ----------
    path : ndarray of shape (steps + 1, variables)
        The start, and the point after each step.
    values : ndarray of shape (steps + 1,)
        The function at each of those points.
    status : str
        Why it ended:

        - "converged": the next step would be shorter than `threshold`. That does not prove a
          minimum, least of all under the "1/k" schedule.
        - "max_iter": it took `max_iter` steps.
        - "diverged": the path ran away, or met a value or a derivative that is not finite.
        - "singular_hessian": Newton's step or the optimal step is undefined.
        - "negative_curvature": the optimal step would go uphill, or Newton's method ended at a
          maximum or a saddle.
        - "zero_vector": a `Criterion` ended at a = 0, which minimises it but classifies nothing.
    point : ndarray of shape (variables,)
        The last point.
    n_steps : int
        The number of steps taken.
    message : str
        The status in words, with what to try.

    Examples
    --------
    >>> from widemargin.descent import minimize
    >>> result = minimize(lambda a: a[0] ** 2, [8], step=0.25, max_iter=3)
    >>> result.path.round(2).ravel(), result.values.round(2)
    (array([8., 4., 2., 1.]), array([64., 16.,  4.,  1.]))
    >>> result.status, result.n_steps
    ('max_iter', 3)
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
    """Minimise a function by gradient descent or Newton's method, and keep the whole path.

    It is made for study, on a few variables. Each step subtracts a multiple of the gradient g from
    the point; or for Newton's method, H⁻¹g, where H is the Hessian.

    Parameters
    ----------
    function : callable
        A `Criterion`, or any function from a vector to a number.
    start : array-like of shape (variables,)
        The first point. The function must be finite there.
    method : {"gradient", "newton"}, default="gradient"
        Gradient descent, or Newton-Raphson, which ignores `step` and `schedule`.
    step : float, default=0.1
        The factor of the gradient, or learning rate, above 0.
    schedule : {"constant", "1/k", "optimal"}, default="constant"
        The factor at step k: `step`; `step / k`; or ‖g‖² / gᵀHg, which is the best for the
        function's quadratic approximation, and ignores `step`.
    gradient : callable or None, default=None
        Gives g at a point. None is the function's own `gradient` method, or else central
        differences.
    hessian : callable or None, default=None
        Gives H at a point. None is the function's own `hessian` method, or else central
        differences.
    threshold : float, default=1e-6
        The descent ends when the next step would be shorter than this, in Euclidean length.
    max_iter : int, default=1000
        The most steps to take.

    Returns
    -------
    Descent
        With the `path`, its last `point` and the `status`. A descent that fails says so in its
        status, and raises no exception.

    Examples
    --------
    >>> from widemargin.descent import minimize
    >>> def bowl(a):
    ...     return (a[0] - 3) ** 2 + 5 * (a[1] - 1) ** 2
    >>> result = minimize(bowl, [0, 0])
    >>> result.status, result.point.round(2)
    ('converged', array([3., 1.]))
    >>> minimize(bowl, [0, 0], step=0.5).status
    'diverged'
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
