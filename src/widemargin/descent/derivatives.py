"""A function with its derivatives: those given, or else central differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[[np.ndarray], Any]

EPSILON = np.finfo(float).eps


class Derivatives:
    """Calls the user's functions on copies of a point, and checks what they return."""

    def __init__(
        self, function: Function, gradient: Function | None, hessian: Function | None
    ) -> None:
        self._function = function
        self._gradient = gradient or getattr(function, "gradient", None)
        self._hessian = hessian or getattr(function, "hessian", None)
        # The relative error of the Hessian, below which an eigenvalue cannot be told from zero.
        self.hessian_noise = 1e-14 if self._hessian else 1e-9 if self._gradient else 1e-7

    def value(self, point: np.ndarray) -> float:
        return float(_call("function", self._function, point, ()))

    def gradient(self, point: np.ndarray) -> np.ndarray:
        if self._gradient:
            return _call("gradient", self._gradient, point, point.shape)
        return _differences(self.value, point, EPSILON ** (1 / 3))

    def hessian(self, point: np.ndarray) -> np.ndarray:
        if self._hessian:
            matrix = _call("hessian", self._hessian, point, 2 * point.shape)
        elif self._gradient:
            matrix = _differences(self.gradient, point, EPSILON ** (1 / 3))
        else:
            reach = EPSILON ** (1 / 5)
            matrix = _differences(lambda near: _differences(self.value, near, reach), point, reach)
            # Without this, the rounding of a linear function would pass for curvature.
            spans = _spans(point, reach)
            size = abs(self.value(point)) + np.abs(self.gradient(point)) @ (np.abs(point) + spans)
            matrix[np.abs(matrix) * np.outer(spans, spans) <= 4 * EPSILON * size] = 0
        return (matrix + matrix.T) / 2


def _call(name: str, function: Function, point: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    try:
        result = np.asarray(function(point.copy()), dtype=np.float64)
    except OverflowError:  # Python's floats raise where NumPy's give infinity
        return np.full(shape, np.inf)
    if result.size != np.prod(shape):
        wanted = f"an array of shape {shape}" if shape else "one number"
        raise ValueError(f"{name} must return {wanted}, but returned shape {result.shape}.")
    return result.reshape(shape)


def _spans(point: np.ndarray, reach: float) -> np.ndarray:
    return reach * np.maximum(1, np.abs(point))


def _differences(function: Function, point: np.ndarray, reach: float) -> np.ndarray:
    slopes = []
    for axis, span in enumerate(_spans(point, reach)):
        ahead, behind = point.copy(), point.copy()
        ahead[axis] += span
        behind[axis] -= span
        slopes.append((function(ahead) - function(behind)) / (ahead[axis] - behind[axis]))
    return np.array(slopes)
