"""Keeping the residuals of a batch: cheaply from round to round, and rigorously for the verdict.

A rebuild starts from the last *known* point and adds the effect of what has changed since. Support
vectors get it in float64. The other rows get it in float32 with a bound on the error, and float64
only if, within that bound, they could touch the violation, the offset or the loss.
"""

import numpy as np

from widemargin.backends.base import KernelOperator, Products
from widemargin.native.jit import compiled
from widemargin.problems.batch import Batch
from widemargin.problems.dual import Point
from widemargin.solvers.kernel.variables import LOW, UP, Subset, Variables, kkt_extremes

FEW_VARIABLES = 1000  # for so few, bookkeeping costs more than it saves


class Residuals:
    """`drift` is how far the last rebuild found each problem's running residuals to be off."""

    def __init__(self, operator: KernelOperator, batch: Variables, problems: Batch) -> None:
        self._operator, self._batch = operator, batch
        self.target = batch.residual.copy()
        self._lengths = batch.starts[1:] - batch.starts[:-1]
        self._problem_of = np.arange(len(problems)).repeat(self._lengths)
        self._two_variables_per_row = problems.whole.two_variables_per_row
        self.drift = np.zeros(len(problems))
        self.known = Point(*map(np.copy, problems.whole.known or problems.whole.origin()))
        batch.residual[:] = self.known.residual

    def catch_up(self) -> None:
        """Bring the running residuals from the known point to the start."""
        batch = self._batch
        if (batch.beta != self.known.beta).any():
            everything = np.arange(len(batch.row))
            batch.residual[:] -= self._effect(everything, batch.beta - self.known.beta, exact=False)

    def follow(self, active: Subset, moved: Subset, changes: np.ndarray) -> None:
        """Update the running residuals of `active` for changes to the coefficients of `moved`."""
        products, spread = self._pose(active, moved, changes)
        effect = self._operator.multiply(products, exact=False, recurs=True)
        self._batch.residual[active.numbers] -= effect[spread]

    def rebuild(self, variables: np.ndarray, settle_below: float) -> None:
        batch, known = self._batch, self.known
        if self._operator.dtype == np.float64 and len(batch.row) < FEW_VARIABLES:
            self._recompute(variables)
            known.beta[variables] = batch.beta[variables]
            batch.residual[variables] = known.residual[variables]
            return
        free = variables[((batch.beta > batch.lower) & (batch.beta < batch.upper))[variables]]
        running = batch.residual[free]
        is_afresh = self._forget_if_far(variables)
        change = batch.beta - known.beta
        is_support = batch.beta != 0
        if self._two_variables_per_row:  # a row's two variables cost one sum, so they go together
            is_support = (is_support[::2] | is_support[1::2]).repeat(2)
        is_screened = ~is_support[variables] & self._operator.bounds_rounding
        screened, precise = variables[is_screened], variables[~is_screened]
        if len(screened):
            products, spread = self._products(screened, change)
            effect, error = self._operator.multiply_with_bound(products)
            known.residual[screened] -= effect[spread]
            known.error[screened] += error[spread]
        is_stale = (known.error[precise] > 0) | is_afresh[self._problem_of[precise]]
        known.residual[precise[~is_stale]] -= self._effect(precise[~is_stale], change, exact=True)
        self._recompute(precise[is_stale])
        known.beta[variables] = batch.beta[variables]
        batch.residual[variables] = known.residual[variables]
        while len(screened) and len(doubtful := self._doubtful(variables, settle_below)):
            self._recompute(doubtful)
            batch.residual[doubtful] = known.residual[doubtful]
        self.drift[:] = 0
        np.maximum.at(self.drift, self._problem_of[free], np.abs(running - batch.residual[free]))

    def _forget_if_far(self, variables: np.ndarray) -> np.ndarray:
        """Where the origin is as near as the known point, start from it: errors then start at 0."""
        beta, known, starts = self._batch.beta, self.known, self._batch.starts[:-1]
        changed, support = (
            np.add.reduceat(mask, starts, dtype=np.int64)
            for mask in (beta != known.beta, beta != 0)
        )
        is_far = changed >= 0.7 * support
        afresh = variables[is_far[self._problem_of[variables]]]
        known.beta[afresh] = known.error[afresh] = 0
        known.residual[afresh] = self.target[afresh]
        return is_far

    def _recompute(self, variables: np.ndarray) -> None:
        effect = self._effect(variables, self._batch.beta, exact=True)
        self.known.residual[variables] = self.target[variables] - effect
        self.known.error[variables] = 0

    def _doubtful(self, variables: np.ndarray, settle_below: float) -> np.ndarray:
        batch, error = self._batch, self.known.error
        exact = variables[error[variables] == 0]
        extremes = kkt_extremes(batch, Subset.of(batch, exact)).residuals
        bounds = variables.searchsorted(batch.starts)
        return _doubtful(batch, variables, bounds, error, extremes, float(settle_below))

    def _effect(self, variables: np.ndarray, weights: np.ndarray, exact: bool) -> np.ndarray:
        """K[variables] @ weights, within each problem."""
        if not len(variables):
            return np.zeros(0)
        products, spread = self._products(variables, weights)
        return self._operator.multiply(products, exact)[spread]

    def _products(
        self, variables: np.ndarray, weights: np.ndarray
    ) -> tuple[Products, np.ndarray | slice]:
        if self._two_variables_per_row:  # they act as one
            weights = weights.copy()
            weights[::2] += weights[1::2]
            weights[1::2] = 0
        sources = Subset.of(self._batch, (weights != 0).nonzero()[0])
        return self._pose(Subset.of(self._batch, variables), sources, weights[sources.numbers])

    def _pose(
        self, targets: Subset, sources: Subset, weights: np.ndarray
    ) -> tuple[Products, np.ndarray | slice]:
        """The products for these targets, and how their results spread back over them."""
        (variables, bounds), row = targets, self._batch.row
        spread: np.ndarray | slice = slice(None)
        if self._two_variables_per_row and len(variables):
            is_first = np.ones(len(variables), bool)
            is_first[1:] = variables[1:] >> 1 != variables[:-1] >> 1
            ranks = np.zeros(len(variables) + 1, int)
            is_first.cumsum(out=ranks[1:])
            variables, bounds, spread = variables[is_first], ranks[bounds], ranks[1:] - 1
        jobs = np.empty((len(bounds) - 1, 4), np.int64)
        jobs[:, 0], jobs[:, 1] = bounds[:-1], bounds[1:]
        jobs[:, 2], jobs[:, 3] = sources.bounds[:-1], sources.bounds[1:]
        return Products(jobs, row[variables], row[sources.numbers], weights), spread


@compiled
def _doubtful(
    batch: Variables,
    variables: np.ndarray,
    bounds: np.ndarray,
    error: np.ndarray,
    extremes: np.ndarray,
    settle_below: float,
) -> np.ndarray:
    """The inexact variables that might matter, in the problems that might have converged.

    `extremes` are those of the exact variables. Where one is infinite, that side is not excused.
    """
    found, count = np.empty(len(variables) + 1, np.int64), 0
    for problem in range(len(extremes)):
        before, is_open = count, False
        for a in range(bounds[problem], bounds[problem + 1]):
            i = np.uint64(variables[a])
            up, low = extremes[problem, batch.group[i], UP], extremes[problem, batch.group[i], LOW]
            rises, falls = batch.beta[i] < batch.upper[i], batch.beta[i] > batch.lower[i]
            least, most = batch.residual[i] - error[i], batch.residual[i] + error[i]
            is_open |= rises & (least - low > settle_below) | falls & (up - most > settle_below)
            matters = rises & (most >= min(up, low)) | falls & (least <= max(up, low))
            found[count] = i
            count += matters & (error[i] > 0)
        if is_open:
            count = before
    return found[:count]
