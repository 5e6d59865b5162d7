"""Newton's method inside the method of multipliers: the exact solver for hard problems.

A loss with a corner is smoothed by a proximal term on its multiplier, smoothing/2·(a - anchor)².
Newton's method minimises the smoothed problem; then the anchors move to the multipliers and the
smoothing falls. The anchors remove the bias, so the optimum is reached while the smoothing is still
positive. Only rows near a corner have curvature, so late steps are cheap, and the other rows'
multipliers lie exactly on their bounds. A loss that curves already gets plain Newton steps.

The method sees the rows only through `Blocks`.
"""

import dataclasses
import math
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from widemargin.solvers.driver import Run
from widemargin.solvers.linear import passes
from widemargin.solvers.linear.blocks import Blocks, total
from widemargin.solvers.linear.gap import Judge
from widemargin.solvers.linear.losses.interface import Loss
from widemargin.solvers.linear.penalty import (
    Penalty,
    penalty_along,
    penalty_conjugate,
    penalty_value,
)
from widemargin.solvers.linear.problem import OVERFLOW, LinearResult
from widemargin.solvers.linear.survey import Survey

# (weights, pull, damping) -> the step that minimises the quadratic model, with `damping` added to
# the diagonal of its Hessian.
Steps = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

SMOOTHING_FALL = 2  # a steeper fall saves moves of the anchors, but costs more steps after each
LEAST_SMOOTHING = 1e-7  # of the first; below it, rounding in the scores swamps the multipliers
LEAST_DAMPING = 1e-14
NOISE = 1e-15
PATIENCE = 12
CRAWLING = 20  # steps, of which most fits need fewer


class _Point(NamedTuple):
    pull: np.ndarray
    primal: float
    size: float  # the unit of the figures below
    gap: float  # a guess, which ignores the intercept's constraint
    row_gap: float  # the part of the gap that is for the anchors to remove, not for Newton
    drift: float  # twice the proximal term


