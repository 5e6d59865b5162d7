"""The losses that are made of straight and quadratic pieces. They share their machine code."""

from typing import NamedTuple


class Piecewise(NamedTuple):
    """The loss whose dual value is `a·t - epsilon·|a| - softness/2·a²`, for |a| <= bound.

    So it is 0 for residuals within `epsilon`, then quadratic if `softness` is positive, and
    straight once its slope reaches `bound`. If it is `one_sided`, a has the sign of the target,
    and a score beyond the target costs nothing.
    """

    bound: float
    softness: float
    epsilon: float = 0.0
    one_sided: bool = False

    def value(self, target: float, score: float) -> float:
        residual = target - score
        excess = max((residual * target if self.one_sided else abs(residual)) - self.epsilon, 0.0)
        slope = min(excess * (1 / self.softness), self.bound) if self.softness else self.bound
        return slope * (excess - 0.5 * self.softness * slope)

    def dual_value(self, target: float, multiplier: float) -> float:
        gain = multiplier * (target - 0.5 * self.softness * multiplier)
        return gain - self.epsilon * abs(multiplier)

    def respond(
        self, target: float, score: float, anchor: float, smoothing: float
    ) -> tuple[float, float]:
        pull = target - score + smoothing * anchor
        side = target if self.one_sided else (1.0 if pull > 0 else -1.0)
        curvature = 1 / max(self.softness + smoothing, 1e-300)
        size = (side * pull - self.epsilon) * curvature
        curved = (size >= 0) & (size <= self.bound)
        return side * min(max(size, 0.0), self.bound), curvature if curved else 0.0

    def first_smoothing(self, spread: float) -> float:
        return max(2 * (1.0 if self.one_sided else spread) / self.bound - self.softness, 0.0)

    @property
    def proximal(self) -> bool:
        return True

    @property
    def attains_zero(self) -> bool:
        return True

    @property
    def of_residual(self) -> bool:
        return not self.one_sided
