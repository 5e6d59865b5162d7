"""The seam between the outer loop and the hardware."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from widemargin.problems.dual import Point, Problem


class Engine(Protocol):
    """Owns the training rows, the kernel cache, and the state of one batch of problems.

    The problems of a batch advance in step, so that they can share kernel values. Every array
    here has one entry for each of them.
    """

    largest_value: float  # a bound on |K|

    @property
    def is_exact(self) -> bool:
        """Whether rounds run in float64."""

    def batches(self, problems: Iterable[Problem]) -> Iterator[list[Problem]]:
        """Split problems, in order, into batches that fit in memory."""

    def load(self, problems: Sequence[Problem]) -> None:
        """Start a batch, with every variable active."""

    def violations(self) -> np.ndarray:
        """Over the active variables, by their running residuals. Exact after `rebuild`."""

    def shrink(self, running: np.ndarray) -> None:
        """Set aside the variables that look settled, and all of any problem not `running`."""

    def select(self) -> None:
        """Choose each problem's working set among its active variables."""

    def solve(self, goal: np.ndarray, most_iterations: np.ndarray) -> np.ndarray:
        """Improve the working sets, never beyond a violation of `goal`. Returns the iterations."""

    def update(self) -> None:
        """Carry the last changes into the residuals of the active variables."""

    def rebuild(self, chosen: np.ndarray, settle_below: float) -> None:
        """Recompute every residual of the chosen problems, and make all their variables active.

        Where the violation may be under `settle_below`, it and the objectives must come out as
        they would in float64.
        """

    def effort(self) -> tuple[np.ndarray, np.ndarray]:
        """The work done since the last rebuild, and that of a rebuild, in one unit."""

    def drift(self) -> np.ndarray:
        """How far the last rebuild found the running residuals to be off."""

    def use_float64(self) -> None:
        """Run all later rounds in float64."""

    def sizes(self) -> np.ndarray:
        """Σ |β|."""

    def residuals_of(self, index: int, variables: np.ndarray) -> np.ndarray:
        """Of a few variables of one problem, afresh. It and `point` work after `OutOfTime`."""

    def point(self, index: int) -> Point:
        """One problem's coefficients, with the residuals of its last rebuild."""