class Newton:
    def __init__(
        self,
        blocks: Blocks,
        loss: Loss,
        penalty: Penalty,
        scales: Survey,
        steps: Steps,
        warm: bool,
        passes: ModuleType = passes,
    ) -> None:
        """`passes` has the functions of a block, for a loss of one score or of several."""
        self.blocks, self.loss, self.penalty = blocks, loss, penalty
        self.scales, self.steps, self.passes = scales, steps, passes
        self.first_smoothing = loss.first_smoothing(scales.spread)
        self.smoothing = self.first_smoothing * (0.05 if warm else 1.0)
        self.damping, self.last_row_gap = LEAST_DAMPING, 0.0
        # A column of zeros still needs a positive diagonal.
        self.metric = np.where(scales.column_squares > 0, scales.column_squares, 1.0)

    def solve(
        self, weights: np.ndarray, tol: float, max_iter: int, run: Run, judge: Judge
    ) -> LinearResult:
        """Improve `weights` in place. `judge` decides, once the gap seems within `tol`."""
        self.blocks.map(self.passes.start, weights)
        length, gain, least_gap, idle = 0.0, math.inf, math.inf, 0
        status, lowest = "max_iter", (math.inf, weights)
        for iteration in range(max_iter + 1):
            point = self._measure(weights, length)
            run.report("gap", point.gap, tol)
            if point.primal <= lowest[0]:
                lowest = point.primal, weights.copy()
            gain, gap = gain / point.size, point.gap
            settled = gain <= NOISE
            has_zeros = length in (0.0, 1.0) or not self.penalty.l1  # a part of a step misses them
            if (has_zeros or settled) and min(gap, point.row_gap + gain) <= tol:
                certificate = judge()
                if certificate.converged:
                    return LinearResult(certificate, max(iteration, 1))
                gap = certificate.gap or gap
            idle, least_gap = 0 if gap < 0.9 * least_gap else idle + settled, min(least_gap, gap)
            if idle > PATIENCE or run.seconds_left <= 0 or iteration == max_iter:
                if iteration < max_iter:
                    status = "precision" if idle > PATIENCE else "max_time"
                weights[:] = lowest[1]
                break
            pull = point.pull
            wanted = point.row_gap > 0.5 * tol and gain <= 0.3 * point.drift
            if iteration >= CRAWLING and self._soften(weights, point.primal):
                pull = total(self.blocks, self.passes.move_anchors, self.smoothing)
            elif self.smoothing and (wanted or settled):
                pull = self._move_anchors(point.row_gap, wanted, idle)
            length, gain = self._step(weights, pull)
            if self.penalty.absent and not self.loss.attains_zero and self._separates():
                ending = dataclasses.replace(judge(), converged=False, status="no_minimiser")
                return LinearResult(ending, iteration + 1)
        certificate = judge()
        if not certificate.converged:
            certificate = dataclasses.replace(certificate, status=status)
        return LinearResult(certificate, iteration)

    def _measure(self, weights: np.ndarray, length: float) -> _Point:
        pull, loss, dual, drift = total(self.blocks, self.passes.linearise, length, self.smoothing)
        primal = loss + penalty_value(self.penalty, weights)
        if not math.isfinite(primal + dual):
            raise ValueError(OVERFLOW)
        size = max(primal, self.scales.gap_floor, 1e-300)
        conjugate, share = penalty_conjugate(self.penalty, pull)
        gap = abs(primal - max(dual - conjugate, share * dual, 0.0))
        row_gap = loss - dual + pull @ weights
        return _Point(pull, primal, size, gap / size, row_gap / size, self.smoothing * drift / size)

    def _move_anchors(self, row_gap: float, wanted: bool, idle: int) -> np.ndarray:
        """Begin the next smoothed problem. Returns its pull."""
        if wanted and row_gap > 0.1 * self.last_row_gap:
            least = LEAST_SMOOTHING * self.first_smoothing
            self.smoothing = max(self.smoothing / SMOOTHING_FALL, least)
        elif idle > 1:  # the anchors are right, and more smoothing magnifies less rounding
            self.smoothing = min(self.smoothing * 10, self.first_smoothing)
        self.last_row_gap = row_gap
        return total(self.blocks, self.passes.move_anchors, self.smoothing)

    def _soften(self, weights: np.ndarray, primal: float) -> bool:
        """Where nearly all rows fit, smooth on the scale of the multipliers, not of their bound.

        Under a very large C they are tiny, and each row that a step meets is a wall that ends it.
        """
        penalty = penalty_value(self.penalty, weights)
        if not (self.loss.proximal and penalty and primal < 1e-3 * self.scales.size):
            return False
        unit = self.loss.first_smoothing(self.scales.spread) or 1.0
        smoothing = 1e-3 * unit * self.scales.size / penalty
        if smoothing < 100 * max(self.first_smoothing, unit):
            return False
        self.smoothing = self.first_smoothing = smoothing
        self.blocks.map(self.passes.forget_multipliers)
        return True

    def _step(self, weights: np.ndarray, pull: np.ndarray) -> tuple[float, float]:
        """Take a Newton step. Returns its length, and about how much the objective fell."""
        stiffness = self.damping / (self.smoothing or 1.0)
        step = self.steps(weights, pull, stiffness * self.metric)
        slope, curvature = penalty_along(self.penalty, weights, step)
        slope -= pull @ step
        if not slope < 0:
            return 0.0, 0.0
        length = self._search(step, slope, curvature)
        weights += length * step
        held_back = stiffness * (self.metric * step) @ step / -slope
        if length < 0.03:
            self.damping = min(self.damping * max(3, 0.03 / max(length, 1e-6)), 1.0)
        elif length > 0.3:
            self.damping = max(self.damping / 10, LEAST_DAMPING)
        # A damped step understates what is left to gain.
        return length, -0.5 * slope * max(length, 1.0) * (1 + 1e4 * held_back)

    def _search(self, step: np.ndarray, first_slope: float, penalty_curvature: float) -> float:
        """Nearly the best length of `step`, by Newton's method on the slope, within a bracket."""
        longest = 1.0 if self.penalty.l1 else 1e3
        low, low_slope, high, high_slope, length = 0.0, first_slope, math.inf, math.inf, 1.0
        growth, curvature = total(self.blocks, self.passes.aim, step, self.smoothing)
        for attempt in range(50):
            slope = first_slope + growth + length * penalty_curvature
            if slope <= -1e-3 * first_slope and (slope >= 0.1 * first_slope or length == longest):
                return length
            if slope < 0:
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            curvature += penalty_curvature
            length = length - slope / curvature if curvature > 0 else math.inf
            if high == math.inf:
                length = min(length, 4 * low, longest)
            elif not low < length < high:
                length = low + (high - low) * low_slope / (low_slope - high_slope)
                if attempt % 2:
                    length = math.sqrt(low * high) if low else min(length, 0.1 * high)
            if high - low <= 1e-3 * low:
                break
            growth, curvature = total(self.blocks, self.passes.probe, length, self.smoothing)
        return low

    def _separates(self) -> bool:
        """Whether the model, or its last step, shows that the loss can fall for ever."""
        wrong, raised, lowered = total(self.blocks, self.passes.separation)
        return not wrong or (raised > 0.1 and lowered <= 1e-5 * raised)
