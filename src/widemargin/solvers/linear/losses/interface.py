"""What a solver asks of a loss.

A convex loss of the score z, for the target t, is the largest value of `dual_value(t, a) - a·z`
over the multiplier a. The best a is minus the loss's slope. A loss is at least 0, and the dual
value of a = 0 is 0.

A loss is a NamedTuple, because Numba keeps code on disk for those and not for closures or classes.
Compiled code calls its methods through the functions below.
"""

from typing import Any, Protocol

from numba.extending import overload

from widemargin.native.jit import OPTIONS


class Loss(Protocol):
    def value(self, target: float, score: float) -> float: ...

    def dual_value(self, target: float, multiplier: float) -> float: ...

    def respond(
        self, target: float, score: float, anchor: float, smoothing: float
    ) -> tuple[float, float]:
        """The a that maximises `dual_value - a·z - smoothing/2·(a - anchor)²`, and -da/dz.

        A loss that is not `proximal` may ignore the last term.
        """

    def first_smoothing(self, spread: float) -> float:
        """What makes the loss curve over residuals as large as `spread`; 0 if it does already."""

    @property
    def proximal(self) -> bool: ...

    @property
    def attains_zero(self) -> bool:
        """Whether a finite score minimises the loss."""

    @property
    def of_residual(self) -> bool:
        """Whether the loss depends on t - z alone. If not, the targets are ±1."""


def value(self: Loss, target: float, score: float) -> float:
    return self.value(target, score)


def dual_value(self: Loss, target: float, multiplier: float) -> float:
    return self.dual_value(target, multiplier)


def respond(
    self: Loss, target: float, score: float, anchor: float, smoothing: float
) -> tuple[float, float]:
    return self.respond(target, score, anchor, smoothing)


def _compile_as_method(function: Any) -> None:
    def method(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, function.__name__)

    overload(function, jit_options=OPTIONS, strict=False)(method)


for _function in (value, dual_value, respond):
    _compile_as_method(_function)
